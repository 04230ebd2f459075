"""Which colours belong to the object rather than to its surroundings.

Colour outlasts the bending and turning that change an object's edges. Lengths are in pixels of a
halved window.
"""

import cv2
import numpy as np

from ism_tracker.vocabulary import boxes
from ism_tracker.vocabulary.arrays import Array, Image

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
