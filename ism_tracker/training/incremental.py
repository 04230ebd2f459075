"""What a model remembers of its lesson, and how a later lesson is joined to that."""

import math
from dataclasses import replace

import numpy as np

from ism_tracker.training.augmented_set import STOCK, Material
from ism_tracker.training.dataset import CONTEXT, Example, Lesson, Scene, cut
from ism_tracker.training.detector import Taught
from ism_tracker.types import boxes as geometry

KEPT_MISTAKES = 150
_MISTAKE_SIZE, _BACKGROUND_SIZE = 72, 128
_AWAY, _SAME_OBJECT = 0.3, 0.5


def worth_keeping(taught: Taught) -> Lesson:
    """The examples, and small crops of the user's pictures around the strongest false alarms."""
    mistakes = []
    for trial in taught.trials:
        if trial.scene.picture.name != STOCK:
            _, overlaps = taught.material.overlaps(trial.scene, trial.boxes)
            wrong = np.flatnonzero(overlaps[np.arange(len(overlaps)), trial.labels] < _AWAY)
            # Each picture's worst comes before any picture's second worst.
            mistakes += [
                (rank, -trial.strengths[each], trial.scene, trial.boxes[each])
                for rank, each in enumerate(wrong)
            ]
    scenes = []
    for _, _, scene, box in sorted(mistakes, key=lambda mistake: mistake[:2])[:KEPT_MISTAKES]:
        size = float(geometry.sizes(box))
        zoom = min(_MISTAKE_SIZE / size, 1)
        picture = cut(scene.picture, box + CONTEXT / 2 * size * np.array([-1, -1, 1, 1]), zoom)
        scenes.append(Scene(picture, scene.source, 0.8 * size * zoom, scene.zoom * zoom))
    return Lesson(list(taught.material.examples), scenes)


def revised(old: Lesson, new: Lesson) -> Lesson:
    """Both lessons. Where a picture is given again, what is now said of it replaces the old."""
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
    for example in surrounded[:: 1 + len(surrounded) // KEPT_MISTAKES]:
        size = float(geometry.sizes(np.array(example.instance.box)))
        scenes.append(Scene(example.picture, example.source, 0.5 * size, size / example.size))
    # Whoever labelled one lesson did not look for the other's labels.
    if set(new.labels) - set(old.labels):
        scenes = [_doubted(scene) for scene in scenes]
    unsought = set(old.labels) - set(new.labels)
    scenes += [
        _doubted(scene) if unsought and scene.picture.instances else scene for scene in new.scenes
    ]
    return Lesson(examples + new.examples, scenes, new.skipped)


def cleared(material: Material, earlier: Lesson) -> Material:
    """Backgrounds of an earlier lesson may hold a label that is new, but never one of its own."""
    shown = {scene.source for scene in earlier.scenes if not scene.picture.instances}
    labels = earlier.labels
    scenes = [
        replace(scene, picture=replace(scene.picture, instances=()))
        if scene.source in shown
        and all(each.ignored and each.label in labels for each in scene.picture.instances)
        else scene
        for scene in material.scenes
    ]
    return replace(material, scenes=scenes)


def backgrounds_worth_keeping(material: Material) -> list[Scene]:
    """Small copies of the latest backgrounds, so that a correction to "none of these" lasts."""
    kept = []
    for index in material.newest_backgrounds:
        scene = material.scenes[index]
        height, width = scene.picture.image.shape[:2]
        size = math.sqrt(width * height)
        zoom = min(_BACKGROUND_SIZE / size, 1)
        picture = cut(scene.picture, np.array([0, 0, width, height]), zoom)
        kept.append(Scene(picture, scene.source, 0.6 * size * zoom, scene.zoom * zoom))
    return kept


def _doubted(scene: Scene) -> Scene:
    return replace(scene, picture=replace(scene.picture, complete=False))
