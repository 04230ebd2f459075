"""Detection with votes that were learned against negatives, for any dense codebook."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_tracker.detection.box_regression import BoxFitter
from ism_tracker.detection.feature_pyramid import Peaks, Survey
from ism_tracker.detection.hypotheses import Hypotheses, Parts
from ism_tracker.detection.verification import Verifier
from ism_tracker.detection.voting import View, VoteTable
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

VOTE_FLOOR = -0.8
"""Peaks below this get no second look."""
VOTE_WEIGHT = 0.4
"""How much the votes count beside the verifier."""
PEAKS_IN_A_FRAME = 24
"""How many get a second look in a 640x480 frame searched from 80 px."""
_FRAME_AREA = 640 * 480 / 80**2
_FEWEST_FRAMES = 0.25
_LAST_STEP = 0.7
_AGREEMENT, _SHARPNESS = 0.5, 3.0


@dataclass(frozen=True, eq=False)
class Candidates:
    """Peaks after their boxes were refined: (n, 4) image `boxes` and (n, length) `descriptions`."""

    peaks: Peaks
    boxes: Array
    descriptions: Array


@dataclass(frozen=True, eq=False)
class Proposer:
    """The votes of every view, and the regression that turns their peaks into boxes."""

    views: tuple[View, ...]
    fitter: BoxFitter

    @cached_property
    def table(self) -> VoteTable:
        """The views' votes, ready to be summed."""
        return VoteTable(self.views)

    def candidates(self, survey: Survey, peaks: Peaks) -> Candidates:
        """Refine the boxes of at least one peak, and describe what they then hold."""
        labels = np.array([view.label for view in self.views])[peaks.views]
        boxes = self.fitter.refine(survey.describe(peaks.boxes), peaks.boxes, labels)
        descriptions = survey.describe(boxes)
        # The same descriptions give one more step for nothing.
        boxes += _LAST_STEP * (self.fitter.refine(descriptions, boxes, labels) - boxes)
        return Candidates(peaks, survey.layout.to_image(boxes, peaks.levels), descriptions)


def judge(
    survey: Survey, views: Sequence[View], candidates: Candidates, margins: Array
) -> Hypotheses:
    """Hypotheses from the verifier's (n, labels) margins. Labels compete for each candidate."""
    peaks, labels = candidates.peaks, margins.argmax(axis=1)
    margins = margins.max(axis=1) + VOTE_WEIGHT * peaks.heights
    # Neighbouring scales and views see the same object, and their mean box is better than any one.
    agree = (geometry.iou(candidates.boxes, candidates.boxes) > _AGREEMENT) & (
        labels[:, None] == labels
    )
    weights = agree * np.exp(_SHARPNESS * (margins - margins.max()).astype(np.float64))
    boxes = weights @ candidates.boxes / weights.sum(axis=1, keepdims=True)

    def parts(index: int) -> Parts:
        peaked = views[peaks.views[index]]
        view = min(
            views,
            key=lambda view: (view.label != labels[index], abs(view.extent[0] - peaked.extent[0])),
        )
        return survey.parts(view, peaks.places[index], peaks.levels[index])

    return Hypotheses(boxes, labels, margins, parts)


@dataclass(frozen=True, eq=False)
class LearnedVoter:
    """The `Voter` of the `edges` and `deep` front ends."""

    codebook: DenseCodebook
    proposer: Proposer
    verifier: Verifier

    @property
    def features(self) -> str:
        return self.codebook.name

    @property
    def entry_count(self) -> int:
        return self.codebook.size

    @property
    def fingerprint(self) -> int:
        return self.codebook.fingerprint

    def hypotheses(self, image: Image, min_size: float, limit: int) -> Hypotheses:
        survey = Survey.of(image, min_size, self.codebook)
        frames = image.shape[0] * image.shape[1] / min_size**2 / _FRAME_AREA
        usual = round(PEAKS_IN_A_FRAME * max(frames, _FEWEST_FRAMES) ** 0.75)
        most = min(max(usual, 3 * limit), 3000)
        peaks = survey.peaks(self.proposer.table, VOTE_FLOOR, usual, most)
        if not len(peaks):
            return Hypotheses.none()
        candidates = self.proposer.candidates(survey, peaks)
        margins = self.verifier.margins(candidates.descriptions)
        return judge(survey, self.proposer.views, candidates, margins)
