"""Images with masks: `images/` beside `masks/`, or `a_mask.png` beside `a.jpg`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ism_tracker.io.datasets.entries import Entry, size_of
from ism_tracker.io.datasets.regions import Region, clean_label
from ism_tracker.io.datasets.scan import IMAGE_FOLDER, MASK_FOLDER, ImageIndex, Survey, stem_key
from ism_tracker.io.datasets.splits import split_of
from ism_tracker.io.images import JPEG_SUFFIXES, read_pixels
from ism_tracker.io.limits import BOXES_IN_A_FRAME
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Instance

_MASK_ENDING = re.compile(r"[-_.](mask|seg|gt)$")
_VOC_OUTLINE_COLOUR = 0xE0E0C0
_MAX_NUMBERED_OBJECTS = 64
_PART_AREA = 0.3
_PART_REACH = 0.1
_SPECK_AREA = 0.02
_SPECK_PIXELS = 64


@dataclass(frozen=True, eq=False)
class MaskEntry(Entry):
    """An image whose `origin` is a mask. Its one region stands for all that the mask holds."""

    def read_regions(self) -> tuple[tuple[Region, ...], tuple[int, int]]:
        """The mask's objects, and its size."""
        values = _values(read_pixels(self.origin, cv2.IMREAD_UNCHANGED), self.origin)
        return tuple(_objects(values, self.regions[0].label)), size_of(values)

    def locate(self, image: Image) -> tuple[Image, list[Instance]]:
        return image, self.lay_on(image, *self.read_regions())


def read_masks(files: Sequence[Path], top: Path, survey: Survey) -> Iterator[Entry]:
    """An entry for each of the image files below `top` that is the mask of another."""
    masks = _find_masks(files, top)
    photos = ImageIndex(file for file in files if file not in masks)
    for mask, folders in masks.items():
        with survey.skipping(mask):
            plain = _MASK_ENDING.sub("", stem_key(mask.name))
            image = photos.find(mask.name, mask) or photos.find(plain, mask)
            if image is None:
                survey.notes.add("Skipped, as the image is missing", mask.name)
                continue
            label = next((name for name in folders if not split_of(name)), None)
            yield MaskEntry(image, mask, (Region((0, 0, 1, 1), clean_label(label)),))


def _find_masks(files: Sequence[Path], top: Path) -> dict[Path, tuple[str, ...]]:
    """The masks among image files, each with the folders between it and its `masks/`."""
    folders = {file.parent for file in files}
    folders = {above for folder in folders for above in (folder, *folder.parents)}
    # Crops of people with and without face masks come in folders with such names, too.
    beside_images = {folder.parent for folder in folders if IMAGE_FOLDER.fullmatch(folder.name)}
    homes = sorted(
        folder
        for folder in folders
        if top in folder.parents
        and MASK_FOLDER.fullmatch(folder.name)
        and (folder.name.lower() == "masks" or folder.parent in beside_images)
    )
    stems = {stem_key(file.name) for file in files}
    masks = {}
    for file in files:
        home = next((home for home in homes if file.is_relative_to(home)), None)
        photo, is_marked = re.subn(r"[-_.]mask$", "", stem_key(file.name))
        if home or (is_marked and photo in stems):
            masks[file] = file.parent.relative_to(home or file.parent).parts
    return masks


def _values(pixels: Array, file: Path) -> Array:
    """(height, width) with 0 for background, and else one value or one for each object."""
    if pixels.ndim == 3 and pixels.shape[2] == 4 and pixels[..., 3].min() < pixels[..., 3].max():
        opaque = pixels[..., 3] > pixels[..., 3].max() / 2
        colours = _values(pixels[..., :3] * opaque[..., None], file)
        is_flat = len(np.unique(colours)) <= _MAX_NUMBERED_OBJECTS and colours[opaque].all()
        return colours if is_flat else opaque
    if file.suffix.lower() in JPEG_SUFFIXES:
        grey = pixels if pixels.ndim == 2 else pixels.max(axis=2)
        return grey > grey.max() / 2
    if pixels.ndim == 2:
        return pixels
    blue, green, red = (pixels[..., channel] for channel in range(3))
    if np.array_equal(blue, green) and np.array_equal(blue, red):
        return blue
    packed = red.astype(np.int64) << 16 | green.astype(np.int64) << 8 | blue
    return np.where(packed == _VOC_OUTLINE_COLOUR, 0, packed)


def _objects(values: Array, label: str | None) -> Iterator[Region]:
    from scipy.ndimage import find_objects

    left, top, width, height = cv2.boundingRect((values != 0).astype(np.uint8))
    if not width:
        return
    values = values[top : top + height, left : left + width]
    # A value that fills no 3x3 block comes from smoothing an edge.
    middle = values[1:-1, 1:-1]
    solid = middle != 0
    for row, column in np.ndindex(3, 3):
        solid &= values[row : row + height - 2, column : column + width - 2] == middle
    kinds = np.unique(middle[solid] if solid.any() else values.max()).tolist()
    if len(kinds) > 1 and kinds[-1] == 255 and kinds[-2] <= _MAX_NUMBERED_OBJECTS:
        values, kinds = np.where(values == 255, 0, values), kinds[:-1]  # VOC's "void".
    if len(kinds) == 1:
        owners = _separate(values > kinds[0] / 2)
    else:
        owners = np.where(np.isin(values, kinds), np.searchsorted(kinds, values) + 1, 0)
    windows = [(key, one) for key, one in enumerate(find_objects(owners), 1) if one is not None]
    if len(windows) > BOXES_IN_A_FRAME:
        raise InputError(f"its mask is over the limit of {BOXES_IN_A_FRAME} objects")
    for key, (rows, columns) in windows:
        yield _region(owners[rows, columns] == key, label, left + columns.start, top + rows.start)


def _region(mask: Array, label: str | None, left: int, top: int) -> Region:
    height, width = mask.shape
    box = (left, top, left + width, top + height)
    return Region(box, label, stencil=lambda: (mask, left, top))


def _separate(foreground: Array) -> Array:
    """A number for each object in a bool mask. A small piece beside a large one is part of it."""
    count, pieces, statistics, _ = cv2.connectedComponentsWithStats(foreground.astype(np.uint8))
    area = statistics[:, cv2.CC_STAT_AREA]
    corner, extent = statistics[:, :2], statistics[:, 2:4]
    edges = np.hstack([corner, corner + extent]).astype(float)
    reach = edges + _PART_REACH * boxes.sizes(edges)[:, None] * (-1, -1, 1, 1)
    owners = np.zeros(count, np.int32)
    wholes: list[int] = []
    for piece in 1 + np.argsort(-area[1:], kind="stable"):
        near = boxes.intersections(edges[piece : piece + 1], reach[wholes])[0] > 0
        larger = np.flatnonzero(near & (area[piece] < _PART_AREA * area[wholes]))
        if len(larger):
            owners[piece] = wholes[larger[0]]
        elif not wholes or area[piece] >= min(_SPECK_AREA * area[wholes[0]], _SPECK_PIXELS):
            owners[piece] = piece
            wholes.append(piece)
            if len(wholes) > BOXES_IN_A_FRAME:
                break
    return owners[pieces]
