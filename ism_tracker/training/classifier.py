"""Training the recogniser that goes with a freshly trained detector."""

import itertools
from dataclasses import replace

import numpy as np

from ism_tracker.detection.dense_voter import LearnedVoter
from ism_tracker.detection.hypotheses import Voter
from ism_tracker.detection.verification import Gaussian
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.parallel import in_order
from ism_tracker.recognition.answers import Classifier, Confidence
from ism_tracker.recognition.classifier import Embedding, EntryClassifier, describe, margins_of
from ism_tracker.training.augment import greyed, lacks_colour
from ism_tracker.training.augmented_set import FOLDS, Material
from ism_tracker.training.classifier_samples import MISFRAMED, draw_specimens
from ism_tracker.training.edge_codebook import learn_edge_codebook
from ism_tracker.training.solvers import principal_axes, ridge
from ism_tracker.types.arrays import Array

VIEWS = 6500
"""Time and memory grow with its cube and its square."""
PART_WEIGHTS = (0.5, 0.5, 1.0, 0.1)
"""The variance of each part of a description, in the kernel's units."""
SHARPNESS = 2.0
PENALTY = 0.03
DIMENSIONS = 320
THRESHOLD, SLOPE = 0.55, 10.0
"""As a share of an example's usual familiarity, and in log odds over all of that."""
USUAL_FAMILIARITY = (0.5, 0.8)
"""Its limits. A held-out view flatters when other views of the same object were taught."""
_BATCH, _FOR_AXES, _ENOUGH_HELD_OUT = 16, 3000, 300


def learn_entry_classifier(material: Material, codebook: DenseCodebook) -> EntryClassifier:
    """Kernel ridge regression. It fits each view closely, so that one correction takes effect."""
    grey, specimens = lacks_colour(material.examples), draw_specimens(material, VIEWS)
    batches, known = [], []
    for batch, parts in in_order(
        lambda batch: describe(codebook, [greyed(s.crop) if grey else s.crop for s in batch]),
        iter(lambda: list(itertools.islice(specimens, _BATCH)), []),
    ):
        batches.append(parts)
        known += [(specimen.label, specimen.fold) for specimen in batch]
    labels, folds = np.array(known).T
    embedding, points = _embed([np.concatenate(part) for part in zip(*batches, strict=True)])
    support = points.astype(np.float16)
    points = support.astype(np.float32)
    targets = (labels[:, None] == np.arange(len(material.labels))).astype(np.float32)
    is_example, framed = targets.any(axis=1), np.flatnonzero(labels != MISFRAMED)
    usual = _usual_familiarity(points[framed], targets[framed], folds[framed])
    confidence = Confidence(THRESHOLD * usual, SLOPE / usual)
    # Misframed views are too like the examples to be strangers: they teach wholeness alone.
    coefficients = np.zeros_like(targets)
    coefficients[framed] = _fit(points[framed], targets[framed])
    wholeness = _fit(points, is_example)
    return EntryClassifier(
        codebook, embedding, support, is_example, coefficients, wholeness, confidence, grey
    )


def _fit(points: Array, targets: Array) -> Array:
    return ridge(Gaussian(points)(points), targets, PENALTY)


def _embed(parts: list[Array]) -> tuple[Embedding, Array]:
    shares = SHARPNESS * np.array(PART_WEIGHTS) / sum(PART_WEIGHTS)
    gains = np.sqrt(shares / [part.var(axis=0).sum() + 1e-6 for part in parts])
    gains = gains.astype(np.float32).repeat([part.shape[1] for part in parts])
    descriptions = np.hstack(parts)
    sample = descriptions[:: 1 + len(descriptions) // _FOR_AXES] * gains
    axes = principal_axes(sample, min(DIMENSIONS, len(sample) // 3))
    embedding = Embedding(descriptions.mean(axis=0), gains, axes.astype(np.float16))
    return embedding, embedding.points(descriptions)


def _usual_familiarity(points: Array, targets: Array, folds: Array) -> float:
    """Of an example, to a classifier that was taught without the example's fold."""
    is_example = targets.sum(axis=1) > 0
    found: list[float] = []
    for fold in range(FOLDS):
        own, rest = is_example & (folds == fold), folds != fold
        if own.any() and len(found) < _ENOUGH_HELD_OUT:
            similarities = Gaussian(points[rest])(points[own])
            coefficients = _fit(points[rest], targets[rest])
            found += margins_of(similarities, coefficients, is_example[rest])[1].tolist()
    return float(np.clip(np.median(found or USUAL_FAMILIARITY), *USUAL_FAMILIARITY))


def learn_classifier(kind: str, material: Material, voter: Voter) -> Classifier:
    """The classifier of a `recognizer` setting, as a model file stores it."""
    if kind == "sift":
        from ism_tracker.baselines.sift_nca.training import learn_sift_classifier

        return learn_sift_classifier(material)
    if isinstance(voter, LearnedVoter):
        return replace(learn_entry_classifier(material, voter.codebook), codebook=None)
    # Entries that lie only at corners leave a smooth object with nothing to be known by.
    return learn_entry_classifier(material, learn_edge_codebook(material))
