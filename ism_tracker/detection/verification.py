"""Verification of each candidate by an SVM with an RBF kernel."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ism_tracker.types.arrays import Array


class RbfKernel:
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


BIAS = 1
"""Added to the verifier's kernel, so that its margins have an offset."""


@dataclass(frozen=True, eq=False)
class Verifier:
    """A kernel SVM for each label. It tells apart what the votes, being a plain sum, cannot.

    Attributes:
        projection: (length, dimensions) principal axes of descriptions, scaled for the kernel.
        support: (vectors, dimensions) projected examples and near misses.
        coefficients: (vectors, labels).
    """

    projection: Array
    support: Array
    coefficients: Array

    @cached_property
    def _kernel(self) -> RbfKernel:
        return RbfKernel(self.support)

    def margins(self, descriptions: Array) -> Array:
        """(n, labels): about 1 for a typical example, and -1 or less for anything else."""
        return (self._kernel(descriptions @ self.projection) + BIAS) @ self.coefficients
