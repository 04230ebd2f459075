"""The default recogniser: a kernel machine over a model's own codebook entries."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ism_tracker.detection.verification import Gaussian
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.features.pyramid import shrink
from ism_tracker.features.resampling import tent_pooling
from ism_tracker.recognition.answers import Confidence
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.training.augment import greyed
from ism_tracker.types.arrays import Array, Image

SIDES = {"edges": 96, "deep": 128}
"""Pixels of the square to which a crop is stretched, with its frame."""
FRAME = 3 / 32
GRID = 3
_FRAME_GREY = 114


def describe(codebook: DenseCodebook, crops: Sequence[Image]) -> list[Array]:
    """Four (n, length) float32 parts: entries anywhere, entries by region, appearance and shape.

    Only what lies in a crop counts, so a tight crop and a box in a scene look the same.
    """
    side = SIDES[codebook.name]
    frame = round(FRAME * side)
    tiles = np.full((len(crops), side, side, 3), _FRAME_GREY, np.uint8)
    for tile, crop in zip(tiles, crops, strict=True):
        tile[frame:-frame, frame:-frame] = shrink(crop, side - 2 * frame, side - 2 * frame)
    canvas = tiles.reshape(-1, side, 3)
    cells = codebook.encode(canvas)
    regions = _pooled_entries(codebook, cells, len(crops))
    tops = np.outer(np.arange(len(crops)) * side, (0, 1, 0, 1))
    boxes = tops + np.array([frame, frame, side - frame, side - frame], float)
    return [
        np.sqrt(regions.mean(axis=1)),
        np.sqrt(regions).reshape(len(crops), -1),
        codebook.describe(canvas, cells, boxes),
        np.log([[crop.shape[1] / crop.shape[0]] for crop in crops], dtype=np.float32),
    ]


def _pooled_entries(codebook: DenseCodebook, cells: Array, count: int) -> Array:
    """(count, regions, entries) mean activation, from the cells of a strip of square tiles."""
    entries, activations = codebook.activations(cells.reshape(-1, *cells.shape[2:]))
    dense = np.zeros((len(entries), codebook.size), np.float32)
    np.put_along_axis(dense, entries.astype(np.intp), activations, axis=1)
    return tent_pooling(cells.shape[1], GRID).T @ dense.reshape(count, -1, codebook.size)


@dataclass(frozen=True, eq=False)
class Embedding:
    """Shortens descriptions.

    Attributes:
        mean, gains: (length,) which centre each number and balance the parts.
        axes: (length, dimensions) float16 principal axes.
    """

    mean: Array
    gains: Array
    axes: Array

    @cached_property
    def _axes(self) -> Array:
        return self.axes.astype(np.float32)

    def points(self, descriptions: Array) -> Array:
        """(n, dimensions + 1). The last is what the axes miss: much, of a strange thing."""
        centred = (descriptions - self.mean) * self.gains
        points = centred @ self._axes
        missed = np.einsum("ij,ij->i", centred, centred) - (points**2).sum(axis=1)
        return np.column_stack([points, np.sqrt(np.maximum(missed, 0))])


def margins_of(similarities: Array, coefficients: Array, is_example: Array) -> tuple[Array, Array]:
    """(n, labels) margins and (n,) familiarity, from the (n, views) kernel.

    Margins stay high on the way from the examples to things that no view resembles, so the nearest
    example has a say too.
    """
    margins = similarities @ coefficients
    nearest = similarities[:, is_example].max(axis=1, initial=0)
    return margins, margins.sum(axis=1) * np.sqrt(nearest)


@dataclass(frozen=True, eq=False)
class EntryClassifier:
    """A `Classifier` whose margins are about 1 for the right label and 0 for the others.

    Attributes:
        codebook: None in a model file, where it is the detector's own.
        embedding: from descriptions to points.
        support: (views, dimensions) float16 points of what it was taught.
        is_example: (views,) False for the strangers.
        coefficients: (views, labels).
        wholeness: (views,) the coefficients that tell one whole object from all else.
        confidence: from margins to chances.
        grey: whether it was taught without colour, so that it must not be shown any.
    """

    codebook: DenseCodebook | None
    embedding: Embedding
    support: Array
    is_example: Array
    coefficients: Array
    wholeness: Array
    confidence: Confidence
    grey: bool

    @cached_property
    def _kernel(self) -> Gaussian:
        # It has no constant, so what is far from all examples gets no label.
        return Gaussian(self.support)

    def judge(self, crops: Sequence[Image], settings: RecognizerSettings) -> tuple[Array, Array]:
        assert self.codebook is not None
        parts = describe(self.codebook, list(map(greyed, crops)) if self.grey else crops)
        similarities = self._kernel(self.embedding.points(np.hstack(parts)))
        margins, familiarity = margins_of(similarities, self.coefficients, self.is_example)
        return self.confidence.chances(margins, familiarity), similarities @ self.wholeness
