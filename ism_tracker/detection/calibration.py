"""From a front end's margins to probabilities: Platt scaling (1999), with a prior on size."""

from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.hypotheses import Hypotheses
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array

SIZE_PRIOR = 0.3
_SMALLEST_FRACTION = 0.3


@dataclass(frozen=True, eq=False)
class Calibration:
    """A logistic curve for each label.

    Attributes:
        usual_sizes: (labels,) pixels.
        thresholds: (labels,) the strength that scores one half.
        slopes: (labels,) log odds for each unit of strength.
    """

    usual_sizes: Array
    thresholds: Array
    slopes: Array

    def strengths(self, hypotheses: Hypotheses, zoom: float = 1.0) -> Array:
        """(n,) margins, lowered for small boxes, of which an image has far more to go wrong.

        `zoom` is the scale of the searched image against that of the user's pictures.
        """
        fractions = geometry.sizes(hypotheses.boxes) / zoom / self.usual_sizes[hypotheses.labels]
        return hypotheses.margins + SIZE_PRIOR * np.log(fractions.clip(_SMALLEST_FRACTION, 1))

    def scores(self, strengths: Array, labels: Array) -> Array:
        """(n,) from 0 to 1."""
        odds = self.slopes[labels] * (strengths - self.thresholds[labels])
        return (1 + np.tanh(odds / 2)) / 2
