"""The thesis's generalised Hough transform, at one scale (its section 2.2.2)."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.sparse import csr_matrix

from ism_tracker.detection.nms import find_peaks
from ism_tracker.types.arrays import Array

BIN = 3
"""Cells on a side of a bin."""
CELLS_ALONG = 10 * BIN
"""Cells along an object, so that a bin is a tenth of its length."""
BINNED_RADIUS = 1.5 * BIN
SHIFT_RADIUS = 1.5
"""Cells within which votes count for a hypothesis: from a bin, and under mean-shift."""
_SHIFTS = 8


def disc(radius: float) -> Array:
    """(side, side) float32, 1 within a radius of the middle cell."""
    steps = np.arange(-math.floor(radius), math.floor(radius) + 1)
    return (np.hypot(steps[:, None], steps) <= radius).astype(np.float32)


@dataclass(frozen=True, eq=False)
class VoteKernels:
    """What each entry gives to the cells around a match, for one label.

    Attributes:
        cell: pixels on a side of a cell.
        stamps: (entries, rows, columns) float32, with the match in the middle.
        radius: cells within which votes count for a hypothesis.
    """

    cell: float
    stamps: Array
    radius: float

    @classmethod
    def of(
        cls,
        entries: Array,
        vectors: Array,
        weights: Array,
        count: int,
        length: float,
        radius: float,
    ) -> "VoteKernels":
        """From (n,) entries with their (n, 2) vectors and (n,) weights, for `count` entries."""
        cell = length / CELLS_ALONG
        steps = np.round(vectors / cell).astype(int)
        reach = np.abs(steps).max(axis=0, initial=0)
        stamps = np.zeros((count, *(2 * reach[::-1] + 1)), np.float32)
        np.add.at(stamps, (entries, *(steps + reach).T[::-1]), weights)
        return cls(cell, stamps, radius)

    @cached_property
    def gathered(self) -> Array:
        """(entries, rows, columns) what each gives to a hypothesis at each cell; 0 at the rim."""
        rim = math.floor(self.radius) + 1
        padded = np.pad(self.stamps, ((0, 0), (rim, rim), (rim, rim)))
        strip = cv2.filter2D(
            padded.reshape(-1, padded.shape[2]),
            -1,
            disc(self.radius),
            None,
            (-1, -1),
            0,
            cv2.BORDER_CONSTANT,
        )
        return np.where(strip > 1e-6, strip, 0).reshape(padded.shape)


class HoughSpace:
    """The votes of one image's patches for one label. It reaches past the image on all sides.

    Attributes:
        margin: (2,) cells to the left of the image and above it.
    """

    def __init__(
        self, kernels: VoteKernels, points: Array, matches: csr_matrix, extent: Array
    ) -> None:
        """From (n, 2) corners, their (n, entries) match weights, and the image's (2,) extent."""
        self._kernels, self._matches = kernels, matches
        self.margin = np.array(kernels.gathered.shape[:0:-1]) // 2
        self._cells = (points / kernels.cell).astype(int) + self.margin
        self._extent = BIN * np.ceil((extent / kernels.cell + 2 * self.margin + 1) / BIN).astype(
            int
        )

    def votes(self, patches: Array | slice = slice(None)) -> Array:
        """(rows, columns) float32 sum of the votes of all patches, or of the given ones."""
        count, rows, columns = self._kernels.stamps.shape
        stamps = self._matches[patches] @ self._kernels.stamps.reshape(count, rows * columns)
        around = np.indices((rows, columns)).reshape(2, -1)[::-1].T - (columns // 2, rows // 2)
        flat = (1, self._extent[0])
        places = (self._cells[patches] @ flat)[:, None] + around @ flat
        total = np.bincount(places.ravel(), stamps.ravel(), self._extent.prod())
        return total.reshape(self._extent[::-1]).astype(np.float32)

    def maxima(self, limit: int, mean_shift: bool) -> Array:
        """(n, 2) float columns and rows: the fullest bins' middles, or the modes near them."""
        votes = self.votes()
        bins = cv2.resize(votes, tuple((self._extent // BIN).tolist()), None, 0, 0, cv2.INTER_AREA)
        places = find_peaks(bins, 0, np.ones(bins.shape, bool), limit)[0] * BIN + BIN // 2
        return self._modes(votes, places) if mean_shift else places.astype(float)

    def _modes(self, votes: Array, places: Array) -> Array:
        window = disc(self._kernels.radius)
        steps = np.argwhere(window)[:, ::-1] - len(window) // 2
        modes = places.astype(float)
        for _ in range(_SHIFTS):
            spots = (np.round(modes).astype(int)[:, None] + steps).clip(0, self._extent - 1)
            weights = votes[spots[..., 1], spots[..., 0]][..., None] + 1e-9
            modes = (weights * spots).sum(axis=1) / weights.sum(axis=1)
        return modes[np.sort(np.unique(np.round(modes) @ (1, 1j), return_index=True)[1])]

    def to_pixels(self, places: Array) -> Array:
        """(n, 2) x and y in the image, from columns and rows."""
        return (places - self.margin + 0.5) * self._kernels.cell

    def support(self, places: Array) -> csr_matrix:
        """(n, matches) sparse: what each match gives to a hypothesis at each of (n, 2) places."""
        steps = np.round(places).astype(int)[:, None] - self._cells
        near = (np.abs(steps[..., 0]) < self.margin[0]) & (np.abs(steps[..., 1]) < self.margin[1])
        owners, patches = np.nonzero(near)
        gathered = self._kernels.gathered
        spots = (steps[owners, patches] + self.margin) @ (1, gathered.shape[2])
        firsts, counts = self._matches.indptr[patches], np.diff(self._matches.indptr)[patches]
        matches = np.arange(counts.sum()) + (firsts - np.cumsum(counts) + counts).repeat(counts)
        entries = self._matches.indices[matches].astype(int)
        given = gathered.ravel()[entries * gathered[0].size + spots.repeat(counts)]
        voted = np.flatnonzero(given)
        starts = np.searchsorted(owners.repeat(counts)[voted], np.arange(len(places) + 1))
        weights = given[voted] * self._matches.data[matches[voted]]
        return csr_matrix((weights, matches[voted], starts), (len(places), self._matches.nnz))
