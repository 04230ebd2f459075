"""Tells an object that changes from something else that takes its place.

Either lowers the match, and a follower must learn the first but not the second. What covers an
object, or lures the box off it, was beside the object a moment ago, and so is found in the
remembered surroundings.
"""

from collections import deque

import numpy as np
from scipy import fft

from ism_tracker.following.method import Match
from ism_tracker.following.window import WINDOW_CELLS
from ism_tracker.types.arrays import Array

EVERY, KEPT = 16, 3
"""One window is remembered in so many frames, and so many are kept."""
APART = 0.3
"""Distance in widths and heights beyond which a place is not the object's own."""
CHANCE = 0.45
"""The correlation that unrelated things reach."""

_TICKS = np.arange(WINDOW_CELLS) - (WINDOW_CELLS - 1) / 2
_SHIFTS = fft.fftfreq(WINDOW_CELLS, 1 / WINDOW_CELLS)


class Hindsight:
    """Recent surroundings of an object whose (2,) extent is given in cells."""

    def __init__(self, extent: Array) -> None:
        self._extent = extent
        self._past: deque[tuple[Array, Array, Array]] = deque(maxlen=KEPT)
        self._frames = 0

    def remember(self, match: Match) -> None:
        """Take a frame in which the object is surely where it was matched."""
        if self._frames % EVERY == 0:
            channels = _centred(match)
            energy = fft.rfft2((channels**2).sum(axis=0))
            self._past.append((fft.rfft2(channels), energy, match.window.offset(match.pose)))
        self._frames += 1

    def suspicion(self, match: Match) -> float:
        """By how much more a match correlates with past surroundings than with the past object."""
        channels, offset = _centred(match), match.window.offset(match.pose)
        distances = (_TICKS - offset[:, None]) / (0.55 * self._extent[:, None])
        across, down = np.maximum(1 - distances**2, 0).astype(np.float32)
        mask = np.outer(down, across)
        masked = channels * mask
        content, weights = fft.rfft2(masked).conj(), fft.rfft2(mask).conj()
        norm = float(np.vdot(masked, channels))
        worst = 0.0
        for spectrum, energy, then in self._past:
            products = fft.irfft2((spectrum * content).sum(axis=0))
            energies = fft.irfft2(energy * weights)
            likeness = products / np.sqrt(np.maximum(energies, 0) * norm + 1e-2)
            across, down = (_SHIFTS + (offset - then)[:, None]) / self._extent[:, None]
            own = down[:, None] ** 2 + across**2 < APART**2
            worst = max(worst, float(likeness[~own].max() - likeness[own].max(initial=CHANCE)))
        return worst


def _centred(match: Match) -> Array:
    return match.window.channels - match.window.channels.mean(axis=(1, 2), keepdims=True)
