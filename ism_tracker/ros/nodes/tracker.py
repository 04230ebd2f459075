"""`tracker`: any detector's `detections` in, with image and evidence if they come; `tracks` out."""

import logging
import time
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from sensor_msgs.msg import PointCloud2
from vision_msgs.msg import Detection2DArray, LabelInfo

from ism_tracker import Tracker
from ism_tracker.ros.messages import (
    SECOND,
    BoxMessages,
    detection_of,
    evidence_of,
    labels_of,
    pixels_of,
    stamp_of,
    states_message,
    with_evidence,
)
from ism_tracker.ros.parameters import NodeParameters
from ism_tracker.ros.positions import Locator
from ism_tracker.ros.stage import Stage
from ism_tracker.ros.synchronizer import DETECTIONS, EVIDENCE, IMAGE, MessageSet, Step, Synchronizer
from ism_tracker.settings.nodes import NodeSettings, PoseSettings, SynchronizerSettings
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.types.arrays import Image
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.05


class TrackerNode(Stage):
    """Answers each stamp once, in order, at the camera's rate even if the detector is slower."""

    GROUPS = (TrackerSettings, SynchronizerSettings, PoseSettings, NodeSettings)

    def __init__(self) -> None:
        super().__init__("tracker")
        self._tracker = Tracker(**vars(self.params[TrackerSettings]))
        self._tracks = self.output(Detection2DArray, "tracks")
        self._states = self.output(PointCloud2, "track_states")
        self._messages = BoxMessages()
        self._labels: list[str] = []
        self._unstamped_since: dict[str, float] = {}
        self._locator = Locator(self)
        self.listen("label_info", LabelInfo, self._on_labels, latched=True)
        inputs = {
            EVIDENCE: self.listen(EVIDENCE, PointCloud2, partial(self._on_message, EVIDENCE)),
            DETECTIONS: self.listen(
                DETECTIONS, Detection2DArray, partial(self._on_message, DETECTIONS), essential=True
            ),
            IMAGE: self.watch(partial(self._on_message, IMAGE), essential=False),
        }
        self._synchronizer = Synchronizer(
            self.params[SynchronizerSettings].max_wait,
            lambda stream: inputs[stream].has_publisher(),
        )
        self._timeout = self.every(
            POLL_SECONDS, lambda: self._take(self._synchronizer.due(time.monotonic()))
        )
        self.start()

    def configure(self, params: NodeParameters, names: Collection[str]) -> None:
        self._tracker.settings = params[TrackerSettings]
        self._synchronizer.max_wait = params[SynchronizerSettings].max_wait

    def reset(self) -> None:
        self._tracker.reset()
        self._synchronizer.clear()

    def _on_labels(self, message: LabelInfo) -> None:
        self._labels = labels_of(message)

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
        moment, seconds = step.moment, step.moment.stamp / SECOND
        if step.restart:
            self._tracker.reset()
        if DETECTIONS in moment.messages:
            header = moment.messages[DETECTIONS].header
            tracks = self._tracker.update(self._detections(moment), seconds, self._image(moment))
        else:
            header = moment.messages[IMAGE].header
            tracks = self._tracker.carry(seconds, pixels_of(moment.messages[IMAGE]))
        if not step.publish:
            return
        answer = self._messages.make(header, tracks)
        self._locator.place(answer, unseen={str(track.id) for track in tracks if not track.seen})
        self._tracks.publish(answer)
        if self._states.get_subscription_count():
            self._states.publish(states_message(header, self._tracker.tracks(hidden=True)))
        self.statistics.answered(min(moment.arrivals.values()))

    def _detections(self, moment: MessageSet) -> list[Detection]:
        found = [detection_of(each) for each in moment.messages[DETECTIONS].detections]
        if EVIDENCE in moment.messages:
            try:
                return with_evidence(found, evidence_of(moment.messages[EVIDENCE], self._labels))
            except InputError as error:
                logger.error("%s", error)
        return found

    def _image(self, moment: MessageSet) -> Image | None:
        """The moment's image, if it has a usable one. Its detections count either way."""
        try:
            return pixels_of(moment.messages[IMAGE]) if IMAGE in moment.messages else None
        except InputError as error:
            logger.error("%s", error)
            return None
