"""Objects turned in the image plane, found by turning the image under an upright detector."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import cv2
import numpy as np

from ism_tracker.detection.hypotheses import Turning
from ism_tracker.detection.nms import NMS, nms
from ism_tracker.detection.shape_model import ShapeModel
from ism_tracker.parallel import on_all_cores
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.detections import Detection

ODDS_DIVISOR = 4
"""Odds are divided by this, since every turn is a new chance of a false positive."""
_REFINE_FROM = 0.1
_FINEST_STEP = math.radians(9)
_GIVE_UP = 0.1
"""An object that scores less after the first closer looks gets no more."""

Detect: TypeAlias = Callable[[Image, DetectorSettings], list[Detection]]


@dataclass(frozen=True, eq=False)
class _Turn:
    """A view of (2,) `extent` around a (2,) `centre`, in which objects at `angle` stand upright."""

    image: Image
    angle: float
    centre: Array
    extent: Array

    def search(self, detect: Detect, settings: DetectorSettings) -> list[Detection]:
        """What is found in the view, in the image's own coordinates."""
        linear, extent = geometry.rotation(self.angle), np.ceil(self.extent).astype(int)
        warp = np.column_stack([linear, self.centre - linear @ extent / 2])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        view = cv2.warpAffine(
            self.image, _for_opencv(warp), extent.tolist(), None, flags, cv2.BORDER_REPLICATE
        )
        found = (self._turned_back(each, warp, view) for each in detect(view, settings))
        return [each for each in found if self._shows(geometry.centres(np.array(each.box)))]

    def _shows(self, point: Array) -> bool:
        return bool(((point > 0) & (point < self.image.shape[1::-1])).all())

    def _turned_back(self, detection: Detection, warp: Array, view: Image) -> Detection:
        box = np.array(detection.box)
        box = geometry.from_centres(warp @ (*geometry.centres(box), 1), geometry.extents(box))
        result = replace(
            detection, box=geometry.as_box(box), angle=math.remainder(self.angle, math.tau)
        )
        if detection.evidence is not None:
            points = (detection.evidence.points @ warp[:, :2].T + warp[:, 2]).astype(np.float32)
            result = replace(result, evidence=replace(detection.evidence, points=points))
        if detection.mask is not None:
            extent, whole = self.image.shape[1::-1], np.zeros(view.shape[:2], np.uint8)
            geometry.cut_out(whole, detection.box)[:] = detection.mask
            whole = cv2.warpAffine(whole, _for_opencv(warp), extent)
            result = replace(result, mask=geometry.cut_out(whole, result.bounds) > 0)
        return result


def detect_turned(
    image: Image, model: ShapeModel, settings: DetectorSettings, masks: bool
) -> list[Detection]:
    """One detection for each object at any angle, best first, down to the weak ones."""
    searching = replace(settings, min_score=min(settings.min_score, _REFINE_FROM))
    detect, turning = partial(model.detect, masks=masks), model.voter.turning
    rough = partial(replace(model, voter=turning.rough).detect, masks=masks)
    extent = np.array(image.shape[1::-1])

    def search(angle: float) -> list[Detection]:
        bounds = (np.abs(geometry.rotation(angle)) @ extent).round(6)
        return _Turn(image, angle, extent / 2, bounds).search(rough, searching)

    angles = [turn * math.tau / turning.turns for turn in range(turning.turns)]
    found = [each for own in on_all_cores(search, angles) for each in own]
    closer = on_all_cores(
        partial(_refine_angle, image, detect, replace(searching, max_detections=1), turning),
        _distinct(found)[: settings.max_detections],
    )
    scores = (
        (each, each.score / (each.score + ODDS_DIVISOR * (1 - each.score)))
        for each in _distinct(closer)
    )
    return [
        replace(each, score=score, confident=score >= settings.min_score) for each, score in scores
    ]


def _refine_angle(
    image: Image, detect: Detect, settings: DetectorSettings, turning: Turning, rough: Detection
) -> Detection:
    """The best look at one object, by halving the step to either side of the best so far."""

    def look(at: Detection, angle: float) -> list[Detection]:
        box = np.array(at.box)
        size = float(geometry.sizes(box))
        view = _Turn(image, angle, geometry.centres(box), geometry.extents(box) + 0.7 * size)
        found = view.search(
            detect, replace(settings, min_size=min(turning.closer_size * size, 10000))
        )
        return [each for each in found if geometry.iou(np.array([each.box]), box[None]) > NMS.iou]

    best, step = rough, math.tau / turning.turns / 3
    while True:
        looks = [best, *look(best, best.angle - step), *look(best, best.angle + step)]
        best, step = max(looks, key=lambda each: each.score), step / 2
        if step < _FINEST_STEP or best.score < _GIVE_UP:
            return best


def _for_opencv(warp: Array) -> Array:
    """The same (2, 3) map for OpenCV, which puts pixel centres on whole numbers."""
    return np.column_stack([warp[:, :2], warp @ (0.5, 0.5, 1) - 0.5])


def _distinct(found: list[Detection]) -> list[Detection]:
    """The strongest of the turned boxes that claim each object, best first."""
    outlines = [geometry.corners(each.box, each.angle).astype(np.float32) for each in found]
    bounds = geometry.stack(each.bounds for each in found)
    areas = geometry.areas(geometry.stack(each.box for each in found))
    shared = np.diag(areas)
    for first, second in np.argwhere(np.triu(geometry.intersections(bounds, bounds), 1)):
        area, _ = cv2.intersectConvexConvex(outlines[first], outlines[second])
        shared[first, second] = shared[second, first] = area
    overlapping = shared > NMS.iou * (areas[:, None] + areas - shared)
    within = shared > NMS.contained * np.minimum(areas[:, None], areas)
    labels = np.array([each.label for each in found], object)
    conflicts = overlapping | (within & (labels[:, None] == labels))
    return [found[index] for index in nms(conflicts, np.array([each.score for each in found]))]
