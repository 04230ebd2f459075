import io
import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest
from exports import message, photo, save, with_orientation
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ism_tracker.io.image_messages import decode_depth, decode_image
from ism_tracker.io.images import list_images, read_image, write_image
from ism_tracker.io.pixels import to_bgr
from ism_tracker.types.errors import InputError

any_image = arrays(np.uint8, st.tuples(st.integers(2, 9), st.integers(1, 9), st.just(3)))


def test_grey_deep_and_alpha_files_read_as_the_plain_one(tmp_path):
    image = photo()
    grey = image[..., 0]
    for index, (stored, expected) in enumerate(
        [
            (image.astype(np.uint16) * 257, image),
            (image.astype(np.uint16) * 16, image),
            (np.dstack([image, np.full_like(grey, 255)]), image),
            (grey, np.dstack([grey] * 3)),
        ]
    ):
        assert np.array_equal(read_image(save(tmp_path / f"é {index}.PNG", stored)), expected)


def test_exif_turns_a_photo_upright_and_a_trailer_does_no_harm(tmp_path):
    data = with_orientation(photo(64, 48), 6) + b"a motion photo's video \xff\xda"
    assert read_image(save(tmp_path / "a.jpg", data)).shape == (64, 48, 3)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_cut_file_is_refused_in_one_line(suffix, tmp_path, capfd):
    whole = save(tmp_path / f"a{suffix}", photo()).read_bytes()
    for length in (0, 10, 100, len(whole) // 2):
        with pytest.raises(InputError, match=f"a{suffix}: "):
            read_image(save(tmp_path / f"a{suffix}", whole[:length]))
    assert capfd.readouterr().err == ""


def header_only(kind):
    PIL.Image.new("L", (251, 251)).save(file := io.BytesIO(), kind)
    return file.getvalue().replace(struct.pack("<H", 251), struct.pack("<H", 30000))


def test_huge_images_are_refused_by_their_headers(tmp_path):
    png = save(tmp_path / "a.png", photo()).read_bytes()
    jpeg = save(tmp_path / "a.jpg", photo()).read_bytes()
    chunk = b"IHDR" + struct.pack(">II", 30000, 30000) + png[24:29]
    at = jpeg.index(b"\xff\xc0") + 5
    for data in (
        png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:],
        *(header_only(kind) for kind in ("TIFF", "BMP")),
        b"P5 30000 30000 255 ",
        jpeg[:at] + struct.pack(">HH", 30000, 30000) + jpeg[at + 4 :],
    ):
        # Of a huge TIFF or JPEG, the newest Pillow tells only the area.
        size = "(30000x30000|900 megapixels)" if data[:2] in (b"II", jpeg[:2]) else "30000x30000"
        with pytest.raises(InputError, match=f"{size}, over the limit of 250 megapixels"):
            read_image(save(tmp_path / "huge.png", data))


def test_listing_is_natural_and_passes_over_clutter(tmp_path):
    for name in ("f10.png", "f2.JPG", "sub/f1.png", ".f3.png", "__MACOSX/f2.jpg"):
        write_image(tmp_path / name, photo(8, 8))
    save(tmp_path / "notes.txt", "")
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert [file.name for file in list_images(tmp_path)] == ["f2.JPG", "f10.png", "f1.png"]


@given(
    any_image,
    st.sampled_from(["bgr", "rgb", "bgra", "rgba", "mono"]),
    st.sampled_from([8, 16]),
    st.integers(0, 13),
    st.booleans(),
)
def test_any_layout_padding_and_byte_order_gives_the_same_pixels(image, name, bits, padding, big):
    if name == "mono":
        image = image[..., [0, 0, 0]]
    samples = image[..., [{"b": 0, "g": 1, "r": 2, "a": 1}.get(one, 0) for one in name]]
    samples = samples[..., 0] if name == "mono" else samples
    if bits == 16:
        samples, image = samples * np.uint16(257), to_bgr(image * np.uint16(257))
    decoded = decode_image(message(samples, f"{name}{bits}", padding, big))
    assert np.array_equal(decoded, image)
    assert decoded.flags.c_contiguous


