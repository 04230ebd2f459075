"""How tracks start, hide and end."""

import math

import numpy as np
import pytest
from tracking.clips import evidence, found, ids, left_to_right, meeting, square

from ism_tracker import IsmError, Tracker
from ism_tracker.tracking.measurements import as_probabilities


def play(tracker, frames, rate=30, start=0.0):
    return [tracker.update(frame, start + index / rate) for index, frame in enumerate(frames)]


@pytest.mark.parametrize("score", [0.5, 0.7, 0.95, 1.0])
def test_three_detections_confirm_a_track(score):
    history = play(Tracker(), [[found(square(100), score)]] * 4)
    assert [ids(tracks) for tracks in history] == [[], [], [1], [1]]


@pytest.mark.parametrize("score", [0.6, 0.999, 1.0])
def test_no_id_is_spent_on_a_false_alarm_of_one_frame(score):
    frames = [[], [found(square(300), score)], *[[]] * 5, *[[found(square(100))]] * 6]
    assert {track.id for tracks in play(Tracker(), frames) for track in tracks} == {1}


def test_a_sure_detection_need_not_wait_where_frames_are_rare():
    frames = [[], [found(square(100), 0.99)]]
    assert ids(play(Tracker(), frames, rate=5)[-1]) == [1]
    assert ids(play(Tracker(sure_score=1), frames, rate=5)[-1]) == []


@pytest.mark.parametrize("weak", [{"score": 0.15}, {"score": 0.9, "confident": False}])
def test_weak_detections_continue_a_track_but_start_none(weak):
    later = [found(square(100), **weak), found(square(300), **weak)]
    history = play(Tracker(), [[found(square(100))]] * 30 + [later] * 45)
    assert all(
        [(track.id, track.seen) for track in tracks] == [(1, True)] for tracks in history[2:]
    )


@pytest.mark.parametrize("poor", [{"score": 0.05, "confident": True}, {"score": 0.5}])
def test_a_poor_but_confident_detection_gets_a_track_among_sure_ones(poor):
    frame = [found(square(60 * place), 0.99) for place in range(5)] + [found(square(400), **poor)]
    assert len(play(Tracker(), [frame] * 70)[-1]) == 6


def test_a_poorer_box_around_a_tracked_object_is_no_second_object():
    frames = [[found(square(100), 0.97), found(square(85, 135, 70), 0.55)]] * 60
    assert ids(play(Tracker(), frames)[-1]) == [1]


def test_a_label_is_a_vote_over_time():
    labels = ["truck", *["car"] * 20, *["truck"] * 6, *["car"] * 4, *["bus"] * 60]
    history = play(Tracker(), [[found(square(100), label=label)] for label in labels])
    assert all(ids(tracks) == [1] for tracks in history[2:])
    assert [history[frame][0].label for frame in (2, 26, 40, 90)] == ["car", "car", "car", "bus"]


def test_two_labels_on_one_object_are_one_track():
    frames = [[found(square(100), 0.9, label="car"), found(square(102), 0.85, label="truck")]] * 30
    assert [(track.id, track.label) for track in play(Tracker(), frames)[-1]] == [(1, "car")]


def test_an_object_may_hold_one_of_another_kind():
    frames = [[found(square(80, 130, 90), 0.9, label="tray"), found(square(100), 0.6, label="mug")]]
    assert len(play(Tracker(), frames * 10)[-1]) == 2


def test_a_lost_id_goes_to_no_other_kind():
    mug, cup = ([[found(square(100), label=label)]] * 10 for label in ("mug", "cup"))
    assert ids(play(Tracker(), mug + [[]] * 30 + cup)[-1]) == [2]


def test_weak_detections_alone_cannot_keep_a_track_up():
    sure, weak = [[found(square(100))]], [[found(square(100), 0.2)]]
    history = play(Tracker(), sure * 60 + weak * 150 + sure * 10)
    existences = [tracks[0].existence for tracks in history[59:140]]
    assert existences == sorted(existences, reverse=True)
    assert existences[0] > 0.99
    assert (history[209], ids(history[-1])) == ([], [1])


def test_rare_confident_detections_among_weak_ones_are_no_object():
    frames = [[found(square(100), 0.2 if frame % 30 else 0.6)] for frame in range(600)]
    assert not any(play(Tracker(), frames))


def test_a_hidden_track_stays_near_where_it_was_lost():
    tracker = Tracker()
    play(tracker, [[found(square(100 + 6 * frame))] for frame in range(31)] + [[]] * 100)
    assert tracker.tracks(hidden=True)[0].box == pytest.approx(square(320), abs=5)


