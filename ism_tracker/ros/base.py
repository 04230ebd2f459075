"""What all nodes have in common."""

from collections.abc import Callable
from typing import Any, ClassVar

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile

from ism_tracker.ros import parameters
from ism_tracker.ros.inputs import QUEUE
from ism_tracker.ros.logs import RosLog
from ism_tracker.settings.declaration import Settings

DRAIN_SECONDS = 1.5


class BaseNode(Node):
    """A node with the parameters of its `GROUPS`, which logs for the whole package.

    Attributes:
        chosen: the parameters' values.
        outcome: None until the process is to end; then "", or what went wrong.
    """

    GROUPS: ClassVar[tuple[type[Settings], ...]]
    LIVE: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        super().__init__(name)
        RosLog(self)
        self.outcome: str | None = None
        self.chosen = parameters.declare(self, self.GROUPS, live=self.LIVE)

    def output(self, kind: type, topic: str, *, latched: bool = False) -> Any:
        """A reliable publisher. A latched one keeps its last message for late subscribers."""
        qos = QoSProfile(depth=QUEUE)
        if latched:
            qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        # The executor pays for each event handler on every message that it takes.
        events = PublisherEventCallbacks(use_default_callbacks=False)
        return self.create_publisher(kind, topic, qos, event_callbacks=events)

    def every(self, seconds: float, callback: Callable[[], None]) -> Any:
        """A timer that also runs while simulated time stands still."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def finish(self, failure: str) -> None:
        """End the process, and so its launch, once the last frames have had their answers."""

        def end() -> None:
            self.outcome = failure

        self.every(DRAIN_SECONDS, end)
