"""Video files and cameras: reading them as clips, and writing a video whole or not at all."""

import errno
import os
import re
import sys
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
        pixels: in its largest frame, or 0 if unknown.
    """

    name: str
    read: Callable[[], Iterator[RawFrame | InputError]]
    count: int | None
    rate: float
    files: tuple[Path, ...] = ()
    is_video: bool = True
    is_live: bool = False
    pixels: int = 0


VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv"}
    | {".flv", ".ogv", ".3gp", ".h264", ".mjpeg", ".mjpg", ".gif"}
)
_COUNTED_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi")
_SOUND_MAY_OUTLAST = 0.25
_READS_PAST_DAMAGE = 30
_MAX_RATE = 1000
_MIN_HIGH_BYTES = 32
_NETWORK_TIMEOUT_MS = 10_000
_URL = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_GREY_16_BIT = (b"Y16 ", b"Y1\0\x10")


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


def is_video(path: Path) -> bool:
    """Whether the name is that of a video file."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def as_camera(source: str) -> int | str | None:
    """The number or the URL of the camera that an input names, if it names one."""
    if _URL.match(source):
        return source
    if os.path.isfile(source) or os.path.isdir(source):
        return None
    # The links in /dev/v4l/ and those of udev rules lead to a numbered device.
    device = os.path.realpath(source) if os.path.islink(source) else source
    number = re.fullmatch(r"(?:/dev/video)?([0-9]{1,3})", device)
    return int(number[1]) if number else None


def _name_of(camera: int | str) -> str:
    """What messages and results call a camera. A URL's password and query are left out."""
    return f"camera{camera}" if isinstance(camera, int) else re.sub(r"(?<=//).*@|\?.*", "", camera)


@contextmanager
def opened_video(source: Path | int | str) -> Iterator[Any]:
    """A `cv2.VideoCapture` of a file, a camera's number or a URL, whose frames come upright."""
    with quiet_codecs():
        if isinstance(source, int):
            # Left to choose, Ubuntu's OpenCV takes GStreamer, which picks any size and rate.
            backend = cv2.CAP_V4L2 if sys.platform == "linux" else cv2.CAP_ANY
            capture = cv2.VideoCapture(source, backend)
            failure = f"camera {source} cannot be opened: it is missing, busy or not permitted"
        elif isinstance(source, str):
            limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _NETWORK_TIMEOUT_MS]
            limits += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, _NETWORK_TIMEOUT_MS]
            capture = cv2.VideoCapture(source, cv2.CAP_FFMPEG, limits)
            failure = f"camera {_name_of(source)} cannot be opened: check its address and password"
        else:
            capture = cv2.VideoCapture(name_for_ffmpeg(source), cv2.CAP_FFMPEG)
            failure = f"{source} is not a video that can be opened: it is damaged or unfinished"
    try:
        if not capture.isOpened():
            raise InputError(failure)
        if not isinstance(source, int):
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        if _is_16_bit(capture):
            capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        yield capture
    finally:
        capture.release()


def _is_16_bit(capture: Any) -> bool:
    """Whether it holds 16-bit grey, of which OpenCV would keep only the high byte."""
    codes = map(capture.get, (cv2.CAP_PROP_FOURCC, cv2.CAP_PROP_CODEC_PIXEL_FORMAT))
    return any((int(code) % 2**32).to_bytes(4, "little") in _GREY_16_BIT for code in codes)


def read_samples(capture: Any) -> Array | None:
    """The next frame in the video's own depth, or None if it cannot be decoded."""
    if not _is_16_bit(capture):
        done, samples = capture.read()
        return samples if done else None
    with quiet_codecs():
        done, samples = capture.read()
    if done and samples.dtype == np.uint8 and np.ptp(samples) < _MIN_HIGH_BYTES:
        raise InputError("this OpenCV would lose the picture of a 16-bit video; upgrade it")
    return samples if done else None


def _rate(capture: Any) -> float:
    rate = capture.get(cv2.CAP_PROP_FPS)
    return rate if 0 < rate < _MAX_RATE else DEFAULT_RATE


def video_clip(path: Path, name: str = "") -> Clip:
    """A video file, with each frame's own stamp."""
    with opened_video(path) as capture:
        count = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        pixels = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH) * capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        read = partial(_read_video, path)
        return Clip(name or path.name, read, count or None, _rate(capture), (path,), pixels=pixels)


def _read_video(path: Path) -> Iterator[RawFrame | InputError]:
    with opened_video(path) as capture:
        period = 1 / _rate(capture)
        frames, failures, lost, stamp = 0, 0, 0, -period
        while failures < _READS_PAST_DAMAGE:
            if (samples := read_samples(capture)) is None:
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
            yield RawFrame(samples, stamp)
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


def camera_clip(camera: int | str) -> Clip:
    """A camera by its number or URL, with stamps in seconds since it was started."""
    with opened_video(camera) as capture:
        rate = _rate(capture)
        if isinstance(camera, str) and capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0:
            raise InputError(f"{_name_of(camera)} is a video file, not a camera; download it first")
    return Clip(_name_of(camera), partial(_read_camera, camera), None, rate, is_live=True)


def _read_camera(camera: int | str) -> Iterator[RawFrame]:
    with opened_video(camera) as capture:
        start = time.monotonic()
        failures = 0
        while failures < 3:
            samples = read_samples(capture)
            failures = failures + 1 if samples is None else 0
            if samples is not None:
                yield RawFrame(samples, time.monotonic() - start)
    raise InputError(f"{_name_of(camera)} stopped sending frames: was it unplugged?")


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
