"""Real inputs of any size, for the timings."""

from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import data_folder
from ism_tracker.io.frames import open_frames
from ism_tracker.types.arrays import Image

TENFOLD = (2024, 1518)
"""Ten times the pixels of 640x480."""


def street_frames(extent: tuple[int, int]) -> list[Image]:
    """Six frames of a real video, at a given width and height."""
    frames = open_frames(data_folder() / "mot" / "TUD-Campus")
    return [cv2.resize(frame.image, extent) for frame in frames if frame.number % 12 == 1]


def lengthened_truth(laps: int, path: Path) -> None:
    """Write the true tracks of PETS09-S2L1 several times over, with later frames and new IDs."""
    rows = np.loadtxt(data_folder() / "mot/PETS09-S2L1/gt/gt.txt", delimiter=",")[:, :9]
    rows[:, 6:] = 1
    step = np.zeros(rows.shape[1])
    step[:2] = rows[:, :2].max(axis=0)
    np.savetxt(path, np.vstack([rows + lap * step for lap in range(laps)]), "%g", ",")
