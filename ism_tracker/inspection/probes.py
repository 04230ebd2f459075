"""What a report asks of a front end, and how each answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from ism_tracker.baselines.clark2005.codebook import OBJECT_SIZE, SIDE
from ism_tracker.baselines.clark2005.hough import disc
from ism_tracker.baselines.clark2005.voter import PatchVoter
from ism_tracker.detection.dense_voter import LearnedVoter
from ism_tracker.detection.feature_pyramid import Survey
from ism_tracker.detection.hypotheses import Voter
from ism_tracker.detection.voting import View
from ism_tracker.types.arrays import Array, Image


class Probe(Protocol):
    """One front end's inner workings."""

    @property
    def part_size(self) -> float:
        """The side of what one part sees, as a share of an object's size."""

    def matches(self, image: Image, size: float) -> tuple[Array, Array]:
        """The (n, 2) parts of an image at the scale for one size, and (n, entries) activations."""

    def entry_votes(self) -> Iterator[Array]:
        """For each shape, (entries, rows, columns) votes around a part in the middle."""

    def vote_maps(self, image: Image, min_size: float, label: int, taken: Array) -> Iterator[Array]:
        """A map of the image for each scale, without the support of parts in the (n, 4) boxes."""


def probe_of(voter: Voter) -> Probe:
    """The probe for a voter's front end."""
    if isinstance(voter, PatchVoter):
        return _PatchProbe(voter)
    assert isinstance(voter, LearnedVoter)
    return _DenseProbe(voter)


def within(points: Array, boxes: Array) -> Array:
    """(n,) bool: which of (n, 2) points lie in any of (m, 4) boxes."""
    inside = (points[:, None] > boxes[:, :2]) & (points[:, None] < boxes[:, 2:])
    return np.count_nonzero(np.all(inside, axis=2), axis=1) > 0


@dataclass(frozen=True)
class _PatchProbe:
    voter: PatchVoter

    @property
    def part_size(self) -> float:
        return SIDE / OBJECT_SIZE

    def matches(self, image: Image, size: float) -> tuple[Array, Array]:
        level = next(self.voter.levels(image, size))
        return level.points / level.scale, level.matches.toarray()

    def entry_votes(self) -> Iterator[Array]:
        return (ballot.stamps for ballot in self.voter.ballots)

    def vote_maps(self, image: Image, min_size: float, label: int, taken: Array) -> Iterator[Array]:
        ballot = self.voter.ballots[label]
        for level in self.voter.levels(image, min_size):
            space = self.voter.space(level, label)
            free = np.flatnonzero(~within(level.points / level.scale, taken))
            votes = cv2.filter2D(space.votes(free), -1, disc(ballot.radius))
            (left, top), (columns, rows) = space.margin, np.ceil(level.extent / ballot.cell)
            yield votes[top : top + int(rows), left : left + int(columns)]


@dataclass(frozen=True)
class _DenseProbe:
    voter: LearnedVoter

    @property
    def part_size(self) -> float:
        sampling = self.voter.codebook.sampling
        return min(3 * sampling.stride / sampling.size, 0.5)

    def matches(self, image: Image, size: float) -> tuple[Array, Array]:
        survey = Survey.of(image, size, self.voter.codebook)
        points, cells = self._level(survey, 0)
        entries, strengths = survey.codebook.activations(cells.reshape(-1, *cells.shape[2:]))
        activations = np.zeros((len(points), self.voter.entry_count), np.float32)
        np.put_along_axis(activations, entries.astype(int), strengths, axis=1)
        return points, activations

    def entry_votes(self) -> Iterator[Array]:
        for view in self.voter.proposer.views:
            yield _over_window(view, view.cell_votes)[:, ::-1, ::-1]

    def vote_maps(self, image: Image, min_size: float, label: int, taken: Array) -> Iterator[Array]:
        survey = Survey.of(image, min_size, self.voter.codebook)
        for level in range(len(survey.layout.places)):
            points, cells = self._level(survey, level)
            hidden = within(points, taken).reshape(cells.shape[:2])
            flat = cells.reshape(-1, *cells.shape[2:])
            for view in self.voter.proposer.views:
                if view.label == label:
                    cast = survey.codebook.cast(flat, view.votes[..., None])
                    planes = np.reshape(list(cast), (-1, *hidden.shape))
                    planes = np.where(hidden, np.minimum(planes, 0), planes)
                    tents = _over_window(view, view.window.shares)
                    votes = [
                        cv2.filter2D(plane, -1, tent, borderType=cv2.BORDER_REPLICATE)
                        for plane, tent in zip(planes, tents, strict=True)
                    ]
                    # Learned votes come to -1 where there is nothing.
                    yield np.maximum(np.sum(votes, axis=0) + np.float32(view.bias + 1), 0)

    @staticmethod
    def _level(survey: Survey, level: int) -> tuple[Array, Array]:
        """The (n, 2) image points of one level's cells, and those (rows, columns, ...) cells."""
        stride = survey.codebook.sampling.stride
        left, top, right, bottom = survey.layout.places[level] // stride
        places = np.mgrid[top:bottom, left:right].reshape(2, -1)[::-1].T
        points = survey.layout.to_image((places + 0.5) * stride, level)
        return points, survey.cells[top:bottom, left:right]


def _over_window(view: View, values: Array) -> Array:
    """(n, rows, columns) from (cells, n) values for the cells of a view's window."""
    return values.T.reshape(-1, *(2 * reach + 1 for reach in view.window.reach))
