"""Whole scenes for training: cut-outs pasted at other sizes, tilts, lights and places.

After Cut, Paste and Learn (Dwibedi, Misra and Hebert, 2017). In place of its several kinds of
blending, pieces of background are pasted in the objects' shapes, so that a seam is no sign of one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.features.resampling import warped
from ism_tracker.training.augment import random_part
from ism_tracker.training.cutouts import Cutout, rotation_matrix
from ism_tracker.training.dataset import TrainingScene
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image, greyed
from ism_tracker.types.pictures import Instance, Picture

Item = TypeVar("Item")

IGNORED = -1
"""In place of a label: neither an object nor background."""
_OCTAGON = np.array([[0, 1], [1, 0], [4, 0], [5, 1], [5, 4], [4, 5], [1, 5], [0, 4]]) / 5
_DIRECTIONS = np.hstack([np.eye(2), rotation_matrix(math.pi / 4)])
_PLACING_TRIES = 6


@dataclass(frozen=True)
class Composition:
    """How scenes vary. From `own` on, each field is the probability of a treatment.

    Set by hand. Those of haze, plain backdrops and other objects were kept because they raised
    AP50 on the validation pictures of six robot sets.
    """

    side: int = 256
    smallest: float = 14
    """The size of an object in pixels, and then its greatest length."""
    longest: float = 170
    size_spread: float = 0.35
    """The standard deviation of log size about the taught one."""
    tilt: float = 0.6
    """Radians, at most."""
    covered: float = 0.45
    """The fraction of an object's box that a later one may hide."""
    pasted: int = 8
    """Objects on a backdrop, at most; half as many in the user's own pictures."""
    distractors: int = 3
    own: float = 0.5
    """One of the user's labelled pictures lies behind."""
    too_close: float = 0.12
    """It is so near that only parts of its object show, which are no object."""
    shown_background: float = 0.35
    plain: float = 0.25
    any_size: float = 0.4
    tilted: float = 0.3
    turned: float = 0.08
    """To any angle; the next is for labels that were taught at many."""
    turned_freely: float = 0.8
    adjacent: float = 0.3
    other_object: float = 0.7
    """A distractor is an everyday object, and not a piece of background."""
    vignetted: float = 0.15
    glare: float = 0.25
    haze: float = 0.15
    blurred: float = 0.3
    noisy: float = 0.3
    grey: float = 0.04


COMPOSITION = Composition()


@dataclass(frozen=True, eq=False)
class ComposedScene:
    """An image with (n, 4) `boxes` and their (n,) `labels`, which may be `IGNORED`."""

    image: Image
    boxes: Array
    labels: Array


def relit(image: Image, random: np.random.Generator, amount: float = 1.0) -> Image:
    """Under another exposure, white balance, saturation and contrast."""
    gains = np.exp(amount * (random.normal(0, 0.25) + random.normal(0, 0.08, 3)))
    saturation, contrast = np.exp(amount * random.normal(-0.05, 0.2, 2))
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * gains[:, None] * contrast
    return cv2.transform(image, np.column_stack([mixing, np.full(3, 110 * (1 - contrast))]))


def recoloured(image: Image, random: np.random.Generator) -> Image:
    """With every hue turned by at least 60 degrees."""
    hues, *rest = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2HSV))
    hues = ((hues.astype(int) + random.integers(30, 151)) % 180).astype(np.uint8)
    return cv2.cvtColor(cv2.merge([hues, *rest]), cv2.COLOR_HSV2BGR)


