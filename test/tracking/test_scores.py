"""HOTA, IDF1, MOTA and the thesis's grades."""

import numpy as np
import pytest

from ism_tracker import IsmError
from ism_tracker.baselines.clark2005.grades import grade_objects
from ism_tracker.evaluation.tracks import score_tracks
from ism_tracker.io.mot import read_mot


@pytest.fixture
def table(tmp_path):
    def table(name, rows):
        (tmp_path / name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        return read_mot(tmp_path / name)

    return table


def rows(number, frames, x, visibility=1):
    return [(frame, number, x, 10, 20, 20, 1, 1, visibility) for frame in frames]


def test_a_track_that_breaks_halfway(table):
    truth = table("truth", rows(1, range(1, 11), 10))
    scores = score_tracks(
        truth, table("ours", rows(1, range(1, 6), 10) + rows(2, range(6, 11), 10))
    )
    assert (scores.idf1, scores.mota, scores.switches) == (50, 90, 1)
    assert scores.hota == pytest.approx(100 * 0.5**0.5)
    assert score_tracks(truth, truth).hota == pytest.approx(100)


def test_no_tracks_score_nothing(table):
    truth, nothing = table("truth", rows(1, range(1, 11), 10)), table("ours", [])
    scores = score_tracks(truth, nothing)
    assert (scores.hota, scores.idf1, scores.mota, scores.misses) == (0, 0, 0, 10)
    assert [one.grade for one in grade_objects(truth, nothing)] == ["None"]
    with pytest.raises(IsmError, match="no boxes"):
        score_tracks(nothing, truth)


def test_detections_are_not_taken_for_tracks(table):
    with pytest.raises(IsmError, match="ID -1 more than once in frame 1"):
        score_tracks(table("truth", rows(1, [1], 10)), table("ours", rows(-1, [1, 1], 10)))


@pytest.mark.peers
@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_those_of_the_reference(table, tmp_path, seed):
    from trackers.eval import evaluate_mot_sequence

    random, true_rows, our_rows = np.random.default_rng(seed), [], []
    places, names = random.uniform(0, 90, (8, 2)), np.arange(8)
    kinds = [(1, 1)] * 6 + [(0, 8), (0, 9)]
    for frame in range(1, 80):
        places += random.normal(0, 3, places.shape)
        if random.random() < 0.15:
            names[random.choice(8, 2, replace=False)] = names.max() + 1, random.integers(8)
        for number, (place, kind) in enumerate(zip(places, kinds, strict=True)):
            if frame % 17 and random.random() < 0.9:
                true_rows.append((frame, number + 1, *place, 30, 40, *kind, 1))
            if frame % 13 and random.random() < 0.8 and names[number] not in names[:number]:
                box = random.normal((*place, 30, 40), 4)
                our_rows.append((frame, names[number], *box, 1, -1, -1, -1))
    ours = score_tracks(table("truth", true_rows), table("ours", our_rows))
    theirs = evaluate_mot_sequence(
        tmp_path / "truth", tmp_path / "ours", ["CLEAR", "HOTA", "Identity"]
    )
    shares = [theirs.HOTA.HOTA, theirs.HOTA.DetA, theirs.HOTA.AssA]
    shares += [theirs.Identity.IDF1, theirs.CLEAR.MOTA]
    assert [ours.hota, ours.detection, ours.association, ours.idf1, ours.mota] == pytest.approx(
        [100 * share for share in shares]
    )
    counts = (theirs.CLEAR.IDSW, theirs.CLEAR.CLR_FN, theirs.CLEAR.CLR_FP)
    assert (ours.switches, ours.misses, ours.false_alarms) == counts
    assert ours.switches > 0


def test_each_grade_begins_above_its_share(table):
    tracked = [96, 95, 75, 50, 25, 25]
    truth = [row for n in range(6) for row in rows(n + 1, range(1, 101), 50 * n)]
    ours = [row for n in range(6) for row in rows(n + 1, range(1, tracked[n] + 1), 50 * n)]
    detections = table("detections", rows(-1, range(1, 27), 200) + rows(-1, range(1, 26), 250))
    grades = grade_objects(table("truth", truth), table("ours", ours), detections)
    expected = ["Near Perfect", "Very Good", "Good", "Fair", "Poor", "None"]
    assert [one.grade for one in grades] == expected


def test_breaks_and_captures_are_marked_and_hidden_frames_do_not_count(table):
    truth = rows(1, range(1, 6), 10) + rows(1, range(6, 20), 10, 0.05) + rows(2, range(1, 11), 90)
    ours = rows(7, range(1, 6), 10) + rows(8, range(1, 6), 90) + rows(7, range(6, 11), 90)
    grades = grade_objects(table("truth", truth), table("ours", ours))
    assert [(one.frames, one.tracked, one.breaks, one.captured) for one in grades] == [
        (5, 1, 0, False),
        (10, 1, 1, True),
    ]
