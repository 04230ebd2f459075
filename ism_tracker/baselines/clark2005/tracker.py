"""The tracker of Clark's thesis (2005, chapter 4), in three parts that settings switch on singly.

Departures: the Kalman filter is that of the default tracker, only confident detections start
tracks, and boxes without evidence get that of the generic codebook.
"""

from collections.abc import Sequence

import numpy as np

from ism_tracker.baselines.clark2005.appearance import PatchHistory, patches_of
from ism_tracker.tracking.association import Matcher
from ism_tracker.tracking.imm import ImmFilters
from ism_tracker.tracking.lifecycle import TrackingMethod
from ism_tracker.tracking.linking import Pairs
from ism_tracker.tracking.measurements import Measurements, Occlusion
from ism_tracker.tracking.snapshot import Snapshot
from ism_tracker.tracking.target import Target
from ism_tracker.types.arrays import Array, Image

_MIN_SCORE = 0.01


class PatchMatcher:
    """One frame's appearance score times location probability (thesis, section 4.3)."""

    learns = True
    appearance_odds: Array | None = None

    def __init__(self, measured: Measurements, image: Image | None, by_runs: bool) -> None:
        self._boxes = measured.boxes
        self._patches = [patches_of(detection, image) for detection in measured.detections]
        self._score = PatchHistory.patch_run if by_runs else PatchHistory.patch_frequency

    def affinity(self, targets: Sequence[Target], motion: ImmFilters, context: Array) -> Array:
        scores = motion.location_probabilities(self._boxes)
        for row, column in np.argwhere(scores > 1e-12).tolist():
            history, patches = targets[row].models.get(PatchHistory), self._patches[column]
            if history and patches and history.codebook == patches.codebook:
                scores[row, column] *= self._score(history, patches.pieces)
        return scores * np.exp(context) - _MIN_SCORE

    def learn(self, seen: dict[int, Target], visibility: Sequence[float]) -> None:
        """Add each detection's evidence to its target's, however clear it is."""
        for column, target in seen.items():
            if patches := self._patches[column]:
                history = target.models.get(PatchHistory)
                if history is None or history.codebook != patches.codebook:
                    history = target.models[PatchHistory] = PatchHistory(patches.codebook)
                history.add(patches.pieces)


def greedy(affinity: Array) -> Pairs:
    """The best pair, then the best of the rest, and so on."""
    rows, columns = np.nonzero(affinity > 0)
    order = np.argsort(-affinity[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return list(pairs.items())


class ThesisMethod(TrackingMethod):
    """The default `TrackingMethod`, but for the parts that the settings take from the thesis."""

    def matcher(self, measured: Measurements, image: Image | None) -> Matcher:
        if self.settings.appearance not in ("patch_run", "patch_frequency"):
            return super().matcher(measured, image)
        return PatchMatcher(measured, image, by_runs=self.settings.appearance == "patch_run")

    def assign(self, affinity: Array) -> Pairs:
        by_order = self.settings.assignment == "greedy"
        return greedy(affinity) if by_order else super().assign(affinity)

    def support(self, measured: Measurements, column: int, occlusion: Occlusion) -> float:
        return 1.0 if self.settings.coast_frames else super().support(measured, column, occlusion)

    def believes(self, target: Target) -> bool:
        return bool(self.settings.coast_frames) or super().believes(target)

    def lives(self, target: Target, stamp: float) -> bool:
        if not self.settings.coast_frames:
            return super().lives(target, stamp)
        return target.misses <= (self.settings.coast_frames if target.id else 0)

    def is_listed(self, target: Target, now: Snapshot, row: int, hidden: bool) -> bool:
        if not self.settings.coast_frames:
            return super().is_listed(target, now, row, hidden)
        return target.misses <= self.settings.coast_frames