@dataclass(frozen=True, eq=False)
class Composer:
    """Makes scenes of some labels' objects.

    Attributes:
        labels: the model's. Any other object has the index after the last.
        cutouts: of the examples.
        scenes: the user's, with and without objects.
        backdrops: images that hold none of the objects.
        others: cut-outs of other things.
        mirrored, any_angle: (labels,) bool: whose objects may be flipped, and turned freely.
        grey: whether the camera sees no colour.
    """

    labels: tuple[str, ...]
    cutouts: Sequence[Cutout]
    scenes: Sequence[TrainingScene]
    backdrops: Sequence[Image]
    others: Sequence[Cutout]
    mirrored: Array
    any_angle: Array
    grey: bool
    how: Composition = COMPOSITION

    def compose(self, random: np.random.Generator) -> ComposedScene:
        """A new square scene."""
        how, side = self.how, self.how.side
        image, count = self._backdrop(random), int(random.integers(2, how.pasted + 1))
        boxes: list[Array] = []
        labels: list[int] = []
        if self._anchors and random.random() < how.own:
            boxes, labels = self._paste_own_picture(image, random)
            count = int(random.integers(how.pasted // 2 + 1))
        for distracts in random.permutation(count + how.distractors) >= count:
            cutout = _one_of(_one_of(self._by_label, random), random)
            piece = None
            if distracts and self.others and random.random() < how.other_object:
                cutout = _one_of(self.others, random)
            elif distracts:
                piece = random_part(self.backdrops, cutout.image.shape[1::-1], random)
            box = self._paste(image, cutout, piece, geometry.stack(boxes), random)
            if box is not None and piece is None:
                boxes.append(box)
                labels.append(cutout.label)
        whole = geometry.stack(boxes)
        clipped = geometry.clip(whole, side, side)
        visible = geometry.areas(clipped) / np.maximum(geometry.areas(whole), 1e-6)
        known = np.where((visible < 0.5) | (geometry.sizes(clipped) < 8), IGNORED, labels)
        kept = (visible > 0) & (geometry.extents(whole).max(axis=1) < 1.5 * how.longest)
        return ComposedScene(
            self._photographed(image, random), clipped[kept], known[kept].astype(int)
        )

    def view(self, cutout: Cutout, zoom: float, random: np.random.Generator) -> tuple[Image, Array]:
        """An example in its own surroundings, in another pose, and its (4,) box there."""
        box = np.array(cutout.picture.instances[0].box)
        linear = zoom * self._pose(cutout.label, random, turned=0)
        own = _moved(box, cutout.hull, linear, -linear @ geometry.centres(box))
        extent = np.ceil(2 * geometry.extents(own)).astype(int) + 4
        shift = extent / 2 - linear @ geometry.centres(box)
        image = warped(cutout.picture.image, linear, shift, tuple(extent.tolist()))
        return image, own + np.tile(extent / 2, 2)

    @cached_property
    def _by_label(self) -> list[list[Cutout]]:
        groups = ([c for c in self.cutouts if c.label == own] for own in range(len(self.labels)))
        return [group for group in groups if group]

    @cached_property
    def _anchors(self) -> list[list[tuple[Picture, Instance, float]]]:
        """For each label, its objects in real surroundings, with their original sizes."""
        anchors: dict[str, list[tuple[Picture, Instance, float]]] = {}
        for scene in self.scenes:
            for each in scene.picture.instances:
                if not each.ignored and each.label in self.labels:
                    size = float(geometry.sizes(np.array(each.box))) / scene.zoom
                    anchors.setdefault(each.label, []).append((scene.picture, each, size))
        in_scenes = set(anchors)
        for cutout in self.cutouts:
            picture, each = cutout.picture, cutout.picture.instances[0]
            if each.label not in in_scenes and not picture.is_bare:
                anchors.setdefault(each.label, []).append((picture, each, cutout.size))
        return list(anchors.values())

    def _hull(self, picture: Picture, instance: Instance) -> Array:
        """That of the object's cut-out, which is known by its picture and its proportions."""
        width, height = geometry.extents(np.array(instance.box))
        for cutout in self._by_picture.get((picture.name, instance.label), ()):
            own = geometry.extents(np.array(cutout.picture.instances[0].box))
            if abs(own[0] * height - own[1] * width) < 0.02 * own[0] * height:
                return cutout.hull
        return _OCTAGON

    @cached_property
    def _by_picture(self) -> dict[tuple[str, str], list[Cutout]]:
        found: dict[tuple[str, str], list[Cutout]] = {}
        for each in self.cutouts:
            found.setdefault((each.picture.name, self.labels[each.label]), []).append(each)
        return found

    @cached_property
    def _shown_backgrounds(self) -> list[Image]:
        return [scene.picture.image for scene in self.scenes if scene.picture.is_background]

    def _backdrop(self, random: np.random.Generator) -> Image:
        how, shown = self.how, self._shown_backgrounds
        own = shown and random.random() < how.shown_background
        photo = _one_of(shown if own else self.backdrops, random)
        side = max(round(min(photo.shape[:2]) * math.exp(-random.uniform(0, 1.1))), 2)
        image = shrink(random_part([photo], (side, side), random), how.side, how.side)
        if not own and random.random() < how.plain:
            colour = np.clip(random.uniform(30, 230) + random.normal(0, 25, 3), 0, 255)
            plain = np.full_like(image, colour)
            return cv2.addWeighted(cv2.blur(image, (9, 9)), 0.25, plain, 0.75, 0)
        return cv2.flip(image, 1) if self.mirrored.all() and random.random() < 0.5 else image

    def _paste_own_picture(
        self, image: Image, random: np.random.Generator
    ) -> tuple[list[Array], list[int]]:
        """Lay one of the user's pictures over the image. Returns its boxes and their labels."""
        picture, anchor, size = _one_of(_one_of(self._anchors, random), random)
        box, extent = np.array(anchor.box), np.array(picture.image.shape[1::-1])
        outline = self._hull(picture, anchor) * geometry.extents(box)
        zoom = min(self._zoom(outline, size, random), 3)
        if random.random() < self.how.too_close:
            zoom = min(random.uniform(1.6, 3.5) * self.how.longest / outline.max(), 3)
        present = [self.labels.index(i.label) for i in picture.instances if i.label in self.labels]
        # An object that must not be mirrored decides for the whole picture.
        strictest = min([self.labels.index(anchor.label), *present], key=self.mirrored.__getitem__)
        linear = zoom * self._pose(strictest, random, self.how.turned)
        centre = random.random(2) * extent if random.random() < 0.25 else geometry.centres(box)
        shift = random.uniform(0.2, 0.8, 2) * self.how.side - linear @ centre
        corners = geometry.corners((0, 0, extent[0], extent[1])) @ linear.T + shift
        inside = cv2.fillConvexPoly(
            np.zeros(image.shape[:2], np.uint8), corners.astype(np.int32), 1
        )
        cv2.copyTo(warped(picture.image, linear, shift, image.shape[1::-1]), inside, image)
        return (
            [
                _moved(np.array(i.box), self._hull(picture, i), linear, shift)
                for i in picture.instances
            ],
            [
                self.labels.index(i.label) if i.label in self.labels and not i.ignored else IGNORED
                for i in picture.instances
            ],
        )

    def _paste(
        self,
        image: Image,
        cutout: Cutout,
        piece: Image | None,
        earlier: Array,
        random: np.random.Generator,
    ) -> Array | None:
        """Paste a cut-out, or a piece in its shape. Returns its box; None if there is no room."""
        how, extent = self.how, np.array(cutout.image.shape[1::-1])
        linear = self._pose(cutout.label, random, how.turned)
        linear *= self._zoom(cutout.hull * extent, cutout.size, random)
        own = _moved(np.append(-extent, extent) / 2, cutout.hull, linear, np.zeros(2))
        for _ in range(_PLACING_TRIES):
            centre = random.uniform(0.05, 0.95, 2) * how.side
            if len(earlier) and random.random() < how.adjacent:
                other, direction = (
                    random.choice(earlier),
                    rotation_matrix(random.uniform(0, 7))[0],
                )
                reach = (geometry.extents(other) + geometry.extents(own)) * random.uniform(0.3, 0.6)
                centre = geometry.centres(other) + reach * direction
            box = own + np.tile(centre, 2)
            hidden = geometry.covered(earlier, box[None]).max(initial=0)
            if hidden < how.covered and ((centre > 0) & (centre < how.side)).all():
                break
        else:
            return None
        rows, columns = geometry.pixel_bounds(box + np.array([-3, -3, 3, 3]), how.side, how.side)
        behind = image[rows, columns]
        shift, shape = (
            centre - linear @ extent / 2 - (columns.start, rows.start),
            behind.shape[1::-1],
        )
        opacity = cutout.vignette if random.random() < how.vignetted else cutout.opacity
        rim = math.ceil(2 / np.linalg.norm(linear, axis=0).min())
        opacity = warped(np.pad(opacity, rim), linear, shift - linear @ (rim, rim), shape)
        if random.random() < 0.5:
            opacity = cv2.blur(opacity, (3, 3))
        if random.random() < how.haze:
            opacity *= random.uniform(0.35, 0.8)
        front = warped(cutout.image if piece is None else piece, linear, shift, shape)
        front = relit(front, random, 0.7)
        if random.random() < how.glare:
            gain = random.uniform(0.4, 0.9)
            front = cv2.convertScaleAbs(front, None, gain, (1 - gain) * random.uniform(60, 330))
        behind[:] = cv2.blendLinear(front, behind, opacity, 1 - opacity)
        return box

    def _pose(self, label: int, random: np.random.Generator, turned: float) -> Array:
        """A (2, 2) map that keeps areas. `turned` is the probability of any angle at all."""
        how, taught = self.how, label < len(self.labels)
        mirrored = not taught or self.mirrored[label]
        # Half a turn makes a left arrow a right one, as a mirror does.
        turned = how.turned_freely if taught and self.any_angle[label] else turned * mirrored
        if random.random() < turned:
            angle = random.uniform(-math.pi, math.pi)
        elif random.random() < how.tilted:
            angle = random.uniform(-how.tilt, how.tilt)
        else:
            angle = random.normal(0, 0.06)
        stretch, flip = math.exp(random.normal(0, 0.07)), mirrored and random.random() < 0.5
        return rotation_matrix(angle) * (-stretch if flip else stretch, 1 / stretch)

    def _zoom(self, outline: Array, taught: float, random: np.random.Generator) -> float:
        """For an (n, 2) outline in pixels, of an object whose original size was `taught`."""
        how, own = self.how, math.sqrt(max(np.ptp(outline, axis=0).prod(), 1))
        slenderness = max(np.ptp(outline @ _DIRECTIONS, axis=0).max() / own, 1)
        largest = how.longest / slenderness
        smallest = min(how.smallest * slenderness**0.7, largest)
        if random.random() < how.any_size:
            return smallest * (largest / smallest) ** random.random() / own
        size = taught * math.exp(random.normal(0, how.size_spread))
        while size > largest:
            size /= 2  # As a coarser pass of the detector will see it.
        return max(size, 0.7 * how.smallest) / own

    def _photographed(self, image: Image, random: np.random.Generator) -> Image:
        """As another camera would take it."""
        how, image = self.how, relit(image, random)
        if random.random() < how.blurred:
            image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.5, 1.8))
        if random.random() < how.noisy:
            noise = (random.random(image.shape, np.float32) - 0.5) * random.uniform(7, 28)
            image = cv2.add(image, noise, dtype=cv2.CV_8U)
        return greyed(image) if self.grey or random.random() < how.grey else image


def _moved(box: Array, hull: Array, linear: Array, shift: Array) -> Array:
    """The (4,) box around an object after a map, given its (n, 2) hull in fractions of its box."""
    points = (box[:2] + hull * geometry.extents(box)) @ linear.T + shift
    return np.append(points.min(axis=0), points.max(axis=0))


def _one_of(items: Sequence[Item], random: np.random.Generator) -> Item:
    return items[int(random.integers(len(items)))]
