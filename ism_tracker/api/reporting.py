"""Scoring a freshly taught model on what it held out, and saying what to do about it."""

from collections.abc import Iterator, Sequence

import numpy as np

from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.training.augmented_set import NEVER_HELD_OUT, STOCK
from ism_tracker.training.detector import TrainingResult
from ism_tracker.training.report import LabelReport, Report
from ism_tracker.types import boxes as geometry
from ism_tracker.types.detections import Detection

GOOD_ACCURACY = 0.9
_FEW_EXAMPLES = 30
_ODD, _ODD_AT_LEAST = 3.0, 0.6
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
        scores = (ranking.average_precision, ranking.recall, ranking.precision) if measured else ()
        labels.append(LabelReport(label, int(own.sum()), *scores))
    suspects = (*_odd_examples(result), *_unmarked_objects(result))
    could_be_deep = result.model.voter.features != "deep"
    advice = _advice(labels, bool(suspects), could_be_deep, deep_installed)
    return Report(choice, tuple(labels), result.model.min_size, suspects, tuple(skipped), advice)


def _odd_examples(result: TrainingResult) -> Iterator[str]:
    """Examples that a model taught without them takes for something else, the oddest first."""
    augmented, margins = result.augmented, result.example_margins
    own = margins[np.arange(len(margins)), augmented.example_labels]
    known = np.flatnonzero(~np.isnan(own))
    limits = {}
    for label in np.unique(augmented.example_labels[known]):
        peers = own[known][augmented.example_labels[known] == label]
        usual = np.median(peers)
        spread = 1.5 * np.median(np.abs(peers - usual))
        limits[label] = min(usual - max(_ODD * spread, _ODD_AT_LEAST), 0)
    for index in known[np.argsort(own[known])]:
        example, label = augmented.examples[index], augmented.example_labels[index]
        place = f"{example.picture.name}: the {example.instance.label} at {_corner(example.origin)}"
        rival = int(margins[index].argmax())
        if rival != label and margins[index, rival] > 0:
            yield f"{place} looks like a {augmented.labels[rival]}"
        elif own[index] < limits[label]:
            yield f"{place} looks unlike the others"


def _unmarked_objects(result: TrainingResult) -> Iterator[str]:
    model = result.model
    for validation in result.validations:
        sure = model.calibration.scores(validation.strengths, validation.labels) > _UNMARKED_SCORE
        _, overlaps = result.augmented.overlaps(validation.scene, validation.boxes[sure])
        unmarked = validation.labels[sure][overlaps.max(axis=1, initial=0) < 0.1]
        if len(unmarked) and validation.scene.picture.name != STOCK:
            name = validation.scene.picture.name
            yield f"{name} may hold an unmarked {model.labels[unmarked[0]]}"


def _corner(box: Sequence[float]) -> str:
    return f"({box[0]:.0f}, {box[1]:.0f})"


def _advice(
    labels: Sequence[LabelReport], suspects: bool, could_be_deep: bool, deep_installed: bool
) -> str:
    worst = min(labels, key=lambda each: each.average_precision or 0)
    if worst.average_precision is None:
        return f"add pictures of '{worst.label}' in another place and light, with --add-to."
    if worst.average_precision >= GOOD_ACCURACY:
        return "try it where the robot works, and add what it gets wrong with --add-to."
    if could_be_deep and not deep_installed:
        return "install the 'deep' extra and teach again; it copes with objects that bend or vary."
    if worst.examples < _FEW_EXAMPLES:
        return f"add examples of '{worst.label}'; {_FEW_EXAMPLES} varied ones would help most."
    if suspects:
        return "check the labels named above, and mark every object in each picture."
    if (worst.precision or 0) < (worst.recall or 0):
        return f"add pictures without a '{worst.label}' in them, with --backgrounds."
    return f"add examples of '{worst.label}' in the poses and lights that it misses."
