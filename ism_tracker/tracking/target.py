"""What the tracker knows of one object, apart from the motion of its box."""

import math
from dataclasses import dataclass, field
from typing import Any

from ism_tracker.geometry.world import Place
from ism_tracker.tracking.gallery import Gallery
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection


class TargetParameters:
    """Set by hand: the first three on drawn clips of see-through objects, the rest on drawn clips
    whose labels flicker.
    """

    half_trust = 0.2  # sizes of slip at which the flow counts half
    seconds = 0.7
    untested = 1e4  # inflation of the flow's variance in a tentative track
    vote_seconds = 5.0  # time constant of the vote on its label
    rare_label = 0.05  # fraction of the vote under which a label is not one of its own
    label_odds = -2.5, -10.0  # log odds of another label: in the next frame, and after a gap


PARAMS = TargetParameters()


@dataclass(eq=False, slots=True)
class Target:
    """One object: tentative until it has an ID, and hidden while it is missed.

    Attributes:
        detection: its last one.
        born: the stamp of its first detection.
        last_seen: the stamp of its last.
        last_followed: that of the last frame through which the image carried it.
        quality: a running mean of its detections' quality.
        support: how many good detections it has had while tentative.
        id: 0 while tentative.
        misses: updates since it was last seen.
        covered: whether another, seen track lies over it.
        left: whether it was on its way out of the image when it went missing.
        slip: how far, in sizes, its detections have lately moved against the image's flow.
        models: what the matcher has learned of its appearance, under keys of the matcher's own.
        existence: log odds that it is a real object, and there.
        label: the one with the most votes.
        votes: for each label, its detections' scores, the older ones faded.
        gallery: views for knowing it again.
        place: in the world, once it has been seen by a camera with a pose.
        absence: how long its place has been in plain view and empty; at 1 it is taken to be gone.
        smallest: the least size in pixels at which it has been detected.
        panned: how far the camera has moved the image since it was last seen (x + yj pixels).
        pan_travel: the length of that way.
        former_id: its ID before it inherited another.
        claims: while it is young, the sum and weight of its log odds of being each lost ID.
    """

    detection: Detection
    born: float
    last_seen: float
    quality: float
    last_followed: float = -math.inf
    support: float = 0.0
    id: int = 0
    misses: int = 0
    covered: bool = False
    left: bool = False
    slip: complex = 0j
    models: dict[object, Any] = field(default_factory=dict)
    existence: float = 0.0
    label: str = ""
    votes: dict[str, float] = field(default_factory=dict)
    gallery: Gallery = field(default_factory=Gallery)
    place: Place | None = None
    absence: float = 0.0
    smallest: float = math.inf
    panned: complex = 0j
    pan_travel: float = 0.0
    former_id: int = 0
    claims: dict[int, tuple[float, float]] = field(default_factory=dict)

    @property
    def is_still(self) -> bool:
        """Whether it has a place in the world, and was last seen to stay there."""
        return self.place is not None and not self.place.moving

    def label_odds(self, label: str) -> float:
        """Log odds, at most 0, of its being detected under a label now."""
        if self.votes.get(label, 0) >= PARAMS.rare_label * sum(self.votes.values()):
            return 0.0
        return PARAMS.label_odds[self.misses > 1]

    def see(self, detection: Detection, stamp: float) -> None:
        """Take a detection as its own."""
        kept, votes = math.exp(max(self.last_seen - stamp, -1) / PARAMS.vote_seconds), self.votes
        if len(votes) > 1 or detection.label not in votes:
            self.votes = votes = {name: kept * vote for name, vote in votes.items() if vote > 1e-4}
            kept = 1.0
        vote = min(max(detection.score, 0.01), 1)
        votes[detection.label] = vote = kept * votes.get(detection.label, 0) + vote
        if vote > votes.get(self.label, 0):
            self.label = detection.label
        self.detection, self.last_seen = detection, stamp
        self.misses, self.left, self.absence = 0, False, 0.0
        self.panned, self.pan_travel = 0j, 0.0

    def inherit(self, old: "Target") -> None:
        """Turn out to be a lost object, or one that has been moved."""
        self.former_id, self.claims = self.id, {}
        self.id, self.born, self.gallery = old.id, old.born, old.gallery
        self.place = old.place or self.place
        self.existence = max(self.existence, old.existence)
        self.smallest = min(self.smallest, old.smallest)
        for label, vote in old.votes.items():
            self.votes[label] = self.votes.get(label, 0) + vote
        self.label = max(self.votes, key=self.votes.__getitem__)

    @property
    def flow_inflation(self) -> float:
        """By how much to multiply the variance of the flow in its box.

        In a thin, tiny or see-through object's box, the flow is that of the background.
        """
        return 1 + (abs(self.slip) / PARAMS.half_trust) ** 6 if self.id else PARAMS.untested

    def check_flow(self, slide: complex, box: Box, stamp: float) -> None:
        """Compare how far the image slid (x + yj) since its last detection with its new box."""
        left, top, right, bottom = self.detection.box
        moved = complex(box[0] + box[2] - left - right, box[1] + box[3] - top - bottom) / 2
        kept = self.slip * math.exp((self.last_seen - stamp) / PARAMS.seconds)
        slip = kept + (moved - slide) / math.sqrt((right - left) * (bottom - top))
        self.slip = slip / max(abs(slip), 1)
