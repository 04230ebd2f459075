"""Scoring a freshly taught model on what it held out, and saying what to do about it."""

from collections.abc import Iterator, Sequence

import numpy as np

from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.training.augmented_set import NEVER_HELD_OUT, STOCK
from ism_tracker.training.detector import MIN_SIZE_LIMITS, TrainingResult
from ism_tracker.training.report import LabelReport, Report
from ism_tracker.types import boxes as geometry
from ism_tracker.types.detections import Detection

GOOD_ACCURACY = 0.9
_FEW_EXAMPLES = 30
# Set so that no correct label of ETH-80, the horses, the raccoons or three robot sets is blamed.
_MIN_PEERS, _PEERS_RIGHT, _FIRM, _ALIEN = 5, 0.95, 0.3, 0.7
_OFTEN = 0.15
_UNMARKED_SCORE = 0.95


def held_out_scores(result: TrainingResult) -> DetectionScorer:
    """The validation results, scored. Built-in backgrounds count: a robot sees other things too."""
    scorer, model = DetectionScorer(), result.model
    for validation in result.validations:
        scores = model.calibration.scores(validation.strengths, validation.labels)
        found = [
            Detection(
                geometry.as_box(box),
                score,
                model.labels[label],
                confident=score >= DetectorSettings.min_score,
            )
            for box, score, label in zip(
                validation.boxes, scores.tolist(), validation.labels, strict=True
            )
        ]
        scorer.add(validation.scene.picture, found)
    return scorer


def report_on(
    result: TrainingResult, choice: str, skipped: Sequence[str], deep_installed: bool
) -> Report:
    """The report that ends teaching."""
    augmented, rankings = result.augmented, held_out_scores(result).rankings
    labels = []
    for index, label in enumerate(augmented.labels):
        own, ranking = augmented.example_labels == index, rankings[label]
        measured = (
            augmented.independent
            and ranking.objects
            and (augmented.example_folds[own] != NEVER_HELD_OUT).any()
        )
        report = LabelReport(label, int(own.sum()))
        if measured:
            scores = ranking.average_precision, ranking.recall, ranking.precision
            report = LabelReport(label, report.examples, *scores, _pictures_showing(result, label))
        labels.append(report)
    suspects = (*_odd_examples(result), *_unmarked_objects(result))
    advice = _advice(result, labels, bool(suspects), deep_installed)
    return Report(choice, tuple(labels), result.model.min_size, suspects, tuple(skipped), advice)


def _pictures_showing(result: TrainingResult, label: str) -> int:
    """How many held-out pictures show a label. A video counts as one."""
    scenes = (validation.scene for validation in result.validations)
    return len(
        {
            scene.picture.video or scene.source
            for scene in scenes
            if any(each.label == label and not each.ignored for each in scene.picture.instances)
        }
    )


def _odd_examples(result: TrainingResult) -> Iterator[str]:
    """Examples that a model taught without them firmly rejects, though it knows all their peers.

    Where it misses the peers too, the fault is the model's, and no label is blamed.
    """
    augmented, margins = result.augmented, result.example_margins
    labels = augmented.example_labels
    own, taken_for = margins[np.arange(len(margins)), labels], margins.argmax(axis=1)
    known = np.flatnonzero(~np.isnan(own))
    for index in known[np.argsort(own[known])]:
        peers = known[(labels[known] == labels[index]) & (known != index)]
        if len(peers) < _MIN_PEERS or np.mean(taken_for[peers] == labels[index]) < _PEERS_RIGHT:
            continue
        example = augmented.examples[index]
        if own[index] < -_FIRM and margins[index].max() > _FIRM:
            yield f"{example} looks like a {augmented.labels[taken_for[index]]}"
        elif own[index] < -_ALIEN and len(peers) >= 2 * _MIN_PEERS and own[peers].min() > 0:
            yield f"{example} looks unlike the others"


def _confused_with(result: TrainingResult, label: str) -> str | None:
    """The other label that a label's held-out examples are often taken for."""
    labels, margins = result.augmented.labels, result.example_margins
    own = margins[result.augmented.example_labels == labels.index(label)]
    counts = np.bincount(own[own.max(axis=1) > 0].argmax(axis=1), minlength=len(labels))
    counts[labels.index(label)] = 0
    return labels[counts.argmax()] if counts.max() >= max(_OFTEN * len(own), 2) else None


def _unmarked_objects(result: TrainingResult) -> Iterator[str]:
    model = result.model
    for validation in result.validations:
        sure = model.calibration.scores(validation.strengths, validation.labels) > _UNMARKED_SCORE
        _, overlaps = result.augmented.overlaps(validation.scene, validation.boxes[sure])
        unmarked = validation.labels[sure][overlaps.max(axis=1, initial=0) < 0.1]
        if len(unmarked) and validation.scene.picture.name != STOCK:
            name = validation.scene.picture.name
            yield f"{name} may hold an unmarked {model.labels[unmarked[0]]}"


def _advice(
    result: TrainingResult, labels: Sequence[LabelReport], suspects: bool, deep_installed: bool
) -> str:
    worst = min(labels, key=lambda each: each.average_precision or 0)
    if worst.average_precision is None:
        return f"add pictures of '{worst.label}' in another place and light, with --add-to."
    if worst.average_precision >= GOOD_ACCURACY:
        return "try it where the robot works, and add what it gets wrong with --add-to."
    if suspects:
        return "check the labels named above, and mark every object in each picture."
    sizes = [each.size for each in result.augmented.examples if each.instance.label == worst.label]
    if np.median(sizes) < MIN_SIZE_LIMITS[0]:
        return f"add closer pictures of '{worst.label}'; its examples are too small to have parts."
    if other := _confused_with(result, worst.label):
        return (
            f"the model takes '{worst.label}' for '{other}'; add examples of both that show what "
            "tells them apart, or give them one label."
        )
    if not deep_installed:
        return "install the 'deep' extra and teach again; it copes with objects that bend or vary."
    if worst.examples < _FEW_EXAMPLES:
        return f"add examples of '{worst.label}'; {_FEW_EXAMPLES} varied ones would help most."
    if (worst.precision or 0) < (worst.recall or 0):
        return f"add pictures without a '{worst.label}' in them, with --backgrounds."
    return f"add examples of '{worst.label}' in the poses and lights that it misses."
