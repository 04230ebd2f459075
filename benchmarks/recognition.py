"""Recognition: its timings, or with `edges`, `deep` or `sift` its accuracy on ETH-80.

Each fold teaches a model from nine objects of every category, as `ism-tracker teach` would, and
asks about the tenth: in its images as they are, in tight crops, and in composed videos.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.common import data_folder, print_table, seconds
from benchmarks.mobile import Mobile, labels, mask_of, views_of
from ism_tracker import Detector, Follower, Model, teach
from ism_tracker.api.recognizer import Recognizer
from ism_tracker.baselines.sift_nca.classifier import VARIANTS, SiftClassifier, descriptors_of
from ism_tracker.io.images import list_images, read_image
from ism_tracker.recognition.answers import Recognition
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import Box, cut_out, iou
from ism_tracker.types.pictures import Instance, Picture

RECOGNIZERS: dict[str, dict[str, Any]] = {
    "edges": {"features": "edges"},
    "deep": {"features": "deep"},
    "sift": {"features": "edges", "recognizer": "sift"},
}
NUMBERS = range(1, 11)
VIDEOS_IN_A_FOLD = 3
GATHERED_FRAMES, FOLLOWED_FRAMES = (3, 10, 20), 30
TRUSTED = 3
"""Frames in which an object must have been seen before it may be picked."""

Outcomes = Iterator[tuple[str, bool]]


def pictures(numbers: Sequence[int], masks: bool, step: int = 1) -> Iterator[Picture]:
    """The objects with these numbers, as folders of crops give them, or as images and masks do."""
    for label in labels():
        for view in [view for number in numbers for view in views_of(label, number)][::step]:
            image = read_image(view)
            instance = Instance((0, 0, image.shape[1], image.shape[0]), label)
            if masks:
                (rows, columns), mask = _bounds(view), mask_of(view) > 0
                box = (columns.start, rows.start, columns.stop, rows.stop)
                instance = Instance(box, label, mask[rows, columns])
            yield Picture(view.name, image, (instance,))


def _bounds(view: Path) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask_of(view))
    return slice(top, top + height), slice(left, left + width)


def stills(model: Model, number: int) -> Outcomes:
    """Whether each answer about an object's images, and about some backgrounds, is right."""
    recognizer = Recognizer(model)
    classifier = model.classifier()
    for label in labels():
        for view in views_of(label, number):
            image = read_image(view)
            answer = recognizer.recognize(image)
            yield "images as they are", answer.label == label
            yield "images taken for none of these", answer.label is None
            yield "tight crops", recognizer.recognize(image[_bounds(view)]).label == label
            if isinstance(classifier, SiftClassifier):
                descriptors = descriptors_of(cut_out(image, answer.box))
                nearest = classifier.margins(descriptors, VARIANTS).argmax(axis=1)
                for (distance, nca), index in zip(VARIANTS, nearest, strict=True):
                    name = f"nearest label by {distance}{' and NCA' * nca}"
                    yield name, model.labels[index] == label
    for file in list_images(data_folder() / "backgrounds")[number - 1 :: len(NUMBERS)]:
        answer = recognizer.recognize(read_image(file))
        yield "backgrounds taken for none of these", answer.label is None


def videos(model: Model, number: int) -> Outcomes:
    """Whether the named object is picked in each of a fold's videos, in three ways."""
    for seed in range(number * VIDEOS_IN_A_FOLD, (number + 1) * VIDEOS_IN_A_FOLD):
        label = labels()[seed % len(labels())]
        mobile = Mobile(label, number, seed)
        # The paper's method has no detector to part objects that overlap.
        proposals = "outlines" if model.settings.recognizer == "sift" else "auto"
        recognizer = Recognizer(model, proposals=proposals)
        picks = []
        for index in range(GATHERED_FRAMES[-1]):
            image, truth = mobile.frame(index)
            answers = recognizer.gather(recognizer.find(image))
            if index == 0:
                yield "videos, from one frame", _pick(answers, label, truth)[1]
            picks.append(_pick([each for each in answers if each.frames >= TRUSTED], label, truth))
        for frames in GATHERED_FRAMES:
            yield f"videos, over {frames} frames", max(picks[:frames], key=lambda pick: pick[0])[1]
        yield "videos, by follow --label", _followed(mobile, recognizer, label)


