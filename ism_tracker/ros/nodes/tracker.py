"""`tracker`: any detector's `detections` in, with image and evidence if they come; `tracks` out."""

import logging
import math
import time
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, LabelInfo

from ism_tracker.api.pipeline import Pipeline, TrackedFrame
from ism_tracker.geometry.camera import Camera
from ism_tracker.ros.messages import (
    SECOND,
    BoxMessages,
    detection_of,
    evidence_of,
    labels_of,
    stamp_of,
    states_message,
    with_embeddings,
    with_evidence,
)
from ism_tracker.ros.parameters import NodeParameters
from ism_tracker.ros.positions import Locator
from ism_tracker.ros.stage import Stage
from ism_tracker.ros.state import SavedState
from ism_tracker.ros.synchronizer import (
    DETECTIONS,
    EMBEDDINGS,
    EVIDENCE,
    IMAGE,
    STREAMS,
    MessageSet,
    Step,
    Synchronizer,
)
from ism_tracker.ros.world import MAX_LAG, Transforms, WorldPublisher
from ism_tracker.settings.nodes import NumberingSettings, SynchronizerSettings, WorldSettings
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.types.arrays import Image
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Frame

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.005
ID_BLOCK = 100
"""IDs are reserved on disk this many at a time, so a restart skips some."""
SAME_MOMENT = SECOND // 25
"""Depth places an object in the world only if it was taken this close to the image."""


