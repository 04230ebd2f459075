"""What the balloons fly over, and the tower that they pass behind.

Lengths are in fractions of the picture's height.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from ism_tracker.types.arrays import Array, Image

_HAZE = np.array((226, 214, 204))
_FIELDS = ((92, 168, 128), (104, 190, 176), (120, 200, 222), (76, 146, 96), (110, 166, 190))
_WALLS = ((222, 234, 242), (170, 208, 236), (190, 196, 228), (216, 212, 200), (150, 178, 216))
_ROOFS = ((66, 86, 178), (76, 74, 132), (104, 92, 88), (70, 112, 196))
_LEAVES = ((58, 118, 62), (66, 138, 88), (70, 104, 48), (60, 142, 150))
_HILLS = 6


class _Canvas:
    def __init__(self, pixels: Array) -> None:
        self.pixels = pixels
        self.width = pixels.shape[1] / pixels.shape[0]

    def polygon(self, points: Any, colour: Any) -> None:
        fixed = np.round(np.array(points) * len(self.pixels) * 16).astype(np.int32)
        cv2.fillPoly(self.pixels, [fixed], (*map(float, colour), 255), cv2.LINE_AA, 4)

    def block(self, x: float, y: float, width: float, height: float, colour: Any) -> None:
        """A rectangle that stands on (x, y)."""
        left, right = x - width / 2, x + width / 2
        self.polygon([(left, y), (right, y), (right, y - height), (left, y - height)], colour)

    def disc(self, x: float, y: float, radius: float, colour: Any) -> None:
        *centre, size = (round(value * len(self.pixels) * 16) for value in (x, y, radius))
        cv2.circle(self.pixels, centre, size, (*map(float, colour), 255), -1, cv2.LINE_AA, 4)


def draw_landscape(width: int, height: int, random: np.random.Generator) -> Image:
    """Sky, mountains, and hills with fields, woods and villages."""
    canvas = _Canvas(_sky(width, height, random))
    x = np.linspace(0, canvas.width, 160)
    floor = [(canvas.width, 1), (0, 1)]
    for level, colour in ((0.33, (206, 176, 158)), (0.39, (180, 152, 126))):
        ridge = level + _ridge(x, 0.045, 5, 6, random)
        canvas.polygon([*zip(x, ridge, strict=True), *floor], colour)
    for hill in range(_HILLS):
        near = hill / (_HILLS - 1)
        crest = 0.46 + 0.46 * near**1.3 + _ridge(x, 0.012 + 0.016 * near, 4, 2, random)
        _draw_hill(canvas, x, crest, near, random)
    grain = cv2.resize(random.normal(0, 3, (height // 2, width // 2)).astype("f4"), (width, height))
    return np.clip(canvas.pixels + grain[..., None], 0, 255).astype(np.uint8)


def _sky(width: int, height: int, random: np.random.Generator) -> Image:
    down = np.clip(np.linspace(0, 2.4, 120), 0, 1)[:, None, None]
    sky = (1 - down) * np.array((226, 160, 92)) + down * np.array((222, 226, 240))
    noise = sum(
        cv2.resize(
            random.normal(0, 1, (3 * cells, cells)), (160, 120), interpolation=cv2.INTER_CUBIC
        )
        / cells
        for cells in (4, 8, 16, 32)
    )
    cloud = np.clip(3 * noise - 0.1, 0, 0.85)[..., None]
    small = (sky * (1 - cloud) + 250 * cloud).astype(np.uint8)
    return cv2.resize(small, (width, height), interpolation=cv2.INTER_CUBIC)


def _ridge(
    x: Array, height: float, frequency: float, octaves: int, random: np.random.Generator
) -> Array:
    steps = 1.9 ** np.arange(octaves)[:, None]
    phases = random.uniform(0, 2 * np.pi, (octaves, 1))
    return (height / steps * np.sin(frequency * steps * x + phases)).sum(axis=0)


def _draw_hill(
    canvas: _Canvas, x: Array, crest: Array, near: float, random: np.random.Generator
) -> None:
    def pick(colours: Sequence[tuple[int, int, int]]) -> Array:
        colour = np.array(colours[int(random.integers(len(colours)))]) * random.uniform(0.92, 1.06)
        return colour + (_HAZE - colour) * 0.5 * (1 - near) ** 1.5

    cuts = [0, *np.sort(random.integers(5, len(x) - 5, round(9 - 5 * near))), len(x)]
    for start in cuts[:-1]:
        slant = x[start] + (x[start] - canvas.width / 2) * 2.5
        top = list(zip(x[start:], crest[start:], strict=True))
        canvas.polygon([*top, (3 * canvas.width, 1.5), (slant, 1.5)], pick(_FIELDS))
    size = 0.013 + 0.034 * near
    village = random.uniform(0, canvas.width)
    for depth in np.sort(random.uniform(0.1, 1.6, round((44 - 26 * near) * canvas.width))):
        is_house = random.random() < 0.35
        place = random.normal(village, 0.25) if is_house else random.uniform(0, canvas.width)
        foot = float(np.interp(place, x, crest)) + depth * size
        scale = size * random.uniform(0.7, 1.25)
        if is_house:
            _draw_house(canvas, place, foot, scale, pick(_WALLS), pick(_ROOFS))
        else:
            _draw_tree(canvas, place, foot, scale, pick(_LEAVES), random.random() < 0.4)


def _draw_house(canvas: _Canvas, x: float, y: float, size: float, wall: Array, roof: Array) -> None:
    canvas.block(x, y, 1.5 * size, size, wall)
    canvas.block(x + 0.55 * size, y, 0.4 * size, size, wall * 0.82)
    outline = np.array([(-0.88, -1), (0.88, -1), (0.55, -1.55), (-0.55, -1.55)])
    canvas.polygon(outline * size + (x, y), roof)
    for offset in (-0.45, 0.05):
        canvas.block(x + offset * size, y - 0.38 * size, 0.18 * size, 0.3 * size, wall * 0.45)


def _draw_tree(
    canvas: _Canvas, x: float, y: float, size: float, leaves: Array, is_fir: bool
) -> None:
    canvas.block(x, y, 0.12 * size, 0.7 * size, leaves * (0.8, 0.6, 1.0))
    if is_fir:
        for tier, half in enumerate((0.55, 0.44, 0.32)):
            base = -0.3 - 0.45 * tier
            outline = np.array([(-half, base), (half, base), (0, base - 0.85)])
            canvas.polygon(outline * size + (x, y), leaves * (0.8 + 0.07 * tier))
        return
    for right, up, radius, light in (
        (0.28, 0.8, 0.4, 0.82),
        (-0.28, 0.85, 0.42, 0.95),
        (0.05, 1.2, 0.45, 1.0),
        (-0.14, 1.22, 0.26, 1.15),
    ):
        canvas.disc(x + right * size, y - up * size, radius * size, leaves * light)


def draw_tower(height: int) -> Array:
    """A (height, about height / 5, 4) uint8 BGRA clock tower, with premultiplied colour."""
    canvas = _Canvas(np.zeros((height, round(0.2 * height), 4), np.uint8))
    x, stone, dark = canvas.width / 2, np.array((164, 190, 212)), (66, 62, 74)
    canvas.block(x, 1.01, 0.15, 0.85, stone)
    canvas.block(x + 0.058, 1.01, 0.034, 0.85, stone * 0.8)
    for row, y in enumerate(np.arange(0.38, 1.02, 0.022)):
        for offset in np.arange(-0.055, 0.035, 0.036) + 0.014 * (row % 2):
            canvas.block(x + offset, y, 0.026, 0.012, stone * (0.9 + 0.03 * (row * 7 % 5)))
    for y in (0.175, 0.35, 0.68):
        canvas.block(x, y, 0.17, 0.014, stone * 1.12)
        canvas.block(x, y + 0.005, 0.154, 0.004, stone * 0.6)
    for y in (0.49, 0.61, 0.84):
        canvas.block(x - 0.012, y, 0.026, 0.05, dark)
        canvas.disc(x - 0.012, y - 0.05, 0.013, dark)
    canvas.polygon([(x - 0.092, 0.162), (x + 0.092, 0.162), (x, 0.015)], (128, 140, 78))
    canvas.polygon([(x + 0.04, 0.162), (x + 0.092, 0.162), (x, 0.015)], (100, 108, 58))
    canvas.disc(x - 0.012, 0.26, 0.044, dark)
    canvas.disc(x - 0.012, 0.26, 0.038, (232, 242, 246))
    canvas.block(x - 0.012, 0.262, 0.003, 0.032, dark)
    canvas.block(x - 0.002, 0.262, 0.022, 0.003, dark)
    return canvas.pixels
