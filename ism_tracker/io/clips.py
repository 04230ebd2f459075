"""What every kind of input is turned into."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ism_tracker.types.arrays import Image
from ism_tracker.types.errors import InputError

DEFAULT_RATE = 30.0


class Shot(NamedTuple):
    """One image, with its stamp in seconds. A still has a name of its own."""

    image: Image
    stamp: float
    name: str = ""


@dataclass(frozen=True)
class Clip:
    """One video, bag, camera or run of image files.

    Attributes:
        name: for messages, and for naming its frames.
        read: starts from the beginning. It yields an error in place of a frame that is damaged,
            and raises one where nothing more can be read.
        count: frames, if known.
        rate: frames a second.
        files: all that it reads.
        is_video: False for stills, which need have nothing to do with each other.
        is_live: whether frames come whether or not they are read.
    """

    name: str
    read: Callable[[], Iterator[Shot | InputError]]
    count: int | None
    rate: float
    files: tuple[Path, ...] = ()
    is_video: bool = True
    is_live: bool = False
