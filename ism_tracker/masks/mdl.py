"""Choosing between overlapping hypotheses by minimum description length (MDL).

After Leibe, Leonardis and Schiele (2008), with one relative cost in place of their cost terms.
A hypothesis saves the cost of describing its figure's pixels, but has a cost of its own, and a
pixel can be saved only once. A ghost between two objects explains nothing that they do not.
"""

from collections.abc import Callable

import numpy as np

from ism_tracker.masks.top_down import frame_of, unframed
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

MODEL_COST = 0.35
"""What a hypothesis costs, as a fraction of what it would save on its own."""
_TOUCHING = 0.2
_CELLS, _MAX_CELLS = 24, 800
"""Across the smallest hypothesis, and across all, on the grid where figures are compared."""


def select_by_mdl(boxes: Array, scores: Array, figure: Callable[[int], Array]) -> Array:
    """(n,) bool: the hypotheses of one label that together describe the image most briefly.

    Args:
        boxes: (n, 4).
        scores: (n,) the probability that each is an object.
        figure: for an index, two maps of that hypothesis's frame: the probability of figure, and
            how much the hypothesis rests on each place.
    """
    kept = np.ones(len(boxes), bool)
    shared = geometry.covered(boxes, boxes) - np.eye(len(boxes))
    doubtful = shared.sum(axis=1) > _TOUCHING
    if not doubtful.any():
        return kept
    involved = np.flatnonzero(doubtful | (shared[doubtful] > 0).any(axis=0)).tolist()
    zoom = min(_CELLS / geometry.sizes(boxes[involved]).min(), _MAX_CELLS / np.ptp(boxes[involved]))
    moved = boxes - np.tile(frame_of(boxes[involved])[:, :2].min(axis=0), 2)
    frames = frame_of(moved) * zoom
    width, height = np.ceil(frames[involved, 2:].max(axis=0)).astype(int).tolist()
    savings, weights = {}, {}
    for index in involved:
        bounds = geometry.pixel_bounds(frames[index], width, height)
        probabilities, weights[index] = (
            unframed(m, moved[index], bounds, zoom) for m in figure(index)
        )
        savings[index] = (bounds, (probabilities > probabilities.max() / 2) * scores[index])
    # Dropping the most dispensable first, unlike accepting the strongest first, also gets rid of
    # a ghost that outscores the objects on either side of it.
    while True:
        best, second = np.zeros((2, height, width))
        for bounds, saved in savings.values():
            second[bounds] = np.maximum(second[bounds], np.minimum(best[bounds], saved))
            best[bounds] = np.maximum(best[bounds], saved)
        own = {
            index: np.vdot(np.maximum(saved - second[bounds], 0), weights[index])
            / (np.vdot(saved, weights[index]) + 1e-12)
            for index, (bounds, saved) in savings.items()
            if doubtful[index]
        }
        least = min(own, key=own.__getitem__, default=None)
        if least is None or own[least] >= MODEL_COST:
            return kept
        kept[least] = False
        del savings[least]
