"""Fitting a rough figure to the image's own colours and edges, by auto-context (Tu, 2008).

Each stage is a small network, where Tu's is boosted. No cue is a colour itself, only a likeness
within the frame: ten brown horses teach a white one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.features.resampling import stretched_crops
from ism_tracker.masks.top_down import GRID, MARGIN
from ism_tracker.types.arrays import Array, Image

SIDE = 80
"""Pixels on a side of a frame."""
_BINS, _CHROMA_GAIN = 16, 4
_SMOOTHING = np.exp(-np.square(np.arange(_BINS)[:, None] - np.arange(_BINS)), dtype=np.float32)
_NEAR, _NEIGHBOURS = (9, 25), 7
_DIFFUSIONS = 12
_ALIKE = 20.0
"""Cells by which a taught silhouette may differ from a figure and still have a say."""
_ROWS, _COLUMNS = np.indices((SIDE, SIDE), np.float32) / SIDE


def framed(image: Array, box: Array) -> Array:
    """(SIDE, SIDE, ...) the frame of a (4,) box."""
    return cv2.resize(stretched_crops(image, box[None], 2 * SIDE, MARGIN)[0], (SIDE, SIDE))


def coarse(figure: Array) -> Array:
    """(GRID^2,) float32 from a (SIDE, SIDE) figure."""
    return cv2.resize(cv2.blur(figure, (3, 3)), (GRID, GRID)).ravel()


class Cues:
    """What one frame's pixels say for and against a figure.

    Attributes:
        first_guess: (SIDE, SIDE) float32 probability of figure, from the votes alone.
    """

    def __init__(self, crop: Image, top_down: Array) -> None:
        """From a (SIDE, SIDE, 3) frame, and (maps, GRID, GRID) votes for its figure."""
        maps = [cv2.resize(each, (SIDE, SIDE)) for each in top_down]
        self.first_guess = np.clip(np.sum(maps, axis=0), 0, 1)
        odds = np.log((self.first_guess + 0.03) / (1.03 - self.first_guess))
        self._fixed = [*maps, odds, _ROWS, np.abs(_COLUMNS - 0.5), np.ones_like(odds)]
        colours = np.array(cv2.split(cv2.cvtColor(crop, cv2.COLOR_BGR2YCrCb)), np.float32)
        colours -= colours.mean(axis=(1, 2), keepdims=True)
        colours[1:] *= _CHROMA_GAIN
        self._planes = colours / (colours.std() + 2)
        # With the rows end to end, neighbours are 1 and SIDE apart.
        flat = self._planes.reshape(3, -1)
        steps = {gap: np.square(flat[:, gap:] - flat[:, :-gap]).sum(axis=0) for gap in (1, SIDE)}
        usual = float(steps[1].mean() + steps[SIDE].mean()) / 2 + 1e-3
        self._leaks = {gap: 0.24 / (1 + step / usual) ** 2 for gap, step in steps.items()}
        self._leaks[1][SIDE - 1 :: SIDE] = 0
        texture = np.pad(np.sqrt(steps[1][: -SIDE + 1] + steps[SIDE]), (0, SIDE))
        texture = np.log(cv2.blur(texture.reshape(SIDE, SIDE), (3, 3)) / usual**0.5 + 0.05)
        grey, red, blue, rough = (
            ((np.tanh(plane / 2) + 1) * (_BINS / 2 - 1e-3)).astype(int)
            for plane in (*self._planes, texture)
        )
        thirds = blue, rough, (_ROWS * _BINS).astype(int)
        self._bins = [(grey * _BINS + red) * _BINS + third for third in thirds]

    def given(self, figure: Array, silhouettes: Array) -> Array:
        """(cues, SIDE^2) float32, from the figure so far and (n, GRID^2) taught silhouettes."""
        inside, outside = figure**2, (1 - figure) ** 2
        odds = [_odds(bins, inside, outside) for bins in self._bins]
        soft, spread = cv2.blur(figure, (5, 5)), self._diffused(figure)
        around, square = np.pad(soft, _NEIGHBOURS), np.ones((_NEIGHBOURS,) * 2, np.uint8)
        cues = [
            figure,
            soft,
            *(cv2.blur(figure, extent) for extent in ((15, 15), (1, 13), (13, 1))),
            cv2.erode(figure, square),
            cv2.dilate(figure, square),
            *(
                around[row : row + SIDE, column : column + SIDE]
                for row, column in _NEIGHBOURS * np.array([[0, 1], [2, 1], [1, 0], [1, 2]])
            ),
            spread,
            self._diffused(self._diffused(spread)),
            *odds,
            self._diffused(np.tanh(odds[0] / 2)),
            *(self._nearness(inside, outside, width) for width in _NEAR),
            _likely_shape(figure, silhouettes),
            *self._fixed,
        ]
        return np.array(cues).reshape(len(cues), -1)

    def _nearness(self, inside: Array, outside: Array, width: int) -> Array:
        """From -1 to 1: whether a pixel is more like the figure or the ground close by."""
        distances = []
        for weights in (inside + 1e-3, outside + 1e-3):
            sums = np.array([cv2.blur(plane, (width, width)) for plane in self._planes * weights])
            means = sums / cv2.blur(weights, (width, width))
            distances.append(np.square(self._planes - means).sum(axis=0))
        return (distances[1] - distances[0]) / (distances[1] + distances[0] + 0.1)

    def _diffused(self, values: Array) -> Array:
        """Smoothed, but not across edges."""
        flat = values.flatten()
        for _ in range(_DIFFUSIONS):
            for gap, leak in self._leaks.items():
                flow = (flat[gap:] - flat[:-gap]) * leak
                flat[gap:] -= flow
                flat[:-gap] += flow
        return flat.reshape(SIDE, SIDE)


def _odds(bins: Array, inside: Array, outside: Array) -> Array:
    """Log odds of figure by each pixel's bin in a three-dimensional histogram."""
    counts = np.array(
        [np.bincount(bins.ravel(), each.ravel(), _BINS**3) for each in (inside, outside)],
        np.float32,
    )
    for _ in range(3):
        counts = (counts.reshape(2, -1, _BINS) @ _SMOOTHING).transpose(0, 2, 1)
    counts = counts.reshape(2, -1)
    fractions = counts / (counts.sum(axis=1, keepdims=True) + 1e-6) + 0.3 / _BINS**3
    return np.log(fractions[0] / fractions[1])[bins]


