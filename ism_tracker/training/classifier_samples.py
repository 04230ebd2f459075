"""The crops that a recogniser learns from: views of the examples, and things that are none."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.recognition.foreground import figure_mask, lone_figure
from ism_tracker.training.augment import GREY_FRACTION, greyed, random_part
from ism_tracker.training.augmented_set import FOLDS, NEWEST, AugmentedSet
from ism_tracker.training.dataset import Example
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import cut_out

UNKNOWN, MISFRAMED = -1, -2
"""In place of a label: a negative, and a crop that holds part of an example, or two."""
VIEWS_OF_AN_EXAMPLE = 8
MIN_NEGATIVES, NEGATIVE_FRACTION, PAIR_FRACTION = 200, 0.12, 0.08
REPAINTED_FRACTION, PLAIN_FRACTION = 0.8, 0.75
EDGE_ERROR, EDGE_BIAS, TURN_DEGREES = 0.04, 0.015, 4.0
NOISE = 14
"""The widest range of the noise that is added, in grey levels."""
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
    count = len(augmented.examples)
    order = np.append(np.arange(count)[-NEWEST:], random.permutation(max(count - NEWEST, 0)))
    views = np.bincount(np.resize(order, min(budget, VIEWS_OF_AN_EXAMPLE * count)), minlength=count)
    masked: list[tuple[_Subject, int]] = []
    for index in np.flatnonzero(views).tolist():
        label, fold = augmented.example_labels[index], augmented.example_folds[index]
        subject = _Subject.of(augmented.examples[index])
        if subject.mask is not None:
            masked.append((subject, fold))
        endless = _views(subject, augmented, random)
        yield from (Sample(crop, label, fold) for crop in itertools.islice(endless, views[index]))
    for _ in range(round(PAIR_FRACTION * views.sum() * len(masked) / np.count_nonzero(views))):
        (first, fold), (second, _) = (masked[i] for i in random.integers(len(masked), size=2))
        yield Sample(_pair([first, second], augmented, random), MISFRAMED, fold)
        yield Sample(_fragment(first, augmented, random), MISFRAMED, fold)
    yield from _backgrounds(augmented)
    negatives = max(round(NEGATIVE_FRACTION * views.sum()), MIN_NEGATIVES)
    yield from itertools.islice(_negatives(augmented, random), negatives)


@dataclass(frozen=True, eq=False)
class _Subject:
    """An example's image, with the object's (4,) box and, if known, a mask of the image's size."""

    image: Image
    box: Array
    mask: Array | None

    @classmethod
    def of(cls, example: Example) -> "_Subject":
        image, box = example.picture.image, np.array(example.instance.box)
        if example.instance.mask is not None:
            mask = np.zeros(image.shape[:2], bool)
            cut_out(mask, box)[:] = example.instance.mask
            return cls(image, box, mask)
        if example.bare and (figures := lone_figure(image)):
            return cls(image, figures.boxes[0], figure_mask(image, figures))
        return cls(image, box, None)


def _views(
    subject: _Subject, augmented: AugmentedSet, random: np.random.Generator
) -> Iterator[Image]:
    """The object as it is, and then mirrored, moved, greyed and on other backgrounds."""
    yield cut_out(subject.image, subject.box)
    for turn in itertools.count(1):
        view = subject.image
        if subject.mask is not None and random.random() < REPAINTED_FRACTION:
            view = _repainted(view, subject.mask, augmented, random)
        view = _jittered(view, subject.box, random)
        view = cv2.flip(view, 1) if augmented.mirror and turn % 2 else view
        yield greyed(view) if random.random() < GREY_FRACTION else view


def _fragment(subject: _Subject, augmented: AugmentedSet, random: np.random.Generator) -> Image:
    """One side or corner of an object, as a cut through it would give."""
    assert subject.mask is not None
    extent = geometry.extents(subject.box)
    fractions = random.permutation([random.uniform(0.3, 0.55), random.choice([0.6, 1, 1])])
    corner = subject.box[:2] + random.integers(2, size=2) * (1 - fractions) * extent
    box = np.append(corner, corner + fractions * extent)
    return _repainted(cut_out(subject.image, box), cut_out(subject.mask, box), augmented, random)


