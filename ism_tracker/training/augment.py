"""Data augmentation: many views of a few examples, for every stage of training."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.training.dataset import Example
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image, greyed

_MATCHED, _FEATHER = 0.08, 5


@dataclass(frozen=True)
class Augmentation:
    """How views differ from their example. The defaults change nothing.

    The fields from `grey` on are the fractions of views that get each treatment.
    """

    scale: float = 0.0
    """The widest change of log size."""
    stretch: float = 0.0
    """A standard deviation, like the next two, which are in radians."""
    rotation: float = 0.0
    shear: float = 0.0
    noise: float = 0.0
    """The widest range of the noise on a pasted view, in grey levels."""
    paste_bare: bool = True
    """Whether a bare crop always gets a backdrop."""
    grey: float = 0.0
    faint: float = 0.0
    occluded: float = 0.0
    truncated: float = 0.0
    pasted_if_masked: float = 0.0
    """On another backdrop, since examples that all lie on one table must not teach the table."""
    plain: float = 0.0
    """Of the backdrops: one colour, and not a photo."""


# All were set by hand, on pictures held out of the training splits, and none was searched for.
# `benchmarks.detection_ablation` switches off each treatment of the detector's.
FOR_DETECTION = Augmentation(
    scale=0.12,
    stretch=0.03,
    rotation=0.04,
    shear=0.02,
    grey=0.1,
    faint=0.1,
    occluded=0.15,
    truncated=0.12,
)
FOR_RECOGNITION = Augmentation(
    rotation=0.07, noise=14, paste_bare=False, grey=0.1, pasted_if_masked=0.8, plain=0.75
)
FOR_MASKS = Augmentation(rotation=0.035)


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
        reach = (2 * round(size * _MATCHED) + 1,) * 2
        difference = cv2.blur(cv2.subtract(warped, backdrop, dtype=cv2.CV_32F), reach)
        nearness = np.minimum(2 * cv2.blur(opacity, (3 * reach[0],) * 2), 1)
        backdrop = cv2.add(backdrop, difference * nearness[..., None], dtype=cv2.CV_8U)
        opacity = np.maximum(np.minimum(2 * cv2.blur(opacity, (_FEATHER, _FEATHER)), 1), opacity)
    return cv2.blendLinear(warped, backdrop, opacity, 1 - opacity)


@dataclass(frozen=True)
class Augmenter:
    """Draws examples in the middle of tiles.

    Attributes:
        how: the treatments.
        mirrored: the labels whose mirror image is the same kind of object.
        backdrops: images that hold no taught object.
    """

    how: Augmentation
    mirrored: Collection[str]
    backdrops: Sequence[Image]

    def draw(
        self,
        example: Example,
        count: int,
        size: float,
        shift: float,
        extent: tuple[int, int],
        random: np.random.Generator,
    ) -> tuple[Array, Array, Array]:
        """Tiles of a width and height, with the object `size` pixels large.

        Its centre lies in a square of side `shift` around the tile's. Returns the (count, height,
        width, 3) tiles, the (count, 4) box in each, and (count, 2, 3) warps from the example's
        picture, which is first shrunk if the object is over 1.2 times `size`.
        """
        how = self.how
        image, box = example.picture.image, np.array(example.instance.box)
        zoom = min(1.2 * size / geometry.sizes(box), 1)
        source = shrink(image, *(max(round(side * zoom), 1) for side in image.shape[1::-1]))
        box = box * np.tile(np.divide(source.shape[1::-1], image.shape[1::-1]), 2)
        scales = (
            np.exp(random.uniform(-how.scale, how.scale, (count, 1))) * size / geometry.sizes(box)
        )
        scales = scales * np.exp(random.normal(0, how.stretch, (count, 1)) * [1, -1])
        centres = np.array(extent) / 2 + random.uniform(-0.5, 0.5, (count, 2)) * shift
        boxes = geometry.from_centres(centres, geometry.extents(box) * scales)
        if example.instance.label in self.mirrored:
            scales[random.integers(2) :: 2, 0] *= -1
        turns, shears = random.normal(0, [[how.rotation], [how.shear]], (2, count))
        linear = np.array([[np.cos(turns), shears - np.sin(turns)], [np.sin(turns), np.cos(turns)]])
        linear = linear.transpose(2, 0, 1) * scales[:, None]
        shifts = centres - 0.5 - linear @ (geometry.centres(box) - 0.5)
        warps = np.concatenate([linear, shifts[..., None]], axis=2)
        bare, grey = example.bare and how.paste_bare, is_grey(source)
        tiles = np.empty((count, extent[1], extent[0], 3), np.uint8)
        mask, bounds = example.instance.mask, geometry.pixel_bounds(box, *source.shape[1::-1])
        corner = np.array([bounds[1].start, bounds[0].start, 1])
        for tile, warp, placed in zip(tiles, warps, boxes, strict=True):
            if bare or random.random() < how.pasted_if_masked * (mask is not None):
                from_box = np.column_stack([warp[:, :2], warp @ corner])
                tile[:] = self._paste(source[bounds], mask, from_box, size, extent, random)
            else:
                cv2.warpAffine(source, warp, extent, tile, borderMode=cv2.BORDER_REPLICATE)
            if random.random() < how.occluded:
                self._occlude(tile, placed, random)
            if random.random() < how.faint:
                gain = random.uniform(0.3, 0.8)
                cv2.convertScaleAbs(tile, tile, gain, (1 - gain) * random.uniform(30, 200))
            if random.random() < how.truncated:
                self._truncate(tile, placed, random)
            if grey or random.random() < how.grey:
                tile[:] = greyed(tile)
        return tiles, boxes, warps

    def on_backdrop(self, image: Image, mask: Array, random: np.random.Generator) -> Image:
        """The same image, with another backdrop outside a mask of its size."""
        return self._paste(image, mask, np.eye(2, 3), 0, image.shape[1::-1], random)

    def _paste(
        self,
        crop: Image,
        mask: Array | None,
        warp: Array,
        size: float,
        extent: tuple[int, int],
        random: np.random.Generator,
    ) -> Image:
        if self.how.plain and random.random() < self.how.plain:
            colour = random.uniform(10, 245) + random.normal(0, random.uniform(0, 40), 3)
            backdrop = np.full((*extent[::-1], 3), colour.clip(0, 255), np.uint8)
        else:
            backdrop = random_part(self.backdrops, extent, random)
        tile = blend_into(backdrop, crop, mask, warp, size)
        if not self.how.noise:
            return tile
        noise = (random.random(tile.shape, np.float32) - 0.5) * random.uniform(0, self.how.noise)
        return cv2.add(tile, noise, dtype=cv2.CV_8U)

    def _occlude(self, tile: Image, box: Array, random: np.random.Generator) -> None:
        """Put a post or a ledge in front of the object."""
        axis = int(random.random() < 0.25)
        length = box[axis + 2] - box[axis]
        start = max(round(box[axis] + length * random.uniform(-0.1, 0.95)), 0)
        band = slice(start, start + round(length * random.uniform(0.08, 0.25)))
        cover = random_part(self.backdrops, tile.shape[1::-1], random)
        tile.swapaxes(0, 1 - axis)[band] = cover.swapaxes(0, 1 - axis)[band]

    def _truncate(self, tile: Image, box: Array, random: np.random.Generator) -> None:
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
