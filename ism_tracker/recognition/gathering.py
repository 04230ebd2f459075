"""Confidence gathered over successive frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_tracker.recognition.answers import Recognition
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import Box

SAME_OBJECT = 0.35
"""Overlap with an object's last box."""
PATIENCE = 3
"""Frames in a row that an object may be missed."""


@dataclass
class _Memory:
    box: Box
    chances: Array
    frames: int = 0
    missed: int = 0


class Gatherer:
    """Links the objects of successive frames, and judges each by all its recent views."""

    def __init__(self) -> None:
        self._memories: list[_Memory] = []

    def update(
        self, answers: Sequence[Recognition], settings: RecognizerSettings
    ) -> list[Recognition]:
        """One frame's answers, in the same order, as the frames before it revise them."""
        # SciPy takes longer to load than a hundred stills take to name.
        from ism_tracker.tracking.association import optimal

        overlaps = geometry.iou(
            geometry.stack(answer.box for answer in answers),
            geometry.stack(memory.box for memory in self._memories),
        )
        linked = dict(optimal(overlaps - SAME_OBJECT))
        for memory in self._memories:
            memory.missed += 1
        revised = []
        for index, answer in enumerate(answers):
            chances = np.array(list(answer.chances.values()))
            if index not in linked:
                self._memories.append(_Memory(answer.box, chances))
            memory = self._memories[linked.get(index, -1)]
            memory.box, memory.missed = answer.box, 0
            memory.frames = min(memory.frames + 1, settings.gather_frames)
            # A mean and not a product: neighbouring frames make the same mistakes.
            memory.chances = memory.chances + (chances - memory.chances) / memory.frames
            mean = Recognition.of(
                list(answer.chances), memory.chances, answer.box, settings.none_below
            )
            revised.append(replace(mean, frames=memory.frames))
        self._memories = [memory for memory in self._memories if memory.missed <= PATIENCE]
        return revised
