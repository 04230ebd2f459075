"""Objects' places in the world: measured from boxes, filtered, and compared with later boxes.

A camera measures the surface that faces it. A place is the centre, guessed to lie a little behind
that, so that it stays put as the camera walks round. Lengths are metres, and a size is the root of
width times height.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ism_tracker.geometry.camera import Camera
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array


class WorldParameters:
    """Set from the usual errors of depth cameras and odometry, and checked on the rendered room
    with noise added. None was tuned on a real recording. Errors are standard deviations.
    """

    # One measurement
    box_error = 0.06  # sizes
    pose_error = 0.01  # radians, at first
    pose_error_limits, pose_error_rate = (0.005, 0.06), 0.04  # as it is learned
    pose_delay = 0.03  # seconds, which matter while the camera turns
    depth_error = 0.015  # of the distance
    guess_error = 0.08  # the same, by a known height or the ground
    unknown_distance = 2.0  # assumed where nothing gives one
    inset = 0.4  # of the lesser of width and height, from the surface to the centre
    # The filter's two modes
    creep = 0.01  # of a still object's place in one second, as odometry drifts
    acceleration = 0.6  # of a moving one's speed in one second
    mode_seconds = 5.0
    depth_gate = 0.5, 0.05, 1.0  # sizes, distances, m/s: a greater leap is an occluder's reading
    size_rate = 0.1
    moving_seconds, moving_sizes = 1.5, 0.5  # it moves if it goes so far in that time
    # Knowing a place again
    view_error = 0.25  # sizes, of a cut box, or between two sides of an object
    same_view_error = 0.14  # the same, from one side
    size_error = 0.35  # log size
    wrong_depth = 0.003  # probability of a reading from the background or an occluder
    same_place_odds = 7.0  # log odds
    tail = 9.0  # degrees of freedom
    # Odometry's error after a metre, after a radian (in radians), and after a second
    drift = 0.04, 0.015, 0.005


PARAMS = WorldParameters()
_NEAREST = 0.05
_EYE = np.eye(3)
_GAP_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Sightings:
    """A frame's m boxes, as a camera with a pose sees them.

    Attributes:
        rays: (m, 2) of the centres.
        extents: (m, 2) widths and heights at z = 1.
        cuts: (m, 2) along x and y: -1 or 1 where the image's border cuts the low or the high side.
        whole: (m,) whether it cuts none.
        distances: (m,) z, or NaN.
        errors: (m,) of the distances, as fractions of them.
        depth: the frame's, if any.
        odometer: knows how good the pose is.
    """

    camera: Camera
    rays: Array
    extents: Array
    cuts: Array
    whole: Array
    distances: Array
    errors: Array
    depth: Array | None
    odometer: "Odometer"

    @classmethod
    def of(
        cls,
        found: Array,
        camera: Camera,
        depth: Array | None,
        height: float,
        ground_z: float | None,
        odometer: "Odometer",
    ) -> "Sightings":
        """Of (m, 4) boxes. A distance is by depth, or else by a `height` above 0, or the ground."""
        centres, margins = boxes.centres(found), 2 + 0.04 * boxes.extents(found)
        sides = np.repeat(centres[:, None], 4, axis=1)
        sides[:, range(4), [0, 1, 0, 1]] = found
        edges = camera.rays(sides.reshape(-1, 2)).reshape(-1, 4, 2)[:, range(4), [0, 1, 0, 1]]
        low, high = found[:, :2] < margins, found[:, 2:] > camera.extent - margins
        distances, errors = np.full(len(found), math.nan), np.full(len(found), PARAMS.depth_error)
        # One that lies mostly on another may be a second box on the same object.
        overlaps = (boxes.intersections(found, found) > 0) & (boxes.iou(found, found) < 0.6)
        for row, box in enumerate(map(boxes.as_box, found)):
            if depth is not None:
                distances[row] = camera.distance_by_depth(box, depth, found[overlaps[row]])
            if math.isnan(distances[row]):
                errors[row] = PARAMS.guess_error
                if height and not (low[row, 1] or high[row, 1]):
                    distances[row] = camera.distance_by_height(box, height)
                elif ground_z is not None and not high[row, 1]:
                    distances[row] = camera.distance_by_ground(box, ground_z)
        extents, whole = np.maximum(boxes.extents(edges), 1e-6), (low | high).sum(axis=1) == 0
        rays, cuts = boxes.centres(edges), 1.0 * high - low
        return cls(camera, rays, extents, cuts, whole, distances, errors, depth, odometer)

    @property
    def bearing_error(self) -> float:
        """Radians, from the pose alone."""
        return math.hypot(self.odometer.jitter, PARAMS.pose_delay * self.odometer.turning)

    def completed(self, expected: Array, columns: Array | int) -> tuple[Array, Array]:
        """Rays and extents of some boxes, with what the border cut off of `expected` put back."""
        cuts, extents = self.cuts[columns], self.extents[columns]
        lacking = np.maximum(expected - extents, 0) * np.abs(cuts)
        return self.rays[columns] + cuts * lacking / 2, extents + lacking


class Place:
    """One object's position and velocity: an IMM filter with a still mode and a moving one.

    Attributes:
        extent: (2,) width and height.
        ranged: whether a distance has been measured. Until then it is a guess along the ray.
        whole: whether the object has been seen uncut.
        drift: variance that the odometry has added since the last measurement, at `stamp`.
        moving: whether it was then on its way somewhere.
    """

    extent: Array
    ranged: bool
    whole: bool
    stamp: float
    _trust: float
    _modes: Array

    def __init__(self, sightings: Sightings, column: int, stamp: float) -> None:
        self._start(sightings, column, stamp, PARAMS.unknown_distance)

    @property
    def position(self) -> Array:
        """(3,)."""
        return self._modes @ self._means[:, :3]

    @property
    def velocity(self) -> Array:
        """(3,) metres a second."""
        return self._modes @ self._means[:, 3:]

    @property
    def covariance(self) -> Array:
        """(3, 3) of the position, drift included."""
        return np.tensordot(self._modes, self._covariances[:, :3, :3], 1) + self.drift * _EYE

    @property
    def inset(self) -> float:
        """How far the centre is taken to lie behind the surface."""
        return PARAMS.inset * float(self.extent.min())

    @property
    def surface(self) -> Array:
        """(3,) the middle of the side that was last seen."""
        return self.position - self.inset * self._sight_line

    def turned(self, camera: Camera) -> float:
        """Radians between a camera's line of sight and the last one."""
        line = self.position - camera.to_world(np.zeros(3))
        lengths = math.sqrt((line @ line) * (self._sight_line @ self._sight_line)) + 1e-9
        return math.acos(line @ self._sight_line / lengths)

    def shift(self, offset: Array) -> None:
        """Move it by a (3,) correction of the odometry."""
        self._means[:, :3] += offset

    def offset(self, sightings: Sightings, column: int) -> Array:
        """(3,) from here to where a box puts the object."""
        return self._measure(sightings, column)[0] - self.position

    def correct(self, sightings: Sightings, column: int, stamp: float) -> None:
        """Take in a box of the object."""
        measured, whole = math.isfinite(sightings.distances[column]), sightings.whole[column]
        if not self.ranged or (measured and whole and not self.whole):
            self._start(sightings, column, stamp, self._distance(sightings.camera))
            return
        seconds, camera = stamp - self.stamp, sightings.camera
        self._predict(seconds)
        z, size = self._distance(camera), math.sqrt(self.extent.prod())
        if measured:
            gate = np.dot(PARAMS.depth_gate, (size, z, min(seconds, 0.2)))
            measured = abs(sightings.distances[column] - z) < gate + 2 * math.sqrt(
                self.covariance.trace() / 3
            )
            # The distance that has been read for longer is the object's.
            self._trust = min(self._trust + (1 if measured else -1) * min(seconds, 0.2), 2.0)
            if self._trust < 0:
                self._start(sightings, column, stamp, z)
                return
        point, noise, extent = self._measure(sightings, column, 0.0 if measured else z)
        if whole and seconds < _GAP_SECONDS:
            rays = _rays(camera.from_world(np.array([point, self.position])))[0]
            sightings.odometer.learn(math.dist(*rays), 0.5 * PARAMS.box_error * size / z)
        errors, spreads = point - self._means[:, :3], self._covariances[:, :3, :3] + noise
        squares = np.einsum("ki,kij,kj->k", errors, np.linalg.inv(spreads), errors)
        likelihoods = np.exp(_student(squares, 3)) / np.sqrt(np.linalg.det(spreads))
        self._modes = self._modes * likelihoods / (self._modes @ likelihoods)
        # An outlier, such as a reading of the background, counts for less the further out it is.
        spreads += noise * (np.maximum(squares / 9 - 1, 0) ** 2)[:, None, None].clip(0, 100)
        gains = self._covariances[:, :, :3] @ np.linalg.inv(spreads)
        self._means += (gains @ errors[..., None])[..., 0]
        self._covariances -= gains @ self._covariances[:, :3]
        if whole and measured and squares.min() < 25:
            self.extent += PARAMS.size_rate * (extent - self.extent)
        elif measured and not self.whole:
            self.extent = extent
        self.stamp = stamp
        self._face(sightings.camera)
        self._judge_motion(sightings)

    def _start(self, sightings: Sightings, column: int, stamp: float, guess: float) -> None:
        self.extent, self.whole = np.zeros(2), bool(sightings.whole[column])
        self.ranged = math.isfinite(sightings.distances[column])
        point, noise, self.extent = self._measure(sightings, column, 0.0 if self.ranged else guess)
        self._means = np.tile(np.concatenate([point, np.zeros(3)]), (2, 1))
        self._covariances = np.zeros((2, 6, 6))
        self._covariances[:, :3, :3], self._covariances[1, 3:, 3:] = noise, _EYE
        self._modes = np.array([0.8, 0.2])
        self._trail: deque[tuple[float, Array]] = deque()
        self.stamp, self.drift, self.moving = stamp, 0.0, False
        self._trust = 0.05
        self._face(sightings.camera)

    def _face(self, camera: Camera) -> None:
        line = self.position - camera.to_world(np.zeros(3))
        self._sight_line = line / (self._distance(camera) + self.inset)

    def _distance(self, camera: Camera) -> float:
        return max(float(camera.from_world(self.position)[2]) - self.inset, _NEAREST)

    def _measure(
        self, sightings: Sightings, column: int, guess: float = 0.0
    ) -> tuple[Array, Array, Array]:
        """A box's (3,) point in the world, its (3, 3) covariance, and the (2,) extent.

        A `guess` stands in for its distance.
        """
        camera, z, error = sightings.camera, sightings.distances[column], sightings.errors[column]
        if guess or math.isnan(z):
            z, error = guess or self._distance(camera), 0.5
        ray, extent = sightings.completed(self.extent / z, column)
        extent = extent * z
        inset = self.inset or PARAMS.inset * extent.min()
        size = math.sqrt(extent.prod())
        of_box = PARAMS.box_error if sightings.whole[column] else PARAMS.view_error
        z += inset
        point = camera.to_world(z * np.append(ray, 1))
        along = point - camera.to_world(np.zeros(3))
        across = (of_box * size) ** 2 + (sightings.bearing_error * z) ** 2
        return point, across * _EYE + error**2 * np.outer(along, along), extent

    def _predict(self, seconds: float) -> None:
        leaving = self._modes * -math.expm1(-seconds / PARAMS.mode_seconds) / 2
        self._modes = self._modes + leaving[::-1] - leaving
        taken, apart = leaving[::-1] / self._modes, self._means[::-1] - self._means
        self._means += taken[:, None] * apart
        spread = (1 - taken)[:, None, None] * apart[:, :, None] * apart[:, None]
        self._covariances += taken[:, None, None] * (
            self._covariances[::-1] - self._covariances + spread
        )
        step = min(seconds, _GAP_SECONDS)
        moves = np.kron([[[1, 0], [0, 0]], [[1, step], [0, 1]]], _EYE)
        noise = np.zeros((2, 2, 2))
        noise[1] = (
            PARAMS.acceleration**2 * step * np.array([[step**2 / 3, step / 2], [step / 2, 1]])
        )
        noise[:, 0, 0] += PARAMS.creep**2 * seconds + self.drift
        self._means = (moves @ self._means[..., None])[..., 0]
        self._covariances = moves @ self._covariances @ moves.swapaxes(1, 2) + np.kron(noise, _EYE)
        self.drift = 0.0

    def _judge_motion(self, sightings: Sightings) -> None:
        self._trail.append((self.stamp, self.position))
        while self._trail[0][0] < self.stamp - PARAMS.moving_seconds:
            self._trail.popleft()
        trail = sightings.camera.from_world(np.array([point for _, point in self._trail]))
        third = len(trail) // 3 + 1
        way = np.median(trail[-third:], axis=0) - np.median(trail[:third], axis=0)
        # Along the ray, readings slip between an object and its surroundings.
        moved = np.linalg.norm(way * (1, 1, 0.5))
        limit = PARAMS.moving_sizes * math.sqrt(self.extent.prod())
        self.moving = bool(moved > math.hypot(limit, 3 * sightings.bearing_error * trail[-1, 2]))

    def settle(self) -> None:
        """It has been lost. Unless it was moving, it is where it mostly was of late.

        Its last boxes are the worst: cut, blurred or half hidden.
        """
        if self._trail and not self.moving:
            self._means[:, :3] = np.median([point for _, point in self._trail], axis=0)
            self._means[:, 3:] = 0


