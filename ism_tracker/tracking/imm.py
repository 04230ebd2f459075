"""An interacting multiple model (IMM) filter (Blom and Bar-Shalom, 1988) for all tracks at once.

Centre x and y, width and height each move at a constant velocity, but for noise. A track has two
modes, one with little process noise and one for manoeuvres. So a walker's box is smooth and coasts
straight, and that of a waved mug keeps up.

Departures: the four coordinates are filtered apart; likelihoods are Student's t; all noise is in
units of the object's size, so one set of constants serves every distance and resolution; and the
measurement noise adapts, so that a precise detector is followed closely and a shaky one smoothed.
"""

import math
from collections.abc import Iterator

import numpy as np

from ism_tracker.types.arrays import Array


class ImmParameters:
    """Searched for HOTA on three MOTChallenge sequences, but for the manoeuvring mode's, which were
    set by hand on drawn clips. Noises are variances of x, y, width and height, in sizes squared.
    Where there are two rows, they are the steady mode and the manoeuvring one.
    """

    measurement = np.square([0.065, 0.08, 0.1, 0.115])
    first_speed = np.square([[[0.8, 0.8, 0.15, 0.15]], [[3.0, 3.0, 0.3, 0.3]]])
    # These three build up in one second.
    acceleration = np.square([[[0.135, 0.135, 0.16, 0.16]], [[4.0, 4.0, 0.4, 0.4]]])
    swerve = np.square([[[0.1]], [[2.5]]])  # of the object's own speed
    wander = np.square([0.03, 0.03, 0.06, 0.06])
    flow = 0.018**2
    first_modes = np.array([[[0.8]], [[0.2]]])
    switching = np.array([[[0.04]], [[0.96]]])  # probability to leave each mode, given time enough
    mode_seconds = 3.0
    mode_tail = 12.0  # degrees of freedom
    tails = np.array([7.5, 5.0])  # the same, of errors in the centre and in the extent
    outlier = 4.0  # standard deviations, at which a measurement counts half
    growth_seconds = 1.0  # for which an object keeps growing or shrinking
    usual_innovation = 0.45  # normalised and squared; the measurement noise adapts to give it
    jitter_rate = 0.05
    jitter_limits = (0.1, 1.5)


PARAMS = ImmParameters()


_STEP_LIMITS = (1e-6, 1000.0)  # seconds


_TO_STATE = np.array([[0.5, 0, -1, 0], [0, 0.5, 0, -1], [0.5, 0, 1, 0], [0, 0.5, 0, 1]])
_TO_BOX = np.linalg.inv(_TO_STATE)
_PAIRS = np.array([[1.0, 1, 0, 0], [0, 0, 1, 1]])
_CENTRE = _PAIRS[0]
_SPEED_NOISE = np.outer(_CENTRE, _CENTRE) * PARAMS.swerve
_MODE_PAIR = _CENTRE[:, None] / PARAMS.mode_tail
_TAIL_PAIRS, _TAIL_POWERS = (
    _PAIRS / PARAMS.tails[:, None],
    (-1 - PARAMS.tails / 2).astype(np.float32),
)
_PAIRS_AT_ONCE = 1 << 14


