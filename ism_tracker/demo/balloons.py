"""Hot-air balloons: all of one shape, and each with a pattern and colours of its own."""

import cv2
import numpy as np

from ism_tracker.types.arrays import Array

WIDTH, HEIGHT = 192, 264

_ENVELOPE = 216
_BASKET_TOP = 236
_CREAM = (232, 242, 248)
_COLOURS = (
    (52, 48, 226),
    (200, 104, 28),
    (24, 186, 252),
    (160, 56, 142),
    (130, 160, 16),
    (28, 118, 248),
    (150, 84, 240),
    (104, 48, 36),
)


def draw_balloons(count: int, random: np.random.Generator) -> list[Array]:
    """(HEIGHT, WIDTH, 4) uint8 BGRA sprites that fill their boxes, with premultiplied colour."""
    colours, patterns = random.permutation(len(_COLOURS)), random.permutation(5)
    return [
        _draw(colours[index], colours[-1 - index], patterns[index % 5], random)
        for index in range(count)
    ]


def _draw(main: int, second: int, pattern: int, random: np.random.Generator) -> Array:
    sprite = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    _draw_basket(sprite)
    down = (np.arange(_ENVELOPE, dtype=np.float32)[:, None] + 0.5) / _ENVELOPE
    dome = np.sqrt(np.clip(1 - (1 - down / 0.42) ** 2, 0, 1))
    taper = 0.2 + 0.8 * np.cos(np.clip((down - 0.42) / 0.58, 0, 1) ** 0.95 * np.pi / 2) ** 1.1
    radius = np.where(down < 0.42, dome, taper) * WIDTH / 2
    offset = np.arange(WIDTH, dtype=np.float32) + 0.5 - WIDTH / 2
    across = np.clip(offset / radius, -1, 1)
    gore = (np.arcsin(across) / np.pi + 0.5) * random.choice([7, 9, 11])
    level = down * 8 - 0.35 * np.sqrt(1 - across**2)
    zigzag = np.abs(gore % 1 - 0.5)
    panels = (
        gore // 1 % 2,
        level // 1 % 3,
        (gore // 1 + level // 1) % 2 * (1 + (level // 1 % 4 > 1)),
        (level + 1.3 * zigzag) // 1.1 % 3,
        (gore // 1 + level // 1) // 1 % 3,
    )[pattern]
    palette = np.array([_COLOURS[main], _CREAM, _COLOURS[second]], np.float32)
    cloth = palette[np.where(down > 0.93, 0, panels).astype(int)]
    facing = np.sqrt(1 - across**2)
    light = (0.66 + 0.36 * facing - 0.16 * across - 0.2 * down**2) * (1.03 - 0.55 * zigzag**2)
    cover = np.clip(radius - np.abs(offset) + 0.5, 0, 1)[..., None]
    envelope = np.dstack([np.clip(cloth * light[..., None], 0, 255), np.full_like(light, 255)])
    sprite[:_ENVELOPE] = envelope * cover + sprite[:_ENVELOPE] * (1 - cover)
    return sprite


def _draw_basket(sprite: Array) -> None:
    middle = WIDTH // 2
    for top, bottom in ((-18, -14), (-6, -5), (6, 5), (18, 14)):
        ends = (middle + top, _ENVELOPE - 4), (middle + bottom, _BASKET_TOP)
        cv2.line(sprite, *ends, (40, 44, 56, 255), 2, cv2.LINE_AA)
    cv2.ellipse(sprite, (middle, _ENVELOPE + 4), (4, 9), 0, 0, 360, (60, 200, 255, 255), -1)
    sprite[_BASKET_TOP:, middle - 16 : middle + 16] = (58, 108, 160, 255)
    sprite[_BASKET_TOP + 4 :: 6, middle - 16 : middle + 16] = (40, 78, 122, 255)
    sprite[_BASKET_TOP : _BASKET_TOP + 5, middle - 18 : middle + 18] = (30, 54, 88, 255)
