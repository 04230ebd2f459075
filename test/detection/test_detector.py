import math
from concurrent.futures import ThreadPoolExecutor

import cv2
import drawn
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from ism_tracker import Detector, IsmError, teach
from ism_tracker.demo.scene import Scene
from ism_tracker.detection.dense_voter import DenseVoter
from ism_tracker.types import boxes


@pytest.fixture(scope="module")
def shapes():
    taught = drawn.pictures("flag", range(8)) + drawn.pictures("cross", range(8, 16))
    return teach(taught, features="edges")


def overlap(detection, box):
    return boxes.iou(np.array([detection.box]), np.array([box], float))[0, 0]


def test_finds_the_objects_of_a_new_scene_at_the_default_threshold(balloon_model):
    frames = [Scene(seed).picture(index) for seed in (1, 2, 3) for index in (0, 90, 200)]
    ranking = drawn.judged(Detector(balloon_model), frames).rankings["balloon"]
    assert ranking.recall > 0.9
    assert ranking.precision > 0.9


def test_empty_scenes_give_nothing(shapes):
    noise = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)
    images = [noise, noise * 0, noise * 0 + 255, *(drawn.background(50 + i) for i in range(8))]
    assert [Detector(shapes, min_size=50).detect(image) for image in images] == [[]] * len(images)
    # By default it looks for half that size too, at which two of the clutter's bars may cross.
    found = [each.label for image in images for each in Detector(shapes).detect(image)]
    assert found in ([], ["cross"], ["cross"] * 2)


def test_every_detection_carries_its_evidence(shapes):
    (found,) = Detector(shapes).detect(drawn.picture(40, ("flag", (90, 60, 170, 140))).image)
    evidence = found.evidence
    assert len(evidence) == len(evidence.points) == len(evidence.weights) > 20
    assert evidence.codebook == shapes.codebook
    assert (evidence.weights > 0).all()
    assert (evidence.points >= np.array(found.box[:2]) - 1e-3).all()
    assert (evidence.points <= np.array(found.box[2:]) + 1e-3).all()


def test_labels_are_told_apart_in_one_pass(shapes):
    objects = {"flag": (30, 40, 110, 120), "cross": (180, 100, 270, 190)}
    found = Detector(shapes).detect(drawn.picture(41, *objects.items()).image)
    assert sorted(each.label for each in found) == ["cross", "flag"]
    assert all(overlap(each, objects[each.label]) > 0.7 for each in found)


@pytest.mark.parametrize("size", [24, 48, 150, 400])
def test_all_scales_are_searched(shapes, size):
    large = drawn.picture(42, ("cross", (110, 70, 190, 150))).image
    image = cv2.resize(large, None, fx=size / 80, fy=size / 80, interpolation=cv2.INTER_AREA)
    found = Detector(shapes, min_size=min(size, 80)).detect(image)
    assert overlap(found[0], np.array([110, 70, 190, 150]) * size / 80) > 0.7


def test_min_size_leaves_smaller_objects_out(shapes):
    image = drawn.picture(42, ("cross", (110, 70, 170, 130))).image
    assert Detector(shapes, min_size=150).detect(image) == []


def test_an_object_cut_by_the_edge_is_found_and_clipped(shapes):
    (found,) = Detector(shapes).detect(drawn.picture(43, ("cross", (-18, 70, 62, 150))).image)
    assert found.box[0] >= 0
    assert overlap(found, (0, 70, 62, 150)) > 0.7


def test_a_crowd_is_found_whole(shapes):
    places = [(x, y, x + 64, y + 64) for x in range(8, 570, 78) for y in range(8, 410, 78)]
    crowd = drawn.picture(44, *(("cross", box) for box in places), width=640, height=480)
    assert drawn.judged(Detector(shapes), [crowd]).rankings["cross"].recall > 0.95
    assert len(Detector(shapes, max_detections=5).detect(crowd.image)) == 5


def test_weak_detections_come_only_on_request(shapes):
    image = drawn.picture(41, ("flag", (30, 40, 110, 120))).image
    detector = Detector(shapes, min_score=1)
    assert detector.detect(image) == []
    assert detector.detect(image, weak=True)[0].confident is False


def test_grey_and_alpha_images_give_the_same_box(shapes):
    image = drawn.picture(45, ("flag", (90, 60, 170, 140))).image
    (colour,) = Detector(shapes).detect(image)
    for code in (cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2BGRA):
        (found,) = Detector(shapes).detect(cv2.cvtColor(image, code))
        assert overlap(found, colour.box) > 0.88


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 900, 3), (900, 2), (20, 20, 1)])
def test_odd_images_give_nothing(shapes, shape):
    assert Detector(shapes).detect(np.full(shape, 90, np.uint8)) == []


