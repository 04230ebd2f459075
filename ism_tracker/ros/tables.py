"""What `Detection2D` has no room for, as `PointCloud2` tables with named fields."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from ism_tracker.ros.messages import as_bytes, from_centred, to_centred
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.detections import Detection, Evidence
from ism_tracker.types.errors import InputError
from ism_tracker.types.tracks import Track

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


def _box_columns(found: Detection | Track) -> tuple[float, ...]:
    x, y, width, height = to_centred(found.box)
    return x, y, 0, width, height, found.angle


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
        rows[head] = *_box_columns(found), found.score, kind, *shared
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
        box = from_centred(x, y, width, height)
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
        (*_box_columns(track), track.score, *track.velocity, track.age, track.id, track.seen)
        for track in tracks
    ]
    return _STATES.message(header, np.array(rows, _STATES.dtype))


def states_of(message: PointCloud2) -> list[Track]:
    """The tracks of a table, with the label "": only `tracks` holds text."""
    return [
        Track(
            number, from_centred(x, y, width, height), score, "", (vx, vy), age, bool(seen), angle
        )
        for x, y, _, width, height, angle, score, vx, vy, age, number, seen in _STATES.rows(
            message
        ).tolist()
    ]
