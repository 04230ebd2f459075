"""What a node tells `/diagnostics`."""

import statistics
import time
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

PUBLISHERS, SUBSCRIBERS = "publishers", "subscribers"
"""With a space and a topic after them, the keys of how many of those a node is connected to."""


class Meter:
    """Counts frames, and times each from its arrival to its answer."""

    def __init__(self) -> None:
        self.dropped = 0
        self._answered = 0
        self._delays: list[float] = []
        self._since = time.monotonic()

    def answered(self, arrival: float) -> None:
        """Note the answer to a frame that arrived at that `time.monotonic()`."""
        self._answered += 1
        self._delays.append(time.monotonic() - arrival)

    def read(self) -> dict[str, object]:
        """Rate and latency since the last call, and the counts since the start."""
        delays, self._delays = self._delays, []
        then, self._since = self._since, time.monotonic()
        return {
            "rate_hz": f"{len(delays) / (self._since - then):.1f}",
            "latency_ms": f"{statistics.fmean(delays or [0]) * 1000:.1f}",
            "max_latency_ms": f"{max(delays, default=0) * 1000:.1f}",
            "answered_frames": self._answered,
            "dropped_frames": self.dropped,
        }


def report_of(
    name: str, level: bytes, message: str, values: Mapping[str, object]
) -> DiagnosticArray:
    """One node's report, without a stamp."""
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    status = DiagnosticStatus(name=name, hardware_id="none", level=level, message=message)
    status.values = pairs
    return DiagnosticArray(status=[status])
