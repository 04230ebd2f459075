"""Gathers views of one object beside a running video, and says what they still lack."""

import threading
from dataclasses import dataclass, replace
from typing import TypeAlias

import cv2
import numpy as np

from ism_tracker.following.collect import ViewCollector
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import IsmError
from ism_tracker.types.pictures import Picture

MAX_BYTES = 100e6
"""Of the views, and of the frames that wait."""
_CATCH_UP_FRAMES = 64
# Rules of thumb for advice, which decide nothing: a view counts as another side, distance or
# background when it differs from the first by this much.
_OTHER_SIDE = 0.4  # 1 - correlation of grey thumbnails
_OTHER_DISTANCE = 1.4  # ratio of sizes
_OTHER_BACKGROUND = 0.5  # Bhattacharyya distance between the colours around the box

Variety: TypeAlias = dict[str, float]
"""For "sides", "distances" and "backgrounds": from 0 for only one, to 1 for enough."""


class Backlog:
    """Frames that have yet to be followed, thinned evenly when they take too much memory."""

    def __init__(self) -> None:
        self._images: list[Image] = []
        self._offered, self._stride, self._closed = 0, 1, False
        self._changed = threading.Condition()

    def add(self, image: Image) -> None:
        """Keep an image that nobody will change. It never waits for the reader."""
        with self._changed:
            self._offered += 1
            if self._offered % self._stride == 0 and not self._closed:
                self._images.append(image)
                if len(self._images) > max(MAX_BYTES / image.nbytes, 2):
                    self._images, self._stride = self._images[1::2], 2 * self._stride
                self._changed.notify()

    def take(self, most: int) -> list[Image]:
        """Wait for frames, and give some that end with the newest; none once it is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._images or self._closed)
            images, self._images, self._stride = self._images, [], 1
        return images[:: -(len(images) // most + 1)][::-1]

    def close(self) -> None:
        with self._changed:
            self._images, self._closed = [], True
            self._changed.notify()


@dataclass(frozen=True, eq=False)
class _View:
    picture: Picture
    size: float
    thumbnail: Array
    surroundings: Array


class Gathering:
    """Follows a box through a backlog's frames in a thread of its own, so the video never waits.

    Attributes:
        label: may be given at any time.
        box: in the latest frame; None while the object is lost, and after `stop`.
        is_following: False after `stop`, or after a frame that could not be followed.
    """

    def __init__(self, image: Image, box: Box, backlog: Backlog, video: str) -> None:
        self._collector = ViewCollector(image, box, "", video, MAX_BYTES)
        self._backlog = backlog
        self._dropped: set[int] = set()
        self._views: dict[int, _View] = {}
        self._note_views()
        self.label, self.is_following = "", True
        self.box: Box | None = box
        threading.Thread(target=self._follow, name="ism_gathering", daemon=True).start()

    def views(self) -> dict[int, Picture]:
        """The labelled pictures to teach from, by the numbers of their frames."""
        return {
            number: replace(
                view.picture, instances=(replace(view.picture.instances[0], label=self.label),)
            )
            for number, view in self._kept().items()
        }

    def drop(self, number: int) -> None:
        """Leave a view out. Those that look like it are not gathered again."""
        if number in self._views:
            self._dropped.add(number)

    def variety(self) -> Variety:
        """How far the views have come."""
        views = list(self._kept().values())
        if not views:
            return dict.fromkeys(("sides", "distances", "backgrounds"), 0.0)
        first, sizes = views[0], [view.size for view in views]
        unlike = max(1 - float(first.thumbnail @ view.thumbnail) for view in views)
        shared = min(float(first.surroundings @ view.surroundings) for view in views)
        reached = {
            "sides": unlike / _OTHER_SIDE,
            "distances": np.log(max(sizes) / min(sizes)) / np.log(_OTHER_DISTANCE),
            "backgrounds": max(1 - shared, 0) ** 0.5 / _OTHER_BACKGROUND,
        }
        return {name: round(float(np.clip(value, 0, 1)), 2) for name, value in reached.items()}

    def stop(self) -> None:
        """Follow no further. The views stay."""
        self.is_following, self.box = False, None
        self._backlog.close()

    def _kept(self) -> dict[int, _View]:
        return {number: view for number, view in self._views.items() if number not in self._dropped}

    def _follow(self) -> None:
        most = _CATCH_UP_FRAMES
        try:
            while images := self._backlog.take(most):
                for image in images:
                    self.box = self._collector.add(image)
                self._note_views()
                most = max(most // 2, 1)
        except IsmError:
            pass
        finally:
            self.stop()

    def _note_views(self) -> None:
        numbered = {int(each.name.rpartition("#")[2]): each for each in self._collector.pictures()}
        self._views = {
            number: self._views.get(number) or _described(picture)
            for number, picture in numbered.items()
        }


def _described(picture: Picture) -> _View:
    box = np.array(picture.instances[0].box)
    size = float(boxes.sizes(box))
    crop = cv2.resize(boxes.cut_out(picture.image, box), (16, 16), interpolation=cv2.INTER_AREA)
    grey = crop.mean(axis=2).ravel() - crop.mean()
    around, inside = (
        cv2.calcHist([boxes.cut_out(picture.image, part)], [0, 1, 2], None, [4] * 3, [0, 256] * 3)
        for part in (box + size / 2 * np.array([-1, -1, 1, 1]), box)
    )
    colours = (around - inside).ravel().clip(0) + 1e-6
    thumbnail = (grey + 1e-6) / np.linalg.norm(grey + 1e-6)
    return _View(picture, size, thumbnail, np.sqrt(colours / colours.sum()))
