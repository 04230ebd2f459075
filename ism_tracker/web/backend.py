"""What the page needs of whatever tracks: a command's own pipeline, or a robot's nodes."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import InputError
from ism_tracker.types.tracks import Track


@dataclass(frozen=True, eq=False)
class View:
    """One frame as the page shows it.

    Attributes:
        image: BGR, which nobody may change afterwards.
        tracks: a detection that is no track has the ID 0.
        followed: the box of the one object that is followed.
        remembered: the objects with a position in the world.
        pose: the camera's, 4x4.
        name: of the frame, or of the photo below its folder.
        file: the photo's.
        taken: `time.monotonic()` when the frame came in.
    """

    image: Image = field(repr=False)
    tracks: Sequence[Track] = ()
    followed: Box | None = None
    remembered: Sequence[Track] = ()
    pose: Array | None = None
    name: str = ""
    file: Path | None = None
    taken: float = field(default_factory=time.monotonic)


class Backend:
    """As it stands, one that only shows. A subclass overrides what else it can do.

    Its methods are called from the server's threads, and raise an IsmError to refuse.

    Attributes:
        kind: "show", "camera", "recording" or "photos".
        title: names the source.
        model: the file in use, or "".
        labels: those of the model.
        counts: how many objects of each label have been tracked.
        min_score, min_size: the detector's; the size is 0 if it is not known.
        best_score: that of the best recent detection, weak ones included.
        following: the follower's state.
        trouble: what keeps it from working, or "".
        place: the index of the photo that is shown, and how many there are.
    """

    kind, title, model, following, trouble = "show", "", "", "idle", ""
    labels: Sequence[str] = ()
    counts: Mapping[str, int] = {}
    min_score, min_size, best_score = 0.5, 0.0, 0.0
    can_undo = paused = False
    place = 0, 0

    def use(self, model: str) -> None:
        """Take up a model file as a new version; with "", go on without a model."""
        raise self._cannot("change the model")

    def undo(self) -> None:
        """Go back to the version before."""
        raise self._cannot("change the model")

    def set_min_score(self, score: float) -> None:
        raise self._cannot("change the threshold")

    def follow(self, track: int) -> None:
        """Follow the track with this ID; with 0, none."""
        raise self._cannot("follow a track")

    def play(self, how: str) -> None:
        """One of "pause", "resume" and "step"."""
        raise self._cannot("be paused")

    def go_to(self, index: int) -> None:
        """Show another photo."""
        raise self._cannot("go to a photo")

    def _cannot(self, what: str) -> InputError:
        return InputError(f"this view cannot {what}")
