"""YOLO: a text file for each image, in fractions of its size, and a YAML file that finds them."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeAlias

import cv2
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
    unsupported,
)
from ism_tracker.io.text import float_or_nan, naming, number, read_lines, read_rows, read_yaml
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError

_NAME_LISTS = ("classes.txt", "labels.txt", "names.txt")
_SPLIT_KEYS = {"train": "train", "val": "valid", "valid": "valid", "test": "test"}
_MAX_FRACTION = 1.5
_KEYPOINT_SLACK = 0.1

_Row: TypeAlias = tuple[str, list[str]]
"""Where a row stands, for messages, and its cells."""


@dataclass(frozen=True)
class _Names:
    """A file of class names. `homes` are the folders that it is about, if it says."""

    file: Path
    by_class: dict[int, str | None]
    task: str = ""
    homes: tuple[Path, ...] = ()


def locate_splits(file: Path) -> list[tuple[str, Path]]:
    """The splits of a YAML file, each with its folder or list of images; none if none is there.

    As in Ultralytics, they lie below `path`. That is often another computer's, or relative to a
    folder of data sets, so ever shorter ends of it are tried from the file's own folder.
    """
    document = read_yaml(file)
    if not isinstance(document, dict):
        return []
    stated = str(document.get("path") or ".")
    root = find_path(stated, file.parent) or find_path(stated, file.parent / "datasets")
    places = [
        (split, str(place))
        for key, split in _SPLIT_KEYS.items()
        for place in _as_list(document.get(key))
        if place and place not in ("null", "~")
    ]
    if not places:
        return [("", root)] if root and "path" in document else []
    found = [(split, find_path(place, root or file.parent)) for split, place in places]
    if any(split == "train" and not path for split, path in found):
        return []
    return [(split, path) for split, path in found if path]


def find_path(stated: str, folder: Path) -> Path | None:
    """The longest end of a stated path that is there, seen from a folder."""
    parts = PurePosixPath(stated.strip().replace("\\", "/")).parts
    ends = (folder.joinpath(*parts[start:]) for start in range(len(parts) or 1))
    return next((Path(os.path.normpath(end)) for end in ends if os.path.exists(end)), None)


def read_yolo(files: Sequence[Path], scan: DatasetScan) -> Iterator[ImageRecord]:
    """A record for each text file that is named like an image; other text files are not YOLO's."""
    names_in = cache(_names_in)
    given = scan.names_file and _read_names(scan.names_file)
    tables: list[tuple[Path, Path, _Names | None, list[_Row]]] = []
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
            near = (one for folder in _own_folders(file, scan.root) for one in names_in(folder))
            own = (one for one in near if not one.homes or set(one.homes) & set(image.parents))
            rows = [(f"{file}, line {line}", cells) for line, cells in read_rows(file)]
            tables.append((image, file, given or next(own, None), rows))
    long_rows = [
        row
        for *_, names, rows in tables
        for row in rows
        if len(row[1]) >= 7 and not (names and names.task)
    ]
    task = _task_of(long_rows)
    records = []
    for image, file, names, rows in tables:
        with scan.skipping(file):
            found = [_annotation(row, names, (names and names.task) or task) for row in rows]
            records.append((image, file, names, found))
    numbers = {one.label for *_, names, found in records if not names for one in found}
    if len(numbers) > 1:
        scan.notes.add("Found no data.yaml, classes.txt or obj.names, so the labels are numbers")
    for image, file, names, found in records:
        if not names and len(numbers) == 1:
            found = [Annotation(one.box, None, polygons=one.polygons) for one in found]
        yield ImageRecord(image, file, tuple(found), relative=True)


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


def _task_of(rows: Sequence[_Row]) -> str:
    """What rows of seven values or more are, where no YAML file says. No one row can tell.

    It is "segment" (a polygon), "pose" (a box, then keypoints), "track" (a box or polygon, then a
    confidence and an ID) or "unclear".
    """
    tails = [np.array(list(map(float_or_nan, cells[1:]))) for _, cells in rows]
    if not tails or not all(np.isfinite(tail).all() for tail in tails):
        return "segment"
    is_even = len(set(map(len, tails))) == 1
    if is_even and len(tails[0]) % 3 == 1:
        visibility = np.array(tails)[:, 6::3]
        if np.isin(visibility, (0, 1, 2)).all() and visibility.any():
            return "pose"
    ids = np.array([tail[-1] for tail in tails if len(tail) % 2 == 0])
    if ids.size and (ids % 1 == 0).all():
        if ids.max() > 1 or len(ids) >= 3:
            return "track"
        if is_even and len(tails[0]) == 6:
            return "unclear"
    could_be_pose = is_even and np.mean(list(map(_holds_keypoints, tails))) > 0.7
    return "unclear" if could_be_pose and not all(map(_is_outline, tails)) else "segment"


