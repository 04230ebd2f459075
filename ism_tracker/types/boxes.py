"""Box geometry.

A box is (left, top, right, bottom) in float pixels. The origin is the image's top-left corner,
so the first pixel's centre is (0.5, 0.5). Functions take (..., 4) arrays unless they say otherwise.
"""

import math
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError

Box: TypeAlias = tuple[float, float, float, float]


def as_box(values: Iterable[float]) -> Box:
    """Four numbers of any type as Python floats."""
    try:
        left, top, right, bottom = map(float, () if isinstance(values, str) else values)
    except (TypeError, ValueError):
        raise InputError(
            f"a box must be four numbers (left, top, right, bottom), not {values!r:.60}"
        ) from None
    return left, top, right, bottom


def stack(boxes: Iterable[Box | Array]) -> Array:
    """(n, 4) float64, also for no boxes."""
    return np.array(list(boxes), dtype=np.float64).reshape(-1, 4)


def centres(boxes: Array) -> Array:
    """(..., 2) x and y."""
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def extents(boxes: Array) -> Array:
    """(..., 2) width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: Array) -> Array:
    """(...) square pixels."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def sizes(boxes: Array) -> Array:
    """(...) square root of the area, which is what "size" means throughout the package."""
    return np.sqrt(areas(boxes))


def from_centres(centre: Array, extent: Array) -> Array:
    """Boxes from (..., 2) centres and (..., 2) widths and heights."""
    return np.concatenate([centre - extent / 2, centre + extent / 2], axis=-1)


def clip(boxes: Array, width: float, height: float) -> Array:
    """The part of each box that lies in the image; a box outside it gets no area."""
    return np.minimum(np.maximum(boxes, 0), (width, height, width, height))


def intersections(first: Array, second: Array) -> Array:
    """(n, m) areas shared by (n, 4) and (m, 4) boxes."""
    left, top, right, bottom = np.ascontiguousarray(second.T)
    width, height = np.minimum(first[:, 2:3], right), np.minimum(first[:, 3:4], bottom)
    width -= np.maximum(first[:, 0:1], left)
    height -= np.maximum(first[:, 1:2], top)
    np.maximum(width, 0, out=width)
    width *= np.maximum(height, 0, out=height)
    return width


def iou(first: Array, second: Array) -> Array:
    """(n, m) intersection over union of (n, 4) and (m, 4) boxes."""
    shared = intersections(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-12)


def covered(first: Array, second: Array) -> Array:
    """(n, m) fraction of each of the first boxes that each of the second covers."""
    return intersections(first, second) / np.maximum(areas(first)[:, None], 1e-12)


def pixel_bounds(box: Box | Array, width: int, height: int) -> tuple[slice, slice]:
    """The rows and columns of an image that one box touches."""
    left, top, right, bottom = box
    return (
        slice(min(max(math.floor(top), 0), height), min(max(math.ceil(bottom), 0), height)),
        slice(min(max(math.floor(left), 0), width), min(max(math.ceil(right), 0), width)),
    )


def cut_out(image: Array, box: Box | Array) -> Array:
    """The pixels that one box touches, as a view of the image."""
    return image[pixel_bounds(box, image.shape[1], image.shape[0])]


def rotation(angle: float) -> Array:
    """The (2, 2) matrix that turns x and y by radians, anticlockwise as seen."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


def corners(box: Box, angle: float = 0.0) -> Array:
    """(4, 2) corners of one box, turned about its centre by radians anticlockwise as seen."""
    edges = np.array(box)
    offsets = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * extents(edges) / 2
    return centres(edges) + offsets @ rotation(angle).T


def within(points: Array, boxes: Array) -> Array:
    """(n,) bool: which of (n, 2) points lie in any of (m, 4) boxes."""
    inside = (points[:, None] > boxes[:, :2]) & (points[:, None] < boxes[:, 2:])
    return np.count_nonzero(np.all(inside, axis=2), axis=1) > 0
