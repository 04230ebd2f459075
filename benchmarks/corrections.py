"""What ten corrections gain: `python -m benchmarks.corrections [FEATURES [SET...]]`.

A model is taught from up to ten boxes a label. Its mistakes are then sought in the `val` pictures
and the `train` pictures that it was not taught from. The first ten are corrected from their truth:
at most one wrong box and one missed object in a picture, whose other objects go unmentioned. F1 is
over all labels, on the `test` pictures.
"""

import sys
from collections.abc import Iterator, Sequence

from benchmarks.common import data_folder, print_table
from benchmarks.robot_sets import SETS, pictures_of, teaching_pictures
from ism_tracker import Correction, Detection, Detector, Instance, Model, Picture, correct, teach
from ism_tracker.evaluation.detections import FALSE, match
from ism_tracker.types import boxes

CORRECTIONS = 10

Mistake = tuple[Picture, Detection | Instance]


def mistakes_in(
    picture: Picture, detector: Detector
) -> tuple[list[Detection], list[Instance], int]:
    """The wrong boxes, best first; the missed objects; and the number of hits."""
    detections, wrong, missed, hits = detector.detect(picture.image), [], [], 0
    for label in detector.model.labels:
        found = [each for each in detections if each.label == label]
        truth = [each for each in picture.instances if each.label == label]
        matches = match(found, truth, 0.5)
        wrong += [each for each, index in zip(found, matches, strict=True) if index == FALSE]
        missed += [it for index, it in enumerate(truth) if index not in matches and not it.ignored]
        hits += sum(index >= 0 for index in matches)
    return sorted(wrong, key=lambda each: -each.score), missed, hits


def corrections_for(
    model: Model, pictures: Sequence[Picture]
) -> Iterator[tuple[Correction, list[Mistake]]]:
    """As a user would make them: a box on or around a true object is renamed or adjusted."""
    detector, left = Detector(model), CORRECTIONS
    for picture in pictures:
        wrong, missed, _ = mistakes_in(picture, detector)
        # An object that is smaller than the model searches for is no mistake that a box can mend.
        missed = [it for it in missed if boxes.sizes(boxes.stack([it.box]))[0] >= model.min_size]
        chosen: list[Detection | Instance] = [*wrong[:1], *missed[:1]]
        chosen = chosen[:left]
        objects = [each for each in chosen if isinstance(each, Instance)]
        rejected = []
        for each in (each for each in chosen if isinstance(each, Detection)):
            meant = [it for it in picture.instances if not it.ignored and _iou(each, it) > 0.3]
            objects += [it for it in meant if it not in objects]
            rejected += [] if meant else [each]
        if chosen:
            correction = Correction(picture.image, objects, rejected, name=picture.name)
            yield correction, [(picture, each) for each in chosen]
        if not (left := left - len(chosen)):
            return


def remains(mistake: Mistake, detector: Detector) -> bool:
    picture, what = mistake
    wrong, missed, _ = mistakes_in(picture, detector)
    return what in missed or (
        isinstance(what, Detection)
        and any(each.label == what.label and _iou(each, what) > 0.5 for each in wrong)
    )


def f1(model: Model, pictures: Sequence[Picture]) -> str:
    judged = [mistakes_in(picture, Detector(model)) for picture in pictures]
    hits, errors = sum(it[2] for it in judged), sum(len(it[0]) + len(it[1]) for it in judged)
    return f"{200 * hits / max(2 * hits + errors, 1):.1f}"


def row(name: str, features: str) -> list[object]:
    taught = teaching_pictures(name)
    others = (
        pictures_of(f"robots/{name}/val")
        if (data_folder() / "robots" / name / "val").exists()
        else []
    )
    others = others + [it for it in pictures_of(f"robots/{name}/train") if it not in taught]
    before = teach(taught, features=features)
    made = list(corrections_for(before, others))
    after = correct(before, [correction for correction, _ in made]) if made else before
    removed = []
    for kind in (Detection, Instance):
        own = [each for _, mistakes in made for each in mistakes if isinstance(each[1], kind)]
        removed.append(f"{sum(not remains(each, Detector(after)) for each in own)} of {len(own)}")
    test = pictures_of(f"robots/{name}/test")
    return [name, f1(before, test), f1(after, test), *removed]


def _iou(first: Detection | Instance, second: Detection | Instance) -> float:
    return float(boxes.iou(boxes.stack([first.box]), boxes.stack([second.box]))[0, 0])


if __name__ == "__main__":
    front_end, *names = sys.argv[1:] or ["edges"]
    header = ["set", "F1 before", "F1 after", "wrong boxes gone", "missed objects found"]
    print_table(header, (row(name, front_end) for name in names or SETS))
