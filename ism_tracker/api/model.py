"""A taught model, and its file."""

import os
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ism_tracker.detection.shape_model import ShapeModel
from ism_tracker.io.folders import PathLike
from ism_tracker.io.model_file import Packed, read_model, to_archive
from ism_tracker.io.outputs import atomic_path
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.dataset import TrainingSet
from ism_tracker.training.report import Report
from ism_tracker.types.errors import expect

if TYPE_CHECKING:
    from ism_tracker.recognition.answers import Classifier


@dataclass(frozen=True, eq=False)
class Model:
    """What `teach` makes.

    Attributes:
        shape: what detection uses.
        settings: those that it was taught with.
        report: how good it is; `print` it.
        packed_training_set: see `training_set`.
        packed_classifier: see `classifier`. Both stay packed, so that detection starts at once.
    """

    shape: ShapeModel = field(repr=False)
    settings: TeachingSettings
    report: Report = field(repr=False)
    packed_training_set: Packed | None = field(repr=False)
    packed_classifier: Packed = field(repr=False)

    @classmethod
    def load(cls, path: PathLike) -> "Model":
        """Read a model file. It holds only data, so opening one runs no code."""
        return read_model(path)

    def save(self, path: PathLike, *, pictures: bool = True, keep_earlier: bool = True) -> None:
        """Write the model. It replaces no file but an earlier model.

        Args:
            pictures: False is for sharing. The file then holds no picture and no picture's name,
                and cannot be taught further.
            keep_earlier: keep a model that is replaced beside the new one.
        """
        expect(path, (str, os.PathLike), "a model's path must be text or a Path")
        report = replace(self.report, suspects=(), skipped=())
        stored = self if pictures else replace(self, report=report, packed_training_set=None)
        with atomic_path(path, "model", keep_earlier=keep_earlier) as temporary:
            temporary.write_bytes(to_archive(stored))

    def training_set(self) -> TrainingSet:
        """Every picture that it holds: small crops of its examples, and hard negatives."""
        return self.packed_training_set.unpack() if self.packed_training_set else TrainingSet()

    def classifier(self) -> "Classifier":
        """What recognition uses."""
        return self.packed_classifier.unpack().joined_to(self.shape.voter)

    @property
    def labels(self) -> tuple[str, ...]:
        """The kinds of object that it finds."""
        return self.shape.labels

    @property
    def min_size(self) -> float:
        """The size in pixels from which it searches by default."""
        return self.shape.min_size

    @property
    def features(self) -> str:
        """Its front end."""
        return self.shape.voter.features

    @property
    def has_masks(self) -> bool:
        """Whether it can give each detection a mask."""
        return self.shape.has_masks

    @property
    def codebook(self) -> int:
        """The fingerprint that its evidence carries."""
        return self.shape.voter.fingerprint
