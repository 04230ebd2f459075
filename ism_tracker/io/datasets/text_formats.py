"""YOLO's one text file for each image, and the `gt/gt.txt` of MOTChallenge sequences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ism_tracker.io.datasets.records import (
    Annotation,
    ImageRecord,
    bounds,
    clean_label,
    read_points,
)
from ism_tracker.io.datasets.scan import (
    ANNOTATION_FOLDER,
    IMAGE_FOLDER,
    DatasetScan,
    folder_above,
    split_of,
)
from ism_tracker.io.frames import sequence_clip
from ism_tracker.io.images import is_image
from ism_tracker.io.mot import PEDESTRIAN, read_mot
from ism_tracker.io.text import naming, number, read_lines, read_rows, read_yaml
from ism_tracker.types.boxes import as_box
from ism_tracker.types.errors import InputError

_NAME_LISTS = ("classes.txt", "labels.txt", "names.txt")
_MAX_FRACTION = 1.5


@dataclass(frozen=True)
class _Names:
    file: Path
    by_class: dict[int, str | None]
    has_keypoints: bool = False


def read_yolo(files: Sequence[Path], scan: DatasetScan) -> Iterator[ImageRecord]:
    """A record for each text file that is named like an image; other text files are not YOLO's."""
    names_in = cache(_names_in)
    records = []
    for file in files:
        if file.name.lower() in _NAME_LISTS:
            continue
        with scan.skipping(file):
            expected = file == scan.root or folder_above(file, ANNOTATION_FOLDER)
            image = scan.look_for_image(file, "", own_name=True)
            if image is None:
                if expected and "imagesets" not in str(file).lower():
                    scan.image(file, "", own_name=True)
                continue
            names = next(filter(None, map(names_in, _own_folders(file, scan.root))), None)
            records.append((image, file, names, list(_read_rows(file, names))))
    numbers = {
        annotation.label for *_, names, found in records if not names for annotation in found
    }
    if len(numbers) > 1:
        scan.notes.add("Found no data.yaml, classes.txt or obj.names, so the labels are numbers")
    for image, file, names, found in records:
        if not names and len(numbers) == 1:
            found = [
                Annotation(annotation.box, None, polygons=annotation.polygons)
                for annotation in found
            ]
        yield ImageRecord(image, file, tuple(found), relative=True)


def _read_rows(file: Path, names: _Names | None) -> Iterator[Annotation]:
    for line_number, cells in read_rows(file):
        with naming(f"{file}, line {line_number}"):
            yield _annotation(cells, names)


def _own_folders(file: Path, root: Path) -> Iterator[Path]:
    """The folders above a file, as far up as they belong to its export."""
    for folder in file.parents:
        yield folder
        name = folder.name
        is_part = (
            split_of(name) or ANNOTATION_FOLDER.fullmatch(name) or IMAGE_FOLDER.fullmatch(name)
        )
        if not is_part and root not in folder.parents:
            return


def _annotation(cells: list[str], names: _Names | None) -> Annotation:
    if len(cells) < 5:
        raise InputError(f"expected a class and four numbers, but found {len(cells)} values")
    index = number(cells[0], "the class")
    if not index.is_integer() or index < 0:
        raise InputError(f"the class must be a whole number, not {cells[0]}")
    if names and index not in names.by_class:
        raise InputError(f"class {cells[0]} has no name in {names.file.name}")
    label = names.by_class[int(index)] if names else str(int(index))
    is_box = len(cells) < 7 or (names is not None and names.has_keypoints)
    # A value left over is a confidence or a track's ID.
    used = cells[1:5] if is_box else cells[1 : 1 + (len(cells) - 1) // 2 * 2]
    points = read_points(used, "a coordinate")
    if np.abs(points).max() > _MAX_FRACTION:
        raise InputError(f"coordinates must be fractions from 0 to 1, not {np.abs(points).max():g}")
    if is_box:
        centre, extent = points
        return Annotation(bounds(np.array([centre - extent / 2, centre + extent / 2])), label)
    return Annotation(bounds(points), label, polygons=(points,))


def _names_in(folder: Path) -> _Names | None:
    files = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    for file in files:
        if file.suffix.lower() in (".yaml", ".yml"):
            document = read_yaml(file)
            if isinstance(document, dict) and document.get("names"):
                return _Names(file, _by_class(document["names"], file), "kpt_shape" in document)
    for file in files:
        if file.name.lower() in _NAME_LISTS or file.suffix.lower() in (".names", ".labels"):
            return _Names(file, _by_class([line for _, line in read_lines(file)], file))
    return None


def _by_class(names: object, file: Path) -> dict[int, str | None]:
    if isinstance(names, dict):
        return {
            int(number(key, f"each key of names in {file}")): clean_label(name)
            for key, name in names.items()
        }
    return dict(enumerate(map(clean_label, names if isinstance(names, list) else [names])))


_MIN_VISIBILITY = 0.5


def read_sequence(truth: Path, scan: DatasetScan) -> Iterator[ImageRecord]:
    """One record for each frame. Objects are unnamed, unless CVAT's `labels.txt` names them."""
    folder = truth.parent.parent
    table = read_mot(truth)
    clip = sequence_clip(folder)
    names_file = truth.with_name("labels.txt")
    names = [clean_label(line) for _, line in read_lines(names_file)] if names_file.exists() else []
    ignored = (table.scores == 0) | (table.visibility < _MIN_VISIBILITY)
    if not names and PEDESTRIAN in table.classes:
        ignored |= table.classes != PEDESTRIAN
    found = defaultdict(list)
    for frame, box, kind, skip in zip(
        table.frames.tolist(), table.boxes, table.classes, ignored.tolist(), strict=True
    ):
        if names and not 1 <= kind <= len(names):
            raise InputError(f"class {kind} has no name in {names_file.name}")
        found[frame].append(Annotation(as_box(box), names[kind - 1] if names else None, skip))
    count = clip.count or max(found, default=0)
    if max(found, default=0) > count:
        scan.notes.add("Skipped truth beyond the last frame", folder.name)
    for index in range(count):
        file, frame = (
            (clip.files[index], None) if is_image(clip.files[0]) else (clip.files[0], index)
        )
        yield ImageRecord(file, truth, tuple(found[index + 1]), video=str(folder), frame=frame)
