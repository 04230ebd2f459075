"""The layout of an export: where its images are, its splits, and notes on what is skipped."""

import dataclasses
import itertools
import operator
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from pathlib import Path, PurePath, PurePosixPath
from urllib.parse import unquote

from ism_tracker.io.datasets.records import ImageRecord
from ism_tracker.io.images import is_image, list_images
from ism_tracker.io.text import naming, read_lines
from ism_tracker.types.errors import InputError

FORMATS = "VOC, COCO, YOLO, labelme, CVAT, dlib or MOTChallenge"
IMAGE_FOLDER = re.compile(r"images?|imgs?|(jpeg|png|\w+_)images", re.IGNORECASE)
MASK_FOLDER = re.compile(r"\w*masks?", re.IGNORECASE)
ANNOTATION_FOLDER = re.compile(
    r"anns?|annot\w*|labels?|xmls?|jsons?|imagesets|\w*masks?", re.IGNORECASE
)
_NO_PHOTOS = re.compile(r"masks|segmentation(class|object)\w*", re.IGNORECASE)
_NAMED_IN_A_NOTE = 5


def unsupported(name: str) -> InputError:
    """The error for a format that is known and not read."""
    return InputError(f"the {name} format is not supported; convert it to {FORMATS}")


class Notes:
    """Lines for the user, one for each cause, with how often it occurred and where."""

    def __init__(self) -> None:
        self._places: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, cause: str, place: object = "") -> None:
        """Count one more case of a cause."""
        self._places[cause].append(str(place))

    def extend(self, other: "Notes") -> None:
        """Take over another's cases."""
        for cause, places in other._places.items():
            self._places[cause] += places

    def lines(self) -> list[str]:
        """One line for each cause."""
        lines = []
        for cause, places in self._places.items():
            distinct = list(dict.fromkeys(filter(None, places)))
            more = ", ..." if len(distinct) > _NAMED_IN_A_NOTE else ""
            named = ", ".join(distinct[:_NAMED_IN_A_NOTE])
            lines.append(f"{cause} ({len(places)}): {named}{more}" if named else cause)
        return lines


def folder_above(path: Path, kind: re.Pattern[str]) -> Path | None:
    """The path or one of the two folders above it, if its name is of this kind."""
    candidates = (path, *list(path.parents)[:2])
    return next((folder for folder in candidates if kind.fullmatch(folder.name)), None)


def stem_key(name: str) -> str:
    """What the names of one image have in common on different systems and in different formats."""
    path = PurePosixPath(name.strip().replace("\\", "/"))
    stem = path.stem if is_image(Path(path.name)) else path.name
    return unicodedata.normalize("NFC", stem).casefold()


class ImageIndex:
    """Image files by their `stem_key`."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_stem: defaultdict[str, list[Path]] = defaultdict(list)
        folders = set()
        for image in images:
            self._by_stem[stem_key(image.name)].append(image)
            folders.add(image.parent)
        self._homes = set(map(_home, folders))

    def find(self, name: str, origin: Path, stated: str = "") -> Path | None:
        """The image of this name that an annotation means, which may state a path for it."""
        candidates = self._by_stem.get(stem_key(name), [])
        # When train/7.jpg is missing, valid/7.jpg must not take its place.
        home = _home(PurePosixPath(stated).parent) if not os.path.isabs(stated) else ""
        home = home or _home(origin.parent)
        if home in self._homes:
            candidates = [file for file in candidates if home in file.parts[:-1]]
        return _closest(candidates, origin, stated) if candidates else None


def _home(folder: PurePath) -> str:
    """The last name in a folder's path that says more than what kind of file it holds."""
    names = (name for name in reversed(folder.parts) if name != "..")
    generic = (IMAGE_FOLDER, ANNOTATION_FOLDER)
    return next((name for name in names if not any(kind.fullmatch(name) for kind in generic)), "")


def _photos(folder: Path) -> ImageIndex:
    images = list_images(folder)
    return ImageIndex(file for file in images if not _NO_PHOTOS.fullmatch(file.parent.name))


def _closest(candidates: list[Path], origin: Path, stated: str) -> Path:
    parts = PurePosixPath(stated).parts[::-1]
    words = set(re.findall(r"[^\W_]+", str(origin).lower()))

    def closeness(file: Path) -> tuple[int, ...]:
        return (
            not any(MASK_FOLDER.fullmatch(part) for part in file.parts[-3:-1]),
            len(os.path.commonpath([file, origin])),
            sum(itertools.takewhile(bool, map(operator.eq, file.parts[::-1], parts))),
            len(words & set(re.findall(r"[^\W_]+", str(file.parent).lower()))),
            any(IMAGE_FOLDER.fullmatch(part) for part in file.parts[-3:-1]),
            file.stem == origin.stem,
        )

    best, *others = sorted(candidates, key=closeness, reverse=True)
    if others and closeness(best) == closeness(others[0]):
        raise InputError(f"{origin} could belong to {best} or to {others[0]}; rename one")
    return best


