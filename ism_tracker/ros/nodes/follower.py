"""`follower`: `image` and a `target` in; the one object's box and its state out."""

import logging
from collections.abc import Collection
from functools import partial
from typing import Any

from std_msgs.msg import String
from vision_msgs.msg import Detection2D, Detection2DArray

import ism_tracker
from ism_tracker.api.following import Follower
from ism_tracker.ros.messages import BoxMessages, best_guess, detection_of, has_box, pixels_of
from ism_tracker.ros.parameters import NodeParameters, load_model
from ism_tracker.ros.positions import Locator
from ism_tracker.ros.selection import Selector
from ism_tracker.ros.stage import Stage
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.settings.nodes import ModelSettings, NodeSettings, PoseSettings, TargetSettings
from ism_tracker.types.arrays import Image
from ism_tracker.types.detections import Detection

logger = logging.getLogger(__name__)


class FollowerNode(Stage):
    """Follows what `target` names. Without a model of its own it finds labels in `tracks`."""

    GROUPS = (
        TargetSettings,
        FollowerSettings,
        ModelSettings,
        DetectorSettings,
        PoseSettings,
        NodeSettings,
    )

    def __init__(self) -> None:
        super().__init__("follower")
        self._followed = self.output(Detection2DArray, "followed")
        self._states = self.output(String, "target_state", latched=True)
        self._state = self._track_id = ""
        self._model: Any = None
        # Only the worker touches these two.
        self._follower = Follower(detector=self._tracked)
        self._request: Detection2D | None = None
        self._locator = Locator(self)
        self._selector = Selector(self, self._on_image)
        self.listen("target", Detection2D, lambda it: self.worker.submit(partial(self._aim, it)))
        self.configure(self.params, [])
        self.attempt(lambda: self.configure(self.params, ["model", "label"]))
        self.start()

    def configure(self, params: NodeParameters, names: Collection[str]) -> None:
        path, label = params[ModelSettings].model, params[TargetSettings].label
        model = (load_model(path) if path else None) if "model" in names else self._model
        detector: Any = self._tracked
        if model is not None:
            detector = ism_tracker.Detector(model, **vars(params[DetectorSettings]))
        if "label" in names and label:
            Follower(detector=detector, label=label)  # Refuses a label that the model lacks.
        self._model = model

        def take_up() -> None:
            self._follower.detector, self._follower.settings = detector, params[FollowerSettings]
            if "label" in names:
                self._seek(label)

        self.worker.submit(take_up)

    def reset(self) -> None:
        self.worker.submit(partial(self._seek, ""))

    def _on_image(self, message: Any) -> None:
        if not self.paused:
            self.answer_soon(self._answer, message)

    def _aim(self, request: Detection2D) -> None:
        if has_box(request) or request.id:
            self._request = request
            self._report("searching")
        else:
            self._seek(best_guess(request)[0])

    def _seek(self, label: str) -> None:
        """Look for a kind of object, or with no label, stop following."""
        follower, settings = self._follower, vars(self._follower.settings)
        self._follower = Follower(detector=follower.detector, label=label or None, **settings)
        self._request, self._track_id = None, ""
        self._report(self._follower.state)

    def _tracked(self, _image: Image) -> list[Detection]:
        return [detection_of(track) for track in self._selector.tracked_frame()[0]]

    def _answer(self, message: Any) -> None:
        image = pixels_of(message)
        if self._request is not None:
            self.attempt(partial(self._take_request, message))
        found = None if self._request else self._follower.update(image)
        answer = BoxMessages().make(message.header, [found] if found else [])
        for box in answer.detections:
            box.id = self._track_id
        self._locator.place(answer)
        self._followed.publish(answer)
        self._report("searching" if self._request else self._follower.state)

    def _take_request(self, present: Any) -> None:
        # Taken first, so that one which fails is not tried again, and the old target stays.
        request, self._request = self._request, None
        assert request is not None
        if selection := self._selector.find(request, present):
            self._follower.start(selection.image, selection.box, selection.label)
            self._track_id = request.id
            for image in selection.since:
                self._follower.update(image)
        else:
            self._request = request

    def _report(self, state: str) -> None:
        if state != self._state:
            self._state = state
            self._states.publish(String(data=state))
            logger.info("target: %s", state)
