import contextlib
import http.server
import itertools
import threading
import time
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from exports import frames_and_error, photo, save

from ism_tracker.cli.streams import worked_frames
from ism_tracker.io.frames import open_frames
from ism_tracker.io.outputs import DamagedStreamError
from ism_tracker.io.sinks import open_sink
from ism_tracker.io.video import open_video
from ism_tracker.types.errors import InputError

VIDEOS = Path(__file__).parent / "videos"


@pytest.mark.parametrize("name", ["uneven.mp4", "uneven.mkv"])
def test_a_variable_rate_keeps_its_stamps(name):
    stamps = [frame.stamp for frame in open_frames(VIDEOS / name)]
    assert len(stamps) == 20
    assert stamps[:7] == pytest.approx([0, 0.04, 0.08, 0.2, 0.24, 0.5, 0.54])
    assert min(np.diff(stamps)) > 0.03


def test_a_phone_video_is_upright():
    image = next(iter(open_frames(VIDEOS / "phone.mov"))).image
    assert image.shape == (64, 48, 3)
    assert image[2, -2].min() > 200


# OpenCV 4.5 reads past its buffer where a stream changes size, which may end the process.
RESIZED = [] if cv2.__version__.startswith("4.5.") else [("resized.h264", 10)]


@pytest.mark.parametrize(("name", "count"), [("trimmed.mp4", 20), *RESIZED])
def test_trimmed_and_resized_videos_are_not_damaged(name, count):
    assert [frame.number for frame in open_frames(VIDEOS / name)] == list(range(1, count + 1))


@pytest.mark.parametrize("name", ["streamable.mp4", "uneven.mkv"])
def test_a_cut_video_gives_its_good_frames_and_then_says_so(name, tmp_path):
    frames, error = frames_and_error(save(tmp_path / name, (VIDEOS / name).read_bytes()[:-200]))
    assert len(frames) > 10
    assert [frame.number for frame in frames] == list(range(1, len(frames) + 1))
    assert isinstance(error, DamagedStreamError)
    assert f"{name} is cut short" in str(error)


@pytest.mark.parametrize(
    ("name", "cause"), [("gone.mp4", "no such file"), ("cut.mp4", "damaged"), ("", "holds no")]
)
def test_unusable_inputs_are_named(name, cause, tmp_path):
    if name == "cut.mp4":
        save(tmp_path / name, (VIDEOS / "uneven.mp4").read_bytes()[:500])
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        open_frames(tmp_path / name)


def test_odd_names_are_files_or_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = (VIDEOS / "phone.mov").read_bytes()
    assert open_frames(save(Path("12:30 é.MOV"), data)).count == 3
    with pytest.raises(InputError, match="valid UTF-8"):
        open_frames(save(Path("caf\udce9.mov"), data))


def test_rate_and_seconds():
    source = open_frames(VIDEOS / "streamable.mp4", rate=10, seconds=0.5)
    assert [frame.stamp for frame in source] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert source.count == 5
    with pytest.raises(InputError, match="rate must be above 0"):
        open_frames(VIDEOS / "streamable.mp4", rate=0)


def test_a_bad_image_costs_only_itself(tmp_path):
    for name in ("x/1.png", "x/10.png", "y/1.png"):
        save(tmp_path / name, photo())
    save(tmp_path / "x/2.png", b"junk")
    frames, error = frames_and_error(tmp_path)
    assert [(one.number, one.name) for one in frames] == [
        (1, "x/1.png"),
        (3, "x/10.png"),
        (4, "y/1.png"),
    ]
    assert "2.png" in str(error)


def test_a_sequence_takes_its_rate_from_its_info(tmp_path):
    for index in (1, 2):
        save(tmp_path / "img1" / f"{index:06d}.jpg", photo())
    save(tmp_path / "seqinfo.ini", "\ufeff[Sequence]\r\nframeRate = 8\r\n")
    source = open_frames(tmp_path)
    assert (source.is_video, [frame.stamp for frame in source]) == (True, [0, 0.125])


class UnpluggedCamera:
    """Stands in for `cv2.VideoCapture`, since tests have no camera."""

    def __init__(self, *_):
        self.sent = 0

    def read(self):
        time.sleep(0.002)
        self.sent += 1
        return self.sent <= 40, np.full((4, 4, 3), self.sent, np.uint8)

    def __getattr__(self, name):
        return lambda *_: name == "isOpened"


def test_a_camera_gives_its_newest_frame_until_it_is_unplugged(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", UnpluggedCamera)
    frames = iter(open_frames("0"))
    seen = [next(frames)]
    while seen[-1].image.max() < 40:
        time.sleep(0.05)
        seen.append(next(frames))
    assert len(seen) < 30
    with pytest.raises(DamagedStreamError, match="unplugged"):
        next(frames)


def test_stopping_early_leaves_no_thread():
    before = threading.active_count()
    assert len(list(itertools.islice(open_frames(VIDEOS / "streamable.mp4"), 2))) == 2
    assert threading.active_count() == before


def test_memory_does_not_grow_with_length(tmp_path):
    image = photo()
    with open_video(tmp_path / "long.avi", 30) as add:
        for _ in range(300):
            add(image)
    tracemalloc.start()
    source = open_frames(tmp_path / "long.avi")
    with open_sink(tmp_path / "copy.mp4", source) as sink:
        for frame in source:
            sink.write(frame, frame.image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * image.nbytes


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".webm", ".MKV"])
def test_a_video_takes_frames_of_any_size(suffix, tmp_path):
    with open_video(tmp_path / f"a{suffix}", 29.97002997) as add:
        for size in ((65, 49), (200, 120), (20, 40)):
            add(photo(*size))
    assert [frame.image.shape for frame in open_frames(tmp_path / f"a{suffix}")] == [
        (50, 66, 3)
    ] * 3


