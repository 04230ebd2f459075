"""One-dimensional correlation filters, each of which measures one way that a pose can change."""

import numpy as np
from scipy import fft

from ism_tracker.following.window import CELL, SearchWindow, gradient_channels
from ism_tracker.types.arrays import Array


class ScaleParameters:
    """Tuned by hand on the six single-object videos and on half of the MOTChallenge people."""

    context = 0.1  # added to the logarithms of width and height, so that a patch holds the outline
    rate = 0.025
    # weight of the first view in the template, which keeps small errors from adding up
    anchor = 0.2
    peak_width = 0.9
    ridge = 1e-3


PARAMS = ScaleParameters()


SIDE = 32

_LINE = np.sin(np.pi * (np.arange(SIDE // CELL) + 0.5) / (SIDE // CELL))
_MIDDLE = np.outer(_LINE, _LINE).ravel()


class ScaleFilter:
    """Compares the object at a row of poses with how it looked along that row before.

    This is the scale filter of DSST (Danelljan et al., 2014). Departures: it serves for the angle
    too, and cells are weighted by how steady they have been. Else a background that streams past,
    as from a moving car, is taken for growth.

    Args:
        step: (6,) difference between neighbouring poses.
        count: poses in the row; odd.
        min_correlation: the correlation under which a pose is left as it is.
    """

    def __init__(
        self,
        window: SearchWindow,
        pose: Array,
        step: Array,
        count: int,
        min_correlation: float = 0.0,
    ) -> None:
        self._step, self._min_correlation = step, min_correlation
        self._ticks = np.arange(count) - count // 2
        self._frequencies = fft.rfftfreq(count)
        self._shifts = np.linspace(-count / 3, count / 3, 20 * count + 1)
        self._wanted = np.exp(-2 * (np.pi * PARAMS.peak_width * self._frequencies) ** 2)
        self._inverse = np.exp(2j * np.pi * np.outer(self._shifts, self._frequencies))
        self._first = self._mean = self._spectrum(self._row(window, pose), 0.0)
        self._energy = _energy(self._first)

    def refine(self, window: SearchWindow, pose: Array) -> Array:
        """Correct a pose along the row, and learn the object as it looks there."""
        row = self._row(window, pose)
        shift = self._shift(self._spectrum(row, 0.0))
        spectrum = self._spectrum(row, shift)
        self._mean = self._mean + PARAMS.rate * (spectrum - self._mean)
        self._energy += PARAMS.rate * (_energy(spectrum) - self._energy)
        return pose + shift * self._step

    def _row(self, window: SearchWindow, pose: Array) -> Array:
        """(count, features) of the patches along the row."""
        row = (
            pose + self._ticks[:, None] * self._step + (0, 0, PARAMS.context, PARAMS.context, 0, 0)
        )
        patches = window.patches(window.grey, row, SIDE)
        return gradient_channels(patches.reshape(-1, SIDE)).reshape(len(row), -1)

    def _spectrum(self, row: Array, shift: float) -> Array:
        """(frequencies, cells, channels) of a row, tapered about `shift` steps from its middle."""
        ticks = self._ticks - shift
        taper = np.cos(np.pi * np.clip(ticks / len(ticks), -0.5, 0.5)) ** 2
        waves = np.exp(-2j * np.pi * np.outer(self._frequencies, ticks)) * taper
        # What is the same all along the row says nothing, and would pull towards no change.
        waves -= np.outer(waves.sum(axis=1), taper / taper.sum())
        return (waves.astype(np.complex64) @ row).reshape(len(waves), len(_MIDDLE), -1)

    def _shift(self, spectrum: Array) -> float:
        """By how many steps the pose has changed."""
        template = self._mean + PARAMS.anchor * (self._first - self._mean)
        steady = _energy(template)
        weights = _MIDDLE * steady.sum(axis=0) / (self._energy.sum(axis=0) + 1e-6)
        energy = self._energy @ weights
        gains = self._wanted / (energy + PARAMS.ridge * energy.mean() + 1e-9)
        products = np.einsum("fck,fck->fc", spectrum, template.conj()) @ weights
        responses = (self._inverse @ (gains * products)).real
        perfect = np.sqrt((gains @ steady @ weights) * (gains @ _energy(spectrum) @ weights))
        if responses.max() <= self._min_correlation * perfect + 1e-3:
            return 0.0
        return float(self._shifts[responses.argmax()])


def _energy(spectrum: Array) -> Array:
    """(frequencies, cells)."""
    parts = spectrum.view(np.float32)
    return np.einsum("fck,fck->fc", parts, parts)
