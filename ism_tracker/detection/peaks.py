"""Maxima of a vote map."""

import cv2
import numpy as np

from ism_tracker.vocabulary.arrays import Array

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
