"""Harris and curvature-scale-space corners. All are (n, 2) int columns and rows.

All contours lie end to end in one array of complex points. OpenCV traces a thin edge there and
back, so every contour is closed, and the end of an edge or a T-junction is a sharp turn in it.
"""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import cKDTree

from ism_tracker.types.arrays import Array

DERIVATIVE_SIGMA, WINDOW_SIGMA, HARRIS_K = 5.0, 1.2, 0.06
"""Derivatives this coarse put corners on parts, such as the middle of a wheel, not on texture."""
HARRIS_FLOOR = 0.7
"""The fourth root of the weakest response, in grey levels a pixel."""
HARRIS_SPACING = 5
SAME_CORNER = 3.0
"""Pixels within which two detectors have found one corner."""


def find_corners(grey: Array, kind: str) -> Array:
    """The "harris", "css" or "joint" corners of a uint8 grey image."""
    if kind == "harris":
        return harris_corners(grey)
    if kind == "css":
        return _merged(curvature_corners(grey))
    return _merged(np.vstack([harris_corners(grey), curvature_corners(grey)]))


def harris_corners(grey: Array) -> Array:
    """Maxima of Harris and Stephens's response, under a Gaussian window."""
    smooth = _blurred(grey.astype(np.float32), DERIVATIVE_SIGMA)
    across = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=1 / 8)
    down = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=1 / 8)
    xx, yy, xy = (_blurred(each, WINDOW_SIGMA) for each in (across**2, down**2, across * down))
    response = xx * yy - xy * xy - HARRIS_K * (xx + yy) ** 2
    highest = cv2.dilate(response, np.ones((HARRIS_SPACING,) * 2, np.uint8))
    found = np.flatnonzero((response >= highest) & (response > HARRIS_FLOOR**4))
    return np.stack(np.divmod(found, grey.shape[1])[::-1], axis=1)


def _blurred(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (2 * round(3 * sigma) + 1,) * 2, sigma)


def _merged(points: Array) -> Array:
    """Without the points that lie close to an earlier one."""
    pairs = cKDTree(points).query_pairs(SAME_CORNER, output_type="ndarray")
    return np.delete(points, pairs[:, 1], axis=0)


EDGE_SIGMA, SIGMA = 1.4, 3.0
"""Smoothing of the image, and of its contours."""
ROUNDNESS = 1.5
"""A corner's curvature is at least this many times the mean over its region of support."""
WIDEST_ANGLE = np.radians(162)
STRONG_EDGE = 0.5
"""Canny's upper threshold, as a fraction of the image's strongest gradient. The lower one is 0."""
_STRAIGHT = 0.02
_SHORTEST = 30
_WRAP = 12


def curvature_corners(grey: Array) -> Array:
    """(n, 2) columns and rows in a uint8 grey image. Most are given twice, once for each side."""
    soft = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), EDGE_SIGMA)
    across, down = (cv2.Sobel(soft, -1, *order, scale=16) for order in ((1, 0), (0, 1)))
    upper = STRONG_EDGE * float(cv2.magnitude(across, down).max())
    edges = cv2.Canny(across.astype(np.int16), down.astype(np.int16), 0, upper, L2gradient=True)
    traced = cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    contours = [each[:, 0] @ (1, 1j) for each in traced if len(each) >= _SHORTEST]
    if not contours:
        return np.empty((0, 2), int)
    lengths = np.array([len(each) for each in contours])
    owners = np.arange(len(contours)).repeat(lengths)
    starts = (np.cumsum(lengths) - lengths)[owners]
    points = np.concatenate(contours)
    smooth, curvature = _smoothed(contours, owners)

    def along(indices: Array, steps: Array | int) -> Array:
        return starts[indices] + (indices - starts[indices] + steps) % lengths[owners[indices]]

    every = np.arange(len(points))
    before, after = curvature[along(every, -1)], curvature[along(every, 1)]
    peaks = np.flatnonzero((curvature > before) & (curvature >= after) & (curvature > _STRAIGHT))
    # The region of support reaches to the minimum of curvature on either side.
    bounds = (curvature <= before) & (curvature < after) | (every == starts)
    regions = np.cumsum(bounds) - 1
    means = np.bincount(regions, curvature) / np.bincount(regions)
    corners = peaks[curvature[peaks] > ROUNDNESS * means[regions[peaks]]]
    # An angle is measured out to the neighbouring corners, so each removal widens the others' view.
    while len(corners):
        tangents = [
            _tangent(*(smooth[along(corners, steps)] for steps in (0, reach // 2, reach)))
            for reach in _reaches(corners, owners[corners], lengths)
        ]
        sharp = np.abs(np.angle(tangents[0] * tangents[1].conj())) <= WIDEST_ANGLE
        if sharp.all():
            break
        corners = corners[sharp]
    return np.stack([points[corners].real, points[corners].imag], axis=1).astype(int)


def _smoothed(contours: list[Array], owners: Array) -> tuple[Array, Array]:
    """The smoothed points of all contours, and the size of the curvature at each."""
    wrapped = np.concatenate([np.concatenate([c[-_WRAP:], c, c[:_WRAP]]) for c in contours])
    smooth = gaussian_filter1d(wrapped, SIGMA, truncate=3)
    velocity = np.gradient(smooth)
    speed = np.abs(velocity)
    turning = np.abs((velocity.conj() * np.gradient(velocity)).imag)
    # At the end of an edge the trace stops and reverses, which is as sharp as a turn can be.
    curvature = np.where(speed > 0.2, turning / (speed**3 + 1e-9), 100 - speed)
    own = np.arange(len(owners)) + (2 * owners + 1) * _WRAP
    return smooth[own], curvature[own]


def _reaches(corners: Array, owners: Array, lengths: Array) -> tuple[Array, Array]:
    """Steps back and on along its contour from each corner to the next, half-way round at most."""
    first, last = np.searchsorted(owners, owners), np.searchsorted(owners, owners, "right") - 1
    each, around = np.arange(len(corners)), lengths[owners]
    previous = corners[np.where(each == first, last, each - 1)]
    following = corners[np.where(each == last, first, each + 1)]
    back, on = ((gap - 1) % around + 1 for gap in (corners - previous, following - corners))
    return -np.minimum(back, around // 2), np.minimum(on, around // 2)


def _tangent(start: Array, middle: Array, end: Array) -> Array:
    """The direction in which the circle, or line, through three points leaves the first."""
    return (middle - start) * (end - start) * (end - middle).conj()
