"""The default way to follow: correlation filters for position, size and angle, and colour."""

import cv2
import numpy as np

from ism_tracker.following import poses
from ism_tracker.following.colour import ColourModel, Outline, colour_bins
from ism_tracker.following.dcf import SpatialDcf
from ism_tracker.following.long_term import Match
from ism_tracker.following.scale import ScaleFilter
from ism_tracker.following.window import (
    CELL,
    OBJECT_CELLS,
    WINDOW_CELLS,
    SearchWindow,
    object_cells,
)
from ism_tracker.types.arrays import Array, Image


class CorrelationParameters:
    """Tuned by hand on the six single-object videos and on half of the MOTChallenge people."""

    size_step, sizes = 0.07, 11
    zooming = 0.015  # change of size in a frame, above which it is measured in every frame
    angle_step, angles = 0.12, 9
    # elongations, and the correlation asked of a turned view at each: a stride is not a turn
    rigid = (1.5, 3.0), (0.1, 0.45)
    # radians under which a turn is dropped: on a body that bends, a small one is noise
    upright = 0.16
    # what the right colours, and the expected place, add to a response
    colour_weight, nearness_weight = 0.2, 0.15
    grey = 4  # levels between a pixel's channels, on average, under which a window has no colour
    # the fraction of its velocity that an object keeps, and its learning rate
    momentum, agility = 0.7, 0.3


PARAMS = CorrelationParameters()


_HALF_CELL = CELL // 2
_BELL = cv2.getGaussianKernel(WINDOW_CELLS, OBJECT_CELLS / 2, cv2.CV_32F)
_NEAR = _BELL @ _BELL.T / _BELL.max() ** 2
_ZOOM, _TURN = np.array([0, 0, 1, 1, 0, 0]), np.array([0, 0, 0, 0, 1, 0])


class CorrelationTracker:
    """See `ShortTermTracker`."""

    def __init__(self, image: Image, pose: Array) -> None:
        self._extent = object_cells(pose)
        window = SearchWindow(image, pose, self._extent)
        bins = colour_bins(window.halved)
        self._colours = ColourModel(bins, self._extent * _HALF_CELL)
        probabilities = self._colours.probabilities(bins)
        self._outline = Outline(probabilities, self._extent * _HALF_CELL)
        self._coloured = np.ptp(window.halved, axis=2).mean() > PARAMS.grey
        cell_probabilities = cv2.blur(cv2.pyrDown(probabilities), (3, 3))
        self._position = SpatialDcf(window.channels, self._extent, cell_probabilities)
        self._size = ScaleFilter(window, pose, PARAMS.size_step * _ZOOM, PARAMS.sizes)
        rigid = float(np.interp(self._extent.max() / self._extent.min(), *PARAMS.rigid))
        self._angle = ScaleFilter(window, pose, PARAMS.angle_step * _TURN, PARAMS.angles, rigid)
        self._velocity = np.zeros(2)
        self._learned, self._zooming = 0, True

    def advance(self, image: Image, pose: Array) -> Match:
        centre = pose[poses.CENTRE]
        match = self.locate(image, poses.moved(pose, centre + PARAMS.momentum * self._velocity))
        self._velocity += PARAMS.agility * (match.pose[poses.CENTRE] - centre - self._velocity)
        return match

    def locate(self, image: Image, pose: Array) -> Match:
        window = SearchWindow(image, pose, self._extent)
        spectrum, bins = self._position.spectrum(window.channels), colour_bins(window.halved)
        probabilities = self._colours.probabilities(bins)
        likeness = cv2.resize(self._colours.likeness(probabilities), window.channels.shape[1:])
        prior = PARAMS.colour_weight * likeness + PARAMS.nearness_weight * _NEAR
        offset, strength = self._position.find(spectrum, prior)

        def learn() -> Array:
            self._position.learn(spectrum, offset)
            self._colours.learn(bins, offset * _HALF_CELL)
            if self._coloured:  # Brightness alone ends at shadows as often as at objects.
                self._outline.learn(probabilities, offset * _HALF_CELL)
            return self._refine(window, window.pose_at(offset))

        return Match(window.pose_at(offset), strength, learn)

    def scan(self, window: SearchWindow) -> Array:
        return window.pose_at(self._position.scan(window.channels))

    def outline(self, pose: Array) -> Array:
        return self._outline.around(pose)

    def _refine(self, window: SearchWindow, pose: Array) -> Array:
        """Measure size and angle: in turn, and more often while they change."""
        self._learned += 1
        if self._zooming or self._learned % 2 == 0:
            before, pose = pose, self._size.refine(window, pose)
            self._zooming = abs(poses.size(pose) / poses.size(before) - 1) > PARAMS.zooming
        if self._learned % (2 if pose[poses.ANGLE] else 4) == 1:
            pose = self._angle.refine(window, pose)
            pose[poses.ANGLE] *= abs(pose[poses.ANGLE]) > PARAMS.upright
        return pose
