"""Images, detections and tracks as standard messages, and back."""

import array
import math
import struct
import threading
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, PointCloud2, PointField
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, LabelInfo, ObjectHypothesisWithPose

from ism_tracker.io.image_messages import ImageDecoder, decode_depth
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection, Evidence
from ism_tracker.types.errors import InputError
from ism_tracker.types.tracks import Track

SECOND = 1_000_000_000


def stamp_of(message: Any) -> int:
    """A message's or a header's stamp in nanoseconds, which compare exactly."""
    stamp = getattr(message, "header", message).stamp
    return stamp.sec * SECOND + stamp.nanosec


def as_bytes(values: Array) -> "array.array[int]":
    """What a `uint8[]` field takes without checking each byte."""
    data = array.array("B")
    data.frombytes(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return data


def pixels_of(message: Any) -> Image:
    """An `Image` or a `CompressedImage` as BGR. It may share the message's memory."""
    return ImageDecoder()(message)


class ImageFrame:
    """An image message that is decoded once, when it is first needed, by whichever thread.

    Attributes:
        nbytes: the memory that it holds at present.
    """

    def __init__(self, message: Any, decode: Callable[[Any], Image]) -> None:
        self.header, self.nbytes = message.header, len(message.data)
        self.message, self._decode = message, decode
        self._decoded: Array | None = None
        self._lock = threading.Lock()

    @property
    def pixels(self) -> Image:
        """BGR, shared with other nodes: copy it before drawing on it."""
        return self._once(self._decode)

    @property
    def metres(self) -> Array:
        """(height, width) depth, with NaN where there is no reading."""
        return self._once(decode_depth)

    def _once(self, decode: Callable[[Any], Array]) -> Array:
        with self._lock:
            if self._decoded is None:
                self._decoded = decode(self.message)
                self.message, self.nbytes = None, self._decoded.nbytes
            return self._decoded


class ImageReader:
    """Makes an `ImageFrame` of each serialised message of one topic."""

    def __init__(self, kind: type) -> None:
        self._kind = kind
        self._decode = ImageDecoder()  # It keeps the brightness of 16-bit frames steady.

    def read(self, data: bytes) -> ImageFrame:
        if self._kind is CompressedImage:
            return ImageFrame(deserialize_message(data, CompressedImage), self._decode)
        return ImageFrame(_image_in(data), self._decode)


def _image_in(data: bytes) -> SimpleNamespace:
    """The fields of a serialised `Image`. rclpy would copy the pixels twice more."""
    order, offset = "<" if data[1] & 1 else ">", 4

    def numbers(layout: str) -> tuple[int, ...]:
        nonlocal offset
        start = offset + -offset % struct.calcsize(layout[0])
        offset = start + struct.calcsize(order + layout)
        return struct.unpack_from(order + layout, data, start)

    def sequence() -> memoryview:
        nonlocal offset
        (length,) = numbers("I")
        offset += length
        return memoryview(data)[offset - length : offset]

    image = SimpleNamespace(header=Header())
    image.header.stamp.sec, image.header.stamp.nanosec = numbers("iI")
    image.header.frame_id = str(sequence()[:-1], "utf-8")
    image.height, image.width = numbers("II")
    image.encoding = str(sequence()[:-1], "utf-8")
    (image.is_bigendian,), (image.step,), image.data = numbers("B"), numbers("I"), sequence()
    return image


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


def number_of(identity: str) -> int:
    """A track's ID. One that is not a number is turned into one."""
    return int(identity) if identity.isdecimal() else zlib.crc32(identity.encode())


def track_of(message: Detection2D) -> Track:
    """Any tracker's box."""
    found = detection_of(message)
    return Track(number_of(message.id), found.box, found.score, found.label, angle=found.angle)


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

    def __init__(self, name: str, columns: list[Any]) -> None:
        self._name = name
        self.dtype = np.dtype(_BOX + columns)
        self._fields = [
            PointField(
                name=column,
                offset=offset,
                datatype=_TYPES[kind.base.str],
                count=math.prod(kind.shape),
            )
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
        codebook = 0 if found.evidence is None else found.evidence.codebook
        shared = codebook, index, labels.index(found.label)
        kind = CONFIDENT_BOX if found.confident else WEAK_BOX
        rows[head] = *_centred(found), found.score, kind, *shared
        rows["z"][head] = found.followed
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
        x, y, z, width, height, angle, score, kind, codebook, _, label = rows[head].item()
        parts = slice(head + 1, end)
        evidence = Evidence(entries[parts], points[parts], weights[parts], codebook)
        known = evidence if codebook or evidence else None
        name = labels[label] if label < len(labels) else ""
        box = _cornered(x, y, width, height)
        confident = kind == CONFIDENT_BOX
        detections.append(Detection(box, score, name, known, confident, angle, followed=z > 0))
    return detections


def embeddings_message(header: Header, detections: Sequence[Detection]) -> PointCloud2:
    """A row for each detection that has an embedding, with its index in the evidence."""
    rows: list[Any] = [
        (*_centred(found), index, found.embedding)
        for index, found in enumerate(detections)
        if found.embedding is not None
    ]
    table = _embeddings_table(len(rows[0][-1]) if rows else 1)
    return table.message(header, np.array(rows, table.dtype))


def with_embeddings(detections: Sequence[Detection], message: PointCloud2) -> list[Detection]:
    """The detections of an evidence table, with the embeddings of the same stamp."""
    rows = _embeddings_table(message.fields[-1].count if message.fields else 1).rows(message)
    vectors = dict(zip(rows["detection"].tolist(), rows["embedding"].copy(), strict=True))
    return [replace(found, embedding=vectors.get(index)) for index, found in enumerate(detections)]


@lru_cache(4)
def _embeddings_table(length: int) -> _Table:
    return _Table("a table of embeddings", [("detection", "<u4"), ("embedding", "<f4", (length,))])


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
        own, twin = published[row], confident[column]
        joined[row] = replace(twin, box=own.box, score=own.score, label=own.label, angle=own.angle)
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