def expected_boxes(places: Sequence[Place], camera: Camera) -> tuple[Array, Array]:
    """(n, 4) pixels and (n,) z of n > 0 places. Those behind the camera lie far outside."""
    rays, distances = _surfaces(places, camera)
    extents = np.array([place.extent for place in places]) / distances[:, None]
    corners = boxes.from_centres(rays, extents).reshape(-1, 2)
    return camera.pixels(corners).reshape(-1, 4), distances


def same_place_odds(places: Sequence[Place], sightings: Sightings, columns: Array) -> Array:
    """(n, k) log odds that k boxes show the objects that stood at n > 0 places, and no others."""
    camera = sightings.camera
    assert camera.pose is not None
    rays, z = _surfaces(places, camera)
    extents = np.array([place.extent for place in places])
    turn = camera.pose[:3, :3]
    covariances = turn.T @ np.array([place.covariance for place in places]) @ turn
    sideways = np.concatenate([np.tile(np.eye(2), (len(z), 1, 1)), -rays[..., None]], axis=2)
    turned = [place.turned(camera) for place in places]
    view_errors = np.interp(turned, (0, 1), (PARAMS.same_view_error, PARAMS.view_error))
    own = view_errors**2 * extents.prod(axis=1) + (PARAMS.pose_error * z) ** 2
    spreads = sideways @ covariances @ sideways.swapaxes(1, 2)
    spreads += (own + (sightings.bearing_error * z) ** 2)[:, None, None] * np.eye(2)

    expected = (extents / z[:, None])[:, None]
    found, found_extents = sightings.completed(expected, columns)
    errors = (found - rays[:, None]) * z[:, None, None]
    squares = np.einsum("nki,nij,nkj->nk", errors, np.linalg.inv(spreads), errors)
    squares /= np.where(sightings.whole[columns], 1, 1.5)
    resized = np.log(found_extents / expected).mean(axis=2) / PARAMS.size_error
    # What was never seen whole may well be larger.
    resized *= np.array([place.whole for place in places])[:, None] | (resized < 0)

    distances = sightings.distances[columns]
    variances = (covariances[:, 2, 2] + own + PARAMS.view_error**2 * extents.prod(axis=1))[
        :, None
    ] + (sightings.errors[columns] * distances) ** 2
    along = np.nan_to_num((distances - z[:, None]) ** 2 / variances)
    lateral = _student(squares + resized**2, 3)
    odds = np.maximum(
        _student(squares + resized**2 + along, 4), lateral + math.log(PARAMS.wrong_depth)
    )
    vagueness = np.log(np.sqrt(np.linalg.det(spreads)) / own).clip(0, 4)
    return PARAMS.same_place_odds + odds - 0.5 * vagueness[:, None]


