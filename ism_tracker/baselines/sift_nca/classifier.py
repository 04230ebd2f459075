"""The SIFT recogniser: histograms of each category's words, and an NCA metric on descriptors."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.recognition.answers import Classifier, Confidence
from ism_tracker.settings.recognition import DISTANCES, RecognizerSettings
from ism_tracker.types.arrays import Array, Image

PRIOR_COUNT = 0.3
"""Added to each bin before ratios are taken, since most bins are empty."""
_DIFFUSION = cv2.getGaussianKernel(3, 0.5, cv2.CV_32F).T


def bin_ratio(histogram: Array, others: Array) -> Array:
    """The sum over all bins i and j of ((p_i q_j - p_j q_i) / (p_i + q_i))^2.

    It compares the ratio of every two bins (Xie, Ling, Hu and Zhang, 2010). For histograms of unit
    length the sum over j has a closed form, which leaves one pass over the bins.
    """
    p, q = (each + PRIOR_COUNT for each in (histogram, others))
    p, q = (each / np.linalg.norm(each, axis=-1, keepdims=True) for each in (p, q))
    sums = (p + q) ** 2
    return np.maximum(len(p) - sums.sum(axis=1) * (p * q / sums).sum(axis=1), 0)


def bhattacharyya(histogram: Array, others: Array) -> Array:
    """Minus the logarithm of the Bhattacharyya coefficient."""
    return -np.log(_overlap(histogram, others).clip(1e-6, 1))


def diffusion(histogram: Array, others: Array) -> Array:
    """The absolute difference, summed over a Gaussian pyramid of it (Ling and Okada, 2006)."""
    difference = _shares(others) - _shares(histogram)
    total = np.abs(difference).sum(axis=1)
    while difference.shape[1] > 1:
        difference = cv2.filter2D(difference, -1, _DIFFUSION)[:, ::2]
        total += np.abs(difference).sum(axis=1)
    return total


def jeffreys_matusita(histogram: Array, others: Array) -> Array:
    """The Euclidean distance between the square roots."""
    return np.sqrt(np.maximum(2 - 2 * _overlap(histogram, others), 0))


def _shares(counts: Array) -> Array:
    return counts / counts.sum(axis=-1, keepdims=True)


def _overlap(histogram: Array, others: Array) -> Array:
    return np.sqrt(_shares(others)) @ np.sqrt(_shares(histogram))


MEASURES = dict(
    zip(DISTANCES, (bin_ratio, bhattacharyya, diffusion, jeffreys_matusita), strict=True)
)


SIDE, BORDER = 64, 4
GRIDS = ((3, 6), (6, 4))
"""The size of a keypoint, and how many of them lie on a side of the crop."""
KEYPOINTS = 30
NEAREST_VIEWS = 3
VARIANTS = tuple(itertools.product(DISTANCES, (True, False)))
"""Each histogram distance, with and without NCA."""
_NEAR_ENOUGH = 1e-6


def descriptors_of(crop: Image) -> Array:
    """(n, 128) float32 square roots of SIFT descriptors, each of unit length.

    A smooth object has next to no keypoints, so upright ones on a grid are added.
    """
    grey = shrink(cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY), SIDE, SIDE)
    grey = cv2.copyMakeBorder(grey, *[BORDER] * 4, cv2.BORDER_REPLICATE)
    sift = cv2.SIFT_create(KEYPOINTS)
    grid = [
        cv2.KeyPoint(x, y, size, 0)
        for size, count in GRIDS
        for x, y in itertools.product(np.linspace(BORDER + 8, BORDER + SIDE - 8, count), repeat=2)
    ]
    found = (sift.detectAndCompute(grey, None)[1], sift.compute(grey, grid)[1])
    descriptors = np.vstack([each for each in found if each is not None])
    return np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1))


@dataclass(frozen=True, eq=False)
class Words:
    """Gaussians in descriptor space, with (words, 128) `means` and `variances`."""

    means: Array
    variances: Array

    @cached_property
    def _log_density(self) -> tuple[Array, Array]:
        weights = np.hstack([self.means, np.full_like(self.means, -0.5)]) / np.tile(
            self.variances, 2
        )
        return weights.T, -(np.log(self.variances) + self.means**2 / self.variances).sum(axis=1) / 2

    def histogram(self, descriptors: Array) -> Array:
        """(words,) how many of the descriptors each word explains best."""
        weights, constants = self._log_density
        best = (np.hstack([descriptors, descriptors**2]) @ weights + constants).argmax(axis=1)
        return np.bincount(best, minlength=len(self.means)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Category:
    """What was seen of one label, or of the things that are none of them.

    Attributes:
        histograms: (views, words) uint8.
        points: (n, dimensions) some of its descriptors, under the metric.
    """

    histograms: Array
    points: Array

    def histogram_distance(self, histogram: Array, distance: str) -> float:
        """To its nearest few views. The mean is geometric, so that a view seen before decides."""
        distances = MEASURES[distance](histogram, self.histograms.astype(np.float32))
        return float(np.exp(np.log(np.sort(distances)[:NEAREST_VIEWS] + _NEAR_ENOUGH).mean()))

    def descriptor_distance(self, points: Array) -> float:
        """The mean squared distance from each of some points to the nearest of its own."""
        nearness = points @ self.points.T
        nearness -= (self.points**2).sum(axis=1) / 2
        squares = (points**2).sum(axis=1) - 2 * nearness.max(axis=1)
        return max(float(squares.mean()), _NEAR_ENOUGH)


@dataclass(frozen=True, eq=False)
class SiftClassifier(Classifier):
    """A `Classifier` that takes the nearest category.

    Attributes:
        words: those of every category, in turn.
        metric: (dimensions, 128) the NCA's matrix, with a dimension for each category.
        categories: one for each label, and last the negatives.
        confidences: one for each of `VARIANTS`.
    """

    words: Words
    metric: Array
    categories: tuple[Category, ...]
    confidences: tuple[Confidence, ...]

    def margins(self, descriptors: Array, variants: Sequence[tuple[str, bool]]) -> Array:
        """(variants, labels) log of how much nearer a crop is to a label than to the negatives."""
        histogram, points = self.words.histogram(descriptors), descriptors @ self.metric.T
        by_words = {
            distance: [each.histogram_distance(histogram, distance) for each in self.categories]
            for distance in {distance for distance, _ in variants}
        }
        by_metric = np.array([each.descriptor_distance(points) for each in self.categories])
        costs = np.log([by_words[distance] * by_metric**nca for distance, nca in variants])
        return costs[:, -1:] - costs[:, :-1]

    def classify(self, crops: Sequence[Image], settings: RecognizerSettings) -> tuple[Array, Array]:
        variant = (settings.distance, settings.nca)
        margins = np.vstack([self.margins(descriptors_of(crop), [variant]) for crop in crops])
        chances = self.confidences[VARIANTS.index(variant)].chances(margins, margins.max(axis=1))
        # Words do not say where they lie, so only a strange crop is suspected of being no whole.
        return chances, np.sqrt(chances.sum(axis=1))