def as_yuv(image, encoding):
    planes = cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420)
    height, width = image.shape[:2]
    luma, (u, v) = planes[:height], planes[height:].reshape(2, height // 2, width // 2)
    chroma = np.dstack([v, u] if encoding == "nv21" else [u, v]).reshape(-1, width)
    if encoding.startswith("nv"):
        return np.vstack([luma, chroma])
    pair = [luma, chroma.repeat(2, axis=0)]
    return np.dstack(pair if encoding in ("yuv422_yuy2", "yuyv") else pair[::-1])


@pytest.mark.parametrize("padding", [0, 6])
@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21"])
def test_webcam_encodings_keep_their_colours(encoding, padding):
    image = photo()
    decoded = decode_image(message(as_yuv(image, encoding), encoding, padding, height=len(image)))
    assert cv2.absdiff(decoded, image).mean() < 3


def test_a_planar_step_may_include_the_chroma():
    sent = message(as_yuv(photo(), "nv12"), "nv12", height=120)
    expected = decode_image(sent)
    sent.step = 300
    assert np.array_equal(decode_image(sent), expected)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_bayer_patterns_keep_their_colours(pattern):
    image = photo()
    mosaic = np.empty(image.shape[:2], np.uint8)
    for (row, column), colour in zip(np.ndindex(2, 2), pattern, strict=True):
        mosaic[row::2, column::2] = image[row::2, column::2, "bgr".index(colour)]
    packed = SimpleNamespace(
        format=f"bayer_{pattern}8; png compressed", data=cv2.imencode(".png", mosaic)[1]
    )
    for decoded in (
        decode_image(message(mosaic, f"bayer_{pattern}8")),
        decode_image(message(mosaic.astype(np.uint16) * 257, f"bayer_{pattern}16", 3, True)),
        decode_image(packed),
    ):
        assert cv2.absdiff(decoded, image).mean() < 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": bytes(110592)}, "needs 921600 bytes, but has 110592"),
        ({"data": bytes(4 * 921600)}, "needs 921600 bytes"),
        ({"step": 0}, "step of at least 1920 bytes, but has 0"),
        ({"width": 0}, "empty"),
        ({"encoding": "32FC2"}, "'32FC2' is not supported"),
    ],
)
def test_a_message_that_contradicts_itself_says_how(change, cause):
    sent = message(photo(640, 480), "bgr8")
    vars(sent).update(change)
    with pytest.raises(InputError, match=cause):
        decode_image(sent)


@given(
    st.sampled_from(["rgb8", "mono16", "yuv422", "nv12", "bayer_rggb8", "bayer_bggr16", ""]),
    st.integers(0, 5),
    st.integers(0, 5),
    st.integers(0, 15),
    st.sampled_from([0, 0, 0, -1, 1, 7]),
)
def test_any_message_gives_an_image_or_our_error(encoding, width, height, step, extra):
    data = bytes(max(step * height + extra, 0))
    sent = SimpleNamespace(
        encoding=encoding, width=width, height=height, step=step, data=data, is_bigendian=0
    )
    try:
        decoded = decode_image(sent)
    except InputError:
        return
    assert (decoded.shape, decoded.dtype) == ((height, width, 3), np.uint8)


def test_compressed_images_are_decoded_from_their_bytes():
    grey = photo()[..., 0]
    data = cv2.imencode(".jpg", grey)[1].tobytes()
    for text in ("yuv422_yuy2; jpeg compressed mono8", "jpeg", "png", ""):
        for sent in (data, data[:-2], data + bytes(9)):
            decoded = decode_image(SimpleNamespace(format=text, data=sent))
            assert cv2.absdiff(decoded, np.dstack([grey] * 3)).mean() < 1
    for sent in (b"", b"not an image", data[:50], data[: len(data) // 2]):
        with pytest.raises(InputError, match="format 'jpeg'"):
            decode_image(SimpleNamespace(format="jpeg", data=sent))


def test_depth_is_metres_with_nan_for_no_reading():
    millimetres = np.array([[1500, 0, 250]], np.uint16)
    metres = np.array([[1.5, np.inf, 0.25]], np.float32)
    for sent in (message(millimetres, "16UC1", 3, True), message(metres, "32FC1", 1)):
        np.testing.assert_allclose(decode_depth(sent), [[1.5, np.nan, 0.25]], rtol=1e-6)
    with pytest.raises(InputError, match="16UC1 or 32FC1"):
        decode_depth(message(photo(), "bgr8"))


@pytest.mark.parametrize("padding", [0, 6])
def test_nv24_keeps_its_colours(padding):
    image = photo()
    planes = cv2.cvtColor(image.repeat(2, 0).repeat(2, 1), cv2.COLOR_BGR2YUV_I420)
    luma, (u, v) = planes[:240:2, ::2], planes[240:].reshape(2, 120, 200)
    sent = message(luma, "nv24", padding)
    sent.data += message(np.dstack([u, v]), "", 2 * padding).data
    assert cv2.absdiff(decode_image(sent), image).mean() < 1.5
    sent.step *= 3
    assert cv2.absdiff(decode_image(sent), image).mean() < 1.5


def test_compressed_depth_is_metres():
    def sent(text, samples, scale=0.0, offset=0.0):
        data = cv2.imencode(".png", np.array([samples], np.uint16))[1].tobytes()
        return SimpleNamespace(format=text, data=struct.pack("<iff", 0, scale, offset) + data)

    scale, offset = 100 * 101, 1 - 100 * 101 / 10
    inverse = [scale / 1.5 + offset, 0, scale / 0.25 + offset]
    for one in (
        sent("16UC1; compressedDepth", [1500, 0, 250]),
        sent("32FC1; compressedDepth png", inverse, scale, offset),
    ):
        np.testing.assert_allclose(decode_depth(one), [[1.5, np.nan, 0.25]], rtol=1e-3)
    with pytest.raises(InputError, match="format to png"):
        decode_depth(sent("16UC1; compressedDepth rvl", [1]))
