"""dlib's HOG detector, set up in its favour."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import dlib
import numpy as np

from benchmarks import THREADS
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Image
from ism_tracker.types.detections import Detection
from ism_tracker.types.pictures import Picture

WINDOW = 80
"""The smallest object that dlib finds without enlarging the image, in pixels."""


class DlibDetector:
    """Taught with mirrored examples, C = 5, and every box reshaped to the one aspect it allows."""

    def __init__(self, pictures: Sequence[Picture]) -> None:
        examples = [each for picture in pictures for each in picture.instances]
        every = boxes.stack(each.box for each in examples)
        self._label = examples[0].label
        self.zoom = 2 if np.median(boxes.sizes(every)) < WINDOW else 1
        shape = np.exp(np.log(boxes.extents(every) / boxes.sizes(every)[:, None]).mean(axis=0))
        images, rectangles = [], []
        for picture in pictures:
            image, usable = picture.image.copy(), []
            for each in picture.instances:
                # dlib cannot ignore an object, and refuses one that is too small for its window.
                if each.ignored or self.zoom * boxes.sizes(np.array(each.box)) < 0.9 * WINDOW:
                    boxes.cut_out(image, each.box)[:] = 128
                else:
                    usable.append(each.box)
            own = self.zoom * boxes.stack(usable)
            own = boxes.from_centres(boxes.centres(own), np.outer(boxes.sizes(own), shape))
            images.append(_zoomed(image, self.zoom))
            rectangles.append([dlib.rectangle(*map(round, box)) for box in own])
        options = dlib.simple_object_detector_training_options()
        options.C, options.add_left_right_image_flips, options.num_threads = 5, True, THREADS
        options.upsample_limit = 0
        with tempfile.TemporaryDirectory() as folder:
            # Only a detector read from a file gives scores.
            path = str(Path(folder) / "detector.svm")
            dlib.train_simple_object_detector(images, rectangles, options).save(path)
            self._detector = dlib.fhog_object_detector(path)

    def detect(self, image: Image, *, weak: bool = False) -> list[Detection]:
        """As `Detector.detect`."""
        found, margins, _ = self._detector.run(_zoomed(image, self.zoom), 0, -1.0 if weak else 0.0)
        return [
            Detection(
                boxes.as_box(
                    np.array([box.left(), box.top(), box.right(), box.bottom()]) / self.zoom
                ),
                float(1 / (1 + np.exp(-4 * margin))),
                self._label,
                confident=margin > 0,
            )
            for box, margin in zip(found, margins, strict=True)
        ]


def _zoomed(image: Image, zoom: int) -> Image:
    return image if zoom == 1 else cv2.resize(image, None, fx=zoom, fy=zoom)
