"""Video files and cameras: reading them as clips, and writing a video whole or not at all."""

import errno
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ism_tracker.io.outputs import DamagedStreamError, atomic_path
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.errors import InputError

DEFAULT_RATE = 30.0


class RawFrame(NamedTuple):
    """Grey or BGR samples of any depth, with a stamp in seconds. A still has its own name."""

    samples: Array
    stamp: float
    name: str = ""


@dataclass(frozen=True)
class Clip:
    """One video, bag, camera or run of image files.

    Attributes:
        name: for messages, and for naming its frames.
        read: starts from the beginning. It yields an error in place of a frame that is damaged,
            and raises one where nothing more can be read.
        count: frames, if known.
        rate: frames a second.
        files: all that it reads.
        is_video: False for stills, which need have nothing to do with each other.
        is_live: whether frames come whether or not they are read.
    """

    name: str
    read: Callable[[], Iterator[RawFrame | InputError]]
    count: int | None
    rate: float
    files: tuple[Path, ...] = ()
    is_video: bool = True
    is_live: bool = False


VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv"}
    | {".flv", ".ogv", ".3gp", ".h264", ".mjpeg", ".mjpg", ".gif"}
)
_COUNTED_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi")
_SOUND_MAY_OUTLAST = 0.25
_READS_PAST_DAMAGE = 30
_MAX_RATE = 1000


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
    return rate if 0 < rate < _MAX_RATE else DEFAULT_RATE


def video_clip(path: Path) -> Clip:
    """A video file, with each frame's own stamp."""
    with opened_video(path) as capture:
        count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        return Clip(path.name, partial(_read_video, path), count or None, _rate(capture), (path,))


def _read_video(path: Path) -> Iterator[RawFrame | InputError]:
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
            yield RawFrame(image, stamp)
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


def _read_camera(index: int) -> Iterator[RawFrame]:
    with opened_video(index) as capture:
        start = time.monotonic()
        failures = 0
        while failures < 3:
            done, image = capture.read()
            failures = 0 if done else failures + 1
            if done:
                yield RawFrame(image, time.monotonic() - start)
    raise InputError(f"camera {index} stopped sending frames: was it unplugged?")


# These are the encoders that OpenCV has both on PyPI and in the distributions.
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}


@contextmanager
def open_video(path: Path, rate: float) -> Iterator[Callable[[Image], None]]:
    """A function that adds a frame to a video. Later frames are fitted to the first one's size."""
    codec = _CODECS.get(path.suffix.lower())
    if codec is None:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(_CODECS)}")
    with atomic_path(path, "video") as temporary:
        video = _VideoFile(temporary, path, codec, rate)
        try:
            yield video.add
        except DamagedStreamError:
            video.finish()
            raise
        else:
            video.finish()
        finally:
            video.writer.release()


class _VideoFile:
    def __init__(self, file: Path, name: Path, codec: str, rate: float) -> None:
        self.writer: Any = cv2.VideoWriter()
        self._file, self._name, self._codec = file, name, codec
        # MPEG-4 keeps its time base in 16 bits.
        self._rate = min(max(round(rate, 2), 0.1), 600)
        self._size = (0, 0)
        self._count = 0

    def add(self, image: Image) -> None:
        if not self._count:
            height, width = image.shape[:2]
            self._size = (width + width % 2, height + height % 2)
            code = cv2.VideoWriter_fourcc(*self._codec)
            with quiet_codecs():
                self.writer.open(
                    name_for_ffmpeg(self._file), cv2.CAP_FFMPEG, code, self._rate, self._size
                )
            if not self.writer.isOpened():
                raise InputError(f"{self._name}: cannot encode a {width}x{height} video")
        self.writer.write(_fitted(image, *self._size))
        self._count += 1

    def finish(self) -> None:
        """OpenCV reports no failed write, so the file is read back."""
        self.writer.release()
        try:
            count = count_packets(self._file)
        except InputError:
            count = -1
        if count < self._count:
            message = "The video could not be written whole; is the disk full?"
            raise OSError(errno.EIO, message, str(self._name))


def _fitted(image: Image, width: int, height: int) -> Image:
    rows, columns = image.shape[:2]
    if (columns, rows) == (width, height):
        return image
    if not (0 <= width - columns <= 1 and 0 <= height - rows <= 1):
        scale = min(width / columns, height / rows)
        columns, rows = max(int(columns * scale), 1), max(int(rows * scale), 1)
        image = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    canvas = np.zeros((height, width, 3), np.uint8)
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas[top : top + rows, left : left + columns] = image
    return canvas
