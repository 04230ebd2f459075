import numpy as np
import pytest

from benchmarks.tracking import crowd
from ism_tracker import Tracker
from ism_tracker.tracking import association, measurements


@pytest.mark.parametrize(("module", "limit"), [(measurements, "crowd"), (association, "looks")])
def test_sparing_a_crowd_most_comparisons_changes_no_track(module, limit, monkeypatch):
    frames = list(crowd(200, 640, 480))

    def last_tracks():
        tracker = Tracker()
        for number, (detections, image) in enumerate(frames):
            tracks = tracker.update(detections, number / 30, image)
        return np.array([(track.id, *track.box) for track in tracks])

    among_neighbours = last_tracks()
    monkeypatch.setattr(module.PARAMS, limit, 1000)
    assert len(among_neighbours) >= 195
    assert np.allclose(among_neighbours, last_tracks(), atol=0.1)
