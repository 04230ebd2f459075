"""The masked Caltech cars, and streets composed from those that no model is taught from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from ism_tracker.io.datasets import read_dataset
from ism_tracker.io.mot import MotTable
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.pictures import Picture

TAUGHT = 50
HEIGHT, KERB, CAR_LENGTH = 200, 120, 180
_CLEARANCE, _BAND = 10, 45
_VIEW, _SPEED, _HEADWAY = 480, 12, 420
_POLE, _POLE_SPACING, _HEDGE = 10, 170, 18


@cache
def caltech_cars(data: Path) -> list[Picture]:
    """All 120. The first `TAUGHT` stand in for the thesis's own."""
    return list(read_dataset(data / "caltech_cars", ["car"]).pictures())


def empty_street(pictures: Sequence[Picture], width: int) -> Image:
    """Trees and houses from above the pictures' cars, and road from below them."""
    stretches = []
    for picture in pictures:
        _, top, _, bottom = map(int, picture.instances[0].box)
        above, below = (
            picture.image[: max(top - _CLEARANCE, 0)],
            picture.image[bottom + _CLEARANCE :],
        )
        if min(len(above), len(below)) >= _BAND:
            scenery = np.pad(above, ((max(KERB - len(above), 0), 0), (0, 0), (0, 0)), "reflect")
            road = cv2.resize(below, (below.shape[1], HEIGHT - KERB))
            stretches.append(np.vstack([scenery[-KERB:], road]))
    return np.ascontiguousarray(np.hstack(stretches)[:, :width])


def park(street: Image, car: Picture, left: int, flipped: bool = False) -> tuple[Box, Array]:
    """Paste a picture's car at the kerb. Returns its whole box, and its (height, width) opacity."""
    instance = car.instances[0]
    assert instance.mask is not None
    crop = geometry.cut_out(car.image, instance.box)
    zoom = CAR_LENGTH / crop.shape[1]
    bottom = KERB + 30
    top = bottom - zoom * len(crop)
    across = [-zoom, 0, left + CAR_LENGTH - 1] if flipped else [zoom, 0, left]
    warp, extent = np.array([across, [0, zoom, top]]), street.shape[1::-1]
    opacity = cv2.warpAffine(instance.mask.astype(np.float32), warp, extent)
    pasted = cv2.warpAffine(crop, warp, extent, borderMode=cv2.BORDER_REPLICATE)
    shadow = np.zeros_like(opacity)
    cv2.ellipse(
        shadow, (left + CAR_LENGTH // 2, bottom - 7), (CAR_LENGTH // 2, 8), 0, 0, 360, 0.7, -1
    )
    street[:] = street * (1 - cv2.blur(shadow, (9, 3)))[..., None]
    street[:] = cv2.blendLinear(pasted, street, opacity, 1 - opacity)
    return (left, top, left + CAR_LENGTH, bottom), opacity


@dataclass(frozen=True)
class Clip:
    """A video with its truth."""

    name: str
    images: Sequence[Image]
    truth: MotTable


def traffic(pictures: Sequence[Picture], cars: Sequence[Picture], hedge: bool, pan: int) -> Clip:
    """Cars drive by behind poles, and perhaps a hedge. The camera moves `pan` pixels a frame."""
    count = (len(cars) * _HEADWAY + _VIEW) // _SPEED
    street = empty_street(pictures, _VIEW + pan * count + 10)
    front = np.zeros(street.shape[:2], bool)
    front[:, np.arange(street.shape[1]) % _POLE_SPACING < _POLE] = True
    front[KERB + 30 - _HEDGE : KERB + 40] |= hedge
    foliage = np.roll(street, KERB - _BAND, axis=0) // 2
    random, images, rows = np.random.default_rng(0), [], []
    for frame in range(count):
        start = pan * frame + int(random.integers(4))
        view = slice(start, start + _VIEW)
        image = street[:, view].copy()
        for number, left in _in_view(frame, len(cars)):
            box, opacity = park(image, cars[number], left, flipped=True)
            mask = cars[number].instances[0].mask
            assert mask is not None
            whole = mask.mean() * geometry.areas(np.array(box))
            visible = opacity[~front[:, view]].sum() / whole
            rows.append(
                (frame + 1, number + 1, *geometry.clip(np.array(box), _VIEW, HEIGHT), visible)
            )
        image[front[:, view]] = foliage[:, view][front[:, view]]
        noise = random.normal(0, 2, (HEIGHT, _VIEW, 1))
        images.append((image + noise).clip(0, 255).astype(np.uint8))
    name = f"street, {'poles and hedge' if hedge else 'poles'}{', panning' * bool(pan)}"
    return Clip(name, images, table_of(rows))


def _in_view(frame: int, cars: int) -> Iterator[tuple[int, int]]:
    for number in range(cars):
        left = _SPEED * frame - number * _HEADWAY - CAR_LENGTH
        if -CAR_LENGTH < left < _VIEW:
            yield number, left


def table_of(rows: Sequence[Sequence[float]]) -> MotTable:
    """From rows of frame, ID, left, top, right, bottom and visibility."""
    cells = np.array(rows, float).reshape(-1, 7)
    frames, ids = cells[:, :2].T.astype(np.int64)
    return MotTable(frames, ids, cells[:, 2:6], np.ones(len(ids)), np.ones_like(ids), cells[:, 6])
