"""Images that are their own annotation: masks beside photos, and folders of crops."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ism_tracker.io.datasets.records import (
    UNNAMED,
    Annotation,
    ImageRecord,
    clean_label,
    mask_box,
    size_of,
)
from ism_tracker.io.datasets.scan import (
    IMAGE_FOLDER,
    MASK_FOLDER,
    DatasetScan,
    ImageIndex,
    split_of,
    stem_key,
)
from ism_tracker.io.images import JPEG_SUFFIXES, read_header, read_pixels
from ism_tracker.io.pixels import TRANSPARENT_GREY
from ism_tracker.io.text import MAX_BOXES
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import as_box, pixel_bounds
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
class MaskRecord(ImageRecord):
    """An image whose `origin` is a mask. Its one annotation stands for all that the mask holds."""

    def read_annotations(self) -> tuple[tuple[Annotation, ...], tuple[int, int]]:
        """The mask's objects, and its size."""
        values = _values(read_pixels(self.origin, cv2.IMREAD_UNCHANGED), self.origin)
        return tuple(_objects(values, self.annotations[0].label)), size_of(values)

    def locate(self, image: Image) -> tuple[Image, list[Instance]]:
        return image, self.lay_on(image, *self.read_annotations())


def read_masks(files: Sequence[Path], top: Path, scan: DatasetScan) -> Iterator[ImageRecord]:
    """A record for each of the image files below `top` that is the mask of another."""
    masks = _find_masks(files, top)
    photos = ImageIndex(file for file in files if file not in masks)
    for mask, folders in masks.items():
        with scan.skipping(mask):
            plain = _MASK_ENDING.sub("", stem_key(mask.name))
            image = photos.find(mask.name, mask) or photos.find(plain, mask)
            if image is None:
                scan.notes.add("Skipped, as the image is missing", mask.name)
                continue
            label = next((name for name in folders if not split_of(name)), None)
            yield MaskRecord(image, mask, (Annotation((0, 0, 1, 1), clean_label(label)),))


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


def _objects(values: Array, label: str | None) -> Iterator[Annotation]:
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
    if len(windows) > MAX_BOXES:
        raise InputError(f"its mask is over the limit of {MAX_BOXES} objects")
    for key, (rows, columns) in windows:
        yield _annotation(
            owners[rows, columns] == key, label, left + columns.start, top + rows.start
        )


def _annotation(mask: Array, label: str | None, left: int, top: int) -> Annotation:
    height, width = mask.shape
    box = (left, top, left + width, top + height)
    return Annotation(box, label, lazy_mask=lambda: (mask, left, top))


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
            if len(wholes) > MAX_BOXES:
                break
    return owners[pieces]


