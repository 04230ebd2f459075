"""What each codebook entry responds to, and how useful it is (the thesis's sections 6.1, 7.1)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.hypotheses import Probe
from ism_tracker.features.resampling import stretched_crops
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array
from ism_tracker.types.pictures import Picture

SIDE = 25
CROPS = 4
"""Crops kept of each entry, one from a picture at most."""
_SIGNIFICANT = 3.0
_BACKGROUND_SIZE = 80.0


@dataclass(frozen=True, eq=False)
class Usage:
    """How active each entry is on objects and off them.

    Attributes:
        inside, outside: (entries,) summed activation within marked boxes, and elsewhere.
        crops: (entries, CROPS, SIDE, SIDE, 3) where on the objects each was most active, or white.
    """

    inside: Array
    outside: Array
    crops: Array

    @property
    def usefulness(self) -> Array:
        """(entries,) an entry's share of activity on objects, over its share elsewhere."""
        # One more match on the objects, and as many elsewhere as chance would add to it.
        ratio = (self.outside.sum() + 1) / (self.inside.sum() + 1)
        return (self.inside + 1) / (self.outside / ratio + 1)

    @property
    def verdicts(self) -> Array:
        """(entries,) 1 where an entry is significantly more often on objects, -1 less, else 0."""
        total = self.inside + self.outside
        fraction = self.inside.sum() / max(total.sum(), 1e-9)
        excess = (self.inside - fraction * total) / np.sqrt(
            total * fraction * (1 - fraction) + 1e-9
        )
        return np.sign(excess) * (np.abs(excess) > _SIGNIFICANT)


def measure_usage(probe: Probe, count: int, pictures: Iterable[Picture]) -> Usage:
    """Match each picture at the scale of its first object, against `count` entries."""
    inside, outside = np.zeros((2, count))
    crops = np.full((count, CROPS, SIDE, SIDE, 3), 255, np.uint8)
    strengths = np.zeros((count, CROPS))
    random = np.random.default_rng(0)
    for picture in pictures:
        boxes = geometry.stack(each.box for each in picture.instances)
        sure = boxes[[not each.ignored for each in picture.instances]]
        size = float(geometry.sizes(sure[0])) if len(sure) else _BACKGROUND_SIZE
        points, activations = probe.matches(picture.image, size)
        on_object = geometry.within(points, sure)
        inside += activations[on_object].sum(axis=0)
        outside += activations[~geometry.within(points, boxes)].sum(axis=0)
        if on_object.any():
            # Edge entries are on or off, so chance decides among their many equal matches.
            ranks = activations[on_object] * random.uniform(1, 1.001, (on_object.sum(), 1))
            better = np.flatnonzero(ranks.max(axis=0) > strengths.min(axis=1))
            slots, best = strengths[better].argmin(axis=1), ranks[:, better].argmax(axis=0)
            extents = np.full((len(better), 2), size * probe.part_size)
            windows = geometry.from_centres(points[on_object][best], extents)
            crops[better, slots] = stretched_crops(picture.image, windows, SIDE)
            strengths[better, slots] = ranks[best, better]
    order = np.arange(count)[:, None], np.argsort(-strengths, axis=1)
    return Usage(inside, outside, crops[order])


def entropies(pictures: Array) -> Array:
    """(n,) bits in the 256-bin histogram of each of (n, ...) uint8 pictures."""
    counts = np.array([np.bincount(each.ravel(), minlength=256) for each in pictures])
    fractions = counts / pictures[0].size
    return -(fractions * np.log2(np.maximum(fractions, 1e-12))).sum(axis=1)
