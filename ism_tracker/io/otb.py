"""The truth of the Object Tracking Benchmark: one line of 1-based `x, y, width, height` a frame."""

from pathlib import Path

import numpy as np

from ism_tracker.io.folders import PathLike
from ism_tracker.io.text import naming, number, read_rows
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError

TRUTH_FILE = "groundtruth_rect.txt"


def read_otb(path: PathLike) -> Array:
    """(frames, 4) boxes from a file, or a folder that has one. An empty or NaN box becomes NaN."""
    file = Path(path, TRUTH_FILE) if Path(path).is_dir() else path
    rows = []
    for line_number, cells in read_rows(file):
        with naming(f"{file}, line {line_number}"):
            if len(cells) != 4:
                raise InputError(f"expected x, y, width, height, but found {len(cells)} values")
            rows.append([0 if cell.lower() == "nan" else number(cell, "each") for cell in cells])
    corners, extents = np.hsplit(np.array(rows, float).reshape(-1, 4), 2)
    found = np.hstack([corners, corners + extents]) - 1
    found[(extents <= 0).any(axis=1)] = np.nan
    return found
