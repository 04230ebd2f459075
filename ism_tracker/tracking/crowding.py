"""How a frame's detections and tracks lie over one another."""

from collections.abc import Iterator, Sequence

import numpy as np

from ism_tracker.vocabulary.arrays import Array
from ism_tracker.vocabulary.boxes import covered

_FREEZE = 2.0  # a look stops changing when half of its box is shared
_LEAST_CLARITY = 0.05
_CROWD, _NEIGHBOURS = 128, 32  # tracks


def neighbourhoods(predicted: Array, plausible: Array) -> Iterator[tuple[Array, Array]]:
    """Rows and columns of blocks that hold all of the (n, m) plausible pairs.

    A crowd's tracks are grouped by their (n, 4) boxes, so that most other pairs are left out.
    """
    if len(predicted) <= _CROWD:
        yield np.arange(len(predicted)), np.arange(plausible.shape[1])
        return
    for rows in np.array_split(np.argsort(predicted[:, 0]), len(predicted) // _NEIGHBOURS):
        yield rows, np.flatnonzero(plausible[rows].any(axis=0))


class Crowding:
    """Overlaps among m detections, best first, and the predicted boxes of n tracks.

    Attributes:
        overlap: for each detection, the largest share of it that another tracked one covers.
        track_cover: the same for each track.
    """

    def __init__(self, boxes: Array, predicted: Array, tracked: list[bool]) -> None:
        count = len(boxes)
        self._tracked = np.array(tracked, np.float32)
        every = np.concatenate([boxes, predicted], dtype=np.float32)
        cover = covered(every, every[:count])
        cover.flat[: count * count : count + 1] = 0
        self._among, self._over_tracks = cover[:count], cover[count:]
        shares = (cover * self._tracked).max(axis=1).tolist()
        self.overlap: list[float] = shares[:count]
        self.track_cover: list[float] = shares[count:]

    def nesting(self, column: int) -> float:
        """How fully a detection holds a better, tracked one, or lies inside it."""
        shares = np.maximum(self._among[column, :column], self._among[:column, column])
        return float((shares * self._tracked[:column]).max(initial=0))

    def clarity(self, missed: Sequence[int]) -> list[float]:
        """How surely each detection shows one object alone, given rows of tracks just missed."""
        merged = self._over_tracks.take(missed, axis=0).max(axis=0, initial=0).tolist()
        return [
            max(_LEAST_CLARITY, 1 - _FREEZE * (overlap + share))
            for overlap, share in zip(self.overlap, merged, strict=True)
        ]
