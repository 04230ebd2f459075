"""A room with cartons on a shelf, as a hand-held RGB-D camera with imperfect odometry sees it.

The camera sweeps the shelf, turns away, and comes back. Meanwhile one carton is moved and one is
taken away. Two of the others are twins. The world has z up, and the shelf lies towards +y.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.geometry.camera import Camera
from ism_tracker.io.stock import stock_photos
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.pictures import Instance, Picture
from ism_tracker.types.tracks import Track

LABEL = "carton"
TWINS, MOVED, REMOVED = (2, 3), 1, 5
"""IDs in the truth."""

_CARTON = np.array([0.24, 0.06, 0.32])
_SLOTS = (-1.35, -0.8, -0.4, 0.1, 0.55, 1.0, 1.45)  # x; the last is free at first
_SHELF_Y, _SHELF_Z = 2.0, 0.8
_SWEEP_SECONDS, _TURN_SECONDS, _SWEEP = 5.0, 2.0, 0.5  # the last in radians to either side
_OPTICAL = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_SEEN = 0.5  # fraction of a carton that shows

Face = tuple[Array, Image]
"""A rectangle's top edge, left edge and top-left corner, as the rows of (3, 3); and its texture."""


@dataclass(frozen=True, eq=False)
class RoomFrame:
    """What the camera gives, and the truth: the cartons in view, and where their fronts are."""

    image: Image
    depth: Array
    camera: Camera
    stamp: float
    truth: list[Track]


