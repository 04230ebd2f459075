"""Objects in the robot's world, on real /tf messages. A double stands in for tf2_ros."""

import math

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from ros.talk import TEXTURE, found, frame, request, tell
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import Marker, MarkerArray

from benchmarks import ros_world
from benchmarks.ros_rig import feed, header_at, until
from benchmarks.ros_world import position_of, remembered_by, transform
from ism_tracker import teach
from ism_tracker.demo import room

BOX = (60, 40, 100, 80)
LENS = CameraInfo(
    header=header_at(1), width=160, height=120, k=np.array([200.0, 0, 59.5, 0, 200, 39.5, 0, 0, 1])
)
# Looking along x from a metre up. The box is 0.15 m to the right, 0.15 m down and 1.5 m ahead.
POSE = np.array([[0.0, 0, 1, 2], [-1, 0, 0, 0], [0, -1, 0, 1], [0, 0, 0, 1]])
IN_CAMERA, IN_ODOM = (0.15, 0.15, 1.5), (3.5, -0.15, 0.85)


def test_the_room_through_real_nodes(rig, tmp_path):
    teach(room.teaching_pictures(), features="edges").save(tmp_path / "cartons.ism")
    scene = room.Room(0, rate=ros_world.RATE)
    ids, errors = ros_world.walk(rig, tmp_path / "cartons.ism", scene)
    for key in ids.keys() - {room.MOVED}:
        assert len(ids[key]) == 1
    assert len(ids) == 6
    assert np.median(errors) < 0.05
    remembered = {each.id: position_of(each) for each in remembered_by(rig).detections}
    assert len(remembered) == 5
    assert not ids[room.REMOVED] & remembered.keys()
    for key, place in scene.cartons(1000).items():
        assert math.dist(remembered[min(ids[key], key=int)], place) < 0.1


def test_a_track_has_a_3d_box_a_frame_and_a_marker_and_is_latched(rig):
    rig.start("tracker", target_frame="odom", object_height=0.3)
    rig.start("viewer")
    info, boxes = (
        rig.publisher(CameraInfo, "camera_info"),
        rig.publisher(Detection2DArray, "detections"),
    )
    tf, frames = rig.publisher(TFMessage, "/tf"), rig.inbox(TFMessage, "/tf")
    tracks, placed = rig.inbox(Detection2DArray, "tracks"), rig.inbox(Detection3DArray, "tracks_3d")
    markers = rig.inbox(MarkerArray, "markers")

    def send(seconds):
        info.publish(LENS)
        boxes.publish(found(seconds, BOX))

    seconds = feed(
        send, lambda: tracks and tracks[-1].detections and position_of(tracks[-1].detections[0])[2]
    )
    assert not until(lambda: placed)[-1].detections, "without TF it tracks as ever"
    reports = rig.inbox(DiagnosticArray, "/diagnostics")
    missing = "no pose of 'camera' in 'odom'"
    seconds = feed(
        send, lambda: any(missing in each.status[0].message for each in reports[:]), seconds
    )

    def send_with_pose(seconds):
        send(seconds)
        tf.publish(transform(seconds + 0.01, POSE))

    def cubes():
        return [each for array in markers[:] for each in array.markers if each.type == Marker.CUBE]

    def ours():
        return [
            each
            for message in frames[:]
            for each in message.transforms
            if "object" in each.child_frame_id
        ]

    feed(send_with_pose, lambda: placed[-1].detections and cubes() and ours(), seconds)
    (box,) = remembered_by(rig).detections
    assert (box.id, box.header.frame_id, box.results[0].hypothesis.class_id) == ("1", "odom", "mug")
    assert position_of(box) == pytest.approx(IN_ODOM, abs=0.01)
    assert box.bbox.size.z == pytest.approx(0.3, abs=0.02)
    assert 0 < box.results[0].pose.covariance[0] < 1
    assert position_of(tracks[-1].detections[0]) == pytest.approx(IN_CAMERA, abs=0.01)
    assert ours()[-1].child_frame_id == f"{rig.namespace[1:]}/object_1"
    assert ours()[-1].transform.translation.x == pytest.approx(3.5, abs=0.01)
    assert cubes()[-1].pose.position.x == pytest.approx(3.5, abs=0.01)

    objects = rig.inbox(Detection3DArray, "objects", latched=True)
    assert rig.call(Trigger, "tracker/reset").success
    until(lambda: objects and not objects[-1].detections)


def test_what_is_missing_for_the_world_is_said(rig):
    node = rig.start("tracker", target_frame="odom")
    boxes = rig.publisher(Detection2DArray, "detections")
    feed(
        lambda seconds: boxes.publish(found(seconds, BOX)),
        lambda: "needs a distance" in node.log and "camera_info: nobody publishes it" in node.log,
    )


@pytest.mark.parametrize(("target", "place"), [("odom", IN_ODOM), ("", IN_CAMERA)])
def test_the_followed_object_has_a_pose(target, place, rig):
    rig.start("follower", overrides={"follower": {"target_frame": target}}, object_height=0.3)
    camera, info = rig.publisher(Image, "image"), rig.publisher(CameraInfo, "camera_info")
    tf, poses = (
        rig.publisher(TFMessage, "/tf", len(target[:1])),
        rig.inbox(PoseStamped, "followed_pose"),
    )
    replies = rig.inbox(String, "target_reply", latched=True)
    tell(rig, "target", request(BOX), lambda: replies)

    def send(seconds):
        info.publish(LENS)
        camera.publish(frame(seconds, TEXTURE))
        tf.publish(transform(seconds - 0.1, POSE))  # Late by more than a frame.

    feed(send, lambda: len(poses) > 3)
    at = poses[-1].pose.position
    assert poses[-1].header.frame_id == (target or "camera")
    assert (at.x, at.y, at.z) == pytest.approx(place, abs=0.08)
