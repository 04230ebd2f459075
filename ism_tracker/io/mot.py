"""MOTChallenge files: rows of `frame, id, left, top, width, height, score, ...`, all 1-based."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ism_tracker.io.folders import PathLike
from ism_tracker.io.text import MAX_BOXES, float_or_nan, naming, read_lines, read_rows
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError
from ism_tracker.types.tracks import MotTable, Track

PEDESTRIAN = 1
# Each column, and what a header row may call it.
_COLUMNS = {
    "frame": r"frame.*",
    "id": r"((track|object|obj).?)?id|track|identity",
    "left": r".*left|x1?|xmin",
    "top": r".*top|y1?|ymin",
    "width": r".*width|w",
    "height": r".*height|h",
    "score": r"score|conf.*|flag|consider.*|not.?ignored",
    "class": r"class.*|cls|category.*",
    "visibility": r"vis.*",
}
_REQUIRED = 6
_EXPECTED = ", ".join(list(_COLUMNS)[:_REQUIRED])
_LAST_FRAME = 10**8


def read_mot(path: PathLike) -> MotTable:
    """Read a file of any MOTChallenge year. A header row may put the columns in any order."""
    rows = read_rows(path)
    places: list[int | None] = []
    start = 0
    while start < len(rows) and not places and not _is_numeric(rows[start][1]):
        line, cells = rows[start]
        with naming(f"{path}, line {line}"):
            places = _read_header(cells) if len(cells) >= _REQUIRED else []
        start += 1
    if rows and start == len(rows) and not places:
        raise InputError(f"{path} holds no MOTChallenge rows")
    runs = itertools.groupby(rows[start:], lambda row: len(row[1]))
    parts = [_read_run(list(run), places, path) for _, run in runs]
    table = np.vstack([np.empty((0, len(_COLUMNS))), *parts])
    frames, ids, classes = table[:, (0, 1, 7)].astype(np.int64).T
    if len(table) and np.unique(frames, return_counts=True)[1].max() > MAX_BOXES:
        raise InputError(f"{path} is over the limit of {MAX_BOXES} boxes in a frame")
    corner = table[:, 2:4] - 1
    opposite = corner + table[:, 4:6]
    visibility = table[:, 8]
    return MotTable(
        frames=frames,
        ids=ids,
        boxes=np.hstack([np.minimum(corner, opposite), np.maximum(corner, opposite)]),
        scores=table[:, 6],
        classes=np.where(classes < 0, PEDESTRIAN, classes),
        visibility=np.where((visibility < 0) | (not visibility.any()), 1.0, visibility),
    )


def _is_numeric(cells: list[str]) -> bool:
    return sum(bool(re.fullmatch(r"[-+.,\deE]+", cell)) for cell in cells) > len(cells) / 2


def _read_run(rows: list[tuple[int, list[str]]], places: list[int | None], path: PathLike) -> Array:
    """(n, columns) from numbered rows of one length."""
    lines, cells = zip(*rows, strict=True)
    columns = list(zip(*cells, strict=True))
    # In rows of ten, the last three values are a position in the world.
    known = 7 if len(columns) > len(_COLUMNS) else len(_COLUMNS)
    places = places or [index if index < known else None for index in range(len(_COLUMNS))]
    table = np.ones((len(rows), len(_COLUMNS)))
    for index, (name, place) in enumerate(zip(_COLUMNS, places, strict=True)):
        if place is not None and place < len(columns):
            table[:, index] = _read_column(name, columns[place], lines, path)
        elif index < _REQUIRED:
            found = f"found {len(columns)} values"
            raise InputError(f"{path}, line {lines[0]}: expected {_EXPECTED}, but {found}")
    return table


def _read_column(name: str, texts: Sequence[str], lines: Sequence[int], path: PathLike) -> Array:
    values = np.array(list(map(float_or_nan, texts)))
    rules = [(np.isfinite(values), f"{name} must be a number, not {{!r:.40}}")]
    whole = values == np.round(values)
    if name == "frame":
        counted = whole & (values >= 1) & (values <= _LAST_FRAME)
        rules.append((counted, "frames are whole numbers that count from 1, not {}"))
    elif name == "id":
        rules.append((whole & (np.abs(values) < 2**53), "id must be a whole number, not {}"))
    for good, complaint in rules:
        if not good.all():
            row = int(good.argmin())
            raise InputError(f"{path}, line {lines[row]}: {complaint.format(texts[row])}")
    return values


def _read_header(cells: list[str]) -> list[int | None]:
    """Where each column is."""
    names = [cell.lower().strip("<>") for cell in cells]
    places: list[int | None] = []
    for pattern in _COLUMNS.values():
        found = [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
        # Beside "left" and "top", the columns "x" and "y" are a position in the world.
        places.append(max(found, key=lambda index: len(names[index]), default=None))
    if None in places[:_REQUIRED]:
        raise InputError(f"the columns must include {_EXPECTED}, but are {', '.join(cells):.80}")
    if places[:_REQUIRED] == list(range(_REQUIRED)) and _REQUIRED not in places:
        places[_REQUIRED] = places[_REQUIRED] or _REQUIRED
    return places


def mot_row(frame_number: int, track: Track) -> str:
    """One track in one frame, without a line end."""
    left, top, right, bottom = track.box
    return (
        f"{frame_number},{track.id},{left + 1:.2f},{top + 1:.2f},"
        f"{right - left:.2f},{bottom - top:.2f},{track.score:.4f},-1,-1,-1"
    )


def is_sequence(folder: Path) -> bool:
    """Whether a folder is laid out as a MOTChallenge sequence."""
    return any((folder / name).exists() for name in ("seqinfo.ini", "img1", "gt/gt.txt"))


def read_sequence_info(folder: Path) -> dict[str, str]:
    """The fields of a sequence's `seqinfo.ini` by lower-case name; none if it has no such file."""
    file = folder / "seqinfo.ini"
    lines = read_lines(file) if file.exists() else []
    fields = (re.fullmatch(r"(\w+)\s*[=:]\s*(.*?)(\s+[;#].*)?", line) for _, line in lines)
    return {field[1].lower(): field[2].strip("\"'") for field in fields if field}
