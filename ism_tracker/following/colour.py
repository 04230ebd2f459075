"""Which colours belong to the object, and the box in which they end.

Colour outlasts the bending and turning that change an object's edges. The model is the pair of
histograms of Staple (Bertinetto et al., 2016). Lengths are in pixels of a halved window.

The filters keep the first box's shape, and slide with the pattern on an object that turns. This
corrects the box that is reported, and is never fed back, so its errors cannot add up.
"""

import cv2
import numpy as np

from ism_tracker.following import poses
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image


class ColourParameters:
    """Tuned by hand on the six single-object videos and on half of the MOTChallenge people."""

    rate = 0.02
    # the object's colours come from the inner box, and the others from 1 to the outer
    inner, outer = 0.85, 2.2
    stiffness = 2.5  # contrast in colour that it takes to move an edge by a width or height
    outline_rate = 0.3


PARAMS = ColourParameters()


LEVELS = 16


def colour_bins(pixels: Image) -> Array:
    """(height, width) index of each pixel's colour."""
    levels = (pixels // (256 // LEVELS)).astype(np.uint16)
    return ((levels[..., 0] * LEVELS + levels[..., 1]) * LEVELS + levels[..., 2]).astype(np.intp)


class ColourModel:
    """Histograms of an object of a (2,) extent, and of the ring around it."""

    def __init__(self, bins: Array, extent: Array) -> None:
        self._extent = extent
        self._histograms = np.zeros((2, LEVELS**3), np.float32)
        self._learned = 0
        self.learn(bins, np.zeros(2))

    def probabilities(self, bins: Array) -> Array:
        """Each pixel's probability to be the object's."""
        return self._probabilities[bins]

    def likeness(self, probabilities: Array) -> Array:
        """The mean probability in a box at each pixel."""
        width, height = (np.round(self._extent * PARAMS.inner / 2).astype(int) * 2 + 1).tolist()
        return cv2.blur(probabilities, (width, height))

    def learn(self, bins: Array, offset: Array) -> None:
        """Add a window whose object lies at a (2,) offset from its middle."""
        inner, whole, outer = (
            self._count(bins, offset, scale) for scale in (PARAMS.inner, 1.0, PARAMS.outer)
        )
        new = np.array([inner, outer - whole], np.float32)
        new /= np.maximum(new.sum(axis=1, keepdims=True), 1)
        self._learned += 1
        self._histograms += max(PARAMS.rate, 1 / self._learned) * (new - self._histograms)
        self._probabilities = self._histograms[0] / (self._histograms.sum(axis=0) + 1e-4)

    def _count(self, bins: Array, offset: Array, scale: float) -> Array:
        box = boxes.from_centres(len(bins) / 2 + offset, self._extent * scale).round()
        inside = boxes.cut_out(bins, box)
        return np.bincount(inside.ravel(), minlength=LEVELS**3)


_SPACING = 0.025
_PLACES = np.arange(0.2, 0.91, _SPACING)
"""Widths or heights from the centre at which an edge is tried."""
_MOVES = _PLACES + _SPACING / 2 - 0.5


class Outline:
    """Takes square maps of the object's probability at each pixel, and its (2,) extent there."""

    def __init__(self, probabilities: Array, extent: Array) -> None:
        self._extent = extent
        # Edges move as the colours do since the first frame, so that a loose box stays loose.
        self._first = self._measure(probabilities, np.zeros(2))
        self._moves = np.zeros((2, 2))

    def learn(self, probabilities: Array, offset: Array) -> None:
        """Take a map whose object lies at a (2,) offset from its middle."""
        self._moves += PARAMS.outline_rate * (
            self._measure(probabilities, offset) - self._first - self._moves
        )

    def around(self, pose: Array) -> Array:
        """A pose with its edges moved."""
        before, after = self._moves
        fitted = poses.moved(pose, pose[poses.CENTRE] + poses.axes(pose) @ (after - before) / 2)
        fitted[poses.EXTENT] += np.log(np.maximum(1 + before + after, 0.5))
        return fitted

    def _measure(self, probabilities: Array, offset: Array) -> Array:
        """[[left, top], [right, bottom]]: how far out each edge fits best."""
        centre = len(probabilities) / 2 + offset
        ticks = np.arange(len(probabilities)) + 0.5
        across, down = (np.abs(ticks - centre[:, None]) < 0.4 * self._extent[:, None]).astype("f4")
        profiles = (
            down @ probabilities / max(down.sum(), 1),
            probabilities @ across / max(across.sum(), 1),
        )
        outward = np.array(
            [
                np.interp(centre[axis] + side * self._extent[axis] * _PLACES, ticks, profiles[axis])
                for side in (-1, 1)
                for axis in (0, 1)
            ]
        )
        halfway = (outward[:, :5].mean(axis=1) + outward[:, -8:].mean(axis=1)) / 2
        gains = np.cumsum(outward - halfway[:, None], axis=1) * _SPACING
        return _MOVES[(gains - PARAMS.stiffness * _MOVES**2 / 2).argmax(axis=1)].reshape(2, 2)
