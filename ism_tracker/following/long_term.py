"""Long-term tracking: loss detection and re-detection around any short-term tracker.

The division of work is that of Ma et al. (2015). Departure: there is no second model for
re-detection; the short-term one sweeps the image. A confidence is a match's strength over the
strength that is usual for the object.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ism_tracker.following import poses
from ism_tracker.following.window import OBJECT_CELLS, SearchWindow, object_cells
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import InputError


@dataclass(frozen=True, eq=False)
class Match:
    """The best place for the object near some pose.

    Attributes:
        pose: (6,) see `poses`.
        strength: highest for the object as it was learned, and near 0 for anything else.
        learn: adds this view to the method's model, and returns the pose as refined by that.
    """

    pose: Array
    strength: float
    learn: Callable[[], Array]


class ShortTermTracker(Protocol):
    """A model of one object's appearance, made from an image and a pose."""

    def advance(self, image: Image, pose: Array) -> Match:
        """Find the object, which had this pose in the frame before."""

    def locate(self, image: Image, pose: Array) -> Match:
        """Search closely about any pose."""

    def scan(self, window: SearchWindow) -> Array:
        """Search a large window roughly, and return the best pose."""

    def outline(self, pose: Array) -> Array:
        """The pose to report, for an object followed at this one."""


class LongTermParameters:
    """Tuned by hand on the six single-object videos and on half of the MOTChallenge people."""

    first_usual = 0.7  # no later frame matches as the first matches itself
    usual_rate = 0.02
    doubt = 1.55  # under this many times `lost_below` a box is still given, but not learned from
    patience = 5  # frames of such doubt in a row after which it is lost, as behind a post
    found = 0.5, 0.65  # confidences that find it again, half a size and three sizes from its place
    wander = 0.05  # for each frame that it has been lost, a place counts as so many sizes further
    search_credit = -0.08  # for the best of many places
    hint_credit = 0.15  # for a place where a detector sees an object of the kind
    max_hints = 4
    zooms = np.array([1.0, 0.78, 1.28, 1.0, 0.6, 1.65])
    home_every = 4


PARAMS = LongTermParameters()
SMALLEST_SIDE = 4
SWEEP_CELLS = 96
"""Side of the window that is scanned in one frame."""
_STRIDE = SWEEP_CELLS / OBJECT_CELLS - 1.5
"""Object sizes between neighbouring windows, which overlap so as to cut no object in two."""