class Room:
    """One room for each seed.

    Args:
        away: seconds for which the camera has its back to the shelf.
        noise: scales the errors of the poses and the depth; 0 gives the truth.

    Attributes:
        shapes: by ID, each carton's (3,) extent and the textures of its faces.
    """

    shelf = (-1.8, _SHELF_Y - 0.1, 0.0), (1.8, 2.5, _SHELF_Z)
    """Its lowest corner and its highest."""

    def __init__(
        self,
        seed: int = 0,
        width: int = 640,
        height: int = 480,
        rate: float = 15.0,
        away: float = 60.0,
        noise: float = 1.0,
    ) -> None:
        self.rate, self._seed, self._away, self._noise = rate, seed, away, noise
        focal, random = 0.82 * width, np.random.default_rng(seed)
        matrix = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
        self._camera = Camera(matrix, size=(width, height))
        photos = sorted(stock_photos(), key=lambda photo: -np.ptp(photo, axis=2).mean())
        fronts = [_front(photos[index]) for index in random.permutation(5)]
        side = np.full((2, 2, 3), (90, 130, 170), np.uint8)
        self.shapes = {
            key: (_CARTON, [fronts[index], *[side] * 5])
            for key, index in enumerate((0, 1, 1, 2, 3, 4), 1)
        }
        papers = [photos[index] // 3 + 120 for index in random.choice(range(5, len(photos)), 7)]
        walls = _cuboid(np.array([3.0, 2.5, 2.8]), np.array([-3.0, -3.0, 0]), papers)
        low, high = np.array(self.shelf)
        self._furniture = [*walls, *_cuboid(low, high, [papers[6] // 2] * 6)]
        self._phases = random.uniform(0, 2 * np.pi, 6)
        self._drift = random.normal(0, 1, 6)
        self._drift *= np.repeat([0.05, 0.025], 3) / np.linalg.norm(
            self._drift.reshape(2, 3), axis=1
        ).repeat(3)

    def __len__(self) -> int:
        return round((2 * _SWEEP_SECONDS + 2 * _TURN_SECONDS + self._away) * self.rate)

    def __iter__(self) -> Iterator[RoomFrame]:
        return map(self.frame, range(len(self)))

    def frame(self, index: int) -> RoomFrame:
        """The same for the same index."""
        stamp, random = index / self.rate, np.random.default_rng([self._seed, index])
        pose, cartons = self.pose(stamp), self.cartons(stamp)
        image, depth, truth = self._render(self._camera.at(pose), cartons)
        errors = random.standard_normal(depth.shape, np.float32)
        depth += errors * depth**2 * np.float32(0.002 * self._noise)
        holes = cv2.resize(random.random((24, 32), np.float32), depth.shape[::-1])
        depth[holes < 0.25 * min(self._noise, 1)] = 0
        # Odometry jitters, and drifts by 5 cm and 1.4 degrees over the whole walk.
        jitter = random.normal(0, 1, 6) * np.repeat([0.005, 0.004], 3)
        error = self._noise * (
            jitter + self._drift * (index / len(self)) * (1, 1, 0.3, 0.3, 0.3, 1)
        )
        pose[:3, 3] += error[:3]
        pose[:3, :3] = cv2.Rodrigues(error[3:])[0] @ pose[:3, :3]
        return RoomFrame(image, depth, self._camera.at(pose), stamp, truth)

    def pose(self, stamp: float) -> Array:
        """(4, 4) true pose of the camera."""
        moments = np.cumsum(
            [0, _SWEEP_SECONDS, _TURN_SECONDS, self._away, _TURN_SECONDS, _SWEEP_SECONDS]
        )
        headings = _SWEEP, -_SWEEP, -2.6, -3.7, _SWEEP - 2 * np.pi, -_SWEEP - 2 * np.pi
        sway = np.sin(stamp * np.array([0.7, 0.5, 1.3, 1.9, 1.5, 2.3]) + self._phases)
        pose = np.eye(4)
        heading = cv2.Rodrigues(np.array([0, 0, np.interp(stamp, moments, headings)]))[0]
        tilt = cv2.Rodrigues(0.025 * sway[3:] - (0.1, 0, 0))[0]
        pose[:3, :3], pose[:3, 3] = (
            heading @ tilt @ _OPTICAL,
            sway[:3] * (0.2, 0.1, 0.03) + (0, 0, 1.2),
        )
        return pose

    def cartons(self, stamp: float) -> dict[int, Array]:
        """By ID, the (3,) middle of each carton's front."""
        places = dict(enumerate(_SLOTS[:-1], 1))
        if stamp > _SWEEP_SECONDS + _TURN_SECONDS + self._away / 2:
            places[MOVED] = _SLOTS[-1]
            del places[REMOVED]
        return {
            key: np.array([x, _SHELF_Y, _SHELF_Z + _CARTON[2] / 2]) for key, x in places.items()
        }

    def _render(
        self, camera: Camera, cartons: dict[int, Array]
    ) -> tuple[Image, Array, list[Track]]:
        width, height = map(int, camera.extent)
        image, owners = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)
        nearness = np.zeros((height, width), np.float32)
        for face in self._furniture:
            _paint(camera, face, image, nearness)
        areas = {}
        for key, front in cartons.items():
            extent, textures = self.shapes[key]
            low = front - extent * (0.5, 0, 0.5)
            for face in _cuboid(low, low + extent, textures):
                if painted := _paint(camera, face, image, nearness):
                    owners[painted[0]][painted[1]] = key
            corners = camera.from_world(low + extent * np.indices((2, 2, 2)).reshape(3, -1).T)
            pixels = camera.pixels(corners[:, :2] / np.maximum(corners[:, 2:], 0.01))
            areas[key] = np.ptp(pixels, axis=0).prod()
        truth = []
        for key, front in cartons.items():
            left, top, across, down = cv2.boundingRect((owners == key).astype(np.uint8))
            if across:
                box = boxes.as_box((left, top, left + across, top + down))
                seen = bool(across * down >= _SEEN * areas[key])
                truth.append(Track(key, box, 1.0, LABEL, seen=seen, position=tuple(front.tolist())))
        return image, 1 / np.maximum(nearness, 1e-3), truth


def teaching_pictures() -> list[Picture]:
    """Twelve labelled stills, from rooms with seeds of 1000 and up."""
    pictures = []
    for seed in range(1000, 1006):
        room = Room(seed, rate=1.0)
        for index in (seed % 2, 3 + seed % 3):
            frame = room.frame(index)
            instances = tuple(
                Instance(
                    each.box, LABEL, ignored=each.box[0] <= 0 or each.box[2] >= frame.image.shape[1]
                )
                for each in frame.truth
            )
            pictures.append(Picture(f"room {seed}, frame {index + 1}", frame.image, instances))
    return pictures


def _front(photo: Image) -> Image:
    """A photo in a white frame with a dark rim."""
    front = cv2.resize(photo, (60, 84), interpolation=cv2.INTER_AREA)
    for width, grey in ((4, 240), (2, 40)):
        front = cv2.copyMakeBorder(front, *[width] * 4, cv2.BORDER_CONSTANT, value=(grey,) * 3)
    return front


def _cuboid(low: Array, high: Array, textures: Sequence[Image]) -> list[Face]:
    """Front, back, left, right, top and bottom. With the corners swapped, they face inwards."""
    x, y, z = np.diag(high - low)
    corners = low + z, high, low + y + z, low + x + z, low + y + z, low
    edges = (x, -z), (-x, -z), (-y, -z), (y, -z), (x, -y), (x, y)
    faces = (np.array([*edge, corner]) for edge, corner in zip(edges, corners, strict=True))
    return list(zip(faces, textures, strict=False))


def _paint(
    camera: Camera, face: Face, image: Image, nearness: Array
) -> tuple[tuple[slice, slice], Array] | None:
    """Draw a face where it is nearest, by 1 / z. Gives a window, and its pixels in that."""
    (top, left, corner), texture = face
    outline = camera.from_world(corner + np.array([0 * top, top, left, top + left]))
    axes = np.column_stack([outline[1] - outline[0], outline[2] - outline[0], outline[0]])
    if np.linalg.det(axes) < 1e-6 or (outline[:, 2] <= 0).all():
        return None  # It faces away, or is behind.
    box = np.array([0, 0, math.inf, math.inf])
    if (outline[:, 2] > 0).all():
        pixels = camera.pixels(outline[:, :2] / outline[:, 2:])
        box = np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])
    rows, columns = window = boxes.pixel_bounds(box.clip(0, 1e5), *image.shape[1::-1])
    if not nearness[window].size:
        return None
    y, x = (np.arange(each.start, each.stop, dtype=np.float32) for each in (rows, columns))
    inverse = np.linalg.inv(camera.matrix @ axes).astype(np.float32)
    across, down, near = (a * x + (b * y + c)[:, None] for a, b, c in inverse)
    got = (
        (near > nearness[window]) & (across >= 0) & (across <= near) & (down >= 0) & (down <= near)
    )
    if not got.any():
        return None
    scale = 1 / np.maximum(near, 1e-3)
    maps = across * scale * texture.shape[1] - 0.5, down * scale * texture.shape[0] - 0.5
    colours = cv2.remap(texture, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    image[window] = cv2.copyTo(colours, got.view(np.uint8), image[window].copy())
    np.copyto(nearness[window], near, where=got)
    return window, got
