"""Subscriptions that adapt to whoever publishes, and a cache of their last messages."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# The module that defines it has another name in Humble than in Jazzy.
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import CompressedImage, Image

from ism_tracker.ros.messages import stamp_of
from ism_tracker.settings.nodes import NodeSettings

logger = logging.getLogger(__name__)

QUEUE = 10
SILENCE_SECONDS = 4.0
COMPRESSED = "/compressed"


class Input:
    """A subscription whose reliability matches its publishers', also those that come later.

    A reliable subscriber hears nothing from a best-effort publisher, and a best-effort one loses
    most large images from a reliable publisher, so neither will do for both.

    Args:
        essential: its silence is worth a warning.
        latched: also take what was published before, if the publishers keep it.

    Attributes:
        wanted: says whether to be subscribed at all, as of the next `refresh`.
        offered: how many publishers it had at the last `refresh`.
    """

    def __init__(
        self,
        node: Node,
        name: str,
        kind: type,
        callback: Callable[[Any], None],
        *,
        essential: bool = False,
        latched: bool = False,
    ) -> None:
        self._node, self._kind, self._callback = node, kind, callback
        self._essential, self._latched = essential, latched
        self._name = name
        self._topic: str = node.resolve_topic_name(name)
        self.wanted: Callable[[], bool] = lambda: True
        self.offered = 0
        self._subscription: Any = None
        self._terms: tuple[str, type, ReliabilityPolicy, DurabilityPolicy] | None = None
        self._settings = NodeSettings()
        self._content_until = math.inf
        self._warned = False

    @property
    def source(self) -> str:
        """The topic that it is subscribed to; empty while it is not wanted."""
        return self._terms[0] if self._terms else ""

    @property
    def silence(self) -> str:
        """What to tell the user if an essential topic has gone quiet; otherwise empty."""
        if not self._essential or time.monotonic() < self._content_until:
            return ""
        topic = self.source
        if self.offered:
            return f"no message on {topic} for some seconds, though it has a publisher"
        return f"no message on {topic}: nobody publishes it. Remap '{self._name}' if it is misnamed"

    def has_publisher(self) -> bool:
        """Whether it is wanted, and has a publisher at this moment."""
        return bool(self.source and self._node.count_publishers(self.source))

    def refresh(self, settings: NodeSettings) -> None:
        """Look at the publishers, and subscribe anew if they call for it."""
        self._settings = settings
        if not self.wanted():
            self._unsubscribe()
            self.offered, self._content_until = 0, math.inf
            return
        if self._terms is None:
            self._content_until = time.monotonic() + SILENCE_SECONDS
        topic, kind, publishers = self._look()
        self.offered = len(publishers)
        if publishers or self._terms is None or self._terms[:2] != (topic, kind):
            self._subscribe(topic, kind, *self._policies([p.qos_profile for p in publishers]))
        silence = self.silence
        if silence and not self._warned:
            logger.warning("%s", silence)
        self._warned = bool(silence)

    def _look(self) -> tuple[str, type, Sequence[Any]]:
        """The topic to read, its type and its publishers."""
        return self._topic, self._kind, self._node.get_publishers_info_by_topic(self._topic)

    def _policies(self, offers: Sequence[QoSProfile]) -> tuple[ReliabilityPolicy, DurabilityPolicy]:
        reliable = {
            "auto": all(offer.reliability != ReliabilityPolicy.BEST_EFFORT for offer in offers),
            "reliable": True,
            "best_effort": False,
        }[self._settings.reliability]
        kept = self._latched and {offer.durability for offer in offers} == {
            DurabilityPolicy.TRANSIENT_LOCAL
        }
        return (
            ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
            DurabilityPolicy.TRANSIENT_LOCAL if kept else DurabilityPolicy.VOLATILE,
        )

    def _subscribe(
        self, topic: str, kind: type, reliability: ReliabilityPolicy, durability: DurabilityPolicy
    ) -> None:
        if self._terms == (topic, kind, reliability, durability):
            return
        self._unsubscribe()
        self._terms = topic, kind, reliability, durability
        events = SubscriptionEventCallbacks(
            incompatible_qos=self._on_mismatch if self._essential else None,
            use_default_callbacks=False,
        )
        qos = QoSProfile(depth=QUEUE, reliability=reliability, durability=durability)
        self._subscription = self._node.create_subscription(
            kind, topic, self._on_message, qos, event_callbacks=events
        )

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._terms = None

    def _on_mismatch(self, _event: Any) -> None:
        """A best-effort publisher has come. Waiting for the next refresh would lose frames."""
        if self._terms is not None and self._settings.reliability == "auto":
            topic, kind, _, durability = self._terms
            self._subscribe(topic, kind, ReliabilityPolicy.BEST_EFFORT, durability)

    def _on_message(self, message: Any) -> None:
        # A latched topic need only be said once.
        self._content_until = math.inf if self._latched else time.monotonic() + SILENCE_SECONDS
        self._callback(message)


class CameraInput(Input):
    """`image`, as `Image` or as `CompressedImage`, whichever is there."""

    def __init__(
        self, node: Node, callback: Callable[[Any], None], *, essential: bool = True
    ) -> None:
        super().__init__(node, "image", Image, callback, essential=essential)

    def _look(self) -> tuple[str, type, Sequence[Any]]:
        # The suffix goes on the resolved name, or a remapping would be lost.
        raw, packed = self._topic, self._topic.removesuffix(COMPRESSED) + COMPRESSED
        topics = {"auto": (raw, packed), "raw": (raw,), "compressed": (packed,)}
        candidates = topics[self._settings.transport]
        for topic in candidates:
            if publishers := self._node.get_publishers_info_by_topic(topic):
                is_packed = publishers[0].topic_type.endswith("/CompressedImage")
                return topic, CompressedImage if is_packed else Image, publishers
        if self._terms is not None and self._terms[0] in candidates:
            return self._terms[0], self._terms[1], []
        return candidates[0], CompressedImage if candidates[0] == packed else Image, []


CACHE_SIZE = 32


class MessageCache:
    """Messages in order of arrival, which holds even when time goes back. Safe across threads."""

    def __init__(self) -> None:
        self._messages: deque[tuple[int, Any]] = deque(maxlen=CACHE_SIZE)

    def add(self, message: Any) -> None:
        self._messages.append((stamp_of(message), message))

    @property
    def newest(self) -> Any:
        """The last to arrive, or None."""
        messages = self._messages.copy()
        return messages[-1][1] if messages else None

    def between(self, first: Any, last: Any) -> list[Any]:
        """Those whose stamps lie after one message's and before another's."""
        start, end = stamp_of(first), stamp_of(last)
        return [message for stamp, message in self._messages.copy() if start < stamp < end]

    def at(self, stamp: int, tolerance: int = 0) -> Any:
        """The one nearest to a stamp, or None if none is within so many nanoseconds of it."""
        distance, message = min(
            ((abs(known - stamp), message) for known, message in reversed(self._messages.copy())),
            key=lambda pair: pair[0],
            default=(0, None),
        )
        return message if distance <= tolerance else None
