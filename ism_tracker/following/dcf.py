"""A spatially regularised discriminative correlation filter (SRDCF; Danelljan et al., 2015).

It is the least-squares filter over all past windows, with a penalty that grows away from the
object. Departures: the penalty also grows away from the object's colours, like the reliability map
of CSR-DCF (Lukezic et al., 2017), and it is solved by conjugate gradients in every few frames. The
windows are kept as one covariance between channels for each frequency, so memory and time are
fixed, and yet each background counts as it was, unblurred by averaging.
"""

import numpy as np
from scipy import fft

from ism_tracker.features.conjugate import conjugate_gradients
from ism_tracker.types.arrays import Array


class DcfParameters:
    """Tuned by hand on the six single-object videos and on half of the MOTChallenge people."""

    peak_width = 0.1  # standard deviation of the wanted response, in object sizes
    rate = 0.02
    # the first window counts as so many, until the learning rate has fallen to `rate`
    first_weight = 10
    # weight of the first window in all later learning, as only its box is known to be right
    anchor = 0.1
    batch = 4  # the filter is solved anew once in so many windows
    first_steps, steps = 25, 4
    penalty = 0.02  # for each unit of a window's area; the next four are factors of it
    at_edge, max_penalty = 3.0, 35.0
    # Without these, a still background in the box's corners holds it as the object moves off.
    own_colour, foreign_colour = 0.5, 8.0
    surely_own = 0.7


PARAMS = DcfParameters()


_FINE = np.linspace(-0.6, 0.6, 25)


class SpatialDcf:
    """Finds an object in square windows of channels.

    Args:
        channels: (channels, side, side) float32 first window, with the object in its middle.
        extent: (2,) width and height of the object in cells.
        probabilities: (side, side) how likely each cell is to be the object, by its colour.
    """

    def __init__(self, channels: Array, extent: Array, probabilities: Array) -> None:
        self._side = side = channels.shape[-1]
        ticks = np.arange(side) - (side - 1) / 2
        taper = np.cos(np.pi * ticks / side) ** 2
        self._taper = np.outer(taper, taper).astype(np.float32)
        self._down, self._across = fft.fftfreq(side), fft.rfftfreq(side)
        self._repeats = np.where((self._across == 0) | (self._across == 0.5), 1, 2).astype("f4")
        width = PARAMS.peak_width * np.sqrt(extent.prod())
        squares = self._down[:, None] ** 2 + self._across**2
        self._wanted = 2 * np.pi * width**2 * np.exp(-2 * (np.pi * width) ** 2 * squares)
        self._wanted = self._wanted.astype(np.float32)[..., None]

        # Responses are indexed by shift, so a map over the window must have its middle moved to 0.
        self._to_corner = self._phases(np.full(2, (side - 1) / 2))
        self._to_corner[side // 2] = self._to_corner[:, -1] = 0
        first = self.spectrum(channels)
        radii = (2 * ticks[:, None] / extent[1]) ** 2 + (2 * ticks / extent[0]) ** 2
        foreign = np.maximum(1 - probabilities / PARAMS.surely_own, 0) ** 2
        penalty = (1 + (PARAMS.at_edge - 1) * radii**2) * (
            PARAMS.own_colour + PARAMS.foreign_colour * foreign
        )
        penalty = np.minimum(penalty, PARAMS.max_penalty) * PARAMS.penalty * (self._taper**2).sum()
        self._penalty = penalty.astype(np.float32)[..., None]
        self._first = first
        self._covariance = first[..., None] * first[..., None, :].conj()
        self._mean = first.copy()
        self._waiting: list[Array] = []
        self._learned = 0
        self._filter = np.zeros_like(first)
        self._solve(PARAMS.first_steps)

    def spectrum(self, channels: Array) -> Array:
        """(side, side / 2 + 1, channels) complex64 form of a window, for `find` and `learn`."""
        return np.ascontiguousarray(fft.rfft2(channels * self._taper).transpose(1, 2, 0))

    def find(self, spectrum: Array, prior: Array) -> tuple[Array, float]:
        """The object's (2,) x and y in cells from the window's middle, and the response there.

        `prior` is a (side, side) map that is added to the responses while the place is chosen.
        """
        response = np.einsum("ijk,ijk->ij", spectrum, self._filter.conj())
        merged = response + fft.rfft2(prior) * self._to_corner
        coarse = fft.irfft2(merged)
        peak = np.array(np.unravel_index(coarse.argmax(), coarse.shape))
        row, column = (peak + self._side // 2) % self._side - self._side // 2
        down = np.exp(2j * np.pi * np.outer(row + _FINE, self._down))
        across = np.exp(2j * np.pi * np.outer(self._across, column + _FINE))
        fine = (down @ (merged * self._repeats) @ across).real
        fine_row, fine_column = np.unravel_index(fine.argmax(), fine.shape)
        strength = (
            down[fine_row] @ (response * self._repeats) @ across[:, fine_column]
        ).real / self._side**2
        return np.array([column + _FINE[fine_column], row + _FINE[fine_row]]), float(strength)

    def scan(self, channels: Array) -> Array:
        """(2,) x and y in cells from the middle of a larger square where it responds most."""
        side = channels.shape[-1]
        weights = fft.irfft2(self._filter, axes=(0, 1)).transpose(2, 0, 1)
        response = fft.irfft2(
            (fft.rfft2(channels) * fft.rfft2(weights, (side, side)).conj()).sum(0)
        )
        row, column = np.unravel_index(response.argmax(), response.shape)
        return (np.array([column, row]) + self._side / 2) % side - side / 2

    def learn(self, spectrum: Array, offset: Array) -> None:
        """Add a window whose object lies at the (2,) offset that `find` gave."""
        self._waiting.append(spectrum * self._phases(offset)[..., None])
        self._learned += 1
        if len(self._waiting) < PARAMS.batch and self._learned > PARAMS.batch:
            return
        count = len(self._waiting)
        fraction = count * max(PARAMS.rate, 1 / (self._learned + PARAMS.first_weight))
        weights = np.array(
            [fraction * (1 - PARAMS.anchor) / count] * count + [fraction * PARAMS.anchor],
            np.float32,
        )
        windows = np.stack([*self._waiting, self._first], axis=-1)
        self._waiting = []
        weighted = windows * weights
        self._covariance *= 1 - fraction
        self._covariance += weighted @ windows.conj().swapaxes(-1, -2)
        self._mean = (1 - fraction) * self._mean + np.einsum("ijkn->ijk", weighted)
        self._solve(PARAMS.steps)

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
