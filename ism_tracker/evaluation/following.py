"""The scores of the Object Tracking Benchmark (Wu, Lim and Yang) for one followed object."""

from dataclasses import dataclass

import numpy as np

from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError

THRESHOLDS = np.linspace(0, 1, 21)
NEAR_PIXELS = 20
WRONG_OVERLAP = 0.1


@dataclass(frozen=True)
class FollowingScores:
    """Fractions from 0 to 1. All but `wrong` are of the frames that have a true box.

    Attributes:
        success_area: the mean, over 21 thresholds, of the fraction whose overlap exceeds it.
        precision: centre within 20 pixels.
        lost: no box was given.
        wrong: of all frames, those with a box that misses the object or has no object.
    """

    success_area: float
    precision: float
    lost: float
    wrong: float


def overlaps(truth: Array, result: Array) -> Array:
    """(n,) intersection over union, frame by frame, of (n, 4) boxes; 0 where either is NaN."""
    corners = np.maximum(truth[:, :2], result[:, :2]), np.minimum(truth[:, 2:], result[:, 2:])
    shared = np.maximum(corners[1] - corners[0], 0).prod(axis=1)
    either = boxes.areas(truth) + boxes.areas(result) - shared
    return np.nan_to_num(shared / np.maximum(either, 1e-12))


def score_following(truth: Array, result: Array) -> FollowingScores:
    """Score (n, 4) boxes, one for each frame. NaN marks an absent object, or a lost one."""
    present, given = ~np.isnan(truth[:, 0]), ~np.isnan(result[:, 0])
    if not present.any():
        raise InputError("the truth holds no box")
    overlap = overlaps(truth, result)
    distances = np.linalg.norm(boxes.centres(truth) - boxes.centres(result), axis=1)
    return FollowingScores(
        success_area=float((overlap[present, None] > THRESHOLDS).mean()),
        precision=float((distances[present & given] <= NEAR_PIXELS).sum() / present.sum()),
        lost=float((~given[present]).mean()),
        wrong=float((given & (overlap < WRONG_OVERLAP)).mean()),
    )
