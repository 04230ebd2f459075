"""The one rule that turns samples of any depth and range into the picture that a person would see.

8-bit samples stay as they are. Others are shown through a linear window: the full scale of the
usual depth that holds them if they span a fair part of it, and else the band that they occupy, as
thermal counts and temperatures do.
"""

from typing import NamedTuple

import cv2
import numpy as np

from ism_tracker.types.arrays import Array, Image

TRANSPARENT_GREY = 128
"""What shows through transparent pixels. Both black and white drawings stand out on it."""

_FULL_SCALES = (2**8, 2**10, 2**12, 2**14, 2**16)
_MIN_FILL = 0.25
_BULK_PERCENTILES = (0.5, 50, 99.5)
_NOISE_REACH = 32
_MIN_COUNTS = 64
_SAMPLES_ON_A_SIDE = 192
_DEAD_BAND, _MAX_STEP = 0.08, 0.01
_MIN_LEVELS = 16


class _Range(NamedTuple):
    """The sample values of a picture: where black and white would best lie, and what is in it."""

    window: Array
    median: float
    spread: float


class ToneMapper:
    """Converts the frames of one stream, whose brightness must not flicker with their content.

    The window is held while it fits, creeps when it does not, and jumps only when the picture
    would otherwise be lost.
    """

    def __init__(self) -> None:
        self._window: Array | None = None
        self._layout: object = None

    def __call__(self, samples: Array) -> Image:
        """(height, width) grey or (height, width, 3) BGR samples of any type as 8-bit BGR."""
        if samples.dtype != np.uint8:
            black, white = self._follow(samples)
            levels = np.subtract(samples, black, dtype=np.promote_types(samples.dtype, np.float32))
            levels *= 256 / (white - black)
            # Unlike `clip`, `fmax` turns NaN into black.
            samples = np.fmin(np.fmax(levels, 0, out=levels), 255, out=levels).astype(np.uint8)
        if samples.ndim == 2 or samples.shape[2] == 1:
            return cv2.merge([samples] * 3)
        return samples

    def _follow(self, samples: Array) -> tuple[float, float]:
        found, held = _measure(samples), self._window
        if held is not None and self._layout == (samples.shape, samples.dtype):
            span, change = held[1] - held[0], found.window - held
            is_flat = 0 < found.spread < span * _MIN_LEVELS / 256
            if is_flat or (found.spread and not held[0] <= found.median <= held[1]):
                held = found.window
            elif found.spread and np.abs(change).max() > _DEAD_BAND * span:
                held = held + np.clip(change, -_MAX_STEP * span, _MAX_STEP * span)
        else:
            held = found.window
        self._window, self._layout = held, (samples.shape, samples.dtype)
        return float(held[0]), float(held[1])


def to_bgr(samples: Array) -> Image:
    """One picture by itself, as `ToneMapper` gives the first of a stream."""
    return ToneMapper()(samples)


def over_grey(bgra: Array) -> Array:
    """(height, width, 3) from BGRA, without what editors leave under transparent pixels."""
    colours, alpha = np.ascontiguousarray(bgra[..., :3]), bgra[..., 3]
    if alpha.min() == alpha.max():
        return colours
    opacity, image = alpha.astype(np.float32) / alpha.max(), to_bgr(colours)
    return cv2.blendLinear(image, np.full_like(image, TRANSPARENT_GREY), opacity, 1 - opacity)


def _measure(samples: Array) -> _Range:
    stride = max(min(samples.shape[:2]) // _SAMPLES_ON_A_SIDE, 1)
    grid = samples[::stride, ::stride].astype(np.float32)
    # Zero and NaN stand for no reading, as in a rectified image's border.
    grid[~np.isfinite(grid)] = 0
    smooth = cv2.medianBlur(grid, 3)  # It removes hot and dead pixels.
    values = smooth[smooth != 0]
    if not values.size or values.min() == values.max():
        values = smooth if smooth.min() < smooth.max() else grid
    low, median, high = map(float, np.percentile(values, _BULK_PERCENTILES))
    # A glint or a soldering iron may widen the window only so far, or all else would go black.
    noise = float(np.median(np.abs(grid - smooth.reshape(grid.shape))))
    reach = max((high - low) / 2, _NOISE_REACH * noise) or np.inf
    low, high = max(float(values.min()), low - reach), min(float(values.max()), high + reach)
    is_float = samples.dtype.kind == "f"
    scales = (256 / 255, 256) if is_float else _FULL_SCALES
    full = next((scale for scale in scales if high < scale), max(2 * high, 1))
    if low == high or (low >= 0 and high - low >= _MIN_FILL * full and full in scales):
        return _Range(np.array([0, full * (1 - 1e-6)]), median, high - low)
    # More gain than this would make a picture out of a covered lens's noise.
    span = max(high - low, 0 if is_float else _MIN_COUNTS)
    return _Range((low + high) / 2 + np.array([-span, span]) / 2, median, span)
