"""`web`: the page for seeing, teaching and correcting, for the pipeline that runs beside it."""

import logging
import time
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from std_msgs.msg import String
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2D, Detection2DArray, Detection3DArray, LabelInfo, VisionInfo

from ism_tracker.ros.inputs import MessageCache
from ism_tracker.ros.messages import (
    SECOND,
    ImageFrame,
    best_guess,
    box_of,
    labels_of,
    number_of,
    stamp_of,
    track_of,
)
from ism_tracker.ros.parameters import NO_MODEL, NodeParameters
from ism_tracker.ros.remote import RemoteNodes
from ism_tracker.ros.stage import Stage
from ism_tracker.ros.state import home
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.settings.nodes import HandOverSettings
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.settings.web import ServerSettings
from ism_tracker.types.errors import InputError, SettingError
from ism_tracker.types.tracks import Track
from ism_tracker.web.backend import Backend, View
from ism_tracker.web.feed import Feed
from ism_tracker.web.server import Server
from ism_tracker.web.session import Session

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 0.5
"""When tracks have not come for this long, frames are shown without them."""
NEAR = SECOND // 4
"""A box is shown on a frame that is this close to its own."""


class _Robot(Backend):
    """The page's commands as messages and service calls."""

    kind, can_undo = "camera", True

    def __init__(self, node: "WebNode") -> None:
        self._node, self._remote = node, RemoteNodes(node)
        self._targets = node.output(Detection2D, "target")

    @property
    def _detector(self) -> str:
        return self._node.params[HandOverSettings].detector

    def use(self, model: str) -> None:
        self._set("model", model)
        self.model = model

    def undo(self) -> None:
        answer = self._remote.call(Trigger, f"{self._detector}/undo", Trigger.Request())
        if not answer.success:
            raise InputError(answer.message)

    def set_min_score(self, score: float) -> None:
        DetectorSettings().changed({"min_score": score})
        self._set("min_score", score)
        self.min_score = score

    def follow(self, track: int) -> None:
        if not self._targets.get_subscription_count():
            raise InputError("no follower node is running")
        self._targets.publish(Detection2D(id=self._node.identity_of(track) if track else ""))

    def _set(self, name: str, value: Any) -> None:
        if refusal := self._remote.set_parameter(self._detector, name, value):
            raise InputError(f"'{self._detector}' did not take {value}: {refusal}")


class WebNode(Stage):
    """Takes frames only while a page is open. It teaches as the teacher node does."""

    def __init__(self, overrides: Mapping[str, Any]) -> None:
        super().__init__("web", overrides)
        self._robot, self._feed = _Robot(self), Feed()
        self._robot.title = self.resolve_topic_name("image")
        self._frames, self._followed = MessageCache(), MessageCache()
        self._tracks: Any = None
        self._tracks_came = 0.0
        self._arrivals: dict[int, float] = {}
        self._objects: Any = ()
        self._faults: dict[str, str] = {}
        self.listen("label_info", LabelInfo, self._on_labels, latched=True)
        self.listen("vision_info", VisionInfo, self._on_model, latched=True)
        self.listen("target_state", String, self._on_target_state, latched=True)
        self._camera = self.watch(self._on_image)
        for each in (
            self._camera,
            self.listen("tracks", Detection2DArray, self._on_tracks),
            self.listen("followed", Detection2DArray, self._followed.add),
            self.listen("objects", Detection3DArray, self._on_objects, latched=True),
            self.listen("/diagnostics", DiagnosticArray, self._on_diagnostics),
        ):
            each.wanted = lambda: self._feed.is_wanted() and not self.paused
        folder = Path(self.params[HandOverSettings].folder or home()).expanduser()
        self._session = Session(self._robot, self._feed, folder, self.get_fully_qualified_name())
        self.configure(self.params, [])
        self._server = Server(self._session, self.params[ServerSettings])
        self.start()
        logger.info("open %s", self._server.link)

    def configure(self, params: NodeParameters, names: Collection[str]) -> None:
        for name in {"host", "port", "folder"} & set(names):
            raise SettingError(f"{name} can be set only at the start")
        self._session.settings = params.chosen(TeachingSettings)

    def tick(self) -> None:
        super().tick()
        faults = [self._camera.silence, *self._faults.values()]
        self._robot.trouble = "paused" if self.paused else next(filter(None, faults), "")
        if not self._feed.is_wanted():  # The next page must not open on an old picture.
            self._feed.latest, self._frames, self._faults = None, MessageCache(), {}

    def identity_of(self, track: int) -> str:
        """A track's ID as the tracker gave it, which need not be a number."""
        known = (each.id for each in (self._tracks.detections if self._tracks else ()))
        return next((each for each in known if number_of(each) == track), str(track))

    def _on_labels(self, message: LabelInfo) -> None:
        self._robot.labels, self._robot.min_score = labels_of(message), message.threshold

    def _on_model(self, message: VisionInfo) -> None:
        self._robot.model = message.database_location

    def _on_target_state(self, message: String) -> None:
        self._robot.following = message.data

    def _on_objects(self, message: Detection3DArray) -> None:
        self._objects = message.detections

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        for status in report.status:
            folder, _, name = status.name.rpartition("/")
            is_ours = name in (self.params[HandOverSettings].detector, "tracker")
            if is_ours and folder == self.get_namespace().rstrip("/"):
                is_fine = status.level == DiagnosticStatus.OK and status.message != "paused"
                # Without a model nothing is amiss: the page is there to teach one.
                is_fine = is_fine or status.message == NO_MODEL
                is_fine = is_fine or (name == "tracker" and not self._robot.labels)
                self._faults[name] = "" if is_fine else f"{name}: {status.message}"

    def _on_image(self, frame: ImageFrame) -> None:
        self._frames.add(frame)
        self._arrivals = dict(list(self._arrivals.items())[-32:]) | {
            stamp_of(frame): time.monotonic()
        }
        if self._tracks and stamp_of(self._tracks) == stamp_of(frame):
            self.answer_soon(self._show, frame, self._tracks.detections)
        elif time.monotonic() - self._tracks_came > PATIENCE_SECONDS:
            self.answer_soon(self._show, frame, ())

    def _on_tracks(self, message: Detection2DArray) -> None:
        self._tracks, stamp, newest = message, stamp_of(message), self._frames.newest
        if newest and stamp > stamp_of(newest):  # Its frame is on the way.
            return
        if frame := self._frames.at(stamp, NEAR):
            self._tracks_came = time.monotonic()
            self.answer_soon(self._show, frame, message.detections)

    def _show(self, frame: ImageFrame, found: Any) -> None:
        tracks, followed = list(map(track_of, found)), self._followed.at(stamp_of(frame), NEAR)
        in_view = {each.id for each in tracks}
        view = View(
            frame.pixels,
            tracks,
            box_of(followed.detections[0]) if followed and followed.detections else None,
            list(map(partial(_placed, in_view), self._objects)),
            taken=self._arrivals.get(stamp_of(frame), time.monotonic()),
        )
        self._feed.show(view)


def _placed(in_view: set[int], message: Any) -> Track:
    """A `Detection3D` for the map."""
    (label, score), at, number = (
        best_guess(message),
        message.bbox.center.position,
        number_of(message.id),
    )
    return Track(
        number, (0, 0, 0, 0), score, label, seen=number in in_view, position=(at.x, at.y, at.z)
    )
