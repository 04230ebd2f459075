"""The Gaussian kernel, for the verifier and the recogniser."""

import cv2
import numpy as np

from ism_tracker.vocabulary.arrays import Array


class Gaussian:
    """The kernel between fixed (n, d) points and any others."""

    def __init__(self, points: Array) -> None:
        self._points = points.astype(np.float32, copy=False)
        self._half_squares = _half_squares(self._points)

    def __call__(self, others: Array) -> Array:
        """(m, n) float32, for (m, d) float32 points."""
        exponents = others @ self._points.T
        exponents -= _half_squares(others)[:, None]
        exponents -= self._half_squares
        return cv2.exp(exponents, exponents) if exponents.size else exponents


def _half_squares(points: Array) -> Array:
    return np.einsum("ij,ij->i", points, points) / 2
