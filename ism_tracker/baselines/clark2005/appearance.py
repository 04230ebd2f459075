"""The appearance scores of Clark's thesis (2005, section 4.2.1).

A piece of evidence is a codebook entry and the quadrant of the box in which it lay.
"""

from dataclasses import dataclass

import numpy as np

from ism_tracker.tracking import appearance
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.detections import Detection

_MAX_ENTRIES = 8192
_GRID_QUADRANTS = 2 * (np.arange(appearance.ROWS)[:, None] >= appearance.ROWS / 2) + (
    np.arange(appearance.COLUMNS) >= appearance.COLUMNS / 2
)


@dataclass(frozen=True, eq=False)
class Patches:
    """One detection's evidence: the codebook's fingerprint, and its (n,) distinct pieces."""

    codebook: int
    pieces: Array


def patches_of(detection: Detection, image: Image | None) -> Patches | None:
    """The detector's evidence, or else the generic codebook's, or None if there is no image."""
    if detection.evidence is not None:
        left, top, right, bottom = detection.box
        beyond = detection.evidence.points >= ((left + right) / 2, (top + bottom) / 2)
        pieces = 4 * (detection.evidence.entries % _MAX_ENTRIES) + beyond @ (1, 2)
        return Patches(detection.evidence.codebook, np.unique(pieces))
    if image is None:
        return None
    entries = appearance.entries_in(image, np.array([detection.box]))
    return Patches(appearance.FINGERPRINT, np.unique(4 * entries + _GRID_QUADRANTS))


class PatchHistory:
    """How often each piece was seen on one object, and for how many frames running."""

    def __init__(self, codebook: int) -> None:
        self.codebook = codebook
        self._active_frames = 0
        self._counts = np.zeros(4 * _MAX_ENTRIES, np.int32)
        self._runs = np.zeros(4 * _MAX_ENTRIES, np.int32)

    def add(self, pieces: Array) -> None:
        """Count a frame in which the object was seen. An occluded one changes nothing."""
        self._active_frames += 1
        self._counts[pieces] += 1
        continued = self._runs[pieces] + 1
        self._runs[:] = 0
        self._runs[pieces] = continued

    def patch_frequency(self, pieces: Array) -> float:
        """The sum over the pieces of the fraction of active frames that had each."""
        return float(self._counts[pieces].sum() / self._active_frames)

    def patch_run(self, pieces: Array) -> float:
        """The sum over the pieces of the length of each one's present run."""
        return float(self._runs[pieces].sum())
