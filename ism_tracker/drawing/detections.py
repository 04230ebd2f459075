"""Detections, with their masks and the evidence for them."""

from collections.abc import Sequence

import cv2
import numpy as np

from ism_tracker.drawing import marks
from ism_tracker.drawing.marks import Colour
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Image
from ism_tracker.types.detections import Detection, Evidence

_MASK_OPACITY = 0.45
_PARTS_DRAWN = 40


def draw_detections(
    image: Image, detections: Sequence[Detection], *, evidence: bool = False
) -> None:
    """Draw in place: boxes at their angles, labels, scores and masks. Weak ones are dashed.

    With `evidence`, the strongest parts are dots, each pointing to the centre that it voted for.
    """
    for detection in reversed(detections):
        colour = marks.colour_of(detection.label)
        if detection.mask is not None:
            window = boxes.cut_out(image, detection.bounds)
            inside = window[detection.mask]
            window[detection.mask] = inside + _MASK_OPACITY * (np.array(colour) - inside)
        if evidence and detection.evidence is not None and len(detection.evidence):
            _draw_evidence(image, detection, detection.evidence, colour)
        corners = boxes.corners(detection.box, detection.angle)
        marks.draw_outline(image, corners, colour, dashed=detection.confident is False)
        marks.draw_caption(image, f"{detection.label} {detection.score:.2f}", corners[0], colour)


def _draw_evidence(image: Image, detection: Detection, evidence: Evidence, colour: Colour) -> None:
    strongest = np.argsort(-evidence.weights)[:_PARTS_DRAWN]
    points, weights = evidence.points[strongest], evidence.weights[strongest]
    centre = boxes.centres(np.array(detection.box))
    votes = np.stack([points, points + 0.4 * (centre - points)], axis=1)
    marks.draw_lines(image, votes, colour, 0.5)
    radii = marks.scale_of(image) * (1 + 2.5 * np.sqrt(weights / max(weights[0], 1e-12)))
    for point, radius in zip(marks.fixed_point(points).tolist(), radii, strict=True):
        for size, fill in ((radius + 1, marks.INK), (radius, colour)):
            fixed = int(size * 2**marks.SUBPIXEL_BITS)
            cv2.circle(image, point, fixed, fill, cv2.FILLED, cv2.LINE_AA, marks.SUBPIXEL_BITS)
