"""Optimal assignment, and the small frame-to-frame associator that needs no more than that."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import centres, sizes, stack

State = TypeVar("State")
Pairs = list[tuple[int, int]]

MAX_STEP = 0.8
"""How far a box may move between frames, in its own sizes; a change of log size counts too."""
MAX_MISSES = 3


def optimal(affinity: Array) -> Pairs:
    """The rows and columns with the largest total, of pairs above 0 (the Hungarian method)."""
    # SciPy takes longer to load than a hundred stills take to recognise.
    from scipy.optimize import linear_sum_assignment

    # Most pairs have no rival, and the solver's time grows with the cube of the rest.
    rows, columns = np.divmod(np.flatnonzero(affinity > 0), max(affinity.shape[1], 1))
    alone = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    pairs = list(zip(rows[alone].tolist(), columns[alone].tolist(), strict=True))
    if len(pairs) < len(rows):
        rows, columns = (np.flatnonzero(np.bincount(each[~alone])) for each in (rows, columns))
        rest = np.maximum(affinity[rows[:, None], columns], 0)
        solved = zip(*linear_sum_assignment(rest, maximize=True), strict=True)
        pairs += [(int(rows[row]), int(columns[at])) for row, at in solved if rest[row, at] > 0]
    return sorted(pairs)


class Linker(Generic[State]):
    """Links boxes by place and size alone, and keeps a state, made by `start`, for each chain."""

    def __init__(self, start: Callable[[], State]) -> None:
        self._start = start
        self._chains: list[tuple[State, Array, int]] = []

    def update(self, boxes: Array, may_start: Sequence[bool] | None = None) -> list[State | None]:
        """The state of each of a frame's (n, 4) boxes, or None where none may be started."""
        old = stack(tuple(box) for _, box, _ in self._chains)
        new_sizes, old_sizes = (np.maximum(sizes(each), 1) for each in (boxes, old))
        moves = np.linalg.norm(centres(boxes)[:, None] - centres(old), axis=2)
        steps = moves / old_sizes + np.abs(np.log(new_sizes[:, None] / old_sizes))
        linked = dict(optimal(MAX_STEP - steps))
        states = [
            self._chains[linked[row]][0]
            if row in linked
            else self._start()
            if may_start is None or may_start[row]
            else None
            for row in range(len(boxes))
        ]
        self._chains = [
            (state, box, misses + 1)
            for column, (state, box, misses) in enumerate(self._chains)
            if misses < MAX_MISSES and column not in linked.values()
        ] + [(state, box, 0) for state, box in zip(states, boxes, strict=True) if state is not None]
        return states
