"""A mask for a hypothesis of any front end."""

from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.hypotheses import Parts
from ism_tracker.masks.bottom_up import Cues, RefinementStage, framed
from ism_tracker.masks.top_down import FigureVotes, PlacedParts, unframed, vote_density
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

FIGURE = 0.45
"""The probability from which a pixel is figure. IoU is best a little below one half."""


@dataclass(frozen=True, eq=False)
class Segmenter:
    """Tells one label's figure from the ground.

    Attributes:
        votes: what the parts say.
        silhouettes: (n, GRID^2) float32 taught figures.
        stages: each joins those with the image's own cues, given the figure so far.
    """

    votes: FigureVotes
    silhouettes: Array
    stages: tuple[RefinementStage, ...]

    def figure(self, parts: Parts, box: Array) -> Array:
        """(2, GRID, GRID) from the parts alone: the probability of figure, and vote density."""
        return np.stack([self._maps(parts, box).sum(axis=0).clip(0, 1), vote_density(parts, box)])

    def mask(self, image: Image, parts: Parts, box: Array) -> Array:
        """Bool over the `pixel_bounds` of a (4,) box, which may reach past the image's edge."""
        cues = Cues(framed(image, box), self._maps(parts, box))
        figure = cues.first_guess
        for each in self.stages:
            figure = each.figure(cues.given(figure, self.silhouettes))
        bounds = geometry.pixel_bounds(box, *image.shape[1::-1])
        return unframed(figure, box, bounds) > np.minimum(FIGURE, figure.max() / 2)

    def _maps(self, parts: Parts, box: Array) -> Array:
        return self.votes.maps(PlacedParts.of(parts, box, len(self.votes.stamps)))
