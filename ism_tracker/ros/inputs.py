"""Subscriptions that adapt to whoever publishes, and a cache of their last messages."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message

# The module that defines it has another name in Humble than in Jazzy.
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import CompressedImage, Image

from ism_tracker.ros.messages import ImageReader, stamp_of
from ism_tracker.settings.nodes import NodeSettings

logger = logging.getLogger(__name__)

QUEUE, SHORT_QUEUE = 10, 2
CACHE_SIZE = 32
MAX_BYTES = 64e6
"""Of a subscription's queue, and of a cache. Either holds `SHORT_QUEUE` messages of any size."""
SILENCE_SECONDS = 4.0
RETRY_SECONDS = 1.5, 16.0
"""The first and the longest wait before a silent publisher is tried through a new subscription."""
LEAD, REST_SECONDS = 15, 25.0
"""A subscription that its spare leads by so many messages is stuck, and is ended for so long:
Fast DDS gives a dead reader up after 20 s."""
COMPRESSED, COMPRESSED_DEPTH = "/compressed", "/compressedDepth"


class _Terms(NamedTuple):
    topic: str
    kind: type
    reliable: bool
    latched: bool


class _Subscription:
    """Known to its callback before rclpy has made it."""

    handle: Any


class _Reader:
    """One subscription. The nodes of a process share that of an image topic.

    It takes serialised messages. Fast DDS can leave an unreadable sample in a reader that has
    replaced a killed one, and its ordinary `take` then tries that sample for ever, holding the GIL.
    """

    def __init__(self, node: Node, terms: _Terms, essential: bool) -> None:
        self._node, self.terms, self._essential = node, terms, essential
        self.inputs: list[Input] = []
        self._images = ImageReader(terms.kind) if terms.kind in (Image, CompressedImage) else None
        self._depth = QUEUE
        self._main: _Subscription | None = None
        self._spare: _Subscription | None = None
        self._recent: deque[bytes] = deque(maxlen=CACHE_SIZE)
        self._lead, self._resting_until = 0, 0.0
        self._tried, self._wait = time.monotonic(), RETRY_SECONDS[0]
        self._renew()

    def heal(self) -> None:
        """Call this each second while there is a publisher.

        A best-effort spare joins a silent reliable subscription. If silence lasts, it is renewed.
        """
        now = time.monotonic()
        if self._main is None and now > self._resting_until:
            self._renew()
        if now - self._tried > self._wait:
            self._tried, self._wait = now, min(2 * self._wait, RETRY_SECONDS[1])
            if self._spare is None and self.terms.reliable:
                self._spare, self._lead = self._subscribe(reliable=False), 0
            else:
                self._renew()

    def expect(self) -> None:
        """Count silence from now."""
        self._tried, self._wait = time.monotonic(), RETRY_SECONDS[0]

    def close(self) -> None:
        self._main, self._spare = self._destroy(self._main), self._destroy(self._spare)

    def _renew(self) -> None:
        self._destroy(self._main)
        self._main, self._lead = self._subscribe(self.terms.reliable), 0

    def _destroy(self, subscription: _Subscription | None) -> Any:
        if subscription is not None:
            self._node.destroy_subscription(subscription.handle)

    def _subscribe(self, reliable: bool) -> _Subscription:
        qos, made = QoSProfile(depth=self._depth), _Subscription()
        if not reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if self.terms.latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        events = SubscriptionEventCallbacks(
            incompatible_qos=self._on_mismatch if self._essential or self._images else None,
            use_default_callbacks=False,
        )
        made.handle = self._node.create_subscription(
            self.terms.kind,
            self.terms.topic,
            lambda data: self._take(made, data),
            qos,
            event_callbacks=events,
            raw=True,
        )
        return made

    def _is_new(self, source: _Subscription, data: bytes) -> bool:
        """Choose between the two subscriptions, and pass over what the other has given."""
        stamp = data[:12]  # Each stream's messages begin with their header.
        if source is self._main:
            self._spare = self._destroy(self._spare)
            is_new = stamp not in self._recent
            if is_new:
                self._recent.clear()
            return is_new
        if source is not self._spare:
            return False
        self._recent.append(stamp)
        self._lead += 1
        if self._main and self._lead >= LEAD:
            # Its calls for repairs can crowd out all new frames, for every subscriber.
            self._main, self._resting_until = (
                self._destroy(self._main),
                time.monotonic() + REST_SECONDS,
            )
        return True

    def _on_mismatch(self, _event: Any) -> None:
        for each in self.inputs[:]:
            each.on_mismatch()

    def _take(self, source: _Subscription, data: bytes) -> None:
        if not data or not self._is_new(source, data):
            return
        self.expect()
        try:
            read = self._images.read if self._images else self._deserialize
            message = read(data)
        except Exception as error:
            logger.error("a message on %s is damaged: %r", self.terms.topic, error)
            return
        # Beside its queue, Fast DDS holds the sample that is arriving.
        depth = max(int(MAX_BYTES / len(data)) - 1, SHORT_QUEUE if self.terms.reliable else 1)
        if depth < self._depth:
            self._depth = depth
            self.close()
            self._renew()
        for each in self.inputs[:]:
            each.deliver(message)

    def _deserialize(self, data: bytes) -> Any:
        return deserialize_message(data, self.terms.kind)


