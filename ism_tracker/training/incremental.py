"""What a model keeps of its training set, and how a later one is joined to that."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from ism_tracker.training.augmented_set import AugmentedSet
from ism_tracker.training.dataset import CONTEXT, Example, TrainingScene, TrainingSet, cut
from ism_tracker.training.detector import TrainingResult
from ism_tracker.types import boxes as geometry
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import without_folders

KEPT_NEGATIVES = 150
_NEGATIVE_SIZE, _BACKGROUND_SIZE = 72, 128
_SAME_OBJECT = 0.5


def hard_negatives(result: TrainingResult) -> TrainingSet:
    """The examples, and small crops of the user's pictures around the strongest false positives."""
    scenes = []
    for scene, box in result.hard_negatives[:KEPT_NEGATIVES]:
        size = float(geometry.sizes(box))
        zoom = min(_NEGATIVE_SIZE / size, 1)
        picture = cut(scene.picture, box + CONTEXT / 2 * size * np.array([-1, -1, 1, 1]), zoom)
        scenes.append(TrainingScene(picture, scene.source, 0.8 * size * zoom, scene.zoom * zoom))
    return TrainingSet(list(result.augmented.examples), scenes)


def revised(old: TrainingSet, new: TrainingSet) -> TrainingSet:
    """Both sets. Where a picture is given again, what is now said of it replaces the old."""
    given = {scene.source for scene in new.scenes} | {example.source for example in new.examples}
    emptied = {scene.source for scene in new.scenes if scene.picture.is_background}

    examples, notes = [], list(new.skipped)
    for example in old.examples:
        now = [each for each in new.examples if each.source == example.source]
        origins, label = geometry.stack(each.origin for each in now), example.instance.label
        if (geometry.iou(np.array([example.origin]), origins) > _SAME_OBJECT).any():
            continue
        # A picture in which only some objects are marked says nothing of the others.
        relabelled = any(each.picture.complete or example.bare for each in now)
        if example.source in emptied or (relabelled and label in new.labels):
            notes.append(f"{example}, as its picture was given again without it")
        else:
            examples.append(example)
    scenes = [scene for scene in old.scenes if scene.source not in given]
    # The examples' own surroundings stand in for the pictures that they came from.
    surrounded = [example for example in examples if not example.bare]
    for example in surrounded[:: 1 + len(surrounded) // KEPT_NEGATIVES]:
        size = float(geometry.sizes(np.array(example.instance.box)))
        scenes.append(
            TrainingScene(example.picture, example.source, 0.5 * size, size / example.size)
        )
    # Whoever labelled one training set did not look for the other's labels.
    if set(new.labels) - set(old.labels):
        scenes = [_doubted(scene) for scene in scenes]
    unsought = set(old.labels) - set(new.labels)
    scenes += [
        _doubted(scene) if unsought and scene.picture.instances else scene for scene in new.scenes
    ]
    return TrainingSet([*examples, *new.examples], scenes, notes)


def without(kept: TrainingSet, labels: Collection[str], sources: Collection[int]) -> TrainingSet:
    """With no pixel left of some labels' objects, or of the pictures with some digests."""

    def erased(example: Example) -> Example:
        picture, box = example.picture, example.instance.box
        image = picture.image.copy()
        for neighbour in picture.instances:
            if neighbour.label in labels:
                geometry.cut_out(image, neighbour.box)[:] = picture.image.mean(axis=(0, 1))
        geometry.cut_out(image, box)[:] = geometry.cut_out(picture.image, box)
        instances = tuple(each for each in picture.instances if each.label not in labels)
        return replace(example, picture=replace(picture, image=image, instances=instances))

    examples = [each for each in kept.examples if each.instance.label not in labels]
    scenes = [s for s in kept.scenes if all(i.label not in labels for i in s.picture.instances)]
    showing = {each.source for each in kept.examples if each.instance.label in labels}
    return TrainingSet(
        [erased(example) for example in examples if example.source not in sources],
        [scene for scene in scenes if scene.source not in showing and scene.source not in sources],
    )


def named(kept: TrainingSet, names: Iterable[str]) -> tuple[set[str], set[int]]:
    """The labels among some names, and the digests of the files that the rest name."""
    labels, sources = set(), set()
    items: list[Example | TrainingScene] = [*kept.examples, *kept.scenes]
    for name in names:
        file = without_folders(name)
        own = {
            i.source for i in items if file in (i.picture.name, i.picture.name.rpartition("#")[0])
        }
        if name in kept.labels:
            labels.add(name)
        elif own and file:
            sources |= own
        else:
            raise InputError(
                f"the model has no label or picture '{name}'; its labels are "
                f"{', '.join(kept.labels)}, and 'ism-tracker inspect' names its pictures"
            )
    return labels, sources


def cleared(augmented: AugmentedSet, earlier: TrainingSet) -> AugmentedSet:
    """Backgrounds of an earlier set may hold a label that is new, but never one of its own."""
    shown = {scene.source for scene in earlier.scenes if not scene.picture.instances}
    labels = earlier.labels
    scenes = [
        replace(scene, picture=replace(scene.picture, instances=()))
        if scene.source in shown
        and all(each.ignored and each.label in labels for each in scene.picture.instances)
        else scene
        for scene in augmented.scenes
    ]
    return replace(augmented, scenes=scenes)


def backgrounds_worth_keeping(augmented: AugmentedSet) -> list[TrainingScene]:
    """Small copies of the latest backgrounds, so that a correction to "none of these" lasts."""
    kept = []
    for index in augmented.newest_backgrounds:
        scene = augmented.scenes[index]
        height, width = scene.picture.image.shape[:2]
        size = math.sqrt(width * height)
        zoom = min(_BACKGROUND_SIZE / size, 1)
        picture = cut(scene.picture, np.array([0, 0, width, height]), zoom)
        kept.append(TrainingScene(picture, scene.source, 0.6 * size * zoom, scene.zoom * zoom))
    return kept


def _doubted(scene: TrainingScene) -> TrainingScene:
    return replace(scene, picture=replace(scene.picture, complete=False))
