"""The `Voter` of the `patches` front end: votes are counted, as in Clark's thesis (2005)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.sparse import block_diag, csr_matrix

from ism_tracker.baselines.clark2005 import hough
from ism_tracker.baselines.clark2005.codebook import OBJECT_SIZE, SIDE, PatchCodebook, patches_at
from ism_tracker.baselines.clark2005.corners import find_corners
from ism_tracker.baselines.clark2005.hough import HoughSpace, VoteKernels
from ism_tracker.baselines.clark2005.starving import Contest
from ism_tracker.detection.hypotheses import Hypotheses, Parts, Probe, Voter
from ism_tracker.features.pyramid import Sampling, build_pyramid
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

SCALE_STEP = 1.2
GAP_RANKS = 10
"""The best scores, among which the largest gap is sought."""
_HOPELESS = 0.25
"""Of a typical score. Only the first few hypotheses below it are given."""
_OBJECT_COST = 0.55
"""Of a typical score: what one more object must explain."""
_STRIDE = 4
_MIN_MAXIMA, _MAXIMA_IN_AN_OBJECT = 12, 2


@dataclass(frozen=True, eq=False)
class Level:
    """One scale of an image.

    Attributes:
        scale: (2,) its pixels for each of the image's.
        extent: (2,) its width and height.
        points: (n, 2) x and y of its corners.
        matches: (n, entries) sparse correlations of the patches there.
    """

    scale: Array
    extent: Array
    points: Array
    matches: csr_matrix


@dataclass(frozen=True, eq=False)
class PatchVoter(Voter):
    """A codebook of patches, and each entry's vectors to the centres of the examples.

    Attributes:
        codebook: the entries.
        entries, labels: (n,) of each vector.
        vectors: (n, 2) from a patch to its object's centre, in pixels at `OBJECT_SIZE`.
        extents: (labels, 2) width and height of each label at that size.
        units: (labels,) the score of a typical object, whose margin is 1. No votes at all is -1.
        settings: the thesis's switches.
    """

    codebook: PatchCodebook
    entries: Array
    labels: Array
    vectors: Array
    extents: Array
    units: Array
    settings: TeachingSettings

    @property
    def features(self) -> str:
        return "patches"

    @property
    def entry_count(self) -> int:
        return len(self.codebook.centres)

    @property
    def fingerprint(self) -> int:
        return self.codebook.fingerprint

    @property
    def multi_scale(self) -> bool:
        return self.settings.scales

    @property
    def max_search_area(self) -> float:
        return 600

    def mdl_candidates(self, confident: Array) -> Array:
        among = np.arange(len(confident)) < GAP_RANKS if self.settings.largest_gap else confident
        return among & self.settings.description_length

    def accepted(self, margins: Array, confident: Array) -> Array:
        if self.settings.largest_gap:
            return np.arange(len(margins)) < above_largest_gap(margins)
        return confident

    def hypotheses(self, image: Image, min_size: float, limit: int) -> Hypotheses:
        return self.hypotheses_at(list(self.levels(image, min_size)), limit)

    def hypotheses_at(self, levels: Sequence[Level], limit: int) -> Hypotheses:
        """The strongest hypotheses of levels that were matched against this voter's codebook."""
        entries = np.concatenate([level.matches.indices for level in levels])
        correlations = np.concatenate([level.matches.data for level in levels])
        boxes, labels, margins, parts = [], [], [], []
        for label, unit in enumerate(self.units if len(entries) else ()):
            contest = self._contest(levels, label)
            cost = _OBJECT_COST * unit if self.settings.description_length else math.inf
            winners = enumerate(contest.winners(self.settings.starving, cost))
            for rank, (index, score, matches, votes) in winners:
                enough = score < _HOPELESS * unit or rank >= limit * len(levels)
                if enough and rank >= _MIN_MAXIMA:
                    break
                points = contest.points[contest.patches[matches]]
                boxes.append(contest.boxes[index])
                labels.append(label)
                margins.append(2 * score / unit - 1)
                parts.append(Parts(entries[matches], points, correlations[matches], votes))
        return Hypotheses(
            np.reshape(boxes, (-1, 4)), np.array(labels, int), np.array(margins), parts.__getitem__
        )

    def levels(self, image: Image, min_size: float) -> Iterator[Level]:
        """The image's corners and their matches, at each scale that is searched."""
        step = SCALE_STEP if self.settings.scales else math.inf
        rim = SIDE // 2
        canvas, layout = build_pyramid(
            cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
            min_size,
            Sampling(OBJECT_SIZE, step, _STRIDE, rim),
        )
        for place, scale in zip(layout.places, layout.scales, strict=True):
            left, top, right, bottom = place
            grey = canvas[top - rim : bottom + rim, left - rim : right + rim]
            corners = find_corners(grey[rim:-rim, rim:-rim], self.settings.corners)
            matches = self.codebook.match(patches_at(grey, corners + rim))
            yield Level(scale, geometry.extents(place), corners + 0.5, matches)

    def space(self, level: Level, label: int) -> HoughSpace:
        """A level's votes for one label."""
        matches = level.matches
        if self.settings.vote_weights == "equal":
            matches = matches.sign()
        elif self.settings.vote_weights == "damped":
            counts, matches = np.diff(matches.indptr), matches.copy()
            matches.data /= np.sqrt(counts.repeat(counts))
        return HoughSpace(self.vote_kernels[label], level.points, matches, level.extent)

    def _contest(self, levels: Sequence[Level], label: int) -> Contest:
        boxes, boosts, supports = [], [], []
        for level in levels:
            space = self.space(level, label)
            room = _MAXIMA_IN_AN_OBJECT * level.extent.prod() / OBJECT_SIZE**2
            places = space.maxima(max(round(room), _MIN_MAXIMA), self.settings.mean_shift)
            found = geometry.from_centres(space.to_pixels(places), self.extents[label])
            inside = geometry.areas(geometry.clip(found, *level.extent)) / geometry.areas(found)
            boxes.append(found / np.tile(level.scale, 2))
            boosts.append(1 + (1 - inside) * self.settings.boosting)
            supports.append(space.support(places))
        matches = np.concatenate([np.diff(level.matches.indptr) for level in levels])
        each = np.arange(len(levels))
        return Contest(
            np.concatenate(boxes),
            each.repeat([len(found) for found in boxes]),
            np.concatenate(boosts),
            block_diag(supports, "csr"),
            np.arange(len(matches)).repeat(matches),
            np.concatenate([level.points / level.scale for level in levels]),
            each.repeat([len(level.points) for level in levels]),
        )

    @cached_property
    def vote_kernels(self) -> list[VoteKernels]:
        """Each label's votes, on the grid of its Hough space."""
        weights = np.ones(len(self.entries))
        if self.settings.vote_weights != "equal":
            weights /= np.bincount(self.entries)[self.entries]
        radius = hough.SHIFT_RADIUS if self.settings.mean_shift else hough.BINNED_RADIUS
        vote_kernels = []
        for label, extent in enumerate(self.extents):
            own = self.labels == label
            votes = self.entries[own], self.vectors[own], weights[own]
            vote_kernels.append(VoteKernels.of(*votes, self.entry_count, extent.max(), radius))
        return vote_kernels


