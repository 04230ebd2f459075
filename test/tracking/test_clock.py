"""Stamps as real cameras, bags and networks give them."""

import math

import numpy as np
import pytest
from tracking.clips import found, ids, square

from ism_tracker import Detection, IsmError, Tracker
from ism_tracker.tracking.clock import Clock
from ism_tracker.tracking.linking import Linker


def play(stamps):
    tracker = Tracker()
    history = [ids(tracker.update([found(square(100))], stamp)) for stamp in stamps]
    return tracker, history


def given(history):
    return {number for numbers in history for number in numbers}


@pytest.mark.parametrize("early", [0.05, 0.5, 100])
def test_a_stray_stamp_clears_nothing(early, caplog):
    tracker, history = play([100 + n / 30 - early * (n % 10 == 9) for n in range(270)])
    assert (given(history), tracker.time_jumps, tracker.clock.dropped) == (
        {1},
        0,
        26 + (early < 0.1),
    )
    assert "dropped" in tracker.clock.fault
    assert len(caplog.records) == 1


def test_a_frozen_stamp_is_named_until_it_thaws():
    assert "frozen" in play([1.0, 1.1, 1.1, 1.1])[0].clock.fault
    assert play([1.0, 1.0, *np.arange(2, 6, 0.1)])[0].clock.fault == ""


@pytest.mark.parametrize(("ahead", "behind"), [(30, 30), (30, 5), (5, 30), (10, 30)])
def test_of_two_publishers_one_is_kept(ahead, behind):
    arrivals = [(n / ahead, 2) for n in range(9 * ahead)]
    arrivals += [(n / behind + 0.01, 0) for n in range(9 * behind)]
    tracker, history = play([time + offset for time, offset in sorted(arrivals)])
    assert len(given(history)) == 1
    assert "two publishers" in tracker.clock.fault


def test_the_publisher_that_is_left_takes_over():
    both = [stamp + offset for stamp in np.arange(0, 3, 0.1) for offset in (20, 0)]
    tracker, history = play([*both, *np.arange(3, 6, 0.1)])
    assert (history[-1], tracker.time_jumps) == ([2], 1)


def test_a_looping_bag_loses_no_frame_of_any_stream():
    clock, admitted = Clock(), []
    sent = [(lap, n / 10, name) for lap in range(3) for n in range(20) for name in "ab"]
    for item in sent:
        admitted += clock.admit(item[2], item[1], item)[1]
    assert (admitted, clock.jumps, clock.dropped, clock.fault) == (sent, 2, 0, "")


@pytest.mark.parametrize("step", [5, 33, 33_000_000])
def test_stamps_too_far_apart_are_named(step, caplog):
    play([n * step for n in range(8)])
    assert ["milliseconds" in record.message for record in caplog.records] == [True]


def test_scores_that_can_start_no_track_are_named(caplog):
    tracker = Tracker()
    for frame in range(30):
        tracker.update([found(square(100), 0.4)], frame / 30)
    assert ["start_score" in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize(
    ("detections", "stamp"),
    [
        (lambda: [Detection((1, 2, 3))], 0),
        (lambda: [Detection(square(1), None)], 0),
        (lambda: [Detection(("a", 1, 2, 3))], 0),
        (lambda: np.ones((2, 5)), 0),
        (lambda: Detection(square(1)), 0),
        (lambda: None, 0),
        (list, None),
        (list, "1"),
        (list, math.inf),
    ],
)
def test_a_slip_in_python_gets_our_own_error(detections, stamp):
    with pytest.raises(IsmError):
        Tracker().update(detections(), stamp)


def test_a_restarted_tracker_goes_on_from_a_given_id():
    tracker = Tracker(first_id=41, confirm_hits=1)
    assert (ids(tracker.update([found(square(100))], 0)), tracker.next_id) == ([41], 42)


def test_the_linker_keeps_a_state_through_three_misses():
    linker, box, none = Linker(list), np.array([square(100)]), np.zeros((0, 4))
    assert linker.update(box, [False]) == [None]
    (first,) = linker.update(box)
    for misses, same in ((3, True), (4, False)):
        for _ in range(misses):
            linker.update(none)
        assert (linker.update(box + 5)[0] is first) == same


def test_frames_lost_beside_a_second_publisher_are_no_jump():
    clock = Clock()
    for index in (*range(3), *range(20, 60)):
        assert clock.admit("image", 100 + index / 30, index) == (False, [index])
        assert clock.admit("image", 98 + index / 30, index) == (False, [])
