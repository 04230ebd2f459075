"""Where in space a box's object is, as one calibrated camera sees it."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import Box

MIDDLE = 0.4
"""The share of a box's width and height whose depth is read: its edges show the background."""


@dataclass(frozen=True, eq=False)
class Pinhole:
    """A camera, with x to the right, y down and z forward.

    Attributes:
        matrix: (3, 3) intrinsics, in OpenCV's convention.
        distortion: OpenCV's coefficients; empty for a rectified image.
        fisheye: whether they are those of the equidistant model.
        width, height: of the image, in pixels.
    """

    matrix: Array
    distortion: Array
    fisheye: bool
    width: int
    height: int

    def position(self, box: Box, distance: float) -> tuple[float, float, float]:
        """The box's centre in metres, given its z."""
        ((x, y),) = self._rays(boxes.centres(np.array([box])))
        return float(x * distance), float(y * distance), distance

    def distance_by_height(self, box: Box, metres: float) -> float:
        """The z at which an object so tall fills the box; NaN if the image's edge cuts it."""
        left, top, right, bottom = box
        if top <= 0 or bottom >= self.height or bottom <= top:
            return math.nan
        upper, lower = self._rays(np.array([[(left + right) / 2, y] for y in (top, bottom)]))
        return float(metres / (lower[1] - upper[1]))

    def distance_by_depth(self, box: Box, depth: Array) -> float:
        """The median z in the box's middle, from an aligned image of any size; NaN if unread."""
        rows, columns = depth.shape
        scaled = np.array(box) * np.tile([columns / self.width, rows / self.height], 2)
        middle = boxes.from_centres(boxes.centres(scaled), boxes.extents(scaled) * MIDDLE)
        readings = boxes.cut_out(depth, middle)
        readings = readings[~np.isnan(readings)]
        return float(np.median(readings)) if readings.size else math.nan

    def _rays(self, points: Array) -> Array:
        """(n, 2) x and y at z = 1 of (n, 2) pixels."""
        undistort = cv2.fisheye.undistortPoints if self.fisheye else cv2.undistortPoints
        # OpenCV puts pixel centres on whole numbers.
        pixels = (points - 0.5).reshape(-1, 1, 2)
        distortion = self.distortion if self.distortion.size else None
        return undistort(pixels, self.matrix, distortion).reshape(-1, 2)
