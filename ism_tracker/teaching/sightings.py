"""Examples as a taught voter sees them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.detection.hypotheses import Parts, Voter
from ism_tracker.teaching.lesson import Example
from ism_tracker.teaching.tiles import blend_into, random_part
from ism_tracker.vocabulary import boxes as geometry
from ism_tracker.vocabulary.arrays import Array, Image

_CONTEXT, _SMALLEST, _TURN = 0.3, (0.8, 1.0), 2.0
_CANDIDATES, _FOUND = 4, 0.55


@dataclass(frozen=True, eq=False)
class Sighting:
    """One view of an example, with the voter's best hypothesis for it.

    Attributes:
        image: the view.
        figure: (height, width) float32 share of each pixel that the object's mask or box covers.
        box: (4,) of the hypothesis, or of the object if the voter missed it.
        parts: of the hypothesis; none if the voter missed it.
    """

    image: Image
    figure: Array
    box: Array
    parts: Parts


def silhouette(example: Example) -> Array:
    """(height, width) float32 over the example's picture: 1 on its mask, or else in its box."""
    figure, instance = np.zeros(example.picture.image.shape[:2], np.float32), example.instance
    geometry.cut_out(figure, instance.box)[:] = 1 if instance.mask is None else instance.mask
    return figure


def sight(
    example: Example,
    voter: Voter,
    backdrops: Sequence[Image],
    flipped: bool,
    random: np.random.Generator,
) -> Sighting:
    """Show the voter an example, slightly turned and at a random phase of its pyramid."""
    source, box = example.picture.image, np.array(example.instance.box)
    size = float(geometry.sizes(box))
    extent = np.ceil(geometry.extents(box) + 2 * _CONTEXT * size)
    linear = cv2.getRotationMatrix2D((0, 0), random.normal(0, _TURN), 1)[:, :2]
    linear[:, 0] *= -1 if flipped else 1
    centre = extent / 2 + random.uniform(-0.1, 0.1, 2) * size
    warp = np.column_stack([linear, centre - 0.5 - linear @ (geometry.centres(box) - 0.5)])
    shape = (int(extent[0]), int(extent[1]))
    if example.bare:
        backdrop = random_part(backdrops, shape, random)
        image = blend_into(backdrop, source, example.instance.mask, warp, size)
    else:
        image = cv2.warpAffine(source, warp, shape, borderMode=cv2.BORDER_REPLICATE)
    figure = cv2.warpAffine(silhouette(example), warp, shape)
    box = geometry.from_centres(centre, geometry.extents(box))
    found = voter.hypotheses(image, size * random.uniform(*_SMALLEST), _CANDIDATES)
    near = np.flatnonzero(geometry.iou(box[None], found.boxes)[0] > _FOUND)
    if not len(near):
        nothing = Parts(np.empty(0, int), np.empty((0, 2)), np.empty(0), np.empty(0))
        return Sighting(image, figure, box, nothing)
    best = int(near[found.margins[near].argmax()])
    return Sighting(image, figure, found.boxes[best], found.parts(best))
