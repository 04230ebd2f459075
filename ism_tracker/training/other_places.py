"""What `edges` learns from besides the user's pictures: everyday photos, and composed scenes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ism_tracker.parallel import on_all_cores
from ism_tracker.training.augment import lacks_colour, random_part
from ism_tracker.training.augmented_set import FOLDS, UNKNOWN, AugmentedSet
from ism_tracker.training.composition import IGNORED, ComposedScene, Composer, Composition
from ism_tracker.training.cutouts import Cutout, grabcut, lie_at_any_angle
from ism_tracker.training.dataset import TrainingScene
from ism_tracker.training.negatives import STOCK
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image, greyed
from ism_tracker.types.pictures import Instance, Picture


@dataclass(frozen=True)
class OtherPlaces:
    """How much of each is used. Set by hand; `benchmarks.detection_ablation` switches off each."""

    everyday_photos: int = 55
    everyday_min_size: float = 40
    everyday_zoom: float = 0.75
    """The photos' scale against a 640x480 camera's."""
    backgrounds_area: float = 8000
    """Of all the user's backgrounds, in squares of the smallest size searched."""
    cutouts: int = 24
    """For each label, at most."""
    scenes: int = 80
    """Composed for one label. More labels get more, though not in proportion."""
    max_scenes: int = 700
    searched: float = 0.2
    """The fraction of those in which mistakes are looked for."""
    searched_from: float = 32


PLACES = OtherPlaces()
_COMPOSITION = Composition(
    smallest=22,
    longest=120,
    tilt=0.65,
    tilted=0.4,
    turned=0,
    too_close=0,
    haze=0.05,
    glare=0.15,
    blurred=0.2,
)
"""Milder than for a network, since a sum of votes cannot take in as much variety."""
_MIN_SIZE_LIMITS = (18, 80)
_COVERED = 0.25
"""The fraction of a photo up to which an object is covered, to make a backdrop of the rest."""


def default_min_size(augmented: AugmentedSet) -> float:
    """Below half the usual size of the smallest label. Under 24 px only for such examples."""
    sizes = np.array([example.size for example in augmented.examples])
    own = (sizes[augmented.example_labels == label] for label in range(len(augmented.labels)))
    smallest = min(min(np.quantile(each, 0.05), max(0.45 * np.median(each), 24)) for each in own)
    return float(np.clip(round(smallest), *_MIN_SIZE_LIMITS))


def with_backgrounds_searched_from(augmented: AugmentedSet, min_size: float) -> AugmentedSet:
    """The user's backgrounds as finely as the model will search them, as far as memory allows."""
    own = augmented.scenes[: augmented.own_scenes]
    finer = {
        scene: replace(
            scene, min_size=min(max(min_size * scene.zoom, _MIN_SIZE_LIMITS[0]), scene.min_size)
        )
        for scene in own
        if scene.picture.is_background
    }
    excess = math.sqrt(sum(scene.area for scene in finer.values()) / PLACES.backgrounds_area)
    if excess > 1:
        finer = {
            scene: replace(scene, min_size=min(excess * fine.min_size, scene.min_size))
            for scene, fine in finer.items()
        }
    return replace(augmented, scenes=[finer.get(scene, scene) for scene in augmented.scenes])


def with_everyday_photos(
    augmented: AugmentedSet, photos: Sequence[Picture], only_these: bool
) -> AugmentedSet:
    """The same, with the photos as further scenes and backdrops.

    Any of their marked objects may be of a taught kind, and so is no negative, unless the model is
    for `only_these` very objects.
    """
    random, grey = np.random.default_rng(0), lacks_colour(augmented.examples)
    scenes, backdrops = [], list(augmented.backdrops)
    for index, photo in enumerate(photos[: PLACES.everyday_photos]):
        image = greyed(photo.image) if grey else photo.image
        marked = () if only_these else photo.instances
        picture = Picture(STOCK, image, tuple(Instance(i.box, UNKNOWN, None, True) for i in marked))
        scenes.append(TrainingScene(picture, index, PLACES.everyday_min_size, PLACES.everyday_zoom))
        backdrops.append(_without_objects(picture, augmented.backdrops, random))
    augmented = augmented.with_scenes(scenes, np.arange(len(scenes)) % FOLDS)
    return replace(augmented, backdrops=backdrops)


def _without_objects(photo: Picture, covers: Sequence[Image], random: np.random.Generator) -> Image:
    """Upside down, which keeps a large thing's edges but not its look; small things are covered."""
    image = photo.image.copy()
    for each in photo.instances:
        inside = geometry.cut_out(image, each.box)
        if 0 < inside.size < _COVERED * image.size:
            inside[:] = random_part(covers, inside.shape[1::-1], random)
    return np.ascontiguousarray(image[::-1])


def compose_scenes(augmented: AugmentedSet) -> tuple[list[ComposedScene], Array]:
    """Scenes in random order, and their (n,) folds. Each is made of one fold's pictures alone."""
    random, labels = np.random.default_rng(0), range(len(augmented.labels))
    members = (np.flatnonzero(augmented.example_labels == label) for label in labels)
    chosen = np.concatenate([own[:: math.ceil(len(own) / PLACES.cutouts)] for own in members])

    def cut_out(index: int) -> Cutout:
        example, label = augmented.examples[index], int(augmented.example_labels[index])
        return Cutout.of(example.picture, label, example.size, grabcut)

    cutouts, folds = on_all_cores(cut_out, chosen.tolist()), augmented.example_folds[chosen]
    whole = Composer(
        augmented.labels,
        cutouts,
        scenes=(),
        backdrops=augmented.backdrops,
        others=(),
        mirrored=np.array([label in augmented.mirrored for label in augmented.labels]),
        any_angle=np.array(
            [lie_at_any_angle([each for each in cutouts if each.label == own]) for own in labels]
        ),
        grey=lacks_colour(augmented.examples),
        how=_COMPOSITION,
    )
    own_folds = augmented.scene_folds[: augmented.own_scenes]
    composers = {
        fold: replace(
            whole,
            cutouts=[cutouts[index] for index in np.flatnonzero(folds == fold)],
            scenes=[
                augmented.scenes[index] for index in np.flatnonzero(own_folds == fold).tolist()
            ],
        )
        for fold in set(folds.tolist())
    }
    count = min(round(PLACES.scenes * len(labels) ** 0.75), PLACES.max_scenes)
    folds = np.resize(random.permutation(folds), count)
    return [composers[fold].compose(random) for fold in folds.tolist()], folds


def with_composed_scenes(
    augmented: AugmentedSet, composed: Sequence[ComposedScene], folds: Array
) -> AugmentedSet:
    """The same, with some of the composed scenes to search."""
    scenes = []
    for index, scene in enumerate(composed[: round(PLACES.searched * len(composed))]):
        instances = [
            Instance(geometry.as_box(box), name, None, label == IGNORED)
            for box, label in zip(scene.boxes, scene.labels.tolist(), strict=True)
            for name in (augmented.labels if label == IGNORED else [augmented.labels[label]])
        ]
        picture = Picture(STOCK, scene.image, tuple(instances))
        scenes.append(TrainingScene(picture, index, PLACES.searched_from))
    return augmented.with_scenes(scenes, folds[: len(scenes)])
