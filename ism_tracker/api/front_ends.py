"""The front ends and recognisers by name. Nothing else asks which one is in use."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from ism_tracker.baselines.clark2005.codebook import OBJECT_SIZE
from ism_tracker.baselines.clark2005.training import train_patch_voter
from ism_tracker.baselines.clark2005.voter import PatchProbe
from ism_tracker.detection.hypotheses import Probe, Voter
from ism_tracker.inspection.dense_probe import DenseProbe
from ism_tracker.recognition.answers import Classifier
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.augmented_set import AugmentedSet, Progress, TrainedVoter
from ism_tracker.training.classifier import train_entry_classifier
from ism_tracker.training.dense_voter import train_dense_voter
from ism_tracker.training.edge_codebook import train_edge_codebook
from ism_tracker.types.errors import MissingExtraError


@dataclass(frozen=True)
class FrontEnd:
    """One way to make a voter.

    Attributes:
        train: from a training set to a voter and its held-out results.
        probe: opens a voter to `inspect`. Without one, the report has no votes or codebook.
        example_size: pixels to which larger examples are shrunk.
        needs: what a robot must have installed to run it.
    """

    train: Callable[[AugmentedSet, TeachingSettings, Progress], TrainedVoter]
    probe: Callable[[Any], Probe] | None = None
    example_size: float = 96
    needs: str = "no extras"


def deep_installed() -> bool:
    """Whether the libraries that teach the `deep` front end are there."""
    return all(map(find_spec, ("huggingface_hub", "onnx", "onnxruntime", "safetensors")))


def _train_edges(augmented: AugmentedSet, _: TeachingSettings, progress: Progress) -> TrainedVoter:
    return train_dense_voter(augmented, train_edge_codebook(augmented), progress)


def _train_deep(
    augmented: AugmentedSet, settings: TeachingSettings, progress: Progress
) -> TrainedVoter:
    if not deep_installed():
        raise MissingExtraError("--features deep", "deep")
    from ism_tracker.io.weights import read_weights
    from ism_tracker.training.deep_codebook import learn_deep_codebook

    codebook = learn_deep_codebook(augmented, read_weights(settings.weights))
    return train_dense_voter(augmented, codebook, progress)


def _train_sift(augmented: AugmentedSet, _: Voter) -> Classifier:
    from ism_tracker.baselines.sift_nca.training import train_sift_classifier

    return train_sift_classifier(augmented)


FRONT_ENDS = {
    "edges": FrontEnd(_train_edges, DenseProbe),
    "deep": FrontEnd(
        _train_deep, DenseProbe, needs="onnxruntime (the 'deep' extra), but no network"
    ),
    "patches": FrontEnd(train_patch_voter, PatchProbe, example_size=OBJECT_SIZE),
}
RECOGNIZERS: dict[str, Callable[[AugmentedSet, Voter], Classifier]] = {
    "entries": train_entry_classifier,
    "sift": _train_sift,
}
