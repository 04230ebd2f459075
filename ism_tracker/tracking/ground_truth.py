"""True and reported tracks, laid side by side for each frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import iou
from ism_tracker.types.errors import InputError
from ism_tracker.types.tracks import MotTable

EPSILON = float(np.finfo(float).eps)
MIN_OVERLAP = 0.5 - EPSILON
# MOTChallenge's riders, people who stay still, look-alikes and reflections.
DISTRACTOR_CLASSES = (2, 7, 8, 12)
_CONTINUITY_BONUS = 1000


@dataclass(frozen=True)
class FramePairs:
    """One frame: (n,) true and (m,) reported objects, numbered from 0, and their (n, m) IoU."""

    true: Array
    reported: Array
    overlap: Array


@dataclass(frozen=True)
class TrackPairs:
    """A sequence: its frames, each true object's ID, and in how many frames each object appears."""

    frames: list[FramePairs]
    true_ids: Array
    true_lengths: Array
    reported_lengths: Array


def best_pairs(overlap: Array, bonus: Array | float = 0.0) -> tuple[Array, Array]:
    """Rows and columns of the one-to-one pairs that overlap enough, with most overlap and bonus."""
    affinity = np.where(overlap >= MIN_OVERLAP, overlap + bonus, 0)
    rows, columns = linear_sum_assignment(-affinity)
    found = affinity[rows, columns] > 0
    return rows[found], columns[found]


def pair_tracks(truth: MotTable, result: MotTable) -> TrackPairs:
    """Truth with a zero score is left out, and so is whatever was reported on a distractor."""
    counted = truth.scores != 0
    if not counted.any():
        raise InputError("the ground truth has no boxes to score against")
    _refuse_repeats(truth.frames[counted], truth.ids[counted], "the ground truth")
    _refuse_repeats(result.frames, result.ids, "the result")
    distractor = ~counted & np.isin(truth.classes, DISTRACTOR_CLASSES)
    true_ids = np.unique(truth.ids[counted])
    true_index = np.searchsorted(true_ids, truth.ids)
    reported_ids, reported_index = np.unique(result.ids, return_inverse=True)
    numbers = np.union1d(truth.frames, result.frames)
    frames = []
    for true, reported in zip(_rows(truth, numbers), _rows(result, numbers), strict=True):
        overlap = iou(truth.boxes[true], result.boxes[reported])
        kept = np.ones(len(reported), bool)
        if distractor[true].any():
            rows, columns = best_pairs(overlap)
            kept[columns[distractor[true[rows]]]] = False
        scored = counted[true]
        frames.append(
            FramePairs(
                true_index[true[scored]], reported_index[reported[kept]], overlap[scored][:, kept]
            )
        )
    all_reported = np.concatenate([frame.reported for frame in frames])
    return TrackPairs(
        frames,
        true_ids,
        np.bincount(true_index[counted]),
        np.bincount(all_reported, minlength=len(reported_ids)),
    )


def continued_matches(pairs: TrackPairs) -> Iterator[tuple[Array, Array]]:
    """Each frame's matched true and reported objects; a pair stays one while it overlaps."""
    previous = np.full(len(pairs.true_ids), -1)
    for frame in pairs.frames:
        if frame.overlap.size:
            continued = previous[frame.true][:, None] == frame.reported
            rows, columns = best_pairs(frame.overlap, _CONTINUITY_BONUS * continued)
            previous[:] = -1
            previous[frame.true[rows]] = frame.reported[columns]
            yield frame.true[rows], frame.reported[columns]


def _rows(table: MotTable, numbers: Array) -> list[Array]:
    order = np.argsort(table.frames, kind="stable")
    return np.split(order, np.searchsorted(table.frames[order], numbers[1:]))


def _refuse_repeats(frames: Array, ids: Array, name: str) -> None:
    order = np.lexsort((ids, frames))
    repeated = order[1:][(np.diff(frames[order]) == 0) & (np.diff(ids[order]) == 0)]
    if len(repeated):
        raise InputError(
            f"{name} has ID {ids[repeated[0]]} more than once in frame {frames[repeated[0]]}; "
            "are these detections rather than tracks?"
        )
