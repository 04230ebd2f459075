"""A training set made ready for any front end: with negatives, composed scenes, and folds."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ism_tracker.detection.calibration import Calibration
from ism_tracker.detection.hypotheses import Hypotheses, Voter
from ism_tracker.training.augment import Augmentation, Augmenter, lacks_colour
from ism_tracker.training.dataset import Example, TrainingScene, TrainingSet
from ism_tracker.training.mirroring import mirrorable_labels
from ism_tracker.training.negatives import (
    PART,
    STOCK,
    decoys,
    draw_clutter,
    inside_of,
    side_by_side,
)
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image, greyed
from ism_tracker.types.pictures import Picture

FOLDS = 3
NEVER_HELD_OUT = -1
UNKNOWN = "\0"
"""The label of an object that may be of any taught kind, though its parts are not."""
_SAME_OBJECT = 0.5


@dataclass(frozen=True)
class SyntheticScenes:
    """How many scenes of each kind in `negatives` are made.

    Set by hand, on pictures held out of the training splits; none was searched for.
    `benchmarks.detection_ablation` switches off the drawn clutter and the insides.
    """

    clutter: int = 10
    pasted_crops: int = 60
    decoys: int = 20
    insides: int = 40


SYNTHETIC = SyntheticScenes()


def assign_folds(
    examples: Sequence[Example], scenes: Sequence[TrainingScene]
) -> tuple[Array, Array, bool]:
    """The fold of each example and scene, and whether the folds share no video."""
    independent = len({example.picture.video or example.source for example in examples}) > 1

    def group(item: Example | TrainingScene) -> Hashable:
        return (independent and item.picture.video) or item.source

    groups: dict[str, dict[Hashable, None]] = defaultdict(dict)
    for example in examples:
        groups[example.instance.label][group(example)] = None
    folds: dict[Hashable, int] = {}
    for members in sorted(groups.values(), key=len):
        for index, member in enumerate(members):
            # Neighbouring frames are near copies, so a lone video is split into stretches.
            fold = index % FOLDS if independent else index * FOLDS // len(members)
            folds.setdefault(member, fold if len(members) > 1 else NEVER_HELD_OUT)
    for index, scene in enumerate(scenes):
        folds.setdefault(group(scene), index % FOLDS)
    example_folds, scene_folds = (
        np.array([folds[group(item)] for item in items], int) for items in (examples, scenes)
    )
    return example_folds, scene_folds, independent


_SCENES_SEARCH_FROM = 80
MARGIN = 0.125
NEWEST = 50
"""The latest examples and backgrounds may be corrections, so none of them is ever left out."""
_STOCK_MIN_SIZE = 58

Progress: TypeAlias = Callable[[str, float], None]
"""Takes what is being done, and the fraction of a front end's work that is finished."""


@dataclass(frozen=True, eq=False)
class AugmentedSet:
    """What a front end learns from.

    Attributes:
        labels: the model's, in order.
        examples: with their (n,) `example_labels` and `example_folds`.
        scenes: the user's, then composed ones, then built-in backgrounds; with `scene_folds`.
        backdrops: images that hold no taught object.
        mirrored: the labels whose mirror images count as examples.
        independent: False when folds had to split one video, so held-out results flatter.
        own_scenes: how many of the scenes are the user's.
    """

    labels: tuple[str, ...]
    examples: Sequence[Example]
    example_labels: Array
    example_folds: Array
    scenes: Sequence[TrainingScene]
    scene_folds: Array
    backdrops: Sequence[Image]
    mirrored: frozenset[str]
    independent: bool
    own_scenes: int

    def augmenter(self, how: Augmentation) -> Augmenter:
        """Draws views of the examples, on these backdrops."""
        return Augmenter(how, self.mirrored, self.backdrops)

    def with_scenes(self, scenes: Sequence[TrainingScene], folds: Array) -> "AugmentedSet":
        """The same, followed by more scenes with their (n,) folds."""
        folds = np.append(self.scene_folds, folds).astype(int)
        return replace(self, scenes=[*self.scenes, *scenes], scene_folds=folds)

    @cached_property
    def margin(self) -> float:
        """The fraction of context that a description may have. Invented context misleads."""
        invented = [example.bare and example.instance.mask is None for example in self.examples]
        return 0.0 if np.mean(invented) > 0.5 else MARGIN

    @property
    def effort(self) -> float:
        """How many more negatives than the fewest are worth their time."""
        return _effort(len(self.examples))

    @property
    def newest_backgrounds(self) -> list[int]:
        """Indices of the last scenes that the user showed as holding none of the objects."""
        pictures = enumerate(scene.picture for scene in self.scenes)
        shown = [i for i, each in pictures if each.name != STOCK and each.is_background]
        return shown[-NEWEST:]

    def overlaps(self, scene: TrainingScene, boxes: Array) -> tuple[Array, Array]:
        """How (n, 4) boxes overlap a scene's examples, and any object; (n, labels) each."""
        boxes = geometry.clip(boxes, *scene.picture.image.shape[1::-1])
        instances = scene.picture.instances
        truth = geometry.stack(instance.box for instance in instances)
        ignored = np.array([instance.ignored for instance in instances], bool)
        of_label = np.array(
            [[each.label == label for label in self.labels] for each in instances], bool
        )
        of_label = of_label.reshape(len(instances), len(self.labels))
        overlaps = geometry.iou(boxes, truth)
        # An ignored box may be a crowd, so whatever lies within it may be an object.
        possible = np.where(
            ignored, np.maximum(overlaps, geometry.covered(boxes, truth) / 2), overlaps
        )
        certain, possible = (
            (each[..., None] * of_label).max(axis=1, initial=0)
            for each in (overlaps * ~ignored, possible)
        )
        unknown = overlaps[:, [each.label == UNKNOWN for each in instances]]
        whole = (unknown * (unknown > _SAME_OBJECT)).max(axis=1, initial=0, keepdims=True)
        return certain, np.maximum(possible, whole)


