"""How long pieces of evidence stay with an object in a video (the thesis's section 6.2)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_tracker.baselines.clark2005.appearance import patches_of
from ism_tracker.tracking.tracker import Tracker
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array
from ism_tracker.types.detections import Detection
from ism_tracker.types.pictures import Frame

SHORTEST_LIFE = 5
_SAME_BOX = 0.5


@dataclass(frozen=True, eq=False)
class Stability:
    """Of each piece, an entry in one quadrant of one object, as fractions of that object's frames.

    Attributes:
        lives: (objects,) frames in which each was seen.
        frequencies: (pieces,) how often it was there.
        runs: (runs,) the length of every unbroken run.
        longest_runs: (pieces,).
    """

    lives: Array
    frequencies: Array
    runs: Array
    longest_runs: Array


class StabilityMeter:
    """Tracks the detections of a video, and keeps each object's pieces."""

    def __init__(self) -> None:
        self._tracker = Tracker()
        self._pieces: dict[int, list[Array]] = defaultdict(list)

    def add(self, frame: Frame, detections: Sequence[Detection]) -> None:
        """Take in the next frame."""
        boxes = geometry.stack(each.box for each in detections)
        for track in self._tracker.update(detections, frame.stamp, frame.image):
            overlaps = geometry.iou(np.array([track.box]), boxes)[0]
            if track.seen and overlaps.max(initial=0) > _SAME_BOX:
                patches = patches_of(detections[overlaps.argmax()], None)
                self._pieces[track.id] += [patches.pieces] if patches else []

    def result(self) -> Stability | None:
        """None if no object was seen in `SHORTEST_LIFE` frames."""
        lives = [each for each in self._pieces.values() if len(each) >= SHORTEST_LIFE]
        if not lives:
            return None
        frequencies, runs, longest = map(
            np.concatenate, zip(*map(fractions_of, lives), strict=True)
        )
        return Stability(np.array([len(life) for life in lives]), frequencies, runs, longest)


def fractions_of(life: Sequence[Array]) -> tuple[Array, Array, Array]:
    """The frequencies, runs and longest runs of one object's pieces, given frame by frame."""
    names, pieces = np.unique(np.concatenate(life), return_inverse=True)
    present = np.zeros((len(names), len(life) + 2), np.int8)
    present[pieces, np.arange(1, len(life) + 1).repeat([len(each) for each in life])] = 1
    changes = np.diff(present)
    (owners, starts), (_, ends) = np.nonzero(changes > 0), np.nonzero(changes < 0)
    longest = np.zeros(len(names))
    np.maximum.at(longest, owners, ends - starts)
    return present.sum(axis=1) / len(life), (ends - starts) / len(life), longest / len(life)
