"""Tells a clock that was set back from a stray stamp, a frozen one, and a second publisher."""

import logging
import math
from collections import deque
from dataclasses import dataclass, field
from typing import Generic, TypeVar

logger = logging.getLogger(__name__)

Item = TypeVar("Item")


class ClockParameters:
    """Set by reasoning about cameras and bags, and not searched. Times are in seconds."""

    jitter = 0.15  # a stamp no further back than this is late, however many follow it
    confirming = 3  # stamps in a row that make another timeline the real one
    patience = 1.0  # for which they must go on, where two timelines have been taking turns
    rivalry = 5.0  # for which that is remembered, and an abandoned timeline is watched for
    healing = 30  # good stamps in a row that clear the fault


PARAMS = ClockParameters()


@dataclass
class _Stream(Generic[Item]):
    """Its newest good stamp, and the run of stamps from another timeline that has followed it."""

    newest: float = -math.inf
    good: int = 0
    run_start: float = 0.0
    run: deque[tuple[float, Item]] = field(default_factory=lambda: deque(maxlen=PARAMS.confirming))


class Clock(Generic[Item]):
    """Admits the stamped items of several streams that share one clock, each stream in order.

    Attributes:
        jumps: how often time has really gone back.
        dropped: how many items were never admitted.
        fault: why items are being dropped, in one line; empty while all is well.
        elsewhen: whether the last item lay far from the present timeline.
    """

    def __init__(self) -> None:
        self.jumps = self.dropped = 0
        self._logged: set[str] = set()
        self.reset()

    def reset(self) -> None:
        """Take any stamp as new."""
        self.fault, self.elsewhen, self._faulty = "", False, ""
        self._streams: dict[str, _Stream[Item]] = {}
        self._now = self._contested = self._abandoned = -math.inf
        self._offset = 0.0

    def admit(self, stream: str, stamp: float, item: Item) -> tuple[bool, list[Item]]:
        """Whether time has now gone back, and the items to act on, oldest first.

        The first items after a jump are held until it is certain, and are then given too.
        """
        own = self._streams.setdefault(stream, _Stream())
        behind, rival = own.newest - stamp, self._is_rival(stamp)
        self.elsewhen = rival or behind > PARAMS.jitter or (behind >= 0 and bool(own.run))
        if self.elsewhen:
            return self._hold(own, stamp, item, rival)
        if behind >= 0:
            self.dropped += 1
            cause = "stamps that go back" if behind else "a frozen stamp"
            self._report(stream, f"{cause} on {stream}", "frames that are not newer are dropped")
            return False, []
        if own.run:
            self.dropped += len(own.run)
            own.run.clear()
            if own.good:
                self._contested = stamp
                cause = f"stray stamps or two publishers on {stream}"
                self._report(
                    stream, cause, f"frames {own.run_start - stamp:+.1f} s off are dropped"
                )
        own.newest, own.good, self._now = stamp, own.good + 1, max(self._now, stamp)
        if stream == self._faulty and own.good >= PARAMS.healing:
            self.fault = ""
        return False, [item]

    def _is_rival(self, stamp: float) -> bool:
        """Whether it continues the timeline that the last jump left."""
        watched = self._now - max(self._abandoned, self._contested) < PARAMS.rivalry
        margin = max(self._offset / 2, PARAMS.jitter)
        return (
            watched
            and self._offset > 0
            and margin < stamp - self._now < self._offset + margin + PARAMS.patience
        )

    def _hold(
        self, own: _Stream[Item], stamp: float, item: Item, rival: bool
    ) -> tuple[bool, list[Item]]:
        if not own.run:
            own.run_start = stamp
        self.dropped += len(own.run) == PARAMS.confirming
        own.run.append((stamp, item))
        contested = rival or self._now - self._contested < PARAMS.rivalry
        if len(own.run) < PARAMS.confirming or (
            contested and 0 <= stamp - own.run_start < PARAMS.patience and stamp > own.run[0][0]
        ):
            return False, []
        if rival:
            # The other publisher is the only one left, and time may go forward freely.
            self._offset, self._abandoned, self._contested = 0.0, -math.inf, -math.inf
            own.newest = self._now = stamp
            self.elsewhen = False
            self.dropped += len(own.run) - 1
            own.run.clear()
            return False, [item]
        return True, self._jump(own.run[0][0], stamp)

    def _jump(self, first: float, stamp: float) -> list[Item]:
        logger.warning("time went back from %.3f to %.3f s; tracks are cleared", self._now, first)
        self.jumps += 1
        held = [(name, *each) for name, stream in self._streams.items() for each in stream.run]
        offset = self._now - first
        self.reset()
        self._offset, self._abandoned = offset, stamp
        due = []
        for name, at, item in sorted(held, key=lambda each: each[1]):
            own = self._streams.setdefault(name, _Stream())
            if own.newest < at <= stamp + PARAMS.jitter:
                own.newest, own.good, self._now = at, 1, at
                due.append(item)
        self.dropped += len(held) - len(due)
        return due

    def _report(self, stream: str, cause: str, effect: str) -> None:
        self.fault, self._faulty = f"{cause}: {effect}", stream
        self._streams[stream].good = 1
        if cause not in self._logged:
            self._logged.add(cause)
            logger.warning(self.fault)
