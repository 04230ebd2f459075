"""Votes from one pass of a network: each cell votes for a label and for the four sides of a box.

As in FCOS (Tian et al., 2019), but a candidate is the mean of the votes that agree, as in a Hough
transform, and those cells are its evidence.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_tracker.detection.hypotheses import Parts
from ism_tracker.features.network import Network
from ism_tracker.features.pyramid import shrink
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

STRIDE, COARSEST_STRIDE = 8, 32
NATIVE_SIZE = 24
"""The `min_size` at which an image is searched unscaled."""
CENTRE, SIDES, LABELS = 0, slice(1, 5), slice(5, None)
"""The channels of a cell's votes. The last label stands for any other object."""
_THINNEST = 2
"""Pixels. A thinner box has no crop."""


@dataclass(frozen=True)
class VotingParameters:
    """Set by hand. `shrink` and `last_pass` were compared on training pictures of large animals."""

    reach: float = 170
    """The longest box, in pixels, that one pass is taught to see."""
    shrink: float = 0.5
    """Larger objects are left to a pass over a copy of this scale, at a quarter of the cost."""
    last_pass: float = 110
    """The side of the smallest copy. Boxes near the reach come out too small."""
    coarse_from: tuple[float, float] = (24, 48)
    """The sizes between which the votes of such a pass come to count."""
    floor: float = 0.04
    agreement: float = 0.55
    """The IoU from which two cells vote for one object."""
    cells_for_each: int = 25


VOTING = VotingParameters()


@dataclass(frozen=True, eq=False)
class VoteMap:
    """One pass over an image.

    Attributes:
        points: (rows, columns, 2) x and y of each cell, in pixels of the image.
        strengths: (rows, columns) how surely each is the middle of a taught object, from 0 to 1.
        boxes: (rows, columns, 4) the box that each votes for.
        labels: (rows, columns, labels) the probability of each, given that it is one of them.
        entries: (rows, columns, entries) the activations behind the votes.
    """

    points: Array
    strengths: Array
    boxes: Array
    labels: Array
    entries: Array


@dataclass(frozen=True, eq=False)
class Candidates:
    """(n, 4) `boxes`, falling (n,) `strengths`, (n, labels) probabilities, and (n,) `passes`."""

    boxes: Array
    strengths: Array
    labels: Array
    passes: Array


@dataclass(frozen=True, eq=False)
class VotingNetwork:
    """A frozen mobile backbone with a trained head.

    Attributes:
        network: an ONNX graph from (1, height, width, 3) uint8 BGR to votes and entries.
        entry_votes: (entries,) what each entry's activation gives to its cell being a centre.
    """

    network: bytes
    entry_votes: Array

    def __post_init__(self) -> None:
        self._network  # noqa: B018

    @cached_property
    def _network(self) -> Network:
        return Network(self.network)

    def vote_maps(self, image: Image, min_size: float) -> Iterator[VoteMap]:
        """The finest first, until an object that fills the image is well within reach."""
        extent, zoom = np.array(image.shape[1::-1]), NATIVE_SIZE / min_size
        # An image that is itself smaller than the objects sought is still looked at.
        zoom, coarse = max(zoom, 2 * NATIVE_SIZE / math.sqrt(extent.prod()) * (zoom < 1)), False
        while True:
            sides = np.maximum(np.round(extent * zoom / COARSEST_STRIDE), 1) * COARSEST_STRIDE
            image = shrink(image, *sides.astype(int).tolist())
            yield self._vote(image, extent / sides, coarse)
            if extent.max() * zoom <= VOTING.last_pass:
                return
            zoom, coarse = zoom * VOTING.shrink, True

    def _vote(self, image: Image, scale: Array, coarse: bool) -> VoteMap:
        """`scale` is (2,) pixels of the original for each of this image's."""
        (votes,), (entries,) = self._network({"image": image[None]})
        points = (np.indices(votes.shape[:2])[::-1].transpose(1, 2, 0) + 0.5) * STRIDE
        sides = votes[..., SIDES] * STRIDE
        boxes = np.concatenate([points - sides[..., :2], points + sides[..., 2:]], axis=2)
        taught = votes[..., LABELS][..., :-1] + 1e-6
        known = taught.sum(axis=2)
        strengths = votes[..., CENTRE] * np.sqrt(known)
        if coarse:
            strengths = strengths * np.interp(geometry.sizes(boxes), VOTING.coarse_from, (0, 1))
        boxes = geometry.clip(boxes, *image.shape[1::-1]) * np.tile(scale, 2)
        return VoteMap(points * scale, strengths, boxes, taught / known[..., None], entries)

    def parts(self, votes: VoteMap, box: Array) -> Parts:
        """The entries in and around a (4,) box. A cell votes as far as it agrees with it."""
        around = geometry.from_centres(geometry.centres(box), 1.25 * geometry.extents(box))
        (left, top, right, bottom), x, y = around, votes.points[0, :, 0], votes.points[:, 0, 1]
        cells = slice(*y.searchsorted((top, bottom))), slice(*x.searchsorted((left, right)))
        count = len(self.entry_votes)
        activations = votes.entries[cells].reshape(-1, count)
        agreement = geometry.iou(box[None], votes.boxes[cells].reshape(-1, 4))[0]
        given = activations * np.maximum(self.entry_votes, 0)
        weights = votes.strengths[cells].ravel() * agreement / (given.sum(axis=1) + 1e-6)
        return Parts(
            np.tile(np.arange(count), len(given)),
            votes.points[cells].reshape(-1, 2).repeat(count, axis=0),
            activations.ravel(),
            (given * weights[:, None]).ravel(),
        )


def gather_votes(
    maps: list[VoteMap], limit: int, always: float = 0, floors: Array | float = 0
) -> Candidates:
    """The strongest groups of votes that agree, over all passes.

    After the first `always`, a group must be stronger than its pass's one of (passes,) `floors`.
    """
    voted = [
        (each.strengths > VOTING.floor) & (geometry.extents(each.boxes).min(axis=2) >= _THINNEST)
        for each in maps
    ]
    strengths, boxes, labels = (
        np.concatenate([getattr(each, name)[own] for each, own in zip(maps, voted, strict=True)])
        for name in ("strengths", "boxes", "labels")
    )
    passes = np.arange(len(maps)).repeat([own.sum() for own in voted])
    order = np.argsort(-strengths, kind="stable")[: VOTING.cells_for_each * limit]
    strengths, boxes, labels, passes = (each[order] for each in (strengths, boxes, labels, passes))
    values, free = np.hstack([boxes, labels]), np.ones(len(boxes), bool)
    likely = strengths > np.broadcast_to(floors, len(maps))[passes]
    seeds: list[int] = []
    means = []
    while len(seeds) < limit and (wanted := free & (likely | (len(seeds) < always))).any():
        seed = int(free.argmax())
        overlaps = geometry.iou(boxes[[seed]], boxes)[0]
        agree = np.flatnonzero(overlaps > VOTING.agreement)
        if wanted[seed]:
            weights = np.square(strengths[agree] * overlaps[agree])
            seeds.append(seed)
            means.append(weights @ values[agree] / weights.sum())
        free[agree] = False
    mean = np.reshape(means, (len(seeds), values.shape[1]))
    return Candidates(mean[:, :4], strengths[seeds], mean[:, 4:], passes[seeds])
