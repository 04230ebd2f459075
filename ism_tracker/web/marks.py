"""The user's marks on pictures. Each is saved as it is made, so a restart loses none."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

from ism_tracker.api.corrections import Correction
from ism_tracker.io.coco import MENDED, CocoDocument
from ism_tracker.io.datasets.records import clean_label
from ism_tracker.io.images import encode_image, read_image
from ism_tracker.io.outputs import atomic_text
from ism_tracker.types import boxes
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import InputError, expect
from ism_tracker.types.pictures import Instance, Picture

PROPOSED, RIGHT, WRONG = "proposed", "right", "wrong"
MAX_LABEL = 64


def checked_label(text: Any) -> str:
    """A client's label as text on one line, which may be empty."""
    expect(text, str, "a name must be text")
    if len(text) > MAX_LABEL:
        raise InputError(f"a name may have at most {MAX_LABEL} characters")
    return clean_label(text) or ""


def checked_box(values: Any, size: Sequence[int]) -> Box:
    """A client's box, clipped to an image of this width and height."""
    box = boxes.clip(boxes.stack([boxes.as_box(values)])[0], *size)
    if not boxes.extents(box).min() >= 1:
        raise InputError("the box is empty, or lies outside the picture")
    return boxes.as_box(box.round(1))


@dataclass(frozen=True)
class Mark:
    """One box. Its `verdict` is PROPOSED until the user says that it is RIGHT or WRONG."""

    box: Box
    label: str
    verdict: str

    @classmethod
    def read(cls, given: Any, size: Sequence[int]) -> "Mark":
        """From a client's or a file's JSON."""
        if not isinstance(given, dict) or given.get("verdict") not in (PROPOSED, RIGHT, WRONG):
            raise InputError("a mark needs a box, a label and a verdict")
        box, label = checked_box(given.get("box"), size), checked_label(given.get("label"))
        return cls(box, label, given["verdict"])


@dataclass(frozen=True)
class MarkedPicture:
    """A picture's marks.

    Attributes:
        name: of the photo below its folder, or of the saved frame.
        file: holds its pixels.
        size: width and height.
        complete: whether every box that is not WRONG is right, and none is missing.
        taught: the model that learned from it, or "".
    """

    name: str
    file: str
    size: Sequence[int]
    marks: Sequence[Mark]
    complete: bool = False
    taught: str = ""

    @property
    def says_anything(self) -> bool:
        return self.complete or any(mark.verdict != PROPOSED for mark in self.marks)

    @property
    def is_complete(self) -> bool:
        """A box that has no name yet is an object that cannot be taught."""
        return self.complete and all(mark.label for mark in self.marks if mark.verdict != WRONG)

    def objects(self) -> list[Instance]:
        """Proposals that nobody confirmed are neither examples nor background."""
        return [
            Instance(mark.box, mark.label, ignored=mark.verdict == PROPOSED and not self.complete)
            for mark in self.marks
            if mark.verdict != WRONG and mark.label
        ]

    def pictures(self) -> list[Picture]:
        """What it teaches."""
        wrong = [mark.box for mark in self.marks if mark.verdict == WRONG]
        image = read_image(self.file)
        return Correction(image, self.objects(), wrong, self.is_complete, self.name).pictures()


@dataclass(frozen=True)
class LazyPictures:
    """Can be handed to another process, which then reads one image at a time."""

    marked: Sequence[MarkedPicture]

    def __iter__(self) -> Iterator[Picture]:
        return (picture for each in self.marked for picture in each.pictures())


class MarkStore:
    """The marked pictures of one source, in a folder that is made for the first of them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._file = folder, folder / "marks.json"
        self._pictures: dict[str, MarkedPicture] = {}
        try:
            for saved in json.loads(self._file.read_bytes()):
                marks = [Mark.read(mark, saved["size"]) for mark in saved["marks"]]
                self._pictures[saved["name"]] = MarkedPicture(**saved | {"marks": marks})
        except FileNotFoundError:
            pass
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._file} is damaged; move it away: {error!r:.80}") from None
        self._missing = [each for each in self.all() if not Path(each.file).is_file()]
        for each in self._missing:
            del self._pictures[each.name]

    def all(self) -> list[MarkedPicture]:
        return list(self._pictures.copy().values())

    def get(self, name: str) -> MarkedPicture | None:
        return self._pictures.get(name)

    def put(self, *pictures: MarkedPicture) -> None:
        """Save these. One that says nothing is taken out, and its frame with it."""
        for picture in pictures:
            self._pictures[picture.name] = picture
            if not picture.says_anything:
                del self._pictures[picture.name]
                if Path(picture.file).parent == self.folder:
                    Path(picture.file).unlink(missing_ok=True)
        if pictures:
            with atomic_text(self._file, "state") as file:
                json.dump([asdict(each) for each in (*self._missing, *self.all())], file)

    def set_taught(self, pictures: Sequence[MarkedPicture], model: str) -> None:
        """Note which model learned from these, but for those that have changed since."""
        unchanged = (each for each in pictures if self.get(each.name) is each)
        self.put(*(replace(each, taught=model) for each in unchanged))

    def as_coco(self) -> bytes:
        """The labels of photos, with names below their folder."""
        document = CocoDocument(MENDED)
        for each in self.all():
            document.add(each.name, each.size, each.objects(), each.is_complete)
        return document.text().encode()

    def as_archive(self) -> bytes:
        """A ZIP file of the frames and their hard negatives, with COCO labels."""
        document, data = CocoDocument(MENDED), BytesIO()
        with zipfile.ZipFile(data, "w") as archive:
            for number, each in enumerate(LazyPictures(self.all()), 1):
                name = f"{number:04d}.png"
                archive.writestr(name, encode_image(each.image, ".png"))
                document.add(name, each.image.shape[1::-1], each.instances, each.complete)
            archive.writestr("labels.json", document.text())
        return data.getvalue()
