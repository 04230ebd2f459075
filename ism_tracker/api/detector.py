"""Finding taught objects in images."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from ism_tracker.api.model import Model
from ism_tracker.detection.crop_memory import CropMemory
from ism_tracker.detection.rotation import detect_turned
from ism_tracker.detection.shape_model import ShapeModel
from ism_tracker.detection.tiling import detect_tiled
from ism_tracker.detection.video import VideoSearch
from ism_tracker.features.network import check_provider
from ism_tracker.io.folders import PathLike
from ism_tracker.parallel import OneBlasThread
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.types.arrays import Array, Image, as_bgr
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import as_stamp, expect

logger = logging.getLogger(__name__)


class Detector:
    """A model with settings. It keeps nothing between images, so threads may share it.

    Attributes:
        model: what it finds.
        settings: a `DetectorSettings`, which may be replaced at any time.
    """

    def __init__(self, model: Model, **settings: Any) -> None:
        expect(model, Model, "a Detector takes a Model (Detector.load takes a path)")
        self.model, self._said_limit = model, False
        self.settings = DetectorSettings().changed(settings)
        check_provider(self.settings.provider)

    @classmethod
    def load(cls, path: PathLike, **settings: Any) -> "Detector":
        """A detector for a model file."""
        return cls(Model.load(path), **settings)

    def detect(self, image: Array, *, weak: bool = False, masks: bool = False) -> list[Detection]:
        """The objects in a uint8 BGR or grey image, best first.

        Args:
            image: (height, width, 3), or (height, width).
            weak: also give those between `weak_score` and `min_score`, for a tracker.
            masks: give each a mask, if the model was taught with masks.
        """
        shape = self.model.shape
        found = _search(shape, self.settings, weak, masks, as_bgr(image), self.min_size)
        return self._limited(found)

    @property
    def min_size(self) -> float:
        """The size in pixels from which it searches."""
        return self.model.shape.searched_from(self.settings)

    def _limited(self, found: list[Detection]) -> list[Detection]:
        found = found[: self.settings.max_detections]
        full = len(found) == self.settings.max_detections and found[-1].confident
        if full and not self._said_limit:
            self._said_limit = True
            logger.warning(
                "An image reached max_detections (%d), so it may hold more objects.", len(found)
            )
        return found


class VideoDetector:
    """A detector for the frames of one video, in order, at a fraction of the cost.

    It searches for new objects every `search_period`, and follows the known ones in between.

    Attributes:
        detector: its settings may be replaced between frames.
    """

    def __init__(self, detector: Detector) -> None:
        expect(detector, Detector, "a VideoDetector takes a Detector")
        self.detector = detector
        self._videos: dict[object, VideoSearch] = {}

    def detect(
        self, image: Array, stamp: float, *, weak: bool = False, masks: bool = False
    ) -> list[Detection]:
        """As `Detector.detect`, for the frame at a stamp in seconds."""
        detector, stamp = self.detector, as_stamp(stamp)
        settings, shape = detector.settings, detector.model.shape
        if not settings.search_period:
            return detector.detect(image, weak=weak, masks=masks)
        if (asked := (shape, settings, weak, masks)) not in self._videos:
            search = partial(_search, *asked)
            self._videos = {asked: VideoSearch(search, detector.min_size, settings.search_period)}
        return detector._limited(self._videos[asked].detect(as_bgr(image), stamp))


@OneBlasThread()
def _search(
    shape: ShapeModel,
    settings: DetectorSettings,
    weak: bool,
    masks: bool,
    image: Image,
    min_size: float,
    memory: CropMemory | None = None,
) -> list[Detection]:
    if memory and not settings.rotation:
        shape = replace(shape, voter=shape.voter.in_video(memory))

    def search(part: Image, settings: DetectorSettings) -> list[Detection]:
        if not settings.rotation:
            return shape.detect(part, settings, weak, masks)
        found = detect_turned(part, shape, settings, masks)
        return [d for d in found if d.confident or (weak and d.score >= settings.weak_score)]

    return detect_tiled(image, search, replace(settings, min_size=min_size), shape.voter)
