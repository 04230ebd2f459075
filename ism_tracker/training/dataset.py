"""What teaching keeps of the user's pictures: small crops of the objects, and scenes to search.

Pictures pass through one at a time, so memory does not depend on their size or number.
"""

import logging
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image, as_bgr
from ism_tracker.types.boxes import Box, cut_out
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Instance, Picture, without_folders

logger = logging.getLogger(__name__)

CONTEXT = 0.6
"""Surroundings kept on each side of an example, in object sizes."""
MIN_SIDE = 4
MIN_EXAMPLE_SIZE = 12
MAX_EXAMPLES = 1000
"""For each label."""
_BARE_ZOOM, _SMALLEST_PICTURE = 1.7, 336
_BLANK_GRID, _BLANK_RANGE = 8, 3


@dataclass(frozen=True)
class Cropping:
    """How much of each picture is kept, which bounds the time and memory of teaching."""

    example_size: float = 96
    """Pixels to which larger examples are shrunk."""
    search_size: float = 72
    """Pixels that a scene keeps of the smallest object searched for."""
    across: float = 7
    """That object is at most this many times smaller than its picture."""
    scene_area: float = 100
    """Of one scene, in areas of that object, and then of all. 640x480 from 80 px has 48."""
    scenes_area: float = 5000


@dataclass(frozen=True, eq=False)
class Example:
    """One object in its surroundings.

    Attributes:
        picture: the crop; its first instance is the object, and any others are neighbours.
        source: a digest of the original picture's pixels.
        origin: the object's box in the original picture.
    """

    picture: Picture
    source: int
    origin: Box

    def __str__(self) -> str:
        left, top, *_ = self.origin
        return f"{self.picture.name}: the {self.instance.label} at ({left:.0f}, {top:.0f})"

    @property
    def size(self) -> float:
        """Pixels in the original picture."""
        return float(geometry.sizes(np.array(self.origin)))

    @property
    def instance(self) -> Instance:
        return self.picture.instances[0]

    @property
    def bare(self) -> bool:
        """Whether it came with no surroundings at all."""
        return self.picture.is_bare


@dataclass(frozen=True, eq=False)
class TrainingScene:
    """A picture in which teaching looks for its own mistakes.

    Attributes:
        picture: all or part of the original, often shrunk.
        source: a digest of the original picture's pixels.
        min_size: of the objects searched for, in this picture's pixels.
        zoom: this picture's pixels for each of the original's.
    """

    picture: Picture
    source: int
    min_size: float
    zoom: float = 1.0

    @property
    def area(self) -> float:
        return self.picture.image[..., 0].size / self.min_size**2


@dataclass(frozen=True)
class TrainingSet:
    """All that a model is taught from. `skipped` has a line for each example that was no use."""

    examples: Sequence[Example] = ()
    scenes: Sequence[TrainingScene] = ()
    skipped: Sequence[str] = ()

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(sorted({example.instance.label for example in self.examples}))


def prepare(pictures: Iterable[Picture], cropping: Cropping) -> TrainingSet:
    """Cut examples and scenes from labelled pictures."""
    random = np.random.default_rng(0)
    seen = Counter[str]()
    skipped: list[str] = []
    videos: dict[str, str] = {}
    kept: dict[tuple[str, int], Example] = {}
    scenes: dict[bool, list[tuple[float, TrainingScene]]] = {True: [], False: []}
    for picture in pictures:
        source = digest(picture)
        # A video is known by its first frame, since its folder is never stored.
        video = picture.video and f"{without_folders(picture.video)} {source:08x}"
        video = videos.setdefault(picture.video, video)
        picture = replace(picture, image=as_bgr(picture.image), video=video)
        instances = tuple(_checked(picture, each, skipped) for each in picture.instances)
        picture = replace(picture, instances=instances)
        usable = [instance for instance in picture.instances if not instance.ignored]
        for instance in usable:
            seen[instance.label] += 1
            count = seen[instance.label]
            slot = count - 1 if count <= MAX_EXAMPLES else int(random.integers(count))
            if slot < MAX_EXAMPLES:
                kept[instance.label, slot] = _example(
                    picture, source, instance, cropping.example_size
                )
        if not picture.is_bare:
            # The rarer a label, the likelier a scene is cut to suit it.
            anchor = min(
                usable, key=lambda each: seen[each.label] * random.random() ** 0.2, default=None
            )
            # Backgrounds have a budget of their own, so that neither kind crowds the other out.
            pool = scenes[anchor is None]
            pool.append((random.random(), scene_of(picture, source, anchor, cropping)))
            budget = cropping.scenes_area / (2 if anchor is None else 1)
            while sum(scene.area for _, scene in pool) > budget:
                pool.remove(max(pool, key=lambda drawn: drawn[0]))
    skipped[:0] = [
        f"{count - MAX_EXAMPLES} of the {count} examples of {label}, as {MAX_EXAMPLES} are enough"
        for label, count in seen.items()
        if count > MAX_EXAMPLES
    ]
    drawn = [scene for pool in scenes.values() for _, scene in pool]
    return TrainingSet(list(kept.values()), drawn, skipped)