def _pick(answers: Sequence[Recognition], label: str, truth: Array) -> tuple[float, bool]:
    """The chance of the object most likely to have the label, and whether it is the one."""
    best = max(answers, key=lambda answer: answer.chances[label], default=None)
    return (best.chances[label], _is_on(best.box, truth)) if best else (0.0, False)


def _followed(mobile: Mobile, recognizer: Recognizer, label: str) -> bool:
    follower = Follower(detector=recognizer, label=label)
    for index in range(FOLLOWED_FRAMES):
        image, truth = mobile.frame(index)
        if found := follower.update(image):
            return _is_on(found.box, truth)
    return False


def _is_on(box: Box, truth: Array) -> bool:
    return bool(iou(np.array([box]), truth[None]).item() >= 0.5)


def accuracy(name: str, folds: Sequence[int], masks: bool) -> None:
    """Print each measure for each fold, and over all of them."""
    outcomes: dict[str, dict[int, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for number in folds:
        taught = pictures([other for other in NUMBERS if other != number], masks)
        model = teach(taught, **RECOGNIZERS[name])
        for measure, outcome in (*stills(model, number), *videos(model, number)):
            outcomes[measure][number].append(outcome)
    rows = []
    for measure, by_fold in outcomes.items():
        every = [outcome for own in by_fold.values() for outcome in own]
        fractions = (f"{100 * np.mean(each):.1f}" for each in (every, *by_fold.values()))
        rows.append([measure, len(every), *fractions])
    print_table([name, "questions", "% of all", *(f"fold {number}" for number in folds)], rows)


def timings() -> Iterator[list[str]]:
    """Milliseconds for a crop and a scene, beside OpenCV's SIFT alone and the detector alone."""
    image, scene = read_image(views_of("cow", 1)[20]), Mobile("cow", 1, 0).frame(0)[0]
    peer = seconds(lambda: cv2.SIFT_create().detectAndCompute(image, None), 20)
    shown = Mobile("cow", 1, 0).labels
    examples = [
        each for each in pictures(NUMBERS[1:], True, 19) if each.instances[0].label in shown
    ]
    for name, settings in RECOGNIZERS.items():
        model = teach(examples, **settings)
        yield [name, *_times(model, image, scene, peer)]


def _times(model: Model, image: Array, scene: Array, peer: float) -> list[str]:
    recognizer, outliner = Recognizer(model), Recognizer(model, proposals="outlines")
    crop = seconds(lambda: recognizer.recognize(image), 20)
    scenes = (
        seconds(lambda: outliner.find(scene), 5),
        seconds(lambda: recognizer.find(scene), 5),
        seconds(lambda: Detector(model).detect(scene), 5),
    )
    return [f"{1e3 * crop:.1f}", f"{crop / peer:.2f}", *(f"{1e3 * each:.0f}" for each in scenes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recognizer", nargs="?", choices=RECOGNIZERS)
    parser.add_argument("--folds", nargs="+", type=int, choices=NUMBERS, default=list(NUMBERS))
    parser.add_argument("--masks", action="store_true", help="Teach from images and masks.")
    arguments = parser.parse_args()
    if arguments.recognizer:
        accuracy(arguments.recognizer, arguments.folds, arguments.masks)
    else:
        header = ["image, ms", "/ OpenCV's SIFT", "scene by outlines", "scene", "detection alone"]
        print_table(["recogniser", *header], timings())


if __name__ == "__main__":
    main()
