"""The one object that is followed."""

import numpy as np

from ism_tracker.drawing import marks
from ism_tracker.drawing.detections import draw_detections
from ism_tracker.types.arrays import Image
from ism_tracker.types.detections import Detection

_ALARM = (130, 130, 255)


def draw_followed(image: Image, found: Detection | None, otherwise: str) -> None:
    """Draw in place the object's box, or with none a notice such as "mug lost"."""
    if found is None:
        marks.draw_caption(image, otherwise, np.zeros(2), _ALARM)
    else:
        draw_detections(image, [found])