def _holds_keypoints(values: Array) -> bool:
    """Whether the first four values are a box in the image, around the points that follow."""
    centre, reach = values[:2], values[2:4] / 2
    if (np.abs(centre - 0.5) + reach > 0.5 + _KEYPOINT_SLACK / 4).any():
        return False
    for step in (2, 3):
        points = values[4 : 4 + (len(values) - 4) // step * step].reshape(-1, step)[:, :2]
        inside = (np.abs(points - centre) <= reach * (1 + 2 * _KEYPOINT_SLACK)).all(axis=1)
        if len(points) and (inside | ~points.any(axis=1)).all():
            return True
    return False


def _is_outline(values: Array) -> bool:
    """Whether the points are plainly a turned box or a polygon, and not a scribble."""
    points = values[: len(values) // 2 * 2].reshape(-1, 2).astype(np.float32)
    if len(points) == 4:
        return bool(np.allclose(points[0] + points[2], points[1] + points[3], atol=0.005))
    solid = cv2.contourArea(points) > 0.6 * cv2.contourArea(cv2.convexHull(points))
    return len(points) >= 8 and solid


def _annotation(row: _Row, names: _Names | None, task: str) -> Annotation:
    place, cells = row
    with naming(place):
        words = [index for index, cell in enumerate(cells) if math.isnan(float_or_nan(cell))]
        if words == [0] and len(cells) in (15, 16):
            raise unsupported("KITTI")
        if words == [8] or cells[0].startswith(("imagesource:", "gsd:")):
            raise unsupported("DOTA")
        if len(cells) < 5:
            raise InputError(f"expected a class and four numbers, but found {len(cells)} values")
        index = number(cells[0], "the class")
        if not index.is_integer() or index < 0:
            raise InputError(f"the class must be a whole number, not {cells[0]}")
        if names and index not in names.by_class:
            raise InputError(f"class {cells[0]} has no name in {names.file.name}")
        if task == "unclear" and len(cells) >= 7:
            raise InputError(
                "this could be a polygon, or a box with keypoints or an ID; "
                "put 'task: segment' or 'task: detect' beside the names in data.yaml"
            )
        label = names.by_class[int(index)] if names else str(int(index))
        # Values that are left over are a confidence and a track's ID.
        count = (len(cells) - 1) // 2 * 2 - 2 * (task == "track" and len(cells) % 2)
        is_box = count <= 4 or task in ("pose", "detect")
        points = read_points(cells[1 : 5 if is_box else 1 + count], "a coordinate")
        if (largest := np.abs(points).max()) > _MAX_FRACTION:
            raise InputError(f"coordinates must be fractions from 0 to 1, not {largest:g}")
    if is_box:
        centre, extent = points
        return Annotation(bounds(np.array([centre - extent / 2, centre + extent / 2])), label)
    return Annotation(bounds(points), label, polygons=(points,))


def _names_in(folder: Path) -> list[_Names]:
    files = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    documents = [file for file in files if file.suffix.lower() in (".yaml", ".yml")]
    return list(filter(None, map(_read_names, documents))) + [
        _Names(file, _by_class([line for _, line in read_lines(file)], file))
        for file in files
        if file.name.lower() in _NAME_LISTS or file.suffix.lower() in (".names", ".labels")
    ]


def _read_names(file: Path) -> _Names | None:
    document = read_yaml(file)
    if not isinstance(document, dict) or not document.get("names"):
        return None
    task = "pose" if "kpt_shape" in document else str(document.get("task") or "")
    folders = (path if path.is_dir() else path.parent for _, path in locate_splits(file))
    homes = tuple([*_own_folders(folder / "_", folder)][-1] for folder in folders)
    return _Names(file, _by_class(document["names"], file), task, homes)


def _by_class(names: object, file: Path) -> dict[int, str | None]:
    if isinstance(names, dict):
        return {
            int(number(key, f"each key of names in {file}")): clean_label(name)
            for key, name in names.items()
        }
    return dict(enumerate(map(clean_label, _as_list(names))))


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
