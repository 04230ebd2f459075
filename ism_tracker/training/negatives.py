"""Hard negatives made from examples and backgrounds, to teach what the user's pictures cannot."""

import math
from collections.abc import Collection, Sequence

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.training.augment import blend_into, is_grey, random_part
from ism_tracker.training.dataset import Example, TrainingScene, cut
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Image, greyed
from ism_tracker.types.pictures import Instance, Picture


def draw_clutter(random: np.random.Generator, side: int = 320) -> Image:
    """Overlapping shapes of all sizes, whose edges have roughly the statistics of a photo's."""
    tint, saturation = random.normal(0, 15, 3), random.uniform(5, 40)
    image = np.full((side, side, 3), random.integers(40, 220), np.uint8)
    upright = random.random() < 0.5
    count = int(random.choice([15, 60, 250]))
    for radius in np.sort(side / 40 / random.uniform(0.05, 1, count))[::-1]:
        colour = (random.uniform(20, 235) + tint + random.normal(0, saturation, 3)).tolist()
        stretch = np.exp(random.normal(0, 0.7))
        angle = random.normal(0, 2) if upright else random.uniform(0, 180)
        shape = (
            random.uniform(0, side, 2).tolist(),
            (2 * radius * stretch, 2 * radius / stretch),
            angle,
        )
        if random.random() < (0.85 if upright else 0.4):
            cv2.fillConvexPoly(image, cv2.boxPoints(shape).astype(np.int32), colour, cv2.LINE_AA)
        else:
            cv2.ellipse(image, shape, colour, -1, cv2.LINE_AA)
    shaded = image.astype(np.float32)
    for grain in (6, 24, 100):
        noise = random.normal(0, random.uniform(0, 80 / grain**0.5), (grain, grain)).astype(
            np.float32
        )
        shaded += cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC)[..., None]
    return shaded.clip(0, 255).astype(np.uint8)


STOCK = "built-in background"
"""The name of every scene that is not the user's."""
PART = 0.3
"""The size of the smallest part that is taught not to be the whole."""
_DECOY, _DECOY_GAP = 48, 16


def side_by_side(
    example: Example,
    backdrops: Sequence[Image],
    mirrored: Collection[str],
    random: np.random.Generator,
) -> TrainingScene:
    """A bare crop twice, side by side, with room around.

    What lies between two objects, and a box around both, are the classic false positives.
    """
    instance = example.instance
    crop = geometry.cut_out(example.picture.image, instance.box)
    height, width = crop.shape[:2]
    size = math.sqrt(width * height)
    image = random_part(backdrops, (round(2.7 * width), round(height + size)), random)
    image = greyed(image) if is_grey(crop) else image
    instances, mirror = [], instance.label in mirrored
    for left, flipped in ((0.25 * width, False), (random.uniform(1.2, 1.45) * width, mirror)):
        warp = np.array([[-1, 0, left + width - 1] if flipped else [1, 0, left], [0, 1, size / 2]])
        image = blend_into(image, crop, instance.mask, warp, size)
        box = (left, size / 2, left + width, size / 2 + height)
        instances.append(Instance(box, instance.label))
    picture = Picture(example.picture.name, image, tuple(instances), example.picture.video)
    return TrainingScene(picture, example.source, 0.6 * size, size / example.size)


def inside_of(example: Example) -> TrainingScene:
    """An object and little else, searched for much smaller ones: a leg is not a person."""
    box = np.array(example.instance.box)
    size = float(geometry.sizes(box))
    picture = cut(example.picture, box + 0.15 * size * np.array([-1, -1, 1, 1]), 1)
    return TrainingScene(picture, example.source, PART * size, size / example.size)


def decoys(
    example: Example,
    empty: Sequence[Picture],
    backdrops: Sequence[Image],
    random: np.random.Generator,
) -> TrainingScene:
    """Pieces of background, pasted as the bare crop is, so that pasting is no sign of an object."""
    crop = example.picture.image
    zoom = _DECOY / math.sqrt(crop[..., 0].size)
    width, height = (round(side * zoom) for side in crop.shape[1::-1])
    cells = []
    for _ in range(9):
        sources = (
            [picture.image for picture in empty] if empty and random.random() < 0.7 else backdrops
        )
        piece = shrink(random_part(sources, crop.shape[1::-1], random), width, height)
        backdrop = random_part(backdrops, (width + 2 * _DECOY_GAP, height + 2 * _DECOY_GAP), random)
        cells.append(
            blend_into(
                backdrop,
                piece,
                example.instance.mask,
                np.array([[1.0, 0, _DECOY_GAP], [0, 1, _DECOY_GAP]]),
                _DECOY,
            )
        )
    image = np.vstack([np.hstack(cells[start : start + 3]) for start in (0, 3, 6)])
    return TrainingScene(
        Picture(STOCK, greyed(image) if is_grey(crop) else image),
        int(random.integers(1 << 32)),
        _DECOY,
        _DECOY / example.size,
    )
