"""What holds for any input."""

import gc
import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracking.clips import evidence, found, square

from ism_tracker import Camera, Tracker
from ism_tracker.geometry.camera import pose_matrix

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@st.composite
def detections(draw):
    place = st.one_of(st.sampled_from([10.0, 14.0, 60.0]), st.floats(-1e5, 1e5))
    extent = st.one_of(st.just(20.0), st.floats(0, 1e5))
    left, top = draw(place), draw(place)
    box = (left, top, left + draw(extent), top + draw(extent))
    # Evidence follows from the box, so that equal detections are alike in everything.
    parts = evidence(box, int(abs(left)), codebook=int(abs(top)) % 2) if left < 50 else None
    return found(
        box,
        draw(st.one_of(st.just(0.99), st.floats(-2, 2))),
        label=draw(st.sampled_from("aab")),
        confident=draw(st.sampled_from([None, True, False])),
        evidence=parts,
    )


NOISE = np.random.default_rng(0).integers(0, 255, (90, 120, 3), dtype=np.uint8)
IMAGES = [None, NOISE, np.roll(NOISE, 3, axis=1), NOISE * 0, NOISE[:1, :1], NOISE[:70, :3, 0]]
steps = st.lists(
    st.tuples(
        st.one_of(st.none(), st.lists(detections(), max_size=5)),
        st.one_of(st.sampled_from([0.03, 0.2, 0.0, 1e-9, 1e7]), st.floats(-0.5, 4)),
        st.integers(0, len(IMAGES) - 1),
    ),
    max_size=15,
)
presets = st.sampled_from(
    [
        {},
        {"confirm_hits": 1, "memory": 600},
        {"appearance": "patch_run", "assignment": "greedy", "coast_frames": 4, "confirm_hits": 1},
    ]
)


def play(steps, preset, order=list):
    tracker, stamp, history = Tracker(**preset), 0.0, []
    for frame, seconds, image in steps:
        stamp += seconds
        if frame is None:
            tracker.carry(stamp, IMAGES[image or 1])
        else:
            tracker.update(order(frame), stamp, IMAGES[image])
        history.append((frame is not None, tracker.tracks(hidden=True)))
    return history


@given(steps, presets)
@settings(max_examples=150, deadline=None, derandomize=True)
def test_tracks_are_sound_and_ids_are_never_given_twice(steps, preset):
    ended, alive = set(), set()
    for updated, tracks in play(steps, preset):
        now = {track.id for track in tracks}
        assert len(now) == len(tracks)
        assert not now & ended
        if updated:
            ended, alive = ended | (alive - now), now
        for track in tracks:
            assert all(map(math.isfinite, (*track.box, *track.velocity, track.age)))
            assert track.box[0] < track.box[2]
            assert track.box[1] < track.box[3]
            assert 0 <= track.score <= 1
            assert track.age >= 0
            assert 0 <= track.existence <= 1


poses = st.one_of(
    st.none(),
    st.just(np.eye(4)),
    st.tuples(*[st.floats(-50, 50)] * 6).map(lambda six: pose_matrix(six[:3], (*six[3:], 1))),
)
depths = st.sampled_from([None, 0.0, math.nan, math.inf, -1.0, 1e-6, 2.0, 1e4])


@given(steps, st.lists(st.tuples(poses, depths), min_size=15, max_size=15), st.booleans())
@settings(max_examples=150, deadline=None, derandomize=True)
def test_places_are_finite_whatever_the_poses_and_the_depth(steps, geometry, guessing):
    tracker, stamp = Tracker(confirm_hits=1, on_ground=guessing, object_height=guessing / 2), 0.0
    camera = Camera([[100, 0, 60], [0, 100, 45], [0, 0, 1]], [-0.2 * guessing, 0, 0, 0])
    for (frame, seconds, image), (pose, metres) in zip(steps, geometry, strict=False):
        stamp += seconds
        if frame is None:
            tracker.carry(stamp, NOISE, camera=camera.at(pose))
        else:
            depth = None if metres is None else np.full((9, 12), metres, np.float32)
            tracker.update(frame, stamp, IMAGES[image % 4], camera=camera.at(pose), depth=depth)
        assert all(np.isfinite(track.box).all() for track in tracker.tracks(hidden=True))
        for track in tracker.remembered():
            assert np.isfinite([track.position, track.size, track.world_velocity]).all()
            assert (np.diagonal(track.covariance) > 0).all()


@given(steps, presets)
@settings(max_examples=50, deadline=None, derandomize=True)
def test_the_order_of_detections_makes_no_difference(steps, preset):
    assert play(steps, preset) == play(steps, preset, order=reversed)


def test_memory_stays_bounded_on_endless_video():
    tracker, held = Tracker(), []
    tracemalloc.start()
    for frame in range(900):
        kind = frame // 5
        box = square(kind * 37 % 100, 20, 15)
        one = found(box, label=str(kind), evidence=evidence(box, kind, codebook=kind))
        tracker.carry(frame / 5, NOISE)
        if frame % 300 < 200:
            tracker.update([one], frame / 5, NOISE)
        if frame % 300 == 299:
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[2] - held[1] < 10_000
