"""What `inspect` shows of the inner workings of `edges` and of `deep`."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.detection.deep_voter import DeepVoter
from ism_tracker.detection.dense_voter import DenseVoter
from ism_tracker.detection.feature_pyramid import FeaturePyramid
from ism_tracker.detection.hypotheses import Probe
from ism_tracker.detection.voting import Component
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image


@dataclass(frozen=True)
class DenseProbe(Probe):
    """The `Probe` of `edges`, and of any other dense codebook."""

    voter: DenseVoter

    @property
    def part_size(self) -> float:
        sampling = self.voter.codebook.sampling
        return min(3 * sampling.stride / sampling.size, 0.5)

    def matches(self, image: Image, size: float) -> tuple[Array, Array]:
        pyramid = FeaturePyramid.of(image, size, self.voter.codebook)
        points, cells = self._level(pyramid, 0)
        return points, pyramid.codebook.dense_activations(cells)

    def entry_votes(self) -> Iterator[Array]:
        for component in self.voter.proposer.components:
            yield _over_window(component, component.cell_votes)[:, ::-1, ::-1]

    def vote_maps(self, image: Image, min_size: float, label: int, taken: Array) -> Iterator[Array]:
        pyramid = FeaturePyramid.of(image, min_size, self.voter.codebook)
        for level in range(len(pyramid.layout.places)):
            points, cells = self._level(pyramid, level)
            hidden = geometry.within(points, taken).reshape(cells.shape[:2])
            flat = cells.reshape(-1, *cells.shape[2:])
            for component in self.voter.proposer.components:
                if component.label == label:
                    cast = pyramid.codebook.cast(flat, component.votes[..., None])
                    planes = np.reshape(list(cast), (-1, *hidden.shape))
                    planes = np.where(hidden, np.minimum(planes, 0), planes)
                    tents = _over_window(component, component.window.weights)
                    votes = [
                        cv2.filter2D(plane, -1, tent, borderType=cv2.BORDER_REPLICATE)
                        for plane, tent in zip(planes, tents, strict=True)
                    ]
                    # Learned votes come to -1 where there is nothing.
                    yield np.maximum(np.sum(votes, axis=0) + np.float32(component.bias + 1), 0)

    @staticmethod
    def _level(pyramid: FeaturePyramid, level: int) -> tuple[Array, Array]:
        """The (n, 2) image points of one level's cells, and those (rows, columns, ...) cells."""
        stride = pyramid.codebook.sampling.stride
        left, top, right, bottom = pyramid.layout.places[level] // stride
        places = np.mgrid[top:bottom, left:right].reshape(2, -1)[::-1].T
        points = pyramid.layout.to_image((places + 0.5) * stride, level)
        return points, pyramid.cells[top:bottom, left:right]


def _over_window(component: Component, values: Array) -> Array:
    """(n, rows, columns) from (cells, n) values for the cells of a component's window."""
    return values.T.reshape(-1, *(2 * reach + 1 for reach in component.window.reach))


@dataclass(frozen=True)
class DeepProbe(Probe):
    """An entry is a channel of the head's last layer, and votes at its own cell."""

    voter: DeepVoter

    @property
    def part_size(self) -> float:
        return 0.5

    def matches(self, image: Image, size: float) -> tuple[Array, Array]:
        votes = next(self.voter.proposer.vote_maps(image, size / 3))
        return votes.points.reshape(-1, 2), votes.entries.reshape(-1, self.voter.entry_count)

    def entry_votes(self) -> Iterator[Array]:
        yield np.pad(self.voter.proposer.entry_votes[:, None, None], ((0, 0), (1, 1), (1, 1)))

    def vote_maps(self, image: Image, min_size: float, label: int, taken: Array) -> Iterator[Array]:
        for votes in self.voter.proposer.vote_maps(image, min_size):
            own = votes.strengths * votes.labels[..., label]
            hidden = geometry.within(votes.points.reshape(-1, 2), taken).reshape(own.shape)
            yield np.where(hidden, 0, own).astype(np.float32)
