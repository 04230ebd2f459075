"""Video made of the robot sets' test pictures: a camera that sways, and an object that turns up."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.robot_sets import pictures_of
from ism_tracker import Detector
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.pictures import Frame

RATE, VGA = 30, (640, 480)
_ZOOM, _NOISE = 1.15, 2


class Clip:
    """A picture under a camera with noise, which at `sway` 1 moves by up to 4 px a VGA frame."""

    def __init__(self, image: Image, extent: tuple[int, int] = VGA, sway: float = 1) -> None:
        self.image, self._extent, self._sway = cv2.resize(image, extent), extent, sway
        noise = np.random.default_rng(0).normal(0, _NOISE, (7, extent[1], extent[0], 1))
        self._noise = noise.round().astype(np.int16)

    def frame(self, index: int, hidden: Array | None = None) -> Frame:
        """With a (4,) box of the picture painted out, if one is `hidden`."""
        image = self.image
        if hidden is not None:
            image = image.copy()
            boxes.cut_out(image, hidden)[:] = cv2.mean(image)[:3]
        image = cv2.warpAffine(image, self._warp(index), self._extent)
        noisy = (image + self._noise[index % len(self._noise)]).clip(0, 255).astype(np.uint8)
        return Frame(noisy, index / RATE, index + 1, "")

    def box_at(self, index: int, box: Array) -> Array:
        """Where a (4,) box of the picture lies in a frame."""
        return box * _ZOOM + np.tile(self._warp(index)[:, 2], 2)

    def _warp(self, index: int) -> Array:
        phases = self._sway * np.array([math.sin(index / 12), math.sin(index / 17)])
        return np.column_stack([_ZOOM * np.eye(2), (phases - 1) * (_ZOOM - 1) / 2 * self._extent])


def clips_with_an_object(name: str, detector: Detector) -> Iterator[tuple[Clip, Array]]:
    """For each test picture in which it is confident of a true object, that object's (4,) box."""
    for picture in pictures_of(f"robots/{name}/test"):
        clip, zoom = Clip(picture.image), np.tile(np.divide(VGA, picture.image.shape[1::-1]), 2)
        truth = boxes.stack(each.box for each in picture.instances) * zoom
        for found in detector.detect(clip.frame(0).image):
            overlaps = boxes.iou(np.array([found.box]), clip.box_at(0, truth))[0]
            if overlaps.max(initial=0) > 0.5:
                yield clip, truth[overlaps.argmax()]
                break
