"""Naming objects."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ism_tracker.api.detector import Detector
from ism_tracker.api.model import Model
from ism_tracker.io.folders import PathLike
from ism_tracker.parallel import OneBlasThread
from ism_tracker.recognition.answers import Recognition
from ism_tracker.recognition.search import Search
from ism_tracker.recognition.smoothing import TemporalSmoother
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image, as_bgr
from ism_tracker.types.boxes import Box, cut_out
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError, expect
from ism_tracker.types.pictures import Instance, Picture


class Recognizer:
    """Says which of a model's labels an object has, or that it has none of them.

    Args:
        model: any that `teach` made.
        settings: those of `RecognizerSettings`, and of `DetectorSettings` for proposals in clutter.

    Attributes:
        settings, detector_settings: assignable.
    """

    def __init__(self, model: Model, **settings: Any) -> None:
        expect(model, Model, "a Recognizer takes a Model (Recognizer.load takes a path)")
        of_detector = {each.name for each in DetectorSettings.declarations()} & set(settings)
        self.detector_settings = DetectorSettings().changed(
            {name: settings.pop(name) for name in of_detector}
        )
        self.settings = RecognizerSettings().changed(settings)
        self._take(model)

    @classmethod
    def load(cls, path: PathLike, **settings: Any) -> "Recognizer":
        """A recogniser for a model file."""
        return cls(Model.load(path), **settings)

    @property
    def model(self) -> Model:
        """What it knows, with all corrections so far."""
        return self._model

    @OneBlasThread()
    def recognize(self, image: Array, box: Box | None = None) -> Recognition:
        """The one object in a uint8 BGR or grey image, which need not fill it; or that in a box."""
        image = as_bgr(image)
        if box is None:
            return self._search().main_object(image)
        return self._search().in_box(image, _within(image, box))

    @OneBlasThread()
    def find(self, image: Array) -> list[Recognition]:
        """The objects in a scene, best first. On a plain background, unknown ones follow."""
        return self._search().objects(as_bgr(image))

    def gather(self, answers: Sequence[Recognition]) -> list[Recognition]:
        """Revise one frame's answers by those given for the frames before. Call it for each."""
        expect(answers, Sequence, "gather takes a list of Recognitions")
        for answer in answers:
            expect(answer, Recognition, "each answer must be a Recognition")
        return self._smoother.update(answers, self.settings)

    def reset(self) -> None:
        """Forget the frames that `gather` has seen."""
        self._smoother = TemporalSmoother()

    def detect(self, image: Array, *, weak: bool = False) -> list[Detection]:
        """The named objects of a scene, so that a recogniser can serve as a `Follower`'s detector.

        With `weak`, an object is also listed under each other label that it might have.
        """
        floor = self.detector_settings.weak_score
        found = [
            Detection(answer.box, probability, label, confident=label == answer.label)
            for answer in self.find(image)
            for label, probability in answer.chances.items()
            if label == answer.label or (weak and probability >= floor)
        ]
        return sorted(found, key=lambda each: -each.score)

    def correct(self, image: Array, label: str | None, box: Box | None = None) -> None:
        """Teach the model further with what an image, or a box of it, really shows.

        The label may be a new one, or None for none of the labels. It takes about as long as the
        first teaching did; `model.save` keeps the result.
        """
        from ism_tracker.api.teaching import teach

        image = as_bgr(image)
        edges = _within(image, (0, 0, *image.shape[1::-1]) if box is None else box)
        if label is None:
            picture = Picture("correction", cut_out(image, edges))
        else:
            instance = Instance(geometry.as_box(edges), label)
            picture = Picture("correction", image, (instance,), complete=box is None)
        self._take(teach([picture], base=self._model))

    def _take(self, model: Model) -> None:
        self._model, self._classifier = model, model.classifier()
        self._detector = Detector(model)
        self.reset()

    def _search(self) -> Search:
        detector = self._detector
        detector.settings = self.detector_settings
        propose = partial(detector.detect, weak=True)
        return Search(
            self._classifier, self.settings, self._model.shape, detector.settings, propose
        )


def _within(image: Image, box: Sequence[float]) -> Array:
    height, width = image.shape[:2]
    edges = geometry.clip(np.array(geometry.as_box(box)), width, height)
    if not (geometry.extents(edges) > 0).all():
        raise InputError(f"the box {tuple(box)} holds no part of the {width}x{height} image")
    return edges