class ImmFilters:
    """The filters of n tracks.

    The state is (5, 2, n, 4): the values, their rates, the variance of the values, the covariance
    and the variance of the rates; each for both modes, whose probabilities are (2, n, 1).
    """

    def __init__(self, state: Array, modes: Array, jitter: float) -> None:
        self._state, self._modes, self._jitter = state, modes, jitter

    @classmethod
    def empty(cls) -> "ImmFilters":
        """The filters of no tracks."""
        return cls(np.zeros((5, 2, 0, 4)), np.zeros((2, 0, 1)), 1.0)

    def copy(self) -> "ImmFilters":
        """Filters that can be moved on without changing these."""
        return ImmFilters(self._state.copy(), self._modes.copy(), self._jitter)

    @property
    def boxes(self) -> Array:
        """(n, 4) left, top, right and bottom."""
        return self._mean(0) @ _TO_BOX

    @property
    def velocities(self) -> Array:
        """(n, 2) pixels a second."""
        return self._mean(1)[:, :2]

    def _mean(self, plane: int) -> Array:
        return np.add.reduce(self._state[plane] * self._modes)

    def uncertainty(self, row: int) -> float:
        """The standard deviation of one centre by the likelier filter, in sizes."""
        state = self._state[:, self._modes[:, row].argmax(), row]
        return math.sqrt(state[2, 0] / (state[0, 2] * state[0, 3]))

    def add(self, boxes: Array) -> None:
        """Start filters at (m, 4) boxes."""
        new = np.zeros((5, 2, len(boxes), 4))
        new[0] = boxes @ _TO_STATE
        area = _areas(new[0])
        new[2] = area * PARAMS.measurement
        new[4] = area * PARAMS.first_speed
        modes = PARAMS.first_modes.repeat(len(boxes), axis=1)
        self._state = np.concatenate([self._state, new], axis=2)
        self._modes = np.concatenate([self._modes, modes], axis=1)

    def keep(self, rows: list[int]) -> None:
        """Drop all other filters."""
        self._state = self._state.take(rows, axis=2)
        self._modes = self._modes.take(rows, axis=1)

    def move_camera(self, camera: Array) -> None:
        """Follow a (2, 3) similarity from the last frame's pixels to this one's."""
        turn, zoom = camera[:, :2].T, math.hypot(camera[0, 0], camera[1, 0])
        self._state[:2, ..., :2] = self._state[:2, ..., :2] @ turn
        self._state[0, ..., :2] += camera[:, 2]
        self._state[:2, ..., 2:] *= zoom
        self._state[2:] *= zoom**2

    def move_boxes(self, centres: Array, zooms: Array) -> None:
        """Put the boxes at (n, 2) centres and scale them by (n,) factors, as the camera moved."""
        self._state[0, ..., :2] += centres - self._mean(0)[:, :2]
        self._state[0, ..., 2:] *= zooms[:, None]
        self._state[1] *= zooms[:, None]
        self._state[2:] *= zooms[:, None] ** 2

    def loosen(self, pixels: float) -> None:
        """Add a standard deviation to every centre."""
        self._state[2, ..., :2] += pixels**2

    def predict(self, seconds: float, shifts: Array | None = None) -> None:
        """Move on in time.

        `shifts` are (n, 3): measured movement in x and y, and its variance as a multiple of the
        usual; NaN where there is none.
        """
        seconds = min(max(seconds, _STEP_LIMITS[0]), _STEP_LIMITS[1])
        self._mix(seconds)
        values, rates, variance, covariance, rate_variance = _planes(self._state)
        area = _areas(values)
        noise = (area * PARAMS.acceleration + rates * rates @ _SPEED_NOISE) * seconds
        fading = math.exp(-seconds / PARAMS.growth_seconds)
        growing = PARAMS.growth_seconds * (1 - fading)
        # No box may shrink to nothing, however long it is hidden.
        growth = rates[..., 2:]
        np.maximum(growth, values[..., 2:] * (-0.5 / PARAMS.growth_seconds), out=growth)

        kept = np.array([1.0, 1.0, fading, fading])
        step = rates * np.array([seconds, seconds, growing, growing])
        step_variance = (rate_variance + noise / 3) * seconds**2 + area * (PARAMS.wander * seconds)
        step_with_rate = (rate_variance + noise / 2) * seconds
        step_with_value = covariance * seconds
        values += step
        variance += 2 * step_with_value + step_variance
        covariance += step_with_rate
        rate_variance += noise
        if shifts is not None:
            measured = np.isfinite(shifts[:, :1]) * _CENTRE
            spread = step_variance + area * (PARAMS.flow * np.fmax(shifts[:, 2:], 1))
            precision = measured / spread
            error = np.where(measured, shifts[:, [0, 1, 0, 1]] - step, 0)
            step_with_value += step_variance
            values += step_with_value * precision * error
            rates += step_with_rate * precision * error
            variance -= step_with_value**2 * precision
            covariance -= step_with_value * step_with_rate * precision
            rate_variance -= step_with_rate**2 * precision
            self._modes = _updated_modes(
                self._modes, error**2 * precision, np.where(measured, spread, 1)
            )
        rates *= kept
        covariance *= kept
        rate_variance *= kept * kept

    def _mix(self, seconds: float) -> None:
        """Let each filter take from the other, by the probability that the mode changed."""
        leaving = self._modes * (PARAMS.switching * -math.expm1(-seconds / PARAMS.mode_seconds))
        arriving = leaving[::-1]
        self._modes += arriving - leaving
        taken = (arriving / self._modes).repeat(4, axis=2)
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
        """(n, m) probability that a normal error in the centre is larger than each box's."""
        distances = np.concatenate([each for each, _ in self._distances(boxes, _PAIRS)], axis=1)
        return (np.exp(distances[:, :, 0] / -2) * self._modes).sum(axis=0)

    def _distances(self, boxes: Array, sums: Array) -> Iterator[tuple[Array, Array]]:
        """For k tracks at a time, so that a crowd's pairs stay in the processor's cache.

        Gives (2, k, 2, m) squared errors, added up by (2, 4) `sums`; and each filter's (2, k, 1)
        probability over its x variance in sizes.
        """
        area = _areas(self._state[0])
        spread = self._state[2] + area * PARAMS.measurement
        values, measured, scales, weights = (
            each.astype(np.float32)
            for each in (
                self._state[0, ..., None],
                _TO_STATE.T @ boxes.T,
                sums / spread[:, :, None],
                self._modes * (area / spread)[..., :1],
            )
        )
        count = max(_PAIRS_AT_ONCE // len(boxes), 1)
        for start in range(0, values.shape[1], count):
            rows = slice(start, start + count)
            errors = measured - values[:, rows]
            errors *= errors
            yield scales[:, rows] @ errors, weights[:, rows]

    def correct(self, rows: Array, boxes: Array, inflation: Array) -> None:
        """Measure some tracks by (k, 4) boxes, whose variance is (k,) times the usual."""
        state = self._state.take(rows, axis=2)
        values, rates, variance, covariance, rate_variance = _planes(state)
        error = boxes @ _TO_STATE - values
        noise = _areas(values[0]) * inflation[:, None] * (self._jitter * PARAMS.measurement)
        spread = variance + noise
        innovation = error * error / spread
        self._modes[:, rows] = _updated_modes(self._modes.take(rows, axis=1), innovation, spread)
        self._adapt_jitter(innovation[1])
        spread += noise * innovation / PARAMS.outlier**2
        gain, rate_gain = variance / spread, covariance / spread
        values += gain * error
        rates += rate_gain * error
        rate_variance -= rate_gain * covariance
        state[2:4] *= 1 - gain
        self._state[:, :, rows] = state

    def _adapt_jitter(self, innovation: Array) -> None:
        excess = (
            np.minimum(innovation, 4 * PARAMS.usual_innovation).sum().item()
            / (innovation.size * PARAMS.usual_innovation)
            - 1
        )
        jitter = self._jitter * math.exp(PARAMS.jitter_rate * excess * min(len(innovation), 5))
        self._jitter = min(max(jitter, PARAMS.jitter_limits[0]), PARAMS.jitter_limits[1])


def _planes(state: Array) -> tuple[Array, Array, Array, Array, Array]:
    # Unpacking an array ends in an IndexError, which is slow.
    return state[0], state[1], state[2], state[3], state[4]


def _areas(values: Array) -> Array:
    # Repeated, because NumPy is slow to broadcast along so short an axis.
    return (values[..., 2:3] * values[..., 3:]).repeat(4, axis=-1)


def _updated_modes(modes: Array, innovation: Array, spread: Array) -> Array:
    """Mode probabilities after (2, k, 4) normalised squared innovations of variance `spread`."""
    modes = modes / spread[..., :1] * (1 + innovation @ _MODE_PAIR) ** (-1 - PARAMS.mode_tail / 2)
    return modes / (modes + modes[::-1])
