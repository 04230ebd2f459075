"""The `patches` front end: an entry is a cluster of 25x25 grey patches at corners."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_matrix

from ism_tracker.types.arrays import Array

SIDE = 25
MATCH = 0.7
"""The correlation from which patches are alike, in clustering and in matching."""
OBJECT_SIZE = 128.0
"""Pixels at which objects are seen. A car of this size is 225 px long."""
_BLOCK = 256


def patches_at(grey: Array, points: Array) -> Array:
    """(n, SIDE^2) float32 patches whose dot products are normalised correlations.

    The (n, 2) columns and rows must lie half a patch inside the image.
    """
    columns, rows = (points - SIDE // 2).T
    patches = sliding_window_view(grey, (SIDE, SIDE))[rows, columns]
    return normalised(patches.reshape(-1, SIDE**2).astype(np.float32))


def normalised(patches: Array) -> Array:
    """(n, length) floats, brought in place to a mean of zero and unit length."""
    patches -= patches.mean(axis=1, keepdims=True)
    patches /= np.sqrt(np.einsum("ij,ij->i", patches, patches))[:, None] + 1e-6
    return patches


@dataclass(frozen=True, eq=False)
class PatchCodebook:
    """Mean patches, stored on their principal axes, which saves most of the work of matching.

    Attributes:
        basis: (SIDE^2, dimensions) orthonormal.
        centres: (entries, dimensions) of unit length.
        members: (entries,) how many patches formed each.
    """

    basis: Array
    centres: Array
    members: Array

    @cached_property
    def fingerprint(self) -> int:
        """32 bits that tell this codebook from others."""
        return zlib.crc32(self.centres.tobytes())

    @property
    def entries(self) -> Array:
        """(entries, SIDE^2) normalised patches."""
        return self.centres @ self.basis.T

    def match(self, patches: Array) -> csr_matrix:
        """(n, entries) sparse correlations of (n, SIDE^2) patches, where they reach `MATCH`."""
        projected, count = patches @ self.basis, len(self.centres)
        places, values = [np.empty(0, int)], [np.empty(0, np.float32)]
        # A block at a time stays in the processor's cache.
        for start in range(0, len(patches), _BLOCK):
            correlations = (projected[start : start + _BLOCK] @ self.centres.T).ravel()
            found = np.flatnonzero(correlations > MATCH)
            places.append(found + start * count)
            values.append(correlations[found])
        rows, entries = np.divmod(np.concatenate(places), max(count, 1))
        starts = np.searchsorted(rows, np.arange(len(patches) + 1))
        return csr_matrix((np.concatenate(values), entries, starts), (len(patches), count))
