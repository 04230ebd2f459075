"""Finding taught objects in images."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from ism_tracker.api.model import Model
from ism_tracker.detection.rotation import detect_turned
from ism_tracker.detection.tiling import detect_tiled
from ism_tracker.io.folders import PathLike
from ism_tracker.parallel import OneBlasThread
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.types.arrays import Array, Image, as_bgr
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import expect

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

    @classmethod
    def load(cls, path: PathLike, **settings: Any) -> "Detector":
        """A detector for a model file."""
        return cls(Model.load(path), **settings)

    @OneBlasThread()
    def detect(self, image: Array, *, weak: bool = False, masks: bool = False) -> list[Detection]:
        """The objects in a uint8 BGR or grey image, best first.

        Args:
            image: (height, width, 3), or (height, width).
            weak: also give those between `weak_score` and `min_score`, for a tracker.
            masks: give each a mask, if the model was taught with masks.
        """
        image, shape = as_bgr(image), self.model.shape
        settings = replace(self.settings, min_size=shape.searched_from(self.settings))

        def search(part: Image, settings: DetectorSettings) -> list[Detection]:
            if not settings.rotation:
                return shape.detect(part, settings, weak, masks)
            found = detect_turned(part, partial(shape.detect, masks=masks), settings)
            return [d for d in found if d.confident or (weak and d.score >= settings.weak_score)]

        found = detect_tiled(image, search, settings, shape.voter)
        if len(found) >= settings.max_detections and found[-1].confident and not self._said_limit:
            self._said_limit = True
            logger.warning(
                "An image reached max_detections (%d), so it may hold more objects.", len(found)
            )
        return found
