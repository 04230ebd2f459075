"""Class probabilities averaged over successive frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_tracker.recognition.answers import Recognition
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.tracking.linking import Linker
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array


@dataclass
class _RunningMean:
    chances: Array | float = 0.0
    frames: int = 0


class TemporalSmoother:
    """Links the objects of successive frames, and judges each by all its recent views."""

    def __init__(self) -> None:
        self._linker = Linker(_RunningMean)

    def update(
        self, answers: Sequence[Recognition], settings: RecognizerSettings
    ) -> list[Recognition]:
        """One frame's answers, in the same order, as the frames before it revise them."""
        means, revised = self._linker.update(geometry.stack(each.box for each in answers)), []
        for answer, mean in zip(answers, means, strict=True):
            assert mean is not None
            mean.frames = min(mean.frames + 1, settings.gather_frames)
            # A mean and not a product: neighbouring frames make the same mistakes.
            chances = np.array(list(answer.chances.values()))
            mean.chances = chances = mean.chances + (chances - mean.chances) / mean.frames
            named = Recognition.of(list(answer.chances), chances, answer.box, settings.none_below)
            revised.append(replace(named, frames=mean.frames))
        return revised
