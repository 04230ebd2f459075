"""Hypothesis starving (the thesis's section 3.2): a patch belongs to one object only."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from ism_tracker.detection.nms import NMS, nms
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

_APART, _PASSES = 0.08, 20


@dataclass(frozen=True, eq=False)
class Contest:
    """One label's hypotheses at all scales, and the matches that back them.

    Attributes:
        boxes: (n, 4) pixels of the image.
        levels: (n,) of the pyramid.
        boosts: (n,) factors on their scores.
        support: (n, matches) sparse votes.
        patches: (matches,) the patch that made each match.
        points: (patches, 2) pixels of the image.
        patch_levels: (patches,) of the pyramid.
    """

    boxes: Array
    levels: Array
    boosts: Array
    support: csr_matrix
    patches: Array
    points: Array
    patch_levels: Array

    def winners(self, starving: bool, cost: float) -> Iterator[tuple[int, float, Array, Array]]:
        """Each hypothesis, strongest first: its index, score, voting matches and their votes.

        A ghost made of two cars' wheels may outscore each, and would starve both. So those that
        together save the most, at a `cost` for each, come before all others.
        """
        support = self.support
        shape = (len(self.boxes), len(self.points))
        cells = support.data, self.patches[support.indices], support.indptr
        by_patch = csr_matrix(cells, shape, copy=True)
        by_patch.sum_duplicates()
        free, waiting = np.ones(len(self.points), np.float32), np.ones(len(self.boxes), bool)
        first = self._most_saving(by_patch, cost)
        for _ in self.boxes:
            scores = (by_patch @ free) * self.boosts * waiting
            best = int(scores.argmax())
            if scores[best] <= 0:
                return
            if (scores * first).max() > cost:
                best = int((scores * first).argmax())
            row = slice(*support.indptr[best : best + 2])
            matches = support.indices[row]
            yield best, scores[best], matches, support.data[row] * free[self.patches[matches]]
            waiting[best] = False
            if starving:
                free[self.patches[matches]] = 0
                free[self._hidden_by(best)] = 0

    def _most_saving(self, by_patch: csr_matrix, cost: float) -> Array:
        """(n,) bool. Roots favour votes from all over an object, which a ghost does not have."""
        ones = np.ones(len(self.points))
        scores, breadths = (each @ ones * self.boosts for each in (by_patch, by_patch.sqrt()))
        strong = scores > cost
        breadths *= scores[strong].sum() / (breadths[strong].sum() + 1e-9)
        return best_apart(self.boxes, np.where(strong, breadths - cost, 0))

    def _hidden_by(self, index: int) -> Array:
        """(patches,) bool. Other scales see the same wheel again, and would vote for its ghost."""
        (left, top, right, bottom), (x, y) = self.boxes[index], self.points.T
        inside = (x > left) & (x < right) & (y > top) & (y < bottom)
        return inside & (self.patch_levels != self.levels[index])


def best_apart(boxes: Array, savings: Array) -> Array:
    """(n,) bool: the (n, 4) boxes that do not overlap and have the largest sum of (n,) savings.

    Max-product message passing, which is exact where the overlaps form chains, as in a street.
    """
    chosen, among = np.zeros(len(boxes), bool), np.flatnonzero(savings > 0)
    among = among[nms(geometry.iou(boxes[among], boxes[among]) > NMS.iou, savings[among])]
    conflicts = geometry.iou(boxes[among], boxes[among]) - np.eye(len(among)) > _APART
    # What the row's hypothesis would forgo if the column's were chosen.
    claims = np.zeros(conflicts.shape)
    for _ in range(_PASSES):
        worth = savings[among] - claims.sum(axis=0)
        claims = (claims + conflicts * np.maximum(worth[:, None] + claims.T, 0)) / 2
    chosen[among] = savings[among] > claims.sum(axis=0)
    return chosen
