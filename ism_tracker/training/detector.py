"""From a lesson to a model, with any front end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ism_tracker.detection.hypotheses import Voter
from ism_tracker.detection.shape_model import ShapeModel, switches_of
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.training.augmented_set import Learned, Material, gather_material
from ism_tracker.training.calibration import Trial, calibrate
from ism_tracker.training.dataset import Lesson, Scene
from ism_tracker.training.masks import learn_segmenters
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.pictures import Instance

MIN_SIZE_LIMITS = (24, 80)
"""Pixels. Below the first there are too few parts; above the second little time is saved."""
SUSPECT_SCORE = 0.1

Learner: TypeAlias = Callable[[Material], Learned]


@dataclass(frozen=True, eq=False)
class Taught:
    """A model, with what it was taught from and how it did on the held-out part of that."""

    model: ShapeModel
    material: Material
    trials: Sequence[Trial]
    example_margins: Array


def teach_lesson(lesson: Lesson, learn: Learner, photos: Sequence[Image], mirror: bool) -> Taught:
    """Teach a model. `photos` are backgrounds for users who bring none."""
    trusted = [scene for scene in lesson.scenes if scene.picture.complete]
    if len(trusted) < len(lesson.scenes):
        # Unmarked objects must not be learned as negatives, so a first model points them out.
        first = teach_lesson(replace(lesson, scenes=trusted), learn, photos, mirror).model
        scenes = [
            scene if scene.picture.complete else _with_suspects(scene, first)
            for scene in lesson.scenes
        ]
        lesson = replace(lesson, scenes=scenes)
    material = gather_material(lesson, photos, mirror)
    learned = learn(material)
    calibration, trials = calibrate(material, learned)
    segmenters = learn_segmenters(material, learned.voter)
    model = ShapeModel(
        material.labels, _min_size(material, learned.voter), learned.voter, calibration, segmenters
    )
    return Taught(model, material, trials, learned.example_margins)


def _min_size(material: Material, voter: Voter) -> float:
    """Somewhat below the usual size of the smallest label, and below nearly all its examples."""
    sizes = np.array([example.size for example in material.examples])
    if not switches_of(voter).scales:
        return float(np.median(sizes))
    own = (sizes[material.example_labels == label] for label in range(len(material.labels)))
    smallest = min(min(np.quantile(each, 0.05), 0.7 * np.median(each)) for each in own)
    return float(np.clip(round(smallest), *MIN_SIZE_LIMITS))


def _with_suspects(scene: Scene, model: ShapeModel) -> Scene:
    settings = DetectorSettings(min_size=scene.min_size, min_score=SUSPECT_SCORE)
    suspects = [
        Instance(found.box, found.label, ignored=True)
        for found in model.detect(scene.picture.image, settings)
    ]
    picture = replace(scene.picture, instances=(*scene.picture.instances, *suspects), complete=True)
    return replace(scene, picture=picture)
