"""Mask overlap on the test horses, from our own detections, beside GrabCut from the true box."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial

import cv2
import numpy as np

from benchmarks.common import print_table, seconds
from benchmarks.still_sets import still_set
from ism_tracker import Detection, Detector, Picture, teach
from ism_tracker.evaluation.detections import DetectionScorer, mask_iou
from ism_tracker.types import boxes as geometry

_GRABCUT_ROUNDS, _TIMED = 5, 15


def ours(features: str, examples: int) -> list[str]:
    horses = still_set("horses")
    detector, scorer = Detector(teach(horses.first(examples), features=features)), DetectionScorer()
    objects = 0
    for picture in horses.test:
        found = detector.detect(picture.image, masks=True)
        scorer.add(picture, found)
        objects += len(found)
    plain, masked = (
        sum(seconds(partial(detector.detect, each.image, masks=masks), 3) for each in horses.test)
        for masks in (False, True)
    )
    overlaps = scorer.rankings["horse"].mask_overlaps
    return [
        f"`{features}`, {examples} examples",
        f"{len(overlaps)} of {len(horses.test)}",
        f"{np.mean(overlaps):.3f}",
        f"{sum(overlaps) / len(horses.test):.3f}",
        f"{1e3 * (masked - plain) / objects:.1f} ms",
    ]


def grabcut(pictures: Sequence[Picture]) -> list[str]:
    overlaps = []

    def cut(picture: Picture) -> None:
        instance, extent = picture.instances[0], picture.image.shape[1::-1]
        left, top, right, bottom = map(int, instance.box)
        labels, box = np.zeros(extent[::-1], np.uint8), (left, top, right - left, bottom - top)
        cv2.grabCut(picture.image, labels, box, None, None, _GRABCUT_ROUNDS, cv2.GC_INIT_WITH_RECT)
        mask = geometry.cut_out(labels, instance.box) % 2 == 1
        overlaps.append(mask_iou(Detection(instance.box, mask=mask), instance, *extent) or 0.0)

    taking = np.mean([seconds(partial(cut, picture)) for picture in pictures])
    mean = f"{np.mean(overlaps):.3f}"
    return ["GrabCut, true box", f"{len(pictures)} given", mean, mean, f"{1e3 * taking:.0f} ms"]


def rows(quick: bool) -> Iterator[list[str]]:
    horses = still_set("horses")
    for features in ("edges", "deep"):
        for examples in [10] if quick else [10, 100, len(horses.train)]:
            yield ours(features, examples)
    yield grabcut(horses.test[:_TIMED] if quick else horses.test)


if __name__ == "__main__":
    header = ("Masks", "Horses found", "IoU of those", "IoU, a miss as 0", "Time for an object")
    print_table(header, rows(quick=sys.argv[1:] == ["speed"]))
