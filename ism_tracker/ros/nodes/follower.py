"""`follower`: `image` and a `target` in; the one object's box and its state out."""

import logging
import math
import time
from collections import deque
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from geometry_msgs.msg import Point, PoseStamped
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray

import ism_tracker
from ism_tracker.api.following import Follower
from ism_tracker.api.teaching_process import load_model
from ism_tracker.ros.inputs import CACHE_SIZE
from ism_tracker.ros.messages import (
    SECOND,
    BoxMessages,
    ImageFrame,
    best_guess,
    detection_of,
    has_box,
)
from ism_tracker.ros.parameters import NodeParameters
from ism_tracker.ros.positions import Locator
from ism_tracker.ros.selection import Selector, described
from ism_tracker.ros.stage import Stage
from ism_tracker.ros.world import Transforms
from ism_tracker.settings.declaration import unknown_name
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.settings.nodes import ModelSettings, TargetSettings, WorldSettings
from ism_tracker.types.arrays import Image
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import IsmError

logger = logging.getLogger(__name__)


PROPOSALS_TOLERANCE = 2 * SECOND
"""How far tracks may lag behind the cached frames, which are two at 4K, and still count."""
STALE_SECONDS = 2.0
"""With no frame for so long, or for three of a slow camera's periods, the object is lost."""


class FollowerNode(Stage):
    """Follows what `target` names. Without a model of its own it finds labels in `tracks`."""

    def __init__(self, overrides: Mapping[str, Any]) -> None:
        super().__init__("follower", overrides)
        self._followed = self.output(Detection2DArray, "followed")
        self._poses = self.output(PoseStamped, "followed_pose")
        self._transforms = Transforms(self)
        self._unplaced: deque[tuple[Header, Point]] = deque(maxlen=CACHE_SIZE)
        self._tell_state = self.text_output("target_state")
        self._reply = self.text_output("target_reply")
        self._state = self._track_id = self._label = self._fault = ""
        self._model: Any = None
        self._answered, self._period = math.inf, 0.0
        # Only the worker touches these two.
        self._follower = Follower(detector=self._tracked)
        self._request: Detection2D | None = None
        self._locator = Locator(self)
        self._selector = Selector(self, self._on_image)
        self.listen("target", Detection2D, lambda it: self.worker.submit(partial(self._aim, it)))
        self.serve("~/cancel", self._cancel)
        self.configure(self.params, [])
        self.worker.submit(partial(self._seek, ""))
        try:
            self.configure(self.params, ["model"])
            self.configure(self.params, ["label"])
        except (IsmError, OSError) as error:
            self._fault = str(error)
            logger.error("%s", error)
        self.start()

    def fault(self) -> str:
        return self._fault

    def warning(self) -> str:
        labels = self._selector.labels
        if self._model or not self._label or labels is None or self._label in labels:
            return ""
        # It goes on searching, since the label may yet be taught.
        return str(unknown_name("label", self._label, labels))

    def configure(self, params: NodeParameters, names: Collection[str]) -> None:
        path, label = params[ModelSettings].model, params[TargetSettings].label
        model = (load_model(path) if path else None) if "model" in names else self._model
        detector: Any = self._tracked
        if model is not None:
            detector = ism_tracker.Detector(model, **vars(params[DetectorSettings]))
        if "label" in names and label:
            Follower(detector=detector, label=label)  # Refuses a label that the model lacks.
        self._transforms.set_target(params[WorldSettings].target_frame)
        self._model = model
        if {"model", "label"} & set(names):
            self._fault = ""

        def take_up() -> None:
            self._follower.detector, self._follower.settings = detector, params[FollowerSettings]
            if "label" in names:
                self._seek(label)

        self.worker.submit(take_up)

    def reset(self) -> None:
        self.worker.submit(partial(self._seek, ""))

    def tick(self) -> None:
        super().tick()
        self.worker.submit(self._check_staleness)
        self.worker.submit(self._publish_poses)

    def _cancel(self) -> str:
        if self._state == "idle":
            raise IsmError("nothing is being followed")
        self.reset()
        return "stopped following"

    def _check_staleness(self) -> None:
        limit = max(STALE_SECONDS, 3 * self._period)
        if self._state == "found" and time.monotonic() - self._answered > limit:
            self._report("lost")

    def _on_image(self, frame: ImageFrame) -> None:
        if not self.paused:
            self.answer_soon(self._answer, frame)

    def _aim(self, request: Detection2D) -> None:
        label = best_guess(request)[0]
        if has_box(request) or request.id:
            self._request, self._label = request, ""
            self._report("searching")
        else:
            with self._refusing():
                self._seek(label)
        self._fault = ""
        doubt = f" ({warning})" if (warning := self.warning()) else ""
        wanted = "stop" if self._state == "idle" else described(request)
        self._reply(f"accepted: {wanted}{doubt}")

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except IsmError as error:
            self._reply(f"refused: {error}")
            raise

    def _seek(self, label: str) -> None:
        """Look for a kind of object, or with no label, stop following."""
        follower, settings = self._follower, vars(self._follower.settings)
        self._follower = Follower(detector=follower.detector, label=label or None, **settings)
        self._request, self._track_id, self._label = None, "", label
        self._report(self._follower.state)

    def _tracked(self, image: Image) -> list[Detection]:
        tracks, frame = self._selector.tracked_frame(PROPOSALS_TOLERANCE)
        fits = frame is not None and frame.pixels.shape == image.shape
        return [detection_of(track) for track in tracks if fits]

    def _answer(self, frame: ImageFrame) -> None:
        if self._request is not None:
            self.attempt(partial(self._take_request, frame))
        is_idle = self._request is not None or self._follower.state == "idle"
        found = None if is_idle else self._follower.update(frame.pixels)
        answer = BoxMessages().make(frame.header, [found] if found else [])
        for box in answer.detections:
            box.id = self._track_id
        if found:
            self._locator.place(answer, frame.pixels)
        self._followed.publish(answer)
        if found and self._poses.get_subscription_count():
            position = answer.detections[0].results[0].pose.pose.position
            if position.z > 0:
                self._unplaced.append((frame.header, position))
            else:
                self.warn("followed_pose needs a calibration, and depth or object_height")
        self._publish_poses()
        now = time.monotonic()
        self._answered, self._period = now, min(max(now - self._answered, 0), STALE_SECONDS)
        self._report("searching" if self._request else self._follower.state)

    def _publish_poses(self) -> None:
        """Publish the positions whose camera pose has come. Waiting for it would hold up frames."""
        while self._unplaced and not self._transforms.is_imminent(self._unplaced[0][0]):
            header, position = self._unplaced.popleft()
            if pose := self._transforms.in_target_frame(header, position):
                self._poses.publish(pose)

    def _take_request(self, present: ImageFrame) -> None:
        # Taken first, so that one which fails is not tried again, and the old target stays.
        request, self._request = self._request, None
        assert request is not None
        with self._refusing():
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
            self._tell_state(state)
            logger.info("target: %s", state)
