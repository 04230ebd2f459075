from dataclasses import replace

import drawn
import numpy as np
import pytest

from benchmarks import thesis
from ism_tracker import Detector, Instance, IsmError, Model, Picture, teach
from ism_tracker.types import boxes

BOX = (100, 90, 250, 190)


def test_a_saved_model_finds_the_same_with_the_same_switches(arrow_model, tmp_path):
    arrow_model.save(tmp_path / "m.ism")
    loaded, image = Model.load(tmp_path / "m.ism"), drawn.picture(50, ("arrow", BOX)).image
    (before,), (after,) = (Detector(model).detect(image) for model in (arrow_model, loaded))
    assert (after.box, after.score) == (before.box, before.score)
    assert boxes.iou(np.array([BOX]), np.array([after.box]))[0, 0] > 0.7
    assert after.evidence.codebook == loaded.codebook
    assert len(after.evidence) > 5


def test_the_largest_gap_always_finds_something(arrow_model):
    found = Detector(arrow_model).detect(drawn.background(3))
    assert found
    assert all(each.confident for each in found)


@pytest.mark.parametrize("shape", [(1, 1, 3), (9, 400, 3), (240, 320, 3)])
def test_a_blank_or_tiny_image_gives_nothing(arrow_model, shape):
    assert Detector(arrow_model).detect(np.full(shape, 90, np.uint8), weak=True) == []


def test_two_labels_are_told_apart_at_other_sizes():
    taught = drawn.pictures("cross", range(5)) + drawn.pictures("arrow", range(5, 10), aspect=1.5)
    model = teach(taught, features="patches")
    objects = ("cross", (20, 60, 120, 160)), ("arrow", (190, 90, 295, 160))
    found = Detector(model).detect(drawn.picture(60, *objects).image, weak=True)[:2]
    assert [each.label for each in sorted(found, key=lambda each: each.box)] == ["cross", "arrow"]


def test_one_example_is_enough():
    model = teach(drawn.pictures("cross", [0]), features="patches")
    found = Detector(model).detect(
        drawn.picture(61, ("cross", (90, 60, 180, 150))).image, weak=True
    )
    assert boxes.iou(np.array([(90, 60, 180, 150)]), np.array([found[0].box]))[0, 0] > 0.6


def test_objects_without_corners_are_refused():
    blank = Picture("a", np.indices((99, 99, 3), np.uint8)[0], (Instance((9, 9, 80, 80), "wall"),))
    with pytest.raises(IsmError, match="'wall' have no corners"):
        teach([blank], features="patches")


def test_only_patches_on_the_mask_are_taught():
    whole = drawn.picture(0, ("cross", (60, 60, 180, 180)))
    mask = np.zeros((120, 120), bool)
    mask[:, :50] = True
    half = replace(whole, instances=(replace(whole.instances[0], mask=mask),))
    voter = teach([half], features="patches", mirror=False, scales=False).shape.voter
    assert (voter.vectors[:, 0] > 0).all()


@pytest.mark.usefixtures("data")
def test_the_baseline_and_mean_shift_reach_the_thesis():
    baseline = thesis.taught()
    assert thesis.scores(thesis.results_of(baseline))[2] > 0.87
    assert thesis.scores(thesis.results_of(thesis.switched(baseline, mean_shift=True)))[2] > 0.91
