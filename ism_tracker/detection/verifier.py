"""A second look at each vote peak: where exactly its box lies, and whether it is the object."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_tracker.features.kernel import Gaussian
from ism_tracker.vocabulary import boxes as geometry
from ism_tracker.vocabulary.arrays import Array

BIAS = 1
"""Added to the verifier's kernel, so that its margins have an offset."""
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
    extents = geometry.extents(boxes)
    proportions = np.log(extents[:, :1] / extents[:, 1:]).astype(np.float32)
    return np.hstack([descriptions, proportions, np.ones_like(proportions)])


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


@dataclass(frozen=True, eq=False)
class Verifier:
    """A kernel SVM for each label. It tells apart what the votes, being a plain sum, cannot.

    Attributes:
        projection: (length, dimensions) principal axes of descriptions, scaled for the kernel.
        support: (vectors, dimensions) projected examples and near misses.
        coefficients: (vectors, labels).
    """

    projection: Array
    support: Array
    coefficients: Array

    @cached_property
    def _kernel(self) -> Gaussian:
        return Gaussian(self.support)

    def margins(self, descriptions: Array) -> Array:
        """(n, labels): about 1 for a typical example, and -1 or less for anything else."""
        return (self._kernel(descriptions @ self.projection) + BIAS) @ self.coefficients
