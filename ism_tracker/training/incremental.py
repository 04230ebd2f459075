"""What a model keeps of its training set, and how a later one is joined to that."""

import math
from dataclasses import replace

import numpy as np

from ism_tracker.training.augmented_set import STOCK, AugmentedSet
from ism_tracker.training.dataset import CONTEXT, Example, TrainingScene, TrainingSet, cut
from ism_tracker.training.detector import TrainingResult
from ism_tracker.types import boxes as geometry

KEPT_NEGATIVES = 150
_NEGATIVE_SIZE, _BACKGROUND_SIZE = 72, 128
_AWAY, _SAME_OBJECT = 0.3, 0.5


def hard_negatives(result: TrainingResult) -> TrainingSet:
    """The examples, and small crops of the user's pictures around the strongest false positives."""
    negatives = []
    for validation in result.validations:
        if validation.scene.picture.name != STOCK:
            _, overlaps = result.augmented.overlaps(validation.scene, validation.boxes)
            wrong = np.flatnonzero(overlaps[np.arange(len(overlaps)), validation.labels] < _AWAY)
            # Each picture's worst comes before any picture's second worst.
            negatives += [
                (rank, -validation.strengths[each], validation.scene, validation.boxes[each])
                for rank, each in enumerate(wrong)
            ]
    scenes = []
    for _, _, scene, box in sorted(negatives, key=lambda mistake: mistake[:2])[:KEPT_NEGATIVES]:
        size = float(geometry.sizes(box))
        zoom = min(_NEGATIVE_SIZE / size, 1)
        picture = cut(scene.picture, box + CONTEXT / 2 * size * np.array([-1, -1, 1, 1]), zoom)
        scenes.append(TrainingScene(picture, scene.source, 0.8 * size * zoom, scene.zoom * zoom))
    return TrainingSet(list(result.augmented.examples), scenes)


def revised(old: TrainingSet, new: TrainingSet) -> TrainingSet:
    """Both sets. Where a picture is given again, what is now said of it replaces the old."""
    given = {scene.source for scene in new.scenes} | {example.source for example in new.examples}
    emptied = {scene.source for scene in new.scenes if scene.picture.is_background}

    def corrected(example: Example) -> bool:
        now = geometry.stack(each.origin for each in new.examples if each.source == example.source)
        relabelled = (geometry.iou(np.array([example.origin]), now) > _SAME_OBJECT).any()
        return bool(relabelled) or example.source in emptied or example.instance.label in new.labels

    examples = [each for each in old.examples if each.source not in given or not corrected(each)]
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
    return TrainingSet([*examples, *new.examples], scenes, new.skipped)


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
