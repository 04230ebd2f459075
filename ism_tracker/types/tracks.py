"""What a tracker says about one moment."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from ism_tracker.types.boxes import Box

MotTable: TypeAlias = Any
"""The columns of a MOTChallenge file, as `io.mot` reads them."""


@dataclass(frozen=True)
class Track:
    """One object with a lasting identity.

    Attributes:
        id: counts from 1, and is never given to a second object.
        box: left, top, right and bottom in pixels.
        score: 0 to 1.
        label: the kind of object.
        velocity: x and y of the centre in pixels a second, without the camera's own motion.
        age: seconds since it was first seen.
        seen: False when the box is a prediction, because the object is hidden or was missed.
        angle: that of its last detection, in radians.
    """

    id: int
    box: Box
    score: float
    label: str
    velocity: tuple[float, float] = (0.0, 0.0)
    age: float = 0.0
    seen: bool = True
    angle: float = 0.0
