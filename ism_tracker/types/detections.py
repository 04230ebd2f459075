"""What a detector says about one image."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np

from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import Box, as_box, clip, corners, cut_out, pixel_bounds
from ism_tracker.types.errors import as_number, expect


@dataclass(frozen=True, eq=False)
class Evidence:
    """The local parts that voted for one detection.

    Attributes:
        entries: (n,) int32 codebook entries. An entry may occur at several points.
        points: (n, 2) float32 x and y of each part, in pixels of the image.
        weights: (n,) float32 positive amount that each part gave.
        codebook: 32-bit fingerprint. Entries compare only when their codebooks are equal.
    """

    entries: Array
    points: Array
    weights: Array
    codebook: int

    def __len__(self) -> int:
        return len(self.entries)


@dataclass(frozen=True, eq=False)
class Detection:
    """One object in one image.

    Attributes:
        box: left, top, right and bottom in pixels.
        score: 0 to 1.
        label: the kind of object.
        evidence: None for a box from another detector.
        confident: whether the detector stands by it. A weak detection may continue a track but
            never starts one. With None, the tracker judges by the score.
        angle: radians by which the box is turned about its centre, anticlockwise as seen.
        mask: (height, width) bool over the `pixel_bounds` of `bounds`, when masks were asked for.
        embedding: (d,) float32 unit-length descriptor of the box, if the front end has one. Two
            compare only when their evidence has the same codebook.
        followed: in video, whether it is an earlier frame's detection, moved along with its object.
    """

    box: Box
    score: float = 1.0
    label: str = "object"
    evidence: Evidence | None = field(default=None, repr=False)
    confident: bool | None = None
    angle: float = 0.0
    mask: Array | None = field(default=None, repr=False)
    embedding: Array | None = field(default=None, repr=False)
    followed: bool = False

    def __post_init__(self) -> None:
        vars(self).update(
            box=as_box(self.box),
            score=as_number(self.score, "a detection's score"),
            angle=as_number(self.angle, "a detection's angle"),
        )
        expect(self.label, (str, Integral), "a detection's label must be text")
        expect(self.evidence, Evidence | None, "a detection's evidence must be an Evidence")
        expect(self.mask, np.ndarray | None, "a detection's mask must be a NumPy array")

    @property
    def bounds(self) -> Box:
        """The upright box around the turned one."""
        if not self.angle:
            return self.box
        outline = corners(self.box, self.angle)
        return as_box((*outline.min(axis=0), *outline.max(axis=0)))


def shifted(detection: Detection, shift: Array, width: int, height: int) -> Detection:
    """Moved by (2,) pixels, rounded so that a mask keeps its shape, within an image of a size."""
    shift, evidence, mask = np.round(shift), detection.evidence, detection.mask
    if not shift.any():
        return detection
    if evidence is not None:
        evidence = replace(evidence, points=evidence.points + shift.astype(np.float32))
    box = detection.box + np.tile(shift, 2)
    box = box if detection.angle else clip(box, width, height)
    moved = replace(detection, box=as_box(box), evidence=evidence)
    if mask is None:
        return moved
    rows, columns = pixel_bounds(detection.bounds, width, height)
    new_rows, new_columns = pixel_bounds(moved.bounds, width, height)
    down = np.arange(new_rows.start, new_rows.stop) - rows.start - int(shift[1])
    across = np.arange(new_columns.start, new_columns.stop) - columns.start - int(shift[0])
    # Past the rim of the old mask lies nothing.
    mask = np.pad(mask, 1).take(down + 1, axis=0, mode="clip").take(across + 1, axis=1, mode="clip")
    return replace(moved, mask=mask)


def instance_image(detections: Sequence[Detection], width: int, height: int) -> Array:
    """(height, width) int32: the index of the detection whose mask holds each pixel, or -1.

    Where masks overlap, the earlier detection wins.
    """
    owners = np.full((height, width), -1, np.int32)
    for index, detection in reversed(list(enumerate(detections))):
        if detection.mask is not None:
            cut_out(owners, detection.bounds)[detection.mask] = index
    return owners
