"""The channels that the correlation filters see, on cells of a few pixels."""

from functools import lru_cache

import cv2
import numpy as np

from ism_tracker.types.arrays import Array, Image

CELL = 4
BINS = 12
HARMONICS = (1, 2, 3, 4)
NOISE = 2.0
"""Gradient, in grey levels across two pixels, under which a region counts as flat."""
MEAN_STRENGTH = 0.7
"""Of the first gradient channel in ordinary images."""
COLOUR_GAINS = np.array([0.005, 0.02, 0.02], np.float32)
"""Of Y, Cr and Cb, which are taken against their surroundings and softly limited."""
_STRIP = 12288
"""Pixels counted at once. Larger arrays are fetched from the system anew, at thrice the cost."""


@lru_cache(maxsize=1)
def _harmonics() -> Array:
    """(BINS, channels): the low harmonics of a histogram hold nearly all of it in fewer numbers."""
    phases = np.outer(np.arange(BINS) * 2 * np.pi / BINS, HARMONICS)
    basis = np.column_stack([np.full(BINS, 0.5**0.5), np.cos(phases), np.sin(phases)])
    return (basis * (2 / BINS) ** 0.5).astype(np.float32)


@lru_cache(maxsize=16)
def _first_bins(height: int, width: int) -> Array:
    """(height, width): where the histogram of each pixel's half cell starts."""
    rows, columns = np.indices((height, width)) // (CELL // 2)
    return (rows * (width // (CELL // 2)) + columns) * BINS


def gradient_channels(grey: Array) -> Array:
    """(height / CELL, width / CELL, channels) float32 directions of gradient, free of contrast."""
    height, width = grey.shape
    across = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1)
    down = cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    strength, direction = cv2.cartToPolar(across, down)
    bins = cv2.convertScaleAbs(direction, alpha=BINS / (2 * np.pi))
    bins[bins == BINS] = 0
    halves = np.empty((height * 2 // CELL, width * 2 // CELL, BINS), np.float32)
    rows = max(_STRIP // (width * CELL), 1) * CELL
    for top in range(0, height, rows):
        part, out = slice(top, top + rows), halves[top * 2 // CELL : (top + rows) * 2 // CELL]
        places = _first_bins(*bins[part].shape) + bins[part]
        out.ravel()[:] = np.bincount(places.ravel(), strength[part].ravel(), out.size)
    cells = cv2.pyrDown(halves)
    energy = cv2.blur(cells @ np.ones(BINS, np.float32), (3, 3)) + NOISE * (CELL / 2) ** 2
    cells /= energy[..., None]
    return (np.sqrt(cells, out=cells).reshape(-1, BINS) @ _harmonics()).reshape(*energy.shape, -1)


def all_channels(grey: Array, halved: Image) -> Array:
    """(channels, height / CELL, width / CELL) float32 gradients, brightness and chroma."""
    gradients = gradient_channels(grey)
    gradients[..., 0] -= MEAN_STRENGTH
    small = cv2.pyrDown(halved)
    colour = cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb).astype(np.float32)
    colour -= cv2.blur(colour, (15, 15))
    colour *= COLOUR_GAINS
    colour /= np.sqrt(1 + 4 * colour * colour)
    return np.concatenate([gradients.transpose(2, 0, 1), colour.transpose(2, 0, 1)])
