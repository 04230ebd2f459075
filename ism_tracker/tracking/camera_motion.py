"""What moved between two frames: the camera, and the objects.

The camera's motion is a similarity, fitted by RANSAC to pyramidal Lucas-Kanade flow, as in BoT-SORT
(Aharon et al., 2022) but on a fixed grid. A box moves by its points' median flow (Kalal et al.,
2010), which is checked by their agreement in place of the forward-backward error.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import centres, extents, sizes


class FlowParameters:
    """Set by hand for speed, and checked on the MOTChallenge sequences."""

    thumbnail_pixels = 320 * 240
    min_texture = 1e-3
    min_inliers = 8
    inlier_pixels = 1.0  # of a thumbnail
    zoom_limits = (0.8, 1.25)
    min_box_inliers = 6  # of nine
    max_difference = 24  # grey levels


PARAMS = FlowParameters()


_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03)

GRID = np.dstack(np.meshgrid(np.linspace(0.06, 0.94, 10), np.linspace(0.07, 0.93, 7))).reshape(
    -1, 2
)
"""Where the scene is followed, as fractions of the frame."""

_BOX_GRID = np.stack(np.meshgrid([-0.15, 0, 0.15], [-0.25, 0, 0.2]), -1).reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """A frame, small and grey. `scale` is its pixels for one of the frame's `size`."""

    pixels: Array
    scale: float
    size: tuple[int, int]

    @classmethod
    def of(cls, image: Image) -> "Thumbnail":
        """The thumbnail of a frame, at a cost that does not grow with the frame."""
        height, width = image.shape[:2]
        scale = min(1.0, (PARAMS.thumbnail_pixels / (width * height)) ** 0.5)
        shape = max(round(width * scale), 1), max(round(height * scale), 1)
        if scale < 0.35:
            image = cv2.resize(image, (2 * shape[0], 2 * shape[1]))
        return cls(
            cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), shape), scale, (width, height)
        )


def camera_motion(
    before: Thumbnail, after: Thumbnail, boxes: Array, expected: Array | None = None
) -> Array | None:
    """The (2, 3) similarity that moves the scene outside (n, 4) boxes, if one can be measured.

    Given the (k, 2) pixels at which the `GRID` is `expected`, it is the motion that remains.
    """
    points = GRID[:, None] * before.size
    within: Array = (points > boxes[:, :2]) & (points < boxes[:, 2:])
    inside = (within[..., 0] & within[..., 1]).any(axis=1)
    points = (points[~inside, 0] * before.scale).astype(np.float32)
    if len(points) < PARAMS.min_inliers or min(before.pixels.shape) < 16:
        return None
    start = points if expected is None else (expected[~inside] * before.scale).astype(np.float32)
    camera, fraction = _fit_camera(before, after, points, start, start.copy())
    if fraction < 0.5:
        # The view may have jumped further than local flow can follow.
        shift, _ = cv2.phaseCorrelate(np.float32(before.pixels), np.float32(after.pixels))
        other, other_fraction = _fit_camera(
            before, after, points, start, points + np.float32(shift)
        )
        if other_fraction > fraction:
            camera, fraction = other, other_fraction
    if camera is None or fraction < 0.3:
        return None
    camera[:, 2] /= before.scale
    return camera


def _fit_camera(
    before: Thumbnail, after: Thumbnail, points: Array, start: Array, guesses: Array
) -> tuple[Array | None, float]:
    """The similarity from `start` to where the points went, and the fraction of inliers."""
    moved, found, _ = _follow(before, after, points, guesses, window=8, levels=3)
    if found.sum() < PARAMS.min_inliers:
        return None, 0.0
    camera, agreeing = cv2.estimateAffinePartial2D(
        start[found],
        moved[found],
        ransacReprojThreshold=PARAMS.inlier_pixels,
        maxIters=100,
        refineIters=2,
    )
    if camera is None or agreeing.sum() < PARAMS.min_inliers:
        return None, 0.0
    if not PARAMS.zoom_limits[0] < np.hypot(*camera[:, 0]) < PARAMS.zoom_limits[1]:
        return None, 0.0
    return camera, float(agreeing.mean())


def object_shifts(before: Thumbnail, after: Thumbnail, boxes: Array, expected: Array) -> Array:
    """(n, 2) how far the content of n > 0 boxes moved, given a guess; NaN where it was lost."""
    points = centres(boxes)[:, None] + _BOX_GRID * extents(boxes)[:, None]
    start = (points * before.scale).reshape(-1, 2).astype(np.float32)
    guesses = ((points + expected[:, None]) * before.scale).reshape(-1, 2).astype(np.float32)
    moved, _, difference = _follow(before, after, start, guesses, window=8, levels=2)
    steps = (moved - start).reshape(points.shape) / before.scale
    good = (difference < PARAMS.max_difference).reshape(points.shape[:2])
    count = good.sum(axis=1)
    ordered = np.sort(np.where(good[..., None], steps, np.inf), axis=1)
    shifts = ordered[np.arange(len(boxes)), count // 2]
    apart = np.abs(steps - shifts[:, None]).max(axis=2)
    near = apart < (0.5 / before.scale + 0.03 * sizes(boxes))[:, None]
    shifts[(good & near).sum(axis=1) < PARAMS.min_box_inliers] = np.nan
    return shifts


def _follow(
    before: Thumbnail, after: Thumbnail, points: Array, guesses: Array, window: int, levels: int
) -> tuple[Array, Array, Array]:
    """Where (n, 2) points went, whether each was found, and how much its surroundings changed."""
    moved, found, difference = cv2.calcOpticalFlowPyrLK(
        before.pixels,
        after.pixels,
        points,
        guesses,
        winSize=(window, window),
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=PARAMS.min_texture,
    )
    found = found.ravel() > 0
    return moved.reshape(-1, 2), found, np.where(found, difference.ravel(), np.float32(255))
