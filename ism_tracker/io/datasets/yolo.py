"""YOLO: one text file for each image, with boxes or polygons in shares of its size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ism_tracker.io.datasets import regions
from ism_tracker.io.datasets.entries import Entry
from ism_tracker.io.datasets.regions import Region, clean_label
from ism_tracker.io.datasets.scan import ANNOTATION_FOLDER, IMAGE_FOLDER, Survey, folder_above
from ism_tracker.io.datasets.splits import split_of
from ism_tracker.io.text import naming, number, read_lines, read_rows, read_yaml
from ism_tracker.types.errors import InputError

_NAME_LISTS = ("classes.txt", "labels.txt", "names.txt")
_LARGEST_SHARE = 1.5


@dataclass(frozen=True)
class _Names:
    file: Path
    by_class: dict[int, str | None]
    has_keypoints: bool = False


def read_yolo(files: Sequence[Path], survey: Survey) -> Iterator[Entry]:
    """An entry for each text file that is named like an image; other text files are not YOLO's."""
    names_in = cache(_names_in)
    entries = []
    for file in files:
        if file.name.lower() in _NAME_LISTS:
            continue
        with survey.skipping(file):
            expected = file == survey.root or folder_above(file, ANNOTATION_FOLDER)
            image = survey.look_for_image(file, "", own_name=True)
            if image is None:
                if expected and "imagesets" not in str(file).lower():
                    survey.image(file, "", own_name=True)
                continue
            names = next(filter(None, map(names_in, _own_folders(file, survey.root))), None)
            entries.append((image, file, names, list(_read_rows(file, names))))
    numbers = {region.label for *_, names, found in entries if not names for region in found}
    if len(numbers) > 1:
        survey.notes.add("Found no data.yaml, classes.txt or obj.names, so the labels are numbers")
    for image, file, names, found in entries:
        if not names and len(numbers) == 1:
            found = [Region(region.box, None, polygons=region.polygons) for region in found]
        yield Entry(image, file, tuple(found), relative=True)


def _read_rows(file: Path, names: _Names | None) -> Iterator[Region]:
    for line_number, cells in read_rows(file):
        with naming(f"{file}, line {line_number}"):
            yield _region(cells, names)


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


def _region(cells: list[str], names: _Names | None) -> Region:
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
    points = regions.read_points(used, "a coordinate")
    if np.abs(points).max() > _LARGEST_SHARE:
        raise InputError(f"coordinates must be shares from 0 to 1, not {np.abs(points).max():g}")
    if is_box:
        centre, extent = points
        return Region(regions.bounds(np.array([centre - extent / 2, centre + extent / 2])), label)
    return Region(regions.bounds(points), label, polygons=(points,))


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