_BACKGROUND_FOLDER = re.compile(r"_?(neg|negatives?|backgrounds?|bg)_?", re.IGNORECASE)
_BACKGROUND_FILE = re.compile(r"neg(ative)?[-_ ]?[0-9]+", re.IGNORECASE)
_MASKS_BY_NAME = re.compile(r"segmentation(class|object)\w*|gt(fine|coarse)", re.IGNORECASE)
_CAMERA_ASPECTS = np.array([5 / 4, 4 / 3, 3 / 2, 16 / 10, 16 / 9])
_MIN_SCENE_SIDE, _MIN_SQUARE_SCENE_SIDE = 300, 400
_MIN_SCENES, _MIN_SCENE_FRACTION = 3, 0.3
_FILES_SAMPLED = 40
_NAMELESS_FOLDER = re.compile(r"pos|positives?|crops|trainimages", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class CropRecord(ImageRecord):
    """An image that is all object, or all background if it has no annotation."""

    def locate(self, image: Image) -> tuple[Image, list[Instance]]:
        mask = None
        if self.annotations and self.file.suffix.lower() not in JPEG_SUFFIXES:
            pixels = read_pixels(self.file, cv2.IMREAD_UNCHANGED)
            if pixels.shape == (*image.shape[:2], 4):
                mask = pixels[..., 3] > pixels[..., 3].max() / 2
        if mask is not None and mask.any() and not mask.all():
            inside = pixel_bounds(mask_box(mask), *size_of(image))
            mask = mask[inside]
            # Editors leave anything under transparent pixels.
            image = np.where(mask[..., None], image[inside], np.uint8(TRANSPARENT_GREY))
        else:
            mask = None
        box = as_box((0, 0, *size_of(image)))
        return image, [
            Instance(box, annotation.label or "", mask) for annotation in self.annotations
        ]


def read_crops(images: Sequence[Path], scan: DatasetScan) -> Iterator[ImageRecord]:
    """A record for each image in or below the scan's folder."""
    _refuse_masks(images)
    scan.notes.add(f"Found no annotations in {scan.root}, so each image is taken as a crop")
    for image in images:
        folders = [scan.root.name, *image.parts[len(scan.root.parts) : -1]]
        if _BACKGROUND_FILE.fullmatch(image.stem) or any(
            map(_BACKGROUND_FOLDER.fullmatch, folders)
        ):
            scan.notes.add("Taken as backgrounds, by their names", image.name)
            yield CropRecord(image, image)
            continue
        own, *below = map(_label, folders)
        whole = Annotation((0, 0, 1, 1), next(filter(None, below), None))
        yield CropRecord(image, image, (whole,), default_label=own or UNNAMED)


def _label(folder: str) -> str | None:
    nameless = split_of(folder) or IMAGE_FOLDER.fullmatch(folder)
    return None if nameless or _NAMELESS_FOLDER.fullmatch(folder) else clean_label(folder)


def _refuse_masks(images: Sequence[Path]) -> None:
    """Raise if a folder holds masks: images of a few flat values, each the twin of a photo."""
    namesakes = defaultdict(list)
    for image in images:
        namesakes[re.sub(r"_(gtfine|leftimg8bit).*", "", stem_key(image.name))].append(image)
    groups = [group for group in namesakes.values() if len(group) > 1]
    masks = [image for image in images if _MASKS_BY_NAME.fullmatch(image.parent.name)]
    for group in groups[:: max(len(groups) // 2, 1)]:
        lossless = [image for image in group if image.suffix.lower() not in JPEG_SUFFIXES]
        for mask in filter(_is_flat, lossless[:_FILES_SAMPLED]):
            size = read_header(mask)[:2]
            if any(read_header(one)[:2] == size and not _is_flat(one) for one in group):
                masks.append(mask)
    if masks:
        raise InputError(
            f"{masks[0].parent} holds masks, not crops; to teach from them, put the photos in "
            "images/ and the masks of each label in masks/LABEL/, or export COCO"
        )


def _is_flat(file: Path) -> bool:
    with suppress(InputError):
        pixels = read_pixels(file)
        is_even = np.mean(pixels[:, 1:] == pixels[:, :-1]) > 0.9
        return bool(is_even and len(np.unique(pixels[::4, ::4])) <= 2 * _MAX_NUMBERED_OBJECTS)
    return False


def are_scenes(records: Sequence[ImageRecord]) -> bool:
    """Whether supposed crops are whole photos: large, and in a camera's exact proportions.

    Photos of mixed shapes that were all shrunk to one length count too.
    """
    files = [
        record.file
        for record in records
        if isinstance(record, CropRecord)
        and record.annotations
        and "crops" not in (part.lower() for part in record.file.parts[-4:-1])
    ]
    headers = list(map(read_header, files[:: max(len(files) // _FILES_SAMPLED, 1)]))
    sides = [sorted(header[:2]) for header in headers]
    are_shrunk = len({long for _, long in sides}) == 1 < len({short for short, _ in sides})
    scenes = 0
    for header, (short, long) in zip(headers, sides, strict=True):
        if long >= _MIN_SCENE_SIDE and not header.is_transparent:
            is_camera = (np.abs(long / _CAMERA_ASPECTS - short) <= 0.005 * short).any()
            scenes += bool(is_camera or are_shrunk or short == long >= _MIN_SQUARE_SCENE_SIDE)
    return scenes >= max(_MIN_SCENES, _MIN_SCENE_FRACTION * len(headers))
