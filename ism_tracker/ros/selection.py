"""Finds the object that a user points at with a `Detection2D`."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from vision_msgs.msg import Detection2D, Detection2DArray

from ism_tracker.ros.inputs import MessageCache
from ism_tracker.ros.messages import best_guess, box_of, detection_of, has_box, pixels_of, stamp_of
from ism_tracker.ros.stage import Stage
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import Box

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Selection:
    """An object's box in an image, and the images since then, through which to catch up."""

    image: Image
    box: Box
    label: str
    since: Iterator[Image]


class Selector:
    """Listens to the camera and to `tracks`, and keeps enough of both to look back."""

    def __init__(self, node: Stage, on_image: Callable[[Any], None]) -> None:
        self._frames, self._tracks = MessageCache(), MessageCache()
        self._on_image = on_image
        node.listen("tracks", Detection2DArray, self._tracks.add)
        node.watch(self._keep)

    def find(self, request: Detection2D, present: Any) -> Selection | None:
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
        since = map(pixels_of, self._frames.between(frame, present))
        return Selection(pixels_of(frame), box_of(found), label, since)

    def tracked_frame(self) -> tuple[list[Detection2D], Any]:
        """The latest tracks and their frame; no tracks unless that frame is still at hand."""
        message = self._tracks.newest
        frame = message and self._frames.at(stamp_of(message))
        return (message.detections, frame) if frame else ([], None)

    def _keep(self, message: Any) -> None:
        self._frames.add(message)
        self._on_image(message)
