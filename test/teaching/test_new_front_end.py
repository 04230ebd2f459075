"""CONTRIBUTING's recipe for a new front end, followed step by step."""

from dataclasses import dataclass, fields
from typing import ClassVar

import cv2
import drawn
import numpy as np
import pytest

from ism_tracker import Detector, Model, Recognizer, Tracker, inspect_model, teach
from ism_tracker.api.front_ends import FRONT_ENDS, FrontEnd
from ism_tracker.detection.hypotheses import Hypotheses, Parts, Voter
from ism_tracker.detection.nms import find_peaks
from ism_tracker.features.codebook import CropFeatures
from ism_tracker.io.model_schema import ARRAY, SCHEMA, Record
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.augmented_set import FOLDS, NEVER_HELD_OUT, TrainedVoter
from ism_tracker.types import boxes
from ism_tracker.types.pictures import Frame

SIDE = 24


def small(image, extent=(SIDE, SIDE)):
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, extent, interpolation=cv2.INTER_AREA).astype(np.float32)


@dataclass(frozen=True, eq=False)
class TemplateVoter(Voter, CropFeatures):
    """Correlation with the mean example. It has one label, and one part."""

    part_weights: ClassVar = (1.0,)
    features: ClassVar = "template"
    entry_count: ClassVar = 1
    fingerprint: ClassVar = 7

    template: np.ndarray

    @property
    def crop_features(self):
        return self

    def describe_crops(self, crops):
        return [np.array([small(crop, (8, 8)).ravel() / 255 for crop in crops])]

    def hypotheses(self, image, min_size, limit):
        found, margins = [np.empty((0, 4))], [np.empty(0)]
        for size in (each for each in min_size * 1.15 ** np.arange(8) if each < len(image)):
            extent = [max(round(side * SIDE / size), SIDE) for side in image.shape[1::-1]]
            match = cv2.matchTemplate(small(image, extent), self.template, cv2.TM_CCOEFF_NORMED)
            corners, heights = find_peaks(match, 0.2, np.ones(match.shape, bool), limit)
            found.append(np.hstack([corners, corners + SIDE]) * size / SIDE)
            margins.append(4 * heights - 2)
        found, one = np.concatenate(found), np.ones(1)
        return Hypotheses(
            found,
            np.zeros(len(found), int),
            np.concatenate(margins),
            lambda index: Parts(np.zeros(1, int), boxes.centres(found[[index]]), one, one),
            embeddings=np.ones((len(found), 1), np.float32),
        )


def train_template(augmented, settings, progress):
    crops = np.array(
        [small(boxes.cut_out(each.picture.image, each.instance.box)) for each in augmented.examples]
    )
    voters = [
        TemplateVoter(crops[augmented.example_folds != fold].mean(axis=0))
        for fold in range(FOLDS + 1)
    ]
    validations = [
        voters[fold].hypotheses(scene.picture.image, scene.min_size, 5)
        for scene, fold in zip(augmented.scenes, augmented.scene_folds, strict=True)
    ]
    unknown = np.full((len(crops), 1), np.nan)
    return TrainedVoter(voters[NEVER_HELD_OUT], validations, unknown, prior=(0.0, 6.0))


@pytest.fixture
def registered(monkeypatch):
    # The tests' folder is no package, so the class is given a home that can be imported.
    monkeypatch.setattr(TemplateVoter, "__module__", "drawn")
    monkeypatch.setattr(drawn, "TemplateVoter", TemplateVoter, raising=False)
    monkeypatch.setitem(SCHEMA, "template voter", Record("drawn.TemplateVoter", template=ARRAY))
    monkeypatch.setitem(FRONT_ENDS, "template", FrontEnd(train_template))
    (features,) = (each for each in fields(TeachingSettings) if each.name == "features")
    choices = (*features.metadata["choices"], "template")
    monkeypatch.setattr(features, "metadata", {**features.metadata, "choices": choices})


@pytest.mark.usefixtures("registered")
def test_all_else_works_with_it_as_it_is(tmp_path):
    teach(drawn.pictures("cross", range(6)), features="template").save(tmp_path / "m.ism")
    model, box = Model.load(tmp_path / "m.ism"), (110, 70, 190, 150)
    image = drawn.picture(50, ("cross", box)).image
    (found,) = Detector(model).detect(image)
    assert boxes.iou(np.array([box]), np.array([found.box])) > 0.7
    assert (found.evidence.codebook, found.embedding.tolist()) == (7, [1])
    assert model.report.labels[0].average_precision > 0.8
    assert model.classifier().features is model.shape.voter
    assert Recognizer(model).recognize(image, box).label == "cross"
    assert "1 confident" in inspect_model(model, [Frame(image, 0.0, 1, "new")])
    tracker = Tracker()
    assert len([tracker.update([found], step / 30, image) for step in range(5)][-1]) == 1
    further = teach(drawn.pictures("cross", [9]), base=model)
    assert (further.features, further.report.labels[0].examples) == ("template", 7)
