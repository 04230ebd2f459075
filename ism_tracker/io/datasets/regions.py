"""One labelled object as a file states it, and how it becomes a box and a mask."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import cv2
import numpy as np

from ism_tracker.io.text import number
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import InputError

Stencil: TypeAlias = Callable[[], tuple[Array, int, int]]
"""Makes a bool mask when it is needed, and gives the column and row of its first pixel."""

_SUBPIXEL_BITS = 4
_FARTHEST = 10**6


@dataclass(frozen=True, eq=False)
class Region:
    """An object in the pixels that it was annotated in. It holds no mask, only how to make one.

    Attributes:
        box: with its corners in order.
        label: None where the data names none.
        ignored: neither an example nor background. Without a label, that holds for every label.
        polygons: each (n, 2); together they are its outline.
        stencil: its mask, in place of an outline.
    """

    box: Box
    label: str | None
    ignored: bool = False
    polygons: tuple[Array, ...] = field(default=(), repr=False)
    stencil: Stencil | None = field(default=None, repr=False)

    def mask(self, rows: slice, columns: slice) -> Array | None:
        """bool over these pixels of the image; None if it has no outline, or none there."""
        mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), np.uint8)
        for polygon in self.polygons:
            points = (polygon - (columns.start + 0.5, rows.start + 0.5)) * 2**_SUBPIXEL_BITS
            cv2.fillPoly(mask, [np.round(points).astype(np.int32)], 1, shift=_SUBPIXEL_BITS)
        if self.stencil is not None:
            stencil, left, top = self.stencil()
            shift = np.array([[1, 0, left - columns.start], [0, 1, top - rows.start]], float)
            mask = cv2.warpAffine(
                stencil.astype(np.uint8), shift, mask.shape[::-1], flags=cv2.INTER_NEAREST
            )
        return mask.astype(bool) if mask.any() else None


def read_points(values: Any, what: str) -> Array:
    """(n, 2) x and y from a file's list of numbers, or of pairs of them."""
    if not isinstance(values, list | tuple):
        raise InputError(f"{what} must be a list of numbers, not {values!r:.40}")
    flat = [part for value in values for part in (value if isinstance(value, list) else [value])]
    points = np.array([number(value, what) for value in flat])
    if len(points) % 2 or not len(points) or np.abs(points).max() > _FARTHEST:
        raise InputError(f"{what} must be pairs of x and y in pixels, not {values!r:.40}")
    return points.reshape(-1, 2)


def bounds(points: Array) -> Box:
    """The box around (n, 2) points, such as two corners in the order that they were dragged."""
    return boxes.as_box([*points.min(axis=0), *points.max(axis=0)])


def box_from_extent(values: Sequence[Any], what: str) -> Box:
    """The box that a file states as left, top, width and height."""
    points = read_points(values, what)
    if len(points) != 2:
        raise InputError(f"{what} must be four numbers, not {values!r:.40}")
    return bounds(points.cumsum(axis=0))


def turned(box: Box, degrees: float) -> Box:
    """The upright box around one that a labelling tool turned."""
    return bounds(boxes.corners(box, math.radians(degrees))) if degrees else box


def ellipse(centre: Array, radii: Array, degrees: float = 0.0) -> Array:
    """(n, 2) outline of an ellipse that is turned clockwise as seen."""
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    upright = radii[0] * np.cos(angles) + 1j * radii[1] * np.sin(angles)
    outline = upright * np.exp(1j * math.radians(degrees))
    return centre + np.stack([outline.real, outline.imag], axis=1)


def mask_box(mask: Array) -> Box:
    """The tight box of a bool mask; it has no area if the mask is empty."""
    left, top, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return boxes.as_box((left, top, left + width, top + height))


def from_run_lengths(runs: Sequence[int], rows: int, columns: int) -> Array:
    """(rows, columns) bool from the lengths of runs along the rows, the first of them False."""
    if min(runs, default=0) < 0 or sum(runs) != rows * columns:
        raise InputError("a run-length mask does not add up to its size")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(rows, columns)


def clean_label(text: Any) -> str | None:
    """A label without stray spaces or control codes, with accents joined that macOS splits."""
    words = re.split(
        r"[\s\x00-\x1f\x7f\ufeff\u200b\ud800-\udfff]+", "" if text is None else str(text)
    )
    return unicodedata.normalize("NFC", " ".join(filter(None, words))) or None


def is_set(flag: Any) -> bool:
    """Whether a flag such as `difficult` is on, however it is spelt."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")
