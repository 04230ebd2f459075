"""Tells the lost object from a look-alike, which was in view elsewhere while the object was."""

from ism_tracker.following import poses
from ism_tracker.following.appearance import Appearance, Verdict
from ism_tracker.types.arrays import Array, Image

EVERY = 4
APART = 0.6
"""Object sizes between two places that hold different things."""
AS_GOOD = 0.8


class Bystanders:
    """Keeps a recent frame in which the object was surely seen."""

    def __init__(self, image: Image, pose: Array) -> None:
        self._image, self._pose = image.copy(), pose
        self._frames = 0

    def remember(self, image: Image, pose: Array) -> None:
        """Take a frame in which the object surely has this pose."""
        self._frames += 1
        if self._frames % EVERY == 0:
            self._image, self._pose = image.copy(), pose

    def include(self, candidate: Verdict, appearance: Appearance) -> bool:
        """Whether that frame has about as good a match at a candidate's place all along."""
        if poses.distance(self._pose, candidate.match.pose) < APART:
            return False
        then = appearance.locate(self._image, candidate.match.pose)
        if poses.distance(self._pose, then.match.pose) < APART:
            return False
        centred = appearance.locate(self._image, then.match.pose)
        is_beside = poses.distance(self._pose, centred.match.pose) >= APART
        return is_beside and centred.match.strength >= AS_GOOD * candidate.match.strength
