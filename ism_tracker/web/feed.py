"""Where the newest frame waits for the clients. Putting one there costs no work."""

import json
import math
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import cv2

from ism_tracker.api.gathering import Backlog
from ism_tracker.types.arrays import Image
from ism_tracker.types.tracks import Track
from ism_tracker.web.backend import View

VIDEO_SIDE, JPEG_QUALITY = 1280, 80
LINGER_SECONDS = 10.0
"""Frames are still wanted this long after the last client, so that a reload loses no track."""
_RATE_FRAMES = 30


class Feed:
    """Holds one view, which the next replaces whether or not it was sent.

    Attributes:
        latest: the newest view, or None.
        backlog: is also given each image, for teaching.
        on_view: is called for each view while there are clients, and must not block.
    """

    def __init__(self) -> None:
        self.latest: View | None = None
        self.backlog: Backlog | None = None
        self.on_view: Callable[[], object] = lambda: None
        self._times: deque[float] = deque(maxlen=_RATE_FRAMES)
        self._watched, self._left = threading.Event(), -math.inf

    def show(self, view: View) -> None:
        """Make this the newest view."""
        self.latest = view
        self._times.append(time.monotonic())
        if backlog := self.backlog:
            backlog.add(view.image)
        if self.is_watched:
            self.on_view()

    def set_watched(self, watched: bool) -> None:
        """Say whether there is a client."""
        self._left = time.monotonic()
        self._watched.set() if watched else self._watched.clear()

    @property
    def is_watched(self) -> bool:
        return self._watched.is_set()

    def is_wanted(self, wait: float = 0) -> bool:
        """Whether there is a client, or just was, or comes within some seconds."""
        return time.monotonic() - self._left < LINGER_SECONDS or self._watched.wait(wait)

    @property
    def rate(self) -> float:
        """Recent frames a second."""
        now = time.monotonic()
        recent = [then for then in self._times.copy() if now - then < 3]
        return (len(recent) - 1) / max(recent[-1] - recent[0], 1e-3) if len(recent) > 1 else 0.0

    @property
    def silence(self) -> float:
        """Seconds since the last view, or since one could first be expected."""
        return time.monotonic() - max(self._left, *self._times.copy(), -math.inf)


def jpeg(image: Image, side: int = VIDEO_SIDE) -> bytes:
    """An image, shrunk so that neither side is longer than `side`."""
    zoom = side / max(image.shape[:2])
    if zoom < 1:
        size = [max(round(each * zoom), 1) for each in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def packet(view: View, picture: bytes, **more: Any) -> bytes:
    """A frame for the page: the length of its JSON, that JSON, and its JPEG."""
    pose = view.pose
    header = {
        "size": view.image.shape[1::-1],
        "name": view.name,
        "tracks": [_track(each) | {"box": _rounded(each.box)} for each in view.tracks],
        "followed": _rounded(view.followed),
        "objects": [_track(each) | {"at": _rounded(each.position, 3)} for each in view.remembered],
        "camera": None if pose is None else _rounded([*pose[:2, 3], *pose[:2, 2]], 3),
    }
    text = json.dumps(header | more).encode()
    return struct.pack(">I", len(text)) + text + picture


def _track(track: Track) -> dict[str, Any]:
    numbers = {"score": round(float(track.score), 2), "angle": round(float(track.angle), 3)}
    return {"id": int(track.id), "label": track.label, "seen": bool(track.seen), **numbers}


def _rounded(values: Sequence[float] | None, digits: int = 1) -> list[float] | None:
    """JSON has no NaN."""
    if values is None or not all(map(math.isfinite, values)):
        return None
    return [round(float(value), digits) for value in values]
