"""`teacher`: one `example` in; a new model file, which the detector takes up at once."""

import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import String
from vision_msgs.msg import Detection2D, Detection2DArray, VisionInfo

import ism_tracker
from ism_tracker.following.collect import ViewCollector
from ism_tracker.ros.messages import BoxMessages, has_box, pixels_of
from ism_tracker.ros.parameters import load_model
from ism_tracker.ros.selection import Selector
from ism_tracker.ros.stage import Stage
from ism_tracker.settings.nodes import NodeSettings, TeacherSettings
from ism_tracker.types.arrays import Image
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError, IsmError
from ism_tracker.types.pictures import Picture

logger = logging.getLogger(__name__)

ANSWER_SECONDS = 30.0
"""How long the detector may take to answer, and the example to come into view."""


@dataclass
class _Request:
    """One example. `since` is when it was asked for, and then when it was first seen."""

    message: Detection2D
    name: str = field(default_factory=lambda: f"{datetime.now():%Y%m%d-%H%M%S-%f}")
    since: float = field(default_factory=time.monotonic)
    label: str = ""
    views: ViewCollector | None = None


class TeacherNode(Stage):
    """Follows an example for some seconds, and teaches from the views that it collects."""

    GROUPS = (TeacherSettings, NodeSettings)

    def __init__(self) -> None:
        super().__init__("teacher")
        self._boxes = self.output(Detection2DArray, "example_box")
        self._states = self.output(String, "teaching_state", latched=True)
        self._request: _Request | None = None  # Only the worker changes it.
        self._setters: dict[str, Any] = {}
        self._present_model = ""
        self.listen("vision_info", VisionInfo, self._on_model, latched=True)
        self._selector = Selector(self, self._on_image)
        self.listen("example", Detection2D, lambda it: self.worker.submit(partial(self._begin, it)))
        self._report("idle")
        self.start()

    def reset(self) -> None:
        self.worker.submit(partial(self._end, "idle"))

    def tick(self) -> None:
        super().tick()
        if self._request is not None:
            self.worker.submit(partial(self._in_request, self._check_time))

    def _on_model(self, info: VisionInfo) -> None:
        self._present_model = info.database_location

    def _on_image(self, message: Any) -> None:
        if self._request is not None and not self.paused:
            self.answer_soon(lambda: self._in_request(self._collect, message, pixels_of(message)))

    def _begin(self, request: Detection2D) -> None:
        if not (has_box(request) or request.id):
            self._end("failed: an example needs a box or a track's ID")
            return
        self._request = _Request(request)
        self._report("waiting")

    def _in_request(self, part: Callable[..., None], *arguments: Any) -> None:
        """Run a part of the request, if there still is one. An error ends it."""
        try:
            if self._request is not None:
                part(self._request, *arguments)
        except Exception as error:
            self._end(f"failed: {error}")

    def _collect(self, request: _Request, message: Any, image: Image) -> None:
        if request.views is None:
            if (selection := self._selector.find(request.message, message)) is None:
                return
            request.views = ViewCollector(
                selection.image, selection.box, selection.label, request.name
            )
            request.label, request.since = selection.label, time.monotonic()
            self._report(f"collecting: {request.label}")
            for earlier in selection.since:
                request.views.add(earlier)
        box = request.views.add(image)
        found = [Detection(box, label=request.label)] if box else []
        self._boxes.publish(BoxMessages().make(message.header, found))
        self._check_time(request)

    def _check_time(self, request: _Request) -> None:
        settings, elapsed = self.params[TeacherSettings], time.monotonic() - request.since
        if request.views is None:
            if elapsed > ANSWER_SECONDS:
                raise InputError("the example never came into view")
        elif elapsed >= settings.seconds:
            self._end(f"teaching: {request.label}")
            path = self._teach(request.views.pictures(), request.name, settings)
            self._report(f"done: {path}")

    def _teach(self, pictures: list[Picture], name: str, settings: TeacherSettings) -> Path:
        base = load_model(self._present_model) if settings.extend and self._present_model else None
        home = Path(os.environ.get("ROS_HOME") or "~/.ros") / "ism_tracker"
        path = Path(settings.folder or home).expanduser().absolute() / f"taught-{name}.ism"
        path.parent.mkdir(parents=True, exist_ok=True)
        ism_tracker.teach(pictures, base=base).save(path)
        if refusal := self._hand_over(path, settings.detector):
            raise IsmError(f"{path} is saved, but '{settings.detector}' did not take it: {refusal}")
        return path

    def _hand_over(self, path: Path, detector: str) -> str:
        """Set the detector's `model` from the worker's thread. Gives the reason if that fails."""
        if detector not in self._setters:
            self._setters[detector] = self.create_client(
                SetParameters, f"{detector}/set_parameters"
            )
        client, answered = self._setters[detector], threading.Event()
        if not client.wait_for_service(timeout_sec=ANSWER_SECONDS / 3):
            return "there is no such node"
        change = Parameter("model", value=str(path)).to_parameter_msg()
        future = client.call_async(SetParameters.Request(parameters=[change]))
        future.add_done_callback(lambda _: answered.set())
        if not answered.wait(ANSWER_SECONDS):
            return "it does not answer"
        return future.result().results[0].reason

    def _end(self, state: str) -> None:
        self._request = None
        self._report(state)

    def _report(self, state: str) -> None:
        self._states.publish(String(data=state))
        logger.log(logging.ERROR if state.startswith("failed") else logging.INFO, "%s", state)
