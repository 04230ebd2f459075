"""The tracks' motion at one moment, and the step from there to a later one."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_tracker.tracking import camera_motion as flow
from ism_tracker.tracking.camera_motion import View
from ism_tracker.tracking.imm import Motion
from ism_tracker.tracking.target import Target
from ism_tracker.types.boxes import centres


@dataclass(eq=False, slots=True)
class Moment:
    """Where the tracks are at a stamp.

    Attributes:
        stamp: seconds.
        view: the frame, if there is one.
        motion: the filters.
        slides: by row, for the tracks that the image has followed ever since the last update,
            how far it took them (x + yj pixels).
    """

    stamp: float
    view: View | None
    motion: Motion
    slides: dict[int, complex]

    def advanced(
        self, stamp: float, view: View | None, targets: Sequence[Target], camera_motion: bool
    ) -> "Moment":
        """A later moment, by the camera's motion, the image's flow and the filters' velocity."""
        motion, seconds = self.motion.copy(), stamp - self.stamp
        if seconds == 0 or not targets:
            return replace(
                self, stamp=stamp, view=view if seconds else view or self.view, motion=motion
            )
        shifts, slides = None, {}
        if view and self.view and (view.width, view.height) == (self.view.width, self.view.height):
            rows, all_boxes = list(self.slides), motion.boxes
            seen = [row for row, target in enumerate(targets) if not target.misses]
            camera = flow.camera_motion(self.view, view, all_boxes[seen]) if camera_motion else None
            if camera is not None:
                motion.move_view(camera)
            if rows:
                boxes = all_boxes[rows]
                by_camera = centres(motion.boxes[rows] - boxes)
                expected = by_camera + motion.velocities[rows] * seconds
                moved = flow.object_shifts(self.view, view, boxes, expected)
                shifts = np.full((len(targets), 3), np.nan)
                shifts[rows, :2] = moved - by_camera
                shifts[rows, 2] = [targets[row].flow_doubt for row in rows]
                for row, (x, y) in zip(rows, moved.tolist(), strict=True):
                    if cmath.isfinite(step := complex(x, y)):
                        slides[row] = self.slides[row] + step
        motion.predict(seconds, shifts)
        return Moment(stamp, view, motion, slides)
