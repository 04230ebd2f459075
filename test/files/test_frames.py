import itertools
import threading
import time
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from exports import frames_and_error, photo, save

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


@pytest.mark.parametrize(("name", "count"), [("trimmed.mp4", 20), ("resized.h264", 10)])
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

    def __init__(self, _index):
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