def copy_frames(source, target):
    with open_sink(target, source) as sink:
        for frame in source:
            sink.write(frame, frame.image)


def test_a_folder_keeps_names_apart_and_never_replaces_an_input(tmp_path):
    for name in ("x/a.png", "x/a.bmp", "y/a.jpg"):
        save(tmp_path / "in" / name, photo())
    source = open_frames(tmp_path / "in")
    copy_frames(source, tmp_path / "out")
    assert len(list((tmp_path / "out").rglob("a.*"))) == 3
    for target, cause in (("in", "overwritten"), ("in/y", "overwritten"), ("a.png", "one frame")):
        with pytest.raises(InputError, match=cause):
            copy_frames(source, tmp_path / target)


def test_a_video_of_damaged_input_is_kept(tmp_path):
    cut = save(tmp_path / "cut.mp4", (VIDEOS / "streamable.mp4").read_bytes()[:-200])
    with pytest.raises(DamagedStreamError):
        copy_frames(open_frames(cut), tmp_path / "out.mp4")
    assert open_frames(tmp_path / "out.mp4").count == len(frames_and_error(cut)[0])


def test_a_folder_gives_all_its_videos_and_images_and_names_a_bad_one(tmp_path):
    for name in ("x/a.mov", "y/a.mov"):
        save(tmp_path / name, (VIDEOS / "phone.mov").read_bytes())
    save(tmp_path / "bad.mp4", b"junk")
    save(tmp_path / "cover.jpg", photo())
    frames, error = frames_and_error(tmp_path)
    assert [frame.name for frame in frames[::3]] == ["x/a.mov#1", "y/a.mov#1", "cover.jpg"]
    assert isinstance(error, DamagedStreamError)
    assert "bad.mp4" in str(error)


@pytest.mark.parametrize("target", ["out", "out.mp4"])
def test_our_outputs_are_not_read_with_the_folder_that_they_lie_in(target, tmp_path):
    save(tmp_path / "a.jpg", photo())
    for _ in range(2):
        copy_frames(open_frames(tmp_path), tmp_path / target)
    assert [frame.name for frame in open_frames(tmp_path)] == ["a.jpg"]
    assert open_frames(tmp_path / target).count == 1


def test_a_refused_frame_is_named_and_costs_no_other(tmp_path):
    def work(frame):
        if frame.name == "1.png":
            raise InputError("too large")
        return frame.number

    for index in range(4):
        save(tmp_path / f"{index}.png", photo())
    done = []
    with pytest.raises(DamagedStreamError, match=r"1\.png: too large; the results of 3"):
        done.extend(result for _, result in worked_frames(work, open_frames(tmp_path), quiet=True))
    assert done == [1, 3, 4]


def test_huge_photos_are_worked_on_one_at_a_time(tmp_path):
    save(tmp_path / "a.png", photo())
    assert open_frames(tmp_path).max_workers > 8
    save(tmp_path / "b.pgm", b"P5 8000 6000 255 ")
    assert open_frames(tmp_path).max_workers == 1


def test_a_16_bit_video_keeps_its_picture_or_says_why_not():
    frames, error = frames_and_error(VIDEOS / "thermal.mkv")
    if cv2.__version__.startswith("4.5"):
        assert "16-bit video" in str(error)
    else:
        assert [np.ptp(frame.image) > 200 for frame in frames] == [True] * 3


def test_a_link_to_a_device_is_that_camera(tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(cv2, "VideoCapture", lambda *how: opened.append(how) or UnpluggedCamera())
    (tmp_path / "usb-Webcam-video-index0").symlink_to("/dev/video63")
    assert open_frames(tmp_path / "usb-Webcam-video-index0").is_live
    assert opened == [(63, cv2.CAP_V4L2)]


class NetworkCamera(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        data = cv2.imencode(".jpg", photo())[1].tobytes()
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
        self.end_headers()
        part = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(data)
        with contextlib.suppress(OSError):
            self.wfile.write((part + data + b"\r\n") * 30)


def test_a_url_is_a_camera_whose_password_is_never_shown(monkeypatch):
    monkeypatch.delenv("http_proxy", raising=False)
    with http.server.HTTPServer(("127.0.0.1", 0), NetworkCamera) as server:
        threading.Thread(target=server.serve_forever).start()
        address = f"127.0.0.1:{server.server_port}/live"
        frames, error = frames_and_error(f"http://me:secret@{address}?key=secret")
        server.shutdown()
    assert frames[-1].name == f"http://{address}#30"
    assert cv2.absdiff(frames[-1].image, photo()).mean() < 4
    assert f"http://{address} stopped sending" in str(error)
