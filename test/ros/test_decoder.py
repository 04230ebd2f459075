"""Our decoder against the real cv_bridge, wherever both apply."""

import cv2
import numpy as np
import pytest
from cv_bridge import CvBridge
from rclpy.serialization import serialize_message
from ros.talk import TEXTURE, raw_image
from sensor_msgs.msg import CompressedImage, Image

from ism_tracker.io.image_messages import decode_depth
from ism_tracker.ros.messages import ImageReader, as_bytes, image_message, pixels_of

CHANNELS = {"bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4, "mono": 1}
CHANNELS |= {f"bayer_{pattern}": 1 for pattern in ("rggb", "bggr", "gbrg", "grbg")}
LAYOUTS = {f"{name}{bits}": (count, bits) for name, count in CHANNELS.items() for bits in (8, 16)}
LAYOUTS["yuv422"] = 2, 8


def noise(encoding, channels, dtype):
    limit = 60000 if np.dtype(dtype).itemsize > 1 else 256
    samples = np.random.default_rng(1).integers(1, limit, (18, 22, channels)).astype(dtype)
    message = raw_image(1, encoding, 22, 18, samples[0].nbytes, samples)
    message.is_bigendian = int(samples.dtype.byteorder == ">")
    return message


@pytest.mark.parametrize("encoding", LAYOUTS)
def test_raw_images(encoding):
    channels, bits = LAYOUTS[encoding]
    for order in "<>":
        message = noise(encoding, channels, f"{order}u{bits // 8}")
        # Deep samples that fill their range may be rounded another way.
        expected = CvBridge().imgmsg_to_cv2(message, "bgr8").astype(int)
        assert np.abs(pixels_of(message) - expected).max() <= (bits > 8)


@pytest.mark.parametrize("frame_id", ["", "a", "ab", "abc", "caméra"])
@pytest.mark.parametrize("encoding", ["rgb8", "mono8", "bgra16", "bayer_rggb8"])
def test_a_serialised_image_is_read_as_rclpy_reads_it(frame_id, encoding):
    channels, bits = LAYOUTS[encoding]
    message = noise(encoding, channels, f">u{bits // 8}")
    message.header.frame_id, message.header.stamp.nanosec = frame_id, 999_999_999
    frame = ImageReader(Image).read(serialize_message(message))
    assert frame.header == message.header
    assert np.array_equal(frame.pixels, pixels_of(message))


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_compressed_images(suffix):
    message = CompressedImage(format=suffix, data=as_bytes(cv2.imencode(f".{suffix}", TEXTURE)[1]))
    assert np.array_equal(pixels_of(message), CvBridge().compressed_imgmsg_to_cv2(message))


@pytest.mark.parametrize(
    ("encoding", "dtype", "unit"), [("16UC1", "<u2", 1e-3), ("32FC1", "<f4", 1)]
)
def test_depth(encoding, dtype, unit):
    message = noise(encoding, 1, dtype)
    assert decode_depth(message) == pytest.approx(CvBridge().imgmsg_to_cv2(message) * unit)


@pytest.mark.parametrize(
    "pixels", [TEXTURE[::-1], TEXTURE[..., 0], TEXTURE[..., 0] * np.uint16(99)]
)
def test_cv_bridge_reads_what_we_publish(pixels):
    message = image_message(noise("", 1, "u1").header, pixels)
    assert np.array_equal(CvBridge().imgmsg_to_cv2(message), pixels)
