"""One image at every scale, matched against a dense codebook."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.box_regression import with_shape
from ism_tracker.detection.hypotheses import Parts
from ism_tracker.detection.nms import find_peaks, nms, pairwise
from ism_tracker.detection.voting import Component, VoteTable
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.features.pyramid import Layout, build_pyramid
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

_MAX_REPEATS = 4


@dataclass(frozen=True)
class VotingParameters:
    """From vote maps to scored boxes.

    Set by hand, on pictures held out of the training splits; none was searched for.
    `benchmarks.detection_ablation` switches off the level bonus, the second regression step and
    box voting.
    """

    likely: float = 0.0
    """Peaks above this are verified however many there are."""
    peak_iou: float = 0.6
    """From this, two peaks would be refined to the same box."""
    level_bonus: float = 0.25
    """Added to a peak's rank for each unit of log scale."""
    second_step: float = 0.7
    """How much of a second box regression is applied."""
    box_voting_iou: float = 0.5
    box_voting_gain: float = 3.0
    """Log weight for each unit of margin."""


VOTING = VotingParameters()


@dataclass(frozen=True, eq=False)
class Peaks:
    """Maxima of votes.

    Attributes:
        places: (n, 2) column and row of the cell.
        components: (n,) which component's votes peaked.
        heights: (n,) their sum.
        levels: (n,) of the pyramid.
        boxes: (n, 4) the component's box around the cell, on the canvas.
    """

    places: Array
    components: Array
    heights: Array
    levels: Array
    boxes: Array

    def __len__(self) -> int:
        return len(self.heights)

    def __getitem__(self, chosen: Array) -> "Peaks":
        return Peaks(*(column[chosen] for column in vars(self).values()))


@dataclass(frozen=True, eq=False)
class FeaturePyramid:
    """An image's pyramid, and the codebook's `cells` on its canvas."""

    codebook: DenseCodebook
    canvas: Image
    layout: Layout
    cells: Array

    @classmethod
    def of(cls, image: Image, min_size: float, codebook: DenseCodebook) -> "FeaturePyramid":
        """Survey an image for objects from `min_size` pixels up."""
        canvas, layout = build_pyramid(image, min_size, codebook.sampling)
        return cls(codebook, canvas, layout, codebook.encode(canvas))

    def vote_maps(self, table: VoteTable) -> Iterator[Array]:
        """For each component, (rows, columns) float32 votes for its centre at each cell."""
        return table.maps(self.codebook, self.cells)

    def peaks_at(self, places: Array, heights: Array, components: Array, extents: Array) -> Peaks:
        """Peaks of (n,) components at (n, 2) places, with boxes of (n, 2) or (2,) extents."""
        boxes = geometry.from_centres((places + 0.5) * self.codebook.sampling.stride, extents)
        return Peaks(
            places, components, heights, self.layout.owners[places[:, 1], places[:, 0]], boxes
        )

    def peaks(self, table: VoteTable, floor: float, usual: int, most: int) -> Peaks:
        """The strongest maxima of all the components' votes, without near repeats.

        After the `usual` number come those that are likely objects, up to `most` in all.
        """
        inside = self.layout.owners >= 0
        found = [find_peaks(votes, floor, inside, 2 * most) for votes in self.vote_maps(table)]
        components = np.repeat(np.arange(len(found)), [len(heights) for _, heights in found])
        places, heights = map(np.concatenate, zip(*found, strict=True))
        # Fine levels have far more places than coarse ones, and would crowd them out by chance.
        levels = self.layout.owners[places[:, 1], places[:, 0]]
        ranks = heights + VOTING.level_bonus * np.minimum(
            levels * np.log(self.codebook.sampling.step), 1.5
        )
        # Comparing all with all is costly, so those that cannot be needed are left out first.
        needed = max(_MAX_REPEATS * usual, np.count_nonzero(ranks > VOTING.likely))
        best = np.argsort(-ranks, kind="stable")[: min(needed, 2 * most)]
        peaks = self.peaks_at(
            places[best], heights[best], components[best], table.extents[components[best]]
        )
        boxes = self.layout.to_image(peaks.boxes, peaks.levels).astype(np.float32)
        same = pairwise(lambda rows: geometry.iou(boxes[rows], boxes) > VOTING.peak_iou, len(boxes))
        kept = nms(same, ranks[best])[:most]
        return peaks[kept[(np.arange(len(kept)) < usual) | (peaks.heights[kept] > VOTING.likely)]]

    def describe(self, boxes: Array) -> Array:
        """(n, length) float32 for (n, 4) canvas boxes."""
        return with_shape(self.codebook.describe(self.canvas, self.cells, boxes), boxes)

    def parts(self, component: Component, place: Array, level: int) -> Parts:
        """What each cell around a (2,) column and row gives to a centre there."""
        window = component.window
        entries, activations = self.codebook.activations(window.gather(self.cells, place[None])[0])
        votes = component.cell_votes[np.arange(len(entries))[:, None], entries] * activations
        points = (place + window.offsets + 0.5) * self.codebook.sampling.stride
        points = self.layout.to_image(points, level).repeat(entries.shape[1], axis=0)
        return Parts(entries.ravel(), points, activations.ravel(), votes.ravel())
