"""Teaching the SIFT recogniser."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NeighborhoodComponentsAnalysis

from ism_tracker.baselines.sift_nca.classifier import (
    VARIANTS,
    Category,
    SiftClassifier,
    Words,
    descriptors_of,
)
from ism_tracker.recognition.answers import Confidence
from ism_tracker.training.augmented_set import FOLDS, AugmentedSet
from ism_tracker.training.classifier_samples import MISFRAMED, UNKNOWN, draw_crops
from ism_tracker.types.arrays import Array

VIEWS = 4000
FOR_WORDS, FOR_NEIGHBOURS = 3000, 4000
"""Descriptors of each category."""
FOR_METRIC = 2400
"""Descriptors in all; NCA compares every pair."""
_MIN_DIMENSIONS = 8
"""In the two dimensions that one label would get, every descriptor has a near neighbour."""
_SMALLEST_VARIANCE = 1e-3
_NCA_SCALE = 4.0
"""NCA starts from the principal axes. At this scale a descriptor's near neighbours stand out."""
_HELD_OUT = 30
THRESHOLD, SLOPE = 0.42, 9.0
"""Where the threshold lies between negatives and examples, and the log odds across that gap."""
USUAL_MARGIN = 0.2
"""Also the most that is believed, since other views of a held-out object may have been taught."""


def sturges(count: int) -> int:
    """Sturges' number of bins for so many samples."""
    return math.ceil(1 + math.log2(count))


def train_sift_classifier(augmented: AugmentedSet) -> SiftClassifier:
    """Words for each label and for the negatives, the metric, and what each looks like in them."""
    descriptors, labels, folds = zip(
        *(
            (descriptors_of(s.crop), s.label, s.fold)
            for s in draw_crops(augmented, VIEWS)
            if s.label != MISFRAMED
        ),
        strict=True,
    )
    label_of, fold_of = np.array(labels), np.array(folds)
    members = [np.flatnonzero(label_of == own) for own in (*range(len(augmented.labels)), UNKNOWN)]
    pools = [_pool(descriptors, own) for own in members]
    with warnings.catch_warnings():
        # A few steps suffice, and plain drawings have few distinct descriptors.
        warnings.simplefilter("ignore", ConvergenceWarning)
        words, metric = _learn_words(pools, members, descriptors), _learn_metric(pools)
    histograms = np.array(list(map(words.histogram, descriptors))).clip(0, 255).astype(np.uint8)

    def categories(views: Sequence[Array]) -> tuple[Category, ...]:
        return tuple(Category(histograms[own], _pool(descriptors, own) @ metric.T) for own in views)

    random = np.random.default_rng(0)
    tried, margins = [], []
    for fold in range(FOLDS):
        rest = [own[fold_of[own] != fold] for own in members]
        if all(map(len, rest)):
            without = SiftClassifier(words, metric, categories(rest), ())
            for chosen in (label_of == UNKNOWN, label_of != UNKNOWN):
                own = random.permutation(np.flatnonzero(chosen & (fold_of == fold)))[:_HELD_OUT]
                tried += own.tolist()
                margins += [without.margins(descriptors[i], VARIANTS).max(axis=1) for i in own]
    confidences = tuple(
        _confidence(familiarity, label_of[tried] != UNKNOWN)
        for familiarity in np.reshape(margins, (-1, len(VARIANTS))).T
    )
    return SiftClassifier(words, metric, categories(members), confidences)


def _confidence(familiarity: Array, is_example: Array) -> Confidence:
    """From the (n,) best margins of held-out samples, of which there may be none."""
    low = float(np.median(familiarity[~is_example].tolist() or -USUAL_MARGIN))
    high = min(float(np.median(familiarity[is_example].tolist() or USUAL_MARGIN)), USUAL_MARGIN)
    gap = max(high - low, USUAL_MARGIN)
    return Confidence(low + THRESHOLD * gap, SLOPE / gap)


def _pool(descriptors: Sequence[Array], views: Array) -> Array:
    """Some of the descriptors of these views, in no order."""
    pool = np.vstack([descriptors[view] for view in views])
    return pool[np.random.default_rng(0).permutation(len(pool))[:FOR_NEIGHBOURS]]


def _learn_words(
    pools: Sequence[Array], members: Sequence[Array], descriptors: Sequence[Array]
) -> Words:
    """For each category alone: k-means, with which a mixture starts, and then EM."""
    mixtures = [
        GaussianMixture(
            sturges(sum(len(descriptors[view]) for view in views)),
            covariance_type="diag",
            reg_covar=_SMALLEST_VARIANCE,
            max_iter=15,
            random_state=0,
        ).fit(pool[:FOR_WORDS].astype(np.float64))
        for pool, views in zip(pools, members, strict=True)
    ]
    return Words(
        np.vstack([mixture.means_ for mixture in mixtures]).astype(np.float32),
        np.vstack([mixture.covariances_ for mixture in mixtures]).astype(np.float32),
    )


def _learn_metric(pools: Sequence[Array]) -> Array:
    """(dimensions, 128), under which a descriptor's neighbours are of its own category."""
    samples = [pool[: max(FOR_METRIC // len(pools), 2)] for pool in pools]
    categories = np.repeat(np.arange(len(samples)), list(map(len, samples)))
    analysis = NeighborhoodComponentsAnalysis(
        min(max(len(pools), _MIN_DIMENSIONS), 128), init="pca", max_iter=30, random_state=0
    )
    return analysis.fit(_NCA_SCALE * np.vstack(samples), categories).components_.astype(np.float32)
