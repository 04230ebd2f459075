"""A detector that is slower than the camera."""

import numpy as np
import pytest
from tracking.clips import RED, found, ids, square

from ism_tracker import Tracker


def swaying(frame):
    return square(200 + 60 * np.sin(frame / 10))


@pytest.mark.parametrize("delay", [0, 5, 9])
def test_tracks_follow_the_image_between_late_detections(draw, delay):
    tracker, errors = Tracker(), []
    images = [draw((swaying(frame), RED)) for frame in range(80)]
    for frame, image in enumerate(images):
        carried = tracker.carry(frame / 30, image)
        if frame > 25:
            assert [(track.id, track.seen) for track in carried] == [(1, True)]
            assert carried[0].age == pytest.approx(frame / 30)
            errors.append(abs(carried[0].box[0] - swaying(frame)[0]))
        late = frame - delay
        if late >= 0 and late % 6 == 0:
            tracks = tracker.update([found(swaying(late))], late / 30, images[late])
            if late > 12:
                assert tracks[0].box == pytest.approx(swaying(late), abs=2)
    # A straight line from the last detection would be up to 50 pixels off.
    assert max(errors) < 6
    assert tracker.time_jumps == 0


def test_an_object_that_the_image_loses_is_predicted_for_a_while(draw):
    tracker = Tracker()
    for frame in range(5):
        tracker.update([found(square(100))], frame / 5, draw((square(100), RED)))
    black = np.zeros((360, 480, 3), np.uint8)
    assert [(track.id, track.seen) for track in tracker.carry(1.2, black)] == [(1, False)]
    assert tracker.carry(3.0, black) == []


def test_a_detection_older_than_all_remembered_frames_still_counts(draw):
    tracker, image = Tracker(confirm_hits=1), draw((square(100), RED))
    for frame in range(100):
        tracker.carry(frame / 30, image)
    assert ids(tracker.update([found(square(100))], 0.0, image)) == [1]
    assert tracker.carry(100 / 30, image)[0].box == pytest.approx(square(100), abs=1)
    assert tracker.time_jumps == 0


def test_an_image_that_trails_its_detections_is_no_jump(draw):
    tracker = Tracker(confirm_hits=1)
    tracker.update([found(square(100))], 5.0)
    assert ids(tracker.carry(4.9, draw())) == [1]
    assert tracker.time_jumps == 0


def test_a_looping_camera_resets_once_though_a_detection_is_under_way(draw):
    tracker, image, frame = Tracker(confirm_hits=1), draw(), [found(square(100))]
    tracker.update(frame, 12.7, image)
    tracker.carry(12.9, image)
    assert tracker.carry(10.0, image) == []
    tracker.carry(10.05, image)
    tracker.carry(10.1, image)
    assert tracker.update(frame, 12.9, image) == []
    assert ids(tracker.update(frame, 10.0, image)) == [2]
    assert ids(tracker.carry(10.2, image)) == [2]
    assert tracker.time_jumps == 1


def test_a_track_is_not_carried_on_outside_the_image(draw):
    tracker = Tracker()
    for frame in range(5):
        box = square(360 + 20 * frame)
        tracker.update([found(box)], frame / 10, draw((box, RED)))
    assert tracker.carry(0.8, draw()) == []
    assert ids(tracker.tracks(hidden=True)) == [1]
