"""The crops that a recogniser learns from: views of the examples, and things that are none."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.recognition.foreground import figure_mask, lone_figure
from ism_tracker.training.augment import (
    FOR_RECOGNITION,
    Augmenter,
    random_part,
)
from ism_tracker.training.augmented_set import FOLDS, NEWEST, AugmentedSet
from ism_tracker.training.dataset import Example, silhouette
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import cut_out

UNKNOWN, MISFRAMED = -1, -2
"""In place of a label: a negative, and a crop that holds part of an example, or two."""
VIEWS_OF_AN_EXAMPLE = 8
MIN_NEGATIVES, NEGATIVE_FRACTION, PAIR_FRACTION = 200, 0.12, 0.08
EDGE_ERROR, EDGE_BIAS = 0.04, 0.015
_AWAY = 0.25
_BLOB_SIDE, _PAIR_SIZE = 96, 80


@dataclass(frozen=True, eq=False)
class Sample:
    """A crop, the index of its label, and the fold of the picture that it is from."""

    crop: Image
    label: int
    fold: int


def draw_crops(augmented: AugmentedSet, budget: int) -> Iterator[Sample]:
    """About `budget` views of the examples at most, then misframed ones, then negatives."""
    random = np.random.default_rng(0)
    count, augmenter = len(augmented.examples), augmented.augmenter(FOR_RECOGNITION)
    order = np.append(np.arange(count)[-NEWEST:], random.permutation(max(count - NEWEST, 0)))
    views = np.bincount(np.resize(order, min(budget, VIEWS_OF_AN_EXAMPLE * count)), minlength=count)
    masked: list[tuple[Example, int]] = []
    for index in np.flatnonzero(views).tolist():
        label, fold = augmented.example_labels[index], augmented.example_folds[index]
        subject = _outlined(augmented.examples[index])
        if subject.instance.mask is not None:
            masked.append((subject, fold))
        crops = _views(subject, views[index], augmenter, random)
        yield from (Sample(crop, label, fold) for crop in crops)
    for _ in range(round(PAIR_FRACTION * views.sum() * len(masked) / np.count_nonzero(views))):
        (first, fold), (second, _) = (masked[i] for i in random.integers(len(masked), size=2))
        yield Sample(_pair([first, second], augmenter, random), MISFRAMED, fold)
        yield Sample(_fragment(first, augmenter, random), MISFRAMED, fold)
    yield from _backgrounds(augmented)
    negatives = max(round(NEGATIVE_FRACTION * views.sum()), MIN_NEGATIVES)
    yield from itertools.islice(_negatives(augmented, random), negatives)


def _outlined(example: Example) -> Example:
    """A loose crop of one figure on a plain background gets that figure's box and mask."""
    image = example.picture.image
    if example.instance.mask is None and example.bare and (figures := lone_figure(image)):
        box = geometry.as_box(figures.boxes[0])
        instance = replace(
            example.instance, box=box, mask=cut_out(figure_mask(image, figures), box)
        )
        return replace(example, picture=replace(example.picture, instances=(instance,)))
    return example


def _views(
    example: Example, count: int, augmenter: Augmenter, random: np.random.Generator
) -> Iterator[Image]:
    """The object as it is, and then augmented, in boxes with the errors of a detector's."""
    box = np.array(example.instance.box)
    yield cut_out(example.picture.image, box)
    extents = geometry.extents(box)
    width, height = np.ceil(1.3 * extents).astype(int).tolist()
    tiles, boxes, _ = augmenter.draw(
        example, count - 1, float(geometry.sizes(box)), 0, (width, height), random
    )
    errors = random.normal(EDGE_BIAS, EDGE_ERROR, boxes.shape)
    errors = np.minimum(errors, 0) if example.bare else errors
    yield from map(cut_out, tiles, boxes + errors * np.append(-extents, extents))


def _fragment(subject: Example, augmenter: Augmenter, random: np.random.Generator) -> Image:
    """One side or corner of an object, as a cut through it would give."""
    box = np.array(subject.instance.box)
    extent = geometry.extents(box)
    fractions = random.permutation([random.uniform(0.3, 0.55), random.choice([0.6, 1, 1])])
    corner = box[:2] + random.integers(2, size=2) * (1 - fractions) * extent
    box = np.append(corner, corner + fractions * extent)
    image, mask = (cut_out(each, box) for each in (subject.picture.image, silhouette(subject)))
    return augmenter.on_backdrop(image, mask, random)


