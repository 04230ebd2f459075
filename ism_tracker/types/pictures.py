"""Images as they come in: frames to look at, and labelled pictures to learn from."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike

import numpy as np

from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box, areas, as_box, stack
from ism_tracker.types.errors import expect


@dataclass(frozen=True, eq=False)
class Frame:
    """One image of a stream.

    Attributes:
        image: BGR.
        stamp: seconds, on the source's own clock.
        number: counts from 1, as MOTChallenge rows do.
        name: what results call it.
    """

    image: Image = field(repr=False)
    stamp: float
    number: int
    name: str


@dataclass(frozen=True, eq=False)
class Instance:
    """One labelled object.

    Attributes:
        box: pixels, clipped to the image.
        label: the kind of object.
        mask: (height, width) bool over the box's `pixel_bounds`, where the data has one.
        ignored: difficult, crowded or mostly hidden, so neither an example nor background.
    """

    box: Box
    label: str
    mask: Array | None = field(default=None, repr=False)
    ignored: bool = False

    def __post_init__(self) -> None:
        vars(self).update(box=as_box(self.box))
        expect(self.label, str, "an instance's label must be text")
        expect(self.mask, np.ndarray | None, "an instance's mask must be a NumPy array")


@dataclass(frozen=True, eq=False)
class Picture:
    """An image and the objects in it. With no instances it is a background.

    Attributes:
        name: the file, and for a video the frame, for messages.
        image: BGR, upright.
        instances: its objects.
        video: names the clip that it is a frame of; empty for a still.
        complete: False when it may hold objects of the taught kinds that nobody marked.
    """

    name: str
    image: Image = field(repr=False)
    instances: tuple[Instance, ...] = ()
    video: str = ""
    complete: bool = True

    def __post_init__(self) -> None:
        expect(self.name, (str, int, PathLike), "a picture's name must be text")
        expect(self.image, np.ndarray, f"the image of {self.name} must be a NumPy array")
        expect(self.instances, Iterable, f"the instances of {self.name} must be a sequence")
        vars(self).update(
            name=str(self.name), instances=tuple(self.instances), video=str(self.video or "")
        )
        for instance in self.instances:
            expect(instance, Instance, f"each object of {self.name} must be an Instance")

    @property
    def is_background(self) -> bool:
        """Whether it is known to hold none of the objects."""
        return self.complete and not self.instances

    @property
    def is_bare(self) -> bool:
        """Whether it is a crop: one object that fills it."""
        boxes = stack(instance.box for instance in self.instances)
        return len(boxes) == 1 and bool(areas(boxes)[0] > 0.97 * self.image[..., 0].size)


def without_folders(name: str) -> str:
    """The last part of a picture's or a video's name, from any system."""
    return name.replace("\\", "/").rstrip("/").rpartition("/")[2]
