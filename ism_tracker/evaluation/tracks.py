"""HOTA (Luiten et al., 2021), IDF1 and MOTA, by the conventions of MOTChallenge."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from ism_tracker.io.mot import MotTable
from ism_tracker.tracking.ground_truth import (
    EPSILON,
    MIN_OVERLAP,
    TrackPairs,
    continued_matches,
    pair_tracks,
)
from ism_tracker.types.arrays import Array

HOTA_OVERLAPS = np.arange(0.05, 0.99, 0.05)


@dataclass(frozen=True)
class TrackScores:
    """How well one sequence was tracked. All but the counts are percentages.

    Attributes:
        hota: the geometric mean of `detection` and `association`, averaged over overlaps.
        detection: HOTA's DetA.
        association: HOTA's AssA.
        idf1: the fraction of boxes that carry the one ID assigned to their object.
        mota: 100 less the misses, false alarms and switches for each 100 true boxes.
        switches: times that a true object got another ID than it last had.
        misses: true boxes that no track matched.
        false_alarms: reported boxes that matched no true one.
    """

    hota: float
    detection: float
    association: float
    idf1: float
    mota: float
    switches: int
    misses: int
    false_alarms: int


def score_tracks(truth: MotTable, result: MotTable) -> TrackScores:
    """Score the tracks of one sequence against its ground truth."""
    pairs = pair_tracks(truth, result)
    true_boxes, reported_boxes = int(pairs.true_lengths.sum()), int(pairs.reported_lengths.sum())
    detection, association = _hota_parts(pairs)
    last_ids = np.full(len(pairs.true_ids), -1)
    hits = switches = 0
    for true, reported in continued_matches(pairs):
        hits += len(true)
        switches += int(np.count_nonzero((last_ids[true] >= 0) & (last_ids[true] != reported)))
        last_ids[true] = reported
    return TrackScores(
        hota=100 * float(np.sqrt(detection * association).mean()),
        detection=100 * float(detection.mean()),
        association=100 * float(association.mean()),
        idf1=200 * _identity_hits(pairs) / (true_boxes + reported_boxes),
        mota=100 * (2 * hits - reported_boxes - switches) / true_boxes,
        switches=switches,
        misses=true_boxes - hits,
        false_alarms=reported_boxes - hits,
    )


def _identity_hits(pairs: TrackPairs) -> int:
    together = np.zeros((len(pairs.true_lengths), len(pairs.reported_lengths)))
    for frame in pairs.frames:
        together[frame.true[:, None], frame.reported] += frame.overlap >= MIN_OVERLAP
    return int(together[linear_sum_assignment(-together)].sum())


def _hota_parts(pairs: TrackPairs) -> tuple[Array, Array]:
    """Detection and association accuracy at each of the overlaps."""
    lengths = pairs.true_lengths[:, None] + pairs.reported_lengths
    together = np.zeros(lengths.shape)
    for frame in pairs.frames:
        rivals = frame.overlap.sum(0) + frame.overlap.sum(1)[:, None] - frame.overlap
        together[frame.true[:, None], frame.reported] += frame.overlap / np.maximum(rivals, EPSILON)
    alignment = together / (lengths - together)

    cells, overlaps = [], []
    for frame in pairs.frames:
        affinity = alignment[frame.true[:, None], frame.reported] * frame.overlap
        rows, columns = linear_sum_assignment(-affinity)
        cells.append(frame.true[rows] * lengths.shape[1] + frame.reported[columns])
        overlaps.append(frame.overlap[rows, columns])
    cell, overlap = np.concatenate(cells), np.concatenate(overlaps)

    all_boxes = pairs.true_lengths.sum() + pairs.reported_lengths.sum()
    detection, association = [], []
    for threshold in HOTA_OVERLAPS:
        matched, counts = np.unique(cell[overlap >= threshold - EPSILON], return_counts=True)
        hits = counts.sum()
        detection.append(hits / (all_boxes - hits))
        association.append((counts**2 / (lengths.ravel()[matched] - counts)).sum() / max(hits, 1))
    return np.array(detection), np.array(association)
