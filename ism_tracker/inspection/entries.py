"""What each codebook entry responds to, and how useful it is (the thesis's sections 6.1, 7.1)."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ism_tracker.baselines.clark2005.codebook import SIDE
from ism_tracker.baselines.clark2005.voter import PatchVoter
from ism_tracker.detection.hypotheses import Voter
from ism_tracker.features.resampling import stretched_crops
from ism_tracker.inspection.probes import probe_of, within
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array
from ism_tracker.types.pictures import Picture

SIGHTS = 4
"""Crops kept of each entry, one from a picture at most."""
_SIGNIFICANT = 3.0
_BACKGROUND_SIZE = 80.0


@dataclass(frozen=True, eq=False)
class Usage:
    """How active each entry is on objects and off them.

    Attributes:
        inside, outside: (entries,) summed activation within marked boxes, and elsewhere.
        crops: (entries, SIGHTS, SIDE, SIDE, 3) where on the objects each was most active, or white.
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
        share = self.inside.sum() / max(total.sum(), 1e-9)
        excess = (self.inside - share * total) / np.sqrt(total * share * (1 - share) + 1e-9)
        return np.sign(excess) * (np.abs(excess) > _SIGNIFICANT)


def measure_usage(voter: Voter, pictures: Iterable[Picture]) -> Usage:
    """Match each picture at the scale of its first object."""
    probe, count = probe_of(voter), voter.entry_count
    inside, outside = np.zeros((2, count))
    crops = np.full((count, SIGHTS, SIDE, SIDE, 3), 255, np.uint8)
    strengths = np.zeros((count, SIGHTS))
    random = np.random.default_rng(0)
    for picture in pictures:
        boxes = geometry.stack(each.box for each in picture.instances)
        sure = boxes[[not each.ignored for each in picture.instances]]
        size = float(geometry.sizes(sure[0])) if len(sure) else _BACKGROUND_SIZE
        points, activations = probe.matches(picture.image, size)
        on_object = within(points, sure)
        inside += activations[on_object].sum(axis=0)
        outside += activations[~within(points, boxes)].sum(axis=0)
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


def portraits(voter: Voter, usage: Usage) -> Array:
    """(entries, SIDE, SIDE, 3) uint8: a patch entry itself, or another's best crop."""
    if isinstance(voter, PatchVoter):
        return patch_pictures(voter)[..., None].repeat(3, axis=3)
    return usage.crops[:, 0]


def patch_pictures(voter: PatchVoter) -> Array:
    """(entries, SIDE, SIDE) uint8, each stretched from black to white."""
    entries = voter.codebook.entries
    entries -= entries.min(axis=1, keepdims=True)
    entries *= 255 / (entries.max(axis=1, keepdims=True) + 1e-9)
    return entries.round().astype(np.uint8).reshape(-1, SIDE, SIDE)


def entropies(pictures: Array) -> Array:
    """(n,) bits in the 256-bin histogram of each of (n, ...) uint8 pictures."""
    counts = np.array([np.bincount(each.ravel(), minlength=256) for each in pictures])
    shares = counts / pictures[0].size
    return -(shares * np.log2(np.maximum(shares, 1e-12))).sum(axis=1)


def origins(voter: Voter, usage: Usage) -> tuple[Array, Array]:
    """(entries,) how many patches formed each, and how many vectors it has.

    Learned votes have neither, so they give matches on the examples, and offsets voted for.
    """
    if isinstance(voter, PatchVoter):
        return voter.codebook.members, np.bincount(voter.entries, minlength=voter.entry_count)
    offsets = [(votes > 0).sum(axis=(1, 2)) for votes in probe_of(voter).entry_votes()]
    return usage.inside.round(), np.sum(offsets, axis=0)
