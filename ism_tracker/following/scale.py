"""One-dimensional correlation filters, each of which measures one way that a pose can change."""

import numpy as np
from scipy import fft

from ism_tracker.following.channels import CELL, gradient_channels
from ism_tracker.following.window import Window
from ism_tracker.types.arrays import Array

SIDE = 32
CONTEXT = 0.1
"""Added to the logarithms of width and height, so that a patch holds the object's outline."""
RATE = 0.025
ANCHOR = 0.2
"""Share of the first view in the template, which keeps small errors from adding up."""
PEAK_WIDTH = 0.9
RIDGE = 1e-3

_LINE = np.sin(np.pi * (np.arange(SIDE // CELL) + 0.5) / (SIDE // CELL))
_MIDDLE = np.outer(_LINE, _LINE).ravel()


class ShapeFilter:
    """Compares the object at a row of poses with how it looked along that row before.

    This is the scale filter of Danelljan et al., with cells weighted by how steady they have been:
    else a background that streams past, as from a moving car, is taken for growth.

    Args:
        step: (6,) difference between neighbouring poses.
        count: poses in the row; odd.
        least: the correlation under which a pose is left as it is.
    """

    def __init__(
        self, window: Window, pose: Array, step: Array, count: int, least: float = 0.0
    ) -> None:
        self._step, self._least = step, least
        self._ticks = np.arange(count) - count // 2
        self._frequencies = fft.rfftfreq(count)
        self._shifts = np.linspace(-count / 3, count / 3, 20 * count + 1)
        self._wanted = np.exp(-2 * (np.pi * PEAK_WIDTH * self._frequencies) ** 2)
        self._inverse = np.exp(2j * np.pi * np.outer(self._shifts, self._frequencies))
        self._first = self._mean = self._spectrum(self._row(window, pose), 0.0)
        self._energy = _energy(self._first)

    def refine(self, window: Window, pose: Array) -> Array:
        """Correct a pose along the row, and learn the object as it looks there."""
        row = self._row(window, pose)
        shift = self._shift(self._spectrum(row, 0.0))
        spectrum = self._spectrum(row, shift)
        self._mean = self._mean + RATE * (spectrum - self._mean)
        self._energy += RATE * (_energy(spectrum) - self._energy)
        return pose + shift * self._step

    def _row(self, window: Window, pose: Array) -> Array:
        """(count, features) of the patches along the row."""
        row = pose + self._ticks[:, None] * self._step + (0, 0, CONTEXT, CONTEXT, 0, 0)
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
        template = self._mean + ANCHOR * (self._first - self._mean)
        steady = _energy(template)
        weights = _MIDDLE * steady.sum(axis=0) / (self._energy.sum(axis=0) + 1e-6)
        energy = self._energy @ weights
        gains = self._wanted / (energy + RIDGE * energy.mean() + 1e-9)
        products = np.einsum("fck,fck->fc", spectrum, template.conj()) @ weights
        answers = (self._inverse @ (gains * products)).real
        perfect = np.sqrt((gains @ steady @ weights) * (gains @ _energy(spectrum) @ weights))
        if answers.max() <= self._least * perfect + 1e-3:
            return 0.0
        return float(self._shifts[answers.argmax()])


def _energy(spectrum: Array) -> Array:
    """(frequencies, cells)."""
    parts = spectrum.view(np.float32)
    return np.einsum("fck,fck->fc", parts, parts)