def _pair(subjects: list[_Subject], augmented: AugmentedSet, random: np.random.Generator) -> Image:
    """Two objects that touch, as outlining would box them."""
    angle = random.uniform(0, 2 * math.pi)
    apart = _PAIR_SIZE * random.uniform(0.3, 0.5) * np.array([math.cos(angle), math.sin(angle)])
    extent = (3 * _PAIR_SIZE,) * 2
    image, mask = np.zeros((*extent, 3), np.uint8), np.zeros(extent, np.uint8)
    for subject, offset in zip(subjects, (apart, -apart), strict=True):
        assert subject.mask is not None
        zoom = _PAIR_SIZE * random.uniform(0.8, 1.2) / geometry.sizes(subject.box)
        shift = 1.5 * _PAIR_SIZE + offset - zoom * geometry.centres(subject.box)
        warp = np.column_stack([zoom * np.eye(2), shift])
        placed = cv2.warpAffine(subject.mask.astype(np.uint8), warp, extent)
        cv2.copyTo(cv2.warpAffine(subject.image, warp, extent), placed, image)
        mask |= placed
    left, top, width, height = cv2.boundingRect(mask)
    window = np.s_[top : top + height, left : left + width] if width else np.s_[:]
    return _repainted(image[window], mask[window], augmented, random)


def _jittered(image: Image, box: Array, random: np.random.Generator) -> Image:
    moves = random.normal(EDGE_BIAS, EDGE_ERROR, 4) * (-1, -1, 1, 1)
    box = geometry.clip(box + moves * np.tile(geometry.extents(box), 2), *image.shape[1::-1])
    warp = cv2.getRotationMatrix2D(
        geometry.centres(box).tolist(), random.normal(0, TURN_DEGREES), 1
    )
    warp[:, 2] -= box[:2]
    extent = [max(round(side), 1) for side in geometry.extents(box)]
    return cv2.warpAffine(image, warp, extent, borderMode=cv2.BORDER_REPLICATE)


def _repainted(
    image: Image, mask: Array, augmented: AugmentedSet, random: np.random.Generator
) -> Image:
    if random.random() < PLAIN_FRACTION:
        colour = random.uniform(10, 245) + random.normal(0, random.uniform(0, 40), 3)
        backdrop = cv2.add(np.zeros_like(image), (*colour.tolist(), 0))
    else:
        backdrop = random_part(augmented.backdrops, image.shape[1::-1], random)
    opacity = cv2.GaussianBlur(mask.astype(np.float32), (3, 3), 0.8)
    # A mask's rim has the colour of the old background.
    opacity = np.maximum(2 * opacity - 1, 0) if random.random() < 0.7 else opacity
    noise = random.random(image.shape, np.float32) - 0.5
    painted = cv2.blendLinear(image, backdrop, opacity, 1 - opacity)
    return cv2.add(painted, noise * random.uniform(0, NOISE), dtype=cv2.CV_8U)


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
            yield Sample(_blob(augmented, random), UNKNOWN, index % FOLDS)


def _blob(augmented: AugmentedSet, random: np.random.Generator) -> Image:
    """So that standing out from a plain background is no sign of a taught object."""
    side = int(random.integers(_BLOB_SIDE // 2, 3 * _BLOB_SIDE))
    texture = shrink(random_part(augmented.backdrops, (side, side), random), _BLOB_SIDE, _BLOB_SIDE)
    corners = int(random.integers(4, 14))
    angles = 2 * math.pi * (np.arange(corners) + random.random()) / corners
    reach = random.uniform(random.uniform(0.3, 0.9), 1, (corners, 1)) * random.uniform(0.5, 1, 2)
    outline = _BLOB_SIDE / 2 * (1 + reach * np.stack([np.cos(angles), np.sin(angles)], axis=1))
    mask = cv2.fillPoly(np.zeros(texture.shape[:2], np.uint8), [outline.astype(np.int32)], 1)
    box = np.append(outline.min(axis=0), outline.max(axis=0))
    return cut_out(_repainted(texture, mask, augmented, random), box)
