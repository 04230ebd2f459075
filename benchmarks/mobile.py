"""ETH-80, and videos composed from it: four objects that hang from a turning mobile."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder
from ism_tracker.io.folders import natural_order
from ism_tracker.io.images import read_image
from ism_tracker.types.arrays import Array, Image

WIDTH, HEIGHT = 640, 480
OBJECTS = 4
_RADIUS = 190
_STRING = (90, 90, 90)


def labels() -> list[str]:
    """The eight categories."""
    return sorted(folder.name for folder in (data_folder() / "eth80" / "images").iterdir())


def views_of(label: str, number: int, elevation: str = "*") -> list[Path]:
    """The images of a label's first to tenth object, in the order of a turn about its axis."""
    folder = data_folder() / "eth80" / "images" / label
    # The cars' own numbers have gaps.
    names = sorted(
        (top.stem.partition("-")[0] for top in folder.glob("*-000-000.jpg")), key=natural_order
    )
    return sorted(folder.glob(f"{names[number - 1]}-{elevation}-*.jpg"))


def mask_of(view: Path) -> Array:
    """(height, width) uint8, 1 on the object."""
    file = view.parents[2] / "masks" / view.parent.name / f"{view.stem}.png"
    return (read_image(file)[..., 0] > 127).astype(np.uint8)


@dataclass(frozen=True)
class _Toy:
    views: list[Path]
    height: float
    first_view: float
    spin: float


class Mobile:
    """A video at 10 frames a second, of objects with one number and four different labels.

    They circle, turn about their own axes, swing and pass behind each other, before a wall of a
    random colour that is unevenly lit. The first of them has the label that is asked for.
    """

    def __init__(self, label: str, number: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        others = random.permutation([other for other in labels() if other != label])
        self.labels = (label, *others[: OBJECTS - 1])
        self._toys = [
            _Toy(
                views_of(each, number, "090"),
                random.uniform(170, 310),
                random.uniform(0, 16),
                random.choice([-1, 1]) * random.uniform(0.2, 0.6),
            )
            for each in self.labels
        ]
        self._phase, self._speed = random.uniform(0, 2 * math.pi), random.uniform(0.04, 0.08)
        colour = random.uniform(90, 210) + random.normal(0, 15, 3)
        self._wall = np.linspace(1.1, 0.8, HEIGHT)[:, None, None] * np.tile(colour, (WIDTH, 1))
        self._seed = seed

    def frame(self, index: int) -> tuple[Image, Array]:
        """The image, and the (4,) box of the whole of the first object, hidden or not."""
        image = self._wall.clip(0, 255).astype(np.uint8)
        angles = self._phase + self._speed * index + 2 * math.pi * np.arange(OBJECTS) / OBJECTS
        boxes = {
            order: self._draw(image, self._toys[order], angles[order], index)
            for order in np.argsort(np.sin(angles)).tolist()
        }
        noise = np.random.default_rng([self._seed, index]).standard_normal(image.shape, np.float32)
        return cv2.add(image, 3 * noise, dtype=cv2.CV_8U), boxes[0]

    def _draw(self, image: Image, toy: _Toy, angle: float, index: int) -> Array:
        view = toy.views[int(toy.first_view + toy.spin * index) % len(toy.views)]
        centre = np.array([WIDTH / 2 + _RADIUS * math.cos(angle), toy.height])
        swing = 6 * math.sin(0.5 * index + toy.first_view)
        warp = cv2.getRotationMatrix2D((128, 128), swing, 0.68 + 0.12 * math.sin(angle))
        warp[:, 2] += centre - 128
        # The masks take in a rim of the blue cloth, which would give the objects away.
        mask = cv2.erode(mask_of(view), np.ones((3, 3), np.uint8)).astype(np.float32)
        opacity = cv2.warpAffine(mask, warp, (WIDTH, HEIGHT))
        cv2.line(image, (round(centre[0]), 0), centre.round().astype(int).tolist(), _STRING)
        placed = cv2.warpAffine(read_image(view), warp, (WIDTH, HEIGHT))
        image[:] = cv2.blendLinear(placed, image, opacity, 1 - opacity)
        left, top, width, height = cv2.boundingRect((opacity > 0.5).astype(np.uint8))
        return np.array([left, top, left + width, top + height], float)
