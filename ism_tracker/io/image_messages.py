"""The pixels of `sensor_msgs` images. Any object with the message's fields will do."""

import re
import struct
from typing import Any

import cv2
import numpy as np

from ism_tracker.io.images import UPRIGHT, check_image_size, decode_pixels
from ism_tracker.io.pixels import ToneMapper
from ism_tracker.io.text import naming
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.errors import InputError

# OpenCV names a Bayer pattern by the second and third pixels of its second row.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, None),
    **{f"bayer_{pattern}": (1, code) for pattern, code in _BAYER.items()},
}
_OPENCV_TYPES = {
    "8u": "u1",
    "8s": "i1",
    "16u": "u2",
    "16s": "i2",
    "32s": "i4",
    "32f": "f4",
    "64f": "f8",
}
# For each encoding: the type of a sample, the samples in a pixel, and the conversion to BGR.
_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}8": ("u1", *layout) for name, layout in _LAYOUTS.items()},
    **{f"{name}16": ("u2", *layout) for name, layout in _LAYOUTS.items()},
    **{
        f"{name}c{channels}": (sample, channels, None)
        for name, sample in _OPENCV_TYPES.items()
        for channels in (1, 3, 4)
    },
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
}
_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
# From Y, U and V to B, G and R by BT.601 with a limited range, as OpenCV decodes NV12.
_YUV_TO_BGR = np.array(
    [[1.164, 2.018, 0, -276.9], [1.164, -0.391, -0.813, 135.5], [1.164, 0, 1.596, -222.9]]
)
_DEPTH_HEADER = struct.Struct("<iff")
_JPEG_END = b"\xff\xd9"
_JPEG_PADDING = 4096
_DEPTHS = {"16uc1": ("u2", 0.001), "mono16": ("u2", 0.001), "32fc1": ("f4", 1.0)}


class ImageDecoder:
    """Decodes the messages of one stream, whose brightness then stays steady at any bit depth."""

    def __init__(self) -> None:
        self._to_bgr = ToneMapper()

    def __call__(self, message: Any) -> Image:
        """An `Image` or a `CompressedImage` as BGR. Copy it before drawing: it may be a view."""
        return self._to_bgr(message_samples(message))


def decode_image(message: Any) -> Image:
    """One `Image` or `CompressedImage` by itself, as BGR."""
    return ImageDecoder()(message)


def message_samples(message: Any) -> Array:
    """Grey or BGR samples in the message's own depth. A camera's alpha channel is only padding."""
    if not hasattr(message, "encoding"):
        return _decompress(message)
    encoding = message.encoding.lower()
    if encoding == "nv24":
        return _decode_nv24(message)
    if encoding in _PLANAR:
        return _decode_planar(message, _PLANAR[encoding])
    if encoding not in _ENCODINGS:
        raise InputError(
            f"the image encoding '{message.encoding}' is not supported; "
            "use RGB, BGR, mono, YUV 4:2:2, NV12, NV21, NV24 or Bayer"
        )
    sample, channels, conversion = _ENCODINGS[encoding]
    pixels = _samples(message, sample, channels, message.height, message.step)
    if channels == 2 and message.width % 2:
        raise InputError(f"a {encoding} image needs an even width, not {message.width}")
    if message.width * message.height == 1:  # OpenCV 4.5 cannot convert it.
        raise InputError("the image has only one pixel")
    if conversion is None:
        return np.ascontiguousarray(pixels[..., :3])
    return cv2.cvtColor(pixels, conversion)


def _decode_nv24(message: Any) -> Image:
    """A plane of Y, then one of interleaved U and V, whose rows are twice as long."""
    width, height, step = message.width, message.height, message.step
    if step * height == len(message.data) and step % 3 == 0:
        step //= 3
    luma = _samples(message, "u1", 1, 3 * height, step)[:height]
    chroma = np.frombuffer(message.data, np.uint8, 2 * step * height, step * height)
    planes = np.dstack([luma, chroma.reshape(height, step, 2)[:, :width]])
    return cv2.transform(planes, _YUV_TO_BGR)


