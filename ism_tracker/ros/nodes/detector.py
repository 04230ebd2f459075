"""`detector`: `image` in; `detections`, their evidence and their masks out."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, LabelInfo, VisionClass, VisionInfo

from ism_tracker import Detector, Model, VideoDetector
from ism_tracker.api.teaching_process import load_model
from ism_tracker.ros.inputs import SHORT_QUEUE
from ism_tracker.ros.messages import (
    SECOND,
    BoxMessages,
    ImageFrame,
    embeddings_message,
    evidence_message,
    image_message,
    stamp_of,
)
from ism_tracker.ros.parameters import NO_MODEL, NodeParameters, location_of
from ism_tracker.ros.positions import Locator
from ism_tracker.ros.stage import Stage
from ism_tracker.ros.state import SavedState
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.nodes import ModelSettings
from ism_tracker.types.arrays import Array
from ism_tracker.types.detections import Detection, instance_image
from ism_tracker.types.errors import IsmError

logger = logging.getLogger(__name__)

MAX_HISTORY = 100


class DetectorNode(Stage):
    """Answers the newest frame, with or without detections, under the frame's own header.

    It keeps a history of the models that it was given while it ran. The last is what a respawn
    resumes, and what a launch without a model starts from.
    """

    def __init__(self, overrides: Mapping[str, Any]) -> None:
        super().__init__("detector", overrides)
        self._detections = self.output(Detection2DArray, "detections")
        self._evidence = self.output(PointCloud2, "evidence")
        self._embeddings: Any = None
        self._masks = self.output(Image, "masks", depth=SHORT_QUEUE)
        self._label_info = self.output(LabelInfo, "label_info", latched=True)
        self._vision_info = self.output(VisionInfo, "vision_info", latched=True)
        self._detector: VideoDetector | None = None
        self._messages = BoxMessages()
        self._locator = Locator(self)
        self._saved = SavedState(self.get_fully_qualified_name(), history=[], version=0)
        self._path, self._fault, self._version = "", NO_MODEL, 0
        self.watch(self._on_image)
        self.serve("~/undo", self._undo)
        self._resume()
        self.start()

    def fault(self) -> str:
        return self._fault

    def configure(self, params: NodeParameters, names: Collection[str]) -> None:
        settings = params[DetectorSettings]
        if "model" in names:
            before, path = self._path, location_of(params[ModelSettings].model)
            model = load_model(path) if path else None
            self._saved.save(history=self._history_with(before, path), version=self._version + 1)
            self._take_up(model, path, settings)
        elif self._detector is not None and settings != self._detector.detector.settings:
            self._detect_with(self._detector.detector.model, settings)

    def _resume(self) -> None:
        path, history = self.params[ModelSettings].model, self._saved["history"]
        if history and (self._saved.respawned or not path):
            path, self._version = str(history[-1]), self._saved["version"] - 1
            self.set_parameters([Parameter("model", value=path)])
            self.params = self.params.changed({"model": path})
        path, settings = location_of(path), self.params[DetectorSettings]
        try:
            self._take_up(load_model(path) if path else None, path, settings)
        except (IsmError, OSError) as error:
            self._take_up(None, path, settings)
            self._fault = str(error)
        if self._fault:
            logger.error("%s", self._fault)

    def _history_with(self, before: str, path: str) -> list[str]:
        """The history after a change of model."""
        history = self._saved["history"]
        history = history if history[-1:] == [before] else [*history, before]
        return history if path == before else [*history, path][-MAX_HISTORY:]

    def _undo(self) -> str:
        history = self._saved["history"]
        if len(history) < 2 or history[-1] != self._path:
            raise IsmError("there is no teaching to undo")
        (result,) = self.set_parameters([Parameter("model", value=str(history[-2]))])
        if not result.successful:
            raise IsmError(result.reason)
        self._saved.save(history=history[:-1])
        return f"back to {self._path or 'no model'}"

    def _take_up(self, model: Model | None, path: str, settings: DetectorSettings) -> None:
        self._detect_with(model, settings)
        self._path, self._fault = path, "" if model else NO_MODEL
        self._version += bool(model or self._version)
        info = VisionInfo(header=self._header(), database_version=self._version)
        if model:
            info.database_location = path
            info.method = f"ism_tracker implicit shape model ({model.features})"
            logger.info("looking for %s, with %s", ", ".join(model.labels), path)
        self._vision_info.publish(info)

    def _detect_with(self, model: Model | None, settings: DetectorSettings) -> None:
        # A new detector, so that the frame under way is finished by the old one.
        self._detector = VideoDetector(Detector(model, **vars(settings))) if model else None
        labels = model.labels if model else ()
        classes = [VisionClass(class_id=n, class_name=name) for n, name in enumerate(labels)]
        self._label_info.publish(
            LabelInfo(header=self._header(), class_map=classes, threshold=settings.min_score)
        )

    def _header(self) -> Header:
        return Header(stamp=self.get_clock().now().to_msg())

    def _on_image(self, message: ImageFrame) -> None:
        if self._detector is None:
            logger.error("%s", self._fault)
        elif not self.paused:
            self.answer_soon(self._answer, message, self._detector)

    def _answer(self, message: ImageFrame, video: VideoDetector) -> None:
        image, header, model = message.pixels, message.header, video.detector.model
        labels = model.labels
        evidence = self._evidence.get_subscription_count() > 0
        masks = self._masks.get_subscription_count() > 0
        if masks and not model.has_masks:
            logger.warning("masks are asked for, but the model was taught without any")
            masks = False
        found = video.detect(image, stamp_of(message) / SECOND, weak=evidence, masks=masks)
        confident = [each for each in found if each.confident]
        answer = self._messages.make(header, confident)
        self._locator.place(answer, image)
        if evidence:
            self._publish_embeddings(header, found)
            self._evidence.publish(evidence_message(header, found, labels))
        self._detections.publish(answer)
        if masks:
            self._masks.publish(image_message(header, _label_image(confident, labels, image)))

    def _publish_embeddings(self, header: Header, found: Sequence[Detection]) -> None:
        # The topic appears with the first embedding, so that no tracker waits for it in vain.
        if self._embeddings is None and any(each.embedding is not None for each in found):
            self._embeddings = self.output(PointCloud2, "embeddings")
        if self._embeddings is not None:
            self._embeddings.publish(embeddings_message(header, found))


def _label_image(detections: Sequence[Detection], labels: Sequence[str], image: Array) -> Array:
    """Each pixel's `class_id`. The type's highest value means none, as `LabelInfo` has it."""
    kind = np.uint8 if len(labels) < 255 else np.uint16
    classes = [labels.index(found.label) for found in detections] + [np.iinfo(kind).max]
    return np.array(classes, kind)[instance_image(detections, image.shape[1], image.shape[0])]
