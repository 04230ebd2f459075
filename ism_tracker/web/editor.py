"""The one picture whose boxes are being mended."""

import hashlib
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from ism_tracker.io.images import write_image
from ism_tracker.types import boxes
from ism_tracker.types.errors import InputError, expect
from ism_tracker.web.backend import View
from ism_tracker.web.marks import PROPOSED, Mark, MarkedPicture, MarkStore, checked_box


def unique_name() -> str:
    """For a new file: the time, so that files sort by age."""
    return f"{datetime.now():%Y%m%d-%H%M%S-%f}"


class Editor:
    """Starts from a view's saved marks, or else from the model's boxes.

    Attributes:
        key: names the picture to clients, whose marks must not land on another.
    """

    def __init__(self, view: View, store: MarkStore) -> None:
        self.view, self._store = view, store
        name, size = view.name if view.file else f"{unique_name()}.png", view.image.shape[1::-1]
        self.key = hashlib.sha256(ascii((store.folder, name)).encode()).hexdigest()[:16]
        proposals = [
            Mark(checked_box(track.box, size), track.label, PROPOSED)
            for track in view.tracks
            if track.seen and boxes.extents(boxes.clip(boxes.stack([track.box]), *size)).min() >= 2
        ]
        file = (view.file or store.folder / name).absolute()
        self._picture = store.get(name) or MarkedPicture(name, str(file), size, proposals)

    def mark(self, key: Any, marks: Any, complete: Any) -> None:
        """Replace all marks with a client's."""
        if key != self.key:
            raise InputError("another picture has been opened meanwhile")
        expect(marks, list, "marks must be a list")
        expect(complete, bool, "complete must be true or false")
        read = [Mark.read(mark, self._picture.size) for mark in marks]
        picture = replace(self._picture, marks=read, complete=complete, taught="")
        if (read, complete) == (self._picture.marks, self._picture.complete):
            return
        if picture.says_anything and not self.view.file and not Path(picture.file).exists():
            write_image(picture.file, self.view.image)
        self._store.put(picture)
        self._picture = picture

    def state(self) -> dict[str, Any]:
        """What the page shows."""
        picture = self._picture
        shown = {"key": self.key, "name": self.view.name, "size": picture.size}
        return shown | {"marks": list(map(asdict, picture.marks)), "complete": picture.complete}
