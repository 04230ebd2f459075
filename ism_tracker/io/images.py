"""Image files."""

import math
import re
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np

from ism_tracker.io.folders import PathLike, existing, list_files
from ism_tracker.io.outputs import OutputKind, atomic_path, without_outputs
from ism_tracker.io.pixels import over_grey, to_bgr
from ism_tracker.io.text import naming
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.errors import InputError

JPEG_SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif"})
# HEIC is listed although OpenCV cannot read it, so that phone photos are named, not overlooked.
IMAGE_SUFFIXES = JPEG_SUFFIXES | {
    *(".png", ".bmp", ".tif", ".tiff", ".webp", ".jp2", ".avif", ".heic", ".heif"),
    *(".pgm", ".ppm", ".pbm", ".pnm"),
}

MAX_PIXELS = 250_000_000
_OVER = f"over the limit of {MAX_PIXELS // 10**6} megapixels"
_PIXELS_AT_ONCE = 64_000_000
UPRIGHT = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP", "JPEG2000", "AVIF")
_ORIENTATION_TAG = 0x0112


class Header(NamedTuple):
    """What an image file says of itself, and in how many bytes. All 0 if it cannot be read."""

    width: int = 0
    height: int = 0
    length: int = 0
    is_transparent: bool = False


def check_image_size(width: int, height: int) -> None:
    """Refuse an image that is empty or too large."""
    if width <= 0 or height <= 0:
        raise InputError(f"the image is empty: its size is {width}x{height}")
    if width * height > MAX_PIXELS:
        raise InputError(f"the image is {width}x{height}, {_OVER}")


def images_at_once(pixels: int) -> int:
    """How many workers may each take an image of so many pixels, in bounded memory."""
    return max(_PIXELS_AT_ONCE // max(pixels, 1), 1)


def is_image(path: Path) -> bool:
    """Whether the name is that of an image file."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def list_images(folder: PathLike) -> list[Path]:
    """The images in and below a folder, in natural order, without those that we drew there."""
    return without_outputs(filter(is_image, list_files(folder)))


def read_image(path: PathLike) -> Image:
    """An image of any depth and channels as 8-bit BGR, turned upright by its EXIF tag."""
    return to_bgr(read_pixels(path))


def read_pixels(path: PathLike, flags: int | None = None) -> Array:
    """Upright grey or BGR samples in the file's own depth, or what `IMREAD_` flags ask for."""
    try:
        with existing(path).open("rb") as file, naming(path):
            return _decode(file, flags)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def decode_pixels(data: bytes, flags: int | None = None) -> Array:
    """As `read_pixels`, from the bytes of an image file."""
    return _decode(BytesIO(data), flags)


def read_header(path: Path) -> Header:
    """An image file's header, which is empty for a file that would be refused."""
    try:
        with path.open("rb") as file:
            return _read_header(file)
    except (OSError, InputError):
        return Header()


def _decode(file: BinaryIO, flags: int | None) -> Array:
    header = _read_header(file)
    file.seek(0)
    data = file.read()
    if not data:
        raise InputError("the image holds no data")
    # OpenCV would fill out a cut JPEG with grey, and libpng would print its own complaint.
    if data.startswith(b"\xff\xd8") and data.find(b"\xff\xd9", header.length) < 0:
        raise InputError("the JPEG is cut short")
    if data.startswith(b"\x89PNG") and data.rfind(b"IEND") < 0:
        raise InputError("the PNG is cut short")
    if data[4:11] == b"ftyphei":
        raise InputError("HEIC photos cannot be read; export them as JPEG")
    as_seen = flags is None
    if flags is None:
        flags = cv2.IMREAD_UNCHANGED if header.is_transparent else UPRIGHT
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError("not an image that can be decoded")
    check_image_size(pixels.shape[1], pixels.shape[0])
    return over_grey(pixels) if as_seen and pixels.shape[2:] == (4,) else pixels


def _read_header(file: BinaryIO) -> Header:
    """Refuse a huge image before it is decoded. OpenCV may yet read what Pillow does not know."""
    import PIL.Image

    PIL.Image.init()
    beginning = file.read(16)
    # `PIL.Image.open` would apply Pillow's limit on pixels, which is lower than ours, and global.
    for opener, accepts in filter(None, map(PIL.Image.OPEN.get, _FORMATS)):
        file.seek(0)
        try:
            if not accepts or not accepts(beginning):
                continue
            image = opener(file, "")
            length = file.tell()
            has_alpha = image.mode.endswith("A") or "transparency" in image.info
            # OpenCV either keeps the alpha channel or applies the EXIF tag.
            is_turned = (
                has_alpha and "exif" in image.info and image.getexif().get(_ORIENTATION_TAG, 1) != 1
            )
        except PIL.Image.DecompressionBombError as error:
            # Some parsers apply that limit too, and then only its message tells the area.
            if (pixels := int(re.findall(r"\d+", str(error))[0])) > MAX_PIXELS:
                raise InputError(f"the image has {pixels / 1e6:.0f} megapixels, {_OVER}") from None
            return Header(math.isqrt(pixels), math.isqrt(pixels))
        except Exception:  # Each of Pillow's parsers has its own errors for bad bytes.
            break
        check_image_size(*image.size)
        return Header(*image.size, length, has_alpha and not is_turned)
    return Header()


def encode_image(image: Array, suffix: str) -> bytes:
    """The bytes of an image file of the kind that a suffix such as ".png" names."""
    try:
        done, data = cv2.imencode(suffix, image)
    except cv2.error:
        done = False
    if not done:
        raise InputError(f"cannot write this image as '{suffix}'; use .png")
    return data.tobytes()


def write_image(path: PathLike, image: Array, kind: OutputKind = "picture") -> None:
    """Write a BGR or grey image in the format that the suffix names, whole or not at all."""
    with naming(path):
        data = encode_image(image, Path(path).suffix)
    with atomic_path(path, kind) as temporary:
        temporary.write_bytes(data)
