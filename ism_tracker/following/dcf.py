"""A correlation filter that answers 1 at the object's centre and 0 everywhere else.

It is the least-squares filter over all past windows, with a penalty that grows away from the
object and its colours. The windows are kept as one covariance between channels for each frequency,
so memory and time are fixed, and yet each background counts as it was, unblurred by averaging.
"""

import numpy as np
from scipy import fft

from ism_tracker.features.conjugate import conjugate_gradients
from ism_tracker.types.arrays import Array

PEAK_WIDTH = 0.1
"""Standard deviation of the wanted answer, in object sizes."""
RATE = 0.02
FIRST_WEIGHT = 10
"""The first window counts as so many, until the learning rate has fallen to `RATE`."""
ANCHOR = 0.1
"""Share of the first window in all later learning, as only its box is known to be right."""
BATCH = 4
"""The filter is solved anew once in so many windows."""
FIRST_STEPS, STEPS = 25, 4
PENALTY = 0.02
"""For each unit of a window's area. The next four are factors of it."""
AT_EDGE, MAX_PENALTY = 3.0, 35.0
OWN_COLOUR, FOREIGN_COLOUR = 0.5, 8.0
"""Without these, a still background in the box's corners holds it as the object moves off."""
SURELY_OWN = 0.7
_FINE = np.linspace(-0.6, 0.6, 25)


class PositionFilter:
    """Finds an object in square windows of channels.

    Args:
        channels: (channels, side, side) float32 first window, with the object in its middle.
        extent: (2,) width and height of the object in cells.
        chances: (side, side) how likely each cell is to be the object, by its colour.
    """

    def __init__(self, channels: Array, extent: Array, chances: Array) -> None:
        self._side = side = channels.shape[-1]
        ticks = np.arange(side) - (side - 1) / 2
        taper = np.cos(np.pi * ticks / side) ** 2
        self._taper = np.outer(taper, taper).astype(np.float32)
        self._down, self._across = fft.fftfreq(side), fft.rfftfreq(side)
        self._repeats = np.where((self._across == 0) | (self._across == 0.5), 1, 2).astype("f4")
        width = PEAK_WIDTH * np.sqrt(extent.prod())
        squares = self._down[:, None] ** 2 + self._across**2
        self._wanted = 2 * np.pi * width**2 * np.exp(-2 * (np.pi * width) ** 2 * squares)
        self._wanted = self._wanted.astype(np.float32)[..., None]

        # Answers are indexed by shift, so a map over the window must have its middle moved to 0.
        self._to_corner = self._phases(np.full(2, (side - 1) / 2))
        self._to_corner[side // 2] = self._to_corner[:, -1] = 0
        first = self.spectrum(channels)
        radii = (2 * ticks[:, None] / extent[1]) ** 2 + (2 * ticks / extent[0]) ** 2
        foreign = np.maximum(1 - chances / SURELY_OWN, 0) ** 2
        penalty = (1 + (AT_EDGE - 1) * radii**2) * (OWN_COLOUR + FOREIGN_COLOUR * foreign)
        penalty = np.minimum(penalty, MAX_PENALTY) * PENALTY * (self._taper**2).sum()
        self._penalty = penalty.astype(np.float32)[..., None]
        self._first = first
        self._covariance = first[..., None] * first[..., None, :].conj()
        self._mean = first.copy()
        self._waiting: list[Array] = []
        self._learned = 0
        self._filter = np.zeros_like(first)
        self._solve(FIRST_STEPS)

    def spectrum(self, channels: Array) -> Array:
        """(side, side / 2 + 1, channels) complex64 form of a window, for `find` and `learn`."""
        return np.ascontiguousarray(fft.rfft2(channels * self._taper).transpose(1, 2, 0))

    def find(self, spectrum: Array, prior: Array) -> tuple[Array, float]:
        """The object's (2,) x and y in cells from the window's middle, and the answer there.

        `prior` is a (side, side) map that is added to the answers while the place is chosen.
        """
        answer = np.einsum("ijk,ijk->ij", spectrum, self._filter.conj())
        merged = answer + fft.rfft2(prior) * self._to_corner
        coarse = fft.irfft2(merged)
        peak = np.array(np.unravel_index(coarse.argmax(), coarse.shape))
        row, column = (peak + self._side // 2) % self._side - self._side // 2
        down = np.exp(2j * np.pi * np.outer(row + _FINE, self._down))
        across = np.exp(2j * np.pi * np.outer(self._across, column + _FINE))
        fine = (down @ (merged * self._repeats) @ across).real
        fine_row, fine_column = np.unravel_index(fine.argmax(), fine.shape)
        strength = (
            down[fine_row] @ (answer * self._repeats) @ across[:, fine_column]
        ).real / self._side**2
        return np.array([column + _FINE[fine_column], row + _FINE[fine_row]]), float(strength)

    def scan(self, channels: Array) -> Array:
        """(2,) x and y in cells from the middle of a larger square where it answers most."""
        side = channels.shape[-1]
        weights = fft.irfft2(self._filter, axes=(0, 1)).transpose(2, 0, 1)
        answer = fft.irfft2((fft.rfft2(channels) * fft.rfft2(weights, (side, side)).conj()).sum(0))
        row, column = np.unravel_index(answer.argmax(), answer.shape)
        return (np.array([column, row]) + self._side / 2) % side - side / 2

    def learn(self, spectrum: Array, offset: Array) -> None:
        """Add a window whose object lies at the (2,) offset that `find` gave."""
        self._waiting.append(spectrum * self._phases(offset)[..., None])
        self._learned += 1
        if len(self._waiting) < BATCH and self._learned > BATCH:
            return
        count = len(self._waiting)
        share = count * max(RATE, 1 / (self._learned + FIRST_WEIGHT))
        weights = np.array([share * (1 - ANCHOR) / count] * count + [share * ANCHOR], np.float32)
        windows = np.stack([*self._waiting, self._first], axis=-1)
        self._waiting = []
        weighted = windows * weights
        self._covariance *= 1 - share
        self._covariance += weighted @ windows.conj().swapaxes(-1, -2)
        self._mean = (1 - share) * self._mean + np.einsum("ijkn->ijk", weighted)
        self._solve(STEPS)

    def _phases(self, offset: Array) -> Array:
        """What moves the content at a (2,) offset in a spectrum's window to no offset."""
        down, across = (
            np.exp(2j * np.pi * self._down * offset[1]),
            np.exp(2j * np.pi * self._across * offset[0]),
        )
        return np.outer(down, across).astype(np.complex64)

    def _solve(self, steps: int) -> None:
        diagonal = np.einsum("ijkk->ijk", self._covariance).real
        scaling = 1 / (diagonal + self._penalty.mean())
        self._filter = conjugate_gradients(
            self._normal, self._mean * self._wanted, self._filter, steps, 1e-12, scaling, self._dot
        )

    def _normal(self, weights: Array) -> Array:
        penalised = fft.rfft2(fft.irfft2(weights, axes=(0, 1)) * self._penalty, axes=(0, 1))
        return (self._covariance @ weights[..., None])[..., 0] + penalised

    def _dot(self, first: Array, second: Array) -> float:
        return float(np.vdot(first * self._repeats[:, None], second).real)
