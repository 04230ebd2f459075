"""The tracker's state: what it knows of each object, and where all are at one snapshot."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ism_tracker.tracking import camera_motion as flow
from ism_tracker.tracking.camera_motion import Thumbnail
from ism_tracker.tracking.imm import ImmFilters
from ism_tracker.types.boxes import Box, centres
from ism_tracker.types.detections import Detection


class SlipParameters:
    """Set by hand on drawn clips of see-through objects."""

    half_trust = 0.2  # sizes of slip at which the flow counts half
    seconds = 0.7
    untested = 1e4  # inflation of the flow's variance in a tentative track


PARAMS = SlipParameters()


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
        models: what the matcher has learned of its appearance, under keys of the matcher's own.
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
    models: dict[object, Any] = field(default_factory=dict)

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


@dataclass(eq=False, slots=True)
class Snapshot:
    """Where the tracks are at a stamp.

    Attributes:
        stamp: seconds.
        thumbnail: the frame, if there is one.
        motion: the filters.
        slides: by row, for the tracks that the image has followed ever since the last update,
            how far it took them (x + yj pixels).
        period: seconds between the last two updates.
    """

    stamp: float
    thumbnail: Thumbnail | None
    motion: ImmFilters
    slides: dict[int, complex]
    period: float = 0.0

    def shows(self, row: int) -> bool:
        """Whether a track's centre lies in the frame, as far as is known."""
        x, y = centres(self.motion.boxes[row])
        frame = self.thumbnail
        return frame is None or (0 <= x <= frame.size[0] and 0 <= y <= frame.size[1])

    def advanced(
        self,
        stamp: float,
        thumbnail: Thumbnail | None,
        targets: Sequence[Target],
        camera_motion: bool,
    ) -> "Snapshot":
        """A later snapshot, by the camera's motion, the image's flow and the filters' velocity."""
        motion, seconds = self.motion.copy(), stamp - self.stamp
        if seconds == 0 or not targets:
            kept = thumbnail if seconds else thumbnail or self.thumbnail
            return replace(self, stamp=stamp, thumbnail=kept, motion=motion)
        shifts, slides = None, {}
        before = self.thumbnail
        if thumbnail and before and thumbnail.size == before.size:
            rows, all_boxes = list(self.slides), motion.boxes
            seen = [row for row, target in enumerate(targets) if not target.misses]
            camera = (
                flow.camera_motion(before, thumbnail, all_boxes[seen]) if camera_motion else None
            )
            if camera is not None:
                motion.move_camera(camera)
            if rows:
                boxes = all_boxes[rows]
                by_camera = centres(motion.boxes[rows] - boxes)
                expected = by_camera + motion.velocities[rows] * seconds
                moved = flow.object_shifts(before, thumbnail, boxes, expected)
                shifts = np.full((len(targets), 3), np.nan)
                shifts[rows, :2] = moved - by_camera
                shifts[rows, 2] = [targets[row].flow_inflation for row in rows]
                for row, (x, y) in zip(rows, moved.tolist(), strict=True):
                    if cmath.isfinite(step := complex(x, y)):
                        slides[row] = self.slides[row] + step
        motion.predict(seconds, shifts)
        return Snapshot(stamp, thumbnail, motion, slides, self.period)
