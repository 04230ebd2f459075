from dataclasses import replace

import drawn
import numpy as np
import pytest

from benchmarks.streets import TAUGHT
from ism_tracker import Detector, Model, teach
from ism_tracker.io.datasets import read_dataset
from ism_tracker.masks.mdl import select_by_mdl
from ism_tracker.masks.top_down import GRID, MARGIN
from ism_tracker.types import boxes


def overlap(model, pictures):
    scorer = drawn.DetectionScorer()
    for picture in pictures:
        scorer.add(picture, Detector(model).detect(picture.image, masks=True))
    (ranking,) = scorer.rankings.values()
    assert ranking.recall > 0.6
    return ranking.mask_iou


def test_cars_get_masks(car_model, cars):
    assert overlap(car_model, cars[TAUGHT:][:12]) > 0.8


def test_ten_horses_teach_masks_that_survive_saving(data, tmp_path):
    horses = list(read_dataset(data / "horses" / "train").pictures(50))
    teach(horses[:10], features="edges").save(tmp_path / "m.ism")
    assert overlap(Model.load(tmp_path / "m.ism"), horses[10:]) > 0.73


def test_a_mask_fits_a_box_that_the_frame_cuts(balloon_model, balloon_pictures):
    picture = balloon_pictures[1]
    whole = Detector(balloon_model).detect(picture.image)[0]
    assert whole.mask is None
    image = picture.image[:, int(0.85 * whole.box[0] + 0.15 * whole.box[2]) :]
    found = Detector(balloon_model).detect(image, weak=True, masks=True)
    assert any(each.box[0] < 3 for each in found)
    for each in found:
        assert each.mask.shape == image[boxes.pixel_bounds(each.box, *image.shape[1::-1])].shape[:2]
        assert each.mask.dtype == bool
        assert each.mask.any()


def test_only_labels_that_were_taught_with_masks_get_them():
    def masked(picture):
        (instance,) = picture.instances
        mask = picture.image[boxes.pixel_bounds(instance.box, 320, 240)].min(axis=2) > 185
        return replace(picture, instances=(replace(instance, mask=mask),))

    taught = [
        *map(masked, drawn.pictures("cross", range(5))),
        *drawn.pictures("flag", range(5, 10)),
    ]
    image = drawn.picture(70, ("cross", (30, 60, 110, 140)), ("flag", (190, 70, 270, 150))).image
    found = Detector(teach(taught, features="edges")).detect(image, masks=True)
    masks = {each.label: each.mask for each in found}
    assert masks["flag"] is None
    assert masks["cross"][35:45, 35:45].all()
    assert not masks["cross"][:15, :15].any()


def filled(left=0.0, right=1.0):
    """A figure that covers this stretch of its box's width, with votes from all over."""
    places = ((np.arange(GRID) + 0.5) / GRID - MARGIN) / (1 - 2 * MARGIN)
    inside = np.outer((places > 0) & (places < 1), (places > left) & (places < right))
    return np.array([inside, np.ones_like(inside)], np.float32)


@pytest.mark.parametrize("ghost", [0.6, 0.99])
def test_description_length_drops_a_ghost_even_if_it_scores_best(ghost):
    street = np.array([(0, 0, 200, 70), (105, 0, 305, 70), (210, 0, 410, 70)], float)
    kept = select_by_mdl(street, np.array([0.9, ghost, 0.9]), lambda _: filled())
    assert kept.tolist() == [True, False, True]


def test_description_length_keeps_an_object_whose_figure_is_its_own():
    street = np.array([(0, 0, 200, 70), (105, 0, 305, 70), (210, 0, 410, 70)], float)
    figures = filled(0, 0.5), filled(), filled(0.5, 1)
    assert select_by_mdl(street, np.array([0.9, 0.6, 0.9]), figures.__getitem__).all()
    assert select_by_mdl(street[:2], np.array([0.9, 0.6]), lambda _: filled()).all()


def test_description_length_drops_a_ghost_that_rests_on_another_cars_wheel():
    street = np.array([(0, 0, 200, 70), (120, 0, 320, 70)], float)
    one_wheel = np.array([filled()[0], filled(0.1, 0.3)[0]])
    kept = select_by_mdl(street, np.array([0.9, 0.6]), [filled(), one_wheel].__getitem__)
    assert kept.tolist() == [True, False]
