"""How often each label is taken for each other."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ism_tracker.recognition.answers import NONE
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.pictures import Picture


class Question(NamedTuple):
    """What to show a recogniser, and the right answer. With no box, it is the whole image."""

    image: Image
    box: Box | None
    label: str | None


def questions(picture: Picture, about_backgrounds: bool) -> Iterator[Question]:
    """One for each marked object, or for a picture that holds none."""
    if about_backgrounds and picture.is_background:
        yield Question(picture.image, None, None)
    for instance in picture.instances:
        if not instance.ignored:
            yield Question(picture.image, None if picture.is_bare else instance.box, instance.label)


class Confusion:
    """A confusion matrix. An object whose label was not taught ought to be "none of these".

    Attributes:
        names: the labels, and last "none of these".
        counts: (names, names) int; rows are the truth and columns the answers.
    """

    def __init__(self, labels: Sequence[str]) -> None:
        self.names = (*labels, NONE)
        self.counts = np.zeros((len(self.names),) * 2, int)
        self._indices: dict[str | None, int] = {label: i for i, label in enumerate(labels)}

    def add(self, truth: str | None, answer: str | None) -> None:
        """Count one answer. None stands for none of the labels."""
        self.counts[self._indices.get(truth, -1), self._indices.get(answer, -1)] += 1

    @property
    def accuracy(self) -> float:
        """The share of all answers that were right."""
        return float(self.counts.trace() / max(self.counts.sum(), 1))

    @property
    def rows(self) -> Array:
        """Indices of the names that were ever the truth."""
        return np.flatnonzero(self.counts.any(axis=1))

    @property
    def shares(self) -> Array:
        """`counts`, with each row that has any summing to 1."""
        return self.counts / np.maximum(self.counts.sum(axis=1, keepdims=True), 1)
