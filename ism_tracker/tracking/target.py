"""What is known of one tracked object, apart from its motion."""

import math
from dataclasses import dataclass, field

from ism_tracker.baselines.clark2005.appearance import PatchHistory
from ism_tracker.tracking.appearance import Look
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection

_SLIP = 0.2  # sizes, at which the flow counts half
_SLIP_SECONDS = 0.7
_UNTESTED = 1e4


@dataclass(eq=False, slots=True)
class Target:
    """One object: tentative until it has an ID, and hidden while it is missed.

    Attributes:
        detection: its last one.
        born: the stamp of its first detection.
        last_seen: the stamp of its last.
        quality: a running mean of its detections' quality.
        support: how many good detections it has had while tentative.
        id: 0 while tentative.
        misses: updates since it was last seen.
        covered: whether another, seen track lies over it.
        left: whether it was on its way out of the image when it went missing.
        slip: how far, in sizes, its detections have lately moved against the image's flow.
        looks: by source of evidence.
        patches: its evidence as the thesis keeps it.
    """

    detection: Detection
    born: float
    last_seen: float
    quality: float
    support: float = 0.0
    id: int = 0
    misses: int = 0
    covered: bool = False
    left: bool = False
    slip: complex = 0j
    looks: dict[int, Look] = field(default_factory=dict)
    patches: PatchHistory | None = None

    @property
    def flow_doubt(self) -> float:
        """By how much to multiply the variance of the flow in its box.

        In a thin, tiny or see-through object's box, the flow is that of the background.
        """
        return 1 + (abs(self.slip) / _SLIP) ** 6 if self.id else _UNTESTED

    def check_flow(self, slide: complex, box: Box, stamp: float) -> None:
        """Compare how far the image slid (x + yj) since its last detection with its new box."""
        left, top, right, bottom = self.detection.box
        moved = complex(box[0] + box[2] - left - right, box[1] + box[3] - top - bottom) / 2
        kept = self.slip * math.exp((self.last_seen - stamp) / _SLIP_SECONDS)
        slip = kept + (moved - slide) / math.sqrt((right - left) * (bottom - top))
        self.slip = slip / max(abs(slip), 1)
