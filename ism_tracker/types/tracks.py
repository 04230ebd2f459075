"""What a tracker says about one moment."""

from dataclasses import dataclass, field
from typing import TypeAlias

from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import Box

Vector: TypeAlias = tuple[float, float, float]


@dataclass(frozen=True)
class Track:
    """One object with a lasting identity.

    Attributes:
        id: counts from 1, and is never given to a second object.
        box: left, top, right and bottom in pixels.
        score: 0 to 1.
        label: the kind of object, by a vote of its detections.
        velocity: x and y of the centre in pixels a second, without the camera's own motion.
        age: seconds since it was first seen.
        seen: False when the box is a prediction, because the object is hidden or was missed.
        angle: that of its last detection, in radians.
        existence: 0 to 1, the probability that it is a real object and is still there.
        position: metres in the world, of the middle of the surface that was seen. Like the next
            three, it is None without a camera's pose and a distance.
        size: metres along x, y and z of an upright object, which is taken to be as deep as wide.
        world_velocity: metres a second.
        covariance: 3x3 of the position, in square metres.
        mask: as a `Detection`'s, over this box, if the track is seen and its detections have one.
        former_id: the ID that it had until it turned out to be an object that was moved, or 0.
    """

    id: int
    box: Box
    score: float
    label: str
    velocity: tuple[float, float] = (0.0, 0.0)
    age: float = 0.0
    seen: bool = True
    angle: float = 0.0
    existence: float = 1.0
    position: Vector | None = None
    size: Vector | None = None
    world_velocity: Vector | None = None
    covariance: tuple[Vector, Vector, Vector] | None = field(default=None, repr=False)
    mask: Array | None = field(default=None, repr=False, compare=False)
    former_id: int = 0


@dataclass(frozen=True, eq=False)
class MotTable:
    """The rows of a truth, detection or result file, in the file's order.

    Attributes:
        frames: (n,) int64, counting from 1.
        ids: (n,) int64; -1 for detections.
        boxes: (n, 4) left, top, right and bottom, with the origin at 0.
        scores: (n,) confidence. In a truth file, 0 marks a row that does not count.
        classes: (n,) int64; 1 (pedestrian) where the file has none.
        visibility: (n,) fraction of the object in view; 1 where the file does not say.
    """

    frames: Array
    ids: Array
    boxes: Array
    scores: Array
    classes: Array
    visibility: Array

    def __len__(self) -> int:
        return len(self.frames)
