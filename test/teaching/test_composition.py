"""Cut-outs, and the scenes that are composed from them."""

import cv2
import drawn
import numpy as np
import pytest

from ism_tracker import Instance, Picture
from ism_tracker.io.stock import everyday_pictures
from ism_tracker.training.composition import Composer, Composition
from ism_tracker.training.cutouts import Cutout, grabcut, lie_at_any_angle, rotation_matrix
from ism_tracker.training.everyday import nearest_kinds
from ism_tracker.types import boxes

BLACK = np.zeros((300, 300, 3), np.uint8)


def arrow(degrees=0):
    image = BLACK.copy()
    points = (
        (np.array(drawn.OUTLINES["arrow"]) - 0.5) * (100, 50) @ rotation_matrix(np.radians(degrees))
    )
    cv2.fillPoly(image, [np.int32(points + 150)], (255, 255, 255))
    left, top, width, height = cv2.boundingRect(image[..., 0])
    picture = Picture("a", image, [Instance((left, top, left + width, top + height), "arrow")])
    return Cutout.of(picture, 0, 70, grabcut)


def composer(mirrored, **changes):
    plain = dict.fromkeys(("own", "plain", "distractors", "vignetted", "haze", "noisy"), 0)
    how = Composition(**plain, pasted=2, covered=1e-9, **changes)
    return Composer(
        ("arrow",), [arrow()], [], [BLACK], [], np.array([mirrored]), np.array([False]), False, how
    )


def objects(composer, scenes=60):
    """The box of each whole, large object, and its pixels in and around that."""
    random = np.random.default_rng(0)
    for scene in (composer.compose(random) for _ in range(scenes)):
        bright = scene.image.max(axis=2) > scene.image.max(axis=2).min() + 35
        grown = scene.boxes + np.array([-5, -5, 5, 5])
        alone = (boxes.intersections(grown, scene.boxes) > 0).sum(axis=1) == 1
        for box, around in zip(scene.boxes[alone], grown[alone], strict=True):
            if around.min() > 0 and around.max() < 256 and boxes.sizes(box) > 30:
                yield box, around, boxes.cut_out(bright, around)


def test_grabcut_finds_the_figure():
    cutout = arrow()
    assert ((cutout.mask > 0.5) == (cutout.image[..., 0] > 0)).mean() > 0.95


def test_a_pasted_object_fills_its_box_at_any_angle():
    overlaps = []
    for box, around, pixels in objects(composer(True, turned=1)):
        left, top, width, height = cv2.boundingRect(pixels.astype(np.uint8))
        seen = np.array([left, top, left + width, top + height]) + np.tile(np.floor(around[:2]), 2)
        overlaps.append(boxes.iou(box[None], seen[None]).item())
    assert len(overlaps) > 20
    assert np.quantile(overlaps, 0.1) > 0.8


@pytest.mark.parametrize(("mirrored", "expected"), [(False, {True}), (True, {True, False})])
def test_an_arrow_that_must_not_be_mirrored_is_not_turned_round_either(mirrored, expected):
    made = composer(mirrored, tilted=0, turned=0 if mirrored else 0.5)
    assert {p.sum(axis=0).argmax() > p.shape[1] / 2 for *_, p in objects(made)} == expected


@pytest.mark.parametrize(
    ("angles", "expected"), [((0, 5, -8, 12, -3), False), ((0, 70, 130, 250, 290), True)]
)
def test_examples_at_many_angles_are_noticed(angles, expected):
    assert lie_at_any_angle([arrow(each) for each in angles]) == expected


def test_only_a_kind_that_is_near_enough_is_taken_for_the_taught_one():
    things, kinds = np.eye(4)[:3], ["cup", "cat", "car"]
    assert nearest_kinds(kinds, things, [np.array([[0.9, 0.1, 0, 0]])], 0.3) == {"cup"}
    assert nearest_kinds(kinds, things, [np.array([[0.3, 0.3, 0.3, 1]])], 0.3) == set()


def test_every_everyday_photo_is_credited():
    from ism_tracker.io import stock

    credits = "".join(p.read_text("utf-8") for p in stock._DATA.rglob("CREDITS.md"))
    names = [picture.name.removeprefix("../") for picture in everyday_pictures()]
    assert len(names) > 50
    assert [name for name in names if f"`{name}`" not in credits] == []
