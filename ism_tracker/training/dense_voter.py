"""Training a dense codebook's voter, and its verifier on what the votes propose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ism_tracker.detection.dense_voter import Candidates, LearnedVoter, Proposer, judge
from ism_tracker.detection.feature_pyramid import Survey
from ism_tracker.detection.hypotheses import Hypotheses
from ism_tracker.detection.verification import BIAS, Gaussian, Verifier
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.parallel import in_order, on_all_cores
from ism_tracker.training.augmented_set import (
    FOLDS,
    NEVER_HELD_OUT,
    Learned,
    Material,
    Progress,
    with_size_lessons,
)
from ism_tracker.training.samples import Samples, draw_samples
from ism_tracker.training.solvers import principal_axes, support_vector_machine
from ism_tracker.training.votes import learn_box_fitters, learn_votes
from ism_tracker.types.arrays import Array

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


PRIOR = (-0.55, 6.0)
HIT, MISS = 0.7, 0.35
"""Overlap from which a candidate is an example, and below which it is a false alarm."""
FALSE_ALARMS, HITS = 1750, 600
_CANDIDATES, _CANDIDATE_FLOOR = 2500, -1.2
_MAX_SOLVERS = 3
"""Each holds some 200 MB."""


def learn_dense(material: Material, codebook: DenseCodebook, progress: Progress) -> Learned:
    """Teach a `LearnedVoter`, and try it on what each fold held out."""
    progress("Matching the codebook", 0.1)
    given = len(material.scenes)
    material = with_size_lessons(material, too_large=codebook.sees_far)
    surveys = on_all_cores(
        lambda scene: Survey.of(scene.picture.image, scene.min_size, codebook), material.scenes
    )
    samples, views = [], []
    progress("Learning votes", 0.3)
    for each, own in in_order(
        partial(learn_votes, material, surveys), draw_samples(material, codebook), _MAX_SOLVERS
    ):
        progress("Learning votes", 0.3 + 0.4 * (each.label + 1) / len(material.labels))
        samples.append(each)
        views.append(own)
    fitters = learn_box_fitters(material, samples)
    proposers = [Proposer(tuple(own), fitter) for *own, fitter in zip(*views, fitters, strict=True)]
    progress("Learning from mistakes", 0.7)
    # Each scene is searched by votes that have not seen it, so the verifier meets real mistakes.
    share = round(_CANDIDATES * material.effort / len(surveys))

    def search(index: int) -> Candidates | None:
        objects = len(material.scenes[index].picture.instances)
        return _candidates(surveys[index], proposers[material.scene_folds[index]], objects, share)

    candidates = on_all_cores(search, range(len(surveys)))
    learned = _learn_verifiers(material, samples, candidates, codebook.sharpness)
    verifiers = [learned[fold] for fold in range(FOLDS + 1)]
    progress("Checking on held-out pictures", 0.9)
    trials = [
        Hypotheses.none()
        if found is None
        else judge(
            survey, proposers[fold].views, found, verifiers[fold].margins(found.descriptions)
        )
        for survey, found, fold in zip(surveys, candidates, material.scene_folds, strict=True)
    ]
    margins = np.full((len(material.examples), len(material.labels)), np.nan)
    for each in samples:
        for fold in range(FOLDS):
            held_out = material.example_folds[each.examples] == fold
            examples, found_margins = (
                each.examples[held_out],
                verifiers[fold].margins(each.descriptions[held_out]),
            )
            for example in np.unique(examples):
                margins[example] = np.fmax(
                    margins[example], found_margins[examples == example].max(axis=0)
                )
    voter = LearnedVoter(codebook, proposers[NEVER_HELD_OUT], verifiers[NEVER_HELD_OUT])
    return Learned(voter, trials[:given], margins, PRIOR)


def _candidates(survey: Survey, proposer: Proposer, objects: int, share: int) -> Candidates | None:
    limit = min(max(share, 12), 80) + 2 * min(objects, 30)
    peaks = survey.peaks(proposer.table, _CANDIDATE_FLOOR, limit, limit)
    return proposer.candidates(survey, peaks) if len(peaks) else None


def _learn_verifiers(
    material: Material,
    samples: Sequence[Samples],
    candidates: Sequence[Candidates | None],
    sharpness: float,
) -> Verifiers:
    labels = np.arange(len(material.labels))
    rows: list[tuple[Array, Array, Array, Array]] = [
        (
            each.descriptions,
            np.tile(np.where(labels == each.label, 1, -1), (len(each.examples), 1)),
            material.example_folds[each.examples],
            np.full(len(each.examples), np.inf),
        )
        for each in samples
    ]
    for scene, found, fold in zip(material.scenes, candidates, material.scene_folds, strict=True):
        if found is not None:
            certain, possible = material.overlaps(scene, found.boxes)
            own = (certain > HIT).astype(int) - (possible < MISS)
            rows.append((found.descriptions, own, np.full(len(own), fold), found.peaks.heights))
    descriptions, signs, folds, heights = map(np.concatenate, zip(*rows, strict=True))
    drawn = np.isinf(heights)
    hits = np.flatnonzero((signs > 0).any(axis=1) & ~drawn)
    misses = np.flatnonzero((signs < 0).all(axis=1))
    used = np.concatenate(
        [
            np.flatnonzero(drawn),
            np.random.default_rng(0).permutation(hits)[:HITS],
            misses[
                np.argsort(-heights[misses], kind="stable")[: round(FALSE_ALARMS * material.effort)]
            ],
        ]
    )
    return learn_verifiers(descriptions[used], signs[used], folds[used], sharpness)
