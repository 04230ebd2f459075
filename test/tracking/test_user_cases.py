"""Faults that users of other trackers report. All of these run with default settings."""

import logging

import cv2
import numpy as np
import pytest
from tracking.clips import BLUE, GREEN, RED, found, ids, left_to_right, meeting, square

from benchmarks.false_tracks import frames_of, on_object, tracked
from ism_tracker import Tracker
from ism_tracker.demo.scene import Scene
from ism_tracker.io.otb import read_otb
from ism_tracker.types.boxes import cut_out, iou, stack


def test_time_that_jumps_back_clears_the_tracks_and_output_goes_on(caplog):
    tracker = Tracker()
    with caplog.at_level(logging.WARNING):
        laps = [
            [tracker.update([found(square(100))], stamp) for stamp in (10.0, 10.1, 10.2)]
            for _ in range(2)
        ]
    assert [[ids(tracks) for tracks in lap] for lap in laps] == [[[], [], [1]], [[], [], [2]]]
    assert laps[1][-1][0].age == pytest.approx(0.2)
    assert tracker.time_jumps == 1
    assert ["time went back" in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize("rate", [10, 30])
@pytest.mark.parametrize("blank", [0, 128])
def test_a_track_coasts_through_blank_frames(draw, rate, blank):
    tracker, empty = Tracker(), np.full((360, 480, 3), blank, np.uint8)
    assert tracker.update([], 0, empty) == []
    history = []
    for frame in range(1, 12):
        box = square(100 + 3 * frame)
        if frame in (6, 7, 8):
            history.append(tracker.update([], frame / rate, empty))
            (hidden,) = tracker.tracks(hidden=True)
            assert not hidden.seen
            assert hidden.box == pytest.approx(box, abs=5)
        else:
            history.append(tracker.update([found(box)], frame / rate, draw((box, RED))))
    assert [ids(history[frame]) for frame in (2, 5, 6, 8, 10)] == [[1]] * 5


@pytest.mark.parametrize("rate", [5, 10, 30])
@pytest.mark.parametrize("hidden", [1.0, 2.0])
@pytest.mark.parametrize("score", [0.6, 0.99])
@pytest.mark.parametrize("plain", [False, True])
def test_objects_that_meet_behind_a_bar_and_turn_back_keep_their_ids(
    draw, rate, hidden, score, plain
):
    tracker, orders = Tracker(), set()
    for stamp, boxes in meeting(rate, hidden):
        image = np.full((360, 480, 3), 200, np.uint8) if plain else draw()
        for (left, top, right, bottom), colour in zip(boxes or (), (RED, BLUE), strict=False):
            image[top:bottom, round(left) : round(right)] = colour
        image[:, 200:280] = 90
        tracks = tracker.update([found(box, score) for box in boxes or ()], stamp, image)
        orders.add(tuple(left_to_right(track for track in tracks if track.seen)))
    assert orders == {(), (1, 2)}
    assert left_to_right(tracks) == [1, 2]


@pytest.mark.parametrize(("colour", "expected"), [(RED, 1), (GREEN, 2)])
@pytest.mark.parametrize("away", [1, 3])
def test_an_object_that_leaves_the_view_is_known_again_by_its_look(draw, colour, expected, away):
    tracker = Tracker()
    leaving = [(square(340 + 5 * step), RED) for step in range(21)]
    returning = [(square(440 - 5 * step), colour) for step in range(10)]
    for frame, thing in enumerate([*leaving, *[None] * (15 * away), *returning]):
        things = [thing] if thing else []
        tracks = tracker.update([found(box) for box, _ in things], frame / 15, draw(*things))
    assert ids(tracks) == [expected]


@pytest.mark.parametrize("jump", [60, -60, 120])
def test_a_camera_that_pans_and_jumps_is_not_taken_for_motion(draw, jump):
    tracker = Tracker()
    pans = [100 + 4 * step + jump * (step >= 15) for step in range(25)]
    for frame, pan in enumerate(pans):
        # They look alike and stand a jump apart, so only the camera's motion can tell them.
        boxes = [square(x - pan) for x in (380, 440, 500)]
        image = draw(*((box, RED) for box in boxes), pan=pan)
        tracks = tracker.update([found(box) for box in boxes], frame / 30, image)
        if frame >= 2:
            assert left_to_right(tracks) == [1, 2, 3]
            assert stack(track.box for track in tracks) == pytest.approx(stack(boxes), abs=2)
            assert np.abs([track.velocity for track in tracks]).max() < 10


@pytest.mark.parametrize("gaps", [[1 / 30], [0.2], [0.03, 0.25, 0.1, 0.4, 0.05], [0.3, 0.03]])
@pytest.mark.parametrize("with_image", [False, True])
def test_a_small_fast_object_has_one_id_at_any_rate(draw, gaps, with_image):
    tracker, history = Tracker(), []
    stamps = np.cumsum([0, *gaps * 60])
    for stamp in stamps[stamps < 2.1]:
        box = square(10 + 200 * stamp, size=30)
        history.append(
            tracker.update([found(box)], stamp, draw((box, RED)) if with_image else None)
        )
    assert all(ids(tracks) == [1] for tracks in history[2:])
    assert history[-1][0].velocity == pytest.approx((200, 0), abs=10)
    assert history[-1][0].box == pytest.approx(box, abs=2)


@pytest.mark.parametrize("with_image", [False, True])
def test_a_box_keeps_up_with_an_object_that_is_waved_about(draw, with_image):
    tracker = Tracker()
    for frame in range(60):
        box = square(220 + 100 * np.sin(frame / 4))
        tracks = tracker.update([found(box)], frame / 20, draw((box, RED)) if with_image else None)
        if frame >= 5:
            assert ids(tracks) == [1]
            assert tracks[0].box == pytest.approx(box, abs=10)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_demo_scene_keeps_its_ids(seed):
    scene, tracker, pairs = Scene(seed, 320, 240), Tracker(), set()
    for index in range(0, len(scene), 3):
        truth = [one for one in scene.truth(index) if one.seen]
        image = scene.picture(index).image
        tracks = tracker.update([found(one.box) for one in truth], index / scene.rate, image)
        for track in tracks:
            if track.seen:
                nearest = iou(stack([track.box]), stack(one.box for one in truth)).argmax()
                pairs.add((truth[nearest].id, track.id))
    assert len(pairs) == len({track for _, track in pairs}) == 4


@pytest.mark.parametrize(("speed", "rate"), [(15, 5), (60, 5), (15, 30), (60, 30), (200, 30)])
def test_a_see_through_object_is_not_held_back_by_its_background(draw, speed, rate):
    tracker = Tracker()
    for frame in range(2 * rate):
        box, image = square(10 + speed * frame / rate, size=30), draw()
        cv2.circle(image, (round(box[0]) + 15, 165), 15, RED)
        tracks = tracker.update([found(box)], frame / rate, image)
        if frame >= 2:
            assert ids(tracks) == [1]
            assert tracks[0].box == pytest.approx(box, abs=6)
    assert tracks[0].velocity[0] == pytest.approx(speed, rel=0.3)


@pytest.mark.parametrize("light", [(0.4,) * 3, (1.6,) * 3, (0.5, 0.8, 1.1)])
@pytest.mark.parametrize(("colour", "expected"), [(RED, 1), (GREEN, 2)])
def test_an_object_is_known_again_in_another_light(draw, light, colour, expected):
    tracker = Tracker()
    for frame in range(75):
        things = [] if 20 <= frame < 50 else [(square(200), RED if frame < 20 else colour)]
        image = cv2.transform(draw(*things), np.diag(light if frame > 35 else (1.0,) * 3))
        tracks = tracker.update([found(box) for box, _ in things], frame / 15, image)
    assert ids(tracks) == [expected]


def embedding(kind):
    vector = np.random.default_rng(kind).normal(size=384).astype(np.float32)
    return vector / np.linalg.norm(vector)


def leave_and_enter(draw, tracker, places, away, kind, colour=RED):
    """An object leaves on the right. After some seconds, one comes in along `places`."""
    for frame, x in enumerate(range(300, 441, 10)):
        box = square(x)
        tracker.update([found(box, embedding=embedding(0))], frame / 15, draw((box, RED)))
    for stamp in np.arange(1, 1 + away, 0.5):
        tracker.update([], stamp, draw())
    for frame, box in enumerate(map(square, places)):
        one = found(box, embedding=embedding(kind))
        tracks = tracker.update([one], 1 + away + frame / 15, draw((box, colour)))
    return ids(tracks)


@pytest.mark.parametrize("away", [1, 3, 30])
def test_an_identical_object_that_enters_by_the_far_side_is_new(draw, away):
    assert leave_and_enter(draw, Tracker(), range(0, 100, 10), away, 0) == [2]


@pytest.mark.parametrize(("kind", "recall", "expected"), [(0, 600, 1), (1, 600, 2), (0, 60, 2)])
def test_an_embedding_knows_an_object_after_minutes(draw, kind, recall, expected):
    back = range(440, 340, -10)
    assert leave_and_enter(draw, Tracker(recall=recall), back, 120, kind) == [expected]


def test_a_track_carries_the_mask_of_its_detections(draw):
    tracker, mask = Tracker(), np.zeros((40, 40), bool)
    mask[:20] = True
    for frame in range(10):
        box = square(100 + 2 * frame)
        tracker.update([found(box, mask=mask)], frame / 30, draw((box, RED)))
    (track,) = tracker.carry(10 / 30, draw((square(122), RED)))
    whole = np.zeros((360, 480), bool)
    cut_out(whole, track.box)[:] = track.mask
    assert whole[150:170, 122:162].mean() > 0.9
    assert whole.sum() <= mask.sum()


def test_a_can_that_passes_behind_a_plant_has_one_id(data):
    frames, truth = list(frames_of("Coke")), read_otb(data / "single_object" / "Coke")
    hidden = {*range(186, 190), *range(253, 269)}
    detected = [
        (frame, [] if index in hidden else [found(tuple(box))])
        for index, (frame, box) in enumerate(zip(frames, truth, strict=True))
    ]
    assert on_object(tracked(detected[145:]), truth[145:])[1] == 1
