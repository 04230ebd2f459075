"""What a recogniser says, and what both recognisers have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from ism_tracker.detection.hypotheses import Voter
from ism_tracker.settings.recognition import RecognizerSettings
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box, as_box
from ism_tracker.types.detections import Detection

NONE = "none of these"
"""What people are shown in place of a label."""


@dataclass(frozen=True, eq=False)
class Recognition:
    """What one object is.

    Attributes:
        label: the kind of object, or None for none of the taught kinds.
        score: the probability that this answer is right, from 0 to 1.
        box: the part of the image that was judged.
        chances: of each taught label. What they lack of 1 is the probability of none of them.
        frames: how many frames of a video it rests on.
    """

    label: str | None
    score: float
    box: Box
    chances: dict[str, float] = field(repr=False)
    frames: int = 1

    @classmethod
    def of(
        cls, labels: Sequence[str], chances: Array, box: Array | Box, none_below: float
    ) -> "Recognition":
        """The answer that (labels,) chances give."""
        named = dict(zip(labels, chances.tolist(), strict=True))
        known = min(float(chances.sum()), 1.0)
        if known < none_below:
            return cls(None, 1 - known, as_box(box), named)
        return cls(
            labels[int(chances.argmax())], min(float(chances.max()), 1.0), as_box(box), named
        )

    def as_detection(self) -> Detection:
        """For drawing or following. An unknown object is a weak detection."""
        return Detection(self.box, self.score, self.label or NONE, confident=self.label is not None)


class Classifier(Protocol):
    """The taught part of a recogniser. It is a frozen dataclass, which the model file stores."""

    def joined_to(self, voter: Voter) -> "Classifier":
        """Ready for use, with whatever it borrows from its model's voter."""
        return self

    def classify(self, crops: Sequence[Image], settings: RecognizerSettings) -> tuple[Array, Array]:
        """The (n, labels) chances of crops of any shape, and their (n,) wholeness.

        That is about 1 where one object fills the crop, and 0 for a part of one, or for several.
        """


@dataclass(frozen=True)
class Confidence:
    """From a classifier's own scale to chances.

    Attributes:
        threshold: the familiarity at which a crop is as likely to be unknown as known.
        slope: log odds for each unit of familiarity, and of margin.
    """

    threshold: float
    slope: float

    def chances(self, margins: Array, familiarity: Array) -> Array:
        """(n, labels) from margins of that shape, and (n,) likeness to any label.

        The two are kept apart, since what may be a cow or a horse is still surely one of them.
        """
        fractions = np.exp(self.slope * (margins - margins.max(axis=1, keepdims=True)), dtype=float)
        known = (1 + np.tanh(self.slope * (familiarity.astype(float) - self.threshold) / 2)) / 2
        return fractions * (np.maximum(known, 1e-9) / fractions.sum(axis=1))[:, None]
