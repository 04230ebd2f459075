"""Stands in for tf2_ros, which has no wheel, with real /tf messages and ROS 1's tf2 core."""

import importlib.util
import sys
from pathlib import Path
from types import SimpleNamespace as Plain
from unittest import mock

from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class _Time:
    def __init__(self, secs=0, nsecs=0):
        self.secs, self.nsecs = secs, nsecs

    def to_sec(self):
        return self.secs + self.nsecs / 1e9


def _plain_transform():
    return Plain(header=Plain(), transform=Transform())


def _load_core():
    """It builds ROS 1 messages, so it is given plain objects to fill."""
    (path,) = Path("/usr/lib/python3/dist-packages/tf2_py").glob("_tf2*.so")
    ros1 = {
        "rospy": Plain(Time=_Time, Duration=_Time),
        "geometry_msgs.msg": Plain(
            TransformStamped=_plain_transform, Vector3=Vector3, Quaternion=Quaternion
        ),
    }
    with mock.patch.dict(sys.modules, ros1):
        return importlib.util.module_from_spec(importlib.util.spec_from_file_location("_tf2", path))


_core = _load_core()
TransformException, ExtrapolationException = _core.TransformException, _core.ExtrapolationException


class Buffer:
    def __init__(self):
        self._core = _core.BufferCore()
        self.clear = self._core.clear

    def add(self, message, static):
        for each in message.transforms:
            stamp = _Time(each.header.stamp.sec, each.header.stamp.nanosec)
            header = Plain(stamp=stamp, frame_id=each.header.frame_id)
            plain = Plain(
                header=header, child_frame_id=each.child_frame_id, transform=each.transform
            )
            (self._core.set_transform_static if static else self._core.set_transform)(plain, "")

    def lookup_transform(self, target_frame, source_frame, time):
        stamp = _Time(*time.seconds_nanoseconds())
        found = self._core.lookup_transform_core(target_frame, source_frame, stamp)
        answer = TransformStamped(child_frame_id=source_frame, transform=found.transform)
        answer.header.frame_id, stamp = target_frame, found.header.stamp
        answer.header.stamp.sec, answer.header.stamp.nanosec = stamp.secs, stamp.nsecs
        return answer


class TransformListener:
    def __init__(self, buffer, node):
        group = {"callback_group": ReentrantCallbackGroup()}
        node.create_subscription(TFMessage, "/tf", lambda it: buffer.add(it, False), 100, **group)
        node.create_subscription(
            TFMessage, "/tf_static", lambda it: buffer.add(it, True), STATIC, **group
        )


class TransformBroadcaster:
    def __init__(self, node):
        self._publisher = node.create_publisher(TFMessage, "/tf", 100)

    def sendTransform(self, transform):  # noqa: N802
        transforms = transform if isinstance(transform, list) else [transform]
        self._publisher.publish(TFMessage(transforms=transforms))
