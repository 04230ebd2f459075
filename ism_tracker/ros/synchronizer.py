"""Joins images, detections and evidence by stamp. No ROS here, so every order can be tested.

While the detector keeps up, a frame waits for its detections. When it does not, frames are carried
at once, and detections are applied late. Stamps are nanoseconds; `now` is seconds on any clock.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ism_tracker.tracking.clock import Clock

STREAMS = "image", "detections", "evidence", "embeddings"
IMAGE, DETECTIONS, EVIDENCE, EMBEDDINGS = STREAMS

QUEUE_SIZE, MIN_QUEUE, MAX_BYTES = 32, 3, 80e6
"""How many stamps are kept; of large images, fewer."""
LONE_FRAME_SECONDS = 1.0
"""A frame that no other has followed holds nothing up, so it may wait this long."""
TIMEOUT_SECONDS = 5.0
"""A detector silent for so long is gone. Empty tracks would then claim that nothing is there."""
WINDOW, SLOW_ANSWERS = 4, 3
"""The detector is behind when this many of its last answers were late or skipped a frame."""
UNEVEN_WINDOW, OVERTAKEN_ANSWERS, BRIEF_SECONDS = 30, 3, 0.012
"""It is uneven if the next frame came before so many of its last answers, and after as many. A
frame then waits for it only briefly."""


@dataclass
class MessageSet:
    """The messages of one stamp, by stream, and when each arrived."""

    stamp: int
    messages: dict[str, Any] = field(default_factory=dict)
    arrivals: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Step:
    """Update the tracker with a moment's detections, or if it has none, carry it on its image.

    Attributes:
        publish: False for late detections, whose stamp has had its answer.
        restart: time has gone back since the step before.
    """

    moment: MessageSet
    publish: bool
    restart: bool


class Synchronizer:
    """Turns messages that come in any order, or never, into steps in order of their stamps.

    Args:
        is_early: whether something else that a set needs, such as a pose, is about to come.

    Attributes:
        clock: drops stray stamps, and says why.
        waiting: whether time alone will make a step due.
    """

    def __init__(
        self,
        max_wait: float,
        has_publisher: Callable[[str], bool],
        is_early: Callable[[MessageSet], bool] = lambda _: False,
    ) -> None:
        self._is_early = is_early
        self.clock: Clock[tuple[str, int, Any, float]] = Clock()
        self.max_wait = max_wait
        self._has_publisher = has_publisher
        self._absent: set[str] = set()
        self._slow: deque[bool] = deque(maxlen=WINDOW)
        self._overtaken: deque[bool] = deque(maxlen=UNEVEN_WINDOW)
        self._detector_heard = -math.inf
        self._restart = False
        self.clear()

    def clear(self) -> None:
        """Drop what is waiting, and take any stamp as new."""
        self.clock.reset()
        self._forget()

    def _forget(self) -> None:
        self._moments: dict[int, MessageSet] = {}
        self._newest = dict.fromkeys(STREAMS, -math.inf)
        self._published = self._applied = -math.inf
        self.waiting = False

    def add(self, stream: str, stamp: int, message: Any, now: float) -> list[Step]:
        """Take a message, and give the steps that are then due."""
        jumped, admitted = self.clock.admit(stream, stamp / 1e9, (stream, stamp, message, now))
        steps = []
        if jumped:
            steps = self.due(now, flush=True)
            self._forget()
            self._restart = True
        for each in admitted:
            self._file(*each)
        return steps + self.due(now)

    def _file(self, stream: str, stamp: int, message: Any, now: float) -> None:
        self._absent.discard(stream)
        if stream == DETECTIONS:
            self._judge_detector(stamp, now)
        self._newest[stream] = stamp
        if stamp > self._applied:
            moment = self._moments.setdefault(stamp, MessageSet(stamp))
            moment.messages[stream] = message
            moment.arrivals.setdefault(stream, now)

    def due(self, now: float, *, flush: bool = False) -> list[Step]:
        """The steps that need not wait any longer."""
        steps = []
        stamps = sorted(self._moments)
        images = [each.messages.get(IMAGE) for each in self._moments.values()]
        largest = max((getattr(image, "nbytes", 0) for image in images), default=0)
        room = min(max(int(MAX_BYTES / max(largest, 1)), MIN_QUEUE), QUEUE_SIZE)
        self.waiting = False
        for index, stamp in enumerate(stamps):
            moment = self._moments[stamp]
            patient = not flush and len(stamps) - index <= room
            if DETECTIONS in moment.messages:
                self.waiting = patient and self._awaits_companions(moment, now)
            elif self._can_carry(moment, now):
                self.waiting = patient and self._awaits_detections(moment, now)
            else:
                continue
            if patient and not self.waiting:
                waited = now - max(moment.arrivals.values())
                self.waiting = waited < self.max_wait and self._is_early(moment)
            if self.waiting:
                break
            steps.append(self._step(moment))
        kept = [stamp for stamp in stamps[-room:] if stamp > self._applied]
        self._moments = {stamp: self._moments[stamp] for stamp in kept}
        return steps

    def _step(self, moment: MessageSet) -> Step:
        # A copy, because a carried moment stays here and may yet get its detections.
        taken = MessageSet(moment.stamp, dict(moment.messages), dict(moment.arrivals))
        step = Step(taken, moment.stamp > self._published, self._restart)
        self._published, self._restart = max(self._published, moment.stamp), False
        if DETECTIONS in moment.messages:
            self._applied = moment.stamp
        return step

    def _can_carry(self, moment: MessageSet, now: float) -> bool:
        alive = now - self._detector_heard < TIMEOUT_SECONDS
        return alive and IMAGE in moment.messages and moment.stamp > self._published

    def _awaits_detections(self, moment: MessageSet, now: float) -> bool:
        skipped = self._newest[DETECTIONS] > moment.stamp
        uneven = min(map(self._overtaken.count, (True, False))) >= OVERTAKEN_ANSWERS
        if uneven and now - moment.arrivals[IMAGE] > BRIEF_SECONDS:
            return False
        return not (skipped or sum(self._slow) >= SLOW_ANSWERS or self._is_overdue(moment, now))

    def _is_overdue(self, moment: MessageSet, now: float) -> bool:
        alone = self._newest[IMAGE] == moment.stamp
        return now - moment.arrivals[IMAGE] >= max(self.max_wait, LONE_FRAME_SECONDS * alone)

    def _awaits_companions(self, moment: MessageSet, now: float) -> bool:
        missing = {
            stream
            for stream in (IMAGE, EVIDENCE, EMBEDDINGS)
            if self._newest[stream] < moment.stamp
            and stream not in self._absent
            and self._has_publisher(stream)
        }
        if now - moment.arrivals[DETECTIONS] < self.max_wait:
            return bool(missing)
        self._absent |= missing
        return False

    def _judge_detector(self, stamp: int, now: float) -> None:
        if now - self._detector_heard >= TIMEOUT_SECONDS:
            self._slow.clear()
            self._overtaken.clear()
        self._detector_heard = now
        self._overtaken.append(self._newest[IMAGE] > stamp)
        frames = [each for each in self._moments.values() if IMAGE in each.messages]
        self._slow.append(
            any(
                self._is_overdue(frame, now)
                if frame.stamp == stamp
                else self._newest[DETECTIONS] < frame.stamp < stamp
                for frame in frames
            )
        )
