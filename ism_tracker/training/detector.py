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
_AWAY = 0.3

Trainer: TypeAlias = Callable[[AugmentedSet], TrainedVoter]


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """A model, with what it was taught from and how it did on the held-out part of that."""

    model: ShapeModel
    augmented: AugmentedSet
    validations: Sequence[ValidationResult]
    example_margins: Array
    hard_negatives: Sequence[tuple[TrainingScene, Array]]


def train_detector(
    training_set: TrainingSet,
    train: Trainer,
    photos: Sequence[Image],
    mirror: bool,
    marks_suspects: bool = False,
) -> TrainingResult:
    """Teach a model. `photos` are backgrounds for users who bring none.

    With `marks_suspects`, `train` itself looks for unmarked objects in the incomplete scenes.
    """
    trusted = [scene for scene in training_set.scenes if scene.picture.complete]
    if len(trusted) < len(training_set.scenes) and not marks_suspects:
        # Unmarked objects must not be learned as negatives, so a first model points them out.
        first = train_detector(replace(training_set, scenes=trusted), train, photos, mirror).model
        scenes = [
            scene if scene.picture.complete else with_suspects(scene, first)
            for scene in training_set.scenes
        ]
        training_set = replace(training_set, scenes=scenes)
    augmented = augment_set(training_set, photos, mirror)
    trained = train(augmented)
    calibration, validations = calibrate(augmented, trained)
    augmented = replace(augmented, scenes=trained.scenes or augmented.scenes)
    segmenters = train_segmenters(augmented, trained.voter, trained.mask_views)
    model = ShapeModel(
        augmented.labels,
        trained.min_size or _min_size(augmented, trained.voter),
        trained.voter,
        calibration,
        segmenters,
    )
    negatives = trained.hard_negatives or _false_positives(augmented, validations)
    return TrainingResult(model, augmented, validations, trained.example_margins, negatives)


def _false_positives(
    augmented: AugmentedSet, validations: Sequence[ValidationResult]
) -> list[tuple[TrainingScene, Array]]:
    """Their scenes and boxes. Each picture's worst comes before any picture's second worst."""
    # A composed scene may hold pieces of any background, which could then not be taken out.
    found, own = [], set(augmented.scenes[: augmented.own_scenes])
    for validation in validations:
        if validation.scene in own:
            _, overlaps = augmented.overlaps(validation.scene, validation.boxes)
            wrong = np.flatnonzero(overlaps[np.arange(len(overlaps)), validation.labels] < _AWAY)
            found += [
                (rank, -validation.strengths[each], validation.scene, validation.boxes[each])
                for rank, each in enumerate(wrong)
            ]
    return [(scene, box) for _, _, scene, box in sorted(found, key=lambda each: each[:2])]


def _min_size(augmented: AugmentedSet, voter: Voter) -> float:
    """Somewhat below the usual size of the smallest label, and below nearly all its examples."""
    sizes = np.array([example.size for example in augmented.examples])
    if not voter.multi_scale:
        return float(np.median(sizes))
    own = (sizes[augmented.example_labels == label] for label in range(len(augmented.labels)))
    smallest = min(min(np.quantile(each, 0.05), 0.7 * np.median(each)) for each in own)
    return float(np.clip(round(smallest), *MIN_SIZE_LIMITS))


def with_suspects(scene: TrainingScene, model: ShapeModel) -> TrainingScene:
    """An incomplete scene, with all that a model finds in it marked as ignored."""
    settings = DetectorSettings(min_size=scene.min_size, min_score=SUSPECT_SCORE)
    suspects = [
        Instance(found.box, found.label, ignored=True)
        for found in model.detect(scene.picture.image, settings)
    ]
    picture = replace(scene.picture, instances=(*scene.picture.instances, *suspects), complete=True)
    return replace(scene, picture=picture)
