"""Online multi-object tracking by detection. This part keeps time, and reports the tracks."""

import logging
import math
import numbers
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.tracking.camera_motion import Thumbnail
from ism_tracker.tracking.clock import Clock
from ism_tracker.tracking.lifecycle import TrackingMethod, TrackManager
from ism_tracker.tracking.measurements import Measurements, ScoreNormaliser, checked, is_usable
from ism_tracker.tracking.target import Snapshot
from ism_tracker.types.arrays import Image, as_bgr
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError
from ism_tracker.types.tracks import Track

logger = logging.getLogger(__name__)

_FRAMES_AHEAD = 64
_SLOW_SECONDS, _SLOW_FRAMES = 2.0, 2
_WEAK_FRAMES = 10


class Tracker:
    """Gives detections lasting IDs, frame by frame. It takes the settings of `TrackerSettings`.

    Args:
        first_id: for a program that restarts, and must not use an ID twice.

    Attributes:
        settings: may be replaced between frames.
        clock: judges the stamps. Its `fault` says why frames are being dropped.
    """

    method = TrackingMethod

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
        self, detections: Iterable[Detection], stamp: float, image: Image | None = None
    ) -> list[Track]:
        """Take in the detections of one frame, and return the tracks as of its stamp.

        Args:
            detections: none is fine. Weak ones may continue a track but never start one.
            stamp: seconds, on any clock. It may be older than frames that were carried.
            image: the frame, for appearance and camera motion.
        """
        stamp, given = _checked(stamp), checked(detections)
        image = None if image is None else as_bgr(image)
        usable = [detection for detection in given if is_usable(detection)]
        if len(usable) < len(given):
            self._warn_once("detections with no area, or with NaN or infinity, are left out")
        return self._admit("detections", stamp, partial(self._update, usable, stamp, image))

    def carry(self, stamp: float, image: Image) -> list[Track]:
        """The tracks in a camera frame that has no detections yet, followed through the image."""
        stamp, thumbnail = _checked(stamp), Thumbnail.of(as_bgr(image))
        return self._admit("images", stamp, partial(self._carry, stamp, thumbnail))

    def tracks(self, hidden: bool = False) -> list[Track]:
        """The confirmed tracks as of the last call, by ID: those seen then or a moment before.

        With `hidden`, also those that are only remembered.
        """
        now, method = self._now, self.method(self.settings)
        boxes, velocities = now.motion.boxes.tolist(), now.motion.velocities.tolist()
        tracks = [
            Track(
                target.id,
                tuple(boxes[row]),
                min(max(float(target.detection.score), 0.0), 1.0),
                target.detection.label,
                tuple(velocities[row]),
                now.stamp - target.born,
                row in now.slides or (now is self._updated and not target.misses),
                target.detection.angle,
            )
            for row, target in enumerate(self._manager.targets)
            if target.id and method.is_listed(target, now, row, hidden)
        ]
        return sorted(tracks, key=lambda track: track.id)

    def _clear(self) -> None:
        self._manager = TrackManager(self.next_id)
        self._normaliser = ScoreNormaliser()
        self._updated = self._now = Snapshot(-math.inf, None, self._manager.motion, {})
        # Frames after the last update. Those in `_carried` have been reached from it.
        self._carried: deque[Snapshot] = deque(maxlen=_FRAMES_AHEAD)
        self._waiting: deque[tuple[float, Thumbnail | None]] = deque()
        self._slow_frames = self._weak_frames = 0

    def _admit(self, stream: str, stamp: float, step: Callable[[], None]) -> list[Track]:
        jumped, steps = self.clock.admit(stream, stamp, step)
        if jumped:
            self._clear()
        for due in steps:
            due()
        return [] if self.clock.elsewhen else self.tracks()

    def _update(self, detections: list[Detection], stamp: float, image: Image | None) -> None:
        seconds = stamp - self._updated.stamp
        self._carry_to(stamp)
        reached = [each for each in self._carried if each.stamp <= stamp]
        later = [(each.stamp, each.thumbnail) for each in self._carried if each.stamp > stamp]
        self._waiting.extendleft(reversed(later))
        self._carried.clear()
        thumbnail = None if image is None else Thumbnail.of(image)
        now = self._advanced(reached[-1] if reached else self._updated, stamp, thumbnail)

        measured = self._normaliser.observe(detections, stamp, seconds, self.settings.start_score)
        self._manager.observe(measured, now, image, self.method(self.settings))
        self._explain_silence(measured)
        # The flow in a covered box may be that of the object in front.
        clear = {
            row: 0j
            for row, target in enumerate(self._manager.targets)
            if not target.misses and not target.covered
        }
        period = seconds if seconds < math.inf else 0.0
        self._updated = self._now = Snapshot(stamp, now.thumbnail, now.motion, clear, period)

    def _carry(self, stamp: float, thumbnail: Thumbnail) -> None:
        if stamp > self._updated.stamp:
            self._waiting.append((stamp, thumbnail))
        self._carry_to(stamp)
        self._now = self._carried[-1] if self._carried else self._updated

    def _carry_to(self, stamp: float) -> None:
        while self._waiting and self._waiting[0][0] <= stamp:
            last = self._carried[-1] if self._carried else self._updated
            self._carried.append(self._advanced(last, *self._waiting.popleft()))

    def _advanced(self, start: Snapshot, stamp: float, thumbnail: Thumbnail | None) -> Snapshot:
        return start.advanced(stamp, thumbnail, self._manager.targets, self.settings.camera_motion)

    def _explain_silence(self, measured: Measurements) -> None:
        """Name the cause where detections come and no track can."""
        seconds = measured.seconds
        self._slow_frames = self._slow_frames + 1 if _SLOW_SECONDS < seconds < math.inf else 0
        if self._slow_frames == _SLOW_FRAMES and "slow" not in self._warned:
            self._warned.add("slow")
            logger.warning(
                "frames are %g s apart, too far to track between. Stamps must be in seconds, "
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


def _checked(stamp: float) -> float:
    if not isinstance(stamp, numbers.Real) or not math.isfinite(stamp):
        raise InputError(f"a stamp must be a finite number of seconds, not {stamp!r}")
    return float(stamp)
