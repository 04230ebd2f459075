"""Detection in video, for any front end, at a fraction of the cost of searching every frame.

A few times a second, whatever has changed is searched. In between, each detection is followed by
its template. One that is new, or no longer looks as it did, gets a search of its surroundings.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from ism_tracker.detection.changes import Octaves, changed_regions, pan_between
from ism_tracker.detection.crop_memory import CropMemory
from ism_tracker.detection.nms import conflicts_of, nms
from ism_tracker.detection.tiling import is_cut_off
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.detections import Detection, shifted

Search: TypeAlias = Callable[[Image, float, CropMemory], list[Detection]]
"""From an image and the smallest size to look for, to detections."""


@dataclass(frozen=True)
class VideoParameters:
    """Compared at a few values for HOTA and time on the MOTChallenge sequences."""

    whole_seconds: float = 1.0
    """Even a view that seems not to change is searched whole this often."""
    hits: int = 3
    """A new object is sought in every frame, until so many searches have been confident of it"""
    patience: int = 3
    """or so many in a row have not."""
    same_iou: float = 0.3
    correlation: float = 0.7
    """Below this, a template has lost its object."""
    margin: float = 0.5
    """Around an object or a change, in sizes."""
    smallest: float = 0.5
    """The fraction of an object's size from which its surroundings are searched."""
    overhead: float = 40
    """What any search costs beside its area, in squares of the smallest size."""
    partial: float = 0.7
    """Windows that would cost more than this fraction of the whole frame give way to it."""


VIDEO = VideoParameters()
_MAX_WINDOWS = 64


@dataclass(eq=False)
class _Known:
    """A detection as it was found, and what has become of it since.

    Attributes:
        hits: how many searches have been confident of this object.
        doubts: how many have not, since the last that was.
        velocity: (2,) pixels a second, less the camera's.
        shift: (2,) pixels that it has moved.
        followed: whether its template alone speaks for it in this frame.
        lost: whether nothing does.
    """

    detection: Detection
    template: Image
    hits: int = 0
    doubts: int = 0
    velocity: Array = field(default_factory=lambda: np.zeros(2))
    shift: Array = field(default_factory=lambda: np.zeros(2))
    followed: bool = False
    lost: bool = False

    @property
    def box(self) -> Array:
        return self.detection.bounds + np.tile(self.shift, 2)

    @property
    def is_new(self) -> bool:
        return 0 < self.hits < VIDEO.hits and self.doubts < VIDEO.patience


