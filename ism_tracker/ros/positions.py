"""Calibration and depth, and with them the 3D position of published boxes."""

import logging
import math
from collections.abc import Collection

from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from ism_tracker.geometry.camera import Camera
from ism_tracker.ros.inputs import COMPRESSED_DEPTH, MessageCache
from ism_tracker.ros.messages import SECOND, box_of, stamp_of
from ism_tracker.ros.stage import Stage
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError

logger = logging.getLogger(__name__)

DEPTH_TOLERANCE = SECOND // 5
ASPECT_TOLERANCE = 0.02


class Locator:
    """Listens to `depth` and `camera_info`, the latter only when it can be put to use.

    Whatever keeps a box from its position becomes the node's warning.

    Attributes:
        depths: the last depth images.
    """

    def __init__(self, node: Stage) -> None:
        self._node = node
        self._camera: Camera | None = None
        self._scaled: Camera | None = None
        self._flaw = ""
        self._terms: object = None
        self.depths = MessageCache()
        self._distances: dict[str, float] = {}
        # A rectified image has intrinsics of its own, and ROS marks it only in its topic's name.
        self._rectified = "image_rect" in node.resolve_topic_name("image")
        self.depth_input = node.listen(
            "depth", Image, self.depths.add, steady=True, compressed=COMPRESSED_DEPTH
        )
        info = node.listen("camera_info", CameraInfo, self._on_info, essential=True, latched=True)
        info.wanted = lambda: bool(
            self.depth_input.offered or self._height or node.params.value("target_frame", "")
        )

    @property
    def _height(self) -> float:
        return self._node.params.value("object_height", 0.0)

    def camera(self, image: Array | None) -> Camera | None:
        """The calibration for an image; with no image, as it was last."""
        if (calibrated := self._camera) is None:
            if self._flaw:
                self._node.warn(f"{self._flaw}: boxes get no 3D position")
            return None
        camera = self._scaled or calibrated
        if image is not None and camera.size != image.shape[1::-1]:
            try:
                camera = calibrated.for_image(image.shape[1], image.shape[0])
            except InputError as error:
                self._node.warn(f"{error}: boxes get no 3D position")
                return None
            if camera is not calibrated:
                logger.warning("scaling the calibration, which is for %dx%d", *calibrated.extent)
            self._scaled = camera
        return camera

    def depth(self, header: Header, camera: Camera, tolerance: int) -> Array | None:
        """Metres, if a depth image is aligned with an image and within so many nanoseconds."""
        frame = self.depths.at(stamp_of(header), tolerance)
        if frame is None:
            newest = self.depths.newest
            gap = abs(stamp_of(newest) - stamp_of(header)) / SECOND if newest else 0
            if gap > 1:
                self._node.warn("depth has stopped, or its stamps are far from the image's")
            return None
        theirs, ours = (each.frame_id.lstrip("/") for each in (frame.header, header))
        try:
            if theirs and ours and theirs != ours:
                raise InputError(f"depth is in the frame '{theirs}', and the image in '{ours}'")
            (rows, columns), (width, height) = frame.metres.shape, camera.extent
            if abs(columns * height / (rows * width) - 1) > ASPECT_TOLERANCE:
                raise InputError(f"depth is {columns}x{rows}, and the image {width:g}x{height:g}")
        except InputError as error:
            self._node.warn(f"{error}. It is not used: give depth that is aligned with the image")
            return None
        return frame.metres

    def place(
        self, message: Detection2DArray, image: Array | None, unseen: Collection[str] = ()
    ) -> None:
        """Give each box a position where that is possible. It stays at zero elsewhere.

        Boxes with the `unseen` IDs keep their last distance: depth would measure what hides them.
        """
        if not message.detections or (camera := self.camera(image)) is None:
            return
        depth, distances = self.depth(message.header, camera, DEPTH_TOLERANCE), {}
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
        terms = [info.width, info.height, info.binning_x, info.binning_y, info.roi]
        terms += [info.distortion_model, *info.k, *info.d, *info.p]
        if terms == self._terms:
            return
        self._terms, self._scaled = terms, None
        try:
            self._camera, self._flaw = Camera.from_info(info, self._rectified), ""
        except InputError as error:
            self._camera, self._flaw = None, str(error)
            self.camera(None)
