"""Top-down segmentation: the parts that vote for a centre also vote for figure and ground.

After Leibe, Leonardis and Schiele (2008), who store a mask with each vote. Here ridge regression
learns the votes. Maps cover a hypothesis's *frame*: its box with a margin, stretched to a square.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.detection.hypotheses import Parts
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

MARGIN = 0.1
"""The fraction of a frame on each side of its box."""
GRID = 32
"""Cells on a side of a figure map."""
KNOTS = 6
REACH = 6
"""Cells to each side of itself about which a part has an opinion."""
_STAMP = np.indices((2 * REACH + 1,) * 2).reshape(2, -1)
_PADDED = GRID + 2 * REACH
_FADE = np.prod(1 - np.abs(_STAMP - REACH) / (REACH + 1), axis=0)
_DOUBT = 0.2


def frame_of(box: Array) -> Array:
    """The (4,) frame of a (4,) box."""
    return geometry.from_centres(geometry.centres(box), geometry.extents(box) / (1 - 2 * MARGIN))


def unframed(values: Array, box: Array, bounds: tuple[slice, slice], zoom: float = 1.0) -> Array:
    """A map over a box's frame, resampled to some rows and columns of the zoomed image."""
    frame, (rows, columns) = frame_of(box) * zoom, bounds
    steps = len(values) / geometry.extents(frame)
    shift = (np.array([columns.start, rows.start]) + 0.5 - frame[:2]) * steps - 0.5
    return cv2.warpAffine(
        values,
        np.column_stack([np.diag(steps), shift]),
        (columns.stop - columns.start, rows.stop - rows.start),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def vote_density(parts: Parts, box: Array) -> Array:
    """(GRID, GRID) float32: where in a box's frame the votes for it come from."""
    counts = np.bincount(_cells_of(parts, box) + 1, np.maximum(parts.votes, 0), GRID**2 + 1)
    return cv2.blur(counts[1:].reshape(GRID, GRID).astype(np.float32), (REACH - 1,) * 2) + 1e-6


def _cells_of(parts: Parts, box: Array) -> Array:
    """(n,) index of the frame's cell in which each part lies, or -1."""
    frame = frame_of(box)
    columns, rows = np.floor((parts.points - frame[:2]) * GRID / geometry.extents(frame)).T
    inside = (np.minimum(columns, rows) >= 0) & (np.maximum(columns, rows) < GRID)
    return np.where(inside, rows * GRID + columns, -1).astype(int)


@dataclass(frozen=True, eq=False)
class PlacedParts:
    """A hypothesis's parts, gathered by the cell of its frame in which they lie.

    Attributes:
        cells: (n, 2) column and row of each cell that has any.
        activations: (n, entries) float32; each row has unit length.
    """

    cells: Array
    activations: Array

    @classmethod
    def of(cls, parts: Parts, box: Array, entry_count: int) -> "PlacedParts":
        """Place the parts of the hypothesis with a (4,) box."""
        flat = _cells_of(parts, box)
        used = (flat >= 0) & (parts.activations > 0)
        flat = flat[used]
        taken = np.bincount(flat, minlength=GRID**2) > 0
        places = (np.cumsum(taken) - 1)[flat] * entry_count + parts.entries[used]
        totals = np.bincount(places, parts.activations[used], np.count_nonzero(taken) * entry_count)
        sums = totals.astype(np.float32).reshape(-1, entry_count)
        cells = np.stack(np.divmod(np.flatnonzero(taken), GRID)[::-1], axis=1)
        return cls(cells, sums / np.linalg.norm(sums, axis=1, keepdims=True))

    def tally(self) -> Array:
        """(entries * KNOTS^2,) float32 of unit length: which entries are active, roughly where."""
        spots = (self.cells + 0.5) * KNOTS / GRID - 0.5
        tents = np.maximum(1 - np.abs(spots[..., None] - np.arange(KNOTS)), 0).astype(np.float32)
        fractions = (tents[:, 1, :, None] * tents[:, 0, None]).reshape(-1, KNOTS**2)
        counts = np.sqrt(self.activations.T @ fractions).ravel()
        return counts / (np.linalg.norm(counts) + 1e-6)

    def surroundings(self, values: Array) -> Array:
        """(n, stamp) what a (GRID, GRID) map holds around each cell."""
        return np.pad(values, REACH).ravel()[self._stamped()]

    def spread(self, stamps: Array) -> Array:
        """(GRID, GRID) float32 weighted mean of (n, stamp) opinions around each cell."""
        places = self._stamped().ravel()
        total, weight = (
            np.bincount(places, (each * _FADE).ravel(), _PADDED**2).reshape(_PADDED, _PADDED)
            for each in (stamps, np.ones(stamps.shape))
        )
        return (total / (weight + _DOUBT))[REACH:-REACH, REACH:-REACH].astype(np.float32)

    def _stamped(self) -> Array:
        return (self.cells @ (1, _PADDED))[:, None] + _STAMP[0] * _PADDED + _STAMP[1]


@dataclass(frozen=True, eq=False)
class FigureVotes:
    """What each entry says of one label's silhouette.

    Attributes:
        usual: (GRID, GRID) the silhouette before any part has voted.
        poses: (count, GRID, GRID) the main ways in which silhouettes differ from that.
        pose_votes: (entries * KNOTS^2, count) what an entry at a place gives to each.
        stamps: (entries, stamp) what an entry adds to the figure around it, wherever it lies.
    """

    usual: Array
    poses: Array
    pose_votes: Array
    stamps: Array

    def maps(self, placed: PlacedParts) -> Array:
        """(2, GRID, GRID) float32, which add up to about each cell's probability of figure."""
        whole = self.usual + np.tensordot(placed.tally() @ self.pose_votes, self.poses, 1)
        return np.stack([whole, placed.spread(placed.activations @ self.stamps)])
