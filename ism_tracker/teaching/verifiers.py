"""Learning the verifier from examples and from what the votes propose."""

from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.verifier import BIAS, Verifier
from ism_tracker.features.kernel import Gaussian
from ism_tracker.teaching.folds import FOLDS
from ism_tracker.teaching.solvers import principal_axes, support_vector_machine
from ism_tracker.vocabulary.arrays import Array

DIMENSIONS = 160
PENALTY = 0.15


@dataclass(frozen=True, eq=False)
class Verifiers:
    """One verifier for each fold, and last the one taught from all, which share their samples.

    Attributes:
        projection: (length, dimensions).
        points: (n, dimensions) projected samples.
        coefficients: (folds + 1, n, labels).
    """

    projection: Array
    points: Array
    coefficients: Array

    def __getitem__(self, fold: int) -> Verifier:
        needed = self.coefficients[fold].any(axis=1)
        return Verifier(self.projection, self.points[needed], self.coefficients[fold, needed])


def learn_verifiers(descriptions: Array, signs: Array, folds: Array, sharpness: float) -> Verifiers:
    """From (n, length) descriptions, their (n, labels) signs (1, -1 or 0) and their (n,) folds."""
    projection = principal_axes(descriptions, DIMENSIONS)
    points = descriptions @ projection
    mean = points.mean(axis=0)
    # A description ends in a 1, whose weight centres the points; float32 distances need that.
    projection[-1] -= mean
    points -= mean
    scale = np.float32(np.sqrt(sharpness / ((points**2).sum(axis=1).mean() + 1e-6)))
    projection, points = projection * scale, points * scale
    gram = Gaussian(points)(points)
    gram += BIAS

    def solutions(own: Array) -> list[Array]:
        whole = support_vector_machine(gram, own, PENALTY)
        parts = (own * (folds != fold) for fold in range(FOLDS))
        return [*(support_vector_machine(gram, part, PENALTY, whole) for part in parts), whole]

    coefficients = np.stack([solutions(own) for own in signs.T], axis=2)
    return Verifiers(projection, points, coefficients)
