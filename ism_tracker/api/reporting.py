"""Scoring a freshly taught model on what it held out, and saying what to do about it."""

from collections.abc import Iterator, Sequence

import numpy as np

from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.training.augmented_set import NEVER_HELD_OUT, STOCK
from ism_tracker.training.detector import Taught
from ism_tracker.training.report import LabelReport, Report
from ism_tracker.types import boxes as geometry
from ism_tracker.types.detections import Detection

GOOD_ACCURACY = 0.9
_FEW_EXAMPLES = 30
_ODD, _ODD_AT_LEAST = 3.0, 0.6
_UNMARKED_SCORE = 0.95


def held_out_scores(taught: Taught) -> DetectionScorer:
    """The trials, judged. Built-in backgrounds count, since a robot sees other things too."""
    scorer, model = DetectionScorer(), taught.model
    for trial in taught.trials:
        scores = model.calibration.scores(trial.strengths, trial.labels)
        found = [
            Detection(
                geometry.as_box(box),
                score,
                model.labels[label],
                confident=score >= DetectorSettings.min_score,
            )
            for box, score, label in zip(trial.boxes, scores.tolist(), trial.labels, strict=True)
        ]
        scorer.add(trial.scene.picture, found)
    return scorer


def report_on(taught: Taught, choice: str, skipped: Sequence[str], deep_installed: bool) -> Report:
    """The report that ends teaching."""
    material, rankings = taught.material, held_out_scores(taught).rankings
    labels = []
    for index, label in enumerate(material.labels):
        own, ranking = material.example_labels == index, rankings[label]
        measured = (
            material.independent
            and ranking.objects
            and (material.example_folds[own] != NEVER_HELD_OUT).any()
        )
        scores = (ranking.average_precision, ranking.recall, ranking.precision) if measured else ()
        labels.append(LabelReport(label, int(own.sum()), *scores))
    suspects = (*_odd_examples(taught), *_unmarked_objects(taught))
    could_be_deep = taught.model.voter.features != "deep"
    advice = _advice(labels, bool(suspects), could_be_deep, deep_installed)
    return Report(choice, tuple(labels), taught.model.min_size, suspects, tuple(skipped), advice)


def _odd_examples(taught: Taught) -> Iterator[str]:
    """Examples that a model taught without them takes for something else, the oddest first."""
    material, margins = taught.material, taught.example_margins
    own = margins[np.arange(len(margins)), material.example_labels]
    known = np.flatnonzero(~np.isnan(own))
    limits = {}
    for label in np.unique(material.example_labels[known]):
        peers = own[known][material.example_labels[known] == label]
        usual = np.median(peers)
        spread = 1.5 * np.median(np.abs(peers - usual))
        limits[label] = min(usual - max(_ODD * spread, _ODD_AT_LEAST), 0)
    for index in known[np.argsort(own[known])]:
        example, label = material.examples[index], material.example_labels[index]
        place = f"{example.picture.name}: the {example.instance.label} at {_corner(example.origin)}"
        rival = int(margins[index].argmax())
        if rival != label and margins[index, rival] > 0:
            yield f"{place} looks like a {material.labels[rival]}"
        elif own[index] < limits[label]:
            yield f"{place} looks unlike the others"


def _unmarked_objects(taught: Taught) -> Iterator[str]:
    model = taught.model
    for trial in taught.trials:
        sure = model.calibration.scores(trial.strengths, trial.labels) > _UNMARKED_SCORE
        _, overlaps = taught.material.overlaps(trial.scene, trial.boxes[sure])
        unmarked = trial.labels[sure][overlaps.max(axis=1, initial=0) < 0.1]
        if len(unmarked) and trial.scene.picture.name != STOCK:
            yield f"{trial.scene.picture.name} may hold an unmarked {model.labels[unmarked[0]]}"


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
