"""What all nodes have in common: parameters, publishers, timers and the log."""

import logging
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, ClassVar

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile

from ism_tracker.ros import parameters
from ism_tracker.ros.inputs import QUEUE
from ism_tracker.settings.nodes import NODES

THROTTLE_SECONDS = 5.0
MAX_WARNINGS = 5
"""How many different warnings and errors pass in `THROTTLE_SECONDS`."""
DRAIN_SECONDS = 1.5

_ACTIVE_LOG: ContextVar["RosLog"] = ContextVar("log")


class RosLog(logging.Handler):
    """Logs through a node. A warning that every frame repeats is given once in a while."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()
        self._said: dict[str, float] = {}
        package = logging.getLogger("ism_tracker")
        package.setLevel(logging.INFO)
        package.addHandler(self)

    def attach(self) -> None:
        """Take what this thread logs from now on. The nodes of one process take turns."""
        _ACTIVE_LOG.set(self)

    def emit(self, record: logging.LogRecord) -> None:
        if not rclpy.ok() or _ACTIVE_LOG.get(self) is not self:
            return
        text = record.getMessage()
        # rclpy ties each line of source to one severity.
        if record.levelno < logging.WARNING:
            self._logger.info(text)
        elif self._is_news(text):
            if record.levelno < logging.ERROR:
                self._logger.warning(text)
            else:
                self._logger.error(text)

    def _is_news(self, text: str) -> bool:
        now = time.monotonic()
        self._said = {
            said: then for said, then in self._said.items() if now - then < THROTTLE_SECONDS
        }
        if text in self._said or len(self._said) >= MAX_WARNINGS:
            return False
        self._said[text] = now
        return True


class BaseNode(Node):
    """A node with the parameters that `settings.nodes.NODES` lists for it.

    Args:
        overrides: values that take precedence over the command line's and the parameter files'.

    Attributes:
        params: the parameters' values.
        outcome: None until the process is to end; then "", or what went wrong.
    """

    LIVE: ClassVar[bool] = False

    def __init__(self, name: str, overrides: Mapping[str, Any]) -> None:
        given = [Parameter(key, value=value) for key, value in overrides.items()]
        super().__init__(name, parameter_overrides=given)
        self.log = RosLog(self)
        self.log.attach()
        self.outcome: str | None = None
        self.params = parameters.declare(self, NODES[name], live=self.LIVE)

    def feed_watchdog(self) -> None:
        """Say that the executor is alive, if this node has a watchdog."""

    def output(self, kind: type, topic: str, *, latched: bool = False, depth: int = QUEUE) -> Any:
        """A reliable publisher. A latched one keeps its last message for late subscribers."""
        qos = QoSProfile(depth=depth)
        if latched:
            qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        # The executor pays for each event handler on every message that it takes.
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return self.create_publisher(kind, topic, qos, event_callbacks=events)

    def every(self, seconds: float, callback: Callable[[], object]) -> Any:
        """A timer that also runs while simulated time stands still."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def finish(self, failure: str) -> None:
        """End the process, and so its launch, once the last frames have had their answers."""

        def end() -> None:
            self.outcome = failure

        self.every(DRAIN_SECONDS, end)
