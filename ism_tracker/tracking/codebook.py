"""A generic codebook, which gives evidence to boxes from any detector.

A box is resampled to a small grid, and each point of it gives two entries: its tone with its
tint, and its tone with the strength and direction of the edge there. The entries are cells of a
fixed lattice rather than clusters, so there is nothing to learn or store, and a few table
look-ups find them.
"""

import zlib

import cv2
import numpy as np

from ism_tracker.vocabulary.arrays import Array, Image
from ism_tracker.vocabulary.boxes import cut_out

ROWS, COLUMNS = 40, 24
_TONES = 10
# Rings around the origin, as (inner radius, sectors). Most things are nearly grey, so the tints
# are finest there.
_TINT_RINGS = ((2.5, 6), (7.0, 8), (18.0, 10), (45.0, 12))
_EDGE_RINGS = ((5.0, 4), (18.0, 4))


def _polar_cells(rings: tuple[tuple[float, int], ...], turn: float) -> tuple[Array, int]:
    """The cell of each pair of bytes, whose origin is (128, 128), and the number of cells."""
    y, x = np.mgrid[-128:128, -128:128]
    radius, angle = np.hypot(x, y), np.arctan2(y, x) / turn
    cells, count = np.zeros((256, 256), np.int16), 1
    for inner, sectors in rings:
        cells[radius >= inner] = count + np.round(angle[radius >= inner] * sectors) % sectors
        count += sectors
    return cells.ravel(), count


_TINT_OF, _TINTS = _polar_cells(_TINT_RINGS, 2 * np.pi)
_EDGE_OF, _EDGES = _polar_cells(_EDGE_RINGS, np.pi)
ENTRIES = _TONES * (_TINTS + _EDGES)
FINGERPRINT = zlib.crc32(_TINT_OF.tobytes() + _EDGE_OF.tobytes())

_FINE = 24
_FINE_TONE_OF = np.round(np.sqrt(np.arange(256) / 255) * (_TONES - 1) * _FINE).astype(np.uint8)
# Dithering shares a flat surface between two tones, so that its evidence changes smoothly with
# the light.
_DITHER = ((7 * np.arange(COLUMNS) + 11 * np.arange(ROWS)[:, None]) % _FINE).astype(np.int16)


def entries_in(image: Image, boxes: Array) -> Array:
    """(n, 2, ROWS, COLUMNS) int16: the two entries at each point of n > 0 boxes."""
    crops = np.zeros((len(boxes), 2 * (ROWS + 2), 2 * COLUMNS, 3), np.uint8)
    for crop, box in zip(crops, boxes.tolist(), strict=True):
        pixels = cut_out(image, box)
        if pixels.size > 3:  # OpenCV 4.5 refuses a slice of one pixel
            cv2.resize(pixels, crop.shape[1::-1], dst=crop)
    sheet = cv2.resize(
        crops.reshape(-1, 2 * COLUMNS, 3), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    )
    grey, red, blue = cv2.split(cv2.cvtColor(sheet, cv2.COLOR_BGR2YCrCb))
    across = cv2.Sobel(grey, cv2.CV_8U, 1, 0, ksize=1, delta=128)
    down = cv2.Sobel(grey, cv2.CV_8U, 0, 1, ksize=1, delta=128)

    def grids(plane: Array) -> Array:
        # A crop's first and last rows have edges against its neighbours on the sheet.
        return plane.reshape(-1, ROWS + 2, COLUMNS)[:, 1:-1]

    tone = (grids(cv2.LUT(grey, _FINE_TONE_OF)) + _DITHER) // _FINE * (_TINTS + _EDGES)
    tint = grids(_TINT_OF.take(red.astype(np.intp) << 8 | blue))
    edge = grids(_EDGE_OF.take(down.astype(np.intp) << 8 | across))
    return np.stack([tone + tint, tone + edge + _TINTS], axis=1)
