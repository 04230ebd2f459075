"""Finds the object that a user points at with a `Detection2D`."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from vision_msgs.msg import Detection2D, Detection2DArray, LabelInfo

from ism_tracker.ros.inputs import MessageCache
from ism_tracker.ros.messages import (
    SECOND,
    ImageFrame,
    best_guess,
    box_of,
    detection_of,
    has_box,
    labels_of,
    stamp_of,
)
from ism_tracker.ros.stage import Stage
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import Box

logger = logging.getLogger(__name__)

TRACKS_TOLERANCE = SECOND // 4
"""Few large frames are cached, so the tracks' own may be gone."""


@dataclass(frozen=True, eq=False)
class Selection:
    """An object's box in an image, and the images since then, through which to catch up."""

    image: Image
    box: Box
    label: str
    since: Iterator[Image]


class Selector:
    """Listens to the camera, `tracks` and `label_info`, and keeps enough to look back.

    Attributes:
        labels: the detector's, or None until it has said which.
    """

    def __init__(self, node: Stage, on_image: Callable[[ImageFrame], None]) -> None:
        self._frames, self._tracks = MessageCache(), MessageCache()
        self._on_image = on_image
        self.labels: list[str] | None = None
        node.listen("label_info", LabelInfo, self._on_labels, latched=True)
        node.listen("tracks", Detection2DArray, self._tracks.add, steady=True)
        node.watch(self._keep)

    def find(self, request: Detection2D, present: ImageFrame) -> Selection | None:
        """What a request with a box or a track's ID means; None while that track is not in view.

        `present` is the frame that is being answered.
        """
        if has_box(request):
            found, frame = request, self._frames.at(stamp_of(request))
            if frame is None and stamp_of(request):
                logger.warning("no recent frame has the box's stamp: taking the newest")
        else:
            tracks, frame = self.tracked_frame()
            found = next((track for track in tracks if track.id == request.id), None)
            if found is None:
                return None
        frame = frame or present
        label = best_guess(request)[0] or detection_of(found).label
        since = (each.pixels for each in self._frames.between(frame, present))
        return Selection(frame.pixels, box_of(found), label, since)

    def tracked_frame(self, tolerance: int = TRACKS_TOLERANCE) -> tuple[list[Detection2D], Any]:
        """The latest tracks and their frame; none unless a cached one is so many ns from it."""
        message = self._tracks.newest
        frame = message and self._frames.at(stamp_of(message), tolerance)
        return (message.detections, frame) if frame else ([], None)

    def drop_frames(self) -> None:
        """Empty the cache of frames."""
        self._frames = MessageCache()

    def _on_labels(self, message: LabelInfo) -> None:
        self.labels = labels_of(message)

    def _keep(self, frame: ImageFrame) -> None:
        self._frames.add(frame)
        self._on_image(frame)


def described(request: Detection2D) -> str:
    """What a request points at, in words."""
    if has_box(request):
        return "the box {:.0f},{:.0f},{:.0f},{:.0f}".format(*box_of(request))
    return f"track {request.id}" if request.id else f"any {best_guess(request)[0]}"
