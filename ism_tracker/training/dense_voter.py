"""Training a dense codebook's voter, and its verifier on what the votes propose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ism_tracker.detection.dense_voter import Candidates, DenseVoter, Proposer, to_hypotheses
from ism_tracker.detection.feature_pyramid import FeaturePyramid
from ism_tracker.detection.hypotheses import Hypotheses
from ism_tracker.detection.verification import BIAS, RbfKernel, Verifier
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.parallel import in_order, on_all_cores
from ism_tracker.training.augmented_set import (
    FOLDS,
    NEVER_HELD_OUT,
    AugmentedSet,
    Progress,
    TrainedVoter,
    with_scale_negatives,
)
from ism_tracker.training.samples import ComponentSamples, draw_samples
from ism_tracker.training.solvers import principal_axes, support_vector_machine
from ism_tracker.training.votes import train_box_regressors, train_votes
from ism_tracker.types.arrays import Array


@dataclass(frozen=True)
class VerifierTraining:
    """The kernel SVM, and the candidates that it is trained on.

    Set by hand, on pictures held out of the training splits; none was searched for.
    `benchmarks.detection_ablation` switches off the mined positives.
    """

    dimensions: int = 160
    penalty: float = 0.15
    positive_iou: float = 0.7
    negative_iou: float = 0.35
    mined_positives: int = 600
    hard_negatives: int = 1750
    """This and the next are for ten examples, and grow to twice as many."""
    candidates: int = 2500
    candidate_floor: float = -1.2
    prior: tuple[float, float] = (-0.55, 6.0)
    """The calibration's threshold and slope, before any validation."""


VERIFIER = VerifierTraining()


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


def train_verifiers(descriptions: Array, signs: Array, folds: Array, gamma: float) -> Verifiers:
    """From (n, length) descriptions, their (n, labels) signs (1, -1 or 0) and their (n,) folds."""
    projection = principal_axes(descriptions, VERIFIER.dimensions)
    points = descriptions @ projection
    mean = points.mean(axis=0)
    # A description ends in a 1, whose weight centres the points; float32 distances need that.
    projection[-1] -= mean
    points -= mean
    scale = np.float32(np.sqrt(gamma / ((points**2).sum(axis=1).mean() + 1e-6)))
    projection, points = projection * scale, points * scale
    gram = RbfKernel(points)(points)
    gram += BIAS

    def solutions(own: Array) -> list[Array]:
        whole = support_vector_machine(gram, own, VERIFIER.penalty)
        parts = (own * (folds != fold) for fold in range(FOLDS))
        return [
            *(support_vector_machine(gram, part, VERIFIER.penalty, whole) for part in parts),
            whole,
        ]

    coefficients = np.stack([solutions(own) for own in signs.T], axis=2)
    return Verifiers(projection, points, coefficients)


_MAX_SOLVERS = 3
"""Each holds some 200 MB."""


def train_dense_voter(
    augmented: AugmentedSet, codebook: DenseCodebook, progress: Progress
) -> TrainedVoter:
    """Teach a `DenseVoter`, and try it on what each fold held out."""
    progress("Matching the codebook", 0.1)
    given = len(augmented.scenes)
    augmented = with_scale_negatives(augmented, too_large=codebook.sees_far)
    pyramids = on_all_cores(
        lambda scene: FeaturePyramid.of(scene.picture.image, scene.min_size, codebook),
        augmented.scenes,
    )
    samples, components = [], []
    progress("Learning votes", 0.3)
    for each, own in in_order(
        partial(train_votes, augmented, pyramids), draw_samples(augmented, codebook), _MAX_SOLVERS
    ):
        progress("Learning votes", 0.3 + 0.4 * (each.label + 1) / len(augmented.labels))
        samples.append(each)
        components.append(own)
    regressors = train_box_regressors(augmented, samples)
    proposers = [
        Proposer(tuple(own), regressor)
        for *own, regressor in zip(*components, regressors, strict=True)
    ]
    progress("Learning from mistakes", 0.7)
    # Each scene is searched by votes that have not seen it, so the verifier meets real mistakes.
    fraction = round(VERIFIER.candidates * augmented.effort / len(pyramids))

    def search(index: int) -> Candidates | None:
        objects = len(augmented.scenes[index].picture.instances)
        return _candidates(
            pyramids[index], proposers[augmented.scene_folds[index]], objects, fraction
        )

    candidates = on_all_cores(search, range(len(pyramids)))
    trained = _verifiers_of(augmented, samples, candidates, codebook.gamma)
    verifiers = [trained[fold] for fold in range(FOLDS + 1)]
    progress("Checking on held-out pictures", 0.9)
    validations = [
        Hypotheses.none()
        if found is None
        else to_hypotheses(
            pyramid, proposers[fold].components, found, verifiers[fold].margins(found.descriptions)
        )
        for pyramid, found, fold in zip(pyramids, candidates, augmented.scene_folds, strict=True)
    ]
    margins = np.full((len(augmented.examples), len(augmented.labels)), np.nan)
    for each in samples:
        for fold in range(FOLDS):
            held_out = augmented.example_folds[each.examples] == fold
            examples, found_margins = (
                each.examples[held_out],
                verifiers[fold].margins(each.descriptions[held_out]),
            )
            for example in np.unique(examples):
                margins[example] = np.fmax(
                    margins[example], found_margins[examples == example].max(axis=0)
                )
    voter = DenseVoter(codebook, proposers[NEVER_HELD_OUT], verifiers[NEVER_HELD_OUT])
    return TrainedVoter(
        voter, validations[:given], margins, VERIFIER.prior, mask_views=codebook.mask_views
    )


def _candidates(
    pyramid: FeaturePyramid, proposer: Proposer, objects: int, fraction: int
) -> Candidates | None:
    limit = min(max(fraction, 12), 80) + 2 * min(objects, 30)
    peaks = pyramid.peaks(proposer.table, VERIFIER.candidate_floor, limit, limit)
    return proposer.candidates(pyramid, peaks) if len(peaks) else None


def _verifiers_of(
    augmented: AugmentedSet,
    samples: Sequence[ComponentSamples],
    candidates: Sequence[Candidates | None],
    gamma: float,
) -> Verifiers:
    labels = np.arange(len(augmented.labels))
    rows: list[tuple[Array, Array, Array, Array]] = [
        (
            each.descriptions,
            np.tile(np.where(labels == each.label, 1, -1), (len(each.examples), 1)),
            augmented.example_folds[each.examples],
            np.full(len(each.examples), np.inf),
        )
        for each in samples
    ]
    for scene, found, fold in zip(augmented.scenes, candidates, augmented.scene_folds, strict=True):
        if found is not None:
            certain, possible = augmented.overlaps(scene, found.boxes)
            own = (certain > VERIFIER.positive_iou).astype(int) - (possible < VERIFIER.negative_iou)
            rows.append((found.descriptions, own, np.full(len(own), fold), found.peaks.heights))
    descriptions, signs, folds, heights = map(np.concatenate, zip(*rows, strict=True))
    drawn = np.isinf(heights)
    hits = np.flatnonzero((signs > 0).any(axis=1) & ~drawn)
    misses = np.flatnonzero((signs < 0).all(axis=1))
    used = np.concatenate(
        [
            np.flatnonzero(drawn),
            np.random.default_rng(0).permutation(hits)[: VERIFIER.mined_positives],
            misses[
                np.argsort(-heights[misses], kind="stable")[
                    : round(VERIFIER.hard_negatives * augmented.effort)
                ]
            ],
        ]
    )
    return train_verifiers(descriptions[used], signs[used], folds[used], gamma)
