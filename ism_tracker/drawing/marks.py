"""Colours, outlines and captions, sized to the image that they are drawn on."""

import itertools
import unicodedata
import zlib
from typing import TypeAlias

import cv2
import numpy as np

from ism_tracker.types.arrays import Array, Image

Colour: TypeAlias = tuple[int, int, int]

SUBPIXEL_BITS = 4
INK = (24, 20, 20)
# All are light enough for dark text, and neighbours differ most.
_PALETTE: tuple[Colour, ...] = (
    (170, 255, 200),
    (40, 220, 255),
    (255, 225, 50),
    (220, 120, 255),
    (90, 245, 120),
    (60, 150, 255),
    (255, 160, 175),
    (130, 130, 255),
    (200, 240, 70),
    (150, 250, 245),
    (255, 185, 100),
    (235, 200, 255),
)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FARTHEST = 1e5
_DASH = 7


def colour_of(key: int | str) -> Colour:
    """The BGR colour of a track's ID or of a label, the same in every run."""
    index = zlib.crc32(key.encode(errors="replace")) if isinstance(key, str) else key
    return _PALETTE[index % len(_PALETTE)]


def scale_of(image: Image) -> float:
    """How much larger than on a 640x480 image marks should be."""
    return max((image.shape[0] * image.shape[1]) ** 0.5 / 555, 0.75)


def fixed_point(points: Array) -> Array:
    """(..., 2) pixel positions for OpenCV calls with `shift=SUBPIXEL_BITS`."""
    limited = np.clip(np.nan_to_num(points), -_FARTHEST, _FARTHEST)
    return np.round((limited - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)


def draw_lines(image: Image, lines: Array, colour: Colour, weight: float = 2) -> None:
    """Draw (n, m, 2) open lines of m points each."""
    thickness = max(round(weight * scale_of(image)), 1)
    points = list(fixed_point(lines))
    cv2.polylines(image, points, False, colour, thickness, cv2.LINE_AA, SUBPIXEL_BITS)


def draw_outline(image: Image, corners: Array, colour: Colour, *, dashed: bool = False) -> None:
    """Draw the closed outline through (4, 2) corners."""
    closed = np.clip(np.vstack([corners, corners[:1]]), -_FARTHEST, _FARTHEST)
    if not dashed:
        draw_lines(image, closed[None], colour)
        return
    for start, end in itertools.pairwise(closed):
        dashes = max(round(np.linalg.norm(end - start) / (2 * _DASH * scale_of(image))), 1)
        draw_lines(image, np.linspace(start, end, 2 * dashes + 2).reshape(-1, 2, 2), colour, 1)


def draw_caption(image: Image, text: str, corner: Array, colour: Colour) -> None:
    """Write on a tab that stands on a point, or as near to it as the image allows."""
    # OpenCV 4 has only ASCII letters, so accents are dropped in place of whole letters.
    letters = unicodedata.normalize("NFKD", text)
    text = "".join(one for one in letters if one.isprintable() and not unicodedata.combining(one))
    scale = scale_of(image)
    size, thickness, margin = 0.45 * scale, max(round(scale), 1), round(4 * scale)
    (width, height), _ = cv2.getTextSize(text, _FONT, size, thickness)
    width, height = width + 2 * margin, height + 2 * margin
    left = int(max(min(corner[0] - scale, image.shape[1] - width), 0))
    top = int(max(min(corner[1], image.shape[0]) - height, 0))
    cv2.rectangle(image, (left, top), (left + width, top + height), colour, cv2.FILLED)
    origin = (left + margin, top + height - margin)
    cv2.putText(image, text, origin, _FONT, size, INK, thickness, cv2.LINE_AA)
