"""Non-maximum suppression (NMS), of a vote map's cells and of boxes."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

_ROWS = 64
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class NmsParameters:
    """When two boxes claim one object.

    Customary values, set by hand and not searched for.
    """

    iou: float = 0.4
    contained: float = 0.75
    """The fraction of a box within another of its label from which it is only a part of that."""
    cross_label_iou: float = 0.6


NMS = NmsParameters()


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


def conflicts_of(boxes: Array, labels: Array) -> Array:
    """(n, n) bool: which hypotheses cannot both be objects.

    A box within one of the same label is a part of it. One of another label may be a thing of its
    own, such as a face in a person, unless the two claim the same region.
    """
    areas = np.maximum(geometry.areas(boxes), 1e-12)

    def conflicts(rows: slice) -> Array:
        shared, own = geometry.intersections(boxes[rows], boxes), areas[rows, None]
        iou = shared / (own + areas - shared)
        same = (iou > NMS.iou) | (shared / np.minimum(own, areas) > NMS.contained)
        return np.where(labels[rows, None] == labels, same, iou > NMS.cross_label_iou)

    return pairwise(conflicts, len(boxes))


def pairwise(test: Callable[[slice], Array], count: int) -> Array:
    """(count, count) bool, worked out a few rows at a time, since a crowd has millions of pairs."""
    return np.vstack([test(slice(start, start + _ROWS)) for start in range(0, count or 1, _ROWS)])


def nms(conflicts: Array, margins: Array) -> Array:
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