def scene_of(
    picture: Picture, source: int, anchor: Instance | None, cropping: Cropping
) -> TrainingScene:
    """As much of a picture around one of its objects as can be searched quickly."""
    height, width = picture.image.shape[:2]
    # A large photo is searched as a 640x480 camera would see it.
    min_size = max(math.sqrt(width * height), _SMALLEST_PICTURE) / cropping.across
    centre = np.array([width, height]) / 2
    if anchor is not None:
        min_size = min(min_size, 0.7 * float(geometry.sizes(np.array(anchor.box))))
        centre = geometry.centres(np.array(anchor.box))
    extent = np.array([width, height]) * min(
        min_size * math.sqrt(cropping.scene_area / width / height), 1
    )
    centre = centre.clip(extent / 2, np.array([width, height]) - extent / 2)
    zoom = min(cropping.search_size / min_size, 1)
    searched = tuple(
        replace(
            each,
            mask=None,
            ignored=each.ignored or bool(geometry.sizes(np.array(each.box)) < 0.8 * min_size),
        )
        for each in picture.instances
    )
    part = cut(replace(picture, instances=searched), geometry.from_centres(centre, extent), zoom)
    return TrainingScene(part, source, min_size * zoom, zoom)


def cut(picture: Picture, region: Array, zoom: float) -> Picture:
    """A (4,) region of a picture, scaled. Objects that the region cuts through become ignored."""
    rows, columns = geometry.pixel_bounds(region, *picture.image.shape[1::-1])
    part = picture.image[rows, columns]
    width, height = (max(round(side * zoom), 1) for side in part.shape[1::-1])
    scale = np.tile([width / part.shape[1], height / part.shape[0]], 2)
    instances = []
    for instance in picture.instances:
        whole = (np.array(instance.box) - np.tile([columns.start, rows.start], 2)) * scale
        box = geometry.clip(whole, width, height)
        if geometry.areas(box) > 0:
            intact = geometry.areas(box) > 0.98 * geometry.areas(whole)
            mask = None
            if intact and instance.mask is not None:
                shape = cut_out(np.empty((height, width), bool), box).shape
                mask = cv2.resize(instance.mask.astype(np.float32), shape[::-1]) > 0.5
            instances.append(
                Instance(geometry.as_box(box), instance.label, mask, instance.ignored or not intact)
            )
    return replace(picture, image=shrink(part, width, height), instances=tuple(instances))


def _example(picture: Picture, source: int, instance: Instance, example_size: float) -> Example:
    box = np.array(instance.box)
    size = float(geometry.sizes(box))
    others = [replace(other, mask=None) for other in picture.instances if other is not instance]
    region = box + CONTEXT * size * np.array([-1, -1, 1, 1])
    ordered = replace(picture, instances=(instance, *others))
    # A bare crop is often loose, and has no surroundings to store, so it may keep more pixels.
    zoom = example_size * (_BARE_ZOOM if picture.is_bare else 1) / size
    return Example(cut(ordered, region, min(zoom, 1)), source, instance.box)


def digest(picture: Picture) -> int:
    """What a picture is known by: its pixels, and not its name."""
    try:
        return zlib.crc32(as_bgr(picture.image).data)
    except InputError as error:
        raise InputError(f"{picture.name}: {error}") from None


def _checked(picture: Picture, instance: Instance, skipped: list[str]) -> Instance:
    """With its box in order and clipped, and ignored if it is of no use. `skipped` is told why."""
    image, label, mask = picture.image, instance.label, instance.mask
    if not np.isfinite(instance.box).all():
        raise InputError(f"{picture.name}: the box of a {label} is {instance.box}")
    whole = np.sort(np.reshape(instance.box, (2, 2)), axis=0).ravel()
    if (whole != instance.box).any():
        logger.warning(
            "%s: the box %s is read as two opposite corners. Is it x, y, width and height?",
            picture.name,
            instance.box,
        )
    box = geometry.clip(whole, *image.shape[1::-1])
    (width, height), fault = geometry.extents(box), ""
    if mask is not None:
        if mask.ndim != 2:
            raise InputError(f"{picture.name}: a mask must have two axes, not {mask.shape}")
        corner = np.floor(whole[:2])
        if mask.shape == image.shape[:2]:
            mask = cut_out(mask, box)
        elif mask.shape[::-1] == tuple(np.ceil(whole[2:]) - corner):
            mask = cut_out(mask, box - np.tile(corner, 2))
        mask = mask > (0.5 if mask.dtype.kind == "f" else 0)
    if geometry.areas(whole) and not width * height:
        fault = f"a {label} lies outside the {image.shape[1]}x{image.shape[0]} image"
    elif 0 < whole.max() <= 1:
        fault = f"the box of a {label} is in fractions of the image, not in pixels"
    elif min(width, height) < MIN_SIDE or width * height < MIN_EXAMPLE_SIZE**2:
        fault = f"a {width:.0f}x{height:.0f} px {label} is too small"
    elif _is_blank(cut_out(image, box + 0.15 * np.array([-width, -height, width, height]))):
        fault = f"the {label} at ({box[0]:.0f}, {box[1]:.0f}) is blank: one flat colour"
    elif mask is not None and not mask.any():
        fault = f"the mask of the {label} at ({box[0]:.0f}, {box[1]:.0f}) is empty"
    if fault and not instance.ignored:
        skipped.append(f"{picture.name}: {fault}")
    return Instance(geometry.as_box(box), label, mask, instance.ignored or bool(fault))


def _is_blank(crop: Image) -> bool:
    """Averaging takes out a covered camera's noise."""
    cells = cv2.resize(crop, (_BLANK_GRID,) * 2, interpolation=cv2.INTER_AREA)
    return bool(np.ptp(cells, axis=(0, 1)).max() <= _BLANK_RANGE)


def silhouette(example: Example) -> Array:
    """(height, width) float32 over the example's picture: 1 on its mask, or else in its box."""
    figure, instance = np.zeros(example.picture.image.shape[:2], np.float32), example.instance
    geometry.cut_out(figure, instance.box)[:] = 1 if instance.mask is None else instance.mask
    return figure
