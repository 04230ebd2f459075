"""A readiness gate: it holds a recording back until the nodes would not miss its first frame."""

import logging
import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.qos import ReliabilityPolicy

from ism_tracker.ros.base import BaseNode
from ism_tracker.ros.inputs import COMPRESSED, QUEUE
from ism_tracker.ros.parameters import NO_MODEL
from ism_tracker.ros.stage import PUBLISHERS, SUBSCRIBERS

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
SETTLE_SECONDS = 0.5
"""One end of a connection may hear of it a little before the other."""
PATIENCE_SECONDS = 15.0
RECORDER = "rosbag2_recorder"
REPORTING = {"detector", "tracker", "follower", "teacher"}


class ReadinessGate:
    """Opens once the nodes of these names are connected to `image`; with no names, any one node.

    The recorder counts once it subscribes to a topic of results. That this node sees them all is
    not enough: on a busy machine two others may take seconds longer to find each other. So ours
    must also report as many connections as can be seen from here.
    """

    def __init__(self, node: BaseNode, names: str) -> None:
        self._node, self._names = node, set(names.split())
        self._image = node.resolve_topic_name("image")
        self._results = [node.resolve_topic_name(t) for t in ("detections", "tracks", "followed")]
        self._reports: dict[str, Any] = {}
        self._subscription = node.create_subscription(
            DiagnosticArray, "/diagnostics", self._on_report, QUEUE
        )
        self._last_absence = self._last_gap = self._last_hint = time.monotonic()

    def is_open(self) -> bool:
        """Ask every `POLL_SECONDS`, until it is true. An awaited node's fault ends this one."""
        now = time.monotonic()
        for name in self._names & self._reports.keys():
            status = self._reports[name]
            if status.level == DiagnosticStatus.ERROR and status.message != NO_MODEL:
                self._node.outcome = f"the {name} cannot work: {status.message}"
                return False
        images = self._image, self._image + COMPRESSED
        present = {name for topic in images for name in self._listeners(topic)}
        # The nodes of one process share a subscription, so the others are known by their reports.
        keys = {f"{PUBLISHERS} {topic}" for topic in images}
        present |= {
            name
            for name, status in self._reports.items()
            if present and any(pair.key in keys and pair.value != "0" for pair in status.values)
        }
        recording = any(RECORDER in self._listeners(topic) for topic in self._results)
        missing = self._names - present - ({RECORDER} if recording else set())
        if missing or not present:
            self._last_absence = self._last_gap = now
            if now - self._last_hint > PATIENCE_SECONDS:
                self._last_hint = now
                names = ", ".join(sorted(missing)) or "a listener"
                logger.warning("%s is held back until these are ready: %s", self._image, names)
        # The wait is bounded, since a node that has died, or is out of reach, never connects.
        elif now - self._last_absence < PATIENCE_SECONDS and not all(
            map(self._is_connected, (self._names or present) & REPORTING)
        ):
            self._last_gap = now
        if now - self._last_gap < SETTLE_SECONDS:
            return False
        self._node.destroy_subscription(self._subscription)
        return True

    def _on_report(self, report: DiagnosticArray) -> None:
        for status in report.status:
            namespace, _, name = status.name.rpartition("/")
            if namespace == self._node.get_namespace().rstrip("/") and name in REPORTING:
                self._reports[name] = status

    def _is_connected(self, name: str) -> bool:
        values = self._reports[name].values if name in self._reports else ()
        count = {PUBLISHERS: self._node.count_publishers, SUBSCRIBERS: self._node.count_subscribers}
        ends = [(*pair.key.split(" "), pair.value) for pair in values if " /" in pair.key]
        return bool(ends) and all(int(known) >= count[end](topic) for end, topic, known in ends)

    def _listeners(self, topic: str) -> set[str]:
        """The nodes whose subscription agrees with a publisher in type and in reliability."""
        publishers = self._node.get_publishers_info_by_topic(topic)
        return {
            listener.node_name
            for listener in self._node.get_subscriptions_info_by_topic(topic)
            for publisher in publishers
            if listener.topic_type == publisher.topic_type
            and (
                publisher.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT
                or listener.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
            )
        }