def _likely_shape(figure: Array, silhouettes: Array) -> Array:
    """The mean of the taught silhouettes that are most like a figure."""
    distances = np.einsum("ij,ij->i", silhouettes, silhouettes) - silhouettes @ (2 * coarse(figure))
    weights = np.exp((distances.min() - distances) / _ALIKE)
    return cv2.resize((weights / weights.sum() @ silhouettes).reshape(GRID, GRID), (SIDE, SIDE))


@dataclass(frozen=True, eq=False)
class RefinementStage:
    """A small network that weighs a pixel's cues, of which the last is 1.

    Attributes:
        hidden: (units, cues).
        output: (units,).
        direct: (cues,).
    """

    hidden: Array
    output: Array
    direct: Array

    def units(self, cues: Array) -> Array:
        """(units, n) for (cues, n)."""
        return np.maximum(self.hidden @ cues, 0)

    def probabilities(self, cues: Array, units: Array) -> Array:
        """(n,) probability of figure."""
        return (1 + np.tanh((self.output @ units + self.direct @ cues) / 2)) / 2

    def figure(self, cues: Array) -> Array:
        """(SIDE, SIDE) float32 probability of figure, from (cues, SIDE^2)."""
        return self.probabilities(cues, self.units(cues)).reshape(SIDE, SIDE)
