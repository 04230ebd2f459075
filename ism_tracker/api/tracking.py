"""The tracker that users call."""

from ism_tracker.baselines.clark2005.tracker import ThesisMethod
from ism_tracker.tracking import tracker


class Tracker(tracker.Tracker):
    """Gives detections lasting IDs, by the default methods or by those that its settings name."""

    method = ThesisMethod
