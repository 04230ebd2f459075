"""Kalman filters for all tracks at once.

Centre x and y, width and height each move at a constant velocity, but for noise. A track has two
such filters, one for a calm object and one for a lively one, and believes each as far as it has
been right (an interacting multiple model). So a walker's box is smooth and coasts straight, and
that of a waved mug keeps up. All noise is in units of the object's size, so one set of constants
serves every distance and resolution.
"""

import math
from collections.abc import Iterator

import numpy as np

from ism_tracker.types.arrays import Array

# Variances of x, y, width and height; where there are two rows, calm and lively.
_MEASUREMENT = np.square([0.065, 0.08, 0.1, 0.115])  # sizes
_FIRST_SPEED = np.square([[[0.8, 0.8, 0.15, 0.15]], [[3.0, 3.0, 0.3, 0.3]]])  # sizes a second
# These three build up in one second.
_ACCELERATION = np.square([[[0.135, 0.135, 0.16, 0.16]], [[4.0, 4.0, 0.4, 0.4]]])  # sizes a second
_SWERVE = np.square([[[0.1]], [[2.5]]])  # the object's own speed
_WANDER = np.square([0.03, 0.03, 0.06, 0.06])  # sizes
_FLOW = 0.018**2  # sizes

_FIRST_BELIEFS = np.array([[[0.8]], [[0.2]]])
_SWITCHING = np.array([[[0.04]], [[0.96]]])  # chance to leave each mood, given time enough
_MOOD_SECONDS = 3.0
_MOOD_TAIL = 12.0  # degrees of freedom
_TAILS = np.array([7.5, 5.0])  # the same, of errors in the centre and in the extent
_OUTLIER = 4.0  # standard deviations, at which a measurement counts half
_GROWTH_SECONDS = 1.0  # for which an object keeps growing or shrinking
_STEP_LIMITS = (1e-6, 1000.0)  # seconds

# The measurement variance is scaled until squared errors are as large as usual, so that a precise
# detector is followed closely and a shaky one is smoothed.
_USUAL_SURPRISE = 0.45
_JITTER_RATE = 0.05
_JITTER_LIMITS = (0.1, 1.5)

_TO_STATE = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
_TO_BOX = np.linalg.inv(_TO_STATE)
_PAIRS = np.array([[1.0, 1, 0, 0], [0, 0, 1, 1]])
_CENTRE = _PAIRS[0]
_SPEED_NOISE = np.outer(_CENTRE, _CENTRE) * _SWERVE
_MOOD_PAIR = _CENTRE[:, None] / _MOOD_TAIL
_TAIL_PAIRS, _TAIL_POWERS = _PAIRS / _TAILS[:, None], (-1 - _TAILS / 2).astype(np.float32)
_PAIRS_AT_ONCE = 1 << 14


