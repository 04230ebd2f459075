"""What each pairing of a track and a detection is worth to the thesis's tracker."""

from collections.abc import Sequence

import numpy as np

from ism_tracker.baselines.clark2005.appearance import PatchHistory, patches_of
from ism_tracker.tracking.imm import Motion
from ism_tracker.tracking.measurements import Observed
from ism_tracker.tracking.target import Target
from ism_tracker.types.arrays import Array, Image

_LEAST_SCORE = 0.01


class ThesisMatching:
    """One frame's appearance score times location probability (thesis, section 4.3)."""

    learns = True
    look_odds = None

    def __init__(self, observed: Observed, image: Image | None, by_runs: bool) -> None:
        self._boxes = observed.boxes
        self._patches = [patches_of(detection, image) for detection in observed.detections]
        self._score = PatchHistory.patch_run if by_runs else PatchHistory.patch_frequency

    def worth(self, targets: Sequence[Target], motion: Motion) -> Array:
        """(n, m) for n, m > 0; a pair is worth making above 0."""
        scores = motion.location_probabilities(self._boxes)
        for row, column in np.argwhere(scores > 1e-12).tolist():
            history, patches = targets[row].patches, self._patches[column]
            if history and patches and history.codebook == patches.codebook:
                scores[row, column] *= self._score(history, patches.pieces)
        return scores - _LEAST_SCORE

    def learn(self, seen: dict[int, Target], clarity: Sequence[float]) -> None:
        """Add each detection's evidence to its target's, however clear it is."""
        for column, target in seen.items():
            if patches := self._patches[column]:
                if target.patches is None or target.patches.codebook != patches.codebook:
                    target.patches = PatchHistory(patches.codebook)
                target.patches.add(patches.pieces)
