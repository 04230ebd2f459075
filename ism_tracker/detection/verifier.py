"""A second look at each vote peak: whether it is the object."""

from dataclasses import dataclass
from functools import cached_property

from ism_tracker.features.kernel import Gaussian
from ism_tracker.vocabulary.arrays import Array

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
    def _kernel(self) -> Gaussian:
        return Gaussian(self.support)

    def margins(self, descriptions: Array) -> Array:
        """(n, labels): about 1 for a typical example, and -1 or less for anything else."""
        return (self._kernel(descriptions @ self.projection) + BIAS) @ self.coefficients
