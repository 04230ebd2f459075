"""Small labelled pictures that the tests draw for themselves."""

import cv2
import numpy as np

from ism_tracker import Instance, Picture
from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.training.negatives import draw_clutter

OUTLINES = {
    "flag": [(0, 0), (1, 0.22), (0.2, 0.5), (0.2, 1), (0, 1)],
    "cross": [
        *[(0.35, 0), (0.65, 0), (0.65, 0.35), (1, 0.35), (1, 0.65), (0.65, 0.65)],
        *[(0.65, 1), (0.35, 1), (0.35, 0.65), (0, 0.65), (0, 0.35), (0.35, 0.35)],
    ],
    "arrow": [(0, 0.35), (0.55, 0.35), (0.55, 0), (1, 0.5), (0.55, 1), (0.55, 0.65), (0, 0.65)],
}


def background(seed, width=320, height=240):
    clutter = draw_clutter(np.random.default_rng(1000 + seed))
    return cv2.resize(clutter, (width, height)) // 2 + 64


def picture(seed, *objects, width=320, height=240):
    """Outlined shapes on clutter. Each object is a label and a box."""
    image, random = background(seed, width, height), np.random.default_rng(seed)
    for label, box in objects:
        points = np.array(OUTLINES[label]) * np.subtract(box[2:], box[:2]) + box[:2]
        points = np.round((points - 0.5) * 16).astype(np.int32)
        cv2.fillPoly(image, [points], random.uniform(190, 255, 3).tolist(), cv2.LINE_AA, 4)
        cv2.polylines(image, [points], True, (20, 20, 20), 2, cv2.LINE_AA, 4)
    instances = tuple(Instance(tuple(map(float, box)), label) for label, box in objects)
    return Picture(f"drawn-{seed}.png", image, instances)


def pictures(label, seeds, aspect=1.0):
    """One object in each, at a random place and size."""
    made = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        extent = random.uniform(60, 90) * np.array([aspect, 1 / aspect]) ** 0.5
        corner = random.uniform(8, np.array([312, 232]) - extent)
        made.append(picture(seed, (label, (*corner, *(corner + extent)))))
    return made


def judged(detector, labelled):
    scorer = DetectionScorer()
    for each in labelled:
        scorer.add(each, detector.detect(each.image, weak=True))
    return scorer
