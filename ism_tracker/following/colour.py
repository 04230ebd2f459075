"""Which colours belong to the object, and the box in which they end.

Colour outlasts the bending and turning that change an object's edges. Lengths are in pixels of a
halved window.

The filters keep the first box's shape, and slide with the pattern on an object that turns. This
corrects the box that is reported, and is never fed back, so its errors cannot add up.
"""

import cv2
import numpy as np

from ism_tracker.following import poses
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image

LEVELS = 16
RATE = 0.02
INNER, OUTER = 0.85, 2.2
"""The object's colours come from the inner box, and the others from between 1 and the outer."""


def colour_bins(pixels: Image) -> Array:
    """(height, width) index of each pixel's colour."""
    levels = (pixels // (256 // LEVELS)).astype(np.uint16)
    return ((levels[..., 0] * LEVELS + levels[..., 1]) * LEVELS + levels[..., 2]).astype(np.intp)


class Colours:
    """Histograms of an object of a (2,) extent, and of the ring around it."""

    def __init__(self, bins: Array, extent: Array) -> None:
        self._extent = extent
        self._shares = np.zeros((2, LEVELS**3), np.float32)
        self._learned = 0
        self.learn(bins, np.zeros(2))

    def chances(self, bins: Array) -> Array:
        """Each pixel's chance to be the object's."""
        return self._chances[bins]

    def likeness(self, chances: Array) -> Array:
        """The mean chance in a box at each pixel."""
        width, height = (np.round(self._extent * INNER / 2).astype(int) * 2 + 1).tolist()
        return cv2.blur(chances, (width, height))

    def learn(self, bins: Array, offset: Array) -> None:
        """Add a window whose object lies at a (2,) offset from its middle."""
        inner, whole, outer = (self._count(bins, offset, scale) for scale in (INNER, 1.0, OUTER))
        new = np.array([inner, outer - whole], np.float32)
        new /= np.maximum(new.sum(axis=1, keepdims=True), 1)
        self._learned += 1
        self._shares += max(RATE, 1 / self._learned) * (new - self._shares)
        self._chances = self._shares[0] / (self._shares.sum(axis=0) + 1e-4)

    def _count(self, bins: Array, offset: Array, scale: float) -> Array:
        box = boxes.from_centres(len(bins) / 2 + offset, self._extent * scale).round()
        inside = boxes.cut_out(bins, box)
        return np.bincount(inside.ravel(), minlength=LEVELS**3)


STIFFNESS = 2.5
"""Contrast in colour that it takes to move an edge, for each width or height that it moves."""
OUTLINE_RATE = 0.3

_SPACING = 0.025
_PLACES = np.arange(0.2, 0.91, _SPACING)
"""Widths or heights from the centre at which an edge is tried."""
_MOVES = _PLACES + _SPACING / 2 - 0.5


class Outline:
    """Takes square maps of each pixel's chance to be the object's, with its (2,) extent there."""

    def __init__(self, chances: Array, extent: Array) -> None:
        self._extent = extent
        # Edges move as the colours do since the first frame, so that a loose box stays loose.
        self._first = self._measure(chances, np.zeros(2))
        self._moves = np.zeros((2, 2))

    def learn(self, chances: Array, offset: Array) -> None:
        """Take a map whose object lies at a (2,) offset from its middle."""
        self._moves += OUTLINE_RATE * (self._measure(chances, offset) - self._first - self._moves)

    def around(self, pose: Array) -> Array:
        """A pose with its edges moved."""
        before, after = self._moves
        fitted = poses.moved(pose, pose[poses.CENTRE] + poses.axes(pose) @ (after - before) / 2)
        fitted[poses.EXTENT] += np.log(np.maximum(1 + before + after, 0.5))
        return fitted

    def _measure(self, chances: Array, offset: Array) -> Array:
        """[[left, top], [right, bottom]]: how far out each edge fits best."""
        centre = len(chances) / 2 + offset
        ticks = np.arange(len(chances)) + 0.5
        across, down = (np.abs(ticks - centre[:, None]) < 0.4 * self._extent[:, None]).astype("f4")
        profiles = down @ chances / max(down.sum(), 1), chances @ across / max(across.sum(), 1)
        outward = np.array(
            [
                np.interp(centre[axis] + side * self._extent[axis] * _PLACES, ticks, profiles[axis])
                for side in (-1, 1)
                for axis in (0, 1)
            ]
        )
        halfway = (outward[:, :5].mean(axis=1) + outward[:, -8:].mean(axis=1)) / 2
        gains = np.cumsum(outward - halfway[:, None], axis=1) * _SPACING
        return _MOVES[(gains - STIFFNESS * _MOVES**2 / 2).argmax(axis=1)].reshape(2, 2)
