"""The camera's pose from TF, and objects in the target frame as 3D messages and TF frames."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Point, PoseStamped, TransformStamped
from rclpy.time import Time
from std_msgs.msg import Header
from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose

from ism_tracker.geometry.camera import pose_matrix
from ism_tracker.ros.messages import SECOND, stamp_of
from ism_tracker.ros.stage import Stage
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import IsmError
from ism_tracker.types.tracks import Track

MAX_LAG = SECOND
"""Depth or TF that is further behind an image has stopped, and is not waited for."""
OBJECTS_PERIOD = SECOND // 5
"""How often the remembered objects are published while none comes or goes."""


class Transforms:
    """All use of tf2_ros. It listens to TF only once there is a target frame.

    Attributes:
        target: the target frame, or "".
    """

    def __init__(self, node: Stage) -> None:
        self._node, self.target = node, ""
        self._tf2: Any = None
        self._broadcaster: Any = None

    def set_target(self, frame: str) -> None:
        if frame and self._tf2 is None:
            try:
                import tf2_ros
            except ImportError as error:
                raise IsmError(f"target_frame needs tf2_ros: {error}") from error
            self._tf2, self._buffer = tf2_ros, tf2_ros.Buffer()
            self._listener = tf2_ros.TransformListener(self._buffer, self._node)
        self.target = frame.lstrip("/")

    def clear(self) -> None:
        """Forget the moving transforms, since time has gone back."""
        if self._tf2:
            self._buffer.clear()

    def is_imminent(self, header: Header) -> bool:
        """Whether TF runs a little behind an image, so that its pose is worth waiting for."""
        if not self.target:
            return False
        try:
            latest = stamp_of(self._look_up(header, Time()))
        except self._tf2.TransformException:
            return False
        # A chain of static transforms has the stamp 0.
        return latest > 0 and 0 < stamp_of(header) - latest < MAX_LAG

    def pose(self, header: Header) -> Array | None:
        """(4, 4) from an image's frame to the target frame, at its stamp; else a warning."""
        try:
            found = self._look_up(header, Time.from_msg(header.stamp)).transform
        except self._tf2.TransformException as error:
            late = isinstance(error, self._tf2.ExtrapolationException)
            cause = "none at the image's stamp; if TF is late, raise max_wait" if late else error
            self._node.warn(f"no pose of '{header.frame_id}' in '{self.target}' on TF: {cause}")
            return None
        at, turn = found.translation, found.rotation
        return pose_matrix((at.x, at.y, at.z), (turn.x, turn.y, turn.z, turn.w))

    def in_target_frame(self, header: Header, point: Point) -> PoseStamped | None:
        """A point of an image's frame. With no target frame it stays in that one."""
        answer = PoseStamped(header=Header(stamp=header.stamp))
        answer.header.frame_id = self.target or header.frame_id
        if (pose := self.pose(header) if self.target else np.eye(4)) is None:
            return None
        _set(answer.pose.position, pose[:3] @ (point.x, point.y, point.z, 1))
        return answer

    def broadcast(self, transforms: list[TransformStamped]) -> None:
        self._broadcaster = self._broadcaster or self._tf2.TransformBroadcaster(self._node)
        self._broadcaster.sendTransform(transforms)

    def _look_up(self, header: Header, time: Time) -> TransformStamped:
        return self._buffer.lookup_transform(self.target, header.frame_id.lstrip("/"), time)


class WorldPublisher:
    """Publishes `tracks_3d`, the latched `objects`, and a TF frame for each object."""

    def __init__(self, node: Stage, transforms: Transforms) -> None:
        self._transforms = transforms
        self._tracks = node.output(Detection3DArray, "tracks_3d")
        self._objects = node.output(Detection3DArray, "objects", latched=True)
        self._prefix = f"{node.get_namespace().strip('/')}/object_".lstrip("/")
        self.clear()

    def clear(self) -> None:
        """Tell late subscribers that nothing is remembered."""
        self._ids: list[int] = []
        self._last = -math.inf
        self._objects.publish(Detection3DArray(header=Header(frame_id=self._transforms.target)))

    def publish(self, image: Header, tracks: Sequence[Track], remembered: Sequence[Track]) -> None:
        header = Header(stamp=image.stamp, frame_id=self._transforms.target)
        placed = [track for track in tracks if track.position]
        if self._tracks.get_subscription_count():
            self._tracks.publish(_array(header, placed))
        ids = [each.id for each in remembered]
        if ids != self._ids or stamp_of(header) - self._last >= OBJECTS_PERIOD:
            self._ids, self._last = ids, stamp_of(header)
            self._objects.publish(_array(header, remembered))
            placed = list({each.id: each for each in (*remembered, *placed)}.values())
        if placed:
            self._transforms.broadcast([self._frame(header, each) for each in placed])

    def _frame(self, header: Header, track: Track) -> TransformStamped:
        frame = TransformStamped(header=header, child_frame_id=f"{self._prefix}{track.id}")
        _set(frame.transform.translation, track.position)
        return frame


def _array(header: Header, tracks: Sequence[Track]) -> Detection3DArray:
    return Detection3DArray(header=header, detections=[_box(header, track) for track in tracks])


def _box(header: Header, track: Track) -> Detection3D:
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id, result.hypothesis.score = track.label, float(track.score)
    _set(result.pose.pose.position, track.position)
    result.pose.covariance.reshape(6, 6)[:3, :3] = track.covariance
    message = Detection3D(header=header, id=str(track.id), results=[result])
    message.bbox.center = result.pose.pose
    _set(message.bbox.size, track.size)
    return message


def _set(vector: Any, values: Any) -> None:
    vector.x, vector.y, vector.z = map(float, values)
