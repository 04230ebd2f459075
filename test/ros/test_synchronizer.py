"""The tracker node's order of work, on a clock that the test turns."""

import itertools
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ism_tracker.ros.synchronizer import (
    DETECTIONS,
    EVIDENCE,
    IMAGE,
    QUEUE_SIZE,
    Synchronizer,
)

PERIOD, TICK = 1 / 30, 33_333_333
STREAMS = IMAGE, DETECTIONS, EVIDENCE


def play(events, published=STREAMS):
    """Run (time, stream, stamp) events, with the node's timer, and give each step with its time."""
    schedule = Synchronizer(0.3, lambda stream: stream in published)
    end = max(when for when, *_ in events) + 2
    ticks = [(count * 0.05, None, None) for count in range(int(end / 0.05))]
    taken = []
    for now, stream, stamp in sorted([*events, *ticks], key=lambda event: event[0]):
        if stream:
            taken += [(now, step) for step in schedule.add(stream, stamp * TICK, stream, now)]
        elif schedule.waiting:
            taken += [(now, step) for step in schedule.due(now)]
    return [
        (now, replace(step, moment=replace(step.moment, stamp=step.moment.stamp // TICK)))
        for now, step in taken
    ]


def camera(count):
    return [(index * PERIOD, IMAGE, index) for index in range(count)]


def detector(indices, delay):
    streams = (EVIDENCE, DETECTIONS)
    return [(index * PERIOD + delay, stream, index) for index in indices for stream in streams]


def answers(taken):
    return [step.moment for _, step in taken if step.publish]


@pytest.mark.parametrize("order", list(itertools.permutations(STREAMS)))
def test_each_stamp_gets_all_its_messages_in_any_order(order):
    events = [
        (index * PERIOD + place * 0.005, stream, index)
        for index in range(20)
        for place, stream in enumerate(order)
    ]
    moments = answers(play(events))
    assert [moment.stamp for moment in moments] == list(range(20))
    assert all(set(moment.messages) == set(STREAMS) for moment in moments)


@pytest.mark.parametrize("delay", [0.01, 0.05, 0.2])
def test_a_detector_that_answers_every_frame_is_waited_for(delay):
    moments = answers(play(camera(60) + detector(range(60), delay)))
    assert [DETECTIONS in moment.messages for moment in moments] == [True] * 60


def test_first_frames_that_the_detector_skips_are_answered_too():
    moments = answers(play(camera(20) + detector(range(2, 20), 0.02)))
    assert [moment.stamp for moment in moments] == list(range(20))


def test_one_hiccup_costs_only_the_frames_that_were_skipped():
    answered = [index for index in range(60) if not 20 <= index < 24]
    moments = answers(play(camera(60) + detector(answered, 0.02)))
    assert [moment.stamp for moment in moments] == list(range(60))
    assert [moment.stamp for moment in moments if DETECTIONS in moment.messages] == answered


def test_a_slow_detector_delays_no_frame_and_is_applied_late():
    taken = play(camera(120) + detector(range(0, 120, 6), 0.2))
    assert [moment.stamp for moment in answers(taken)] == list(range(120))
    settled = [(now, step) for now, step in taken if step.moment.stamp >= 30]
    assert all(now == step.moment.stamp * PERIOD for now, step in settled if step.publish)
    late = [step.moment for _, step in settled if not step.publish]
    assert [moment.stamp for moment in late] == list(range(30, 120, 6))
    assert all(set(moment.messages) == set(STREAMS) for moment in late)


def test_a_search_now_and_then_holds_no_frame_up():
    delays = [0.06, 0.03, 0.003, 0.003, 0.003] * 20
    events = [event for index, delay in enumerate(delays) for event in detector([index], delay)]
    taken = play(camera(100) + events)
    assert [moment.stamp for moment in answers(taken)] == list(range(100))
    assert sum(DETECTIONS in step.moment.messages for _, step in taken) == 100
    waits = [now - step.moment.stamp * PERIOD for now, step in taken if step.publish]
    assert max(waits[20:]) < PERIOD + 1e-6 < max(waits)


def test_a_detector_that_catches_up_is_waited_for_again():
    events = camera(120) + detector(range(0, 60, 6), 0.2) + detector(range(61, 120), 0.01)
    assert all(DETECTIONS in moment.messages for moment in answers(play(events))[70:])


def test_boxes_alone_are_answered_at_once():
    taken = play([(index * PERIOD, DETECTIONS, index) for index in range(9)], [DETECTIONS])
    assert [now for now, _ in taken] == [index * PERIOD for index in range(9)]


def test_a_silent_publisher_is_waited_for_only_once():
    taken = play([(float(index), DETECTIONS, index) for index in range(4)])
    assert [now for now, _ in taken] == pytest.approx([0.3, 1, 2, 3], abs=0.06)


def test_with_no_detector_nothing_is_claimed_and_little_is_kept():
    schedule = Synchronizer(0.3, lambda stream: stream == IMAGE)
    assert not any(schedule.add(IMAGE, index * TICK, None, now) for now, _, index in camera(500))
    assert len(schedule._moments) <= QUEUE_SIZE
    (step,) = schedule.add(DETECTIONS, 499 * TICK, None, 17)[-1:]
    assert step.moment.messages.keys() == {IMAGE, DETECTIONS}


def test_large_images_are_kept_in_smaller_numbers():
    schedule = Synchronizer(0.3, lambda stream: stream == IMAGE)
    for now, _, index in camera(50):
        schedule.add(IMAGE, index * TICK, SimpleNamespace(nbytes=3840 * 2160 * 3), now)
    assert len(schedule._moments) == 3


def test_a_pose_that_is_about_to_come_is_waited_for_but_not_for_ever():
    early = {TICK, 2 * TICK}
    schedule = Synchronizer(0.3, lambda _: False, lambda moment: moment.stamp in early)
    assert schedule.add(DETECTIONS, TICK, None, 0) == schedule.due(0.1) == []
    early.remove(TICK)
    assert len(schedule.due(0.11)) == 1
    assert schedule.add(DETECTIONS, 2 * TICK, None, 1) == schedule.due(1.29) == []
    assert len(schedule.due(1.31)) == 1


@pytest.mark.parametrize(("every", "delay"), [(1, 0.01), (1, 0.1), (6, 0.2)])
def test_a_looping_bag_restarts_once_a_lap(every, delay):
    once = camera(45) + detector(range(0, 45, every), delay)
    taken = play([(when + lap * 45 * PERIOD, *rest) for lap in range(3) for when, *rest in once])
    assert [moment.stamp for moment in answers(taken)] == list(range(45)) * 3
    assert [step.moment.stamp for _, step in taken if step.restart] == [0, 0]


@pytest.mark.parametrize("seed", range(30))
def test_whatever_is_lost_or_late_stamps_only_rise(seed):
    chance, events = random.Random(seed), []
    for stream in STREAMS:
        when, loss, delay = 0.0, chance.random() * 0.8, chance.random() ** 3
        for index in range(90):
            when = max(when, index * PERIOD + chance.random() * delay)
            events += [(when, stream, index)] * chance.choices([0, 1, 2], [loss, 1, 0.05])[0]
    taken = play(events)
    published = [moment.stamp for moment in answers(taken)]
    assert published == sorted(set(published))
    applied = [step.moment.stamp for _, step in taken if DETECTIONS in step.moment.messages]
    assert applied == sorted({stamp for _, stream, stamp in events if stream == DETECTIONS})
