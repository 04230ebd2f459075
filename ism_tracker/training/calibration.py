"""Fitting Platt's sigmoid to held-out detections.

Unlike Platt (1999), who smooths the targets, this puts Gaussian priors on the two parameters, and
then moves the curve so that a score of one half lies where F1 peaks, unless it must lie higher to
keep false positives rare in other places.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_tracker.detection.calibration import Calibration
from ism_tracker.detection.shape_model import select
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.training.augmented_set import NEVER_HELD_OUT, AugmentedSet, TrainedVoter
from ism_tracker.training.dataset import TrainingScene
from ism_tracker.types.arrays import Array

_LARGEST_USUAL_SIZE = 200
"""Pixels. Objects fill a phone's photo, but will be no larger than this to a robot's camera."""
_WEAK_ODDS = np.log(1 / DetectorSettings.weak_score - 1)


@dataclass(frozen=True)
class CalibrationParameters:
    """The priors and limits of the fit. Margins are about 1 for an object and -1 for clutter.

    Set by hand, on pictures held out of the training splits; none was searched for. They move
    scores against `min_score`, and not a label's ranking.
    """

    threshold_spread: float = 0.3
    """The prior's standard deviation, of the threshold and then of the slope's logarithm."""
    slope_spread: float = 0.3
    max_fitted: float = 1.0
    """How far above the prior a fitted threshold may lie."""
    room: float = 0.6
    """The margin left below the lower quartile of the held-out objects."""
    max_caution: float = 0.7
    """How far above the prior that may raise the threshold."""
    objects_for_caution: int = 4
    min_probability: float = 0.25
    right_iou: float = 0.5
    wrong_iou: float = 0.3
    false_in_a_photo: float = 0.04
    """Allowed in an everyday photo, of all labels together; the next is for one followed box."""
    false_for_a_video: float = 0.01
    tail: int = 8
    """How many of the strongest false positives are taken for an exponential tail."""
    tail_scale: float = 0.15
    """The prior of that tail's scale, which counts as much as they do."""


CALIBRATION = CalibrationParameters()


@dataclass(frozen=True, eq=False)
class ValidationResult:
    """What was found in a held-out scene: (n, 4) `boxes` with (n,) `labels` and `strengths`."""

    scene: TrainingScene
    boxes: Array
    labels: Array
    strengths: Array


def calibrate(
    augmented: AugmentedSet, trained: TrainedVoter
) -> tuple[Calibration, list[ValidationResult]]:
    """A calibration for each label, and the validation results that it was fitted to."""
    unfitted = trained.calibration or _unfitted(augmented)
    validations, labels = _validations(augmented, trained, unfitted), range(len(augmented.labels))
    if trained.calibration:
        return trained.calibration, validations
    outcomes = [_outcomes(augmented, validations, label) for label in labels]
    fitted = np.array([_fit(*each, trained.prior) for each in outcomes])
    thresholds, slopes = fitted.T
    if augmented.independent:
        raised = np.maximum(thresholds, [_cautious(right, trained.prior) for right, *_ in outcomes])
        thresholds, slopes = raised, _turned(slopes, raised - thresholds)
    else:
        # The frames of one video are all alike, so how well they are found promises nothing.
        thresholds = np.minimum(
            thresholds, [_above(wrong, trained.prior) for _, wrong, _ in outcomes]
        )
    return replace(unfitted, thresholds=thresholds, slopes=slopes), validations


def calibrate_with_photos(
    augmented: AugmentedSet, trained: TrainedVoter, photos: Collection[TrainingScene]
) -> Calibration:
    """A calibration under which held-out everyday `photos`, among the scenes, seldom give anything.

    How high the held-out objects score does not raise it, since they score lower in another place.
    """
    unfitted = _unfitted(augmented)
    validations = _validations(augmented, trained, unfitted)
    own = [each for each in validations if each.scene not in photos]
    everyday = [each for each in validations if each.scene in photos]
    one_video = not augmented.independent and (augmented.example_folds != NEVER_HELD_OUT).any()
    followed = one_video and not any(each.picture.complete for each in augmented.examples)
    allowed = CALIBRATION.false_for_a_video if followed else CALIBRATION.false_in_a_photo
    allowed *= max(len(photos), 1) / len(augmented.labels)
    curves = []
    for label in range(len(augmented.labels)):
        threshold, slope = _fit(*_outcomes(augmented, own, label), trained.prior)
        raised = max(threshold, _exceeded(_outcomes(augmented, everyday, label)[1], allowed))
        curves.append((raised, _turned(slope, raised - threshold)))
    thresholds, slopes = np.array(curves).T
    return replace(unfitted, thresholds=thresholds, slopes=slopes)


