"""Teaching a model further from its own mistakes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from ism_tracker.api.model import Model
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Image, as_bgr
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError, expect
from ism_tracker.types.pictures import Instance, Picture

_MARGIN = 0.25
"""Surroundings of a wrong box that are taught as background with it, in its sizes."""
_NEGATIVE_SIZE = 96
"""Pixels to which a wrong box is scaled, so that teaching searches it however small it was."""
_MOSTLY = 0.5


@dataclass(frozen=True, eq=False)
class Correction:
    """What the user says about one image, which may hold other objects that go unmentioned.

    Attributes:
        image: BGR.
        objects: true ones: missed, renamed, adjusted or confirmed. An `ignored` one may be true.
        wrong: boxes or detections that are none of the objects.
        complete: whether `objects` are all that the image holds.
        name: what reports call it.
    """

    image: Image = field(repr=False)
    objects: Sequence[Instance] = ()
    wrong: Sequence[Box | Detection] = ()
    complete: bool = False
    name: str = "correction"

    def pictures(self) -> list[Picture]:
        """What `teach` learns it from: the image, and each wrong box as a hard negative."""
        whole = Picture(self.name, as_bgr(self.image), self.objects, complete=self.complete)  # type: ignore[arg-type]
        expect(self.wrong, Iterable, f"the wrong boxes of {self.name} must be a sequence")
        wrong = (each.bounds if isinstance(each, Detection) else each for each in self.wrong)
        negatives = [_hard_negative(whole, boxes.as_box(box)) for box in wrong]
        says_more = whole.complete or any(not each.ignored for each in whole.instances)
        return [whole] * says_more + negatives


def correct(model: Model, corrections: Correction | Iterable[Correction], **options: Any) -> Model:
    """A new model that has also learned from corrections. `options` are those of `teach`."""
    from ism_tracker.api.teaching import teach

    expect(model, Model, "correct takes a Model (see Model.load)")
    pictures = []
    for correction in corrections if isinstance(corrections, Iterable) else [corrections]:
        expect(correction, Correction, "each correction must be a Correction")
        pictures += correction.pictures()
    if not pictures:
        raise InputError("the corrections name no object and no wrong box")
    return teach(pictures, base=model, **options)


def _hard_negative(picture: Picture, wrong: Box) -> Picture:
    """A background cut around a wrong box, with the objects that lie mostly in it painted out."""
    size = picture.image.shape[1::-1]
    box = boxes.clip(np.array(wrong), *size)
    if not boxes.extents(box).min() >= 1:
        raise InputError(f"{picture.name}: the wrong box {wrong} is empty, or outside the image")
    region = boxes.clip(box + _MARGIN * boxes.sizes(box) * np.array([-1, -1, 1, 1]), *size)
    rows, columns = boxes.pixel_bounds(region, *size)
    original, corner = picture.image[rows, columns], np.tile([columns.start, rows.start], 2)
    crop, mean = original.copy(), original.mean(axis=(0, 1))

    def paint_out(ignored: bool) -> None:
        chosen = boxes.stack(each.box for each in picture.instances if each.ignored == ignored)
        for each in chosen[boxes.covered(chosen, region[None])[:, 0] >= _MOSTLY]:
            boxes.cut_out(crop, each - corner)[:] = mean

    # What only may be an object gives way to the user's word on the wrong box.
    paint_out(ignored=True)
    boxes.cut_out(crop, box - corner)[:] = boxes.cut_out(original, box - corner)
    paint_out(ignored=False)
    zoom = _NEGATIVE_SIZE / float(boxes.sizes(box))
    how = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    return Picture(picture.name, cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=how))
