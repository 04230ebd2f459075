"""The incremental visual tracker (IVT) of Ross, Lim, Lin and Yang (2008).

Optical flow moves the particles before they are scattered. Unlike the paper's, patches lose their
shading, fade towards their edges and are scaled to unit length. So one set of constants, and one
measure of a match, serve every object and light.
"""

import cv2
import numpy as np

from ism_tracker.following import poses
from ism_tracker.following.long_term import Match
from ism_tracker.following.window import CELL, SearchWindow, object_cells
from ism_tracker.types.arrays import Array, Image


class IvtParameters:
    """Tuned by hand on the six single-object videos, starting from the paper's."""

    rank, batch, forgetting = 16, 5, 0.99
    particles = 400
    # added to the logarithms of width and height, since the taper hides a patch's edges
    context = 0.15
    shading = 4.0  # pixels of a window; brightness that varies more slowly is taken for light
    # standard deviation of each number of a pose in one frame; the centre's is in sizes
    scatter = np.array([0.035, 0.035, 0.002, 0.002, 0.01, 0.001])
    zoom_scatter = 0.012
    noise = 3e-3
    # a particle that lies so much further from the subspace weighs e times less
    temperature = 0.005
    wide = 3.0  # how many times wider the particles of a fresh search start


PARAMS = IvtParameters()


class IncrementalPca:
    """The mean and main directions of a stream of vectors, which are not kept.

    Args:
        first: (d,) the first vector.
        rank: most directions kept.
        forgetting: what the past is multiplied by at each update; 1 forgets nothing.

    Attributes:
        mean: (d,).
        basis: (d, k) orthonormal columns.
        singular_values: (k,) of the centred vectors.
        count: the effective number of vectors.
    """

    def __init__(self, first: Array, rank: int, forgetting: float) -> None:
        self._rank, self._forgetting = rank, forgetting
        self.mean = first
        self.basis: Array = np.zeros((len(first), 0), first.dtype)
        self.singular_values: Array = np.zeros(0, first.dtype)
        self.count = 1.0

    def update(self, batch: Array) -> None:
        """Add (m, d) vectors."""
        old, new = self._forgetting * self.count, len(batch)
        batch_mean = batch.mean(axis=0)
        # The extra column is the scatter that appears because the two means differ.
        mean_move = (old * new / (old + new)) ** 0.5 * (batch_mean - self.mean)
        past = self.basis * (self._forgetting * self.singular_values)
        orthogonal, small = np.linalg.qr(np.column_stack([past, (batch - batch_mean).T, mean_move]))
        turn, values, _ = np.linalg.svd(small, full_matrices=False)
        kept = min(self._rank, int((values > 1e-4).sum()))
        self.basis, self.singular_values = orthogonal @ turn[:, :kept], values[:kept]
        self.mean = (old * self.mean + new * batch_mean) / (old + new)
        self.count = old + new

    def distances(self, vectors: Array, noise: float) -> Array:
        """(n,) squared distances of (n, d) vectors: to the subspace, plus those within it.

        This is the Mahalanobis distance under probabilistic PCA, times the variance `noise` that
        it gives to each direction outside the subspace.
        """
        centred = vectors - self.mean
        variances = self.singular_values**2 / self.count
        explained = (centred @ self.basis) ** 2 @ (variances / (variances + noise))
        return np.einsum("nd,nd->n", centred, centred) - explained


SIDE = 32
FLOW_GRID = np.mgrid[-0.4:0.4:6j, -0.4:0.4:6j].reshape(2, -1).T.copy()

_LINE = np.sin(np.pi * (np.arange(SIDE) + 0.5) / SIDE)
_TAPER = np.outer(_LINE, _LINE).ravel().astype(np.float32)


