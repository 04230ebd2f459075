import cv2
import numpy as np
import pytest

from ism_tracker import Follower, IsmError
from ism_tracker.evaluation.following import overlaps

both = pytest.mark.parametrize("method", ["correlation", "subspace"])


def overlap(found, box):
    return 0.0 if found is None else overlaps(np.array([found.box]), np.array([box])).item()


def settled(stage, x=100, y=150, **settings):
    follower = Follower(**settings)
    follower.start(stage.at(x, y), stage.box(x, y), "card")
    for _ in range(12):
        follower.update(stage.at(x, y))
    return follower


@both
def test_follows_motion_and_growth(stage, method):
    follower = settled(stage, method=method)
    for step in range(40):
        place = (100 + 4 * step, 150 + 30 * np.sin(step / 8), 1.01**step)
        found = follower.update(stage.at(*place))
        assert overlap(found, stage.box(*place)) > 0.8
    assert (found.label, follower.state) == ("card", "found")


@both
def test_survives_sudden_turns(stage, method):
    follower, place = settled(stage, method=method), np.array([100, 150])
    for move in np.repeat([(25, 0), (-25, 0), (0, 25), (25, -25), (-25, 0)], 4, axis=0):
        place += move
        assert overlap(follower.update(stage.at(*place)), stage.box(*place)) > 0.7


def test_follows_an_object_that_rolls_over(stage):
    follower = settled(stage)
    for degrees in range(0, 181, 3):
        found = follower.update(stage.at(100, 150, 1, degrees))
        assert overlap(found, stage.box(100, 150)) > 0.7
    assert found.score > 0.7


@both
def test_says_lost_and_finds_it_across_the_image(stage, method):
    follower = settled(stage, method=method)
    assert [follower.update(stage.frame()) for _ in range(20)] == [None] * 20
    assert follower.state == "lost"
    found = [follower.update(stage.at(340, 60)) for _ in range(20)]
    assert overlap(found[-1], stage.box(340, 60)) > 0.7
    assert all(overlap(each, stage.box(340, 60)) > 0.5 for each in found if each)


@both
def test_a_passing_occluder_does_not_carry_the_box_away(stage, method):
    follower = settled(stage, 200, method=method)
    found = [
        follower.update(stage.frame((stage.card, 200, 150), (stage.other, x, 150)))
        for x in range(120, 300, 16)
    ]
    assert found[5] is None
    assert overlap(found[-1], stage.box(200, 150)) > 0.8


def test_a_half_covered_object_is_not_lost(stage):
    follower = settled(stage, 200)
    for x in [*range(125, 160), *[160] * 30]:
        found = follower.update(stage.frame((stage.card, 200, 150), (stage.other, x, 150)))
        assert overlap(found, stage.box(200, 150)) > 0.7


def test_keeps_to_its_balloon_among_others(balloons):
    images, truth = balloons
    for own in truth.transpose(1, 0, 2)[:2]:
        follower = Follower()
        follower.start(images[0], own[0])
        found = [
            overlap(follower.update(image), box) for image, box in zip(images, own, strict=True)
        ]
        assert np.mean(found) > 0.7


@both
def test_with_no_threshold_it_is_never_lost(stage, method):
    follower = settled(stage, method=method, lost_below=0)
    assert all(follower.update(stage.frame()) for _ in range(8))


def test_a_box_stays_in_the_image_as_the_object_leaves(stage):
    follower = settled(stage, 330)
    found = [follower.update(stage.at(x, 150)) for x in range(330, 480, 5)]
    assert all(each.box[0] < each.box[2] <= 400 for each in found if each)
    assert found[-1] is None


@both
@pytest.mark.parametrize(
    "box", [(0, 0, 400, 300), (10, 10, 14, 14), (5, 100, 395, 106), (-20, -20, 30, 30)]
)
def test_odd_boxes_and_frames_give_finite_answers(stage, method, box):
    flat = np.zeros((300, 400), np.uint8)
    for first in (stage.at(100, 150), flat):
        follower = Follower(method=method)
        follower.start(first, box)
        for image in (first, flat, cv2.resize(first, (40, 30)), first[:4, :4], first):
            found = follower.update(image)
            assert found is None or (np.isfinite(found.box).all() and 0 <= found.score <= 1)


@pytest.mark.parametrize(
    ("box", "message"),
    [
        ((50, 50, 20, 80), "is empty"),
        ((0, 0, float("nan"), 80), "is empty"),
        ((500, 0, 600, 80), "400x300 image"),
        ((1, 2, 3), "four numbers"),
    ],
)
def test_a_bad_box_is_refused_and_the_object_is_kept(stage, box, message):
    follower = settled(stage)
    with pytest.raises(IsmError, match=message):
        follower.start(stage.at(100, 150), box)
    assert overlap(follower.update(stage.at(100, 150)), stage.box(100, 150)) > 0.9


def test_a_one_pixel_frame_is_refused(stage):
    with pytest.raises(IsmError, match="too small"):
        settled(stage).update(np.zeros((1, 1, 3), np.uint8))


def test_reset_forgets_the_object(stage):
    follower = settled(stage)
    follower.reset()
    assert (follower.update(stage.at(100, 150)), follower.state) == (None, "idle")
