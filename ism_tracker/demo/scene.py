"""Balloons that cross, come nearer, and pass behind a tower. The motion loops without a seam."""

import cv2
import numpy as np

from ism_tracker.demo import balloons
from ism_tracker.demo.landscape import draw_landscape, draw_tower
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.pictures import Instance, Picture
from ism_tracker.types.tracks import Track

LABEL = "balloon"

_BALLOONS = 4
_SECONDS = 10
_TALL = 0.235
_GROWTH = 0.2
_SEEN_FRACTION = 0.5
_EXAMPLE_FRACTION = 0.85
_TEACHING_SEEDS = range(1000, 1010)


class Scene:
    """One scene for each seed. At 480 rows the balloons' sizes lie between 75 and 115 pixels."""

    rate = 30.0

    def __init__(self, seed: int = 0, width: int = 640, height: int = 480) -> None:
        random = np.random.default_rng(seed)
        self._seed, self._size = seed, (width, height)
        self._sprites = balloons.draw_balloons(_BALLOONS, random)
        self._tower_place = random.uniform(0.42, 0.62)
        evenly = (np.arange(_BALLOONS) + random.uniform(-0.2, 0.2, _BALLOONS)) / _BALLOONS
        self._phases = 2 * np.pi * np.vstack([evenly, random.random((2, _BALLOONS))])
        self._altitudes = random.permutation(np.linspace(0.27, 0.66, _BALLOONS))
        self._landscape = draw_landscape(width, height, random)
        self._tower = draw_tower(height)

    def __len__(self) -> int:
        return round(_SECONDS * self.rate)

    def picture(self, index: int) -> Picture:
        """A frame with its objects. Those that are partly hidden are `ignored`."""
        image, masks, fractions = self._render(index)
        instances = tuple(
            Instance(boxes.as_box(box), LABEL, mask, ignored=fraction < _EXAMPLE_FRACTION)
            for box, mask, fraction in zip(self._boxes(index), masks, fractions, strict=True)
        )
        return Picture(f"scene {self._seed}, frame {index + 1}", image, instances)

    def truth(self, index: int) -> list[Track]:
        """Every balloon in a frame; `seen` if at least half of it shows."""
        fractions = self._render(index)[2]
        moves = boxes.centres(self._boxes(index + 0.5) - self._boxes(index - 0.5)) * self.rate
        return [
            Track(
                number + 1,
                boxes.as_box(box),
                1.0,
                LABEL,
                velocity=(float(moves[number, 0]), float(moves[number, 1])),
                age=index / self.rate,
                seen=fractions[number] >= _SEEN_FRACTION,
            )
            for number, box in enumerate(self._boxes(index))
        ]

    def _boxes(self, index: float) -> Array:
        width, height = self._size
        sideways, upward, nearer = 2 * np.pi * index / len(self) + self._phases
        tall = _TALL * min(height, width) * (1 + _GROWTH * np.sin(nearer))
        x = width / 2 + (width / 2 - 0.12 * min(height, width)) * np.sin(sideways)
        y = height * (self._altitudes + 0.09 * np.sin(upward))
        extent = np.stack([tall * balloons.WIDTH / balloons.HEIGHT, tall], axis=1)
        return boxes.from_centres(np.stack([x, y], axis=1), extent)

    def _render(self, index: int) -> tuple[Image, list[Array], list[float]]:
        """The image, and for each balloon its visible mask and the fraction of it that shows."""
        image = self._landscape.copy()
        owners = np.full(image.shape[:2], -1, np.int8)
        places = self._boxes(index)
        # The order in depth is fixed, so that no balloon passes through another.
        areas = [
            _paste(image, owners, number, sprite, box)
            for number, (sprite, box) in enumerate(zip(self._sprites, places, strict=True))
        ]
        height, width = self._tower.shape[:2]
        left = round(self._tower_place * self._size[0] - width / 2)
        _paste(image, owners, -1, self._tower, np.array([left, 0, left + width, height]))
        masks = [boxes.cut_out(owners, box) == number for number, box in enumerate(places)]
        fractions = [
            int(mask.sum()) / max(area, 1) for mask, area in zip(masks, areas, strict=True)
        ]
        return image, masks, fractions


def _paste(image: Image, owners: Array, owner: int, sprite: Array, box: Array) -> int:
    """Lay a premultiplied sprite over a box, and return how many pixels it covers."""
    rows, columns = boxes.pixel_bounds(box, image.shape[1], image.shape[0])
    size = columns.stop - columns.start, rows.stop - rows.start
    scale = boxes.extents(box) / sprite.shape[1::-1]
    shift = box[:2] - (columns.start, rows.start) + (scale - 1) / 2
    if scale[0] < 0.7:
        sprite = cv2.blur(sprite, (3, 3))
    placed = cv2.warpAffine(sprite, np.column_stack([np.diag(scale), shift]), size)
    cover = cv2.extractChannel(placed, 3)
    clear = cv2.cvtColor(255 - cover, cv2.COLOR_GRAY2BGR)
    behind = cv2.multiply(image[rows, columns], clear, scale=1 / 255)
    image[rows, columns] = cv2.add(behind, cv2.cvtColor(placed, cv2.COLOR_BGRA2BGR))
    owners[rows, columns][cover > 127] = owner
    return int(np.count_nonzero(cover > 127))


def teaching_pictures() -> list[Picture]:
    """Twenty labelled stills, from ten scenes with seeds of 1000 and up."""
    scenes = (Scene(seed) for seed in _TEACHING_SEEDS)
    return [scene.picture(index) for scene in scenes for index in (25, 130)]
