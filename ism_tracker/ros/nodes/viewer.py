"""`viewer`: the pipeline's topics in; an annotated image and RViz markers out."""

import contextlib
import io
import logging
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image, PointCloud2
from vision_msgs.msg import Detection2DArray, Detection3DArray, LabelInfo
from visualization_msgs.msg import MarkerArray

from ism_tracker.ros.inputs import COMPRESSED, SHORT_QUEUE, MessageCache
from ism_tracker.ros.messages import as_bytes, labels_of, stamp_of
from ism_tracker.ros.stage import Stage
from ism_tracker.ros.visualization import Annotator, MarkerPainter
from ism_tracker.settings.nodes import ViewerSettings

logger = logging.getLogger(__name__)

LAYERS = {
    "tracks": Detection2DArray,
    "followed": Detection2DArray,
    "example_box": Detection2DArray,
    "track_states": PointCloud2,
    "evidence": PointCloud2,
    "masks": Image,
}
MARKED = ("tracks", "followed", "objects")
PATIENCE_SECONDS = 0.5
"""A topic that has owed a message for this long no longer holds the image back."""


class ViewerNode(Stage):
    """Subscribes only to what somebody's picture needs, and so costs nothing unwatched."""

    def __init__(self, overrides: Mapping[str, Any]) -> None:
        super().__init__("viewer", overrides)
        self._images = self.output(Image, "annotated_image", depth=SHORT_QUEUE)
        # The suffix goes on the resolved name, or a remapping would be lost.
        packed = self.resolve_topic_name("annotated_image") + COMPRESSED
        self._jpegs = self.output(CompressedImage, packed, depth=SHORT_QUEUE)
        self._markers = self.output(MarkerArray, "markers")
        self._recent = {topic: MessageCache() for topic in ("image", *LAYERS)}
        self._owing_since: dict[str, float] = {}
        self._drawn: Any = None
        self._annotator = Annotator()
        self._marker_painters = {topic: MarkerPainter(topic) for topic in MARKED}
        self._fault = ""
        try:
            with contextlib.redirect_stderr(io.StringIO()):  # NumPy 2 prints a page about it.
                from cv_bridge import CvBridge
            self._bridge = CvBridge()
            self._bridge.cv2_to_imgmsg(np.zeros((1, 1, 3), np.uint8), "bgr8")
        except Exception as error:  # It is compiled against one NumPy, and breaks under another.
            self._fault = (
                f"cv_bridge does not work with NumPy {np.__version__}, so there is no annotated "
                f"image ({error!r}). Install it, and keep the distribution's NumPy"
            )
            logger.error("%s", self._fault)
        self._layers = {
            topic: self.listen(topic, kind, partial(self._on_layer, topic))
            for topic, kind in LAYERS.items()
        }
        labels = self.listen("label_info", LabelInfo, self._on_labels, latched=True)
        objects = self.listen(
            "objects", Detection3DArray, partial(self._mark, "objects"), latched=True
        )
        camera = self.watch(self._on_image)
        inputs = {**self._layers, "label_info": labels, "objects": objects, "image": camera}
        for topic, each in inputs.items():
            each.wanted = partial(self._needs, topic)
        self.start()

    def fault(self) -> str:
        return self._fault

    def reset(self) -> None:
        self.worker.submit(self._annotator.forget_trails)

    def _needs(self, topic: str) -> bool:
        if self.paused:
            return False
        if topic in MARKED and self._markers.get_subscription_count():
            return True
        settings = self.params[ViewerSettings]
        shown = {"evidence": settings.show_evidence, "masks": settings.show_masks}.get(
            topic, topic != "objects"
        )
        return shown and (self._is_raw_wanted() or self._jpegs.get_subscription_count() > 0)

    def _is_raw_wanted(self) -> bool:
        return not self._fault and self._images.get_subscription_count() > 0

    def _on_labels(self, message: LabelInfo) -> None:
        self._annotator.labels = labels_of(message)

    def _on_image(self, message: Any) -> None:
        self._recent["image"].add(message)
        for topic in LAYERS:
            self._owing_since.setdefault(topic, time.monotonic())
        self._draw_if_ready()

    def _on_layer(self, topic: str, message: Any) -> None:
        self._recent[topic].add(message)
        self._owing_since.pop(topic, None)
        self._mark(topic, message)
        self._draw_if_ready()

    def _mark(self, topic: str, message: Any) -> None:
        if topic in MARKED and self._markers.get_subscription_count():
            markers = self._marker_painters[topic].markers(message)
            if markers.markers:
                self._markers.publish(markers)

    def _draw_if_ready(self) -> None:
        """Draw the newest frame that every live topic has reached."""
        now = time.monotonic()
        newest = [self._recent["image"].newest] + [
            self._recent[topic].newest
            for topic, layer in self._layers.items()
            if layer.offered and now - self._owing_since.get(topic, now) < PATIENCE_SECONDS
        ]
        if not all(newest) or self.paused:
            return
        stamp = min(map(stamp_of, newest))
        found = {topic: recent.at(stamp) for topic, recent in self._recent.items()}
        if found["image"] is not None and found["image"].header is not self._drawn:
            self._drawn = found["image"].header
            self.answer_soon(self._draw, {topic: each for topic, each in found.items() if each})

    def _draw(self, messages: dict[str, Any]) -> None:
        settings, header = self.params[ViewerSettings], messages["image"].header
        image = self._annotator.paint(messages, settings.show_hidden)
        while image.shape[1] > settings.annotated_width and len(image) > 1:
            image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        if self._jpegs.get_subscription_count():
            data = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, settings.jpeg_quality])[1]
            kind = "bgr8; jpeg compressed bgr8"
            self._jpegs.publish(CompressedImage(header=header, format=kind, data=as_bytes(data)))
        if self._is_raw_wanted():
            answer = self._bridge.cv2_to_imgmsg(image, "bgr8")
            answer.header = header
            self._images.publish(answer)
