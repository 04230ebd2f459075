"""An image and its annotations as a file states them, and how they become boxes and masks."""

import dataclasses
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np

from ism_tracker.io.images import UPRIGHT, check_image_size, read_image, read_pixels
from ism_tracker.io.text import number
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Instance

LazyMask: TypeAlias = Callable[[], tuple[Array, int, int]]
"""Makes a bool mask when it is needed, and gives the column and row of its first pixel."""

_SUBPIXEL_BITS = 4
_MAX_COORDINATE = 10**6


@dataclass(frozen=True, eq=False)
class Annotation:
    """An object in the pixels that it was annotated in. It holds no mask, only how to make one.

    Attributes:
        box: with its corners in order.
        label: None where the data names none.
        ignored: neither an example nor background. Without a label, that holds for every label.
        polygons: each (n, 2); together they are its outline.
        lazy_mask: its mask, in place of an outline.
    """

    box: Box
    label: str | None
    ignored: bool = False
    polygons: tuple[Array, ...] = field(default=(), repr=False)
    lazy_mask: LazyMask | None = field(default=None, repr=False)

    def mask(self, rows: slice, columns: slice) -> Array | None:
        """bool over these pixels of the image; None if it has no outline, or none there."""
        mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
        for polygon in self.polygons:
            points = (polygon - (columns.start + 0.5, rows.start + 0.5)) * 2**_SUBPIXEL_BITS
            cv2.fillPoly(mask, [np.round(points).astype(np.int32)], 1, shift=_SUBPIXEL_BITS)
        if self.lazy_mask is not None:
            lazy_mask, left, top = self.lazy_mask()
            shift = np.array([[1, 0, left - columns.start], [0, 1, top - rows.start]], float)
            mask = cv2.warpAffine(
                lazy_mask.astype(np.uint8), shift, mask.shape[::-1], flags=cv2.INTER_NEAREST
            )
        return mask.astype(bool) if mask.any() else None


def joined(first: Annotation, second: Annotation) -> Annotation:
    """One object from two outlined parts of it."""
    box = bounds(np.array([first.box, second.box]).reshape(4, 2))
    if not (first.lazy_mask or second.lazy_mask):
        return dataclasses.replace(first, box=box, polygons=first.polygons + second.polygons)

    def union() -> tuple[Array, int, int]:
        rows, columns = boxes.pixel_bounds(box, _MAX_COORDINATE, _MAX_COORDINATE)
        masks = [one for part in (first, second) if (one := part.mask(rows, columns)) is not None]
        return np.any(masks or [np.zeros((1, 1), bool)], axis=0), columns.start, rows.start

    return dataclasses.replace(first, box=box, polygons=(), lazy_mask=union)


def read_points(values: Any, what: str) -> Array:
    """(n, 2) x and y from a file's list of numbers, or of pairs of them."""
    if not isinstance(values, list | tuple):
        raise InputError(f"{what} must be a list of numbers, not {values!r:.40}")
    flat = [part for value in values for part in (value if isinstance(value, list) else [value])]
    points = np.array([number(value, what) for value in flat])
    if len(points) % 2 or not len(points) or np.abs(points).max() > _MAX_COORDINATE:
        raise InputError(f"{what} must be pairs of x and y in pixels, not {values!r:.40}")
    return points.reshape(-1, 2)


def bounds(points: Array) -> Box:
    """The box around (n, 2) points, such as two corners in the order that they were dragged."""
    return boxes.as_box([*points.min(axis=0), *points.max(axis=0)])


def box_from_extent(values: Sequence[Any], what: str) -> Box:
    """The box that a file states as left, top, width and height."""
    points = read_points(values, what)
    if len(points) != 2:
        raise InputError(f"{what} must be four numbers, not {values!r:.40}")
    return bounds(points.cumsum(axis=0))


def turned(box: Box, degrees: float) -> Box:
    """The upright box around one that a labelling tool turned."""
    return bounds(boxes.corners(box, math.radians(degrees))) if degrees else box


def ellipse(centre: Array, radii: Array, degrees: float = 0.0) -> Array:
    """(n, 2) outline of an ellipse that is turned clockwise as seen."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    upright = radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)
    outline = upright * np.exp(1j * math.radians(degrees))
    return centre + np.stack([outline.real, outline.imag], axis=1)


def mask_box(mask: Array) -> Box:
    """The tight box of a bool mask; it has no area if the mask is empty."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return boxes.as_box((left, top, left + width, top + height))


def from_run_lengths(runs: Sequence[int], rows: int, columns: int) -> Array:
    """(rows, columns) bool from the lengths of runs along the rows, the first of them False."""
    if min(runs, default=0) < 0 or sum(runs) != rows * columns:
        raise InputError("a run-length mask does not add up to its size")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(rows, columns)