@dataclass(frozen=True, eq=False)
class TrainedVoter:
    """What a front end makes of an augmented set.

    Attributes:
        voter: taught from everything.
        validations: for each scene, the hypotheses of a voter that was taught without the scene's
            fold; None for a scene that was not held out.
        example_margins: (examples, labels) likewise; NaN where unknown.
        prior: the threshold and slope of the calibration when there is nothing to fit it to.
        calibration: the front end's own; with None, one is fitted to the validations.
        mask_views: of each masked example, shown to the voter to train a segmenter.
        min_size: the model's; with None, it follows from the examples' sizes.
        scenes: the set's, if it marked the suspects in the incomplete ones itself.
        hard_negatives: boxes in the user's scenes, the hardest first; with None, they are taken
            from the validations.
    """

    voter: Voter
    validations: Sequence[Hypotheses | None]
    example_margins: Array
    prior: tuple[float, float] = (0.0, 1.0)
    calibration: Calibration | None = None
    mask_views: float = 2.0
    min_size: float | None = None
    scenes: Sequence[TrainingScene] | None = None
    hard_negatives: Sequence[tuple[TrainingScene, Array]] | None = None


def augment_set(training_set: TrainingSet, photos: Sequence[Image], mirror: bool) -> AugmentedSet:
    """Add backgrounds, some made from `photos`, and split the whole into folds."""
    random = np.random.default_rng(0)
    # Turned over, a photo keeps its edges and textures, but shows nothing that a user would teach.
    stock = [photo[::-1] for photo in photos] + [
        np.rot90(photo) for photo in photos if photo.shape[0] < photo.shape[1]
    ]
    stock = [np.ascontiguousarray(image) for image in stock] + [
        draw_clutter(random) for _ in range(SYNTHETIC.clutter)
    ]
    stock.append(np.full((128, 128, 3), 128, np.uint8))  # A covered lens.
    grey = lacks_colour(training_set.examples)
    stock = [
        greyed(image) if grey or index % 6 == 5 else image for index, image in enumerate(stock)
    ]
    empty = [s.picture for s in training_set.scenes if s.picture.is_background]
    backdrops = stock + [picture.image for picture in empty[: len(stock)]]
    mirrored = mirrorable_labels(training_set.examples) if mirror else frozenset[str]()
    bare = [example for example in training_set.examples if example.bare]
    chosen = random.permutation(len(bare))[: SYNTHETIC.pasted_crops]
    scenes = [
        *training_set.scenes,
        *(side_by_side(bare[index], backdrops, mirrored, random) for index in chosen),
        *(
            decoys(bare[index], empty, backdrops, random)
            for index in np.resize(chosen, SYNTHETIC.decoys * bool(bare)).tolist()
        ),
        *(
            TrainingScene(
                Picture(STOCK, image),
                index,
                _STOCK_MIN_SIZE / math.sqrt(_effort(len(training_set.examples))),
            )
            for index, image in enumerate(stock)
        ),
    ]
    labels = training_set.labels
    example_folds, scene_folds, independent = assign_folds(training_set.examples, scenes)
    return AugmentedSet(
        labels,
        training_set.examples,
        np.array([labels.index(example.instance.label) for example in training_set.examples]),
        example_folds,
        scenes,
        scene_folds,
        backdrops,
        mirrored,
        independent,
        len(training_set.scenes),
    )


def with_insides(augmented: AugmentedSet) -> AugmentedSet:
    """The same, followed by scenes in which boxes are plainly too small."""
    random = np.random.default_rng(0)
    surrounded = random.permutation(np.flatnonzero([not each.bare for each in augmented.examples]))
    sizes = np.array([example.size for example in augmented.examples])
    # The model will search as finely as these have parts, and their own scenes do not.
    large = (sizes * PART > 0.7 * np.quantile(sizes, 0.05)) & (sizes * PART < _SCENES_SEARCH_FROM)
    used = surrounded[large[surrounded]][: SYNTHETIC.insides].tolist()
    scenes = [inside_of(augmented.examples[index]) for index in used]
    return augmented.with_scenes(scenes, augmented.example_folds[used])


def _effort(examples: int) -> float:
    return float(np.clip(math.log10(examples), 1, 2))