class LongTermTracker:
    """Follows the object in one box, and knows when it does not see it.

    Attributes:
        score: 0 to 1, the confidence in the latest frame.
        lost_frames: how many frames in a row it has not been seen.
        box: where it was last seen, clipped to the image.
        in_view: the fraction of that box that the clipping left.
        learned: whether that view was trusted enough to be learned from.
    """

    def __init__(
        self,
        image: Image,
        box: Box,
        settings: FollowerSettings,
        method: Callable[[Image, Array], ShortTermTracker],
    ) -> None:
        self.settings = settings
        self.score, self.lost_frames = 1.0, 0
        self.box = _checked(box, image)
        self.in_view, self.learned = 1.0, True
        self._pose = poses.from_box(self.box)
        self._method, self._extent = method(image, self._pose), object_cells(self._pose)
        self._usual = PARAMS.first_usual * self._method.locate(image, self._pose).strength
        self._views = self._sweeps = self._doubted = 0
        self._frame_size = image.shape[1::-1]

    def update(self, image: Image, hints: Callable[[], Sequence[Box]] = tuple) -> bool:
        """Look for the object in the next frame, and say whether it is seen.

        `hints` gives boxes where it may be, best first, and is called only in doubt.
        """
        height, width = image.shape[:2]
        if min(height, width) < SMALLEST_SIDE:
            raise InputError(f"a {width}x{height} image is too small to follow anything in")
        if (width, height) != self._frame_size:
            # The camera's resolution has changed, so the old place must prove itself.
            scale = np.divide((width, height), self._frame_size)
            self._pose = poses.moved(self._pose, self._pose[poses.CENTRE] * scale, scale.max())
            self._frame_size, self.lost_frames = (width, height), max(self.lost_frames, 1)
        match, seen = self._find(image, hints)
        self.score = float(np.clip(self._confidence(match), 0, 1))
        self.lost_frames = 0 if seen else self.lost_frames + 1
        if seen:
            self._accept(match, width, height)
        return seen

    def _confidence(self, match: Match) -> float:
        return max(match.strength, 0) / max(self._usual, 1e-6)

    def _find(self, image: Image, hints: Callable[[], Sequence[Box]]) -> tuple[Match, bool]:
        method, lost_below = self._method, self.settings.lost_below
        if self.lost_frames:
            nearby = method.locate(image, self._pose)
            seen = self._margin(nearby) >= 0 or not lost_below
        else:
            nearby = method.advance(image, self._pose)
            needed = lost_below * (PARAMS.doubt if self._doubted >= PARAMS.patience else 1)
            seen = self._confidence(nearby) >= needed
        if seen and self._confidence(nearby) >= PARAMS.doubt * lost_below:
            return nearby, True

        region = sweep(self._pose, image.shape[1], image.shape[0], self._sweeps)
        self._sweeps += 1
        rough = method.scan(SearchWindow(image, region, self._extent, SWEEP_CELLS))
        places = [(rough, PARAMS.search_credit)]
        for hint in map(np.array, hints()[: PARAMS.max_hints]):
            zoom = max(float(boxes.sizes(hint)), SMALLEST_SIDE) / poses.size(self._pose)
            places.append((poses.moved(self._pose, boxes.centres(hint), zoom), PARAMS.hint_credit))
        others = [(method.locate(image, place), credit) for place, credit in places]
        for other, credit in sorted(others, key=lambda each: -self._margin(each[0]) - each[1]):
            if self._margin(other) + credit >= 0 and self._confidence(other) >= lost_below:
                return other, True
        return nearby, seen

    def _margin(self, match: Match) -> float:
        """By how much a match is good enough to be the object found again."""
        distance = poses.distance(self._pose, match.pose) + PARAMS.wander * self.lost_frames
        needed = float(np.interp(distance, (0.5, 3), PARAMS.found))
        return self._confidence(match) - max(needed, PARAMS.doubt * self.settings.lost_below)

    def _accept(self, match: Match, width: int, height: int) -> None:
        self.learned = self._confidence(match) >= PARAMS.doubt * self.settings.lost_below
        self._doubted = 0 if self.learned else self._doubted + 1
        if self.learned:
            self._views, self._sweeps = self._views + 1, 0
            rate = max(PARAMS.usual_rate, 1 / (self._views + 1))
            self._usual += rate * (match.strength - self._usual)
        self._pose = poses.confined(match.learn() if self.learned else match.pose, width, height)
        whole = np.array(poses.to_box(self._method.outline(self._pose)))
        inside = boxes.clip(whole, width, height)
        self.box = boxes.as_box(inside)
        self.in_view = float(boxes.areas(inside) / boxes.areas(whole))


def sweep(last: Array, width: int, height: int, turn: int) -> Array:
    """The pose to scan about in one turn, counted from 0.

    Every few turns it is the last place. Between them come tiles of the whole image, the nearest
    first, at one size after another.
    """
    centre = last[poses.CENTRE]
    homes, part = divmod(turn, PARAMS.home_every)
    if part == 0:
        return poses.moved(last, centre, PARAMS.zooms[homes % len(PARAMS.zooms)])
    counts = np.ceil(
        np.outer(1 / PARAMS.zooms, (width, height)) / (_STRIDE * poses.size(last))
    ).astype(int)
    ends = counts.prod(axis=1).cumsum()
    tile = (turn - homes - 1) % ends[-1]
    level = np.searchsorted(ends, tile, side="right")
    grid = (np.indices(counts[level]).reshape(2, -1).T + 0.5) * (width, height) / counts[level]
    nearest_first = grid[np.argsort(np.linalg.norm(grid - centre, axis=1))]
    return poses.moved(last, nearest_first[tile - ends[level]], PARAMS.zooms[level])


def _checked(box: Box, image: Image) -> Box:
    """The part of a caller's box that lies in the image."""
    height, width = image.shape[:2]
    try:
        edges = np.array(boxes.as_box(box))
    except (TypeError, ValueError):
        raise InputError(f"a box is four numbers, left, top, right, bottom; not {box!r}") from None
    text = ",".join(f"{edge:g}" for edge in edges)
    if not (np.isfinite(edges).all() and (boxes.extents(edges) > 0).all()):
        raise InputError(f"the box {text} is empty: it must be left, top, right, bottom in pixels")
    inside = boxes.clip(edges, width, height)
    if boxes.extents(inside).min() < SMALLEST_SIDE:
        raise InputError(
            f"the box {text} must cover at least {SMALLEST_SIDE}x{SMALLEST_SIDE} pixels "
            f"of the {width}x{height} image"
        )
    return boxes.as_box(inside)
