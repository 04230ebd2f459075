"""Detection with any dense codebook: votes, box regression, verification and box voting.

Hough voting proposes and a kernel SVM verifies, as in Maji and Malik (2009). Box voting follows
Gidaris and Komodakis (2015), with weights that are exponential in the margin.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ism_tracker.detection.box_regression import BoxRegressor
from ism_tracker.detection.crop_memory import CropMemory
from ism_tracker.detection.feature_pyramid import VOTING, FeaturePyramid, Peaks
from ism_tracker.detection.hypotheses import Hypotheses, Parts, Turning, Voter
from ism_tracker.detection.verification import Verifier
from ism_tracker.detection.voting import Component, VoteTable
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

_FRAME_AREA = 640 * 480 / 80**2
_MIN_FRAMES = 0.25
_TURNED_PEAKS = 0.25
"""The fraction of the usual peaks that is verified in each turn of an image."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Peaks after their boxes were refined: (n, 4) image `boxes` and (n, length) `descriptions`."""

    peaks: Peaks
    boxes: Array
    descriptions: Array


@dataclass(frozen=True)
class Search:
    """Which peaks are verified, and how they are scored. The defaults are those of old models.

    Attributes:
        peaks_in_a_frame: how many are verified in a 640x480 frame searched from 80 px.
        floor: peaks below this are not.
        vote_weight: how much the votes count beside the verifier.
    """

    peaks_in_a_frame: int = 24
    floor: float = -0.8
    vote_weight: float = 0.4

    def usual_peaks(self, area: float) -> int:
        """How many are verified in an image of this many squares of the smallest size."""
        return round(self.peaks_in_a_frame * float(max(area / _FRAME_AREA, _MIN_FRAMES) ** 0.75))

    def margins(self, verifier: Verifier, candidates: Candidates) -> Array:
        """(n, labels) of votes and verifier together."""
        votes = self.vote_weight * candidates.peaks.heights[:, None]
        return verifier.margins(candidates.descriptions) + votes


@dataclass(frozen=True, eq=False)
class Proposer:
    """The votes of every component, and the regression that turns their peaks into boxes."""

    components: tuple[Component, ...]
    regressor: BoxRegressor

    @cached_property
    def table(self) -> VoteTable:
        """The components' votes, ready to be summed."""
        return VoteTable(self.components)

    def candidates(self, pyramid: FeaturePyramid, peaks: Peaks) -> Candidates:
        """Refine the boxes of at least one peak, and describe what they then hold."""
        labels = np.array([component.label for component in self.components])[peaks.components]
        boxes = self.regressor.refine(pyramid.describe(peaks.boxes), peaks.boxes, labels)
        descriptions = pyramid.describe(boxes)
        # The same descriptions give one more step for nothing.
        boxes += VOTING.second_step * (self.regressor.refine(descriptions, boxes, labels) - boxes)
        return Candidates(peaks, pyramid.layout.to_image(boxes, peaks.levels), descriptions)


def to_hypotheses(
    pyramid: FeaturePyramid, components: Sequence[Component], candidates: Candidates, margins: Array
) -> Hypotheses:
    """Hypotheses from (n, labels) margins. Labels compete for each candidate."""
    peaks, labels = candidates.peaks, margins.argmax(axis=1)
    margins = margins.max(axis=1)
    # Neighbouring scales and components see the same object, and their mean box beats any one.
    agree = (geometry.iou(candidates.boxes, candidates.boxes) > VOTING.box_voting_iou) & (
        labels[:, None] == labels
    )
    weights = agree * np.exp(VOTING.box_voting_gain * (margins - margins.max()).astype(np.float64))
    boxes = weights @ candidates.boxes / weights.sum(axis=1, keepdims=True)

    def parts(index: int) -> Parts:
        peaked = components[peaks.components[index]]
        component = min(
            components,
            key=lambda component: (
                component.label != labels[index],
                abs(component.extent[0] - peaked.extent[0]),
            ),
        )
        return pyramid.parts(component, peaks.places[index], peaks.levels[index])

    return Hypotheses(boxes, labels, margins, parts)


@dataclass(frozen=True, eq=False)
class DenseVoter(Voter):
    """The `Voter` of `edges`, and of `deep` models in format version 1."""

    codebook: DenseCodebook
    proposer: Proposer
    verifier: Verifier
    search: Search = Search()

    @property
    def features(self) -> str:
        return self.codebook.name

    @property
    def entry_count(self) -> int:
        return self.codebook.size

    @property
    def fingerprint(self) -> int:
        return self.codebook.fingerprint

    @property
    def crop_features(self) -> DenseCodebook:
        return self.codebook

    @property
    def turning(self) -> Turning:
        return Turning(self._hasty(_TURNED_PEAKS), turns=8, closer_size=0.75)

    def in_video(self, memory: CropMemory) -> Voter:
        return self if memory.is_first else self._hasty()

    def _hasty(self, fraction: float = 1) -> Voter:
        peaks = round(fraction * self.search.peaks_in_a_frame)
        search = replace(self.search, peaks_in_a_frame=peaks)
        return _HastyVoter(self.codebook, self.proposer, self.verifier, search)

    def hypotheses(self, image: Image, min_size: float, limit: int) -> Hypotheses:
        pyramid = FeaturePyramid.of(image, min_size, self.codebook)
        usual = self.search.usual_peaks(image.shape[0] * image.shape[1] / min_size**2)
        most = min(max(usual, 3 * limit), 3000)
        peaks = pyramid.peaks(self.proposer.table, self.search.floor, usual, most)
        if not len(peaks):
            return Hypotheses.none()
        candidates = self.proposer.candidates(pyramid, peaks)
        margins = self.search.margins(self.verifier, candidates)
        return to_hypotheses(pyramid, self.proposer.components, candidates, margins)


class _HastyVoter(DenseVoter):
    """A level sees half a step to either side, so the finest can be that much coarser."""

    def hypotheses(self, image: Image, min_size: float, limit: int) -> Hypotheses:
        return super().hypotheses(image, min_size * self.codebook.sampling.step**0.5, limit)
