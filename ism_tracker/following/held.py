"""The box of whatever is held in the middle of the view."""

import cv2
import numpy as np

from ism_tracker.types import boxes
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import InputError

WORKING_SIDE = 160
"""The shorter side of the image as it is segmented."""
SURELY, LIKELY, AT_MOST = 0.06, 0.35, 0.8
"""Squares about the middle in which the object is so sure to be, as fractions of that side."""


def held_box(image: Image) -> Box:
    """Segment by GrabCut, from a seed in the middle, with the rim of the view as background."""
    zoom = WORKING_SIDE / min(image.shape[:2])
    small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    height, width = small.shape[:2]
    middle = np.array([width, height]) / 2
    marks = np.full((height, width), cv2.GC_BGD, np.uint8)
    for fraction, mark in ((AT_MOST, cv2.GC_PR_BGD), (LIKELY, cv2.GC_PR_FGD), (SURELY, cv2.GC_FGD)):
        square = boxes.from_centres(middle, np.full(2, fraction * WORKING_SIDE))
        boxes.cut_out(marks, square)[:] = mark
    cv2.setRNGSeed(0)
    cv2.grabCut(small, marks, None, None, None, 4, cv2.GC_INIT_WITH_MASK)
    mask = np.isin(marks, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.uint8)
    _, parts = cv2.connectedComponents(cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3))))
    held = (parts == parts[height // 2, width // 2]).astype(np.uint8)
    left, top, across, down = cv2.boundingRect(held)
    if max(across, down) < 2 * SURELY * WORKING_SIDE:
        raise InputError(
            "nothing stands out in the middle of the view: "
            "hold the object there, or give --box LEFT,TOP,RIGHT,BOTTOM"
        )
    return boxes.as_box(np.array([left, top, left + across, top + down]) / zoom)
