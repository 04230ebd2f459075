"""Fills in the 3D position of published boxes."""

import logging
import math
from collections.abc import Collection

import numpy as np
from sensor_msgs.msg import CameraInfo, Image
from vision_msgs.msg import Detection2DArray

from ism_tracker.geometry.camera import Pinhole
from ism_tracker.io.image_messages import decode_depth
from ism_tracker.ros.inputs import MessageCache
from ism_tracker.ros.messages import SECOND, box_of, stamp_of
from ism_tracker.ros.stage import Stage
from ism_tracker.settings.nodes import PoseSettings

logger = logging.getLogger(__name__)

DEPTH_TOLERANCE = SECOND // 5


class Locator:
    """Listens to `depth` and `camera_info`, the latter only when it can be put to use."""

    def __init__(self, node: Stage) -> None:
        self._node = node
        self._warned = False
        self._camera: Pinhole | None = None
        self._depths = MessageCache()
        self._distances: dict[str, float] = {}
        # A rectified image has intrinsics of its own, and ROS marks it only in its topic's name.
        self._rectified = "image_rect" in node.resolve_topic_name("image")
        depth = node.listen("depth", Image, self._depths.add)
        info = node.listen("camera_info", CameraInfo, self._on_info, essential=True, latched=True)
        info.wanted = lambda: depth.offered > 0 or self._height > 0

    @property
    def _height(self) -> float:
        return self._node.params[PoseSettings].object_height

    def place(self, message: Detection2DArray, unseen: Collection[str] = ()) -> None:
        """Give each box a position where that is possible. It stays at zero elsewhere.

        Boxes with the `unseen` IDs keep their last distance: depth would measure what hides them.
        """
        if (camera := self._camera) is not None and message.detections:
            self._node.attempt(lambda: self._place(message, unseen, camera))

    def _place(self, message: Detection2DArray, unseen: Collection[str], camera: Pinhole) -> None:
        nearest = self._depths.at(stamp_of(message), DEPTH_TOLERANCE)
        depth = None if nearest is None else decode_depth(nearest)
        distances = {}
        for found in message.detections:
            box, distance = box_of(found), math.nan
            if found.id in unseen:
                distance = self._distances.get(found.id, math.nan)
            elif depth is not None:
                distance = camera.distance_by_depth(box, depth)
            if math.isnan(distance) and self._height > 0:
                distance = camera.distance_by_height(box, self._height)
            if not math.isnan(distance):
                distances[found.id] = distance
                position = found.results[0].pose.pose.position
                position.x, position.y, position.z = camera.position(box, distance)
        self._distances = distances

    def _on_info(self, info: CameraInfo) -> None:
        rectified = self._rectified and info.p[0] > 0
        matrix = np.reshape(info.p, (3, 4))[:, :3] if rectified else np.reshape(info.k, (3, 3))
        if not (matrix[0, 0] > 0 and matrix[1, 1] > 0 and info.width and info.height):
            if not self._warned:
                logger.warning("the camera is not calibrated: boxes get no 3D position")
            self._warned, self._camera = True, None
            return
        # The calibration is that of the whole sensor, before any cropping and binning.
        across, down = max(info.binning_x, 1), max(info.binning_y, 1)
        to_image = np.array([[1, 0, -info.roi.x_offset], [0, 1, -info.roi.y_offset], [0, 0, 1]])
        self._camera = Pinhole(
            np.diag([1 / across, 1 / down, 1]) @ to_image @ matrix,
            np.array([] if rectified else info.d),
            not rectified and info.distortion_model == "equidistant",
            (info.roi.width or info.width) // across,
            (info.roi.height or info.height) // down,
        )