def clean_label(text: Any) -> str | None:
    """A label without stray spaces or control codes, with accents joined that macOS splits."""
    words = re.split(
        r"[\s\x00-\x1f\x7f\ufeff\u200b\ud800-\udfff]+", "" if text is None else str(text)
    )
    return unicodedata.normalize("NFC", " ".join(filter(None, words))) or None


def is_set(flag: Any) -> bool:
    """Whether a flag such as `difficult` is on, however it is spelt."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


Size: TypeAlias = tuple[int, int]
"""Width and height in pixels."""

UNNAMED = "object"

# The four EXIF orientations that swap width and height: a transposition, then these row and
# column steps.
_QUARTER_TURNS = ((1, -1), (-1, 1), (1, 1), (-1, -1))
_SIZE_SLACK = 2


@dataclass(frozen=True, eq=False)
class ImageRecord:
    """An image file and what one annotation says of it.

    Attributes:
        file: the image, or the video that holds it.
        origin: the annotation file.
        annotations: its objects.
        size: of the image as it was annotated, if stated.
        relative: whether annotations are in fractions of the image's width and height.
        default_label: for annotations that have none, unless the user gives one.
        video: names the clip that it is a frame of.
        frame: its index from 0, if `file` is a video.
        split: "train", "valid", "test", or "" outside any.
        complete: whether all its objects are marked; None where the format cannot say.
    """

    file: Path
    origin: Path
    annotations: tuple[Annotation, ...] = ()
    size: Size | None = None
    relative: bool = False
    default_label: str = UNNAMED
    video: str = ""
    frame: int | None = None
    split: str = ""
    complete: bool | None = None

    @property
    def name(self) -> str:
        """What messages call it."""
        return str(self.file) if self.frame is None else f"{self.file}#{self.frame + 1}"

    def read(self) -> Image:
        """The pixels of a still."""
        return read_image(self.file)

    def locate(self, image: Image) -> tuple[Image, list[Instance]]:
        """The picture to learn from and its objects. An unnamed one has the label ""."""
        annotations = self.annotations
        if self.relative:
            annotations = tuple(_scaled(annotation, size_of(image)) for annotation in annotations)
        return image, self.lay_on(image, annotations, self.size or size_of(image))

    def lay_on(
        self, image: Image, annotations: tuple[Annotation, ...], size: Size
    ) -> list[Instance]:
        """Annotations of an image of `size`, in the pixels of the upright image."""
        actual = size_of(image)
        if max(abs(size[0] - actual[0]), abs(size[1] - actual[1])) <= _SIZE_SLACK:
            return _instances(annotations, actual)
        if size == actual[::-1] and (steps := self._exif_turn()):
            return [_turned(found, actual, *steps) for found in _instances(annotations, size)]
        if math.isclose(size[0] / size[1], actual[0] / actual[1], rel_tol=0.01):
            return [_resized(found, size, actual) for found in _instances(annotations, size)]
        raise InputError(
            f"{self.name} is {actual[0]}x{actual[1]}, but {self.origin.name} was made for "
            f"{size[0]}x{size[1]}: it was turned or cropped after labelling"
        )

    def _exif_turn(self) -> tuple[int, int] | None:
        """How EXIF turns the stored pixels, which some tools show and annotate as they are."""
        if self.frame is not None or not self.file.is_file():
            return None
        upright = read_pixels(self.file, UPRIGHT)
        stored = read_pixels(self.file, UPRIGHT | cv2.IMREAD_IGNORE_ORIENTATION)
        for rows, columns in _QUARTER_TURNS:
            if np.array_equal(stored.swapaxes(0, 1)[::rows, ::columns], upright):
                return rows, columns
        return None


@dataclass(frozen=True, eq=False)
class EmbeddedRecord(ImageRecord):
    """A record whose image exists only inside its annotation file."""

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


def _scaled(annotation: Annotation, size: Size) -> Annotation:
    return dataclasses.replace(
        annotation,
        box=boxes.as_box(np.array(annotation.box) * (size * 2)),
        polygons=tuple(polygon * size for polygon in annotation.polygons),
    )


def _instances(annotations: tuple[Annotation, ...], size: Size) -> list[Instance]:
    """One for each annotation, in order. One that lies outside the image has a box without area."""
    instances = []
    for annotation in annotations:
        # Rounding makes formats agree that store pixels, fractions, or corner and width.
        box = boxes.as_box(boxes.clip(np.array(annotation.box), *size).round(2))
        outlined = not annotation.ignored and boxes.areas(np.array(box)) > 0
        mask = annotation.mask(*boxes.pixel_bounds(box, *size)) if outlined else None
        instances.append(Instance(box, annotation.label or "", mask, annotation.ignored))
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
