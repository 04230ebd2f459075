"""A square of an image about a pose, resampled to one object size, and its feature channels."""

from functools import cached_property, lru_cache

import cv2
import numpy as np

from ism_tracker.following import poses
from ism_tracker.types.arrays import Array, Image


class WindowParameters:
    """Set by hand on the six single-object videos."""

    bins = 12
    harmonics = (1, 2, 3, 4)
    noise = 2.0  # gradient, in grey levels across two pixels, under which a region counts as flat
    mean_strength = 0.7  # of the first gradient channel in ordinary images
    # of Y, Cr and Cb, which are taken against their surroundings and softly limited
    colour_gains = np.array([0.005, 0.02, 0.02], np.float32)
    # a longer object is squeezed, so that the window still has room at its ends
    max_elongation = 4.0
    # pixels of the image for one of a window, beyond which interpolation misses detail
    aliased = 1.5


PARAMS = WindowParameters()


CELL = 4
_STRIP = 12288
"""Pixels counted at once. Larger arrays are fetched from the system anew, at thrice the cost."""


@lru_cache(maxsize=1)
def _harmonics() -> Array:
    """(bins, channels): the low harmonics of a histogram hold nearly all of it in fewer numbers."""
    phases = np.outer(np.arange(PARAMS.bins) * 2 * np.pi / PARAMS.bins, PARAMS.harmonics)
    basis = np.column_stack([np.full(PARAMS.bins, 0.5**0.5), np.cos(phases), np.sin(phases)])
    return (basis * (2 / PARAMS.bins) ** 0.5).astype(np.float32)


@lru_cache(maxsize=16)
def _first_bins(height: int, width: int) -> Array:
    """(height, width): where the histogram of each pixel's half cell starts."""
    rows, columns = np.indices((height, width)) // (CELL // 2)
    return (rows * (width // (CELL // 2)) + columns) * PARAMS.bins


def gradient_channels(grey: Array) -> Array:
    """(height / CELL, width / CELL, channels) float32 directions of gradient, free of contrast."""
    height, width = grey.shape
    across = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1)
    down = cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    strength, direction = cv2.cartToPolar(across, down)
    bins = cv2.convertScaleAbs(direction, alpha=PARAMS.bins / (2 * np.pi))
    bins[bins == PARAMS.bins] = 0
    halves = np.empty((height * 2 // CELL, width * 2 // CELL, PARAMS.bins), np.float32)
    rows = max(_STRIP // (width * CELL), 1) * CELL
    for top in range(0, height, rows):
        part, out = slice(top, top + rows), halves[top * 2 // CELL : (top + rows) * 2 // CELL]
        places = _first_bins(*bins[part].shape) + bins[part]
        out.ravel()[:] = np.bincount(places.ravel(), strength[part].ravel(), out.size)
    cells = cv2.pyrDown(halves)
    energy = (
        cv2.blur(cells @ np.ones(PARAMS.bins, np.float32), (3, 3)) + PARAMS.noise * (CELL / 2) ** 2
    )
    cells /= energy[..., None]
    return (np.sqrt(cells, out=cells).reshape(-1, PARAMS.bins) @ _harmonics()).reshape(
        *energy.shape, -1
    )


def all_channels(grey: Array, halved: Image) -> Array:
    """(channels, height / CELL, width / CELL) float32 gradients, brightness and chroma."""
    gradients = gradient_channels(grey)
    gradients[..., 0] -= PARAMS.mean_strength
    small = cv2.pyrDown(halved)
    colour = cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb).astype(np.float32)
    colour -= cv2.blur(colour, (15, 15))
    colour *= PARAMS.colour_gains
    colour /= np.sqrt(1 + 4 * colour * colour)
    return np.concatenate([gradients.transpose(2, 0, 1), colour.transpose(2, 0, 1)])


OBJECT_CELLS = 12
WINDOW_CELLS = 48


def object_cells(pose: Array) -> Array:
    """(2,) width and height in cells at which to look at an object, from its first pose."""
    limit = np.log(PARAMS.max_elongation)
    elongation = np.clip(pose[2] - pose[3], -limit, limit)
    return OBJECT_CELLS * np.exp(np.array([elongation, -elongation]) / 2)


class SearchWindow:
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
        oversampling = 2 if np.abs(self._step).max() > PARAMS.aliased else 1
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
