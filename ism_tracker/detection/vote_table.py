"""Summing the votes of several views in one pass over the cells."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ism_tracker.detection.votes import View
from ism_tracker.features.dense import DenseCodebook
from ism_tracker.vocabulary.arrays import Array

# NumPy looks up 1, 2, 4 or 8 adjacent numbers at nearly the cost of one.
_MOST_LANES = 8


class VoteTable:
    """The votes of some views, side by side at each knot that any of them has."""

    def __init__(self, views: Sequence[View]) -> None:
        self.extents = np.array([view.extent for view in views])
        self._sheets = [
            _Sheet(views[start : start + _MOST_LANES])
            for start in range(0, len(views), _MOST_LANES)
        ]

    def maps(self, codebook: DenseCodebook, cells: Array) -> Iterator[Array]:
        """For each view, (rows, columns) float32 votes for its centre at each of the cells."""
        for sheet in self._sheets:
            yield from sheet.maps(codebook, cells)


class _Sheet:
    def __init__(self, views: Sequence[View]) -> None:
        self._views = views
        self._reach = np.max([view.window.reach for view in views], axis=0).tolist()
        shape = views[0].votes.shape[1], 1 << (len(views) - 1).bit_length()
        votes: dict[tuple[int, int], Array] = defaultdict(lambda: np.zeros(shape, np.float32))
        for lane, view in enumerate(views):
            for (x, y), own in zip(view.window.knots.tolist(), view.votes, strict=True):
                votes[y, x][:, lane] = own
        self._knots = sorted(votes)
        self._votes = np.array([votes[knot] for knot in self._knots])

    def maps(self, codebook: DenseCodebook, cells: Array) -> Iterator[Array]:
        (rows, columns), (down, across) = cells.shape[:2], self._reach
        tent = self._views[0].window.tent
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
        for lane, view in enumerate(self._views):
            spread = cv2.sepFilter2D(knotted[..., lane], -1, tent, tent)
            yield spread[slack : slack + rows, slack : slack + columns] + np.float32(view.bias)
