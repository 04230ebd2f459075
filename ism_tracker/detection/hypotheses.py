"""What every front end gives the later stages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ism_tracker.detection.crop_memory import CropMemory
from ism_tracker.features.codebook import CropFeatures
from ism_tracker.types.arrays import Array, Image


@dataclass(frozen=True, eq=False)
class Parts:
    """The codebook matches that had a say in one hypothesis, for or against.

    Attributes:
        entries: (n,) int.
        points: (n, 2) x and y in pixels of the image.
        activations: (n,) how strongly each entry matched.
        votes: (n,) what each gave to the hypothesis; may be negative.
    """

    entries: Array
    points: Array
    activations: Array
    votes: Array


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Places in one image where the votes point to an object. One object may have several.

    Attributes:
        boxes: (n, 4) pixels of the image; they may reach past its edge.
        labels: (n,) indices into the model's labels.
        margins: (n,) strength on the front end's own scale, before calibration.
        parts: the voters of the hypothesis with a given index, worked out only when asked for.
        embeddings: (n, d) float32 unit-length descriptors for the tracker, if there are any.
    """

    boxes: Array
    labels: Array
    margins: Array
    parts: Callable[[int], Parts]
    embeddings: Array | None = None

    @classmethod
    def none(cls) -> "Hypotheses":
        """For an image in which nothing got votes."""
        nothing: list[Parts] = []
        return cls(np.empty((0, 4)), np.empty(0, int), np.empty(0), nothing.__getitem__)


@dataclass(frozen=True)
class Turning:
    """How a front end finds objects at any angle.

    Attributes:
        rough: a cheaper voter for the first search, whose finds get closer looks.
        turns: at how many angles that must search for one to be near enough.
        closer_size: the `min_size` of a closer look, as a fraction of the object's size.
    """

    rough: "Voter"
    turns: int = 16
    closer_size: float = 1.0


class Voter(Protocol):
    """A front end with its votes. It is a frozen dataclass, which the model file stores.

    Subclass it to get the defaults of the members that follow `hypotheses`.
    """

    @property
    def features(self) -> str:
        """The front end's name."""

    @property
    def entry_count(self) -> int:
        """How many entries the codebook has."""

    @property
    def fingerprint(self) -> int:
        """32 bits that tell its codebook from others."""

    def hypotheses(self, image: Image, min_size: float, limit: int) -> Hypotheses:
        """Search for about `limit` objects at most, from `min_size` pixels up."""

    @property
    def crop_features(self) -> CropFeatures | None:
        """What it lends to the recogniser, which otherwise trains an `edges` codebook."""
        return None

    @property
    def multi_scale(self) -> bool:
        """Whether it searches all sizes from `min_size` up, or that one alone."""
        return True

    @property
    def max_search_area(self) -> float:
        """The largest image that it is given, in squares of `min_size`. Larger ones are tiled."""
        return 2000

    @property
    def turning(self) -> Turning:
        """For the `rotation` setting."""
        return Turning(self)

    def in_video(self, memory: CropMemory) -> "Voter":
        """A voter that spares itself work by what it has seen in a video's earlier frames."""
        return self

    def mdl_candidates(self, confident: Array) -> Array:
        """(n,) bool: which of NMS's survivors, best first, must explain pixels of their own."""
        return confident

    def accepted(self, margins: Array, confident: Array) -> Array:
        """(n,) bool: which survivors are objects, given which of them reach `min_score`."""
        return confident


class Probe(Protocol):
    """A voter's inner workings, for `inspect`. Subclass it to get the defaults."""

    @property
    def part_size(self) -> float:
        """The side of what one part sees, as a fraction of an object's size."""

    def matches(self, image: Image, size: float) -> tuple[Array, Array]:
        """The (n, 2) parts of an image at the scale for one size, and (n, entries) activations."""

    def entry_votes(self) -> Iterator[Array]:
        """For each shape, (entries, rows, columns) votes around a part in the middle."""

    def vote_maps(self, image: Image, min_size: float, label: int, taken: Array) -> Iterator[Array]:
        """A map of the image for each scale, without the support of parts in the (n, 4) boxes."""

    @property
    def starves(self) -> bool:
        """Whether detection itself takes a winner's parts from the other hypotheses."""
        return False

    def portraits(self) -> Array | None:
        """(entries, 25, 25, 3) uint8, if entries are pictures themselves."""
        return None

    def counts(self, matches: Array) -> dict[str, Array]:
        """(entries,) statistics by their headings, given each entry's matches on the examples."""
        offsets = [(votes > 0).sum(axis=(1, 2)) for votes in self.entry_votes()]
        return {"Matches on examples": matches.round(), "Offsets voted for": np.sum(offsets, 0)}
