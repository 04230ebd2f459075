"""Average precision and its relatives, for detections against labelled objects."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.detections import Detection
from ism_tracker.types.pictures import Instance, Picture

FALSE, IGNORED = -1, -2


@dataclass
class Ranking:
    """Judged detections of one label, and the scores that follow from them, each from 0 to 1.

    Attributes:
        objects: how many there were to find.
        scores: of each detection that counts.
        correct: whether it found an object.
        confident: whether it is above the detector's threshold.
        mask_overlaps: intersection over union for each confident hit where both have a mask.
    """

    objects: int = 0
    scores: list[float] = field(default_factory=list)
    correct: list[bool] = field(default_factory=list)
    confident: list[bool] = field(default_factory=list)
    mask_overlaps: list[float] = field(default_factory=list)

    def add(self, detection: Detection, correct: bool) -> None:
        """Count one more detection."""
        self.scores.append(detection.score)
        self.correct.append(correct)
        self.confident.append(detection.confident is not False)

    def curve(self) -> tuple[Array, Array]:
        """Recall and precision after each detection, best first."""
        order = np.argsort(-np.array(self.scores), kind="stable")
        hits = np.cumsum(np.array(self.correct, int)[order])
        return hits / max(self.objects, 1), hits / np.arange(1, len(hits) + 1)

    @property
    def average_precision(self) -> float:
        """The area under the whole curve, with precision made to fall as recall rises."""
        recall, precision = self.curve()
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        return float(np.diff(recall, prepend=0) @ envelope)

    @property
    def precision(self) -> float:
        """The share of confident detections that are right."""
        return self._confident_hits / max(sum(self.confident), 1)

    @property
    def recall(self) -> float:
        """The share of objects that a confident detection found."""
        return self._confident_hits / max(self.objects, 1)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return 2 * self._confident_hits / max(sum(self.confident) + self.objects, 1)

    @property
    def mask_iou(self) -> float | None:
        """The mean of `mask_overlaps`, if there are any."""
        return float(np.mean(self.mask_overlaps)) if self.mask_overlaps else None

    @property
    def _confident_hits(self) -> int:
        return int(np.count_nonzero(np.logical_and(self.correct, self.confident)))


class DetectionScorer:
    """Collects pictures with their detections, and keeps a `Ranking` for each label."""

    def __init__(self, min_iou: float = 0.5) -> None:
        self._min_iou = min_iou
        self.rankings: defaultdict[str, Ranking] = defaultdict(Ranking)

    def add(self, picture: Picture, detections: Sequence[Detection]) -> None:
        """Judge one picture's detections. For average precision, include the weak ones."""
        labels = {one.label for one in picture.instances} | {one.label for one in detections}
        for label in sorted(labels):
            truth = [one for one in picture.instances if one.label == label]
            found = sorted(
                (one for one in detections if one.label == label), key=lambda one: -one.score
            )
            ranking = self.rankings[label]
            ranking.objects += sum(not one.ignored for one in truth)
            for detection, index in zip(found, match(found, truth, self._min_iou), strict=True):
                if index != IGNORED:
                    ranking.add(detection, index != FALSE)
                if index >= 0 and detection.confident is not False:
                    overlap = mask_iou(detection, truth[index], *picture.image.shape[1::-1])
                    ranking.mask_overlaps += [] if overlap is None else [overlap]

    @property
    def mean_average_precision(self) -> float:
        """Over the labels that had objects."""
        each = [one.average_precision for one in self.rankings.values() if one.objects]
        return float(np.mean(each)) if each else 0.0


def match(detections: Sequence[Detection], truth: Sequence[Instance], min_iou: float) -> list[int]:
    """For detections of one label, best first: the index of the object found, FALSE or IGNORED.

    Each takes the free object that it overlaps most. An ignored object is treated as COCO treats
    a crowd: it absorbs any number of the other detections that lie within it.
    """
    found = boxes.stack(one.bounds for one in detections)
    true = boxes.stack(one.box for one in truth)
    ignored = np.array([one.ignored for one in truth], bool)
    overlaps = np.where(ignored, -1.0, boxes.iou(found, true))
    absorbed = boxes.covered(found, true[ignored]).max(axis=1, initial=0) >= min_iou
    matches = []
    for row, is_absorbed in zip(overlaps, absorbed, strict=True):
        if row.max(initial=-1) >= min_iou:
            matches.append(int(np.flatnonzero(row == row.max())[-1]))
            overlaps[:, matches[-1]] = -1
        else:
            matches.append(IGNORED if is_absorbed else FALSE)
    return matches


def mask_iou(detection: Detection, instance: Instance, width: int, height: int) -> float | None:
    """Intersection over union of two masks in an image of this size; None if either is missing."""
    if detection.mask is None or instance.mask is None:
        return None
    canvas = np.zeros((height, width), bool)
    boxes.cut_out(canvas, instance.box)[:] = instance.mask
    window = boxes.cut_out(canvas, detection.bounds)
    shared = int(np.count_nonzero(window & detection.mask))
    both = int(np.count_nonzero(detection.mask) + np.count_nonzero(instance.mask))
    return shared / max(both - shared, 1)
