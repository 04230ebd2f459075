"""All scales of an image on one canvas, so that each later step is a single call."""

import math
import sys
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.errors import InputError

# OpenCV cannot warp from an image with a longer side.
MAX_CANVAS_SIDE = 32000
MAX_CANVAS_PIXELS = 150_000_000


@dataclass(frozen=True)
class Sampling:
    """How a front end wants its pyramid.

    Attributes:
        size: pixels that the square root of an object's area spans at the right level.
        step: ratio between levels.
        stride: pixels between parts; levels start on its multiples.
        border: pixels by which each level's edge is repeated, a multiple of the stride.
    """

    size: float
    step: float
    stride: int
    border: int


@dataclass(frozen=True, eq=False)
class Layout:
    """Where the levels lie.

    Attributes:
        places: (levels, 4) int box of each level on the canvas, without its border.
        scales: (levels, 2) canvas pixels for each image pixel, in x and y.
        owners: (rows, columns) level under each stride of the canvas; -1 on borders and gaps.
    """

    places: Array
    scales: Array
    owners: Array

    def to_image(self, coordinates: Array, levels: Array | int) -> Array:
        """(n, 2) points or (n, 4) boxes, from the canvas to the image."""
        points = coordinates.reshape(-1, coordinates.shape[1] // 2, 2)
        moved = (points - self.places[levels, None, :2]) / self.scales[levels, None]
        return moved.reshape(coordinates.shape)


def build_pyramid(image: Image, min_size: float, sampling: Sampling) -> tuple[Image, Layout]:
    """The canvas on which objects from `min_size` pixels up each appear at the sampling's size."""
    layout = _lay_out(image.shape[1], image.shape[0], min_size, sampling)
    rows, columns = layout.owners.shape
    canvas = np.zeros(
        (rows * sampling.stride, columns * sampling.stride, *image.shape[2:]), np.uint8
    )
    border, level = sampling.border, image
    for left, top, right, bottom in layout.places.tolist():
        level = shrink(level, right - left, bottom - top)
        region = canvas[top - border : bottom + border, left - border : right + border]
        cv2.copyMakeBorder(level, border, border, border, border, cv2.BORDER_REPLICATE, region)
    return canvas, layout


def shrink(image: Image, width: int, height: int) -> Image:
    """Resize without aliasing. Halving first is several times as fast as `INTER_AREA`."""
    if image.shape[:2] == (1, 1):  # OpenCV 4.5 cannot take a single pixel.
        return image.repeat(height, axis=0).repeat(width, axis=1)
    while image.shape[1] > 2 * width and image.shape[0] > 2 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, (width, height))


@lru_cache(maxsize=16)
def _lay_out(width: int, height: int, min_size: float, sampling: Sampling) -> Layout:
    stride, border = sampling.stride, sampling.border
    # The last level is the one at which an object fills the image.
    largest = math.sqrt(width * height)
    smallest = min(min_size, largest)
    count = 1 + round(math.log(largest / smallest, sampling.step))
    zooms = sampling.size / smallest / sampling.step ** np.arange(count)
    extents = (
        np.maximum(np.round(np.outer(zooms, (width, height)) / stride), 1).astype(int) * stride
    )
    slots = (extents + 2 * border).tolist()
    widths = [slots[0][0]] + [slots[0][0] + slot[0] for slot in slots[1:6]]
    corners, (right, bottom) = min(
        (_pack(slots, limit) for limit in widths), key=lambda packed: math.prod(packed[1])
    )
    if max(right, bottom) > MAX_CANVAS_SIDE or right * bottom > MAX_CANVAS_PIXELS:
        raise InputError(
            f"a {width}x{height} image is too large to search for objects of {min_size:g} px; "
            "raise min_size or shrink the image"
        )
    places = np.hstack([corners + border, corners + border + extents])
    owners = np.full((bottom // stride, right // stride), -1, np.int8)
    for level, (left, top, right, bottom) in enumerate(places // stride):
        owners[top:bottom, left:right] = level
    return Layout(places, extents / (width, height), owners)


def _pack(slots: list[list[int]], limit: int) -> tuple[Array, tuple[int, int]]:
    """Put each slot in the highest gap that holds it. Returns the corners, and the whole extent."""
    gaps = [(0, 0, limit, sys.maxsize)]
    corners = []
    for width, height in slots:
        gap = min(gap for gap in gaps if gap[2] >= width and gap[3] >= height)
        top, left, gap_width, gap_height = gap
        corners.append((left, top))
        gaps.remove(gap)
        gaps.append((top, left + width, gap_width - width, height))
        gaps.append((top + height, left, gap_width, gap_height - height))
    right, bottom = (np.array(corners) + slots).max(axis=0).tolist()
    return np.array(corners), (right, bottom)