class SubspaceTracker:
    """See `ShortTermTracker`."""

    def __init__(self, image: Image, pose: Array) -> None:
        self._extent = object_cells(pose)
        self._random = np.random.default_rng(0)
        self._before = SearchWindow(image, pose, self._extent)
        self._last = pose
        self._pca = IncrementalPca(
            _vectors(self._before, pose[None])[0], PARAMS.rank, PARAMS.forgetting
        )
        self._waiting: list[Array] = []
        self._cloud = np.zeros((PARAMS.particles, 6))

    def advance(self, image: Image, pose: Array) -> Match:
        window = SearchWindow(image, pose, self._extent)
        particles = self._scatter(self._flow(window, pose) + self._cloud, 1.0)
        match, distances = self._weigh(window, particles)
        weights = np.exp((distances.min() - distances.astype(np.float64)) / PARAMS.temperature)
        drawn = self._random.choice(PARAMS.particles, PARAMS.particles, p=weights / weights.sum())
        self._cloud = particles[drawn] - match.pose
        self._before, self._last = window, match.pose
        return match

    def locate(self, image: Image, pose: Array) -> Match:
        window = SearchWindow(image, pose, self._extent)
        for spread in (PARAMS.wide, 1.0):
            match, _ = self._weigh(
                window, self._scatter(np.tile(pose, (PARAMS.particles // 2, 1)), spread)
            )
            pose = match.pose
        return match

    def scan(self, window: SearchWindow) -> Array:
        width, height = (
            np.round(self._extent * np.exp(PARAMS.context) * CELL / 2).astype(int).tolist()
        )
        mean = cv2.resize(self._pca.mean.reshape(SIDE, SIDE), (width, height))
        grey = _detail(cv2.cvtColor(window.halved, cv2.COLOR_BGR2GRAY), PARAMS.shading / 2)
        corner = cv2.minMaxLoc(cv2.matchTemplate(grey, mean, cv2.TM_CCOEFF_NORMED))[3]
        return window.pose_at((2 * np.array(corner) + (width, height) - len(grey)) / CELL)

    def outline(self, pose: Array) -> Array:
        return pose

    def _flow(self, window: SearchWindow, pose: Array) -> Array:
        """The pose, moved by the median optical flow of a grid on the object."""
        if poses.distance(self._last, pose) > PARAMS.scatter[0]:
            return pose  # It was found again elsewhere, so the window before does not show it.
        start = FLOW_GRID * self._extent * CELL + len(window.grey) / 2
        old = (start + self._before.offset(pose) * CELL).astype(np.float32)
        new, found, _ = cv2.calcOpticalFlowPyrLK(
            self._before.grey,
            window.grey,
            old,
            start.astype(np.float32),
            winSize=(13, 13),
            maxLevel=2,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        moves = (new - start)[found.ravel() == 1]
        return window.pose_at(np.median(moves, axis=0) / CELL) if len(moves) else pose

    def _scatter(self, particles: Array, spread: float) -> Array:
        """Brownian motion. The first particle stays, so that a right guess is not spoiled."""
        steps = self._random.normal(size=particles.shape) * PARAMS.scatter
        steps[:, poses.CENTRE] *= poses.size(particles[0])
        steps[:, poses.EXTENT] += self._random.normal(size=(len(steps), 1)) * PARAMS.zoom_scatter
        steps[0] = 0
        return particles + spread * steps

    def _weigh(self, window: SearchWindow, particles: Array) -> tuple[Match, Array]:
        """The best particle, and each one's distance from the subspace."""
        vectors = _vectors(window, particles)
        distances = self._pca.distances(vectors, PARAMS.noise)
        best = distances.argmin()

        def learn() -> Array:
            self._waiting.append(vectors[best].copy())
            if len(self._waiting) == PARAMS.batch:
                self._pca.update(np.array(self._waiting))
                self._waiting = []
            return particles[best]

        # The best of many unrelated patches lies about this far off, and so does a flat one.
        unrelated = float(vectors[best] @ vectors[best] / 2 + self._pca.mean @ self._pca.mean)
        strength = max(1 - float(distances[best]) / max(unrelated, 1e-6), 0.0)
        return Match(particles[best], strength, learn), distances


def _vectors(window: SearchWindow, particles: Array) -> Array:
    """(n, SIDE * SIDE) float32 tapered patches of unit length, unless they are flat."""
    wider = particles + np.array([0, 0, PARAMS.context, PARAMS.context, 0, 0])
    vectors = window.patches(_detail(window.grey, PARAMS.shading), wider, SIDE).reshape(
        len(particles), -1
    )
    vectors *= _TAPER
    vectors /= np.sqrt(np.einsum("nd,nd->n", vectors, vectors) + SIDE**2 / 4)[:, None]
    return vectors


def _detail(grey: Array, blur: float) -> Array:
    """float32 grey levels, less their surroundings'."""
    levels = grey.astype(np.float32)
    return levels - cv2.GaussianBlur(levels, None, blur)
