"""A square of an image about a pose, resampled so that the object always has the same size."""

from functools import cached_property

import cv2
import numpy as np

from ism_tracker.following import poses
from ism_tracker.following.channels import CELL, all_channels
from ism_tracker.types.arrays import Array, Image

OBJECT_CELLS = 12
WINDOW_CELLS = 48
MAX_ELONGATION = 4.0
"""A longer object is squeezed, so that the window still has room at its ends."""
ALIASED = 1.5
"""Pixels of the image per pixel of a window beyond which plain interpolation misses detail."""


def object_cells(pose: Array) -> Array:
    """(2,) width and height in cells at which to look at an object, from its first pose."""
    limit = np.log(MAX_ELONGATION)
    elongation = np.clip(pose[2] - pose[3], -limit, limit)
    return OBJECT_CELLS * np.exp(np.array([elongation, -elongation]) / 2)


class Window:
    """Its cost does not grow with the image or the object. The image's border repeats.

    Args:
        extent: (2,) see `object_cells`.
        cells: its side.

    Attributes:
        pixels: (side, side, 3) BGR.
    """

    def __init__(self, image: Image, pose: Array, extent: Array, cells: int = WINDOW_CELLS) -> None:
        self._pose = pose
        self._step = poses.axes(pose) / (extent * CELL)
        self._inverse = np.linalg.inv(self._step)
        side = cells * CELL
        oversampling = 2 if np.abs(self._step).max() > ALIASED else 1
        step, fine_side = self._step / oversampling, side * oversampling
        origin = pose[poses.CENTRE] - 0.5 - step.sum(axis=1) * (fine_side - 1) / 2
        fine = cv2.warpAffine(
            image,
            np.column_stack([step, origin]),
            (fine_side, fine_side),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        self.pixels = cv2.resize(fine, (side, side), interpolation=cv2.INTER_AREA)

    @cached_property
    def grey(self) -> Array:
        """(side, side) uint8."""
        return cv2.cvtColor(self.pixels, cv2.COLOR_BGR2GRAY)

    @cached_property
    def halved(self) -> Image:
        """The pixels at half size."""
        return cv2.resize(self.pixels, None, fx=0.5, fy=0.5)

    @cached_property
    def channels(self) -> Array:
        """(channels, cells, cells) float32."""
        return all_channels(self.grey, self.halved)

    def offset(self, pose: Array) -> Array:
        """(..., 2) x and y of (..., 6) poses, in cells from the middle."""
        return (pose[..., poses.CENTRE] - self._pose[poses.CENTRE]) @ self._inverse.T / CELL

    def pose_at(self, offset: Array) -> Array:
        """The window's own pose, moved by an `offset`."""
        return poses.moved(self._pose, self._pose[poses.CENTRE] + self._step @ offset * CELL)

    def patches(self, plane: Array, many_poses: Array, side: int) -> Array:
        """(n, side, side) patches under (n, 6) poses, from `grey` or a plane made from it."""
        ticks = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
        grid = np.ones((3, side, side), np.float32)
        grid[0], grid[1] = ticks, ticks[:, None]
        centres = self.offset(many_poses) * CELL + (len(plane) - 1) / 2
        edges = self._inverse @ poses.axes(many_poses)
        maps = np.concatenate([edges, centres[..., None]], axis=2).astype(np.float32)
        x, y = (maps[:, axis] @ grid.reshape(3, -1) for axis in (0, 1))
        cut = cv2.remap(plane, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return cut.reshape(-1, side, side)
