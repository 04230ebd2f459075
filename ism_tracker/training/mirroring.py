"""Noticing when mirrored examples would confuse two labels."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from ism_tracker.features.hog import SIDE, hog_of_squares
from ism_tracker.features.pyramid import shrink
from ism_tracker.training.dataset import Example
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

_COMPARED = 40
# Both were set by hand. No two labels of ETH-80 or of the robot sets that were tried meet them.
_DISTINCT = 0.02
"""The discrepancy below which two labels look alike anyway."""
_CONFUSED = 0.6
"""The fraction of it that may remain when one label is mirrored."""


def mirrorable_labels(examples: Sequence[Example]) -> frozenset[str]:
    """The labels, without any two that mirroring would make alike, such as left and right arrows.

    Labels are compared by the maximum mean discrepancy (Gretton et al., 2012) of their HOG.
    """
    groups: dict[str, list[Example]] = {}
    for example in examples:
        groups.setdefault(example.instance.label, []).append(example)
    if len(groups) < 2:
        return frozenset(groups)
    plain, flipped = {}, {}
    for label, own in groups.items():
        crops = [
            shrink(geometry.cut_out(each.picture.image, each.instance.box), SIDE, SIDE)
            for each in own[:: 1 + len(own) // _COMPARED]
        ]
        plain[label] = hog_of_squares(np.array(crops))
        flipped[label] = hog_of_squares(np.array([cv2.flip(crop, 1) for crop in crops]))
    confused: set[str] = set()
    for first, second in itertools.combinations(groups, 2):
        width = 2 * float(np.vstack([plain[first], plain[second]]).var(axis=0).sum()) + 1e-6
        apart, mirrored = (_mmd(plain[first], each[second], width) for each in (plain, flipped))
        if apart > _DISTINCT and mirrored < _CONFUSED * apart:
            confused |= {first, second}
    return frozenset(groups.keys() - confused)


def _mmd(first: Array, second: Array, width: float) -> float:
    """The squared discrepancy of two samples under an RBF kernel; unbiased where they allow it."""

    def likeness(these: Array, those: Array) -> float:
        kernel = np.exp(-cdist(these, those, "sqeuclidean") / width)
        others = these is those and len(these) > 1
        return float(kernel[~np.eye(len(kernel), dtype=bool)].mean() if others else kernel.mean())

    return likeness(first, first) + likeness(second, second) - 2 * likeness(first, second)
