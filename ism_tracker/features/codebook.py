"""What voting and recognition need from a front end."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Protocol

import numpy as np

from ism_tracker.features.pyramid import Sampling, shrink
from ism_tracker.features.resampling import tent_pooling
from ism_tracker.types.arrays import Array, Image

_FRAME, _FRAME_GREY = 3 / 32, 114
_REGIONS = 3


class CropFeatures(Protocol):
    """Describes crops for the recogniser."""

    part_weights: ClassVar[tuple[float, ...]]
    """The variance of each part of a description, relative to the others'."""

    def describe_crops(self, crops: Sequence[Image]) -> list[Array]:
        """The (n, length) float32 parts of the descriptions of crops of any shape."""


class DenseCodebook(CropFeatures, Protocol):
    """A codebook matched on a grid. A *cell* is its own record of one grid point's entries."""

    name: ClassVar[str]
    sampling: ClassVar[Sampling]
    knot_spacing: ClassVar[int]
    """Cells between the offsets at which votes are stored; those between are interpolated."""
    crop_side: ClassVar[int] = 96
    """Pixels of the square to which the recogniser stretches a crop, with its frame."""
    mask_views: ClassVar[float] = 2.0
    """Of each example, to train a segmenter."""
    part_weights: ClassVar[tuple[float, ...]] = (0.5, 0.5, 1.0, 0.1)

    @property
    def size(self) -> int:
        """How many entries there are."""

    @property
    def fingerprint(self) -> int:
        """32 bits that tell this codebook from others."""

    def encode(self, canvas: Image) -> Array:
        """(rows, columns, ...) cells, one for each stride of the canvas."""

    def cast(self, cells: Array, votes: Array) -> Iterable[Array]:
        """Knot by knot, the (n, c) votes that (n, ...) cells give of (knots, entries, c)."""

    def tally(self, windows: Array, weights: Array) -> Array:
        """(n, knots, entries) activation of (n, cells, ...) windows under (cells, knots) shares."""

    def activations(self, cells: Array) -> tuple[Array, Array]:
        """The entries in (n, ...) cells and how active each is, both (n, entries in a cell)."""

    def describe(self, canvas: Image, cells: Array, boxes: Array) -> Array:
        """(n, length) float32 appearance of (n, 4) canvas boxes, each stretched to one shape."""

    def dense_activations(self, cells: Array) -> Array:
        """(rows * columns, entries) float32, from (rows, columns, ...) cells."""
        entries, activations = self.activations(cells.reshape(-1, *cells.shape[2:]))
        dense = np.zeros((len(entries), self.size), np.float32)
        np.put_along_axis(dense, entries.astype(np.intp), activations, axis=1)
        return dense

    def describe_crops(self, crops: Sequence[Image]) -> list[Array]:
        """Four parts: a bag of entries, the same by region, appearance and aspect ratio.

        Only what lies in a crop counts, so a tight crop and a box in a scene look the same.
        """
        side, count = self.crop_side, len(crops)
        frame = round(_FRAME * side)
        tiles = np.full((count, side, side, 3), _FRAME_GREY, np.uint8)
        for tile, crop in zip(tiles, crops, strict=True):
            tile[frame:-frame, frame:-frame] = shrink(crop, side - 2 * frame, side - 2 * frame)
        canvas = tiles.reshape(-1, side, 3)
        cells = self.encode(canvas)
        dense = self.dense_activations(cells).reshape(count, -1, self.size)
        regions = tent_pooling(cells.shape[1], _REGIONS).T @ dense
        tops = np.outer(np.arange(count) * side, (0, 1, 0, 1))
        boxes = tops + np.array([frame, frame, side - frame, side - frame], float)
        return [
            np.sqrt(regions.mean(axis=1)),
            np.sqrt(regions).reshape(count, -1),
            self.describe(canvas, cells, boxes),
            np.log([[crop.shape[1] / crop.shape[0]] for crop in crops], dtype=np.float32),
        ]
