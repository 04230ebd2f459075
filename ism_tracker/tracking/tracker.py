"""Online multi-object tracking by detection. This part keeps time, and reports the tracks."""

import logging
import math
import numbers
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ism_tracker.geometry.camera import Camera
from ism_tracker.geometry.world import Odometer, Sightings
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.tracking.camera_motion import Thumbnail
from ism_tracker.tracking.clock import Clock
from ism_tracker.tracking.lifecycle import TrackingMethod
from ism_tracker.tracking.manager import TrackManager
from ism_tracker.tracking.measurements import Measurements, ScoreNormaliser, checked, is_usable
from ism_tracker.tracking.reports import plausible_box, report
from ism_tracker.tracking.snapshot import Snapshot, Viewpoint, scene_of
from ism_tracker.types.arrays import Array, Image, as_bgr
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError, as_stamp
from ism_tracker.types.tracks import Track

logger = logging.getLogger(__name__)

_FRAMES_AHEAD = 64
_SLOW_SECONDS, _SLOW_FRAMES = 2.0, 2
_WEAK_FRAMES = 10
_CROWD = 32


class Tracker:
    """Gives detections lasting IDs, frame by frame. It takes the settings of `TrackerSettings`.

    Args:
        first_id: for a program that restarts, and must not use an ID twice.

    Attributes:
        settings: may be replaced between frames.
        clock: judges the stamps. Its `fault` says why frames are being dropped.
    """

    method: type[TrackingMethod] = TrackingMethod

    def __init__(self, *, first_id: int = 1, **settings: Any) -> None:
        if not isinstance(first_id, numbers.Integral) or first_id < 1:
            raise InputError(f"first_id must be a whole number from 1 up, not {first_id!r}")
        self.settings: TrackerSettings = TrackerSettings().changed(settings)
        self.clock: Clock[Callable[[], None]] = Clock()
        self._manager: TrackManager = TrackManager(int(first_id))
        self._warned: set[str] = set()
        self._clear()

    @property
    def time_jumps(self) -> int:
        """How often time went back, which clears the tracks."""
        return self.clock.jumps

    @property
    def next_id(self) -> int:
        """The lowest ID that has not been given."""
        return self._manager.next_id

    def reset(self) -> None:
        """Forget all tracks. Their IDs are not used again."""
        self.clock.reset()
        self._clear()

    def update(
        self,
        detections: Iterable[Detection],
        stamp: float,
        image: Image | None = None,
        *,
        camera: Camera | None = None,
        depth: Array | None = None,
    ) -> list[Track]:
        """Take in the detections of one frame, and return the tracks as of its stamp.

        Args:
            detections: none is fine. Weak ones may continue a track but never start one.
            stamp: seconds, on any clock. It may be older than frames that were carried.
            image: the frame, for appearance and camera motion.
            camera: with a pose, it gives tracks a place in the world. A frame may lack one.
            depth: float metres along z, aligned with the image; 0 or NaN where unknown.
        """
        stamp, given = as_stamp(stamp), checked(detections)
        image = None if image is None else as_bgr(image)
        depth = None if depth is None else _checked_depth(depth, image)
        viewpoint = _viewpoint(stamp, image, camera, depth)
        if depth is not None and camera is None:
            self._warn_once("depth needs a camera with a pose; tracks get no position")
        usable = [detection for detection in given if is_usable(detection)]
        if len(usable) < len(given):
            self._warn_once("detections with no area, or with NaN or infinity, are left out")
        step = partial(self._update, usable, viewpoint, image, depth)
        return self._admit("detections", stamp, step)

    def carry(self, stamp: float, image: Image, *, camera: Camera | None = None) -> list[Track]:
        """The tracks in a camera frame that has no detections yet, followed through the image."""
        viewpoint = _viewpoint(as_stamp(stamp), as_bgr(image), camera)
        return self._admit("images", viewpoint.stamp, partial(self._carry, viewpoint))

    def tracks(self, hidden: bool = False) -> list[Track]:
        """The confirmed tracks as of the last call, by ID: those seen then or a moment before.

        With `hidden`, also those that were lost within `memory` seconds.
        """
        now, method = self._now, self.method(self.settings)
        boxes, velocities = now.motion.boxes.tolist(), now.motion.velocities.tolist()
        tracks = []
        for row, target in enumerate(self._manager.targets):
            if not target.id:
                continue
            if method.is_listed(target, now, row, False):
                seen = row in now.slides or (now is self._updated and not target.misses)
                tracks.append(report(target, boxes[row], velocities[row], now, seen))
            elif hidden and method.is_listed(target, now, row, True):
                box = plausible_box(target, boxes[row], velocities[row], now.stamp)
                tracks.append(report(target, box, velocities[row], now, False))
        return sorted(tracks, key=lambda track: track.id)

    def remembered(self) -> list[Track]:
        """Every object with a position in the world, in view or not, by ID.

        One that is out of view has its last box. One that went off by itself, or whose place has
        been seen empty, is left out.
        """
        placed = [it for it in (*self._manager.targets, *self._manager.memory.targets) if it.place]
        listed = {track.id: track for track in self.tracks()} if placed else {}
        objects = [
            listed.get(each.id) or report(each, each.detection.box, (0, 0), self._now, False)
            for each in placed
            if each.id in listed
            or (each.id and each.is_still and each.absence < 1 and each.existence > 0)
        ]
        return sorted((each for each in objects if each.position), key=lambda each: each.id)

    def _clear(self) -> None:
        self._manager = TrackManager(self.next_id)
        self._normaliser = ScoreNormaliser()
        self._updated = self._now = Snapshot(Viewpoint(-math.inf), self._manager.motion, {})
        # Frames after the last update. Those in `_carried` have been reached from it.
        self._carried: deque[Snapshot] = deque(maxlen=_FRAMES_AHEAD)
        self._waiting: deque[Viewpoint] = deque()
        self._odometer = Odometer()
        self._slow_frames = self._weak_frames = 0

    def _admit(self, stream: str, stamp: float, step: Callable[[], None]) -> list[Track]:
        jumped, steps = self.clock.admit(stream, stamp, step)
        if jumped:
            self._clear()
        for due in steps:
            due()
        return [] if self.clock.elsewhen else self.tracks()

    def _update(
        self,
        detections: list[Detection],
        viewpoint: Viewpoint,
        image: Image | None,
        depth: Array | None,
    ) -> None:
        stamp = viewpoint.stamp
        if image is not None and detections and all(each.followed for each in detections):
            # They are no new sightings, and are needed only where the flow has lost a track.
            self._carry(viewpoint)
            targets, slides = self._manager.targets, self._now.slides
            if all(row in slides or it.misses for row, it in enumerate(targets)):
                return
        seconds = stamp - self._updated.stamp
        self._carry_to(stamp)
        reached = [each for each in self._carried if each.stamp <= stamp]
        self._waiting.extendleft(it.viewpoint for it in reversed(self._carried) if it.stamp > stamp)
        self._carried.clear()
        for row in reached[-1].slides if reached else ():
            self._manager.targets[row].last_followed = reached[-1].stamp
        start = reached[-1] if reached else self._updated
        if len(start.slides) > _CROWD:
            start = replace(start, slides={})  # The flow of so many boxes costs more than it adds.
        now = self._advanced(start, viewpoint)

        measured = self._normaliser.observe(detections, stamp, seconds, self.settings.start_score)
        if camera := now.viewpoint.camera:
            measured.sightings = self._sight(measured, camera, depth)
        self._manager.observe(measured, now, image, self.method(self.settings))
        self._explain_silence(measured)
        # The flow in a covered box may be that of the object in front.
        clear = {
            row: 0j
            for row, target in enumerate(self._manager.targets)
            if not target.misses and not target.covered
        }
        period = seconds if seconds < math.inf else 0.0
        scene = None if depth is None else scene_of(depth)
        self._updated = self._now = Snapshot(
            now.viewpoint, now.motion, clear, period, 0j, scene, self._odometer.jitter
        )

    def _sight(self, measured: Measurements, camera: Camera, depth: Array | None) -> Sightings:
        """Put the boxes in space, and let the known places grow vague as the camera travels."""
        assert camera.pose is not None
        drift, settings = self._odometer.drift(measured.stamp, camera.pose), self.settings
        for target in (*self._manager.targets, *self._manager.memory.targets):
            if target.place:
                target.place.drift += drift
        ground = settings.ground_z if settings.on_ground else None
        return Sightings.of(
            measured.boxes, camera, depth, settings.object_height, ground, self._odometer
        )

    def _carry(self, viewpoint: Viewpoint) -> None:
        if viewpoint.stamp > (self._waiting or self._carried or [self._updated])[-1].stamp:
            self._waiting.append(viewpoint)
        self._carry_to(viewpoint.stamp)
        self._now = self._carried[-1] if self._carried else self._updated

    def _carry_to(self, stamp: float) -> None:
        while self._waiting and self._waiting[0].stamp <= stamp:
            last = self._carried[-1] if self._carried else self._updated
            self._carried.append(self._advanced(last, self._waiting.popleft()))

    def _advanced(self, start: Snapshot, viewpoint: Viewpoint) -> Snapshot:
        manager = self._manager
        # With nothing to move, the camera's motion is not worth measuring.
        measure = self.settings.camera_motion and bool(manager.targets or manager.memory.needs_pan)
        return start.advanced(viewpoint, manager.targets, measure)

    def _explain_silence(self, measured: Measurements) -> None:
        """Name the cause where detections come and no track can."""
        seconds = measured.seconds
        slow = measured.detections and _SLOW_SECONDS < seconds < math.inf
        self._slow_frames = self._slow_frames + 1 if slow else 0
        if self._slow_frames == _SLOW_FRAMES and "slow" not in self._warned:
            self._warned.add("slow")
            logger.warning(
                "frames are %g s apart, which few tracks survive. Stamps must be in seconds, "
                "not milliseconds or nanoseconds; for a time-lapse, give a higher frame rate",
                seconds,
            )
        if any(measured.confident):
            self._weak_frames = _WEAK_FRAMES
        elif any(each.confident is None for each in measured.detections):
            self._weak_frames += 1
            if self._weak_frames == _WEAK_FRAMES:
                self._warn_once(
                    f"no detection has reached start_score ({self.settings.start_score:g}), "
                    "so no track starts; lower it if this detector's scores are low"
                )

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning(message)


