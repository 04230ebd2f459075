"""Training the verifier: a kernel SVM for each label, on objects and hard negatives."""

from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.verification import BIAS, RbfKernel, Verifier
from ism_tracker.training.augmented_set import FOLDS
from ism_tracker.training.solvers import principal_axes, support_vector_machine
from ism_tracker.types.arrays import Array


@dataclass(frozen=True)
class VerifierTraining:
    """The kernel SVM. The first two were chosen on validation pictures, and the rest by hand."""

    dimensions: int = 288
    gamma: float = 2.2
    """Of the kernel: the mean squared distance of descriptions from their centre."""
    penalty: float = 0.2
    composed_trust: float = 0.5
    """How much an error counts on a pasted object, and then on a picture given as a background."""
    background_trust: float = 8.0
    hard_negatives: int = 2200
    first_round: int = 2500
    """Samples from which the kernel's axes, and a first verifier that picks the negatives, come."""


VERIFIER = VerifierTraining()


@dataclass(frozen=True, eq=False)
class LabelledBoxes:
    """What a verifier learns from.

    Attributes:
        descriptions: (n, length) float32.
        signs: (n, labels) 1, -1, or 0 where it is not known.
        folds: (n,).
        trust: (n,) how much an error counts.
    """

    descriptions: Array
    signs: Array
    folds: Array
    trust: Array

    def __getitem__(self, chosen: Array) -> "LabelledBoxes":
        return LabelledBoxes(*(column[chosen] for column in vars(self).values()))


def train_verifiers(boxes: LabelledBoxes) -> list[Verifier]:
    """One taught without each fold, and last the one taught from all."""
    random, is_object = np.random.default_rng(0), (boxes.signs > 0).any(axis=1)
    objects, others = (
        np.flatnonzero(is_object),
        np.flatnonzero((boxes.signs < 0).any(axis=1) & ~is_object),
    )
    halves = [random.permutation(own)[: VERIFIER.first_round // 2] for own in (objects, others)]
    first = boxes[np.concatenate(halves)]
    projection = _projection(first.descriptions)
    (rough,) = _solve(first, projection, folds=0)
    parts = np.array_split(others, 1 + len(others) // VERIFIER.first_round)
    margins = np.concatenate([rough.margins(boxes.descriptions[part]) for part in parts])
    margins[boxes.signs[others] == 0] = -np.inf
    # Labels take turns, so that one with many lookalikes does not use up the others' share.
    ranks = np.argsort(np.argsort(-margins, axis=0), axis=0).min(axis=1)
    hardest = others[np.argsort(ranks, kind="stable")[: VERIFIER.hard_negatives]]
    return _solve(boxes[np.append(objects, hardest)], projection, FOLDS)


def _projection(descriptions: Array) -> Array:
    projection = principal_axes(descriptions, VERIFIER.dimensions)
    points = descriptions @ projection
    # A description ends in a 1, whose weight centres the points; float32 distances need that.
    projection[-1] -= points.mean(axis=0)
    return projection * np.float32(np.sqrt(VERIFIER.gamma / (points.var(axis=0).sum() + 1e-6)))


def _solve(boxes: LabelledBoxes, projection: Array, folds: int) -> list[Verifier]:
    points, penalties = boxes.descriptions @ projection, VERIFIER.penalty / boxes.trust
    gram = RbfKernel(points)(points)
    gram += BIAS

    def solutions(signs: Array) -> list[Array]:
        whole = support_vector_machine(gram, signs, penalties)
        parts = (signs * (boxes.folds != fold) for fold in range(folds))
        return [*(support_vector_machine(gram, part, penalties, whole) for part in parts), whole]

    coefficients = np.stack([solutions(signs) for signs in boxes.signs.T], axis=2)
    return [
        Verifier(projection, points[needed], own[needed])
        for own, needed in zip(coefficients, np.asarray(coefficients.any(axis=2)), strict=True)
    ]
