import numpy as np

from benchmarks.tracking import crowd
from ism_tracker import Tracker
from ism_tracker.tracking import measurements


def test_comparing_looks_between_neighbours_alone_changes_no_track(monkeypatch):
    frames = list(crowd(200, 640, 480))

    def last_tracks():
        tracker = Tracker()
        for number, (detections, image) in enumerate(frames):
            tracks = tracker.update(detections, number / 30, image)
        return np.array([(track.id, *track.box) for track in tracks])

    among_neighbours = last_tracks()
    monkeypatch.setattr(measurements.PARAMS, "crowd", 1000)
    assert len(among_neighbours) >= 195
    assert np.allclose(among_neighbours, last_tracks(), atol=0.1)
