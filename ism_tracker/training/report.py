"""What teaching tells the user about a model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

_NAMED = 5
_Z = 1.96
_CORRELATION = 0.1
"""Assumed between any two pictures of one set, which share a camera and often a place."""


@dataclass(frozen=True)
class LabelReport:
    """How one label did on pictures that were held out; None where none could be.

    Attributes:
        label: its name.
        examples: how many it was taught from.
        average_precision: at an overlap of one half, from 0 to 1.
        recall, precision: at the default threshold.
        pictures: how many held-out pictures or videos showed it; None in an older model.
    """

    label: str
    examples: int
    average_precision: float | None = None
    recall: float | None = None
    precision: float | None = None
    pictures: int | None = None

    @property
    def likely_range(self) -> tuple[float, float]:
        """Where the average precision on other pictures of the same sort should lie.

        Wilson's 95 % interval, for as many independent pictures as the held-out ones are worth.
        """
        if self.average_precision is None:
            return 0.0, 1.0
        count, measured = self.pictures or self.examples, self.average_precision
        doubt = _Z**2 * (1 + (count - 1) * _CORRELATION) / count
        reach = math.sqrt(doubt * max(measured * (1 - measured), 0) + doubt**2 / 4)
        low, high = ((measured + doubt / 2 + side * reach) / (1 + doubt) for side in (-1, 1))
        return max(low, 0.0), min(high, 1.0)

    def __str__(self) -> str:
        taught = f"{self.label}: {self.examples} example{'s' * (self.examples != 1)}"
        if self.average_precision is None:
            return f"{taught}; accuracy unknown, as that takes two separate pictures or videos"
        low, high = self.likely_range
        return (
            f"{taught}; expect AP50 {100 * low:.0f} to {100 * high:.0f} on pictures like these "
            f"(held out: {100 * self.average_precision:.0f}; finds {self.recall:.0%}, "
            f"and {self.precision:.0%} of its detections are right)"
        )


@dataclass(frozen=True)
class Report:
    """A model's accuracy and weaknesses.

    Attributes:
        choice: which front end it has and why, and what a robot needs to run it.
        labels: the accuracy of each.
        min_size: the smallest size searched for by default, in pixels.
        suspects: a line for each example that looks mislabelled.
        skipped: a line for each example that could not be used.
        advice: what would help most.
    """

    choice: str
    labels: tuple[LabelReport, ...]
    min_size: float
    suspects: tuple[str, ...]
    skipped: tuple[str, ...]
    advice: str

    def __str__(self) -> str:
        return "\n".join(
            [
                self.choice,
                *map(str, self.labels),
                f"Finds objects from {self.min_size:.0f} px up (square root of the box's area); "
                "--min-size changes that.",
                *_listed("Skipped", self.skipped),
                *_listed("Check these labels", self.suspects),
                f"Next: {self.advice}",
            ]
        )


def _listed(title: str, lines: tuple[str, ...]) -> Iterator[str]:
    if lines:
        yield f"{title}:"
        yield from (f"  {line}" for line in lines[:_NAMED])
    if len(lines) > _NAMED:
        yield f"  and {len(lines) - _NAMED} more"
