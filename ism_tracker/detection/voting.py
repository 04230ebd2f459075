"""Max-margin Hough voting: what each entry, at each offset, gives to an object's centre.

After Maji and Malik (2009), on the Implicit Shape Model of Leibe, Leonardis and Schiele (2008).
They count each entry's offsets and learn one non-negative weight for it. Here the SVM learns a
weight for each entry and offset, of either sign, and parts lie on a dense grid. A label has up to
three components of different aspect ratios, as in Felzenszwalb et al. (2010).
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.types.arrays import Array


@dataclass(frozen=True, eq=False)
class VoteWindow:
    """The offsets from which parts vote for a centre.

    Votes are stored at knots and shared with nearby offsets through tent functions, which is what
    lets a few examples suffice.

    Attributes:
        rows, columns: odd numbers of knots.
        spacing: cells between knots.
    """

    rows: int
    columns: int
    spacing: int

    @classmethod
    def around(cls, extent: Array, codebook: DenseCodebook) -> "VoteWindow":
        """The window that spans an object of this width and height in canvas pixels."""
        knot = codebook.knot_spacing * codebook.sampling.stride
        columns, rows = (2 * max(math.floor(side / 2 / knot + 0.6), 1) + 1 for side in extent)
        return cls(rows, columns, codebook.knot_spacing)

    @cached_property
    def reach(self) -> tuple[int, int]:
        """Rows and columns from the centre to the farthest cell that votes."""
        return (self.rows // 2 + 1) * self.spacing - 1, (self.columns // 2 + 1) * self.spacing - 1

    @cached_property
    def tent(self) -> Array:
        """How a knot's vote falls off along one axis."""
        return (1 - np.abs(np.arange(1 - self.spacing, self.spacing)) / self.spacing).astype(
            np.float32
        )

    @cached_property
    def offsets(self) -> Array:
        """(cells, 2) x and y of each voting cell from the centre, in cells."""
        rows, columns = np.indices([2 * reach + 1 for reach in self.reach]).reshape(2, -1)
        return np.stack([columns - self.reach[1], rows - self.reach[0]], axis=1)

    @cached_property
    def knots(self) -> Array:
        """(knots, 2) x and y of each knot from the centre, in cells."""
        rows, columns = np.indices((self.rows, self.columns)).reshape(2, -1)
        return np.stack([columns - self.columns // 2, rows - self.rows // 2], axis=1) * self.spacing

    @cached_property
    def weights(self) -> Array:
        """(cells, knots) fraction of each knot's vote that each cell casts."""
        distances = np.abs(self.offsets[:, None] - self.knots) / self.spacing
        return np.maximum(1 - distances, 0).prod(axis=2).astype(np.float32)

    def gather(self, cells: Array, places: Array) -> Array:
        """(n, cells, ...) windows around (n, 2) columns and rows. The grid's edge is repeated."""
        (down, across), (height, width) = self.reach, cells.shape[:2]
        rows = np.minimum(np.maximum(places[:, 1:] + np.arange(-down, down + 1), 0), height - 1)
        columns = np.minimum(
            np.maximum(places[:, :1] + np.arange(-across, across + 1), 0), width - 1
        )
        spots = (rows[:, :, None] * width + columns[:, None]).reshape(-1, len(self.offsets))
        return cells.reshape(-1, *cells.shape[2:]).take(spots, axis=0)


@dataclass(frozen=True, eq=False)
class Component:
    """The votes for one aspect ratio of one label.

    Attributes:
        label: index into the model's labels.
        extent: (2,) width and height of its box on the canvas.
        window: where its voters lie.
        votes: (knots, entries) float32.
        bias: added to the sum of votes, so that objects come to about 1 and the rest to -1.
    """

    label: int
    extent: Array
    window: VoteWindow
    votes: Array
    bias: float

    @cached_property
    def cell_votes(self) -> Array:
        """(cells, entries) what each entry gives from each cell of the window."""
        return self.window.weights @ self.votes


# NumPy looks up 1, 2, 4 or 8 adjacent numbers at nearly the cost of one.
_MAX_LANES = 8


class VoteTable:
    """The votes of some components, side by side at each knot that any of them has."""

    def __init__(self, components: Sequence[Component]) -> None:
        self.extents = np.array([component.extent for component in components])
        self._sheets = [
            _Sheet(components[start : start + _MAX_LANES])
            for start in range(0, len(components), _MAX_LANES)
        ]

    def maps(self, codebook: DenseCodebook, cells: Array) -> Iterator[Array]:
        """For each component, (rows, columns) float32 votes for its centre at each of the cells."""
        for sheet in self._sheets:
            yield from sheet.maps(codebook, cells)


class _Sheet:
    def __init__(self, components: Sequence[Component]) -> None:
        self._components = components
        self._reach = np.max([component.window.reach for component in components], axis=0).tolist()
        shape = components[0].votes.shape[1], 1 << (len(components) - 1).bit_length()
        votes: dict[tuple[int, int], Array] = defaultdict(lambda: np.zeros(shape, np.float32))
        for lane, component in enumerate(components):
            for (x, y), own in zip(component.window.knots.tolist(), component.votes, strict=True):
                votes[y, x][:, lane] = own
        self._knots = sorted(votes)
        self._votes = np.array([votes[knot] for knot in self._knots])

    def maps(self, codebook: DenseCodebook, cells: Array) -> Iterator[Array]:
        (rows, columns), (down, across) = cells.shape[:2], self._reach
        tent = self._components[0].window.tent
        slack = len(tent) // 2
        # With the rows end to end, each knot's voters are one slice. A spare row ends the last.
        padded = cells.take(np.arange(-down, rows + down + 1), axis=0, mode="clip")
        padded = padded.take(np.arange(-across, columns + across), axis=1, mode="clip")
        width = padded.shape[1]
        total = np.zeros(((rows + 2 * slack) * width, self._votes.shape[2]), np.float32)
        planes = codebook.cast(padded.reshape(-1, *cells.shape[2:]), self._votes)
        for (y, x), plane in zip(self._knots, planes, strict=True):
            start = (y + down - slack) * width + x + across - slack
            total += plane[start : start + len(total)]
        knotted = total.reshape(-1, width, total.shape[1])[:, : columns + 2 * slack]
        for lane, component in enumerate(self._components):
            spread = cv2.sepFilter2D(knotted[..., lane], -1, tent, tent)
            yield spread[slack : slack + rows, slack : slack + columns] + np.float32(component.bias)
