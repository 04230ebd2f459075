"""The default way to follow: correlation filters for position, size and angle, and colour."""

import cv2
import numpy as np

from ism_tracker.following import poses
from ism_tracker.following.channels import CELL
from ism_tracker.following.colour import Colours, Outline, colour_bins
from ism_tracker.following.dcf import PositionFilter
from ism_tracker.following.method import Match
from ism_tracker.following.scale import ShapeFilter
from ism_tracker.following.window import OBJECT_CELLS, WINDOW_CELLS, Window, object_cells
from ism_tracker.types.arrays import Array, Image

SIZE_STEP, SIZES = 0.07, 11
ZOOMING = 0.015
ANGLE_STEP, ANGLES = 0.12, 9
RIGID = (1.5, 3.0), (0.1, 0.45)
"""Elongations, and the correlation asked of a turned view at each: a stride is not a turn."""
UPRIGHT = 0.16
"""Radians under which a turn is dropped: on a body that bends, a small one is noise."""
COLOUR_WEIGHT, NEARNESS_WEIGHT = 0.2, 0.15
"""What the right colours, and being where it was expected, add to a place's answer."""
OFF_COLOUR = (0.25, 0.7), (0.5, 1.0)
"""Shares of the usual amount of the object's colours, and what is left of a match at each."""
USUAL_RATE = 0.05
GREY = 4
"""Levels between a pixel's channels, on average, under which a window has no colour."""
MOMENTUM, AGILITY = 0.7, 0.3
"""The share of its velocity that an object is expected to keep, and how fast that is relearned."""

_HALF_CELL = CELL // 2
_BELL = cv2.getGaussianKernel(WINDOW_CELLS, OBJECT_CELLS / 2, cv2.CV_32F)
_NEAR = _BELL @ _BELL.T / _BELL.max() ** 2
_ZOOM, _TURN = np.array([0, 0, 1, 1, 0, 0]), np.array([0, 0, 0, 0, 1, 0])


class Correlation:
    """See `Method`."""

    def __init__(self, image: Image, pose: Array) -> None:
        self._extent = object_cells(pose)
        window = Window(image, pose, self._extent)
        bins = colour_bins(window.halved)
        self._colours = Colours(bins, self._extent * _HALF_CELL)
        chances = self._colours.chances(bins)
        self._outline = Outline(chances, self._extent * _HALF_CELL)
        self._coloured = np.ptp(window.halved, axis=2).mean() > GREY
        cell_chances = cv2.blur(cv2.pyrDown(chances), (3, 3))
        self._position = PositionFilter(window.channels, self._extent, cell_chances)
        self._size = ShapeFilter(window, pose, SIZE_STEP * _ZOOM, SIZES)
        rigid = float(np.interp(self._extent.max() / self._extent.min(), *RIGID))
        self._angle = ShapeFilter(window, pose, ANGLE_STEP * _TURN, ANGLES, rigid)
        self._velocity, self._usual_colour = np.zeros(2), 0.0
        self._learned, self._zooming = 0, True

    def advance(self, image: Image, pose: Array) -> Match:
        centre = pose[poses.CENTRE]
        match = self.locate(image, poses.moved(pose, centre + MOMENTUM * self._velocity))
        self._velocity += AGILITY * (match.pose[poses.CENTRE] - centre - self._velocity)
        return match

    def locate(self, image: Image, pose: Array) -> Match:
        window = Window(image, pose, self._extent)
        spectrum, bins = self._position.spectrum(window.channels), colour_bins(window.halved)
        chances = self._colours.chances(bins)
        likeness = cv2.resize(self._colours.likeness(chances), window.channels.shape[1:])
        prior = COLOUR_WEIGHT * likeness + NEARNESS_WEIGHT * _NEAR
        offset, strength = self._position.find(spectrum, prior)
        column, row = (offset + WINDOW_CELLS / 2).clip(0, WINDOW_CELLS - 1).astype(int)
        colour = float(likeness[row, column])
        strength *= float(np.interp(colour / max(self._usual_colour, 1e-6), *OFF_COLOUR))

        def learn() -> Array:
            rate = max(USUAL_RATE, 1 / (self._learned + 1))
            self._usual_colour += rate * (colour - self._usual_colour)
            self._position.learn(spectrum, offset)
            self._colours.learn(bins, offset * _HALF_CELL)
            if self._coloured:  # Brightness alone ends at shadows as often as at objects.
                self._outline.learn(chances, offset * _HALF_CELL)
            return self._refine(window, window.pose_at(offset))

        return Match(window.pose_at(offset), strength, window, learn)

    def scan(self, window: Window) -> Array:
        return window.pose_at(self._position.scan(window.channels))

    def outline(self, pose: Array) -> Array:
        return self._outline.around(pose)

    def _refine(self, window: Window, pose: Array) -> Array:
        """Measure size and angle: in turn, and more often while they change."""
        self._learned += 1
        if self._zooming or self._learned % 2 == 0:
            before, pose = pose, self._size.refine(window, pose)
            self._zooming = abs(poses.size(pose) / poses.size(before) - 1) > ZOOMING
        if self._learned % (2 if pose[poses.ANGLE] else 4) == 1:
            pose = self._angle.refine(window, pose)
            pose[poses.ANGLE] *= abs(pose[poses.ANGLE]) > UPRIGHT
        return pose
