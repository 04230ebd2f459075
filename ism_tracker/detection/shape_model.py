"""The stages that all front ends share: from hypotheses to detections with their evidence."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ism_tracker.detection.calibration import Calibration
from ism_tracker.detection.hypotheses import Hypotheses, Parts, Voter
from ism_tracker.detection.nms import conflicts_of, nms
from ism_tracker.features.network import running_on
from ism_tracker.masks.mdl import select_by_mdl
from ism_tracker.masks.segmenter import Segmenter
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.detections import Detection, Evidence

MAX_EVIDENCE = 256
MIN_SIZE = 8.0
"""Pixels. Nothing smaller has parts."""
_MIN_VISIBLE = 0.4


def select(hypotheses: Hypotheses, strengths: Array, image: Image) -> tuple[Array, Array]:
    """The indices of one hypothesis for each object, strongest first, and their clipped boxes."""
    boxes = geometry.clip(hypotheses.boxes, *image.shape[1::-1])
    visible = np.flatnonzero(
        geometry.areas(boxes) > _MIN_VISIBLE * geometry.areas(hypotheses.boxes)
    )
    kept = visible[
        nms(conflicts_of(boxes[visible], hypotheses.labels[visible]), strengths[visible])
    ]
    return kept, boxes[kept]


def evidence_of(parts: Parts, box: Array, codebook: int) -> Evidence:
    """The parts within a (4,) box that voted for it, the strongest first."""
    (x, y), (left, top, right, bottom) = parts.points.T, box.tolist()
    voters = np.flatnonzero(
        (x >= left) & (x <= right) & (y >= top) & (y <= bottom) & (parts.votes > 0)
    )
    voters = voters[np.argsort(-parts.votes[voters])[:MAX_EVIDENCE]]
    return Evidence(
        parts.entries[voters].astype(np.int32),
        parts.points.take(voters, axis=0).astype(np.float32),
        parts.votes[voters].astype(np.float32),
        codebook,
    )


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """An Implicit Shape Model: all that detection needs.

    Attributes:
        labels: the kinds of object.
        min_size: the size in pixels from which it searches unless told otherwise.
        voter: the front end's codebook and votes.
        calibration: turns the voter's margins into scores.
        segmenters: for each label; None where it was taught without masks.
    """

    labels: tuple[str, ...]
    min_size: float
    voter: Voter
    calibration: Calibration
    segmenters: tuple[Segmenter | None, ...]

    @property
    def has_masks(self) -> bool:
        """Whether it can give detections a mask."""
        return any(self.segmenters)

    def searched_from(self, settings: DetectorSettings) -> float:
        """The smallest size in pixels that it searches for under these settings."""
        return max(settings.min_size or self.min_size, MIN_SIZE)

    def detect(
        self, image: Image, settings: DetectorSettings, weak: bool = False, masks: bool = False
    ) -> list[Detection]:
        """The objects in an image, best first."""
        with running_on(settings.provider):
            hypotheses = self.voter.hypotheses(
                image, self.searched_from(settings), settings.max_detections
            )
        strengths = self.calibration.strengths(hypotheses)
        scores = self.calibration.scores(strengths, hypotheses.labels)
        kept, _ = select(hypotheses, scores, image)
        confident = scores >= settings.min_score
        if self.has_masks and len(kept) > 1:
            hypotheses = replace(hypotheses, parts=cache(hypotheses.parts))
            among = kept[self.voter.mdl_candidates(confident[kept])]
            kept = kept[~np.isin(kept, self._explained_away(hypotheses, scores, among))]
        confident[kept] = self.voter.accepted(hypotheses.margins[kept], confident[kept])
        wanted = confident | (weak & (scores >= settings.weak_score))
        kept = kept[wanted[kept]][: settings.max_detections]
        detections = []
        for index in kept.tolist():
            label, parts = hypotheses.labels[index], hypotheses.parts(index)
            whole, segmenter = hypotheses.boxes[index], self.segmenters[label]
            box = geometry.clip(whole, *image.shape[1::-1])
            detections.append(
                Detection(
                    geometry.as_box(box),
                    float(scores[index]),
                    self.labels[label],
                    evidence_of(parts, box, self.voter.fingerprint),
                    confident=bool(confident[index]),
                    mask=segmenter.mask(image, parts, whole) if masks and segmenter else None,
                    embedding=None
                    if hypotheses.embeddings is None
                    else hypotheses.embeddings[index],
                )
            )
        return detections

    def _explained_away(self, hypotheses: Hypotheses, scores: Array, among: Array) -> list[int]:
        """Those of the given hypotheses whose figures the others explain."""

        def figure(segmenter: Segmenter, own: Array, index: int) -> Array:
            return segmenter.figure(hypotheses.parts(int(own[index])), hypotheses.boxes[own[index]])

        ghosts = []
        for label, segmenter in enumerate(self.segmenters):
            own = among[hypotheses.labels[among] == label]
            if segmenter and len(own) > 1:
                figures = partial(figure, segmenter, own)
                ghosts += own[~select_by_mdl(hypotheses.boxes[own], scores[own], figures)].tolist()
        return ghosts
