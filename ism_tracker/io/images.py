"""Image files."""

import struct
from pathlib import Path

import cv2
import numpy as np

from ism_tracker.io.folders import PathLike, existing, list_files
from ism_tracker.io.limits import check_image_size
from ism_tracker.io.outputs import atomic_path
from ism_tracker.io.text import naming
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.errors import InputError

JPEG_SUFFIXES = frozenset({".jpg", ".jpeg", ".jpe", ".jfif"})
# HEIC is listed although OpenCV cannot read it, so that phone photos are named, not overlooked.
IMAGE_SUFFIXES = JPEG_SUFFIXES | {
    *(".png", ".bmp", ".tif", ".tiff", ".webp", ".jp2", ".avif", ".heic", ".heif"),
    *(".pgm", ".ppm", ".pbm", ".pnm"),
}

UPRIGHT = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_SCAN_MARKER = 0xDA
_TWELVE_BITS = 4096


def is_image(path: Path) -> bool:
    """Whether the name is that of an image file."""
    return path.suffix.lower() in IMAGE_SUFFIXES


def list_images(folder: PathLike) -> list[Path]:
    """The images in and below a folder, in natural order."""
    return [path for path in list_files(folder) if is_image(path)]


def read_image(path: PathLike) -> Image:
    """Any grey, colour, 16-bit or alpha image as 8-bit BGR, turned upright by its EXIF tag."""
    return to_eight_bits(read_pixels(path, UPRIGHT))


def read_pixels(path: PathLike, flags: int) -> Array:
    """An image as OpenCV's `IMREAD_` flags ask for it."""
    data = existing(path).read_bytes()
    with naming(path):
        return decode_pixels(data, flags)


def decode_pixels(data: bytes, flags: int) -> Array:
    """The bytes of an image file as OpenCV's `IMREAD_` flags ask for them."""
    if not data:
        raise InputError("the image holds no data")
    if data.startswith(b"\xff\xd8"):
        _check_jpeg(data)
    elif data.startswith(b"\x89PNG"):
        if data.rfind(b"IEND") < 24:
            raise InputError("the PNG is cut short")
        check_image_size(*struct.unpack_from(">II", data, 16))
    elif data[4:11] == b"ftyphei":
        raise InputError("HEIC photos cannot be read; export them as JPEG")
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError("not an image that can be decoded")
    check_image_size(pixels.shape[1], pixels.shape[0])
    return pixels


def _check_jpeg(data: bytes) -> None:
    """Refuse a huge JPEG before it is decoded, and a cut one, which OpenCV would fill out."""
    at = 2
    while (at := data.find(b"\xff", at)) >= 0 and at + 9 <= len(data):
        marker, length, _, height, width = struct.unpack_from(">BHBHH", data, at + 1)
        if marker == _JPEG_SCAN_MARKER:
            if data.find(b"\xff\xd9", at) > 0:
                return
            break
        if marker in _JPEG_FRAME_MARKERS:
            check_image_size(width, height)
        at += 1 if marker == 0xFF else 2 + length
    raise InputError("the JPEG is cut short")


def to_eight_bits(pixels: Array) -> Array:
    """uint8 from uint16, or from floats between 0 and 1."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16:
        # Industrial cameras store 10 or 12 bits in 16, which would come out black.
        return (pixels >> (4 if pixels.max() < _TWELVE_BITS else 8)).astype(np.uint8)
    return cv2.convertScaleAbs(pixels, alpha=255 / max(float(np.nanmax(pixels)), 1))


def encode_image(image: Array, suffix: str) -> bytes:
    """The bytes of an image file of the kind that a suffix such as ".png" names."""
    try:
        done, data = cv2.imencode(suffix, image)
    except cv2.error:
        done = False
    if not done:
        raise InputError(f"cannot write this image as '{suffix}'; use .png")
    return data.tobytes()


def write_image(path: PathLike, image: Array) -> None:
    """Write a BGR or grey image in the format that the suffix names, whole or not at all."""
    with naming(path):
        data = encode_image(image, Path(path).suffix)
    with atomic_path(path) as temporary:
        temporary.write_bytes(data)
