"""Finding taught objects in images."""

from functools import partial
from typing import Any

from ism_tracker.api.model import Model
from ism_tracker.detection.rotation import detect_turned
from ism_tracker.io.folders import PathLike
from ism_tracker.parallel import OneBlasThread
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.types.arrays import Array, as_bgr
from ism_tracker.types.detections import Detection


class Detector:
    """A model with settings. It keeps nothing between images, so threads may share it.

    Attributes:
        model: what it finds.
        settings: a `DetectorSettings`, which may be replaced at any time.
    """

    def __init__(self, model: Model, **settings: Any) -> None:
        self.model = model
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
        image, settings, shape = as_bgr(image), self.settings, self.model.shape
        if not settings.rotation:
            return shape.detect(image, settings, weak, masks)
        found = detect_turned(image, partial(shape.detect, masks=masks), settings)
        return [
            each for each in found if each.confident or (weak and each.score >= settings.weak_score)
        ]
