"""What every front end gives the later stages."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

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
    """

    boxes: Array
    labels: Array
    margins: Array
    parts: Callable[[int], Parts]

    @classmethod
    def none(cls) -> "Hypotheses":
        """For an image in which nothing got votes."""
        nothing: list[Parts] = []
        return cls(np.empty((0, 4)), np.empty(0, int), np.empty(0), nothing.__getitem__)


class Voter(Protocol):
    """A front end with its votes. It is a frozen dataclass, which the model file stores."""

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