@pytest.mark.parametrize("image", [None, np.zeros((0, 9, 3), np.uint8), np.zeros((9, 9, 3))])
def test_what_is_no_image_is_refused(shapes, image):
    with pytest.raises(IsmError, match="image"):
        Detector(shapes).detect(image)


def test_a_search_past_the_limit_is_refused(shapes):
    with pytest.raises(IsmError, match="raise min_size"):
        Detector(shapes, min_size=8).detect(np.zeros((6000, 8000, 3), np.uint8))


def test_threads_may_share_a_detector_and_leave_blas_as_it_was(shapes):
    detector, before = Detector(shapes), threadpool_info()
    images = [drawn.picture(seed, ("flag", (90, 60, 170, 140))).image for seed in range(40, 48)]
    with ThreadPoolExecutor(4) as pool:
        together = [found[0].box for found in pool.map(detector.detect, images)]
    assert np.allclose(together, [detector.detect(image)[0].box for image in images], atol=0.01)
    assert threadpool_info() == before


def test_bad_settings_are_refused_with_the_remedy(shapes):
    with pytest.raises(IsmError, match="did you mean 'min_score'"):
        Detector(shapes, min_scor=0.3)
    with pytest.raises(IsmError, match="between 0 and 1"):
        Detector(shapes, min_score=30)


@pytest.mark.parametrize("degrees", [0, 33, 101, -125, 170])
def test_turned_objects_are_found_with_their_angle(shapes, degrees):
    upright = drawn.picture(46, ("flag", (120, 80, 200, 160))).image
    turn = cv2.getRotationMatrix2D((159.5, 119.5), degrees, 1)
    image = cv2.warpAffine(upright, turn, (320, 240), borderMode=cv2.BORDER_REFLECT)
    found = Detector(shapes, rotation=True).detect(image)[0]
    assert found.label == "flag"
    assert overlap(found, (120, 80, 200, 160)) > 0.65
    assert abs(math.remainder(math.degrees(found.angle) - degrees, 360)) < 10


def test_a_turned_mask_covers_the_turned_object(balloon_model):
    scene = Scene(1).picture(0)
    truth = max(scene.instances, key=lambda each: (not each.ignored, each.mask.sum()))
    whole = np.zeros(scene.image.shape[:2], bool)
    whole[boxes.pixel_bounds(truth.box, 640, 480)] = truth.mask
    whole = np.rot90(whole)
    found = Detector(balloon_model, rotation=True).detect(np.rot90(scene.image), masks=True)
    inside = [whole[boxes.pixel_bounds(each.bounds, 480, 640)] & each.mask for each in found]
    assert max(each.sum() for each in inside) > 0.7 * whole.sum()


def test_a_full_tray_is_counted_and_a_limit_is_said(shapes, caplog):
    places = [(x, y, x + 64, y + 64) for x in range(8, 1170, 78) for y in range(8, 780, 78)]
    tray = drawn.picture(44, *(("cross", box) for box in places), width=1180, height=790).image
    assert len(places) == 150
    assert len(Detector(shapes).detect(tray)) == pytest.approx(150, abs=3)
    assert not caplog.text
    assert len(Detector(shapes, max_detections=100).detect(tray)) == 100
    assert "reached max_detections (100)" in caplog.text


def test_tiles_find_each_object_once_at_any_place_and_size(shapes, monkeypatch):
    monkeypatch.setattr(DenseVoter, "max_search_area", 200)
    places = [(x, y, x + 64, y + 64) for x in range(8, 1400, 93) for y in (20, 290, 410)]
    crowd = drawn.picture(44, *(("cross", box) for box in places), width=1500, height=1000)
    crowd.image[500:980, 400:1040] = cv2.resize(
        drawn.picture(42, ("cross", (90, 40, 250, 200))).image, (640, 480)
    )
    places.append((580, 580, 900, 900))
    searched, search = [], DenseVoter.hypotheses

    def watched(voter, image, min_size, limit):
        searched.append(image[..., 0].size / min_size**2)
        return search(voter, image, min_size, limit)

    monkeypatch.setattr(DenseVoter, "hypotheses", watched)
    found = Detector(shapes, min_size=50).detect(crowd.image)
    assert max(searched) < 205
    hits = boxes.iou(boxes.stack(places), boxes.stack(each.box for each in found)) > 0.6
    assert (hits.sum(axis=1) == 1).all()
    assert hits.any(axis=0).all()
    assert all(
        boxes.within(each.evidence.points, np.add([each.box], (-1, -1, 1, 1))).all()
        for each in found
    )


def test_a_very_long_image_is_searched(shapes):
    strip = np.full((90, 40000, 3), 128, np.uint8)
    strip[:, 35000:35320] = drawn.picture(42, ("cross", (110, 10, 180, 80)), height=90).image
    (found,) = Detector(shapes).detect(strip)
    assert overlap(found, (35110, 10, 35180, 80)) > 0.7