@dataclass(frozen=True)
class PatchProbe(Probe):
    """What `inspect` shows of a `PatchVoter`."""

    voter: PatchVoter

    @property
    def part_size(self) -> float:
        return SIDE / OBJECT_SIZE

    def matches(self, image: Image, size: float) -> tuple[Array, Array]:
        level = next(self.voter.levels(image, size))
        return level.points / level.scale, level.matches.toarray()

    def entry_votes(self) -> Iterator[Array]:
        return (kernels.stamps for kernels in self.voter.vote_kernels)

    def vote_maps(self, image: Image, min_size: float, label: int, taken: Array) -> Iterator[Array]:
        kernels = self.voter.vote_kernels[label]
        for level in self.voter.levels(image, min_size):
            space = self.voter.space(level, label)
            free = np.flatnonzero(~geometry.within(level.points / level.scale, taken))
            votes = cv2.filter2D(space.votes(free), -1, hough.disc(kernels.radius))
            (left, top), (columns, rows) = space.margin, np.ceil(level.extent / kernels.cell)
            yield votes[top : top + int(rows), left : left + int(columns)]

    @property
    def starves(self) -> bool:
        return self.voter.settings.starving

    def portraits(self) -> Array:
        entries = self.voter.codebook.entries
        entries -= entries.min(axis=1, keepdims=True)
        entries *= 255 / (entries.max(axis=1, keepdims=True) + 1e-9)
        return entries.round().astype(np.uint8).reshape(-1, SIDE, SIDE, 1).repeat(3, axis=3)

    def counts(self, matches: Array) -> dict[str, Array]:
        vectors = np.bincount(self.voter.entries, minlength=self.voter.entry_count)
        return {"Patches": self.voter.codebook.members, "Vectors": vectors}


def above_largest_gap(margins: Array) -> int:
    """How many of the (n,) falling margins are objects, by the thesis's rule: always some."""
    gaps = -np.diff(margins[:GAP_RANKS])
    return int(gaps.argmax()) + 1 if len(gaps) else len(margins)
