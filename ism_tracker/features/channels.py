"""Gradient and colour channels on 4 px cells, made of whole-image uint8 operations."""

import math

import cv2
import numpy as np

from ism_tracker.vocabulary.arrays import Array, Image

CELL = 4
ORIENTATIONS = 6
# Gradients are doubled so that faint ones survive rounding. The strongest saturate, at no loss.
_GAIN = 2
_BAND_PIXELS = 50_000
"""Worked on at once, so that they stay in the processor's cache."""
_DIRECTIONS = np.arange(2 * ORIENTATIONS, dtype=np.uint8)[:, None, None]
_LEVELS = np.arange(-128, 128, dtype=np.float32)
# Most things are only faintly coloured, so chroma is stretched near grey.
_CHROMA = np.tanh(_LEVELS / 32)


def gradient_channels(image: Image, signed: bool) -> Array:
    """(directions, rows, columns) uint8 mean gradient in each direction.

    There are `ORIENTATIONS` directions; if signed, dark-to-light and light-to-dark each have those.
    """
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    padded = cv2.copyMakeBorder(grey, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    rows = max(_BAND_PIXELS // (grey.shape[1] * CELL), 1) * CELL
    bands = (padded[top : top + rows + 2] for top in range(0, len(grey), rows))
    count = ORIENTATIONS * (2 if signed else 1)
    return np.concatenate([_in_directions(band, count) for band in bands], axis=1)


def _in_directions(padded: Array, count: int) -> Array:
    magnitudes, angles = cv2.cartToPolar(
        cv2.subtract(padded[1:-1, 2:], padded[1:-1, :-2], dtype=cv2.CV_32F),
        cv2.subtract(padded[2:, 1:-1], padded[:-2, 1:-1], dtype=cv2.CV_32F),
    )
    sectors = cv2.convertScaleAbs(angles, alpha=ORIENTATIONS / math.pi)
    # Subtracting below zero wraps to a large number, so each minimum is one step of a modulo.
    for _ in range(2 * ORIENTATIONS // count):
        sectors = np.minimum(sectors, sectors - np.uint8(count))
    chosen = (sectors == _DIRECTIONS[:count]).view(np.uint8)
    chosen *= cv2.convertScaleAbs(magnitudes, alpha=_GAIN)
    width = sectors.shape[1]
    return to_cells(chosen.reshape(-1, width)).reshape(count, -1, width // CELL)


def chroma_channels(image: Image) -> Array:
    """(2, rows, columns) float32 red and blue chroma, each within -1 and 1."""
    _, *planes = cv2.split(cv2.cvtColor(to_cells(image), cv2.COLOR_BGR2YCrCb))
    return np.array([cv2.LUT(plane, _CHROMA) for plane in planes])


def to_cells(image: Array) -> Array:
    """The mean of each cell. OpenCV halves far faster than it quarters."""
    return cv2.resize(cv2.resize(image, None, fx=0.5, fy=0.5), None, fx=0.5, fy=0.5)
