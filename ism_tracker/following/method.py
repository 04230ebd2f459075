"""What loss detection and recovery need of a way to follow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ism_tracker.following.window import Window
from ism_tracker.types.arrays import Array, Image


@dataclass(frozen=True, eq=False)
class Match:
    """The best place for the object near some pose.

    Attributes:
        pose: (6,) see `poses`.
        strength: highest for the object as it was learned, and near 0 for anything else.
        window: where it was found.
        learn: adds this view to the method's model, and returns the pose as refined by that.
    """

    pose: Array
    strength: float
    window: Window
    learn: Callable[[], Array]


class Method(Protocol):
    """A model of one object's appearance, made from an image and a pose."""

    def advance(self, image: Image, pose: Array) -> Match:
        """Find the object, which had this pose in the frame before."""

    def locate(self, image: Image, pose: Array) -> Match:
        """Search closely about any pose."""

    def scan(self, window: Window) -> Array:
        """Search a large window roughly, and return the best pose."""

    def outline(self, pose: Array) -> Array:
        """The pose to report, for an object followed at this one."""
