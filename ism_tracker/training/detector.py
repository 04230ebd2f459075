"""From a training set to a calibrated detector, with any front end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ism_tracker.detection.hypotheses import Voter
from ism_tracker.detection.shape_model import ShapeModel
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.training.augmented_set import AugmentedSet, TrainedVoter, augment_set
from ism_tracker.training.calibration import ValidationResult, calibrate
from ism_tracker.training.dataset import TrainingScene, TrainingSet
from ism_tracker.training.masks import train_segmenters
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.pictures import Instance

MIN_SIZE_LIMITS = (24, 80)
"""Pixels. Below the first there are too few parts; above the second little time is saved."""
SUSPECT_SCORE = 0.1

Trainer: TypeAlias = Callable[[AugmentedSet], TrainedVoter]


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """A model, with what it was taught from and how it did on the held-out part of that."""

    model: ShapeModel
    augmented: AugmentedSet
    validations: Sequence[ValidationResult]
    example_margins: Array


def train_detector(
    training_set: TrainingSet, train: Trainer, photos: Sequence[Image], mirror: bool
) -> TrainingResult:
    """Teach a model. `photos` are backgrounds for users who bring none."""
    trusted = [scene for scene in training_set.scenes if scene.picture.complete]
    if len(trusted) < len(training_set.scenes):
        # Unmarked objects must not be learned as negatives, so a first model points them out.
        first = train_detector(replace(training_set, scenes=trusted), train, photos, mirror).model
        scenes = [
            scene if scene.picture.complete else _with_suspects(scene, first)
            for scene in training_set.scenes
        ]
        training_set = replace(training_set, scenes=scenes)
    augmented = augment_set(training_set, photos, mirror)
    trained = train(augmented)
    calibration, validations = calibrate(augmented, trained)
    segmenters = train_segmenters(augmented, trained.voter, trained.mask_views)
    model = ShapeModel(
        augmented.labels,
        _min_size(augmented, trained.voter),
        trained.voter,
        calibration,
        segmenters,
    )
    return TrainingResult(model, augmented, validations, trained.example_margins)


def _min_size(augmented: AugmentedSet, voter: Voter) -> float:
    """Somewhat below the usual size of the smallest label, and below nearly all its examples."""
    sizes = np.array([example.size for example in augmented.examples])
    if not voter.multi_scale:
        return float(np.median(sizes))
    own = (sizes[augmented.example_labels == label] for label in range(len(augmented.labels)))
    smallest = min(min(np.quantile(each, 0.05), 0.7 * np.median(each)) for each in own)
    return float(np.clip(round(smallest), *MIN_SIZE_LIMITS))


def _with_suspects(scene: TrainingScene, model: ShapeModel) -> TrainingScene:
    settings = DetectorSettings(min_size=scene.min_size, min_score=SUSPECT_SCORE)
    suspects = [
        Instance(found.box, found.label, ignored=True)
        for found in model.detect(scene.picture.image, settings)
    ]
    picture = replace(scene.picture, instances=(*scene.picture.instances, *suspects), complete=True)
    return replace(scene, picture=picture)
