"""The criteria of the UIUC car database (Agarwal, Awan and Roth)."""

from collections.abc import Iterable, Sequence

import numpy as np

from ism_tracker.evaluation.detections import Ranking
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.detections import Detection

# Tolerances in x, y and width, as shares of the true window's width.
_TOLERANCES = np.array([0.25, 0.1, 0.25])


def rank_uiuc(images: Iterable[tuple[Array, Sequence[Detection]]], *, multi_scale: bool) -> Ranking:
    """Judge each image's detections against its (n, 4) true windows.

    A detection stands for the window that has its centre, and in the multi-scale set its width.
    A second hit on one car is false.
    """
    ranking = Ranking()
    compared = slice(3 if multi_scale else 2)
    for windows, detections in images:
        ranking.objects += len(windows)
        truth = _centres_and_widths(windows)
        free = np.ones(len(truth), bool)
        for detection in sorted(detections, key=lambda one: -one.score):
            offsets = _centres_and_widths(boxes.stack([detection.box])) - truth
            errors = np.square(offsets / (_TOLERANCES * truth[:, 2:]))[:, compared].sum(axis=1)
            errors[~free] = np.inf
            correct = bool(errors.min(initial=np.inf) <= 1 + 1e-9)
            if correct:
                free[errors.argmin()] = False
            ranking.add(detection, correct)
    return ranking


def _centres_and_widths(edges: Array) -> Array:
    return np.hstack([boxes.centres(edges), boxes.extents(edges)[:, :1]])


def equal_error_rate(ranking: Ranking) -> float:
    """Recall where it equals precision, which is after as many detections as there are cars."""
    recall = ranking.curve()[0][: ranking.objects]
    return float(recall[-1]) if len(recall) else 0.0


def best_f_measure(ranking: Ranking) -> float:
    """The highest harmonic mean of recall and precision at any threshold."""
    recall, precision = ranking.curve()
    return float((2 * recall * precision / np.maximum(recall + precision, 1e-12)).max(initial=0))
