"""Images, detections and tracks as standard messages, and back."""

import array
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from sensor_msgs.msg import CompressedImage
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, LabelInfo, ObjectHypothesisWithPose

from ism_tracker.io.image_messages import decode_compressed, decode_image
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection
from ism_tracker.types.tracks import Track

SECOND = 1_000_000_000


def stamp_of(message: Any) -> int:
    """A message's stamp in nanoseconds, which compare exactly."""
    return message.header.stamp.sec * SECOND + message.header.stamp.nanosec


def as_bytes(values: Array) -> "array.array[int]":
    """What a `uint8[]` field takes without checking each byte."""
    data = array.array("B")
    data.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return data


def pixels_of(message: Any) -> Image:
    """An `Image` or a `CompressedImage` as BGR. It may share the message's memory."""
    if isinstance(message, CompressedImage):
        return decode_compressed(message)
    return decode_image(message)


def image_message(header: Header, pixels: Array) -> ImageMessage:
    """BGR pixels, or one channel of uint8 or uint16."""
    height, width = pixels.shape[:2]
    return ImageMessage(
        header=header,
        height=height,
        width=width,
        encoding="bgr8" if pixels.ndim == 3 else f"mono{8 * pixels.itemsize}",
        step=pixels.nbytes // height,
        data=as_bytes(pixels),
    )


class BoxMessages:
    """Makes each message from the parts of the last, since rclpy builds boxes slowly."""

    def __init__(self) -> None:
        self._boxes: list[Detection2D] = []

    def make(self, header: Header, objects: Sequence[Detection | Track]) -> Detection2DArray:
        """Detections, or tracks with their IDs. Publish it before making the next."""
        while len(self._boxes) < len(objects):
            self._boxes.append(Detection2D(results=[ObjectHypothesisWithPose()]))
        for message, found in zip(self._boxes, objects, strict=False):
            message.header = header
            _fill(message, found)
        return Detection2DArray(header=header, detections=self._boxes[: len(objects)])


def _fill(message: Detection2D, found: Detection | Track) -> None:
    result, box = message.results[0], message.bbox
    message.id = str(found.id) if isinstance(found, Track) else ""
    # rclpy sends garbage for anything but a Python float in a float field.
    result.hypothesis.class_id, result.hypothesis.score = found.label, float(found.score)
    box.center.position.x, box.center.position.y, box.size_x, box.size_y = to_centred(found.box)
    box.center.theta = float(found.angle)
    position = result.pose.pose.position
    position.x = position.y = position.z = 0.0


def to_centred(box: Box) -> tuple[float, float, float, float]:
    """The centre's x and y, the width and the height, as ROS has a box."""
    left, top, right, bottom = map(float, box)
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top


def from_centred(x: float, y: float, width: float, height: float) -> Box:
    """The inverse of `to_centred`."""
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def box_of(message: Detection2D) -> Box:
    """Left, top, right and bottom."""
    box, centre = message.bbox, message.bbox.center.position
    return from_centred(centre.x, centre.y, box.size_x, box.size_y)


def has_box(message: Detection2D) -> bool:
    """Whether its box is finite and has an area."""
    box = message.bbox
    return box.size_x > 0 and box.size_y > 0 and math.isfinite(sum(box_of(message)))


def best_guess(message: Detection2D) -> tuple[str, float]:
    """Label and score of the best hypothesis. With none, no label and a full score."""
    guesses = [(result.hypothesis.class_id, result.hypothesis.score) for result in message.results]
    return max(guesses, key=lambda guess: guess[1], default=("", 1.0))


def detection_of(message: Detection2D) -> Detection:
    """Any detector's box."""
    label, score = best_guess(message)
    return Detection(box_of(message), score, label or "object", angle=message.bbox.center.theta)


def track_of(message: Detection2D) -> Track:
    """Any tracker's box. An ID that is not a number is turned into one."""
    number = int(message.id) if message.id.isdecimal() else zlib.crc32(message.id.encode())
    found = detection_of(message)
    return Track(number, found.box, found.score, found.label, angle=found.angle)


def labels_of(message: LabelInfo) -> list[str]:
    """Our detector's labels, by `class_id`."""
    return [each.class_name for each in message.class_map]
