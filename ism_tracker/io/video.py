"""Video files and cameras."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from ism_tracker.io.clips import DEFAULT_RATE, Clip, Shot
from ism_tracker.types.errors import InputError

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv"}
    | {".flv", ".ogv", ".3gp", ".h264", ".mjpeg", ".mjpg", ".gif"}
)
_COUNTED_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi")
_SOUND_MAY_OUTLAST = 0.25
_READS_PAST_DAMAGE = 30
_HIGHEST_RATE = 1000


@contextmanager
def quiet_codecs() -> Iterator[None]:
    """Silence FFmpeg and OpenCV while a file is opened, since failures are reported in one line."""
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    log = cv2 if hasattr(cv2, "setLogLevel") else cv2.utils.logging
    level = log.getLogLevel()
    log.setLogLevel(0)
    try:
        yield
    finally:
        log.setLogLevel(level)


def name_for_ffmpeg(path: Path) -> str:
    """An absolute name, since FFmpeg takes a relative one with a colon for a network address."""
    name = str(path.absolute())
    try:
        name.encode()
    except UnicodeEncodeError:  # OpenCV would crash on it.
        raise InputError(f"{name}: the path of a video must be valid UTF-8; rename it") from None
    return name


@contextmanager
def opened_video(source: Path | int) -> Iterator[Any]:
    """A `cv2.VideoCapture` of a file or a camera, whose frames come upright."""
    with quiet_codecs():
        if isinstance(source, int):
            capture = cv2.VideoCapture(source)
            failure = f"camera {source} cannot be opened: it is missing, busy or not permitted"
        else:
            capture = cv2.VideoCapture(name_for_ffmpeg(source), cv2.CAP_FFMPEG)
            failure = f"{source} is not a video that can be opened: it is damaged or unfinished"
    try:
        if not capture.isOpened():
            raise InputError(failure)
        if isinstance(source, Path):
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()


def _rate(capture: Any) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if 0 < rate < _HIGHEST_RATE else DEFAULT_RATE


def video_clip(path: Path) -> Clip:
    """A video file, with each frame's own stamp."""
    with opened_video(path) as capture:
        count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        return Clip(path.name, partial(_read_video, path), count or None, _rate(capture), (path,))


def _read_video(path: Path) -> Iterator[Shot | InputError]:
    with opened_video(path) as capture:
        period = 1 / _rate(capture)
        frames, failures, lost, stamp = 0, 0, 0, -period
        while failures < _READS_PAST_DAMAGE:
            done, image = capture.read()
            if not done:
                failures += 1
                continue
            lost, failures = lost + failures, 0
            stated = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            # A decoder fails some frames ahead of those that it hands out; the stamps show where.
            for _ in range(min(lost, round((stated - stamp) / period) - 1)):
                frames, lost = frames + 1, lost - 1
                yield InputError(f"{path}: frame {frames} cannot be decoded")
            frames += 1
            # Raw streams have no stamps, and older OpenCVs lose those of the last frames.
            stamp = stated if stated > max(stamp, 0) else stamp + period
            yield Shot(image, stamp)
        count = int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        duration = count / (capture.get(cv2.CAP_PROP_FPS) or 1 / period)
    # A whole file, too, can hold fewer frames than it states: other containers only estimate
    # the count from their duration, and a trimmed video keeps packets that it does not show.
    slack = 1.5 * period + (0 if path.suffix.lower() in _COUNTED_SUFFIXES else _SOUND_MAY_OUTLAST)
    if frames < count and stamp + slack < duration and count_packets(path) < count:
        raise InputError(f"{path} is cut short: it ends after {frames} of {count} frames")
    if lost:
        raise InputError(f"{path} is damaged: {lost} of its frames cannot be decoded")


def count_packets(path: Path) -> int:
    """How many frames a video file holds, without decoding them."""
    with opened_video(path) as capture:
        capture.set(cv2.CAP_PROP_FORMAT, -1)
        return sum(iter(capture.grab, False))


def camera_clip(index: int) -> Clip:
    """A camera by its number, with stamps in seconds since it was started."""
    with opened_video(index) as capture:
        rate = _rate(capture)
    return Clip(f"camera{index}", partial(_read_camera, index), None, rate, is_live=True)


def _read_camera(index: int) -> Iterator[Shot]:
    with opened_video(index) as capture:
        start = time.monotonic()
        failures = 0
        while failures < 3:
            done, image = capture.read()
            failures = 0 if done else failures + 1
            if done:
                yield Shot(image, time.monotonic() - start)
    raise InputError(f"camera {index} stopped sending frames: was it unplugged?")
