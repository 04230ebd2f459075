"""Gradient and colour channels on 4 px cells, made of whole-image uint8 operations."""

import math

import cv2
import numpy as np

from ism_tracker.vocabulary.arrays import Array, Image

CELL = 4
ORIENTATIONS = 6
# Gradients are doubled so that faint ones survive rounding. The strongest saturate, at no loss.
_GAIN = 2
_BAND_BYTES = 1 << 19
_LEVELS = np.arange(-128, 128, dtype=np.float32)
# Most things are only faintly coloured, so chroma is stretched near grey.
_CHROMA = np.tanh(_LEVELS / 32)


def gradient_channels(image: Image, signed: bool) -> Array:
    """(directions, rows, columns) uint8 mean gradient in each direction.

    There are `ORIENTATIONS` directions; if signed, dark-to-light and light-to-dark each have those.
    """
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    padded = cv2.copyMakeBorder(grey, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    magnitudes, angles = cv2.cartToPolar(
        cv2.subtract(padded[1:-1, 2:], padded[1:-1, :-2], dtype=cv2.CV_32F),
        cv2.subtract(padded[2:, 1:-1], padded[:-2, 1:-1], dtype=cv2.CV_32F),
    )
    count = ORIENTATIONS * (2 if signed else 1)
    strengths = cv2.convertScaleAbs(magnitudes, alpha=_GAIN)
    sectors = cv2.convertScaleAbs(angles, alpha=ORIENTATIONS / math.pi)
    # Subtracting below zero wraps to a large number, so each minimum is one step of a modulo.
    for _ in range(2 * ORIENTATIONS // count):
        sectors = np.minimum(sectors, sectors - np.uint8(count))
    # All directions go through as one tall image, in bands that stay in the processor's cache.
    height, width = grey.shape
    band = max(_BAND_BYTES // (count * width * CELL), 1) * CELL
    directions, bands = np.arange(count, dtype=np.uint8)[:, None, None], []
    for top in range(0, height, band):
        chosen = (sectors[top : top + band] == directions).view(np.uint8)
        chosen *= strengths[top : top + band]
        bands.append(to_cells(chosen.reshape(-1, width)).reshape(count, -1, width // CELL))
    return np.concatenate(bands, axis=1)


def chroma_channels(image: Image) -> Array:
    """(2, rows, columns) float32 red and blue chroma, each within -1 and 1."""
    _, *planes = cv2.split(cv2.cvtColor(to_cells(image), cv2.COLOR_BGR2YCrCb))
    return np.array([cv2.LUT(plane, _CHROMA) for plane in planes])


def to_cells(image: Array) -> Array:
    """The mean of each cell. OpenCV halves far faster than it quarters."""
    return cv2.resize(cv2.resize(image, None, fx=0.5, fy=0.5), None, fx=0.5, fy=0.5)
