"""What a box holds, seen at one size: DINOv2's tokens (Oquab et al., 2024), HOG and colour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ism_tracker.features.codebook import CropFeatures
from ism_tracker.features.hog import CHROMA_GRID, hog_of_squares
from ism_tracker.features.network import Network
from ism_tracker.features.resampling import warped
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

TOKENS, PATCH = 8, 14
"""Along a side of a crop, and the pixels of each."""
SIDE = TOKENS * PATCH
POOLED, WIDTH = 4, 384
GROWTH = 1.2
"""Of a box, for context. It is stretched to a square: padded, thin things were named at random."""
_BATCH = 8
_COLOURS = 2 * CHROMA_GRID**2

SEMANTIC, LAYOUT = slice(0, 2 * WIDTH), slice(2 * WIDTH, (2 + POOLED**2) * WIDTH)
OUTLINE, COLOUR = slice(LAYOUT.stop, -_COLOURS), slice(-_COLOURS, None)
"""The parts of a description: the last layer's class token and mean, a middle layer's tokens on a
coarse grid, HOG, and chroma."""


def square_crop(image: Image, box: Array, growth: float = GROWTH) -> Image:
    """(SIDE, SIDE, 3) from a (4,) box, which may reach past the image's edge."""
    centre, extent = geometry.centres(box), np.maximum(geometry.extents(box), 2) * growth
    centre = centre.clip(0, image.shape[1::-1])
    rows, columns = geometry.pixel_bounds(
        geometry.from_centres(centre, extent + 4), *image.shape[1::-1]
    )
    zooms = SIDE / extent
    shift = SIDE / 2 - zooms * (centre - (columns.start, rows.start))
    return warped(image[rows, columns], np.diag(zooms), shift, (SIDE, SIDE))


@dataclass(frozen=True, eq=False)
class CropEncoder(CropFeatures):
    """`network` is an ONNX graph from (n, SIDE, SIDE, 3) uint8 to the first two parts."""

    part_weights: ClassVar[tuple[float, ...]] = (1.0, 0.6, 0.15, 0.1, 0.05)

    network: bytes

    def __post_init__(self) -> None:
        self._network  # noqa: B018

    @cached_property
    def _network(self) -> Network:
        return Network(self.network)

    def describe(self, crops: Sequence[Image]) -> Array:
        """(n, length) float32 for at least one square crop."""
        batches = []
        for batch in np.array_split(np.array(crops), math.ceil(len(crops) / _BATCH)):
            batches.append(np.hstack([*self._network({"image": batch}), hog_of_squares(batch)]))
        return np.concatenate(batches)

    def describe_crops(self, crops: Sequence[Image]) -> list[Array]:
        whole = [square_crop(crop, np.array([0, 0, *crop.shape[1::-1]]), 1) for crop in crops]
        described = self.describe(whole)
        aspects = np.log([[crop.shape[1] / crop.shape[0]] for crop in crops], dtype=np.float32)
        return [*(described[:, part] for part in (SEMANTIC, LAYOUT, OUTLINE, COLOUR)), aspects]
