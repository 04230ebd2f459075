"""From what the tracker knows of an object to the `Track` that callers get."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ism_tracker.tracking.snapshot import Snapshot
from ism_tracker.tracking.target import Target
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection
from ism_tracker.types.tracks import Track

_MAX_GUESS_SIZES, _MAX_GUESS_SECONDS = 1.0, 0.5
_UNBOUNDED = 1 << 14  # pixels


def report(
    target: Target, box: Sequence[float], velocity: Sequence[float], now: Snapshot, seen: bool
) -> Track:
    """A target with its box's (4,) edges and (2,) velocity."""
    found, place, edges = target.detection, target.place, boxes.as_box(box)
    more: dict[str, Any] = {}
    if place and place.ranged:
        away = now.stamp - place.stamp
        speed = place.velocity * (place.moving or away < _MAX_GUESS_SECONDS)
        width, height = place.extent.tolist()
        ahead = speed * min(away, _MAX_GUESS_SECONDS) * place.moving
        more = {
            "position": tuple((place.surface + ahead).tolist()),
            "size": (width, width, height),
            "world_velocity": tuple(speed.tolist()),
            "covariance": tuple(map(tuple, place.covariance.tolist())),
        }
    if seen and found.mask is not None:
        more["mask"] = _mask(found, edges, now, carried=now.stamp > target.last_seen)
    return Track(
        target.id,
        edges,
        min(max(float(found.score), 0.0), 1.0),
        target.label,
        (velocity[0], velocity[1]),
        now.stamp - target.born,
        seen,
        found.angle,
        1 / (1 + math.exp(-target.existence * max(1 - target.absence, -1))),
        former_id=target.former_id,
        **more,
    )


def plausible_box(
    target: Target, predicted: Sequence[float], velocity: Sequence[float], stamp: float
) -> Box:
    """A hidden target's box: of its last size, and little beyond where it was lost."""
    last, way = np.array(target.detection.box), np.array(velocity) * (stamp - target.last_seen)
    beyond = 1 - _MAX_GUESS_SIZES * boxes.sizes(last) / max(math.hypot(*way), 1e-9)
    centre = boxes.centres(np.array(predicted)) - way * max(beyond, 0)
    return boxes.as_box(boxes.from_centres(centre, boxes.extents(last)))


def _mask(found: Detection, box: Box, now: Snapshot, carried: bool) -> Array:
    """A detection's mask over the pixels of a track's box, moved with it if that was carried."""
    assert found.mask is not None
    size = now.viewpoint.thumbnail.size if now.viewpoint.thumbnail else (_UNBOUNDED, _UNBOUNDED)
    rows, columns = boxes.pixel_bounds(Detection(box, angle=found.angle).bounds, *size)
    old_rows, old_columns = boxes.pixel_bounds(found.bounds, *size)
    shift = boxes.centres(np.subtract(box, found.box)) * carried
    shift += (old_columns.start - columns.start, old_rows.start - rows.start)
    shape = columns.stop - columns.start, rows.stop - rows.start
    if not found.mask.size or 0 in shape:
        return np.zeros(shape[::-1], bool)
    moves = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(found.mask.astype(np.uint8), moves, shape, flags=cv2.INTER_NEAREST) > 0
