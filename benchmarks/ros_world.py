"""The rendered room through the real detector and tracker nodes, with depth and late poses on TF.

test/ros/run.sh python -m benchmarks.ros_world [--rooms 3] [--features edges]
"""

import argparse
import math
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

from benchmarks.common import print_table
from benchmarks.ros_rig import Rig, feed, header_at, until
from ism_tracker import teach
from ism_tracker.demo.room import Room, RoomFrame, teaching_pictures
from ism_tracker.ros.messages import box_of, image_message, stamp_of
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array

RATE = 10


def transform(seconds: float, pose: Array, child: str = "camera") -> TFMessage:
    """A pose in `odom`."""
    message = TransformStamped(header=header_at(seconds), child_frame_id=child)
    message.header.frame_id = "odom"
    moved, turned = message.transform.translation, message.transform.rotation
    moved.x, moved.y, moved.z = pose[:3, 3].tolist()
    turned.x, turned.y, turned.z, turned.w = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
    return TFMessage(transforms=[message])


def messages_of(frame: RoomFrame, seconds: float) -> dict[str, Any]:
    """By topic, in the order of sending: the pose comes last, as odometry often does."""
    header, (height, width) = header_at(seconds), frame.depth.shape
    assert frame.camera.pose is not None
    return {
        "camera_info": CameraInfo(
            header=header, width=width, height=height, k=frame.camera.matrix.ravel()
        ),
        "image": image_message(header, frame.image),
        "depth": image_message(header, (1000 * frame.depth).clip(0, 65535).astype(np.uint16)),
        "/tf": transform(seconds, frame.camera.pose),
    }


def frames_of(room: Room) -> Iterator[RoomFrame]:
    """Nothing is in view for most of the minute, so one frame a second stands for it."""
    away = range(8 * RATE, len(room) - 8 * RATE)
    return (room.frame(n) for n in range(len(room)) if n not in away or n % RATE == 0)


def position_of(box: Any) -> tuple[float, float, float]:
    at = box.results[0].pose.pose.position
    return at.x, at.y, at.z


def walk(rig: Rig, model: Path, room: Room) -> tuple[dict[int, set[str]], list[float]]:
    """The IDs that each true object had, and the errors of their positions in metres."""
    rig.start("detector", model=model)
    rig.start("tracker", target_frame="odom", max_wait=30)
    first = room.frame(0)
    publishers = {
        topic: rig.publisher(type(message), topic)
        for topic, message in messages_of(first, 0).items()
    }
    tracks, placed = rig.inbox(Detection2DArray, "tracks"), rig.inbox(Detection3DArray, "tracks_3d")

    def send(frame: RoomFrame, seconds: float) -> Any:
        for topic, message in messages_of(frame, seconds).items():
            publishers[topic].publish(message)

    def answer(inbox: Any, seconds: float) -> Any:
        stamp = stamp_of(header_at(seconds))
        return until(lambda: next((each for each in inbox[-5:] if stamp_of(each) == stamp), None))

    start = feed(lambda at: send(first, at), lambda: placed and placed[-1].detections, rate=5) + 0.5
    ids, errors = defaultdict(set), []
    for frame in frames_of(room):
        send(frame, start + frame.stamp)
        found = answer(tracks, start + frame.stamp).detections
        places = {each.id: each for each in answer(placed, start + frame.stamp).detections}
        truth = [each for each in frame.truth if each.seen]
        overlaps = boxes.iou(boxes.stack(map(box_of, found)), boxes.stack(t.box for t in truth))
        for row, column in zip(*np.nonzero(overlaps > 0.5), strict=True):
            ids[truth[column].id].add(identity := found[row].id)
            if identity in places and (true := truth[column].position):
                errors.append(math.dist(position_of(places[identity]), true))
    return ids, errors


def remembered_by(rig: Rig) -> Any:
    """What a late subscriber is told."""
    objects = rig.inbox(Detection3DArray, "objects", latched=True)
    return until(lambda: objects)[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=3)
    parser.add_argument("--features", default="edges")
    options = parser.parse_args()

    def row(seed: int) -> list[object]:
        with Rig() as rig:
            ids, errors = walk(rig, model, Room(seed, rate=RATE))
            remembered = remembered_by(rig)
        centimetres = (f"{100 * np.percentile(errors, level):.1f}" for level in (50, 95))
        counts = " ".join(str(len(ids[key])) for key in sorted(ids))
        return [seed, counts, len(remembered.detections), *centimetres]

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "cartons.ism")
        teach(teaching_pictures(), features=options.features).save(model)
        header = ("room", "IDs of each carton", "remembered, of 5", "error, cm: median", "95 %")
        print_table(header, map(row, range(options.rooms)))


if __name__ == "__main__":
    main()
