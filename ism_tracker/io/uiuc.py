"""The test sets of the UIUC car database."""

import re
from pathlib import Path

import numpy as np

from ism_tracker.io.text import read_lines
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError

_WIDTH = 100
_ASPECT = 0.4


def read_uiuc(folder: Path, *, multi_scale: bool) -> list[tuple[Path, Array]]:
    """Each test image, with the (n, 4) boxes of its cars' windows, which may leave the image."""
    ending = "_Scale" if multi_scale else ""
    file = folder / f"trueLocations{ending}.txt"
    images = []
    for number, line in read_lines(file):
        index, colon, rest = line.replace(" ", "").partition(":")
        if not (index.isdigit() and colon and re.fullmatch(r"(\(-?\d+,-?\d+(,\d+)?\))*", rest)):
            raise InputError(f"{file}, line {number}: expected 'N: (row,column[,width]) ...'")
        boxes = []
        for window in re.findall(r"\((.*?)\)", rest):
            top, left, width = [*map(int, window.split(",")), _WIDTH][:3]
            boxes.append((left, top, left + width, top + _ASPECT * width))
        image = folder / f"TestImages{ending}" / f"test-{index}.pgm"
        images.append((image, np.array(boxes, float).reshape(-1, 4)))
    return images
