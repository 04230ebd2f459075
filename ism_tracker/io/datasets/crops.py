"""Folders of crops: each image is one object, and its folder is its label."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from ism_tracker.io.datasets.entries import UNNAMED, Entry, size_of
from ism_tracker.io.datasets.regions import Region, clean_label, mask_box
from ism_tracker.io.datasets.scan import IMAGE_FOLDER, Survey
from ism_tracker.io.datasets.splits import split_of
from ism_tracker.io.images import JPEG_SUFFIXES, read_pixels
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import as_box, pixel_bounds
from ism_tracker.types.pictures import Instance

_BACKGROUND_FOLDER = re.compile(r"_?(neg|negatives?|backgrounds?|bg)_?", re.IGNORECASE)
_BACKGROUND_FILE = re.compile(r"neg(ative)?[-_ ]?[0-9]+", re.IGNORECASE)
_NAMELESS_FOLDER = re.compile(r"pos|positives?|crops|trainimages", re.IGNORECASE)
_GREY = 128


@dataclass(frozen=True, eq=False)
class CropEntry(Entry):
    """An image that is all object, or all background if it has no region."""

    def locate(self, image: Image) -> tuple[Image, list[Instance]]:
        mask = None
        if self.regions and self.file.suffix.lower() not in JPEG_SUFFIXES:
            pixels = read_pixels(self.file, cv2.IMREAD_UNCHANGED)
            if pixels.shape == (*image.shape[:2], 4):
                mask = pixels[..., 3] > pixels[..., 3].max() / 2
        if mask is not None and mask.any() and not mask.all():
            inside = pixel_bounds(mask_box(mask), *size_of(image))
            mask = mask[inside]
            # Editors leave anything under transparent pixels.
            image = np.where(mask[..., None], image[inside], np.uint8(_GREY))
        else:
            mask = None
        box = as_box((0, 0, *size_of(image)))
        return image, [Instance(box, region.label or "", mask) for region in self.regions]


def read_crops(images: Sequence[Path], survey: Survey) -> Iterator[Entry]:
    """An entry for each image in or below the survey's folder."""
    survey.notes.add(f"Found no annotations in {survey.root}, so each image is taken as a crop")
    for image in images:
        folders = [survey.root.name, *image.parts[len(survey.root.parts) : -1]]
        if _BACKGROUND_FILE.fullmatch(image.stem) or any(
            map(_BACKGROUND_FOLDER.fullmatch, folders)
        ):
            survey.notes.add("Taken as backgrounds, by their names", image.name)
            yield CropEntry(image, image)
            continue
        own, *below = map(_label, folders)
        whole = Region((0, 0, 1, 1), next(filter(None, below), None))
        yield CropEntry(image, image, (whole,), default_label=own or UNNAMED)


def _label(folder: str) -> str | None:
    nameless = split_of(folder) or IMAGE_FOLDER.fullmatch(folder)
    return None if nameless or _NAMELESS_FOLDER.fullmatch(folder) else clean_label(folder)
