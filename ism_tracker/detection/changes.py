"""What has changed between two frames of a video: the view, parts of the scene, and an object."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.features.pyramid import shrink
from ism_tracker.features.resampling import stretched_crops
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

_VIEW = 80, 60
_WINDOW = cv2.createHanningWindow(_VIEW, cv2.CV_32F)
_SIDE, _REACH, _CONTEXT = 36, 7, 0.22
"""Of the crop in which a template is sought: pixels, and the fraction around the box."""


@dataclass(frozen=True)
class ChangeParameters:
    """Set by hand, in grey levels and fractions, and checked on the MOTChallenge sequences."""

    cells_in_a_size: int = 3
    changed: int = 12
    """A cell that differs by more in any colour has changed."""
    cut: float = 0.5
    """The correlation of two views, once aligned, below which they show different scenes."""


CHANGE = ChangeParameters()


class Octaves:
    """A frame, and copies of half the size, made as they are needed."""

    def __init__(self, image: Image) -> None:
        self._levels = [image]
        self.extent = np.array(image.shape[1::-1])

    def level(self, step: float) -> Image:
        """The smallest copy that has a pixel for every `step` of the frame's."""
        index = int(math.log2(min(max(step, 1), self.extent.min())))
        while len(self._levels) <= index:
            last = self._levels[-1]
            self._levels.append(cv2.resize(last, (last.shape[1] // 2, len(last) // 2)))
        return self._levels[index]

    def cells(self, min_size: float) -> Image:
        """The mean colours of cells, of which even the smallest object covers several."""
        step = min_size / CHANGE.cells_in_a_size
        return shrink(self.level(step), *np.ceil(self.extent / step).astype(int).tolist()).copy()

    def view(self) -> Array:
        """A small grey float32 copy, for `pan_between`."""
        small = shrink(self.level((self.extent / _VIEW).min()), *_VIEW)
        return cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).astype(np.float32)

    def template(self, box: Array) -> Image:
        """A (4,) box with a narrow rim, small and grey."""
        return self._around(box)[_REACH:-_REACH, _REACH:-_REACH]

    def find(self, template: Image, box: Array) -> tuple[Array, float]:
        """The (2,) shift from a (4,) box to a template's best match, and their correlation."""
        matches = cv2.matchTemplate(self._around(box), template, cv2.TM_CCOEFF_NORMED)
        _, best, _, (x, y) = cv2.minMaxLoc(matches)
        if not (0 < x < 2 * _REACH and 0 < y < 2 * _REACH):
            return np.zeros(2), 0.0
        peak = x + _vertex(matches[y, x - 1 : x + 2]), y + _vertex(matches[y - 1 : y + 2, x])
        return np.subtract(peak, _REACH) * _steps(box), best

    def _around(self, box: Array) -> Image:
        level = self.level(_steps(box).min() * 1.4)
        scaled = box * np.tile(level.shape[1::-1] / self.extent, 2)
        crop = stretched_crops(level, scaled[None], _SIDE, _CONTEXT)[0]
        return cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)


def _steps(box: Array) -> Array:
    return geometry.extents(box) / (_SIDE * (1 - 2 * _CONTEXT))


def _vertex(three: Array) -> float:
    """Where the parabola through three values peaks, from the middle one."""
    before, middle, after = three.tolist()
    return float((after - before) / (2 * (2 * middle - before - after) + 1e-9))


def pan_between(before: Array, after: Array) -> Array | None:
    """The (2,) fractions of the frame by which one `view` moved to the next; None at a cut.

    By phase correlation (Kuglin and Hines, 1975).
    """
    shift, _ = cv2.phaseCorrelate(before - before.mean(), after - after.mean(), _WINDOW)
    tried = np.zeros(2), np.clip(np.nan_to_num(shift), -20, 20)
    likeness = [_likeness(before, after, *np.round(each).astype(int).tolist()) for each in tried]
    return None if max(likeness) < CHANGE.cut else tried[likeness[1] > likeness[0]] / _VIEW


def _likeness(before: Array, after: Array, x: int, y: int) -> float:
    """1 for views that are the same under a shift, and 0 for unrelated ones."""
    box = np.array([max(x, 0), max(y, 0), _VIEW[0] + min(x, 0), _VIEW[1] + min(y, 0)])
    first, second = geometry.cut_out(before, box - (x, y, x, y)), geometry.cut_out(after, box)
    spread = sum(cv2.meanStdDev(each)[1].item() ** 2 for each in (first, second)) + CHANGE.changed
    return float(1 - cv2.norm(first, second, cv2.NORM_L2SQR) / first.size / spread)


def changed_regions(before: Image, after: Image) -> Array:
    """(n, 4) boxes, measured in `cells`, around those that differ."""
    changed = (cv2.absdiff(before, after).max(axis=2) > CHANGE.changed).astype(np.uint8)
    _, _, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(changed, np.ones((3, 3))))
    corners, extents = stats[1:, :2], stats[1:, 2:4]
    return np.hstack([corners, corners + extents])
