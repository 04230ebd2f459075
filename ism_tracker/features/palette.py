"""Which colours a box holds, and where: what HOG cannot say of a plain object.

Soft histograms under the Hellinger kernel, and a figure-ground map from the colours of the middle
and the rim, as in Bertinetto et al. (2016). Stored models depend on every constant here.
"""

from functools import cache

import cv2
import numpy as np

from ism_tracker.features.hog import GRID, to_cells
from ism_tracker.features.resampling import tent_pooling
from ism_tracker.types.arrays import Array

_BINS = (6, 13, 13)
"""Of brightness, and of red and blue chroma."""
_HUES, _SATURATIONS, _BRIGHTNESSES = 10, (0.42, 0.85), (0.2, 0.5, 0.8)
_SOFTNESS = 0.17
_DARK, _VIVID = 40, 0.2
"""Chroma is divided by brightness plus the first, so shade keeps its colour. It saturates from
about the second."""
_MIDDLE = 0.22
"""The standard deviation of the middle's weights, in widths of the box."""
_RIM = 0.46
FIGURE_WEIGHT = 2.0


def palette_descriptors(crops: Array, margin: float, weight: float) -> Array:
    """(n, length) float32 for (n, side, side, 3) crops with a `margin` of context on each side.

    `weight` is that of the histograms.
    """
    count, table = len(crops), _soft_colours()
    cells = cv2.cvtColor(to_cells(crops.reshape(-1, *crops.shape[2:])), cv2.COLOR_BGR2YCrCb)
    side = cells.shape[1]
    brightness, red, blue = cv2.split(cells)
    rows, chroma = brightness.astype(np.intp) << 8, _chroma_bins()
    bins = (rows * _BINS[0] >> 16) * _BINS[1] + chroma.take(rows + red)
    bins = (bins * _BINS[2] + chroma.take(rows + blue)).reshape(count, -1)
    bins += np.arange(count)[:, None] * len(table)
    middle, rim = (
        np.bincount(bins.ravel(), np.tile(weights, count), count * len(table))
        .astype(np.float32)
        .reshape(count, -1)
        @ table
        for weights in _regions(side, margin)
    )
    figure = ((middle + 1e-3) / (middle + rim + 2e-3) @ table.T).take(bins)
    parts = (
        np.sqrt(middle) * weight,
        np.sqrt(np.maximum(middle - rim, 0)) * weight,
        figure @ tent_pooling(side, GRID) * FIGURE_WEIGHT,
    )
    return np.concatenate(parts, axis=1)


@cache
def _chroma_bins() -> Array:
    """(256, 256) by brightness and chroma."""
    brightness, chroma = np.indices((256, 256))
    stretched = np.tanh((chroma - 128) / (brightness + _DARK) / _VIVID)
    return np.round((stretched + 1) / 2 * (_BINS[1] - 1)).astype(np.intp)


@cache
def _soft_colours() -> Array:
    """(bins, colours) float32: how each bin is shared among a few greys and hues."""
    brightness, red, blue = np.indices(_BINS).reshape(3, -1, 1)
    chroma = (red + 1j * blue) * 2 / (_BINS[1] - 1) - (1 + 1j)
    hues = np.outer(_SATURATIONS, np.exp(2j * np.pi * np.arange(_HUES) / _HUES))
    tints, levels = (each.ravel() for each in np.meshgrid(np.append(0, hues), _BRIGHTNESSES))
    distances = np.abs(chroma - tints) ** 2 + ((brightness + 0.5) / _BINS[0] - levels) ** 2
    shares = np.exp(-distances / (2 * _SOFTNESS**2))
    return (shares / shares.sum(axis=1, keepdims=True)).astype(np.float32)


@cache
def _regions(side: int, margin: float) -> tuple[Array, Array]:
    """The (side^2,) weights of a crop's cells in its middle and in its rim."""
    x, y = np.abs((np.indices((side, side)).reshape(2, -1) + 0.5) / side - 0.5) / (1 - 2 * margin)
    middle, rim = np.exp(-(x**2 + y**2) / (2 * _MIDDLE**2)), np.maximum(x, y) > _RIM
    return middle / middle.sum(), rim / rim.sum()
