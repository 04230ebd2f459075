from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from exports import message, photo, save

from ism_tracker.io.image_messages import ImageDecoder, decode_image
from ism_tracker.io.images import read_image
from ism_tracker.io.pixels import ToneMapper, to_bgr

GREY = cv2.normalize(photo()[..., 0], None, 0, 255, cv2.NORM_MINMAX)
COUNTS = GREY.astype(np.uint16) + 7936


def spoilt(samples, where, value):
    samples = samples.copy()
    samples[where] = value
    return samples


def assert_shows_the_picture(image):
    assert (image.shape, image.dtype) == ((*GREY.shape, 3), np.uint8)
    assert np.median(cv2.absdiff(image[..., 0], GREY)) < 12


@pytest.mark.parametrize(
    ("encoding", "samples"),
    [
        ("mono16", COUNTS),
        ("mono16", spoilt(COUNTS, np.s_[::17, ::19], 65535)),
        ("mono16", spoilt(COUNTS, np.s_[:, :8], 0)),
        ("16UC1", spoilt(GREY.astype(np.uint16) * 16, np.s_[0, 0], 4096)),
        *(("mono16", GREY.astype(np.uint16) * factor) for factor in (1, 4, 64, 256)),
        ("16SC1", GREY.astype(np.int16) * 3 - 500),
        ("32SC1", GREY.astype(np.int32) * 1000),
        ("32FC1", spoilt(GREY / np.float32(255), np.s_[:9, :9], np.nan)),
        ("32FC1", spoilt(GREY / np.float32(40) + 293, np.s_[:9, :9], np.inf)),
        ("64FC1", GREY * 1e-6 - 1e-4),
    ],
)
def test_any_depth_and_range_gives_the_picture_in_files_and_messages(encoding, samples, tmp_path):
    image = decode_image(message(samples, encoding))
    assert_shows_the_picture(image)
    if samples.dtype.kind != "i" or not cv2.__version__.startswith("4.5"):  # It writes none.
        assert np.array_equal(read_image(save(tmp_path / "a.tiff", samples)), image)
    if samples.dtype == np.uint16:
        packed = SimpleNamespace(format="png", data=cv2.imencode(".png", samples)[1])
        assert np.array_equal(decode_image(packed), image)


def test_a_small_very_hot_thing_does_not_blacken_the_rest():
    assert to_bgr(spoilt(COUNTS, np.s_[:8, :8], 16000)).std() > 0.6 * GREY.std()


def test_a_covered_lens_stays_flat():
    noise = np.random.default_rng(0).integers(8000, 8003, GREY.shape, np.uint16)
    assert np.ptp(to_bgr(noise)) < 10


def test_a_stream_is_steady_while_a_hot_object_comes_and_goes():
    decode, hot = ImageDecoder(), spoilt(COUNTS, np.s_[:40, :40], 9500)
    frames = [decode(message(one, "mono16"))[60:] for one in [COUNTS, hot] * 3 + [hot] * 30]
    assert max(map(np.max, map(cv2.absdiff, frames, frames[1:]))) <= 4


@pytest.mark.parametrize("before", [COUNTS * 0, COUNTS * 0 + 8000, COUNTS + 3000, GREY * 257.0])
def test_a_stream_recovers_at_once_from_a_window_that_would_lose_the_picture(before):
    convert = ToneMapper()
    convert(before.astype(np.uint16))
    assert_shows_the_picture(convert(COUNTS))


def test_a_drawing_that_lies_in_the_alpha_channel_is_seen(tmp_path):
    ink = np.dstack([np.zeros_like(photo()), GREY])
    expected = 128 * (1 - GREY / 255)
    assert np.abs(read_image(save(tmp_path / "a.png", ink))[..., 0] - expected).max() <= 1