class TrackerNode(Stage):
    """Answers each stamp once, in order, at the camera's rate even if the detector is slower."""

    def __init__(self, overrides: Mapping[str, Any]) -> None:
        super().__init__("tracker", overrides)
        self._saved = SavedState(self.get_fully_qualified_name(), unused_id=1)
        first_id = 0 if self._saved.respawned else self.params[NumberingSettings].first_id
        first_id = self._reserved = first_id or max(self._saved["unused_id"], 1)
        self._pipeline = Pipeline(first_id=first_id, **vars(self.params[TrackerSettings]))
        self._tracker = self._pipeline.tracker
        self._tracks = self.output(Detection2DArray, "tracks")
        self._states = self.output(PointCloud2, "track_states")
        self._messages = BoxMessages()
        self._labels: list[str] = []
        self._unstamped_since: dict[str, float] = {}
        self._locator, self._transforms = Locator(self), Transforms(self)
        self._transforms.set_target(self.params[WorldSettings].target_frame)
        self._world = WorldPublisher(self, self._transforms)
        self.listen("label_info", LabelInfo, self._on_labels, latched=True)
        take = {stream: partial(self._on_message, stream) for stream in STREAMS}
        inputs = {
            EVIDENCE: self.listen(EVIDENCE, PointCloud2, take[EVIDENCE], steady=True),
            EMBEDDINGS: self.listen(EMBEDDINGS, PointCloud2, take[EMBEDDINGS], steady=True),
            DETECTIONS: self.listen(
                DETECTIONS, Detection2DArray, take[DETECTIONS], essential=True, steady=True
            ),
            IMAGE: self.watch(take[IMAGE], essential=False),
        }
        self._detections_input = inputs[DETECTIONS]
        self._synchronizer = Synchronizer(
            self.params[SynchronizerSettings].max_wait,
            lambda stream: inputs[stream].has_publisher(),
            self._is_early,
        )
        self._timeout = self.every(POLL_SECONDS, partial(self.attempt, self._poll))
        self.start()

    def configure(self, params: NodeParameters, names: Collection[str]) -> None:
        if params[WorldSettings] != self.params[WorldSettings]:
            self._transforms.set_target(params[WorldSettings].target_frame)
            self._forget_tracks()
        self._tracker.settings = params[TrackerSettings]
        self._synchronizer.max_wait = params[SynchronizerSettings].max_wait

    def reset(self) -> None:
        self._forget_tracks()
        self._synchronizer.clear()

    def warning(self) -> str:
        settings = self._tracker.settings
        has_distance = self._locator.depths.newest or settings.object_height or settings.on_ground
        if self._transforms.target and self.statistics.answered_frames > 1 and not has_distance:
            return "target_frame needs a distance: depth, object_height or on_ground"
        return self._synchronizer.clock.fault

    def _forget_tracks(self) -> None:
        self._tracker.reset()
        self._world.clear()

    def _poll(self) -> None:
        self._take(self._synchronizer.due(time.monotonic()))

    def _is_early(self, moment: MessageSet) -> bool:
        """Whether the pose or the depth for a place in the world has yet to come."""
        if not self._transforms.target:
            return False
        depth = self._locator.depths.newest if DETECTIONS in moment.messages else None
        lag = moment.stamp - stamp_of(depth) if depth else 0
        return SAME_MOMENT / 2 < lag < MAX_LAG or self._transforms.is_imminent(_header(moment))

    def _on_labels(self, message: LabelInfo) -> None:
        self._labels = labels_of(message)
        self._detections_input.trust()  # The detector is heard, though it may have nothing to say.

    def _on_message(self, stream: str, message: Any) -> None:
        if self.paused:
            return
        stamp, now = stamp_of(message), time.monotonic()
        if stamp:
            self._unstamped_since.pop(stream, None)
        elif (since := self._unstamped_since.setdefault(stream, now)) < now:
            # One stamp of zero is the start of simulated time; a second is a missing stamp.
            logger.warning("%s has no stamps: tracking by time of arrival, on boxes alone", stream)
            if stream != DETECTIONS:
                return
            stamp = round((now - since) * SECOND)
        self._take(self._synchronizer.add(stream, stamp, message, now))

    def _take(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if not self.attempt(partial(self._step, step)):
                self.statistics.dropped += 1
        self._timeout.reset() if self._synchronizer.waiting else self._timeout.cancel()

    def _step(self, step: Step) -> None:
        moment, header = step.moment, _header(step.moment)
        if step.restart:
            self._forget_tracks()
        if DETECTIONS in moment.messages:
            frame = Frame(self._image(moment), moment.stamp / SECOND, 0, "")  # type: ignore[arg-type]
            camera = self._posed_camera(header, frame.image)
            depth = self._locator.depth(header, camera, SAME_MOMENT) if camera else None
            found = self._detections(moment)
            result = self._pipeline.process(frame, found, camera=camera, depth=depth)
        else:
            frame = Frame(moment.messages[IMAGE].pixels, moment.stamp / SECOND, 0, "")
            camera = self._posed_camera(header, frame.image)
            result = self._pipeline.carry(frame, camera=camera)
        if step.restart:
            self._transforms.clear()
        if self._tracker.next_id > self._reserved:
            self._reserved = math.ceil(self._tracker.next_id / ID_BLOCK) * ID_BLOCK + 1
            self._saved.save(unused_id=self._reserved)
        if step.publish:
            self._publish(header, result, camera)
            self.statistics.answered(min(moment.arrivals.values()))

    def _posed_camera(self, header: Header, image: Image | None) -> Camera | None:
        camera = self._locator.camera(image) if self._transforms.target else None
        return camera and camera.at(self._transforms.pose(header))

    def _publish(self, header: Header, result: TrackedFrame, camera: Camera | None) -> None:
        answer = self._messages.make(header, result.tracks)
        unseen = {str(track.id) for track in result.tracks if not track.seen}
        self._locator.place(answer, result.frame.image, unseen)
        for track, box in zip(result.tracks, answer.detections, strict=True):
            at = box.results[0].pose.pose.position
            if track.position and camera and camera.pose is not None and not at.z:
                at.x, at.y, at.z = camera.from_world(np.array(track.position)).tolist()
        self._tracks.publish(answer)
        if self._states.get_subscription_count():
            self._states.publish(states_message(header, self._tracker.tracks(hidden=True)))
        if self._transforms.target:
            self._world.publish(header, result.tracks, result.remembered)

    def _detections(self, moment: MessageSet) -> list[Detection]:
        found = [detection_of(each) for each in moment.messages[DETECTIONS].detections]
        if EVIDENCE not in moment.messages:
            return found
        try:
            table = evidence_of(moment.messages[EVIDENCE], self._labels)
            if EMBEDDINGS in moment.messages:
                table = with_embeddings(table, moment.messages[EMBEDDINGS])
        except InputError as error:
            self.warn(str(error))
            return found
        return with_evidence(found, table)

    def _image(self, moment: MessageSet) -> Image | None:
        """The moment's image, if it has a usable one. Its detections count either way."""
        try:
            return moment.messages[IMAGE].pixels if IMAGE in moment.messages else None
        except InputError as error:
            self.warn(str(error))
            return None


def _header(moment: MessageSet) -> Header:
    return moment.messages[DETECTIONS if DETECTIONS in moment.messages else IMAGE].header
