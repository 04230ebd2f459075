"""Writing a video, whole or not at all."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_tracker.io.outputs import DamagedStreamError, atomic_path
from ism_tracker.io.video import count_packets, name_for_ffmpeg, quiet_codecs
from ism_tracker.types.arrays import Image
from ism_tracker.types.errors import InputError

# These are the encoders that OpenCV has both on PyPI and in the distributions.
_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG", ".webm": "VP80"}


@contextmanager
def open_video(path: Path, rate: float) -> Iterator[Callable[[Image], None]]:
    """A function that adds a frame to a video. Later frames are fitted to the first one's size."""
    codec = _CODECS.get(path.suffix.lower())
    if codec is None:
        raise InputError(f"{path}: a video's name must end in one of {', '.join(_CODECS)}")
    with atomic_path(path) as temporary:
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
