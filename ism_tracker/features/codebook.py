"""What learned votes need from a front end that has a part at every point of a grid."""

from collections.abc import Iterable
from typing import ClassVar, Protocol

from ism_tracker.features.pyramid import Sampling
from ism_tracker.types.arrays import Array, Image


class DenseCodebook(Protocol):
    """A codebook matched on a grid. A *cell* is its own record of one grid point's entries."""

    name: ClassVar[str]
    sampling: ClassVar[Sampling]
    knot_spacing: ClassVar[int]
    """Cells between the offsets at which votes are stored; those between are interpolated."""
    sees_far: ClassVar[bool]
    """Whether a cell answers to what lies far off, so that a box of the wrong size looks right."""
    sharpness: ClassVar[float]
    """Of the verifier's kernel: the mean squared distance of descriptions from their centre."""

    @property
    def size(self) -> int:
        """How many entries there are."""

    @property
    def fingerprint(self) -> int:
        """32 bits that tell this codebook from others."""

    def encode(self, canvas: Image) -> Array:
        """(rows, columns, ...) cells, one for each stride of the canvas."""

    def cast(self, cells: Array, votes: Array) -> Iterable[Array]:
        """Knot by knot, the (n, views) that (n, ...) cells give of (knots, entries, views)."""

    def tally(self, windows: Array, shares: Array) -> Array:
        """(n, knots, entries) activation of (n, cells, ...) windows under (cells, knots) shares."""

    def activations(self, cells: Array) -> tuple[Array, Array]:
        """The entries in (n, ...) cells and how active each is, both (n, entries in a cell)."""

    def describe(self, canvas: Image, cells: Array, boxes: Array) -> Array:
        """(n, length) float32 appearance of (n, 4) canvas boxes, each stretched to one shape."""