_image_readers: dict[_Terms, _Reader] = {}


def leave_cameras() -> None:
    """End this process's image subscriptions, and give the publishers time to hear of it.

    Fast DDS serves a dead reader for 20 s, and opens its port anew for each piece of each frame.
    """
    for reader in _image_readers.values():
        reader.close()
    time.sleep(0.2)


class Input:
    """A subscription whose reliability matches its publishers', also those that come later.

    A reliable subscriber hears nothing from a best-effort publisher, and a best-effort one loses
    most large images from a reliable publisher, so neither will do for both.

    Args:
        kind: an `Image` arrives as an `ImageFrame`.
        essential: its silence is worth a warning.
        steady: its publishers speak all the time, so silence may be a broken connection.
        latched: also take what was published before, if the publishers keep it.
        compressed: the suffix under which the topic may also come as a `CompressedImage`.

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
        steady: bool = False,
        latched: bool = False,
        compressed: str = "",
    ) -> None:
        self._node, self._name, self._kind, self._callback = node, name, kind, callback
        self._essential, self._steady, self._latched = essential, steady, latched
        self._suffix = compressed
        self._topic: str = node.resolve_topic_name(name)
        self.wanted: Callable[[], bool] = lambda: True
        self.offered = 0
        self._reader: _Reader | None = None
        self._settings = NodeSettings()
        self._content_until = math.inf
        self._heard = self._warned = self._ever_heard = False
        self._offered_since = math.inf

    @property
    def source(self) -> str:
        """The topic that it is subscribed to; empty while it is not wanted."""
        return self._reader.terms.topic if self._reader else ""

    @property
    def silence(self) -> str:
        """What to tell the user if an essential topic has gone quiet; otherwise empty."""
        if not self._essential or not self._reader:
            return ""
        topic = self.source
        if time.monotonic() < self._content_until:
            return "" if self._heard else f"waiting for the first message on {topic}"
        if self.offered:
            return f"no message on {topic} for some seconds, though it has a publisher"
        return f"no message on {topic}: nobody publishes it. Remap '{self._name}' if it is misnamed"

    @property
    def deaf_seconds(self) -> float:
        """For how long a camera or an essential stream has had a publisher, if it never spoke."""
        vital = self._steady and (self._essential or self._suffix == COMPRESSED)
        deaf = vital and self.offered and not self._ever_heard
        return max(time.monotonic() - self._offered_since, 0.0) if deaf else 0.0

    def trust(self) -> None:
        """Never suspect the connection, since the publisher is heard on another topic."""
        self._ever_heard = True

    def has_publisher(self) -> bool:
        """Whether it is wanted, and has a publisher at this moment."""
        return bool(self.source and self._node.count_publishers(self.source))

    def refresh(self, settings: NodeSettings) -> None:
        """Look at the publishers, and subscribe anew if they call for it."""
        self._settings = settings
        if not self.wanted():
            self._unsubscribe()
            self.offered, self._heard = 0, False
            return
        if self._reader is None:
            self._content_until = time.monotonic() + SILENCE_SECONDS
        topic, kind, publishers = self._look()
        if not self.offered:
            self._offered_since = time.monotonic()
        self.offered = len(publishers)
        if publishers or self._reader is None or self._reader.terms[:2] != (topic, kind):
            self._subscribe(_Terms(topic, kind, *self._policies(publishers)))
        if self._steady and self._reader:
            self._reader.heal() if publishers else self._reader.expect()
        silence = self.silence if time.monotonic() > self._content_until else ""
        if silence and not self._warned:
            logger.warning("%s", silence)
        self._warned = bool(silence)

    def deliver(self, message: Any) -> None:
        # A latched topic need only be said once.
        self._content_until = math.inf if self._latched else time.monotonic() + SILENCE_SECONDS
        self._heard = self._ever_heard = True
        self._callback(message)

    def on_mismatch(self) -> None:
        """A best-effort publisher has come. Waiting for the next refresh would lose frames."""
        if self._reader is not None and self._settings.reliability != "reliable":
            self._subscribe(self._reader.terms._replace(reliable=False))

    def _look(self) -> tuple[str, type, Sequence[Any]]:
        """The topic to read, its type and its publishers."""
        if not self._suffix:
            return self._topic, self._kind, self._node.get_publishers_info_by_topic(self._topic)
        # The suffix goes on the resolved name, or a remapping would be lost.
        raw, packed = self._topic, self._topic.removesuffix(self._suffix) + self._suffix
        topics = {"auto": (raw, packed), "raw": (raw,), "compressed": (packed,)}
        candidates = topics[self._settings.transport if self._suffix == COMPRESSED else "auto"]
        for topic in candidates:
            if publishers := self._node.get_publishers_info_by_topic(topic):
                is_packed = publishers[0].topic_type.endswith("/CompressedImage")
                return topic, CompressedImage if is_packed else Image, publishers
        if self._reader is not None and self.source in candidates:
            return self.source, self._reader.terms.kind, []
        return candidates[0], CompressedImage if candidates[0] == packed else Image, []

    def _policies(self, publishers: Sequence[Any]) -> tuple[bool, bool]:
        """Whether to be reliable, and whether to be latched."""
        offers = [each.qos_profile for each in publishers]
        offered = all(offer.reliability != ReliabilityPolicy.BEST_EFFORT for offer in offers)
        reliable = {
            "auto": offered,
            "live": offered and self._suffix != COMPRESSED,
            "reliable": True,
            "best_effort": False,
        }[self._settings.reliability]
        kept = {offer.durability for offer in offers} == {DurabilityPolicy.TRANSIENT_LOCAL}
        return reliable, self._latched and kept

    def _subscribe(self, terms: _Terms) -> None:
        if self._reader is not None and self._reader.terms == terms:
            return
        self._unsubscribe()
        self._reader = _image_readers.get(terms) or _Reader(self._node, terms, self._essential)
        self._reader.inputs.append(self)
        if self._suffix:
            _image_readers[terms] = self._reader

    def _unsubscribe(self) -> None:
        reader, self._reader = self._reader, None
        if reader is not None:
            reader.inputs.remove(self)
            if not reader.inputs:
                reader.close()
                _image_readers.pop(reader.terms, None)


class MessageCache:
    """Messages in order of arrival, which holds even when time goes back. Safe across threads."""

    def __init__(self) -> None:
        self._messages: deque[tuple[int, Any]] = deque(maxlen=CACHE_SIZE)

    def add(self, message: Any) -> None:
        self._messages.append((stamp_of(message), message))
        sizes = [getattr(each, "nbytes", 0) for _, each in self._messages]
        while len(sizes) > SHORT_QUEUE and sum(sizes) > MAX_BYTES:
            self._messages.popleft()
            del sizes[0]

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
