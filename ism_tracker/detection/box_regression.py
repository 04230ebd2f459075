"""Where exactly the box of a vote peak lies."""

from dataclasses import dataclass

import numpy as np

from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

_MAX_MOVE = 0.5


def moves_between(boxes: Array, targets: Array) -> Array:
    """(n, 4) shift in widths and heights, and log growth, that takes each box to its target."""
    extents = geometry.extents(boxes)
    shifts = (geometry.centres(targets) - geometry.centres(boxes)) / extents
    return np.hstack([shifts, np.log(geometry.extents(targets) / extents)])


def moved(boxes: Array, moves: Array) -> Array:
    """The inverse of `moves_between`."""
    extents = geometry.extents(boxes)
    centres = geometry.centres(boxes) + moves[:, :2] * extents
    return geometry.from_centres(centres, extents * np.exp(moves[:, 2:]))


def with_shape(descriptions: Array, boxes: Array) -> Array:
    """Descriptions, followed by the proportions that stretching took from them, and by a 1."""
    extents, tails = geometry.extents(boxes), np.ones((len(boxes), 2), np.float32)
    tails[:, 0] = np.log(extents[:, 0] / extents[:, 1])
    return np.concatenate([descriptions, tails], axis=1)


@dataclass(frozen=True, eq=False)
class BoxFitter:
    """Linear regression from what a box holds to a better box.

    Attributes:
        weights: (labels, length, 4) float32.
    """

    weights: Array

    def refine(self, descriptions: Array, boxes: Array, labels: Array) -> Array:
        """(n, 4) better boxes."""
        moves = (descriptions @ self.weights)[labels, np.arange(len(boxes))]
        return moved(boxes, np.minimum(np.maximum(moves, -_MAX_MOVE), _MAX_MOVE))
