"""The front ends and recognisers by name. Nothing else asks which one is in use."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ism_tracker.baselines.clark2005.codebook import OBJECT_SIZE
from ism_tracker.baselines.clark2005.training import train_patch_voter
from ism_tracker.baselines.clark2005.voter import PatchProbe
from ism_tracker.detection.dense_voter import DenseVoter
from ism_tracker.detection.hypotheses import Probe, Voter
from ism_tracker.features.crop_encoder import CropEncoder
from ism_tracker.inspection.probes import DeepProbe, DenseProbe
from ism_tracker.io.stock import everyday_pictures
from ism_tracker.recognition.answers import Classifier
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.augmented_set import AugmentedSet, Progress, TrainedVoter
from ism_tracker.training.classifier import train_entry_classifier
from ism_tracker.training.dataset import Cropping
from ism_tracker.training.dense_voter import train_dense_voter
from ism_tracker.types.errors import MissingExtraError, WeightsError

_DEEP_LIBRARIES = ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "torch")


@dataclass(frozen=True)
class FrontEnd:
    """One way to make a voter.

    Attributes:
        train: from a training set to a voter and its held-out results.
        probe: opens a voter to `inspect`. Without one, the report has no votes or codebook.
        cropping: how much of each picture it is given.
        marks_suspects: whether `train` copes with scenes that may hold unmarked objects.
        needs: what a robot must have installed to run it.
    """

    train: Callable[[AugmentedSet, TeachingSettings, Progress], TrainedVoter]
    probe: Callable[[Any], Probe] | None = None
    cropping: Cropping = Cropping()  # noqa: RUF009
    marks_suspects: bool = False
    needs: str = "no extras"


def deep_installed() -> bool:
    """Whether the libraries that teach the `deep` front end are there."""
    return all(map(find_spec, _DEEP_LIBRARIES))


def choose_features(settings: TeachingSettings) -> tuple[str, str]:
    """What `auto` stands for here, and why."""
    try:
        _deep_weights(settings)
    except MissingExtraError:
        if settings.weights:
            raise
        return "edges", "since the 'deep' extra is not installed"
    except WeightsError as error:
        if settings.weights:
            raise
        return "edges", f"since {error}"
    return "deep", "the most accurate"


def _deep_weights(settings: TeachingSettings) -> list[Path]:
    if not deep_installed():
        raise MissingExtraError("teaching with deep features", "deep")
    from ism_tracker.io.weights import BACKBONE, DINO, SAM, locate

    return [locate(model, settings.weights) for model in (BACKBONE, DINO, SAM)]


def _train_edges(
    augmented: AugmentedSet, settings: TeachingSettings, progress: Progress
) -> TrainedVoter:
    return train_dense_voter(augmented, everyday_pictures(), settings.match == "instance", progress)


def _train_deep(
    augmented: AugmentedSet, settings: TeachingSettings, progress: Progress
) -> TrainedVoter:
    backbone, dino, sam = _deep_weights(settings)
    import onnxruntime

    from ism_tracker.features import crop_encoder
    from ism_tracker.io.weights import BACKBONE, DINO, SAM, derived, read_weights
    from ism_tracker.training.deep import networks
    from ism_tracker.training.deep.voter import Networks, train_deep_voter

    code = b"".join(Path(str(each.__file__)).read_bytes() for each in (networks, crop_encoder))
    recipe = f"{onnxruntime.__version__} {zlib.crc32(code)}"
    encoder = derived(dino, recipe, lambda: networks.quantised_dino(read_weights(DINO, dino)))
    loaded = Networks(
        read_weights(BACKBONE, backbone), lambda: read_weights(SAM, sam), CropEncoder(encoder)
    )
    return train_deep_voter(augmented, everyday_pictures(), loaded, settings, progress)


def _probe_deep(voter: Any) -> Probe:
    """The `deep` models of format version 1 have a dense codebook."""
    return DenseProbe(voter) if isinstance(voter, DenseVoter) else DeepProbe(voter)


def _train_sift(augmented: AugmentedSet, _: Voter) -> Classifier:
    from ism_tracker.baselines.sift_nca.training import train_sift_classifier

    return train_sift_classifier(augmented)


FRONT_ENDS = {
    "edges": FrontEnd(_train_edges, DenseProbe),
    "deep": FrontEnd(
        _train_deep,
        _probe_deep,
        Cropping(example_size=128, search_size=40, across=14, scene_area=800, scenes_area=40_000),
        marks_suspects=True,
        needs="onnxruntime, but no network",
    ),
    "patches": FrontEnd(train_patch_voter, PatchProbe, Cropping(example_size=OBJECT_SIZE)),
}
RECOGNIZERS: dict[str, Callable[[AugmentedSet, Voter], Classifier]] = {
    "entries": train_entry_classifier,
    "sift": _train_sift,
}
