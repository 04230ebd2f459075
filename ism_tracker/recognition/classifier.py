"""The default recogniser: kernel ridge regression over a model's own features.

With a codebook they are a bag of words with one level of a spatial pyramid (Lazebnik, Schmid and
Ponce, 2006), square-rooted, under an RBF kernel in place of their histogram intersection.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ism_tracker.detection.hypotheses import Voter
from ism_tracker.detection.verification import RbfKernel
from ism_tracker.features.codebook import CropFeatures
from ism_tracker.recognition.answers import Confidence
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.types.arrays import Array, Image, greyed


@dataclass(frozen=True, eq=False)
class PcaProjection:
    """Shortens descriptions.

    Attributes:
        mean, gains: (length,) which centre each number and balance the parts.
        axes: (length, dimensions) float16 principal axes.
    """

    mean: Array
    gains: Array
    axes: Array

    @cached_property
    def _axes(self) -> Array:
        return self.axes.astype(np.float32)

    def points(self, descriptions: Array) -> Array:
        """(n, dimensions + 1). The last is what the axes miss: much, of a strange thing."""
        centred = (descriptions - self.mean) * self.gains
        points = centred @ self._axes
        missed = np.einsum("ij,ij->i", centred, centred) - (points**2).sum(axis=1)
        return np.column_stack([points, np.sqrt(np.maximum(missed, 0))])


def margins_of(similarities: Array, coefficients: Array, is_example: Array) -> tuple[Array, Array]:
    """(n, labels) margins and (n,) familiarity, from the (n, views) kernel.

    Margins stay high on the way from the examples to things that no view resembles, so the nearest
    example has a say too.
    """
    margins = similarities @ coefficients
    nearest = similarities[:, is_example].max(axis=1, initial=0)
    return margins, margins.sum(axis=1) * np.sqrt(nearest)


@dataclass(frozen=True, eq=False)
class EntryClassifier:
    """A `Classifier` whose margins are about 1 for the right label and 0 for the others.

    Attributes:
        features: describes crops. None stands for the voter's, which the file holds only once.
        projection: from descriptions to points.
        support: (views, dimensions) float16 points of what it was taught.
        is_example: (views,) False for the negatives.
        coefficients: (views, labels).
        wholeness: (views,) the coefficients that tell one whole object from all else.
        confidence: from margins to chances.
        grey: whether it was taught without colour, so that it must not be shown any.
    """

    features: CropFeatures | None
    projection: PcaProjection
    support: Array
    is_example: Array
    coefficients: Array
    wholeness: Array
    confidence: Confidence
    grey: bool

    @cached_property
    def _kernel(self) -> RbfKernel:
        # It has no constant, so what is far from all examples gets no label.
        return RbfKernel(self.support)

    def joined_to(self, voter: Voter) -> "EntryClassifier":
        return replace(self, features=self.features or voter.crop_features)

    def classify(self, crops: Sequence[Image], settings: RecognizerSettings) -> tuple[Array, Array]:
        assert self.features is not None
        parts = self.features.describe_crops(list(map(greyed, crops)) if self.grey else crops)
        similarities = self._kernel(self.projection.points(np.hstack(parts)))
        margins, familiarity = margins_of(similarities, self.coefficients, self.is_example)
        return self.confidence.chances(margins, familiarity), similarities @ self.wholeness
