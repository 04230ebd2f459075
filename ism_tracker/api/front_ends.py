"""How each front end is taught."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from ism_tracker.baselines.clark2005.codebook import OBJECT_SIZE
from ism_tracker.baselines.clark2005.training import learn_patches
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.training.augmented_set import Learned, Material, Progress
from ism_tracker.training.dense_voter import learn_dense
from ism_tracker.training.edge_codebook import learn_edge_codebook
from ism_tracker.types.errors import MissingExtraError


@dataclass(frozen=True)
class FrontEnd:
    """One way to make a voter.

    Attributes:
        learn: teaches it.
        example_size: pixels to which larger examples are shrunk.
        needs: what a robot must have installed to run it.
    """

    learn: Callable[[Material, TeachingSettings, Progress], Learned]
    example_size: float = 96
    needs: str = "no extras"


def deep_installed() -> bool:
    """Whether the libraries that teach the `deep` front end are there."""
    return all(map(find_spec, ("huggingface_hub", "onnx", "onnxruntime", "safetensors")))


def _learn_edges(material: Material, _: TeachingSettings, progress: Progress) -> Learned:
    return learn_dense(material, learn_edge_codebook(material), progress)


def _learn_deep(material: Material, settings: TeachingSettings, progress: Progress) -> Learned:
    if not deep_installed():
        raise MissingExtraError("--features deep", "deep")
    from ism_tracker.io.weights import read_weights
    from ism_tracker.training.deep_codebook import learn_deep_codebook

    return learn_dense(
        material, learn_deep_codebook(material, read_weights(settings.weights)), progress
    )


FRONT_ENDS = {
    "patches": FrontEnd(learn_patches, example_size=OBJECT_SIZE),
    "edges": FrontEnd(_learn_edges),
    "deep": FrontEnd(_learn_deep, needs="onnxruntime (the 'deep' extra), but no network"),
}
