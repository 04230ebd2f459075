"""The grade that Clark's thesis (2005, section 5.5) gives each true object."""

from dataclasses import dataclass, replace

import numpy as np

from ism_tracker.tracking.ground_truth import best_pairs, continued_matches, pair_tracks
from ism_tracker.types.tracks import MotTable

_MIN_FRACTION = 0.25
_TRACKED = {"Near Perfect": 0.95, "Very Good": 0.75, "Good": 0.5, "Fair": _MIN_FRACTION}
GRADES = (*_TRACKED, "Poor", "None")
_MIN_VISIBLE = 0.1


@dataclass(frozen=True)
class ObjectGrade:
    """How one true object fared.

    Attributes:
        id: its ID in the ground truth.
        grade: one of `GRADES`.
        frames: those in which more than a tenth of it is visible.
        tracked: the fraction of them in which a track lay on it.
        breaks: times that it went on under another ID.
        captured: whether one of its tracks had been on another object before.
    """

    id: int
    grade: str
    frames: int
    tracked: float
    breaks: int
    captured: bool


def grade_objects(
    truth: MotTable, result: MotTable, detections: MotTable | None = None
) -> list[ObjectGrade]:
    """Grade each true object. "Poor", detected but not tracked, needs the tracker's detections."""
    visible = truth.visibility > _MIN_VISIBLE
    truth = replace(truth, scores=truth.scores * visible)
    pairs = pair_tracks(truth, result)
    history: list[list[int]] = [[] for _ in pairs.true_ids]
    last_object: dict[int, int] = {}
    captured = set()
    for objects, tracks in continued_matches(pairs):
        for true, track in zip(objects.tolist(), tracks.tolist(), strict=True):
            history[true].append(track)
            if last_object.get(track, true) != true:
                captured.add(true)
            last_object[track] = true

    detected = np.zeros(len(history))
    if detections is not None:
        for frame in pair_tracks(truth, replace(detections, ids=np.arange(len(detections)))).frames:
            detected[frame.true[best_pairs(frame.overlap)[0]]] += 1
    return [
        ObjectGrade(
            id=int(pairs.true_ids[true]),
            grade=_grade(len(history[true]) / frames, detected[true] / frames),
            frames=frames,
            tracked=len(history[true]) / frames,
            breaks=int(np.count_nonzero(np.diff(history[true]))),
            captured=true in captured,
        )
        for true, frames in enumerate(pairs.true_lengths.tolist())
    ]


def _grade(tracked: float, detected: float) -> str:
    earned = (grade for grade, least in _TRACKED.items() if tracked > least)
    return next(earned, "Poor" if detected > _MIN_FRACTION else "None")
