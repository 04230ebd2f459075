"""Cropping boxes at sub-pixel positions, and pooling square grids."""

from functools import cache

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

_ALIASING = 0.75
"""The zoom below which interpolation alone skips pixels."""


def stretched_crops(image: Image, boxes: Array, side: int, margin: float = 0.0) -> Array:
    """(n, side, side, ...) crops of (n, 4) boxes, with a `margin` share of context on each side."""
    steps = geometry.extents(boxes) / (side * (1 - 2 * margin))
    warps = np.zeros((len(boxes), 2, 3))
    warps[:, 0, 0], warps[:, 1, 1] = steps.T
    # OpenCV puts pixel centres on whole numbers.
    warps[:, :, 2] = geometry.centres(boxes) - steps * (side - 1) / 2 - 0.5
    crops = np.empty((len(boxes), side, side, *image.shape[2:]), image.dtype)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for crop, warp in zip(crops, warps, strict=True):
        cv2.warpAffine(image, warp, (side, side), crop, flags, cv2.BORDER_REPLICATE)
    return crops


def sample_grid(cells: Array, boxes: Array, side: int, span: float) -> Array:
    """(n, side, side, depth) bilinear samples of (rows, columns, depth) cells.

    The (n, 4) boxes are measured in cells, and the grid covers `span` times each one's sides.
    """
    steps = ((np.arange(side) + 0.5) / side - 0.5) * span
    points = geometry.centres(boxes)[..., None] + geometry.extents(boxes)[..., None] * steps - 0.5
    last = np.array(cells.shape[1::-1])[:, None] - 1
    points = points.clip(0, last)
    low = points.astype(int)
    high, fraction = np.minimum(low + 1, last), (points - low).astype(np.float32)
    corners = ((low, 1 - fraction), (high, fraction))
    total = np.zeros((len(boxes), side, side, cells.shape[2]), np.float32)
    for rows, row_shares in corners:
        for columns, column_shares in corners:
            weights = row_shares[:, 1, :, None] * column_shares[:, 0, None, :]
            total += cells[rows[:, 1, :, None], columns[:, 0, None, :]] * weights[..., None]
    return total


@cache
def tent_pooling(side: int, pooled: int) -> Array:
    """(side^2, pooled^2) float32 weights that average a grid under overlapping tents."""
    spacing = side / pooled
    distances = np.abs(np.arange(side)[:, None] + 0.5 - (np.arange(pooled) + 0.5) * spacing)
    weights = np.maximum(1 - distances / spacing, 0)
    weights /= weights.sum(axis=0)
    return np.kron(weights, weights).astype(np.float32)


@cache
def neighbour_pooling(side: int) -> Array:
    """(side^2, side^2) float32 weights that average each cell of a grid with its neighbours."""
    near = np.abs(np.arange(side)[:, None] - np.arange(side)) <= 1
    weights = near / near.sum(axis=0)
    return np.kron(weights, weights).astype(np.float32)


def warped(image: Array, linear: Array, shift: Array, extent: tuple[int, int]) -> Array:
    """An image under a (2, 2) map and a (2,) shift, without aliasing. Its edge is repeated."""
    own = np.array(image.shape[1::-1])
    zooms = np.linalg.norm(linear, axis=0)
    if zooms.min() < _ALIASING:
        shrunk = np.clip(np.round(own * zooms / _ALIASING), 1, own).astype(int)
        image = shrink(image, *np.minimum(2 * shrunk, own).tolist())
        image, linear = shrink(image, *shrunk.tolist()), linear * own / shrunk
    # OpenCV puts pixel centres on whole numbers.
    warp = np.column_stack([linear, shift + linear @ (0.5, 0.5) - 0.5])
    return cv2.warpAffine(image, warp, extent, borderMode=cv2.BORDER_REPLICATE)
