"""Training the recogniser that goes with a freshly trained detector."""

import itertools
from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.hypotheses import Voter
from ism_tracker.detection.verification import RbfKernel
from ism_tracker.parallel import in_order
from ism_tracker.recognition.answers import Confidence
from ism_tracker.recognition.classifier import EntryClassifier, PcaProjection, margins_of
from ism_tracker.training.augment import lacks_colour
from ism_tracker.training.augmented_set import FOLDS, AugmentedSet
from ism_tracker.training.classifier_samples import MISFRAMED, draw_crops
from ism_tracker.training.edge_codebook import train_edge_codebook
from ism_tracker.training.solvers import principal_axes, ridge
from ism_tracker.types.arrays import Array, greyed

_BATCH, _FOR_AXES, _ENOUGH_HELD_OUT = 16, 3000, 300


@dataclass(frozen=True)
class ClassifierParameters:
    """The kernel ridge regression of the recogniser.

    Set by hand, with objects 1 to 5 of each ETH-80 category as the questions.
    """

    views: int = 6500
    """Time and memory grow with its cube and its square."""
    dimensions: int = 320
    gamma: float = 2.0
    penalty: float = 0.03
    threshold: float = 0.55
    """As a fraction of an example's usual familiarity."""
    slope: float = 10.0
    """In log odds over all of that."""
    usual_familiarity: tuple[float, float] = (0.5, 0.8)
    """Its limits. A held-out view flatters when other views of the same object were taught."""


CLASSIFIER = ClassifierParameters()


def train_entry_classifier(augmented: AugmentedSet, voter: Voter) -> EntryClassifier:
    """Kernel ridge regression. It fits each view closely, so that one correction takes effect."""
    # A voter whose entries lie only at corners lends none: a smooth object would have no features.
    own = None if voter.crop_features else train_edge_codebook(augmented)
    features = own or voter.crop_features
    assert features is not None
    grey, samples = lacks_colour(augmented.examples), draw_crops(augmented, CLASSIFIER.views)
    batches, known = [], []
    for batch, parts in in_order(
        lambda batch: features.describe_crops([greyed(s.crop) if grey else s.crop for s in batch]),
        iter(lambda: list(itertools.islice(samples, _BATCH)), []),
    ):
        batches.append(parts)
        known += [(sample.label, sample.fold) for sample in batch]
    labels, folds = np.array(known).T
    projection, points = _embed(
        [np.concatenate(part) for part in zip(*batches, strict=True)], features.part_weights
    )
    support = points.astype(np.float16)
    points = support.astype(np.float32)
    targets = (labels[:, None] == np.arange(len(augmented.labels))).astype(np.float32)
    is_example, framed = targets.any(axis=1), np.flatnonzero(labels != MISFRAMED)
    usual = _usual_familiarity(points[framed], targets[framed], folds[framed])
    confidence = Confidence(CLASSIFIER.threshold * usual, CLASSIFIER.slope / usual)
    # Misframed views are too like the examples to be negatives: they teach wholeness alone.
    coefficients = np.zeros_like(targets)
    coefficients[framed] = _fit(points[framed], targets[framed])
    wholeness = _fit(points, is_example)
    return EntryClassifier(
        own, projection, support, is_example, coefficients, wholeness, confidence, grey
    )


def _fit(points: Array, targets: Array) -> Array:
    return ridge(RbfKernel(points)(points), targets, CLASSIFIER.penalty)


def _embed(parts: list[Array], weights: tuple[float, ...]) -> tuple[PcaProjection, Array]:
    fractions = CLASSIFIER.gamma * np.array(weights) / sum(weights)
    gains = np.sqrt(fractions / [part.var(axis=0).sum() + 1e-6 for part in parts])
    gains = gains.astype(np.float32).repeat([part.shape[1] for part in parts])
    descriptions = np.hstack(parts)
    sample = descriptions[:: 1 + len(descriptions) // _FOR_AXES] * gains
    axes = principal_axes(sample, min(CLASSIFIER.dimensions, len(sample) // 3))
    projection = PcaProjection(descriptions.mean(axis=0), gains, axes.astype(np.float16))
    return projection, projection.points(descriptions)


def _usual_familiarity(points: Array, targets: Array, folds: Array) -> float:
    """Of an example, to a classifier that was taught without the example's fold."""
    is_example = targets.sum(axis=1) > 0
    found: list[float] = []
    for fold in range(FOLDS):
        own, rest = is_example & (folds == fold), folds != fold
        if own.any() and len(found) < _ENOUGH_HELD_OUT:
            similarities = RbfKernel(points[rest])(points[own])
            coefficients = _fit(points[rest], targets[rest])
            found += margins_of(similarities, coefficients, is_example[rest])[1].tolist()
    return float(
        np.clip(np.median(found or CLASSIFIER.usual_familiarity), *CLASSIFIER.usual_familiarity)
    )