@pytest.mark.parametrize("rate", [5, 30])
@pytest.mark.parametrize(("gap", "expected"), [(1.0, 1), (2.4, 2)])
def test_memory_is_in_seconds(rate, gap, expected):
    seen = [[found(square(100))]] * rate
    history = play(Tracker(memory=2), seen + [[]] * round(gap * rate) + seen, rate)
    assert ids(history[-1]) == [expected]


def test_a_missed_track_is_predicted_then_hidden_then_forgotten():
    tracker = Tracker()
    play(tracker, [[found(square(100 + 2 * frame), angle=0.5)] for frame in range(31)])
    (track,) = tracker.update([], 1.1)
    assert (track.seen, track.score, track.angle) == (False, 0.9, 0.5)
    assert track.age == pytest.approx(1.1)
    assert track.box == pytest.approx(square(166), abs=1)
    assert tracker.update([], 1.5) == []
    assert ids(tracker.tracks(hidden=True)) == [1]
    tracker.update([], 7)
    assert tracker.tracks(hidden=True) == []


def test_a_track_is_reported_for_longer_behind_another():
    tracker, front = Tracker(), found(square(200, 120, 100))
    play(tracker, [[front, found(square(100 + 2 * frame))] for frame in range(45)])
    behind = play(tracker, [[front]] * 15, start=1.5)[-1]
    assert sorted(track.seen for track in behind) == [False, True]


def test_reset_forgets_tracks_but_not_their_ids():
    tracker = Tracker()
    play(tracker, [[found(square(100))]] * 3)
    tracker.reset()
    assert tracker.tracks(hidden=True) == []
    assert ids(play(tracker, [[found(square(100))]] * 3)[-1]) == [2]
    assert tracker.time_jumps == 0


def test_one_frame_sent_again_confirms_nothing():
    tracker = Tracker()
    assert [tracker.update([found(square(100))], 5.0) for _ in range(5)] == [[]] * 5


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize(("later_codebook", "kept"), [(7, True), (8, False)])
def test_without_an_image_evidence_of_one_codebook_tells_objects_apart(noisy, later_codebook, kept):
    tracker, noise = Tracker(), np.random.default_rng(0) if noisy else None
    for stamp, boxes in meeting(15):
        codebook = 7 if stamp < 2 else later_codebook
        frame = [
            found(box, evidence=evidence(box, kind, codebook, noise))
            for kind, box in enumerate(boxes or ())
        ]
        tracks = tracker.update(frame, stamp)
    assert (left_to_right(tracks) == [1, 2]) == kept


def test_useless_detections_are_left_out_with_one_warning(caplog):
    useless = [found((5, 5, 5, 9)), found((9, 9, 1, 1)), found(square(math.nan))]
    useless += [found((0, 0, math.inf, 9)), found(square(9), math.nan)]
    assert ids(play(Tracker(), [[*useless, found(square(100))]] * 4)[-1]) == [1]
    assert len(caplog.records) == 1


def test_bad_input_is_refused_and_loses_nothing():
    tracker = Tracker()
    play(tracker, [[found(square(100))]] * 3)
    with pytest.raises(IsmError, match="finite"):
        tracker.update([], math.nan)
    with pytest.raises(IsmError, match="uint8"):
        tracker.update([], -1.0, np.zeros((9, 9, 3)))
    with pytest.raises(IsmError, match="did you mean 'memory'"):
        Tracker(memroy=1)
    assert ids(tracker.update([found(square(100))], 0.1)) == [1]


@pytest.mark.parametrize(
    ("scores", "confident"),
    [
        ([0.1, 0.4, 0.6, 0.9], [0, 0, 1, 1]),
        ([-0.8, -0.1, 0.5, 3.0], [0, 0, 1, 1]),
        ([10, 40, 60, 99], [0, 0, 1, 1]),
        ([8, 30, 90, 250], [0, 1, 1, 1]),
        ([-9, -3, -2, -0.1], [0, 1, 1, 1]),
        ([-1, -1], [1, 1]),
        ([0, 0], [1, 1]),
    ],
)
def test_scores_on_any_scale_become_probabilities(scores, confident):
    mapped = as_probabilities(np.array(scores, float))
    assert (mapped >= 0.5).tolist() == confident
    assert np.all((mapped >= 0) & (mapped <= 1))
    assert np.all(np.diff(mapped) >= 0)


@pytest.mark.parametrize("corner", [-39.5, -100])
def test_a_box_may_lie_outside_the_image(draw, corner):
    tracker = Tracker(confirm_hits=1)
    assert ids(tracker.update([found(square(corner, corner))], 0.0, draw())) == [1]
