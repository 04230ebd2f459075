"""Where to look for a lost object: a fixed amount in each frame, and the whole image in time."""

import numpy as np

from ism_tracker.following import poses
from ism_tracker.following.window import OBJECT_CELLS
from ism_tracker.types.arrays import Array

SWEEP_CELLS = 96
"""Side of the window that is scanned in one frame."""
STRIDE = SWEEP_CELLS / OBJECT_CELLS - 1.5
"""Object sizes between neighbouring windows, which overlap so as to cut no object in two."""
ZOOMS = np.array([1.0, 0.78, 1.28, 1.0, 0.6, 1.65])
HOME_EVERY = 4


def sweep(last: Array, width: int, height: int, turn: int) -> Array:
    """The pose to scan about in one turn, counted from 0.

    Every few turns it is the last place. Between them come tiles of the whole image, the nearest
    first, at one size after another.
    """
    centre = last[poses.CENTRE]
    homes, part = divmod(turn, HOME_EVERY)
    if part == 0:
        return poses.moved(last, centre, ZOOMS[homes % len(ZOOMS)])
    counts = np.ceil(np.outer(1 / ZOOMS, (width, height)) / (STRIDE * poses.size(last))).astype(int)
    ends = counts.prod(axis=1).cumsum()
    tile = (turn - homes - 1) % ends[-1]
    level = np.searchsorted(ends, tile, side="right")
    grid = (np.indices(counts[level]).reshape(2, -1).T + 0.5) * (width, height) / counts[level]
    nearest_first = grid[np.argsort(np.linalg.norm(grid - centre, axis=1))]
    return poses.moved(last, nearest_first[tile - ends[level]], ZOOMS[level])
