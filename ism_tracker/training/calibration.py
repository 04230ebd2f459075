"""Fitting scores to how the voter did on pictures that it had not seen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.calibration import Calibration
from ism_tracker.detection.shape_model import select
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.training.augmented_set import NEVER_HELD_OUT, Learned, Material
from ism_tracker.training.dataset import Scene
from ism_tracker.types.arrays import Array

_LARGEST_USUAL_SIZE = 200
"""Pixels. Objects fill a phone's photo, but will be no larger than this to a robot's camera."""
THRESHOLD_SPREAD, SLOPE_SPREAD = 0.3, 0.3
"""How far a threshold, and a slope's logarithm, are expected to lie from the prior."""
_ENOUGH_TO_BE_WARY, _ROOM, _MAX_WARY = 4, 0.6, 0.7
_WEAK_ODDS = np.log(1 / DetectorSettings.weak_score - 1)
_LEAST_CHANCE, _MAX_STRICT = 0.25, 1.0
_RIGHT, _WRONG = 0.5, 0.3


@dataclass(frozen=True, eq=False)
class Trial:
    """What was found in a held-out scene: (n, 4) `boxes` with (n,) `labels` and `strengths`."""

    scene: Scene
    boxes: Array
    labels: Array
    strengths: Array


def calibrate(material: Material, learned: Learned) -> tuple[Calibration, list[Trial]]:
    """A calibration for each label, and the trials that it was fitted to."""
    sizes = np.array([example.size for example in material.examples])
    labels = range(len(material.labels))
    usual = np.minimum(
        [np.median(sizes[material.example_labels == label]) for label in labels],
        _LARGEST_USUAL_SIZE,
    )
    unfitted = Calibration(usual, np.zeros(len(usual)), np.ones(len(usual)))
    trials = []
    for scene, hypotheses, fold in zip(
        material.scenes, learned.trials, material.scene_folds, strict=True
    ):
        if fold != NEVER_HELD_OUT:
            strengths = unfitted.strengths(hypotheses, scene.zoom)
            kept, boxes = select(hypotheses, strengths, scene.picture.image)
            trials.append(Trial(scene, boxes, hypotheses.labels[kept], strengths[kept]))
    outcomes = [_outcomes(material, trials, label) for label in labels]
    fitted = np.array([_fit(*each, learned.prior) for each in outcomes])
    thresholds, slopes = fitted.T
    if material.independent:
        raised = np.maximum(thresholds, [_wary(right, learned.prior) for right, *_ in outcomes])
        # The curve turns about its weak end, so a half-hidden object still continues its track.
        slopes = _WEAK_ODDS / (_WEAK_ODDS / slopes + raised - thresholds)
        thresholds = raised
    else:
        # The frames of one video are all alike, so how well they are found promises nothing.
        thresholds = np.minimum(
            thresholds, [_above(wrong, learned.prior) for _, wrong, _ in outcomes]
        )
    return Calibration(usual, thresholds, slopes), trials


def _above(wrong: Array, prior: tuple[float, float]) -> float:
    """The threshold when there is nothing to go by but false alarms."""
    return float(wrong.max(initial=prior[0]))


def _wary(right: Array, prior: tuple[float, float]) -> float:
    """A threshold that the objects clear with room to spare.

    The world holds things that are more like the object than any in a few backgrounds, so a wide
    gap below the held-out objects is not left open.
    """
    if len(right) < _ENOUGH_TO_BE_WARY:
        return -np.inf
    return min(float(np.quantile(right, 0.25)) - _ROOM, prior[0] + _MAX_WARY)


def _outcomes(material: Material, trials: Sequence[Trial], label: int) -> tuple[Array, Array, int]:
    """The strengths of a label's right and clearly wrong detections, and its objects' count."""
    right, wrong = [np.empty(0)], [np.empty(0)]
    for trial in trials:
        own = trial.labels == label
        certain, possible = material.overlaps(trial.scene, trial.boxes[own])
        right.append(trial.strengths[own][certain[:, label] >= _RIGHT])
        wrong.append(trial.strengths[own][possible[:, label] < _WRONG])
    instances = (each for trial in trials for each in trial.scene.picture.instances)
    objects = sum(each.label == material.labels[label] and not each.ignored for each in instances)
    return np.concatenate(right), np.concatenate(wrong), objects


def _fit(
    right: Array, wrong: Array, objects: int, prior: tuple[float, float]
) -> tuple[float, float]:
    """The most probable threshold and slope, found on a grid around the prior."""
    if not len(right):
        return _above(wrong, prior), prior[1]
    steps = np.linspace(-4, 4, 81)
    threshold_steps, slope_steps = np.meshgrid(steps, steps[::4])
    thresholds = prior[0] + THRESHOLD_SPREAD * threshold_steps
    slopes = prior[1] * np.exp(SLOPE_SPREAD * slope_steps)
    cost = (threshold_steps**2 + slope_steps**2) / 2
    for strengths, sign in ((right, 1), (wrong, -1)):
        counts, edges = np.histogram(strengths, 100)
        odds = slopes[..., None] * ((edges[1:] + edges[:-1]) / 2 - thresholds[..., None])
        cost += np.logaddexp(0, -sign * odds) @ counts
    threshold, slope = float(thresholds.flat[cost.argmin()]), float(slopes.flat[cost.argmin()])
    # F1 peaks where the chance of being right is half that peak (Lipton et al., 2014). A weak model
    # is seldom more sure than not, and would otherwise report nothing.
    hits = np.arange(1, len(right) + 1)
    alarms = len(wrong) - np.searchsorted(np.sort(wrong), -np.sort(-right))
    chance = max((hits / (hits + alarms + max(objects, len(right)))).max(), _LEAST_CHANCE)
    return min(threshold, prior[0] + _MAX_STRICT) + np.log(chance / (1 - chance)) / slope, slope
