"""The tracker that users call, and another detector's results made ready for it."""

import logging

from ism_tracker.baselines.clark2005.tracker import ThesisMethod
from ism_tracker.io.folders import PathLike
from ism_tracker.io.mot import read_mot
from ism_tracker.tracking import tracker
from ism_tracker.tracking.measurements import as_probabilities
from ism_tracker.types.boxes import as_box
from ism_tracker.types.detections import Detection

logger = logging.getLogger(__name__)


class Tracker(tracker.Tracker):
    """Gives detections lasting IDs, by the default methods or by those that its settings name."""

    method = ThesisMethod


def detections_by_frame(path: PathLike) -> dict[int, list[Detection]]:
    """The boxes of a MOTChallenge det.txt by frame number, with their scores brought into 0..1."""
    table = read_mot(path)
    scores = as_probabilities(table.scores)
    if (scores != table.scores).any():
        logger.info(
            "%s has scores from %g to %g, which are mapped into 0..1",
            path,
            table.scores.min(),
            table.scores.max(),
        )
    found: dict[int, list[Detection]] = {}
    for frame, box, score in zip(table.frames.tolist(), table.boxes, scores.tolist(), strict=True):
        found.setdefault(frame, []).append(Detection(as_box(box), score))
    return found