class DatasetScan:
    """The reading of one folder or file, whose path is absolute.

    `names_file` is the YOLO YAML file that led here, whose names hold whatever lies nearer.
    """

    def __init__(self, root: Path, names_file: Path | None = None) -> None:
        self.root = root
        self.names_file = names_file
        self.notes = Notes()
        self.failure: InputError | None = None

    @contextmanager
    def skipping(self, file: Path) -> Iterator[None]:
        """Skip a file that cannot be read. The first such error is kept as `failure`."""
        try:
            with naming(file):
                yield
        except InputError as error:
            self.failure = self.failure or error
            self.notes.add("Skipped unreadable annotations", error)

    @cached_property
    def _near(self) -> ImageIndex:
        return _photos(self.root if self.root.is_dir() else self.root.parent)

    @cached_property
    def _around(self) -> ImageIndex:
        annotations = folder_above(self.root, ANNOTATION_FOLDER)
        return _photos(annotations.parent) if annotations else ImageIndex([])

    def look_for_image(self, origin: Path, stated: str, *, own_name: bool = False) -> Path | None:
        """The image that an annotation means, whichever computer its path comes from.

        With `own_name`, an image named like the annotation file comes first, since renaming both
        leaves a stale name inside.
        """
        stated = stated.strip().replace("\\", "/")
        direct = Path(os.path.normpath(origin.parent / stated))
        is_there = is_image(direct) and os.path.isfile(direct)
        names = [origin.stem] * own_name + [stated, unquote(stated)] * bool(stated)
        for name in names:
            if is_there and not os.path.isabs(stated) and stem_key(name) == stem_key(stated):
                return direct
            found = self._near.find(name, origin, stated) or self._around.find(name, origin, stated)
            if found:
                return found
        return direct if is_there else None

    def image(self, origin: Path, stated: str, *, own_name: bool = False) -> Path | None:
        """As `look_for_image`, with a note if there is none."""
        found = self.look_for_image(origin, stated, own_name=own_name)
        if found is None:
            missing = f"{stated.strip()} in {origin.name}" if stated.strip() else origin.name
            self.notes.add("Skipped, as the image is missing", missing)
        return found


_SPLITS = {
    "train": re.compile(r"train(ing|val)?(20\d\d)?|obj_train_data", re.IGNORECASE),
    "valid": re.compile(r"val(id|idation)?(20\d\d)?|obj_val(id|idation)?_data", re.IGNORECASE),
    "test": re.compile(r"test(ing)?(20\d\d)?|obj_test_data", re.IGNORECASE),
}
_VOC_LISTS = {"test.txt": "test", "val.txt": "valid", "train.txt": "train"}


def split_of(name: str) -> str:
    """The split that a folder's name, or a word of a file's name, stands for, if any."""
    return next((split for split, names in _SPLITS.items() if names.fullmatch(name)), "")


def read_list(file: Path) -> list[str]:
    """The `stem_key` of each image in a list, such as VOC's `ImageSets/Main/train.txt`."""
    # VOC's lists for one class follow each name with 1, 0 or, if the class is absent, -1.
    lines = [line for _, line in read_lines(file) if not re.search(r"\s-1$", line)]
    return [stem_key(re.sub(r"\s+[01]$", "", line)) for line in lines]


def choose_split(
    records: Sequence[ImageRecord], scan: DatasetScan, held_out: bool
) -> list[ImageRecord]:
    """The records to teach from, or with `held_out` to score on. Without splits, both are all."""
    marked = _mark(records, scan.root)
    labelled = {record.split for record in marked if record.annotations}
    chosen: set[str]
    if held_out:
        chosen = next(({split} for split in ("test", "valid") if split in labelled), set())
    else:
        chosen = {"train", ""} if labelled & {"train", ""} else set()
    kept = [record for record in marked if record.split in chosen or not chosen]
    if len(kept) < len(marked):
        others = Counter(record.split or "other" for record in marked if record.split not in chosen)
        left_out = " and ".join(f"{count} {split}" for split, count in sorted(others.items()))
        scan.notes.add(
            f"Using the {len(kept)} {max(chosen)} images of {scan.root} and not its {left_out} "
            "images; to choose yourself, name a split's folder, file or list"
        )
    return kept


def _mark(records: Sequence[ImageRecord], root: Path) -> list[ImageRecord]:
    if not root.is_dir():
        return list(records)
    listed = {
        stem: split
        for name, split in _VOC_LISTS.items()
        if (file := root / "ImageSets" / "Main" / name).is_file()
        for stem in read_list(file)
    }
    shared = Counter(record.origin for record in records)

    @cache
    def of_folder(folder: Path) -> str:
        names = folder.parts[len(root.parts) :] if folder.is_relative_to(root) else ()
        return next(filter(None, map(split_of, names)), "")

    def split(record: ImageRecord) -> str:
        of_its_own = stem_key(record.origin.stem) == stem_key(record.file.name)
        words = [] if of_its_own and shared[record.origin] == 1 else [record.origin.stem]
        words = [word for text in words for word in re.split(r"[-_. ]", text)]
        candidates = [record.split, of_folder(record.origin.parent), *map(split_of, words)]
        candidates += [of_folder(record.file.parent), listed.get(stem_key(record.file.name), "")]
        return next(filter(None, candidates), "")

    return [dataclasses.replace(record, split=split(record)) for record in records]