def _decode_planar(message: Any, conversion: int) -> Image:
    width, height, step = message.width, message.height, message.step
    if width % 2 or height % 2:
        raise InputError(f"a {message.encoding} image needs even sides, not {width}x{height}")
    # Some drivers count the chroma plane into the step, so that step times height is the size.
    if step * height == len(message.data) and step % 3 == 0:
        step = step * 2 // 3
    return cv2.cvtColor(_samples(message, "u1", 1, height * 3 // 2, step), conversion)


def _samples(message: Any, sample: str, channels: int, rows: int, step: int) -> Array:
    """(rows, width, channels) contiguous samples in this machine's byte order."""
    check_image_size(message.width, message.height)
    dtype = np.dtype((">" if message.is_bigendian else "<") + sample)
    row_bytes = message.width * channels * dtype.itemsize
    what = f"a {message.width}x{message.height} {message.encoding} image"
    if step < row_bytes:
        raise InputError(f"{what} needs a step of at least {row_bytes} bytes, but has {step}")
    data = np.frombuffer(message.data, np.uint8)
    # A whole row too many means that the header describes some other image.
    if not rows * step <= len(data) < (rows + 1) * step:
        raise InputError(f"{what} with step {step} needs {rows * step} bytes, but has {len(data)}")
    packed = data[: rows * step].reshape(rows, step)[:, :row_bytes].ravel()
    return packed.view(dtype).astype(sample, copy=False).reshape(rows, message.width, channels)


def _decompress(message: Any) -> Array:
    """A `CompressedImage`, decoded from its bytes, since drivers misstate the format."""
    if "compresseddepth" in message.format.lower():
        raise InputError(f"'{message.format}' is a depth image, not a camera image")
    data = bytes(memoryview(message.data))
    # Some webcams leave the end marker off their frames. If more is missing, it decodes as grey.
    unended = data.startswith(b"\xff\xd8") and not data.endswith(_JPEG_END)
    with naming(f"compressed image of format '{message.format}'"):
        flags = UPRIGHT | cv2.IMREAD_IGNORE_ORIENTATION
        image = decode_pixels(data + _JPEG_END if unended else data, flags)
        if unended and _JPEG_END not in data[-_JPEG_PADDING:] and np.all(image[-4:, -4:] == 128):
            raise InputError("the JPEG is cut short")
    # image_transport compresses a Bayer mosaic as if it were a grey picture.
    mosaic = re.match(r"bayer_(rggb|bggr|gbrg|grbg)", message.format)
    planes = np.atleast_3d(image)
    if mosaic and np.array_equal(planes[..., 0], planes[..., -1]):
        return cv2.cvtColor(np.ascontiguousarray(planes[..., 0]), _BAYER[mosaic[1]])
    return image


def decode_depth(message: Any) -> Array:
    """A depth `Image` or `CompressedImage` as (height, width) float32 metres; NaN is no reading."""
    if not hasattr(message, "encoding"):
        with naming(f"compressed depth image of format '{message.format}'"):
            metres = _decompress_depth(message)
    elif message.encoding.lower() in _DEPTHS:
        sample, unit = _DEPTHS[message.encoding.lower()]
        samples = _samples(message, sample, 1, message.height, message.step)[..., 0]
        metres = samples.astype(np.float32) * np.float32(unit)
    else:
        raise InputError(f"a depth image must be 16UC1 or 32FC1, not '{message.encoding}'")
    metres[~np.isfinite(metres) | (metres <= 0)] = np.nan
    return metres


def _decompress_depth(message: Any) -> Array:
    """`compressedDepth` is a header and a 16-bit PNG: millimetres, or quantised inverse depth."""
    if "rvl" in message.format.lower():
        raise InputError("RVL is not decoded; set the publisher's compressedDepth format to png")
    data = bytes(memoryview(message.data))
    start = (
        0
        if data.startswith(b"\x89PNG") or "depth" not in message.format.lower()
        else _DEPTH_HEADER.size
    )
    samples = decode_pixels(data[start:], cv2.IMREAD_UNCHANGED)
    if samples.dtype != np.uint16 or samples.ndim != 2:
        raise InputError("depth needs one channel of 16 bits; use the compressedDepth transport")
    if not (start and message.format.lower().startswith("32f")):
        return samples.astype(np.float32) * np.float32(0.001)
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(samples > 0, scale / (samples.astype(np.float32) - offset), np.float32(0))
