"""Many slightly different views of a few examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.training.dataset import Example
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

SCALE, STRETCH, TURN, SHEAR = 0.12, 0.03, 0.04, 0.02
GREY_FRACTION, CUT_FRACTION, COVERED_FRACTION, FAINT_FRACTION = 0.1, 0.12, 0.15, 0.2
MOVED_FRACTION, MASKED_MOVED_FRACTION = 0.1, 0.3
MATCHED, FEATHER = 0.08, 5


def greyed(image: Image) -> Image:
    """The image as a grey camera would see it, still with three channels."""
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


def is_grey(image: Image) -> bool:
    """Whether the image has no colour, beyond what compression leaves."""
    return bool(cv2.absdiff(image, greyed(image)).mean() < 1)


def lacks_colour(examples: Sequence[Example]) -> bool:
    """Whether all the examples are grey."""
    return all(is_grey(example.picture.image) for example in examples)


def random_part(
    images: Sequence[Image], extent: tuple[int, int], random: np.random.Generator
) -> Image:
    """A region of a given width and height from one of the images, mirrored out if need be."""
    image = images[int(random.integers(len(images)))]
    left, top = random.random(2) * np.maximum(np.subtract(image.shape[1::-1], extent), 0)
    warp = np.array([[1, 0, -round(left)], [0, 1, -round(top)]], np.float64)
    return cv2.warpAffine(image, warp, extent, borderMode=cv2.BORDER_REFLECT)


def blend_into(
    backdrop: Image, image: Image, mask: Array | None, warp: Array, size: float
) -> Image:
    """Warp a bare crop onto a backdrop, through its mask if it has one. `size` is its size there.

    Without a mask the backdrop takes on the brightness of the crop's rim. A seam, or a repeated or
    mirrored border, would be learned as part of the object.
    """
    extent = backdrop.shape[1::-1]
    warped = cv2.warpAffine(image, warp, extent, borderMode=cv2.BORDER_REPLICATE)
    shape = np.ones((1, 1), np.float32) if mask is None else mask.astype(np.float32)
    opacity = cv2.warpAffine(cv2.resize(shape, image.shape[1::-1]), warp, extent)
    if mask is None:
        reach = (2 * round(size * MATCHED) + 1,) * 2
        difference = cv2.blur(cv2.subtract(warped, backdrop, dtype=cv2.CV_32F), reach)
        nearness = np.minimum(2 * cv2.blur(opacity, (3 * reach[0],) * 2), 1)
        backdrop = cv2.add(backdrop, difference * nearness[..., None], dtype=cv2.CV_8U)
        opacity = np.maximum(np.minimum(2 * cv2.blur(opacity, (FEATHER, FEATHER)), 1), opacity)
    return cv2.blendLinear(warped, backdrop, opacity, 1 - opacity)


@dataclass(frozen=True)
class Augmenter:
    """Draws examples in the middle of tiles, as the detector would meet them.

    Attributes:
        size: of an object, in pixels.
        stride: the detector's step, half of which an object may lie off centre.
        mirror: whether an object's mirror image is the same kind of object.
        backdrops: what goes behind examples that have no surroundings.
    """

    size: float
    stride: int
    mirror: bool
    backdrops: Sequence[Image]

    def draw(
        self, example: Example, count: int, extent: tuple[int, int], random: np.random.Generator
    ) -> tuple[Array, Array]:
        """(count, height, width, 3) tiles of a width and height, and the (count, 4) box in each."""
        image, box = example.picture.image, np.array(example.instance.box)
        zoom = min(1.2 * self.size / geometry.sizes(box), 1)
        source = shrink(image, *(max(round(side * zoom), 1) for side in image.shape[1::-1]))
        box = box * np.tile(np.divide(source.shape[1::-1], image.shape[1::-1]), 2)
        scales = np.exp(random.uniform(-SCALE, SCALE, (count, 1))) * self.size / geometry.sizes(box)
        scales = scales * np.exp(random.normal(0, STRETCH, (count, 1)) * [1, -1])
        centres = np.array(extent) / 2 + random.uniform(-0.5, 0.5, (count, 2)) * self.stride
        boxes = geometry.from_centres(centres, geometry.extents(box) * scales)
        if self.mirror:
            scales[random.integers(2) :: 2, 0] *= -1
        turns, shears = random.normal(0, [[TURN], [SHEAR]], (2, count))
        linear = np.array([[np.cos(turns), shears - np.sin(turns)], [np.sin(turns), np.cos(turns)]])
        linear = linear.transpose(2, 0, 1) * scales[:, None]
        shifts = centres - 0.5 - linear @ (geometry.centres(box) - 0.5)
        warps = np.concatenate([linear, shifts[..., None]], axis=2)
        bare, grey = example.bare, is_grey(source)
        tiles = np.empty((count, extent[1], extent[0], 3), np.uint8)
        mask, bounds = (
            example.instance.mask,
            geometry.pixel_bounds(box, *source.shape[1::-1]),
        )
        corner = np.array([bounds[1].start, bounds[0].start, 1])
        for tile, warp, placed in zip(tiles, warps, boxes, strict=True):
            # Examples that all lie on one table must not teach the table.
            if bare or random.random() < (
                MOVED_FRACTION if mask is None else MASKED_MOVED_FRACTION
            ):
                backdrop = random_part(self.backdrops, extent, random)
                from_box = np.column_stack([warp[:, :2], warp @ corner])
                tile[:] = blend_into(backdrop, source[bounds], mask, from_box, self.size)
            else:
                cv2.warpAffine(source, warp, extent, tile, borderMode=cv2.BORDER_REPLICATE)
            if random.random() < COVERED_FRACTION:
                self._cover(tile, placed, random)
            if random.random() < FAINT_FRACTION:
                gain = random.uniform(0.3, 0.8)
                cv2.convertScaleAbs(tile, tile, gain, (1 - gain) * random.uniform(30, 200))
            if random.random() < CUT_FRACTION:
                self._cut_off(tile, placed, random)
            if grey or random.random() < GREY_FRACTION:
                tile[:] = greyed(tile)
        return tiles, boxes

    def _cover(self, tile: Image, box: Array, random: np.random.Generator) -> None:
        """Put a post or a ledge in front of the object."""
        axis = int(random.random() < 0.25)
        length = box[axis + 2] - box[axis]
        start = max(round(box[axis] + length * random.uniform(-0.1, 0.95)), 0)
        band = slice(start, start + round(length * random.uniform(0.08, 0.25)))
        cover = random_part(self.backdrops, tile.shape[1::-1], random)
        tile.swapaxes(0, 1 - axis)[band] = cover.swapaxes(0, 1 - axis)[band]

    def _cut_off(self, tile: Image, box: Array, random: np.random.Generator) -> None:
        """Hide one side of the object, as the frame's edge does on the pyramid's canvas."""
        side = random.choice([0, 0, 2, 2, 1, 3, 3])
        axis = side % 2
        edge = round(box[side] + (box[(side + 2) % 4] - box[side]) * random.uniform(0.05, 0.35))
        lines, behind = (
            image.swapaxes(0, 1 - axis)
            for image in (tile, random_part(self.backdrops, tile.shape[1::-1], random))
        )
        if side < 2:
            lines, edge = lines[::-1], len(lines) - edge
        edge = min(max(edge, 1), len(lines))
        lines[edge:] = behind[edge:]
        lines[edge : edge + 8] = lines[edge - 1]
