"""Pretrained weights, from Hugging Face or from a folder."""

from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import WeightsError

_FILE = "model.safetensors"


def read_weights(source: str) -> dict[str, Array]:
    """The tensors of a folder, a file or a Hugging Face model, which is fetched once and cached."""
    path = Path(source).expanduser()
    if path.is_dir():
        path /= _FILE
    elif not path.exists():
        path = _download(source)
    try:
        return dict(load_file(path))
    except (OSError, SafetensorError) as error:
        raise WeightsError(f"the weights in {path} cannot be read: {error}") from None


def _download(name: str) -> Path:
    try:
        cached = try_to_load_from_cache(name, _FILE)
        return Path(cached if isinstance(cached, str) else hf_hub_download(name, _FILE))
    # The hub passes on the errors of whichever HTTP library its version uses.
    except Exception as error:
        raise WeightsError(
            f"the weights '{name}' are no folder here, and could not be downloaded from "
            f"Hugging Face ({type(error).__name__})"
        ) from error