def _pair(subjects: list[Example], augmenter: Augmenter, random: np.random.Generator) -> Image:
    """Two objects that touch, as outlining would box them."""
    angle = random.uniform(0, 2 * math.pi)
    apart = _PAIR_SIZE * random.uniform(0.3, 0.5) * np.array([math.cos(angle), math.sin(angle)])
    extent = (3 * _PAIR_SIZE,) * 2
    image, mask = np.zeros((*extent, 3), np.uint8), np.zeros(extent, np.uint8)
    for subject, offset in zip(subjects, (apart, -apart), strict=True):
        box = np.array(subject.instance.box)
        zoom = _PAIR_SIZE * random.uniform(0.8, 1.2) / geometry.sizes(box)
        shift = 1.5 * _PAIR_SIZE + offset - zoom * geometry.centres(box)
        warp = np.column_stack([zoom * np.eye(2), shift])
        placed = cv2.warpAffine(silhouette(subject).astype(np.uint8), warp, extent)
        cv2.copyTo(cv2.warpAffine(subject.picture.image, warp, extent), placed, image)
        mask |= placed
    left, top, width, height = cv2.boundingRect(mask)
    window = np.s_[top : top + height, left : left + width] if width else np.s_[:]
    return augmenter.on_backdrop(image[window], mask[window], random)


def _backgrounds(augmented: AugmentedSet) -> Iterator[Sample]:
    """The user's backgrounds, framed as a recogniser would frame them."""
    for index in augmented.newest_backgrounds:
        image, fold = augmented.scenes[index].picture.image, augmented.scene_folds[index]
        yield Sample(image, UNKNOWN, fold)
        if figures := lone_figure(image):
            yield Sample(cut_out(image, figures.boxes[0]), UNKNOWN, fold)


def _negatives(augmented: AugmentedSet, random: np.random.Generator) -> Iterator[Sample]:
    """Blanks, parts of the scenes away from their objects, and shapeless things on a backdrop."""
    for fold in range(FOLDS):
        yield Sample(np.full((8, 8, 3), 60 * fold + 60, np.uint8), UNKNOWN, fold)
    for index in itertools.cycle(random.permutation(len(augmented.scenes)).tolist()):
        scene = augmented.scenes[index]
        extent = np.array(scene.picture.image.shape[1::-1])
        size = math.sqrt(extent.prod()) * 0.08 ** random.random()
        sides = np.minimum(size * np.exp(random.normal(0, 0.25) * np.array([1, -1])), extent)
        corner = random.random(2) * (extent - sides)
        box = np.append(corner, corner + sides)
        objects = geometry.stack(each.box for each in scene.picture.instances)
        # Part of an object, or a loose box around one, is neither an example nor a negative.
        shared = geometry.covered(box[None], objects), geometry.covered(objects, box[None])
        if scene.picture.complete and max(each.max(initial=0) for each in shared) < _AWAY:
            yield Sample(cut_out(scene.picture.image, box), UNKNOWN, augmented.scene_folds[index])
        if random.random() < 0.3:
            yield Sample(
                _blob(augmented.augmenter(FOR_RECOGNITION), random), UNKNOWN, index % FOLDS
            )


def _blob(augmenter: Augmenter, random: np.random.Generator) -> Image:
    """So that standing out from a plain background is no sign of a taught object."""
    side = int(random.integers(_BLOB_SIDE // 2, 3 * _BLOB_SIDE))
    texture = shrink(random_part(augmenter.backdrops, (side, side), random), _BLOB_SIDE, _BLOB_SIDE)
    corners = int(random.integers(4, 14))
    angles = 2 * math.pi * (np.arange(corners) + random.random()) / corners
    reach = random.uniform(random.uniform(0.3, 0.9), 1, (corners, 1)) * random.uniform(0.5, 1, 2)
    outline = _BLOB_SIDE / 2 * (1 + reach * np.stack([np.cos(angles), np.sin(angles)], axis=1))
    mask = cv2.fillPoly(np.zeros(texture.shape[:2], np.uint8), [outline.astype(np.int32)], 1)
    box = np.append(outline.min(axis=0), outline.max(axis=0))
    return cut_out(augmenter.on_backdrop(texture, mask, random), box)
