"""Labels going out as COCO, which `teach` and the labelling tools read."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from ism_tracker.io.frames import FrameSource
from ism_tracker.io.images import write_image
from ism_tracker.io.outputs import DamagedStreamError, atomic_text
from ism_tracker.types.detections import Detection
from ism_tracker.types.pictures import Frame, Instance

DETECTED, MENDED = "Detected by ism_tracker", "Labelled with ism_tracker"
"""Only a file that begins with the first counts as a result, which a later one may replace."""


class CocoDocument:
    """Collects labelled images."""

    def __init__(self, description: str, labels: Iterable[str] = ()) -> None:
        self._description = description
        self._categories = {label: number for number, label in enumerate(labels, 1)}
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def add(
        self,
        file_name: str,
        size: Sequence[int],
        objects: Iterable[Instance | Detection],
        complete: bool | None = None,
    ) -> None:
        """An image of a width and height. `complete` says whether it holds no other object."""
        image = {"id": len(self._images) + 1, "file_name": PurePath(file_name).as_posix()}
        image |= {"width": size[0], "height": size[1]}
        self._images.append(image if complete is None else image | {"complete": complete})
        for each in objects:
            left, top, right, bottom = each.bounds if isinstance(each, Detection) else each.box
            left, top = max(left, 0), max(top, 0)
            width, height = min(right, size[0]) - left, min(bottom, size[1]) - top
            annotation = {
                "id": len(self._annotations) + 1,
                "image_id": image["id"],
                "category_id": self._categories.setdefault(each.label, len(self._categories) + 1),
                "bbox": [round(float(value), 2) for value in (left, top, width, height)],
                "area": round(float(width * height), 2),
                "iscrowd": int(isinstance(each, Instance) and each.ignored),
            }
            score = {"score": round(float(each.score), 6)} if isinstance(each, Detection) else {}
            self._annotations.append(annotation | score)

    def text(self) -> str:
        """The file's content."""
        return json.dumps(
            {
                "info": {"description": self._description},
                "images": self._images,
                "annotations": self._annotations,
                "categories": [{"id": id_, "name": name} for name, id_ in self._categories.items()],
            }
        )


@contextmanager
def open_coco(
    path: Path, source: FrameSource, labels: Iterable[str]
) -> Iterator[Callable[[Frame, Sequence[Detection]], None]]:
    """A function that adds a frame's confident detections. Names are relative to the file."""
    document = CocoDocument(DETECTED, labels)

    def add(frame: Frame, detections: Sequence[Detection]) -> None:
        file = source.stills.get(frame.name)
        if file is None:
            file = path.with_name(f"{path.stem}_frames") / f"{frame.number:06d}.jpg"
            write_image(file, frame.image)
        confident = (each for each in detections if each.confident is not False)
        document.add(os.path.relpath(file, path.parent), frame.image.shape[1::-1], confident)

    with atomic_text(path, "coco") as file:
        try:
            yield add
        except DamagedStreamError:
            file.write(document.text())
            raise
        file.write(document.text())
