"""Pretrained weights, from Hugging Face or from a folder. All are under Apache-2.0."""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import cached_assets_path, hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ism_tracker.io.outputs import atomic_path
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import IsmError, WeightsError

logger = logging.getLogger(__name__)

_FILE = "model.safetensors"
_CURE = "see 'Weights without a network' in docs/teaching.md"


class Published(NamedTuple):
    """A model on Hugging Face, and one of its tensors with its shape, by which it is known."""

    name: str
    revision: str
    tensor: str
    shape: tuple[int, ...]

    @property
    def folder(self) -> str:
        """Its place below a folder of weights."""
        return self.name.partition("/")[2]


BACKBONE = Published(
    "timm/mobilenetv3_large_100.ra_in1k",
    "96f46a1c52932f27492dff66c72378eb99b443a7",
    "blocks.6.0.conv.weight",
    (960, 160, 1, 1),
)
DINO = Published(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "embeddings.position_embeddings",
    (1, 1370, 384),
)
SAM = Published(
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    "vision_encoder.backbone.blocks.11.attn.proj.weight",
    (768, 768),
)


def locate(model: Published, folder: str) -> Path:
    """Its file below a folder; with none, from Hugging Face, which is asked only once."""
    if folder:
        path = Path(folder).expanduser() / model.folder / _FILE
        if not path.is_file():
            raise WeightsError(
                f"the weights in {folder} lack {model.folder}/{_FILE}, and a ResNet-18 is no "
                f"longer used; leave out --weights to download them, or {_CURE}"
            )
        return path
    if isinstance(cached := try_to_load_from_cache(model.name, _FILE, None, model.revision), str):
        return Path(cached)
    logger.info("Downloading %s from Hugging Face, once.", model.name)
    hub_log = logging.getLogger("huggingface_hub")
    level = hub_log.level
    hub_log.setLevel(logging.ERROR)  # It would report each of its retries.
    try:
        return Path(hf_hub_download(model.name, _FILE, revision=model.revision))
    # The hub passes on the errors of whichever HTTP library its version uses.
    except Exception as error:
        raise WeightsError(
            f"{model.name} could not be downloaded from Hugging Face ({type(error).__name__}); "
            f"to give a folder with --weights, {_CURE}"
        ) from error
    finally:
        hub_log.setLevel(level)


def read_weights(model: Published, path: Path) -> dict[str, Array]:
    """Its tensors by name."""
    try:
        tensors = dict(load_file(path))
    except (OSError, SafetensorError, TypeError) as error:
        raise WeightsError(f"the weights in {path} cannot be read: {error}") from None
    if model.tensor not in tensors or tensors[model.tensor].shape != model.shape:
        raise WeightsError(f"the weights in {path} are not those of {model.name}")
    return tensors


def derived(source: Path, recipe: str, make: Callable[[], bytes]) -> bytes:
    """What `make` makes of a file of weights, kept in the hub's cache if that can be written."""
    status = source.stat()
    name = f"{zlib.crc32(f'{source} {status.st_size} {status.st_mtime} {recipe}'.encode()):08x}"
    with suppress(OSError):
        return (cached_assets_path("ism_tracker") / name).read_bytes()
    made = make()
    with (
        suppress(OSError, IsmError),
        atomic_path(cached_assets_path("ism_tracker") / name, "state") as temporary,
    ):
        temporary.write_bytes(made)
    return made
