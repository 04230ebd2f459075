"""Bounding-box regression, with the deltas of R-CNN (Girshick et al., 2014), applied twice."""

from dataclasses import dataclass

import numpy as np

from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

_MAX_DELTA = 0.5


def box_deltas(boxes: Array, targets: Array) -> Array:
    """(n, 4) shift in widths and heights, and log growth, that takes each box to its target."""
    extents = geometry.extents(boxes)
    shifts = (geometry.centres(targets) - geometry.centres(boxes)) / extents
    return np.hstack([shifts, np.log(geometry.extents(targets) / extents)])


def apply_deltas(boxes: Array, deltas: Array) -> Array:
    """The inverse of `box_deltas`."""
    extents = geometry.extents(boxes)
    centres = geometry.centres(boxes) + deltas[:, :2] * extents
    return geometry.from_centres(centres, extents * np.exp(deltas[:, 2:]))


def with_shape(descriptions: Array, boxes: Array) -> Array:
    """Descriptions, followed by the proportions that stretching took from them, and by a 1."""
    extents, tails = geometry.extents(boxes), np.ones((len(boxes), 2), np.float32)
    tails[:, 0] = np.log(extents[:, 0] / extents[:, 1])
    return np.concatenate([descriptions, tails], axis=1)


@dataclass(frozen=True, eq=False)
class BoxRegressor:
    """Linear regression from what a box holds to a better box.

    Attributes:
        weights: (labels, length, 4) float32.
    """

    weights: Array

    def refine(self, descriptions: Array, boxes: Array, labels: Array) -> Array:
        """(n, 4) better boxes."""
        deltas = (descriptions @ self.weights)[labels, np.arange(len(boxes))]
        return apply_deltas(boxes, np.minimum(np.maximum(deltas, -_MAX_DELTA), _MAX_DELTA))
