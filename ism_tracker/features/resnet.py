"""The `deep` models of format version 1, which still detect but are no longer made.

An entry is a channel of a frozen ResNet-18, with its activation.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.features.hog import hog_descriptors
from ism_tracker.features.network import Network
from ism_tracker.features.pyramid import Sampling
from ism_tracker.features.resampling import sample_grid
from ism_tracker.types.arrays import Array, Image

GRID = 4
"""Points on a side at which a box's cells are sampled."""
EDGE_WEIGHT = 0.15
_BAND_PIXELS = 1 << 22
_BAND_OVERLAP = 96


@dataclass(frozen=True, eq=False)
class ResNetCodebook(DenseCodebook):
    """A `DenseCodebook` whose cells are (rows, columns, 256) float32 vectors of unit length.

    Attributes:
        network: an ONNX graph, so that a model needs nothing from elsewhere.
        basis: (256, dimensions) principal axes of cells, which keep descriptions short.
        margin: the fraction of a description that is context, on each side.
    """

    name: ClassVar[str] = "deep"
    sampling: ClassVar[Sampling] = Sampling(size=72, step=1.41, stride=16, border=0)
    knot_spacing: ClassVar[int] = 1
    crop_side: ClassVar[int] = 128

    network: bytes
    basis: Array
    margin: float

    def __post_init__(self) -> None:
        self._network  # noqa: B018

    @cached_property
    def _network(self) -> Network:
        return Network(self.network)

    @property
    def size(self) -> int:
        return len(self.basis)

    @cached_property
    def fingerprint(self) -> int:
        return zlib.crc32(self.network)

    def encode(self, canvas: Image) -> Array:
        stride = self.sampling.stride
        height = max(_BAND_PIXELS // canvas.shape[1], 4 * _BAND_OVERLAP) // stride * stride
        bands = []
        # A large canvas goes through in bands, since the first layer takes 16 bytes for each pixel.
        for top in range(0, len(canvas), height):
            start = max(top - _BAND_OVERLAP, 0)
            # The network centres a cell on its first pixel, and we on its middle.
            band = canvas[start + stride // 2 : top + height + _BAND_OVERLAP, stride // 2 :]
            (output,) = self._network({"image": np.ascontiguousarray(band[None])})
            bands.append(output[0, (top - start) // stride :][: height // stride])
        cells = np.concatenate(bands).astype(np.float32)
        cells /= cells.sum(axis=2, keepdims=True) + 1
        return np.sqrt(cells, out=cells)

    def cast(self, cells: Array, votes: Array) -> Iterable[Array]:
        planes = votes.transpose(0, 2, 1).reshape(-1, self.size) @ cells.T
        return planes.reshape(len(votes), -1, len(cells)).transpose(0, 2, 1)

    def activations(self, cells: Array) -> tuple[Array, Array]:
        return np.broadcast_to(np.arange(self.size), cells.shape), cells

    def describe(self, canvas: Image, cells: Array, boxes: Array) -> Array:
        sampled = sample_grid(cells, boxes / self.sampling.stride, GRID, 1 / (1 - 2 * self.margin))
        parts = (sampled.reshape(-1, self.size) @ self.basis).reshape(len(boxes), -1)
        # The network's cells are too coarse to say just where an outline runs.
        return np.hstack([parts, EDGE_WEIGHT * hog_descriptors(canvas, boxes, self.margin)])
