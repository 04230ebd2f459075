"""The tracks' boxes at one moment, and the step from there to a later one."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_tracker.geometry import world
from ism_tracker.geometry.camera import Camera
from ism_tracker.tracking import camera_motion as flow
from ism_tracker.tracking.camera_motion import Thumbnail
from ism_tracker.tracking.imm import ImmFilters
from ism_tracker.tracking.target import Target
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import centres


@dataclass(frozen=True, eq=False, slots=True)
class Viewpoint:
    """What is known of a frame, detections aside. The `camera`, if there is one, has a pose."""

    stamp: float
    thumbnail: Thumbnail | None = None
    camera: Camera | None = None


@dataclass(eq=False, slots=True)
class Snapshot:
    """Where the tracks are in a frame.

    Attributes:
        motion: the filters.
        slides: by row, for the tracks that the image has followed ever since the last update,
            how far it took them (x + yj pixels).
        period: seconds between the last two updates.
        panned: pixels by which the camera has moved the image since the last (x + yj).
        scene: (k,) z at the points of the flow's grid, in the last frame that had depth.
        jitter: radians by which a pose is usually off.
    """

    viewpoint: Viewpoint
    motion: ImmFilters
    slides: dict[int, complex]
    period: float = 0.0
    panned: complex = 0j
    scene: Array | None = None
    jitter: float = 0.0

    @property
    def stamp(self) -> float:
        """Seconds."""
        return self.viewpoint.stamp

    def shows(self, row: int) -> bool:
        """Whether a track's centre lies in the frame, as far as is known."""
        x, y = centres(self.motion.boxes[row])
        frame = self.viewpoint.thumbnail
        return frame is None or (0 <= x <= frame.size[0] and 0 <= y <= frame.size[1])

    def advanced(
        self, viewpoint: Viewpoint, targets: Sequence[Target], camera_motion: bool
    ) -> "Snapshot":
        """A later snapshot, by the camera's motion, the image's flow and the filters' velocity."""
        motion, seconds = self.motion.copy(), viewpoint.stamp - self.stamp
        before, after = self.viewpoint.thumbnail, viewpoint.thumbnail
        if seconds == 0:
            viewpoint = Viewpoint(
                viewpoint.stamp, after or before, viewpoint.camera or self.viewpoint.camera
            )
            return replace(self, viewpoint=viewpoint, motion=motion)
        all_boxes, panned = motion.boxes, self.panned
        shifts, slides, residual = None, {}, None
        expected = self._follow_pose(motion, viewpoint.camera, targets) if targets else None
        comparable = before is not None and after is not None and before.size == after.size
        if before and after and comparable and camera_motion:
            seen = [row for row, target in enumerate(targets) if not target.misses]
            residual = flow.camera_motion(before, after, all_boxes[seen], expected)
            if residual is not None:
                motion.move_camera(residual)
                middle = np.array(before.size) / 2
                panned += complex(*(residual[:, :2] @ middle + residual[:, 2] - middle))
        if expected is not None and viewpoint.camera and residual is None:
            motion.loosen(math.sqrt(2) * self.jitter * viewpoint.camera.matrix[0, 0])
        if before and after and comparable and (rows := list(self.slides)):
            boxes = all_boxes[rows]
            by_camera = centres(motion.boxes[rows] - boxes)
            guesses = by_camera + motion.velocities[rows] * seconds
            moved = flow.object_shifts(before, after, boxes, guesses)
            shifts = np.full((len(targets), 3), np.nan)
            shifts[rows, :2] = moved - by_camera
            shifts[rows, 2] = [targets[row].flow_inflation for row in rows]
            for row, (x, y) in zip(rows, moved.tolist(), strict=True):
                if cmath.isfinite(step := complex(x, y)):
                    slides[row] = self.slides[row] + step
        if targets:
            motion.predict(seconds, shifts)
        return Snapshot(viewpoint, motion, slides, self.period, panned, self.scene, self.jitter)

    def _follow_pose(
        self, motion: ImmFilters, after: Camera | None, targets: Sequence[Target]
    ) -> Array | None:
        """Move the boxes as two poses say. Gives where the flow's grid should then be."""
        before = self.viewpoint.camera
        if before is None or after is None:
            return None
        ranged = {
            row: max(float(before.from_world(target.place.position)[2]), 0.05)
            for row, target in enumerate(targets)
            if target.place and target.place.ranged
        }
        known = list(ranged.values()) if self.scene is None else self.scene
        usual = float(np.median(known)) if len(known) else world.PARAMS.unknown_distance
        distances = np.array([ranged.get(row, usual) for row in range(len(targets))])
        moved, zooms = world.moved_pixels(centres(motion.boxes), distances, before, after)
        motion.move_boxes(moved.clip(-1e5, 1e5), zooms)
        scene = np.full(len(flow.GRID), usual) if self.scene is None else self.scene
        return world.moved_pixels(flow.GRID * before.extent, scene, before, after)[0].clip(
            -1e4, 1e4
        )


def scene_of(depth: Array) -> Array | None:
    """(k,) z at the points of the flow's grid, with the median in holes; None if all are."""
    columns, rows = (flow.GRID * depth.shape[::-1]).astype(int).T
    scene = depth[rows, columns].astype(float)
    known = (scene > 0) & (scene < math.inf)
    return np.where(known, scene, np.median(scene[known])) if known.any() else None
