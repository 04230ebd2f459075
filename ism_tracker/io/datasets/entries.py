"""One annotated image that has not been read yet, and how its objects are laid on its pixels."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np

from ism_tracker.io.datasets.regions import Region
from ism_tracker.io.images import read_image, read_pixels
from ism_tracker.io.limits import check_image_size
from ism_tracker.io.text import number
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Instance

Size: TypeAlias = tuple[int, int]
"""Width and height in pixels."""

UNNAMED = "object"

# The four EXIF orientations that swap width and height: a transposition, then these row and
# column steps.
_QUARTER_TURNS = ((1, -1), (-1, 1), (1, 1), (-1, -1))
_SIZE_SLACK = 2


@dataclass(frozen=True, eq=False)
class Entry:
    """An image file and what one annotation says of it.

    Attributes:
        file: the image, or the video that holds it.
        origin: the annotation file.
        regions: its objects.
        size: of the image as it was annotated, if stated.
        relative: whether regions are in shares of the image's width and height.
        default_label: for regions that have none, unless the user gives one.
        video: names the clip that it is a frame of.
        frame: its index from 0, if `file` is a video.
        split: "train", "valid", "test", or "" outside any.
    """

    file: Path
    origin: Path
    regions: tuple[Region, ...] = ()
    size: Size | None = None
    relative: bool = False
    default_label: str = UNNAMED
    video: str = ""
    frame: int | None = None
    split: str = ""

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.file) if self.frame is None else f"{self.file}#{self.frame + 1}"

    def read(self) -> Image:
        """The pixels of a still."""
        return read_image(self.file)

    def locate(self, image: Image) -> tuple[Image, list[Instance]]:
        """The picture to learn from and its objects. An unnamed one has the label ""."""
        regions = self.regions
        if self.relative:
            regions = tuple(_scaled(region, size_of(image)) for region in regions)
        return image, self.lay_on(image, regions, self.size or size_of(image))

    def lay_on(self, image: Image, regions: tuple[Region, ...], size: Size) -> list[Instance]:
        """Regions of an image of `size`, in the pixels of the upright image."""
        actual = size_of(image)
        if max(abs(size[0] - actual[0]), abs(size[1] - actual[1])) <= _SIZE_SLACK:
            return _instances(regions, actual)
        if size == actual[::-1] and (steps := self._exif_turn(image)):
            return [_turned(found, actual, *steps) for found in _instances(regions, size)]
        if math.isclose(size[0] / size[1], actual[0] / actual[1], rel_tol=0.01):
            return [_resized(found, size, actual) for found in _instances(regions, size)]
        raise InputError(
            f"{self.name} is {actual[0]}x{actual[1]}, but {self.origin.name} was made for "
            f"{size[0]}x{size[1]}: it was turned or cropped after labelling"
        )

    def _exif_turn(self, upright: Image) -> tuple[int, int] | None:
        """How EXIF turns the stored pixels, which some tools show and annotate as they are."""
        if self.frame is not None or not self.file.is_file():
            return None
        stored = read_pixels(self.file, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
        for rows, columns in _QUARTER_TURNS:
            if np.array_equal(stored.swapaxes(0, 1)[::rows, ::columns], upright):
                return rows, columns
        return None


@dataclass(frozen=True, eq=False)
class EmbeddedEntry(Entry):
    """An entry whose image exists only inside its annotation file."""

    decode: Callable[[], Image] = field(kw_only=True)

    def read(self) -> Image:
        return self.decode()


def size_of(pixels: Array) -> Size:
    """Width and height."""
    return pixels.shape[1], pixels.shape[0]


def stated_size(width: Any, height: Any) -> Size | None:
    """The size that an annotation gives. Tools leave it out, or write 0, when they don't know."""
    if any(side is None or not str(side).strip() for side in (width, height)):
        return None
    size = round(number(width, "the image's width")), round(number(height, "the image's height"))
    if min(size) <= 0:
        return None
    check_image_size(*size)
    return size


def _scaled(region: Region, size: Size) -> Region:
    return dataclasses.replace(
        region,
        box=boxes.as_box(np.array(region.box) * (size * 2)),
        polygons=tuple(polygon * size for polygon in region.polygons),
    )


def _instances(regions: tuple[Region, ...], size: Size) -> list[Instance]:
    """One for each region, in order. One that lies outside the image has a box without area."""
    instances = []
    for region in regions:
        # Rounding makes formats agree that store pixels, shares, or corner and width.
        box = boxes.as_box(boxes.clip(np.array(region.box), *size).round(2))
        outlined = not region.ignored and boxes.areas(np.array(box)) > 0
        mask = region.mask(*boxes.pixel_bounds(box, *size)) if outlined else None
        instances.append(Instance(box, region.label or "", mask, region.ignored))
    return instances


def _turned(instance: Instance, size: Size, rows: int, columns: int) -> Instance:
    top, left, bottom, right = instance.box
    if rows < 0:
        top, bottom = size[1] - bottom, size[1] - top
    if columns < 0:
        left, right = size[0] - right, size[0] - left
    box = boxes.as_box(np.round((left, top, right, bottom), 2))
    mask = None if instance.mask is None else instance.mask.T[::rows, ::columns].copy()
    return dataclasses.replace(instance, box=box, mask=mask)


def _resized(instance: Instance, old: Size, new: Size) -> Instance:
    box = boxes.as_box((np.array(instance.box) * (new * 2) / (old * 2)).round(2))
    mask = None
    rows, columns = boxes.pixel_bounds(box, *new)
    if instance.mask is not None and boxes.areas(np.array(box)) > 0:
        extent = columns.stop - columns.start, rows.stop - rows.start
        mask = cv2.resize(instance.mask.astype(np.uint8) * 255, extent) > 127
    return dataclasses.replace(instance, box=box, mask=mask)
