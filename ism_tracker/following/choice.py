"""Choosing the object to follow, by confidence gathered over successive frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_tracker.tracking.association import optimal
from ism_tracker.types import boxes
from ism_tracker.types.detections import Detection

REACH = 0.8
"""How far an object may move between sightings, in its own sizes; a change of size counts too."""
PATIENCE = 3
"""Frames in a row that a candidate may be missed."""
FADING = 0.8


@dataclass
class Candidate:
    """One object proposed in several frames.

    Attributes:
        detection: its latest proposal.
        first_frame: how many frames had gone by when it appeared.
        sightings: frames in which it was proposed; one in which it was weak counts half.
        confidence: the sum of its scores, the older ones faded.
        missed: frames since its latest proposal.
    """

    detection: Detection
    first_frame: int
    sightings: float = 0.0
    confidence: float = 0.0
    missed: int = 0


class Choice:
    """Links the proposals of successive frames, so that one frame's mistake is not followed."""

    def __init__(self) -> None:
        self._candidates: list[Candidate] = []
        self._frames = 0

    def update(self, proposals: Sequence[Detection], frames: int) -> list[Candidate]:
        """Take a frame's proposals; give those now seen in enough frames, most confident first."""
        linked = self._link(proposals)
        for candidate in self._candidates:
            candidate.confidence *= FADING
            candidate.missed += 1
        for index, proposal in enumerate(proposals):
            weak = proposal.confident is False
            if index not in linked:
                if weak:
                    continue
                linked[index] = Candidate(proposal, self._frames)
                self._candidates.append(linked[index])
            candidate = linked[index]
            candidate.detection, candidate.missed = proposal, 0
            candidate.sightings += 0.5 if weak else 1.0
            candidate.confidence += proposal.score
        self._frames += 1
        self._candidates = [each for each in self._candidates if each.missed <= PATIENCE]
        ready = [each for each in linked.values() if each.sightings >= frames]
        return sorted(ready, key=lambda each: -each.confidence)

    def _link(self, proposals: Sequence[Detection]) -> dict[int, Candidate]:
        """The candidate that each proposal continues, by the proposal's index."""
        new = boxes.stack(proposal.box for proposal in proposals)
        old = boxes.stack(candidate.detection.box for candidate in self._candidates)
        new_sizes, old_sizes = (np.maximum(boxes.sizes(each), 1) for each in (new, old))
        moves = np.linalg.norm(boxes.centres(new)[:, None] - boxes.centres(old), axis=2)
        costs = moves / old_sizes + np.abs(np.log(new_sizes[:, None] / old_sizes))
        return {row: self._candidates[column] for row, column in optimal(REACH - costs)}
