"""Colours, outlines and captions, sized to the image that they are drawn on."""

import itertools
import logging
import unicodedata
import zlib
from contextlib import suppress
from functools import lru_cache
from typing import TypeAlias

import cv2
import numpy as np

from ism_tracker.types.arrays import Array, Image

logger = logging.getLogger(__name__)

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
    scale = scale_of(image)
    margin = round(4 * scale)
    ink = np.pad(_lettering(text, scale), ((margin // 2,) * 2, (margin,) * 2))
    height, width = ink.shape
    left = int(max(min(corner[0] - scale, image.shape[1] - width), 0))
    top = int(max(min(corner[1], image.shape[0]) - height, 0))
    tab = image[top : top + height, left : left + width]
    shades = np.linspace(colour, INK, 256).astype(np.uint8)
    tab[:] = shades[ink[: tab.shape[0], : tab.shape[1]]]


def _lettering(text: str, scale: float) -> Array:
    """(height, width) uint8 coverage of one line of text, in any script that a font here has."""
    text = "".join(filter(str.isprintable, unicodedata.normalize("NFC", text)))
    if font := _font_with(frozenset(one for one in text if not one.isascii())):
        from PIL import Image as Canvas
        from PIL import ImageDraw, ImageFont

        face = ImageFont.truetype(font, round(13 * scale))
        canvas = Canvas.new("L", (int(face.getlength(text)) + 1, sum(face.getmetrics())))
        ImageDraw.Draw(canvas).text((0, 0), text, 255, face)
        return np.asarray(canvas)
    text = text.encode("ascii", "backslashreplace").decode()  # OpenCV would draw them all as "?".
    size, thickness = 0.45 * scale, max(round(scale), 1)
    (width, height), _ = cv2.getTextSize(text, _FONT, size, thickness)
    margin = round(2 * scale)
    ink = np.zeros((height + 3 * margin, width + 1), np.uint8)
    cv2.putText(ink, text, (0, height + margin), _FONT, size, (255,), thickness, cv2.LINE_AA)
    return ink


@lru_cache(256)
def _font_with(letters: frozenset[str]) -> str:
    """The file of an installed font that has all these letters; "" if none is needed or found."""
    if not letters:
        return ""
    from matplotlib import font_manager, ft2font

    # A family's plain face has the shortest name.
    files = sorted(font_manager.findSystemFonts(), key=lambda file: (len(file), file))
    for file in (font_manager.findfont("DejaVu Sans"), *files):
        with suppress(OSError, RuntimeError):
            face = ft2font.FT2Font(file)
            if face.scalable and all(face.get_char_index(ord(one)) for one in {*letters, "0"}):
                return str(file)
    logger.warning(
        "No installed font has '%s', so it is drawn as codes; install fonts-noto-cjk or fonts-noto",
        "".join(sorted(letters)),
    )
    return ""
