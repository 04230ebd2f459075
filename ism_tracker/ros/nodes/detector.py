"""`detector`: `image` in; `detections`, their evidence and their masks out."""

import logging
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, LabelInfo, VisionClass, VisionInfo

from ism_tracker import Detector
from ism_tracker.ros.messages import BoxMessages, evidence_message, image_message, pixels_of
from ism_tracker.ros.parameters import NodeParameters, load_model, location_of
from ism_tracker.ros.positions import Locator
from ism_tracker.ros.stage import Stage
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.nodes import ModelSettings, NodeSettings, PoseSettings
from ism_tracker.types.arrays import Array
from ism_tracker.types.detections import Detection, instance_image
from ism_tracker.types.errors import IsmError

logger = logging.getLogger(__name__)

NO_MODEL = "there is no model: set the parameter 'model', or show the teacher node an example"


class DetectorNode(Stage):
    """Answers the newest frame, with or without detections, under the frame's own header."""

    GROUPS = (ModelSettings, DetectorSettings, PoseSettings, NodeSettings)

    def __init__(self) -> None:
        super().__init__("detector")
        self._detections = self.output(Detection2DArray, "detections")
        self._evidence = self.output(PointCloud2, "evidence")
        self._masks = self.output(Image, "masks")
        self._label_info = self.output(LabelInfo, "label_info", latched=True)
        self._vision_info = self.output(VisionInfo, "vision_info", latched=True)
        self._detector: Detector | None = None
        self._messages = BoxMessages()
        self._version = 0
        self._fault = NO_MODEL
        self._locator = Locator(self)
        self.watch(self._on_image)
        try:
            self.configure(self.params, ["model"])
        except (IsmError, OSError) as error:
            self._fault = str(error)
        if self._fault:
            logger.error("%s", self._fault)
        self.start()

    def fault(self) -> str:
        return self._fault

    def configure(self, params: NodeParameters, names: Collection[str]) -> None:
        path, settings = params[ModelSettings].model, params[DetectorSettings]
        if "model" in names and not path:
            raise IsmError(NO_MODEL)
        if "model" in names:
            model = load_model(path)
        elif self._detector is not None and settings != self._detector.settings:
            model = self._detector.model
        else:
            return
        # A new detector, so that the frame under way is finished by the old one.
        self._detector, self._fault = Detector(model, **vars(settings)), ""
        header = Header(stamp=self.get_clock().now().to_msg())
        classes = [VisionClass(class_id=n, class_name=name) for n, name in enumerate(model.labels)]
        self._label_info.publish(
            LabelInfo(header=header, class_map=classes, threshold=settings.min_score)
        )
        if "model" in names:
            self._version += 1
            info = VisionInfo(header=header, database_version=self._version)
            info.database_location = location_of(path)
            info.method = f"ism_tracker implicit shape model ({model.features})"
            self._vision_info.publish(info)
            logger.info("looking for %s, with %s", ", ".join(model.labels), path)

    def _on_image(self, message: Any) -> None:
        if self._detector is None:
            logger.error("%s", self._fault)
        elif not self.paused:
            self.answer_soon(self._answer, message, self._detector)

    def _answer(self, message: Any, detector: Detector) -> None:
        image, header, labels = pixels_of(message), message.header, detector.model.labels
        evidence = self._evidence.get_subscription_count() > 0
        masks = self._masks.get_subscription_count() > 0
        if masks and not detector.model.has_masks:
            logger.warning("masks are asked for, but the model was taught without any")
            masks = False
        found = detector.detect(image, weak=evidence, masks=masks)
        confident = [each for each in found if each.confident]
        answer = self._messages.make(header, confident)
        self._locator.place(answer)
        if evidence:
            self._evidence.publish(evidence_message(header, found, labels))
        self._detections.publish(answer)
        if masks:
            self._masks.publish(image_message(header, _label_image(confident, labels, image)))


def _label_image(detections: Sequence[Detection], labels: Sequence[str], image: Array) -> Array:
    """Each pixel's `class_id`. The type's highest value means none, as `LabelInfo` has it."""
    kind = np.uint8 if len(labels) < 255 else np.uint16
    classes = [labels.index(found.label) for found in detections] + [np.iinfo(kind).max]
    return np.array(classes, kind)[instance_image(detections, image.shape[1], image.shape[0])]
