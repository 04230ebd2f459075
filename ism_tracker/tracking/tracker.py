"""The tracker that users call. It keeps time, and says which tracks to report."""

import itertools
import logging
import math
from collections import deque
from collections.abc import Iterable
from typing import Any

from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.tracking.camera_motion import View
from ism_tracker.tracking.lifecycle import Roster
from ism_tracker.tracking.measurements import Judge, is_usable
from ism_tracker.tracking.moments import Moment
from ism_tracker.tracking.target import Target
from ism_tracker.types.arrays import Image, as_bgr
from ism_tracker.types.boxes import centres
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError
from ism_tracker.types.tracks import Track

logger = logging.getLogger(__name__)

_VAGUE = 0.3  # sizes: a prediction that is less certain is not worth reporting
_FRAMES_AHEAD = 64
_LONGEST_IMAGE_DELAY = 1.0  # seconds by which an image may trail the detections
_ROUNDING = 1e-6  # seconds


class Tracker:
    """Gives detections lasting IDs, frame by frame. It takes the settings of `TrackerSettings`.

    Attributes:
        settings: may be replaced between frames.
        time_jumps: how often time went back, which clears the tracks.
    """

    def __init__(self, **settings: Any) -> None:
        self.settings = TrackerSettings().changed(settings)
        self.time_jumps = 0
        self._ids = itertools.count(1)
        self._warned: set[str] = set()
        self.reset()

    def reset(self) -> None:
        """Forget all tracks. Their IDs are not used again."""
        self._roster = Roster(self._ids)
        self._judge = Judge()
        self._updated = self._now = Moment(-math.inf, None, self._roster.motion, {})
        self._period = 0.0
        # Frames after the last update. Those in `_carried` have been reached from it.
        self._carried: deque[Moment] = deque(maxlen=_FRAMES_AHEAD)
        self._waiting: deque[tuple[float, View | None]] = deque()
        self._newest_frame = -math.inf
        self._end_of_last_lap = -math.inf

    def update(
        self, detections: Iterable[Detection], stamp: float, image: Image | None = None
    ) -> list[Track]:
        """Take in the detections of one frame, and return the tracks as of its stamp.

        Args:
            detections: none is fine. Weak ones may continue a track but never start one.
            stamp: seconds, on any clock. It may be older than frames that were carried.
            image: the frame, for looks and camera motion.
        """
        stamp = _checked(stamp)
        image = None if image is None else as_bgr(image)
        usable = self._usable(detections)
        if self._newest_frame + _LONGEST_IMAGE_DELAY < stamp <= self._end_of_last_lap:
            return []  # It was under way when the camera's time went back.
        self._end_of_last_lap = -math.inf
        if stamp < self._updated.stamp:
            self._start_again(self._updated.stamp, stamp)
        seconds = stamp - self._updated.stamp
        if seconds == 0:
            self._warn_once("two frames have the same stamp; tracks need time to pass")
        self._period = seconds if seconds < math.inf else 0.0

        self._carry_to(stamp)
        reached = [moment for moment in self._carried if moment.stamp <= stamp]
        later = [(moment.stamp, moment.view) for moment in self._carried if moment.stamp > stamp]
        self._waiting.extendleft(reversed(later))
        self._carried.clear()
        view = None if image is None else View.of(image)
        start = reached[-1] if reached else self._updated
        moment = start.advanced(stamp, view, self._roster.targets, self.settings.camera_motion)

        observed = self._judge.observe(usable, stamp, seconds, self.settings.start_score)
        self._roster.observe(observed, moment, image, self.settings)
        # The flow in a covered box may be that of the object in front.
        clear = {
            row: 0j
            for row, target in enumerate(self._roster.targets)
            if not target.misses and not target.covered
        }
        self._updated = self._now = Moment(stamp, moment.view, moment.motion, clear)
        return self.tracks()

    def carry(self, stamp: float, image: Image) -> list[Track]:
        """The tracks in a camera frame that has no detections yet, followed through the image."""
        stamp, view = _checked(stamp), View.of(as_bgr(image))
        latest = max(self._newest_frame, self._updated.stamp)
        if stamp < max(self._newest_frame, self._updated.stamp - _LONGEST_IMAGE_DELAY):
            self._start_again(latest, stamp)
            self._end_of_last_lap = latest
        if stamp > max(self._newest_frame, self._updated.stamp):
            self._waiting.append((stamp, view))
        self._newest_frame = stamp
        self._carry_to(stamp)
        self._now = self._carried[-1] if self._carried else self._updated
        return self.tracks()

    def tracks(self, hidden: bool = False) -> list[Track]:
        """The confirmed tracks as of the last call, by ID: those seen then or a moment before.

        With `hidden`, also those that are only remembered.
        """
        now = self._now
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
            for row, target in enumerate(self._roster.targets)
            if target.id and self._is_listed(row, target, hidden, row in now.slides)
        ]
        return sorted(tracks, key=lambda track: track.id)

    def _is_listed(self, row: int, target: Target, hidden: bool, in_sight: bool) -> bool:
        settings = self.settings
        if settings.coast_frames:
            return target.misses <= settings.coast_frames
        away = self._now.stamp - target.last_seen - _ROUNDING
        if hidden or in_sight:
            return away <= settings.memory or away <= self._period
        if not target.misses:
            # The image cannot follow it, but the detector has not missed it yet.
            return away <= max(settings.covered_coast, 2 * self._period) and self._in_view(row)
        if target.left:
            return False
        return away <= settings.coast or (
            target.covered
            and away <= min(settings.covered_coast, target.last_seen - target.born)
            and self._now.motion.vagueness(row) <= _VAGUE * target.quality
        )

    def _in_view(self, row: int) -> bool:
        view = self._now.view
        if view is None or self._now is self._updated:
            return True
        x, y = centres(self._now.motion.boxes[row])
        return 0 <= x <= view.width and 0 <= y <= view.height

    def _carry_to(self, stamp: float) -> None:
        while self._waiting and self._waiting[0][0] <= stamp:
            last = self._carried[-1] if self._carried else self._updated
            frame_stamp, view = self._waiting.popleft()
            self._carried.append(
                last.advanced(frame_stamp, view, self._roster.targets, self.settings.camera_motion)
            )

    def _start_again(self, latest: float, stamp: float) -> None:
        logger.warning("time went back from %.3f to %.3f s; the tracks are cleared", latest, stamp)
        self.time_jumps += 1
        self.reset()

    def _usable(self, detections: Iterable[Detection]) -> list[Detection]:
        given = list(detections)
        usable = [detection for detection in given if is_usable(detection)]
        if len(usable) < len(given):
            self._warn_once("detections with no area, or with NaN or infinity, are left out")
        return usable

    def _warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning(message)


def _checked(stamp: float) -> float:
    if not math.isfinite(stamp):
        raise InputError(f"a stamp must be a finite number of seconds, not {stamp}")
    return float(stamp)
