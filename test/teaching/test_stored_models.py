"""Every released model opens, whole, in every later release. `models/` has one of each kind."""

import json
import zipfile
from pathlib import Path

import cv2
import drawn
import numpy as np
import pytest
from support import unavailable

from ism_tracker import Detector, Model, Recognizer, inspect_model, teach
from ism_tracker.demo.scene import Scene
from ism_tracker.types import boxes
from ism_tracker.types.errors import MissingExtraError, WeightsError
from ism_tracker.types.pictures import Frame

STORED = Path(__file__).with_name("models")


@pytest.fixture(params=sorted(path.stem for path in STORED.glob("*.ism")))
def name(request):
    return request.param


@pytest.fixture
def model(name):
    try:
        return Model.load(STORED / f"{name}.ism")
    except MissingExtraError as error:
        unavailable(str(error))


@pytest.fixture
def image(model):
    return cv2.imread(str(STORED / ("cross.jpg" if model.labels == ("cross",) else "scene.jpg")))


@pytest.fixture
def then(name):
    return json.loads((STORED / f"{name}.json").read_text())


def test_it_detects_the_same_also_when_saved_again(model, image, then, tmp_path):
    model.save(tmp_path / "again.ism")
    expected = sorted(then["detections"], key=lambda each: each["box"])
    for opened in (model, Model.load(tmp_path / "again.ism")):
        found = sorted(Detector(opened).detect(image, masks=True), key=lambda each: each.box)
        assert len(found) == len(expected) > 0
        for each, before in zip(found, expected, strict=True):
            assert each.box == pytest.approx(before["box"], abs=2)
            assert each.score == pytest.approx(before["score"], abs=0.03)
            assert not model.has_masks or each.mask.any()


def test_it_recognises(model, image, then):
    if "chances" in then:
        chances = Recognizer(model).recognize(image, (110, 70, 190, 150)).chances
        assert chances == pytest.approx(then["chances"], abs=0.05)
    answer = Recognizer(model).recognize(image, then["detections"][0]["box"])
    assert answer.label == model.labels[0]


def test_it_is_inspected(model, image):
    page = inspect_model(model, [Frame(image, 0.0, 1, "stored")])
    assert f"{model.labels[0]} ({model.report.labels[0].examples})" in page
    assert page.count("<figcaption>Entry ") == model.shape.voter.entry_count
    assert "<h3>Evidence" in page


@pytest.mark.torch
@pytest.mark.usefixtures("quick_deep")
def test_it_is_taught_further(model, image, then):
    more = drawn.pictures("cross", [20]) if model.labels == ("cross",) else [Scene(2).picture(0)]
    try:
        further = teach(more, base=model)
    except (MissingExtraError, WeightsError) as error:
        unavailable(str(error))
    assert (further.features, further.has_masks) == (model.features, model.has_masks)
    assert ("the new kind" in str(further.report)) == (model.features == "deep")
    assert further.settings.recognizer == model.settings.recognizer
    assert further.report.labels[0].examples > model.report.labels[0].examples
    found = boxes.stack(each.box for each in Detector(further).detect(image))
    assert boxes.iou(np.array([then["detections"][0]["box"]]), found).max() > 0.6


def test_it_loses_its_paths_when_saved(model, tmp_path):
    model.save(tmp_path / "again.ism")
    with zipfile.ZipFile(tmp_path / "again.ism") as archive:
        assert not any(b"/private" in archive.read(each) for each in archive.namelist())
    again = Model.load(tmp_path / "again.ism").training_set().examples
    for before, after in zip(model.training_set().examples, again, strict=True):
        assert np.array_equal(before.picture.image, after.picture.image)