class Motion:
    """The filters of n tracks.

    The state is (5, 2, n, 4): the values, their rates, the variance of the values, the covariance
    and the variance of the rates; each calm and lively. The beliefs in those two are (2, n, 1).
    """

    def __init__(self, state: Array, beliefs: Array, jitter: float) -> None:
        self._state, self._beliefs, self._jitter = state, beliefs, jitter

    @classmethod
    def empty(cls) -> "Motion":
        """The filters of no tracks."""
        return cls(np.zeros((5, 2, 0, 4)), np.zeros((2, 0, 1)), 1.0)

    def copy(self) -> "Motion":
        """Filters that can be moved on without changing these."""
        return Motion(self._state.copy(), self._beliefs.copy(), self._jitter)

    @property
    def boxes(self) -> Array:
        """(n, 4) left, top, right and bottom."""
        return self._mean(0) @ _TO_BOX

    @property
    def velocities(self) -> Array:
        """(n, 2) pixels a second."""
        return self._mean(1)[:, :2]

    def _mean(self, plane: int) -> Array:
        return np.add.reduce(self._state[plane] * self._beliefs)

    def vagueness(self, row: int) -> float:
        """The standard deviation of one centre by the likelier filter, in sizes."""
        state = self._state[:, self._beliefs[:, row].argmax(), row]
        return math.sqrt(state[2, 0] / (state[0, 2] * state[0, 3]))

    def add(self, boxes: Array) -> None:
        """Start filters at (m, 4) boxes."""
        new = np.zeros((5, 2, len(boxes), 4))
        new[0] = boxes @ _TO_STATE
        area = _areas(new[0])
        new[2] = area * _MEASUREMENT
        new[4] = area * _FIRST_SPEED
        beliefs = _FIRST_BELIEFS.repeat(len(boxes), axis=1)
        self._state = np.concatenate([self._state, new], axis=2)
        self._beliefs = np.concatenate([self._beliefs, beliefs], axis=1)

    def keep(self, rows: list[int]) -> None:
        """Drop all other filters."""
        self._state = self._state.take(rows, axis=2)
        self._beliefs = self._beliefs.take(rows, axis=1)

    def move_view(self, camera: Array) -> None:
        """Follow a (2, 3) similarity from the last frame's pixels to this one's."""
        turn, zoom = camera[:, :2].T, math.hypot(camera[0, 0], camera[1, 0])
        self._state[:2, ..., :2] = self._state[:2, ..., :2] @ turn
        self._state[0, ..., :2] += camera[:, 2]
        self._state[:2, ..., 2:] *= zoom
        self._state[2:] *= zoom**2

    def predict(self, seconds: float, shifts: Array | None = None) -> None:
        """Move on in time.

        `shifts` are (n, 3): measured movement in x and y, and its variance as a multiple of the
        usual; NaN where there is none.
        """
        seconds = min(max(seconds, _STEP_LIMITS[0]), _STEP_LIMITS[1])
        self._mix(seconds)
        values, rates, variance, covariance, rate_variance = _planes(self._state)
        area = _areas(values)
        noise = (area * _ACCELERATION + rates * rates @ _SPEED_NOISE) * seconds
        fading = math.exp(-seconds / _GROWTH_SECONDS)
        growing = _GROWTH_SECONDS * (1 - fading)
        # No box may shrink to nothing, however long it is hidden.
        growth = rates[..., 2:]
        np.maximum(growth, values[..., 2:] * (-0.5 / _GROWTH_SECONDS), out=growth)

        kept = np.array([1.0, 1.0, fading, fading])
        step = rates * np.array([seconds, seconds, growing, growing])
        step_variance = (rate_variance + noise / 3) * seconds**2 + area * (_WANDER * seconds)
        step_with_rate = (rate_variance + noise / 2) * seconds
        step_with_value = covariance * seconds
        values += step
        variance += 2 * step_with_value + step_variance
        covariance += step_with_rate
        rate_variance += noise
        if shifts is not None:
            measured = np.isfinite(shifts[:, :1]) * _CENTRE
            spread = step_variance + area * (_FLOW * np.fmax(shifts[:, 2:], 1))
            precision = measured / spread
            error = np.where(measured, shifts[:, [0, 1, 0, 1]] - step, 0)
            step_with_value += step_variance
            values += step_with_value * precision * error
            rates += step_with_rate * precision * error
            variance -= step_with_value**2 * precision
            covariance -= step_with_value * step_with_rate * precision
            rate_variance -= step_with_rate**2 * precision
            self._beliefs = _revised(
                self._beliefs, error**2 * precision, np.where(measured, spread, 1)
            )
        rates *= kept
        covariance *= kept
        rate_variance *= kept * kept

    def _mix(self, seconds: float) -> None:
        """Let each filter take from the other, by the chance that the object's mood changed."""
        leaving = self._beliefs * (_SWITCHING * -math.expm1(-seconds / _MOOD_SECONDS))
        arriving = leaving[::-1]
        self._beliefs += arriving - leaving
        taken = (arriving / self._beliefs).repeat(4, axis=2)
        difference = self._state[:, ::-1] - self._state
        apart = difference[:2] * (1 - taken)
        difference[2:4] += apart * difference[0]
        difference[4] += apart[1] * difference[1]
        self._state += taken * difference

    def log_likelihoods(self, boxes: Array) -> Array:
        """(n, m) float32 heavy-tailed log density of each box under each track, in sizes."""
        parts = []
        for distances, weights in self._distances(boxes, _TAIL_PAIRS):
            distances += 1
            densities = np.exp(_TAIL_POWERS @ np.log(distances, out=distances))
            densities *= weights
            parts.append(np.log(densities[0] + densities[1] + 1e-30))
        return np.concatenate(parts)

    def location_probabilities(self, boxes: Array) -> Array:
        """(n, m) chance that a normal error in the centre is larger than each box's."""
        distances = np.concatenate([each for each, _ in self._distances(boxes, _PAIRS)], axis=1)
        return (np.exp(distances[:, :, 0] / -2) * self._beliefs).sum(axis=0)

    def _distances(self, boxes: Array, sums: Array) -> Iterator[tuple[Array, Array]]:
        """For k tracks at a time, so that a crowd's pairs stay in the processor's cache.

        Gives (2, k, 2, m) squared errors, added up by (2, 4) `sums`; and each filter's (2, k, 1)
        belief over its x variance in sizes.
        """
        area = _areas(self._state[0])
        spread = self._state[2] + area * _MEASUREMENT
        values, measured, scales, weights = (
            each.astype(np.float32)
            for each in (
                self._state[0, ..., None],
                _TO_STATE.T @ boxes.T,
                sums / spread[:, :, None],
                self._beliefs * (area / spread)[..., :1],
            )
        )
        count = max(_PAIRS_AT_ONCE // len(boxes), 1)
        for start in range(0, values.shape[1], count):
            rows = slice(start, start + count)
            errors = measured - values[:, rows]
            errors *= errors
            yield scales[:, rows] @ errors, weights[:, rows]

    def correct(self, rows: Array, boxes: Array, doubt: Array) -> None:
        """Measure some tracks by (k, 4) boxes, whose variance is (k,) times the usual."""
        state = self._state.take(rows, axis=2)
        values, rates, variance, covariance, rate_variance = _planes(state)
        error = boxes @ _TO_STATE - values
        noise = _areas(values[0]) * doubt[:, None] * (self._jitter * _MEASUREMENT)
        spread = variance + noise
        surprise = error * error / spread
        self._beliefs[:, rows] = _revised(self._beliefs.take(rows, axis=1), surprise, spread)
        self._adapt_jitter(surprise[1])
        spread += noise * surprise / _OUTLIER**2
        gain, rate_gain = variance / spread, covariance / spread
        values += gain * error
        rates += rate_gain * error
        rate_variance -= rate_gain * covariance
        state[2:4] *= 1 - gain
        self._state[:, :, rows] = state

    def _adapt_jitter(self, surprise: Array) -> None:
        excess = (
            np.minimum(surprise, 4 * _USUAL_SURPRISE).sum().item()
            / (surprise.size * _USUAL_SURPRISE)
            - 1
        )
        jitter = self._jitter * math.exp(_JITTER_RATE * excess * min(len(surprise), 5))
        self._jitter = min(max(jitter, _JITTER_LIMITS[0]), _JITTER_LIMITS[1])


def _planes(state: Array) -> tuple[Array, Array, Array, Array, Array]:
    # Unpacking an array ends in an IndexError, which is slow.
    return state[0], state[1], state[2], state[3], state[4]


def _areas(values: Array) -> Array:
    # Repeated, because NumPy is slow to broadcast along so short an axis.
    return (values[..., 2:3] * values[..., 3:]).repeat(4, axis=-1)


def _revised(beliefs: Array, surprise: Array, spread: Array) -> Array:
    """Beliefs after errors of (2, k, 4) variance `spread`, and of `surprise` times that squared."""
    beliefs = beliefs / spread[..., :1] * (1 + surprise @ _MOOD_PAIR) ** (-1 - _MOOD_TAIL / 2)
    return beliefs / (beliefs + beliefs[::-1])
