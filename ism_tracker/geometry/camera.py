"""A calibrated camera, and where in space it sees a box's object.

The optical frame has x to the right, y down and z forward. A ray is its x and y at z = 1.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import InputError

MIDDLES = (0.4, 0.8)
"""Fractions of a box's width and height whose depth is read; the second if the first is a hole."""
_MIN_READ = 0.1  # of those pixels
_GRID = np.mgrid[-0.5:0.5:15j, -0.5:0.5:15j].reshape(2, -1).T


@dataclass(frozen=True, eq=False)
class Camera:
    """Intrinsics, and the pose at one frame.

    Attributes:
        matrix: (3, 3) intrinsics, in OpenCV's convention.
        distortion: OpenCV's 4, 5, 8, 12 or 14 coefficients; None for a rectified image.
        pose: (4, 4) from the optical frame to the world, in metres; None if it is not known.
        fisheye: whether the four coefficients are those of the equidistant model.
        size: width and height of the calibrated image, if known.
    """

    matrix: Array
    distortion: Array | None = None
    pose: Array | None = None
    fisheye: bool = field(default=False, kw_only=True)
    size: tuple[int, int] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        matrix = _numbers("matrix", self.matrix)
        if matrix.size != 9 or not (matrix.flat[0] > 0 and matrix.flat[4] > 0):
            raise InputError("a camera's matrix must be 3x3, with positive focal lengths")
        matrix = matrix.reshape(3, 3)
        if matrix[2, :2].any():
            raise InputError("a camera's matrix must end in the row 0, 0, 1; is it transposed?")
        lens = _numbers("distortion", () if self.distortion is None else self.distortion).ravel()
        if self.fisheye:
            lens = lens[:4] if lens[:4].any() and not lens[4:].any() else lens
            lens = lens if lens.any() else np.zeros(4)
        if len(lens) not in ((4,) if self.fisheye else (0, 4, 5, 8, 12, 14)):
            counts = "4" if self.fisheye else "4, 5, 8, 12 or 14"
            raise InputError(f"this lens needs {counts} distortion coefficients, not {len(lens)}")
        object.__setattr__(self, "matrix", matrix)
        object.__setattr__(self, "distortion", lens if self.fisheye or lens.any() else None)
        object.__setattr__(self, "pose", None if self.pose is None else _rigid(self.pose))

    @classmethod
    def from_info(cls, info: Any, rectified: bool = False) -> "Camera":
        """From a `CameraInfo` of ROS 1 or 2. A `rectified` image has intrinsics of its own."""
        k, p, d = (getattr(info, name if hasattr(info, name) else name.upper()) for name in "kpd")
        rectified = rectified and p[0] > 0
        matrix = np.reshape(p, (3, 4))[:, :3] if rectified else np.reshape(k, (3, 3))
        if not (matrix[0, 0] > 0 and matrix[1, 1] > 0 and info.width and info.height):
            raise InputError("the camera is not calibrated")
        # The calibration is that of the whole sensor, before any cropping and binning.
        across, down, roi = max(info.binning_x, 1), max(info.binning_y, 1), info.roi
        to_image = np.array([[1, 0, -roi.x_offset], [0, 1, -roi.y_offset], [0, 0, 1]])
        return cls(
            np.diag([1 / across, 1 / down, 1]) @ to_image @ matrix,
            None if rectified else np.array(d),
            fisheye=not rectified and info.distortion_model in ("equidistant", "fisheye"),
            size=((roi.width or info.width) // across, (roi.height or info.height) // down),
        )

    def at(self, pose: Array | None) -> "Camera":
        """The same camera with another pose."""
        return replace(self, pose=pose)

    def for_image(self, width: int, height: int) -> "Camera":
        """The camera of an image that may have been scaled since the calibration."""
        if self.size == (width, height):
            return self
        across, down = np.divide((width, height), self.size or (width, height))
        if self.size and abs(across / down - 1) > 0.02:
            raise InputError(
                f"the calibration is for {self.size[0]}x{self.size[1]}, "
                f"which a {width}x{height} image is no scaled copy of"
            )
        scaling = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
        return replace(self, matrix=scaling @ self.matrix, size=(width, height))

    @property
    def extent(self) -> Array:
        """(2,) the image's width and height; if unknown, twice the principal point."""
        return np.array(self.size or 2 * self.matrix[:2, 2] + 1, float)

    def rays(self, pixels: Array) -> Array:
        """(n, 2) rays through (n, 2) pixels."""
        # OpenCV puts pixel centres on whole numbers.
        points = np.asarray(pixels, float) - 0.5
        if self.distortion is None or not len(points):
            return (points - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        return undistort(points.reshape(-1, 1, 2), self.matrix, self.distortion).reshape(-1, 2)

    def pixels(self, rays: Array) -> Array:
        """(n, 2) pixels of (n, 2) rays, which may lie far outside the image."""
        plain = rays * self.matrix.diagonal()[:2] + self.matrix[:2, 2] + 0.5
        if self.distortion is None or not len(rays):
            return plain
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        points = np.column_stack([rays, np.ones(len(rays))])[None]
        bent = project(points, np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0]
        bent = bent.reshape(-1, 2) + 0.5
        # Beyond the view, a lens's polynomial may fold back into the image.
        return np.where(np.abs(self.rays(bent) - rays).max(axis=1)[:, None] < 0.05, bent, plain)

    def to_world(self, points: Array) -> Array:
        """(..., 3) points of the optical frame, in the world. This needs a pose."""
        assert self.pose is not None
        return points @ self.pose[:3, :3].T + self.pose[:3, 3]

    def from_world(self, points: Array) -> Array:
        """(..., 3) points of the world, in the optical frame. This needs a pose."""
        assert self.pose is not None
        return (points - self.pose[:3, 3]) @ self.pose[:3, :3]

    def position(self, box: Box, distance: float) -> tuple[float, float, float]:
        """The box's centre in the optical frame, given its z."""
        ((x, y),) = self.rays(boxes.centres(np.array([box])))
        return float(x * distance), float(y * distance), distance

    def distance_by_height(self, box: Box, metres: float) -> float:
        """The z at which an object so tall fills the box; NaN if the image's edge cuts it."""
        left, top, right, bottom = box
        if top <= 0 or bottom >= self.extent[1] or bottom <= top:
            return math.nan
        upper, lower = self.rays(np.array([[(left + right) / 2, y] for y in (top, bottom)]))
        return float(metres / (lower[1] - upper[1]))

    def distance_by_ground(self, box: Box, ground_z: float) -> float:
        """The z of an object that stands on the world's plane at `ground_z`; NaN if none can."""
        left, top, right, bottom = box
        if self.pose is None or bottom >= self.extent[1]:
            return math.nan
        rays = self.rays(np.array([[(left + right) / 2, y] for y in (bottom, (top + bottom) / 2)]))
        foot, middle = np.column_stack([rays, (1, 1)]) @ self.pose[:3, :3].T
        drop = ground_z - self.pose[2, 3]
        if foot[2] * np.sign(drop) < 0.02:  # It is at the horizon, or beyond.
            return math.nan
        # The centre lies over the foot, and no lower than the ground.
        over = np.linalg.norm(foot[:2]) / max(float(np.linalg.norm(middle[:2])), 1e-6) / foot[2]
        return float(min(drop * over, drop / middle[2] if drop * middle[2] > 0 else math.inf))

    def distance_by_depth(self, box: Box, depth: Array, others: Array | None = None) -> float:
        """The median z in the box's middle, from an aligned image of any size; NaN if unread.

        What it shares with (n, 4) `others` is left out, if enough remains.
        """
        tries: list[tuple[float, Array | None, float]] = [(it, None, _MIN_READ) for it in MIDDLES]
        if others is not None and len(others):
            tries.insert(0, (sum(MIDDLES) / 2, others, 2 * _MIN_READ))
        for middle, without, enough in tries:
            readings, fraction = self.readings(box, depth, middle, without)
            if fraction >= enough:
                break
        return float(np.sort(readings)[(len(readings) - 1) // 2]) if fraction else math.nan

    def readings(
        self, box: Box | Array, depth: Array, middle: float, others: Array | None = None
    ) -> tuple[Array, float]:
        """(n,) known depths on a grid in a fraction of a box, and what fraction of it they are."""
        inside = boxes.clip(np.array(box), *self.extent)
        if not boxes.areas(inside):
            return np.zeros(0), 0.0
        points = boxes.centres(inside) + _GRID * middle * boxes.extents(inside)
        if others is not None:
            within = (points[:, None] > others[:, :2]) & (points[:, None] < others[:, 2:])
            points = points[~(within[..., 0] & within[..., 1]).any(axis=1)]
        columns, rows = (points * (depth.shape[::-1] / self.extent)).astype(int).T
        read = depth[rows, columns]
        known = read[(read > 0) & (read < math.inf)]
        return known, len(known) / len(_GRID)


def pose_matrix(translation: Any, quaternion: Any) -> Array:
    """(4, 4) from x, y, z and a quaternion's x, y, z, w, as ROS orders them."""
    from scipy.spatial.transform import Rotation

    if not 0 < np.linalg.norm(quaternion) < math.inf:
        raise InputError(f"{tuple(quaternion)} is no rotation")
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_quat(quaternion).as_matrix(), translation
    return pose


def _numbers(name: str, values: Any) -> Array:
    try:
        numbers = np.array(values, float)
    except (TypeError, ValueError):
        raise InputError(f"a camera's {name} must be an array of numbers") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"a camera's {name} holds NaN or infinity")
    return numbers


def _rigid(values: Any) -> Array:
    pose = _numbers("pose", values)
    if pose.shape != (4, 4):
        raise InputError(f"a camera's pose must be 4x4, not {pose.shape}")
    turn = pose[:3, :3]
    if (
        pose[3, :3].any()
        or np.abs(turn @ turn.T - np.eye(3)).max() > 0.02
        or np.linalg.det(turn) < 0
    ):
        raise InputError(
            "a camera's pose must be a rotation, with a translation in its last column"
        )
    return pose
