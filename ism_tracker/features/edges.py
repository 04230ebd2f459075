"""The `edges` front end: an entry is a k-means centre of small HOG and colour patches.

Patches are hashed by iterative quantisation (Gong and Lazebnik, 2011), here with more bits than
dimensions. Stored models depend on every constant here.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import cv2
import numpy as np

from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.features.hog import (
    CELL,
    ORIENTATIONS,
    SIDE,
    chroma_channels,
    gradient_channels,
    hog_of_crops,
)
from ism_tracker.features.palette import palette_descriptors
from ism_tracker.features.pyramid import Sampling
from ism_tracker.features.resampling import stretched_crops
from ism_tracker.types.arrays import Array, Image

PATCH = 3
"""Cells on a side of a patch."""
PATCH_LENGTH = PATCH * PATCH * ORIENTATIONS + 2
# Gradients are divided by those around them plus a floor, so that noise is not amplified, and are
# then capped, so that one strong edge does not drown the rest.
SURROUND, FLOOR, CAP = 7, 4.0, 0.6
CHROMA = 0.45
_BLOCK = 2048


def patch_blocks(canvas: Image, colour: float) -> Iterator[Array]:
    """The patch around each cell of a canvas, row by row, as (PATCH_LENGTH, n) float32 blocks.

    A block fits the processor's cache, and is overwritten by the next. `colour` weighs the chroma.
    """
    gradients = gradient_channels(canvas, signed=False).astype(np.float32)
    energy = cv2.blur(np.einsum("ijk,ijk->jk", gradients, gradients), (SURROUND, SURROUND))
    gradients /= np.sqrt(energy) + FLOOR
    columns, count = energy.shape[1], energy.size
    # With the rows end to end, a neighbour is a fixed number of cells away. At the sides it wraps
    # to the next row, which matters little on a canvas whose levels have borders.
    shifts = [row * columns + column for row in range(PATCH) for column in range(PATCH)]
    lead = shifts[-1] // 2
    flat = np.zeros((ORIENTATIONS, count + 2 * lead), np.float32)
    np.minimum(gradients.reshape(ORIENTATIONS, -1), CAP, out=flat[:, lead : lead + count])
    chroma = chroma_channels(canvas).reshape(2, -1) * (colour * CHROMA)
    block = np.empty((PATCH_LENGTH, _BLOCK), np.float32)
    for start in range(0, count, _BLOCK):
        end = min(start + _BLOCK, count)
        planes = [flat[:, start + shift : end + shift] for shift in shifts]
        yield np.concatenate([*planes, chroma[:, start:end]], out=block[:, : end - start])


@dataclass(frozen=True, eq=False)
class EdgeCodebook(DenseCodebook):
    """A `DenseCodebook` whose cells are (rows, columns) uint8 entries.

    Comparing each patch with every entry would take most of a frame's time. So a patch is hashed
    by which side of a few planes it lies on, and a table gives the entry nearest to that hash.

    Attributes:
        planes: (bits, PATCH_LENGTH) their normals.
        offsets: (bits, 1) their distances from the origin.
        table: (2 ** bits,) uint8 entries.
        centres: (entries, PATCH_LENGTH) what each entry looks like.
        colour: how much colour counts beside gradients; 1 is usual.
        margin: the fraction of a description that is context, on each side.
        palette: the weight of the colour histograms in a description; 0 leaves them out.
    """

    name: ClassVar[str] = "edges"
    sampling: ClassVar[Sampling] = Sampling(size=48, step=1.3, stride=CELL, border=8)
    knot_spacing: ClassVar[int] = 3
    # Edges is chosen for speed, and more views would double the time that it takes to teach.
    mask_views: ClassVar[float] = 0.5

    planes: Array
    offsets: Array
    table: Array
    centres: Array
    colour: float
    margin: float
    palette: float = 0.0

    @property
    def size(self) -> int:
        return len(self.centres)

    @cached_property
    def fingerprint(self) -> int:
        return zlib.crc32(self.centres.tobytes())

    def encode(self, canvas: Image) -> Array:
        place_values = 2 ** np.arange(len(self.planes), dtype=np.float32)
        hashes = [
            place_values @ (self.planes @ block > self.offsets).astype(np.float32)
            for block in patch_blocks(canvas, self.colour)
        ]
        return self.table.take(np.concatenate(hashes).astype(np.intp)).reshape(
            len(canvas) // CELL, -1
        )

    def cast(self, cells: Array, votes: Array) -> Iterable[Array]:
        entries = cells.astype(np.intp)
        # Wrapping is quicker than checking each index.
        return (each.take(entries, axis=0, mode="wrap") for each in votes)

    def tally(self, windows: Array, fractions: Array) -> Array:
        cells, knots = np.nonzero(fractions)
        counts = np.empty((len(windows), fractions.shape[1] * self.size), np.float32)
        starts, weights = knots * self.size, fractions[cells, knots].astype(np.float64)
        for own, entries in zip(counts, windows.take(cells, axis=1), strict=True):
            own[:] = np.bincount(starts + entries, weights, len(own))
        return counts.reshape(len(windows), fractions.shape[1], self.size)

    def activations(self, cells: Array) -> tuple[Array, Array]:
        return cells[:, None], np.ones((len(cells), 1), np.float32)

    def describe(self, canvas: Image, cells: Array, boxes: Array) -> Array:
        crops = stretched_crops(canvas, boxes, SIDE, self.margin)
        hog = hog_of_crops(crops, self.colour)
        if not self.palette:
            return hog
        return np.hstack([hog, palette_descriptors(crops, self.margin, self.palette)])

    def describe_crops(self, crops: Sequence[Image]) -> list[Array]:
        # The palette sets a box against its surroundings, which a crop does not have.
        return DenseCodebook.describe_crops(replace(self, palette=0.0), crops)