def _exceeded(wrong: Array, times: float) -> float:
    """The strength that false positives like these (n,) exceed so many times, often under once."""
    tail = np.sort(wrong)[-CALIBRATION.tail :]
    if len(tail) < 2:
        return float(tail.max(initial=-np.inf))
    scale = (np.mean(tail[1:] - tail[0]) + CALIBRATION.tail_scale) / 2
    return float(tail[0] + scale * np.log(len(tail) / times))


def _turned(slope: Array | float, rise: Array | float) -> Array:
    """The slope once a threshold has risen.

    The curve turns about its weak end, so a half-hidden object still continues its track.
    """
    return np.asarray(_WEAK_ODDS / (_WEAK_ODDS / slope + rise))


def _unfitted(augmented: AugmentedSet) -> Calibration:
    sizes = np.array([example.size for example in augmented.examples])
    own = (sizes[augmented.example_labels == label] for label in range(len(augmented.labels)))
    usual = np.minimum([np.median(each) for each in own], _LARGEST_USUAL_SIZE)
    return Calibration(usual, np.zeros(len(usual)), np.ones(len(usual)))


def _validations(
    augmented: AugmentedSet, trained: TrainedVoter, calibration: Calibration
) -> list[ValidationResult]:
    validations = []
    for scene, hypotheses, fold in zip(
        augmented.scenes, trained.validations, augmented.scene_folds, strict=True
    ):
        if hypotheses is not None and fold != NEVER_HELD_OUT:
            strengths = calibration.strengths(hypotheses, scene.zoom)
            kept, boxes = select(hypotheses, strengths, scene.picture.image)
            validations.append(
                ValidationResult(scene, boxes, hypotheses.labels[kept], strengths[kept])
            )
    return validations


def _above(wrong: Array, prior: tuple[float, float]) -> float:
    """The threshold when there is nothing to go by but false positives."""
    return float(wrong.max(initial=prior[0]))


def _cautious(right: Array, prior: tuple[float, float]) -> float:
    """A threshold that the objects clear with room to spare.

    The world holds things that are more like the object than any in a few backgrounds, so a wide
    gap below the held-out objects is not left open.
    """
    if len(right) < CALIBRATION.objects_for_caution:
        return -np.inf
    return min(
        float(np.quantile(right, 0.25)) - CALIBRATION.room, prior[0] + CALIBRATION.max_caution
    )


def _outcomes(
    augmented: AugmentedSet, validations: Sequence[ValidationResult], label: int
) -> tuple[Array, Array, int]:
    """The strengths of a label's right and clearly wrong detections, and its objects' count."""
    right, wrong = [np.empty(0)], [np.empty(0)]
    for validation in validations:
        own = validation.labels == label
        certain, possible = augmented.overlaps(validation.scene, validation.boxes[own])
        right.append(validation.strengths[own][certain[:, label] >= CALIBRATION.right_iou])
        wrong.append(validation.strengths[own][possible[:, label] < CALIBRATION.wrong_iou])
    instances = (each for validation in validations for each in validation.scene.picture.instances)
    objects = sum(each.label == augmented.labels[label] and not each.ignored for each in instances)
    return np.concatenate(right), np.concatenate(wrong), objects


def _fit(
    right: Array, wrong: Array, objects: int, prior: tuple[float, float]
) -> tuple[float, float]:
    """The most probable threshold and slope, found on a grid around the prior."""
    if not len(right):
        return _above(wrong, prior), prior[1]
    steps = np.linspace(-4, 4, 81)
    threshold_steps, slope_steps = np.meshgrid(steps, steps[::4])
    thresholds = prior[0] + CALIBRATION.threshold_spread * threshold_steps
    slopes = prior[1] * np.exp(CALIBRATION.slope_spread * slope_steps)
    cost = (threshold_steps**2 + slope_steps**2) / 2
    for strengths, sign in ((right, 1), (wrong, -1)):
        counts, edges = np.histogram(strengths, 100)
        odds = slopes[..., None] * ((edges[1:] + edges[:-1]) / 2 - thresholds[..., None])
        cost += np.logaddexp(0, -sign * odds) @ counts
    threshold, slope = float(thresholds.flat[cost.argmin()]), float(slopes.flat[cost.argmin()])
    # F1 peaks where the probability of being right is half that peak (Lipton et al., 2014). A weak
    # model is seldom more sure than not, and would otherwise report nothing.
    hits = np.arange(1, len(right) + 1)
    alarms = len(wrong) - np.searchsorted(np.sort(wrong), -np.sort(-right))
    probability = max(
        (hits / (hits + alarms + max(objects, len(right)))).max(), CALIBRATION.min_probability
    )
    return min(threshold, prior[0] + CALIBRATION.max_fitted) + np.log(
        probability / (1 - probability)
    ) / slope, slope
