from pathlib import Path

import numpy as np
import pytest
from tracking.clips import RED, evidence, found, ids, left_to_right, square

from ism_tracker import Evidence, Tracker
from ism_tracker.baselines.clark2005.appearance import PatchHistory, patches_of
from ism_tracker.baselines.clark2005.tracker import greedy
from ism_tracker.io.config import read_config
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.tracking.linking import optimal

PRESET = Path(__file__).parents[2] / "config" / "thesis_tracker.yaml"


@pytest.fixture(params=["patch_run", "patch_frequency"])
def tracker(request):
    preset = read_config(PRESET, {"tracker": TrackerSettings})["tracker"]
    return Tracker(**{**preset, "appearance": request.param})


def test_the_two_scores_follow_the_formulas():
    history = PatchHistory(codebook=1)
    for pieces in ([1, 2, 3], [1, 3], [1, 2], [1, 2]):
        history.add(np.array(pieces))
    present = np.array([1, 2, 3, 4])
    assert history.patch_frequency(present) == (4 + 3 + 2 + 0) / 4
    assert history.patch_run(present) == 4 + 2 + 0 + 0


def test_a_piece_is_an_entry_in_a_quadrant():
    points = np.array([[1, 1], [2, 2], [9, 1], [1, 9], [9, 9]], np.float32)
    parts = Evidence(np.array([5, 5, 5, 5, 6], np.int32), points, np.ones(5), 1)
    assert patches_of(found((0, 0, 10, 10), evidence=parts), None).pieces.tolist() == [
        20,
        21,
        22,
        27,
    ]


def test_greedy_takes_the_best_pair_and_optimal_the_best_total():
    affinity = np.array([[5.0, 4, -1], [4, -9, -1]])
    assert greedy(affinity) == [(0, 0)]
    assert optimal(affinity) == [(0, 1), (1, 0)]


@pytest.mark.parametrize(("misses", "then"), [(4, [[1], [1], [1]]), (5, [[], [], [2]])])
def test_three_frames_confirm_and_four_are_coasted(tracker, draw, misses, then):
    frames = [[found(square(100), 0.99)]] * 3 + [[]] * misses + [[found(square(100), 0.99)]] * 3
    image = draw((square(100), RED))
    history = [ids(tracker.update(frame, index / 2, image)) for index, frame in enumerate(frames)]
    assert history == [[], [], *[[1]] * 5, *[[]] * (misses - 4), *then]


def test_the_first_three_frames_must_be_consecutive(tracker):
    frames = [[found(square(100))], [found(square(100))], []] * 3
    assert not any(tracker.update(frame, index / 30) for index, frame in enumerate(frames))


def test_evidence_decides_between_near_objects(tracker):
    for frame in range(8):
        places = (100, 104) if frame < 6 else (105, 99)
        boxes = [square(x) for x in places]
        detections = [found(box, evidence=evidence(box, kind)) for kind, box in enumerate(boxes)]
        tracks = tracker.update(detections, frame / 5)
    assert left_to_right(tracks) == [2, 1]
