"""Non-maximum suppression (NMS), of a vote map's cells and of boxes."""

import cv2
import numpy as np

from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

_NEIGHBOURS = np.ones((3, 3), np.uint8)


def find_peaks(votes: Array, floor: float, allowed: Array, limit: int) -> tuple[Array, Array]:
    """The strongest local maxima of a (rows, columns) float32 map, where `allowed` is true.

    Returns their (n, 2) columns and rows, and their (n,) heights, strongest first.
    """
    votes = np.where(allowed, votes, np.float32(floor))
    found = np.flatnonzero((votes > floor) & (votes >= cv2.dilate(votes, _NEIGHBOURS)))
    heights = votes.ravel()[found]
    best = np.argsort(-heights, kind="stable")[:limit]
    rows, columns = np.divmod(found[best], votes.shape[1])
    return np.array([columns, rows]).T, heights[best]


SAME_OBJECT, PART_OF_OBJECT, SAME_REGION = 0.4, 0.75, 0.6
GAP_RANKS = 10


def rivals(boxes: Array, labels: Array) -> Array:
    """(n, n) bool: which hypotheses cannot both be objects.

    A box within one of the same label is a part of it. One of another label may be a thing of its
    own, such as a face in a person, unless the two claim the same region.
    """
    overlap, covered = geometry.iou(boxes, boxes), geometry.covered(boxes, boxes)
    same = (overlap > SAME_OBJECT) | (np.maximum(covered, covered.T) > PART_OF_OBJECT)
    return np.where(labels[:, None] == labels, same, overlap > SAME_REGION)


def survivors(conflicts: Array, margins: Array) -> Array:
    """Indices that no stronger survivor conflicts with, strongest first.

    `conflicts` is (n, n) bool: whether the row's hypothesis, if accepted, rules out the column's.
    """
    ruled_out = np.zeros(len(margins), bool)
    kept = []
    for index in np.argsort(-margins, kind="stable").tolist():
        if not ruled_out[index]:
            kept.append(index)
            ruled_out |= conflicts[index]
    return np.array(kept, int)


def above_largest_gap(margins: Array) -> int:
    """How many of the (n,) falling margins are objects, by the thesis's rule: always some."""
    gaps = -np.diff(margins[:GAP_RANKS])
    return int(gaps.argmax()) + 1 if len(gaps) else len(margins)
