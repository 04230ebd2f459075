"""Affine poses.

A pose is six floats: the centre's x and y in pixels, the logarithms of width and height, the
angle in radians and the skew. It maps the unit square about the origin onto the object.
"""

import math

import numpy as np

from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import Box

CENTRE, EXTENT, ANGLE = slice(0, 2), slice(2, 4), 4
TILT = 0.6
"""Radians under which a turn counts less towards the box, which it would only fatten."""
MIN_SIZE = 4.0


def from_box(box: Box) -> Array:
    """(6,) upright pose."""
    edges = np.array(box)
    return np.concatenate([boxes.centres(edges), np.log(boxes.extents(edges)), (0, 0)])


def axes(poses: Array) -> Array:
    """(..., 2, 2) matrices whose columns are the top and left edges of (..., 6) poses."""
    width, height = np.exp(poses[..., 2]), np.exp(poses[..., 3])
    cos, sin, skew = np.cos(poses[..., ANGLE]), np.sin(poses[..., ANGLE]), poses[..., 5]
    matrices = np.empty((*poses.shape[:-1], 2, 2))
    matrices[..., 0, 0], matrices[..., 0, 1] = cos * width, (cos * skew - sin) * height
    matrices[..., 1, 0], matrices[..., 1, 1] = sin * width, (sin * skew + cos) * height
    return matrices


def to_box(pose: Array) -> Box:
    """The upright box around the ellipse in a pose, as few objects fill their corners."""
    pose = pose.copy()
    pose[ANGLE] *= min(1, (pose[ANGLE] / TILT) ** 2)
    return boxes.as_box(boxes.from_centres(pose[CENTRE], np.linalg.norm(axes(pose), axis=1)))


def size(pose: Array) -> float:
    """The square root of the area, in pixels."""
    return math.exp((pose[2] + pose[3]) / 2)


def moved(pose: Array, centre: Array, zoom: float = 1.0) -> Array:
    """The same shape at another place, and perhaps another size."""
    return np.concatenate([centre, pose[EXTENT] + math.log(zoom), pose[ANGLE:]])


def distance(start: Array, end: Array) -> float:
    """Between two centres, in sizes of the first pose."""
    return math.hypot(*(end - start)[CENTRE]) / size(start)


def confined(pose: Array, width: int, height: int) -> Array:
    """The nearest pose that has its centre in the image and a size that can be followed."""
    zoom = min(max(size(pose), MIN_SIZE), 2 * max(width, height)) / size(pose)
    return moved(pose, np.clip(pose[CENTRE], 0, (width, height)), zoom)