def _viewpoint(
    stamp: float, image: Image | None, camera: Camera | None, depth: Array | None = None
) -> Viewpoint:
    if camera is not None and not isinstance(camera, Camera):
        raise InputError(f"camera must be a Camera(matrix, ...), not {type(camera).__name__}")
    posed = camera if camera and camera.pose is not None else None
    if image is None:
        # The principal point only hints at the image's size; a depth image near that has it.
        if (
            posed
            and not posed.size
            and depth is not None
            and np.allclose(depth.shape[::-1], posed.extent, 0.2)
        ):
            posed = posed.for_image(*depth.shape[::-1])
        return Viewpoint(stamp, None, posed)
    return Viewpoint(stamp, Thumbnail.of(image), posed and posed.for_image(*image.shape[1::-1]))


def _checked_depth(depth: Array, image: Image | None) -> Array:
    if not isinstance(depth, np.ndarray) or depth.dtype.kind != "f":
        kind = getattr(depth, "dtype", type(depth).__name__)
        raise InputError(f"depth must be a float array of metres, not {kind}; divide mm by 1000")
    depth = depth[..., 0] if depth.shape[2:] == (1,) else depth
    if depth.ndim != 2 or not depth.size:
        raise InputError(f"depth must be (height, width), not {depth.shape}")
    if image is not None and abs(np.divide(*np.divide(depth.shape, image.shape[:2])) - 1) > 0.02:
        raise InputError(
            f"a {depth.shape[1]}x{len(depth)} depth image is not aligned with the frame"
        )
    return depth