def moved_pixels(
    pixels: Array, distances: Array, before: Camera, after: Camera
) -> tuple[Array, Array]:
    """Where still points at (n, 2) pixels and (n,) z lie from another pose, and their zooms."""
    points = np.column_stack([before.rays(pixels), np.ones(len(pixels))]) * distances[:, None]
    rays, z = _rays(after.from_world(before.to_world(points)))
    return after.pixels(rays), (distances / z).clip(0.5, 2)


class Odometer:
    """Measures how far a camera has gone, in strides that the jitter of its poses does not make.

    Attributes:
        turning: radians a second, between the last two poses.
        jitter: radians by which a pose is usually off.
    """

    def __init__(self) -> None:
        self._last: tuple[float, Array] | None = None
        self._stride_start = np.eye(4)
        self.turning, self.jitter = 0.0, PARAMS.pose_error

    def learn(self, error: float, of_box: float) -> None:
        """Take the radians by which a box missed its prediction, and those that are its own."""
        # The median length of a normal error in two dimensions is 1.18 standard deviations.
        step = PARAMS.pose_error_rate * np.sign(error - 1.18 * math.hypot(self.jitter, of_box))
        self.jitter = float(np.clip(self.jitter * math.exp(step), *PARAMS.pose_error_limits))

    def drift(self, stamp: float, pose: Array) -> float:
        """The variance that the odometry has added to places a few metres off, since the last."""
        (before, previous), self._last = self._last or (stamp, pose), (stamp, pose)
        if before == stamp:
            self._stride_start = pose
            return 0.0
        seconds = stamp - before
        self.turning = _apart(previous, pose)[1] / seconds
        metres, radians = _apart(self._stride_start, pose)
        by_metre, by_radian, by_second = PARAMS.drift
        variance = by_second**2 * seconds
        if metres > 0.15 or radians > 0.15:
            self._stride_start = pose
            variance += by_metre**2 * metres + (by_radian * PARAMS.unknown_distance) ** 2 * radians
        return variance


def _apart(first: Array, second: Array) -> tuple[float, float]:
    """Metres and radians between two poses."""
    cosine = (np.vdot(first[:3, :3], second[:3, :3]) - 1) / 2
    return math.dist(first[:3, 3], second[:3, 3]), math.acos(min(max(cosine, -1), 1))


def _surfaces(places: Sequence[Place], camera: Camera) -> tuple[Array, Array]:
    """(n, 2) rays and (n,) z at which a camera should see some places' objects."""
    rays, z = _rays(camera.from_world(np.array([place.position for place in places])))
    return rays, np.maximum(z - [place.inset for place in places], _NEAREST)


def _rays(points: Array) -> tuple[Array, Array]:
    """(n, 2) rays and (n,) z of points in the optical frame; far to the side for those behind."""
    z = np.maximum(points[:, 2], _NEAREST)
    return np.where(points[:, 2:] > _NEAREST, points[:, :2] / z[:, None], 1e3).clip(-1e3, 1e3), z


def _student(squares: Array, dimensions: int) -> Array:
    """The log density of Student's t at squared Mahalanobis distances, less that at 0."""
    return -(PARAMS.tail + dimensions) / 2 * np.log1p(squares / PARAMS.tail)
