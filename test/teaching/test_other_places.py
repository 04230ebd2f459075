"""An `edges` model away from where it was taught, and what its report promises."""

import cv2
import drawn
import numpy as np
import pytest

from ism_tracker import Detector, Instance, Picture, teach
from ism_tracker.features.palette import palette_descriptors
from ism_tracker.training.augmented_set import augment_set
from ism_tracker.training.dataset import Cropping, prepare
from ism_tracker.training.other_places import with_everyday_photos
from ism_tracker.training.report import LabelReport
from ism_tracker.types import boxes

ORANGE, BLUE = (20, 120, 240), (240, 120, 20)


def arrow(seed, size=70, degrees=0, colour=ORANGE, plain=False):
    image = np.full((240, 320, 3), 128, np.uint8) if plain else drawn.background(seed)
    points = (np.array(drawn.OUTLINES["arrow"]) - 0.5) * size * (1.3, 1 / 1.3)
    points = points @ cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] + (150 + seed, 120)
    cv2.fillPoly(image, [points.astype(np.int32)], colour, cv2.LINE_AA)
    cv2.polylines(image, [points.astype(np.int32)], True, (20, 20, 20), 2, cv2.LINE_AA)
    box = boxes.as_box(np.append(points.min(axis=0), points.max(axis=0)))
    return Picture(f"{seed}.png", image, (Instance(box, "arrow"),))


def found(model, **pose):
    pictures = [arrow(seed, **pose) for seed in range(10, 20)]
    return drawn.judged(Detector(model), pictures).rankings["arrow"].recall


@pytest.fixture(scope="module")
def taught_on_grey():
    return teach([arrow(seed, plain=True) for seed in range(4)], features="edges")


@pytest.mark.parametrize("pose", [{}, {"size": 35}, {"size": 140}, {"degrees": 30}], ids=str)
def test_an_object_taught_on_grey_is_found_in_clutter_in_other_poses(taught_on_grey, pose):
    assert found(taught_on_grey, **pose) >= 0.8


def test_an_object_taught_at_many_angles_is_found_at_others():
    model = teach([arrow(seed, degrees=45 * seed) for seed in range(8)], features="edges")
    assert min(found(model, degrees=degrees) for degrees in (22, 112, 250)) >= 0.8


def test_an_instance_is_not_its_copy_in_another_colour():
    model = teach([arrow(seed) for seed in range(4)], features="edges", match="instance")
    assert found(model) >= 0.9
    assert found(model, colour=BLUE) == 0


def test_a_small_lookalike_among_the_backgrounds_is_no_longer_found(taught_on_grey):
    lookalike = arrow(30, size=45, colour=(20, 170, 230))
    empty = Picture("wall", cv2.copyMakeBorder(lookalike.image, *[240] * 4, cv2.BORDER_REPLICATE))
    assert Detector(taught_on_grey).detect(empty.image)
    model = teach(backgrounds=[empty], base=taught_on_grey)
    assert not Detector(model).detect(empty.image)
    assert found(model) >= 0.8


@pytest.mark.parametrize("only_these", [False, True])
def test_a_whole_everyday_object_is_a_negative_only_for_an_instance(only_these):
    augmented = augment_set(prepare([arrow(0)], Cropping()), [], mirror=True)
    photo = Picture("kitchen", drawn.background(1), (Instance((100, 100, 160, 160), "cup"),))
    augmented = with_everyday_photos(augmented, [photo], only_these)
    whole_and_part = np.array([[102, 102, 160, 160], [100, 100, 125, 125]], float)
    certain, possible = augmented.overlaps(augmented.scenes[-1], whole_and_part)
    assert not certain.any()
    assert (possible[:, 0] > 0).tolist() == [not only_these, False]


def test_the_palette_tells_hues_apart_more_than_shades():
    crops = np.full((3, 64, 64, 3), 128, np.uint8)
    for crop, colour in zip(crops, (ORANGE, np.multiply(ORANGE, 0.8), BLUE), strict=True):
        crop[16:48, 16:48] = colour
    own, shaded, other = palette_descriptors(crops, 0.125, 1)
    assert np.linalg.norm(own - shaded) < 0.5 * np.linalg.norm(own - other)


def test_the_reported_range_is_wider_the_fewer_pictures_it_rests_on():
    few, many = (LabelReport("mug", 30, 0.96, 0.9, 0.9, count) for count in (3, 30))
    assert few.likely_range[0] < many.likely_range[0] < 0.96 < many.likely_range[1] <= 1
    assert "expect AP50 36 to 100" in str(few)
