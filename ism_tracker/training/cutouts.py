"""Objects cut out of their pictures, to be pasted elsewhere."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import cv2
import numpy as np

from ism_tracker.features.hog import SIDE, hog_of_squares
from ism_tracker.features.resampling import warped
from ism_tracker.training.dataset import cut
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.pictures import Picture

Segment: TypeAlias = Callable[[Picture], Array | None]
"""Gives the opacity, from 0 to 1, over the box of a picture's first object; None if it cannot."""

_GRABCUT_SIZE, _GRABCUT_CONTEXT = 72, 0.25
_MIN_FILL, _MIN_SPAN = 0.05, 0.7
_COMPARED, _TURNS, _UPRIGHT_TURNS = 10, 16, (0, 1, -1)
_NOISE = 0.1
_BETTER_TURNED, _MANY = 0.85, 0.3
"""How much closer a turned match must be than an upright one, and for what fraction of examples."""


@dataclass(frozen=True, eq=False)
class Cutout:
    """The first object of a picture, without its surroundings.

    Attributes:
        picture: the object in its surroundings.
        label: an index; the composer takes the one after the model's last for any other object.
        size: pixels in the original picture.
        mask: (height, width) float32 opacity over the box, or None if its outline is unknown.
    """

    picture: Picture
    label: int
    size: float
    mask: Array | None

    @classmethod
    def of(cls, picture: Picture, label: int, size: float, segment: Segment | None) -> "Cutout":
        """With the object's own mask, or else one from `segment` if that fills out the box."""
        instance = picture.instances[0]
        extent = geometry.cut_out(picture.image, instance.box).shape[1::-1]
        mask = instance.mask if instance.mask is not None or not segment else segment(picture)
        if mask is not None:
            mask = cv2.resize(mask.astype(np.float32), extent)
            solid = (mask > 0.5).astype(np.uint8)
            spans = np.divide(cv2.boundingRect(solid)[2:], extent)
            mask = mask if solid.mean() > _MIN_FILL and spans.max() > _MIN_SPAN else None
        return cls(picture, label, size, mask)

    @property
    def image(self) -> Image:
        """What its box holds."""
        return geometry.cut_out(self.picture.image, self.picture.instances[0].box)

    @cached_property
    def vignette(self) -> Array:
        """An opacity that takes no outline for granted: the box, with soft and round corners."""
        down, across = (np.abs(np.linspace(-1, 1, side)) ** 3 for side in self.image.shape[:2])
        return np.clip(6 * (1.1 - np.cbrt(down[:, None] + across)), 0, 1).astype(np.float32)

    @property
    def opacity(self) -> Array:
        """Its mask, or else its vignette."""
        return self.vignette if self.mask is None else self.mask

    @cached_property
    def hull(self) -> Array:
        """(n, 2) convex outline in fractions of its box, which gives its box when it is turned."""
        solid = cv2.findNonZero((self.opacity > 0.5).astype(np.uint8))
        points = cv2.convexHull(solid).reshape(-1, 2).astype(float)
        return (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1)


def grabcut(picture: Picture) -> Array | None:
    """A `Segment` by GrabCut (Rother, Kolmogorov and Blake, 2004), from the box alone."""
    box = np.array(picture.instances[0].box)
    size = float(geometry.sizes(box))
    region = box + _GRABCUT_CONTEXT * size * np.array([-1, -1, 1, 1])
    part = cut(picture, region, _GRABCUT_SIZE / size)
    states = np.full(part.image.shape[:2], cv2.GC_BGD, np.uint8)
    inside = geometry.cut_out(states, part.instances[0].box)
    inside[:] = cv2.GC_PR_FGD
    if inside.size > 0.9 * states.size:
        return None
    cv2.setRNGSeed(0)
    cv2.grabCut(part.image, states, None, None, None, 2, cv2.GC_INIT_WITH_MASK)
    # Colours alone often lose a whole part, and then the rest no longer reaches the box's sides.
    spans = np.divide(cv2.boundingRect(inside & 1)[2:], inside.shape[::-1])
    return inside & 1 if spans.min() > _MIN_SPAN else None


def rotation_matrix(angle: float) -> Array:
    """(2, 2), for radians."""
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def lie_at_any_angle(cutouts: Sequence[Cutout]) -> bool:
    """Whether one label's examples are often more alike once one of them is turned far round."""
    if len(cutouts) < 3:
        return False
    cutouts = cutouts[:: math.ceil(len(cutouts) / _COMPARED)]
    views = []
    for each in cutouts:
        extent, opacity = np.array(each.image.shape[1::-1]), each.opacity
        alone = cv2.blendLinear(each.image, np.full_like(each.image, 128), opacity, 1 - opacity)
        alone = np.pad(alone, ((2, 2), (2, 2), (0, 0)), constant_values=128)
        zoom = 0.45 * SIDE / np.linalg.norm((each.hull - 0.5) * extent, axis=1).max()
        for flip, turn in np.ndindex(2, _TURNS):
            linear = rotation_matrix(turn * math.tau / _TURNS) * (zoom * (1 - 2 * flip), zoom)
            views.append(warped(alone, linear, SIDE / 2 - linear @ (extent / 2 + 2), (SIDE, SIDE)))
    described = hog_of_squares(np.array(views)).reshape(len(cutouts), 2, _TURNS, -1)
    better_turned = []
    for index, own in enumerate(described[:, 0, 0]):
        distances = np.square(np.delete(described, index, axis=0) - own).sum(axis=3)
        # Between two near-perfect matches, as of a symmetric object, the ratio would be noise.
        distances += _NOISE * np.median(distances)
        upright = distances[..., _UPRIGHT_TURNS].min()
        better_turned.append(distances.min() < _BETTER_TURNED * upright)
    return bool(np.mean(better_turned) >= _MANY)
