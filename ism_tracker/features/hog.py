"""Histograms of oriented gradients (HOG) and coarse colour: on a grid, and for whole boxes.

After Dalal and Triggs (2005), with the signed and unsigned channels of Felzenszwalb et al. (2010).
For speed there are 6 orientations, a gradient falls into one bin alone, and a cell is normalised
once, by its neighbourhood. Stored models depend on every constant here.
"""

import math

import cv2
import numpy as np

from ism_tracker.features.resampling import neighbour_pooling, stretched_crops, tent_pooling
from ism_tracker.types.arrays import Array, Image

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


SIDE = 64
"""Pixels to which a box and its context are stretched."""
GRID, CHROMA_GRID = 8, 4
# A histogram is divided by the energy of its neighbours, some of the whole crop's, and a floor.
WHOLE_CROP, FLOOR, CAP = 0.3, 3.0, 0.5
SIGNED_WEIGHT, STRENGTH_WEIGHT, CHROMA_WEIGHT = 0.7, 0.3, 0.3


def hog_descriptors(image: Image, boxes: Array, margin: float, colour: float = 1.0) -> Array:
    """(n, length) float32 for (n, 4) boxes.

    `margin` is the fraction of each side that is context, and `colour` weighs the chroma.
    """
    return hog_of_crops(stretched_crops(image, boxes, SIDE, margin), colour)


def hog_of_crops(crops: Array, colour: float) -> Array:
    """(n, length) float32 for (n, SIDE, SIDE, 3) crops."""
    strip = crops.reshape(-1, SIDE, 3)
    signed = _pooled(gradient_channels(strip, signed=True), GRID)
    unsigned = signed[:ORIENTATIONS] + signed[ORIENTATIONS:]
    energy = (unsigned**2).sum(axis=0)
    strength = np.log(np.sqrt(energy)[None] + FLOOR)
    energy = energy @ neighbour_pooling(GRID) + WHOLE_CROP * _means(energy)
    gain = 1 / (np.sqrt(energy) + FLOOR)
    parts = (
        (strength - _means(strength)) * STRENGTH_WEIGHT,
        np.minimum(unsigned * gain, CAP),
        np.minimum(signed * gain, CAP) * SIGNED_WEIGHT,
        _pooled(chroma_channels(strip), CHROMA_GRID) * (colour * CHROMA_WEIGHT),
    )
    return np.concatenate([part.swapaxes(0, 1).reshape(len(crops), -1) for part in parts], axis=1)


def hog_of_squares(crops: Array) -> Array:
    """(n, length) float32 for the whole of each of (n, side, side, 3) crops."""
    side = crops.shape[1]
    boxes = np.outer(np.arange(len(crops)) * side, (0, 1, 0, 1)) + np.array([0, 0, side, side])
    return hog_descriptors(crops.reshape(-1, side, 3), boxes, 0)


def _means(values: Array) -> Array:
    """Along the last axis. `mean` itself takes longer to start than to run."""
    return np.add.reduce(values, axis=-1, keepdims=True) / values.shape[-1]


def _pooled(channels: Array, grid: int) -> Array:
    """(channels, crops, grid^2) from the channels of a vertical strip of square crops."""
    side = channels.shape[2]
    flat = channels.reshape(-1, side * side).astype(np.float32)
    return (flat @ tent_pooling(side, grid)).reshape(len(channels), -1, grid * grid)
