"""Objects on a plain background: Sobel, dilation, hole filling, erosion and components."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.detection.nms import nms
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

CROP_SIZE, SCENE_SIZE = 128, 320
"""Pixels at which an image of one object, and a scene, are outlined."""
CHROMA = 2.5
"""Shadows and folds change brightness, but only an object changes the colour."""
FAINTEST_EDGE = 20.0
ABOVE_NOISE, NOISE_FLOOR = 2.5, 6.0
"""A faint edge is so many times the median gradient, and at least the floor."""
CUTS = (0.35, 0.5, 0.65)
"""Where a figure that may be several objects is cut in two."""
SMALLEST_AREA = 150
SAME_BOX = 0.8
PLAIN = 0.3
"""The mean gradient of a plain background, as a fraction of the threshold for an edge."""
CAMERA_NOISE = 14.0
"""A mean gradient that is plain however weak the edges are."""
_DIAMOND = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_LINE_WIDTH = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_DOMINANT, _LARGEST_FRACTION = 0.7, 0.8
_SMALLEST_PIECE = 0.2
_COLOUR_BINS = 16


@dataclass(frozen=True, eq=False)
class Foreground:
    """What stands out in an image, the largest first.

    Attributes:
        boxes: (n, 4) pixels of the image.
        filled: uint8, 1 within any outline, at a size of its own.
        plain: whether the rest of the image is bare, so that the figures are likely objects.
        roughness: the mean gradient of that rest.
        alone: whether the first is the only one to speak of, and has background all around.
    """

    boxes: Array
    filled: Array
    plain: bool
    roughness: float
    alone: bool


def find_figures(image: Image, size: float, *, faint: bool = False) -> Foreground:
    """Outline an image, scaled to `size` pixels. Objects that touch make one figure.

    With `faint`, any edge above the noise counts: that of a pale object, but also a shadow's.
    """
    extent = np.array(image.shape[1::-1])
    if extent.prod() < SMALLEST_AREA:
        return Foreground(
            np.empty((0, 4)), np.zeros(image.shape[:2], np.uint8), False, math.inf, False
        )
    width, height = np.maximum(np.round(extent * size / math.sqrt(extent.prod())), 1).astype(int)
    gradients = _gradients(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA))
    threshold = max(math.sqrt((gradients**2).mean()), FAINTEST_EDGE)
    if faint:
        threshold = min(max(ABOVE_NOISE * float(np.median(gradients)), NOISE_FLOOR), threshold)
    filled = cv2.dilate((gradients > threshold).astype(np.uint8), np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(filled, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(filled, contours, -1, 1, cv2.FILLED)
    filled = cv2.erode(filled, _DIAMOND, iterations=2)
    # A table's edge or a string would join objects to each other, and to the image's border.
    filled = cv2.morphologyEx(filled, cv2.MORPH_OPEN, _LINE_WIDTH)
    statistics = cv2.connectedComponentsWithStats(filled)[2][1:]
    statistics = statistics[np.argsort(-statistics[:, cv2.CC_STAT_AREA], kind="stable")]
    statistics = statistics[statistics[:, cv2.CC_STAT_AREA] >= SMALLEST_AREA]
    boxes = np.hstack([statistics[:, :2], statistics[:, :2] + statistics[:, 2:4]])
    ground = gradients[cv2.dilate(filled, _LINE_WIDTH) == 0]
    roomy = ground.size > (1 - _LARGEST_FRACTION) * filled.size
    roughness = float(ground.mean()) if roomy else math.inf
    plain = roughness < max(PLAIN * threshold, CAMERA_NOISE)
    alone = (
        len(boxes) > 0
        and statistics[0, cv2.CC_STAT_AREA] > _DOMINANT * np.count_nonzero(filled)
        and boxes[0, :2].min() > 0
        and (boxes[0, 2:] < (width, height)).all()
    )
    return Foreground(
        boxes * np.tile(extent / (width, height), 2), filled, plain, roughness, bool(alone)
    )


def lone_figure(image: Image) -> Foreground | None:
    """The figures of an image that shows one object with plain background all around it."""
    figures = find_figures(image, CROP_SIZE)
    return figures if figures.plain and figures.alone else None


def pieces(image: Image, figures: Foreground, box: Array) -> Array:
    """(n, 4) boxes around what lies to either side of several cuts through a figure's (4,) box."""
    scale = np.tile(np.divide(figures.filled.shape[::-1], image.shape[1::-1]), 2)
    left, top, right, bottom = np.round(box * scale).astype(int)
    points = np.argwhere(figures.filled[top:bottom, left:right])[:, ::-1] + (left, top)
    if not len(points):
        return np.empty((0, 4))
    found = [(left, top, right, bottom)]
    for along in (points @ direction for direction in ((1, 0), (0, 1), (1, 1), (1, -1))):
        for cut in along.min() + np.ptp(along) * np.array(CUTS):
            sides = (points[along <= cut], points[along >= cut])
            found += [(*side.min(axis=0), *side.max(axis=0) + 1) for side in sides]
    boxes = np.array(found) / scale
    repeats = geometry.iou(boxes, boxes) > SAME_BOX
    boxes = boxes[nms(repeats, -np.arange(len(boxes)))[1:]]
    return boxes[geometry.areas(boxes) > _SMALLEST_PIECE * geometry.areas(box)]


def figure_mask(image: Image, figures: Foreground) -> Array:
    """(height, width) bool. Filling takes in the gaps between legs, whose colour betrays them."""
    inside = cv2.resize(figures.filled, image.shape[1::-1], interpolation=cv2.INTER_NEAREST) > 0
    colours = (image // (256 // _COLOUR_BINS)).astype(np.int32) @ _COLOUR_BINS ** np.arange(3)
    within, around = (
        np.bincount(colours[part], minlength=_COLOUR_BINS**3) for part in (inside, ~inside)
    )
    return cv2.medianBlur((inside & (within > around)[colours]).astype(np.uint8), 3) > 0


def _gradients(image: Image) -> Array:
    colours = cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb).astype(np.float32)
    colours = cv2.GaussianBlur(colours, (3, 3), 0)
    squares = cv2.Sobel(colours, -1, 1, 0) ** 2 + cv2.Sobel(colours, -1, 0, 1) ** 2
    return np.sqrt(squares @ np.array([1, CHROMA**2, CHROMA**2], np.float32))