class VideoSearch:
    """Gives the detections of each frame in turn, from `min_size` pixels up.

    Args:
        period: the most seconds between two searches for new objects.
    """

    def __init__(self, search: Search, min_size: float, period: float) -> None:
        self._search, self._min_size, self._period = search, min_size, period
        self._memory = CropMemory()
        self._known: list[_Known] = []
        self._stamp = self._searched_at = self._whole_at = -math.inf
        self._interval, self._shape = math.inf, (0, 0)
        self._view = self._cells = np.empty(0)
        self._panned = np.zeros(2)

    def detect(self, image: Image, stamp: float) -> list[Detection]:
        """The objects in the next frame, best first. After a cut or a gap it starts afresh."""
        frame, seconds = Octaves(image), stamp - self._stamp
        view, goes_on = (
            frame.view(),
            0 < seconds < VIDEO.whole_seconds and image.shape[:2] == self._shape,
        )
        pan = pan_between(self._view, view) if goes_on else None
        # Frames that were dropped during a search must not bring the next one forward.
        due = stamp + min(seconds, self._interval) - self._searched_at > self._period
        self._stamp, self._interval, self._shape, self._view = stamp, seconds, image.shape[:2], view
        if pan is None:
            self._known, self._memory, self._interval = [], CropMemory(), math.inf
        else:
            self._follow(frame, pan * frame.extent, seconds)
        self._memory.advance(stamp)
        whole = pan is None or (due and stamp - self._whole_at >= VIDEO.whole_seconds)
        windows = None if whole else self._windows(frame, due)
        if windows is None:
            self._search_whole(image, frame)
        elif len(windows):
            self._search_windows(image, frame, windows)
        self._known = [each for each in self._known if not each.lost or each.is_new]
        found = [
            replace(shifted(each.detection, each.shift, *frame.extent), followed=each.followed)
            for each in self._known
            if not each.lost
        ]
        return sorted(found, key=lambda each: -each.score)

    def _follow(self, frame: Octaves, pan: Array, seconds: float) -> None:
        self._panned += pan
        for each in self._known:
            each.shift, each.followed = each.shift + pan + each.velocity * seconds, True
            error, correlation = frame.find(each.template, each.box)
            each.lost |= correlation < VIDEO.correlation
            if not each.lost:
                each.shift, each.velocity = each.shift + error, each.velocity + error / seconds
        middles = geometry.centres(geometry.stack(each.box for each in self._known))
        inside = geometry.within(middles, np.array([[0, 0, *frame.extent]]))
        self._known = [each for each, stays in zip(self._known, inside, strict=True) if stays]

    def _windows(self, frame: Octaves, due: bool) -> Array | None:
        """(n, 5) boxes to search, each with its smallest size; None for the whole frame.

        What is sought in them is lost until it is found.
        """
        wanted = np.array([it.is_new or (it.lost and it.hits > 0) for it in self._known], bool)
        if not due and not wanted.any():
            return np.empty((0, 5))
        boxes, changes = geometry.stack(each.box for each in self._known), np.empty((0, 4))
        if due:
            changes = self._changes(frame)
            wanted |= geometry.intersections(boxes, changes).any(axis=1)
        for each, is_wanted in zip(self._known, wanted, strict=True):
            # Where nothing has changed, a search would find the same.
            each.lost, each.followed = each.lost or is_wanted, not due
        if len(changes) + wanted.sum() > _MAX_WINDOWS:
            return None
        boxes = np.vstack([changes, boxes[wanted]])
        sizes = np.maximum(geometry.sizes(boxes), self._min_size)
        smallest = np.maximum(VIDEO.smallest * sizes, self._min_size)
        smallest[: len(changes)] = self._min_size
        grown = boxes + VIDEO.margin * sizes[:, None] * (-1, -1, 1, 1)
        windows = _merged(np.column_stack([geometry.clip(grown.round(), *frame.extent), smallest]))
        whole = np.array([0, 0, *frame.extent, self._min_size])
        return windows if _cost(windows).sum() < VIDEO.partial * _cost(whole) else None

    def _changes(self, frame: Octaves) -> Array:
        """(n, 4) boxes around what differs from when it was last searched, which is now."""
        cells, self._searched_at = frame.cells(self._min_size), self._stamp
        changes = changed_regions(self._cells, cells)
        for change in changes:
            geometry.cut_out(self._cells, change)[:] = geometry.cut_out(cells, change)
        return changes * np.tile(frame.extent / cells.shape[1::-1], 2)

    def _search_whole(self, image: Image, frame: Octaves) -> None:
        self._memory.origin = -self._panned
        found = self._search(image, self._min_size, self._memory)
        self._known = _linked(frame, found, self._known)
        self._cells = frame.cells(self._min_size)
        self._searched_at = self._whole_at = self._stamp

    def _search_windows(self, image: Image, frame: Octaves, windows: Array) -> None:
        found = []
        for window, size in zip(windows[:, :4], windows[:, 4].tolist(), strict=True):
            self._memory.origin = window[:2] - self._panned
            part = np.ascontiguousarray(geometry.cut_out(image, window))
            for each in self._search(part, size, self._memory):
                each = shifted(each, window[:2], *frame.extent)
                if not is_cut_off(each, window, *frame.extent):
                    found.append(each)
        # An object that is still followed outranks the part of it that a window may show.
        kept = [each for each in self._known if not each.lost]
        ranks = [1 + it.detection.score if it.hits else it.detection.score for it in kept]
        conflicts = conflicts_of(
            geometry.stack([*(each.box for each in kept), *(each.bounds for each in found)]),
            np.array([each.label for each in (*(it.detection for it in kept), *found)]),
        )
        conflicts[: len(kept), : len(kept)] = False
        survivors = nms(conflicts, np.array([*ranks, *(each.score for each in found)])).tolist()
        found = [found[index - len(kept)] for index in survivors if index >= len(kept)]
        lost = [each for each in self._known if each.lost]
        self._known = [kept[i] for i in survivors if i < len(kept)] + _linked(frame, found, lost)


def _linked(frame: Octaves, found: Sequence[Detection], earlier: Sequence[_Known]) -> list[_Known]:
    """Detections, best first, with the history of what lay there; and then what was missed."""
    boxes = geometry.stack(each.bounds for each in found)
    overlaps = geometry.iou(boxes, geometry.stack(each.box for each in earlier))
    known, missed = [], dict(enumerate(earlier))
    for detection, box, own in zip(found, boxes, overlaps, strict=True):
        known.append(new := _Known(detection, frame.template(box)))
        if own.max(initial=0) > VIDEO.same_iou:
            before = missed.pop(int(own.argmax()))
            overlaps[:, own.argmax()] = 0
            new.hits, new.doubts, new.velocity = before.hits, before.doubts + 1, before.velocity
        if detection.confident:
            new.hits, new.doubts = new.hits + 1, 0
    return known + [replace(each, doubts=each.doubts + 1, lost=True) for each in missed.values()]


def _cost(windows: Array) -> Array:
    """Of (..., 5) windows, in squares of their smallest sizes."""
    return geometry.areas(windows) / windows[..., 4] ** 2 + VIDEO.overhead


def _merged(windows: Array) -> Array:
    """(n, 5) windows, joined for as long as that saves work."""
    while len(windows) > 1:
        joined = np.minimum(windows[:, None], windows)
        joined[..., 2:4] = np.maximum(windows[:, None, 2:4], windows[:, 2:4])
        savings = np.triu(_cost(windows)[:, None] + _cost(windows) - _cost(joined), 1)
        if savings.max() <= 0:
            break
        first, second = np.unravel_index(savings.argmax(), savings.shape)
        windows = np.vstack([np.delete(windows, [first, second], axis=0), joined[first, second]])
    return windows
