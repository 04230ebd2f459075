"""Images, detections and tracks as standard messages, and back."""

import array
import math
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sensor_msgs.msg import CompressedImage, PointCloud2, PointField
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, LabelInfo, ObjectHypothesisWithPose

from ism_tracker.io.image_messages import decode_compressed, decode_image
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection, Evidence
from ism_tracker.types.errors import InputError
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
    centre = box.center.position
    centre.x, centre.y, _, box.size_x, box.size_y, box.center.theta = _centred(found)
    position = result.pose.pose.position
    position.x = position.y = position.z = 0.0


def _centred(found: Detection | Track) -> tuple[float, ...]:
    """A box as ROS has it: the centre's x, y and z, the width, the height and the angle."""
    box = np.array(found.box, float)
    return *boxes.centres(box).tolist(), 0.0, *boxes.extents(box).tolist(), float(found.angle)


def _cornered(x: float, y: float, width: float, height: float) -> Box:
    return boxes.as_box(boxes.from_centres(np.array([x, y]), np.array([width, height])))


def box_of(message: Detection2D) -> Box:
    """Left, top, right and bottom."""
    box, centre = message.bbox, message.bbox.center.position
    return _cornered(centre.x, centre.y, box.size_x, box.size_y)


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


# What `Detection2D` has no room for travels as `PointCloud2` tables with named fields.
_TYPES = {"<f4": PointField.FLOAT32, "<i4": PointField.INT32, "<u4": PointField.UINT32}
_TYPES |= {"<u2": PointField.UINT16}
_BOX = [(name, "<f4") for name in ("x", "y", "z", "width", "height", "angle")]

CONFIDENT_BOX, WEAK_BOX = -1, -2
"""The `entry` of the row that heads each detection's parts, and holds its box and score."""


class _Table:
    """Rows of one layout, to a message and back."""

    def __init__(self, name: str, columns: list[tuple[str, str]]) -> None:
        self._name = name
        self.dtype = np.dtype(_BOX + columns)
        self._fields = [
            PointField(name=column, offset=offset, datatype=_TYPES[kind.str], count=1)
            for column, (kind, offset, *_) in (self.dtype.fields or {}).items()
        ]

    def message(self, header: Header, rows: Array) -> PointCloud2:
        return PointCloud2(
            header=header,
            height=1,
            width=len(rows),
            fields=self._fields,
            point_step=rows.itemsize,
            row_step=rows.nbytes,
            data=as_bytes(rows),
            is_dense=True,
        )

    def rows(self, message: PointCloud2) -> Array:
        names = tuple(field.name for field in message.fields)
        if names != self.dtype.names or len(message.data) != message.width * self.dtype.itemsize:
            raise InputError(f"a cloud with the fields {', '.join(names)} is not {self._name}")
        return np.frombuffer(message.data, self.dtype)


_EVIDENCE = _Table(
    "evidence",
    [
        ("weight", "<f4"),
        ("entry", "<i4"),
        ("codebook", "<u4"),
        ("detection", "<u2"),
        ("label", "<u2"),
    ],
)
_STATES = _Table(
    "a table of track states",
    [(name, "<f4") for name in ("score", "vx", "vy", "age")] + [("id", "<u4"), ("seen", "<u4")],
)


def evidence_message(
    header: Header, detections: Sequence[Detection], labels: Sequence[str]
) -> PointCloud2:
    """For each detection, confident or weak, a row for its box and then one for each part."""
    counts = [len(found.evidence or ()) for found in detections]
    rows = np.zeros(sum(counts) + len(counts), _EVIDENCE.dtype)
    head = 0
    for index, (found, count) in enumerate(zip(detections, counts, strict=True)):
        shared = found.evidence.codebook if found.evidence else 0, index, labels.index(found.label)
        kind = CONFIDENT_BOX if found.confident else WEAK_BOX
        rows[head] = *_centred(found), found.score, kind, *shared
        if found.evidence:
            parts = rows[head + 1 : head + 1 + count]
            parts["x"], parts["y"] = found.evidence.points.T
            parts["weight"], parts["entry"] = found.evidence.weights, found.evidence.entries
            parts["codebook"], parts["detection"], parts["label"] = shared
        head += count + 1
    return _EVIDENCE.message(header, rows)


def evidence_of(message: PointCloud2, labels: Sequence[str] = ()) -> list[Detection]:
    """The detections of an evidence table. One whose label is not known gets the label ""."""
    rows = _EVIDENCE.rows(message)
    entries, weights = rows["entry"].copy(), rows["weight"].copy()
    points = np.column_stack([rows["x"], rows["y"]])
    heads = np.flatnonzero(entries < 0).tolist()
    detections = []
    for head, end in zip(heads, [*heads[1:], len(rows)], strict=False):
        x, y, _, width, height, angle, score, kind, codebook, _, label = rows[head].item()
        parts = slice(head + 1, end)
        evidence = Evidence(entries[parts], points[parts], weights[parts], codebook)
        name = labels[label] if label < len(labels) else ""
        box = _cornered(x, y, width, height)
        detections.append(
            Detection(box, score, name, evidence or None, kind == CONFIDENT_BOX, angle)
        )
    return detections


def with_evidence(published: Sequence[Detection], table: Sequence[Detection]) -> list[Detection]:
    """The published detections, each with the table's evidence, and then the weak ones.

    They are paired by their boxes, since a node in between may have dropped or changed some.
    """
    confident = [found for found in table if found.confident]
    overlap = boxes.iou(
        boxes.stack(found.box for found in published), boxes.stack(found.box for found in confident)
    )
    joined = list(published)
    for row, column in zip(*np.nonzero(overlap > 0.999), strict=True):
        joined[row] = replace(published[row], evidence=confident[column].evidence, confident=True)
    return joined + [found for found in table if not found.confident and found.label]


def states_message(header: Header, tracks: Sequence[Track]) -> PointCloud2:
    """A row for each track."""
    rows = [
        (*_centred(track), track.score, *track.velocity, track.age, track.id, track.seen)
        for track in tracks
    ]
    return _STATES.message(header, np.array(rows, _STATES.dtype))


def states_of(message: PointCloud2) -> list[Track]:
    """The tracks of a table, with the label "": only `tracks` holds text."""
    return [
        Track(number, _cornered(x, y, width, height), score, "", (vx, vy), age, bool(seen), angle)
        for x, y, _, width, height, angle, score, vx, vy, age, number, seen in _STATES.rows(
            message
        ).tolist()
    ]
