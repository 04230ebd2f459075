"""Following one object, beside OpenCV's CSRT.

python -m benchmarks.following            success area and time on the six videos
python -m benchmarks.following large      time on 1920x1440 frames
python -m benchmarks.following starts     both followers, from shifted first boxes
python -m benchmarks.following people     single people of the MOTChallenge sequences
python -m benchmarks.following teaching   teach from the first half, detect in the second
"""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from benchmarks.common import data_folder, print_table
from ism_tracker import Detector, teach
from ism_tracker.api.following import Follower
from ism_tracker.evaluation.detections import DetectionScorer
from ism_tracker.evaluation.following import score_following
from ism_tracker.following.collect import ViewCollector
from ism_tracker.io.frames import open_frames
from ism_tracker.io.mot import read_mot
from ism_tracker.io.otb import read_otb
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.pictures import Instance, Picture

Clip = tuple[str, Sequence[Image], Array]
Follow = Callable[[Sequence[Image], Box], Iterator[Box | None]]

SHIFTS = ((0.04, 0), (-0.04, 0), (0, 0.04), (0, -0.04))
"""Of the first box, in its widths and heights."""
LARGE, LARGE_FRAMES = (1920, 1440), 120
PEOPLE_STEPS = {"TUD-Stadtmitte": 2, "PETS09-S2L1": 1, "MOT16-11a": 2}
PERSON_FRAMES = (40, 120)


def ours(images: Sequence[Image], box: Box, **settings: Any) -> Iterator[Box | None]:
    follower = Follower(**settings)
    yield follower.start(images[0], box).box
    for image in images[1:]:
        found = follower.update(image)
        yield found.box if found else None


def csrt(images: Sequence[Image], box: Box) -> Iterator[Box | None]:
    tracker = cv2.TrackerCSRT_create()
    left, top, right, bottom = map(round, box)
    tracker.init(images[0], (left, top, right - left, bottom - top))
    yield box
    for image in images[1:]:
        seen, (left, top, width, height) = tracker.update(image)
        yield (left, top, left + width, top + height) if seen else None


def measure(follow: Follow, clip: Clip, shift: tuple[float, float] = (0, 0)) -> Array:
    """Success area, the shares lost and wrong, and milliseconds for a frame."""
    _, images, truth = clip
    first = boxes.as_box(truth[0] + np.tile(boxes.extents(truth[0]) * shift, 2))
    start = time.perf_counter()
    result = [box or (np.nan,) * 4 for box in follow(images, first)]
    milliseconds = 1e3 * (time.perf_counter() - start) / len(images)
    scores = score_following(truth, np.array(result))
    return np.array([scores.success_area, scores.lost, scores.wrong, milliseconds])


def videos() -> Iterator[Clip]:
    for folder in sorted((data_folder() / "single_object").iterdir()):
        images = [frame.image for frame in open_frames(folder / "video.mp4")]
        yield folder.name, images, read_otb(folder)


def large_videos() -> Iterator[Clip]:
    for name, images, truth in videos():
        if name in ("Coke", "David"):
            large = [cv2.resize(image, LARGE) for image in images[:LARGE_FRAMES]]
            yield name, large, truth[:LARGE_FRAMES] * LARGE[0] / images[0].shape[1]


def people() -> Iterator[Clip]:
    """Each from the first frame that shows it whole. Every second one is left out, for tuning."""
    for name, step in PEOPLE_STEPS.items():
        folder = data_folder() / "mot" / name
        images, table = (
            [frame.image for frame in open_frames(folder)],
            read_mot(folder / "gt/gt.txt"),
        )
        counted, width = table.scores > 0, images[0].shape[1]
        inside = boxes.clip(table.boxes, width, len(images[0]))
        whole = (boxes.areas(inside) > 0.97 * boxes.areas(table.boxes)) & (table.visibility > 0.8)
        whole &= (
            (inside[:, 0] > 8) & (inside[:, 2] < width - 8) & (boxes.extents(inside)[:, 1] > 40)
        )
        clips = []
        for person in np.unique(table.ids[counted]):
            rows, others = np.flatnonzero(table.ids == person), counted & (table.ids != person)
            for start, row in enumerate(rows[: -PERSON_FRAMES[0] * step + 1]):
                beside = table.boxes[others & (table.frames == table.frames[row])]
                if whole[row] and boxes.covered(table.boxes[[row]], beside).sum() < 0.1:
                    kept = rows[start::step][: PERSON_FRAMES[1]]
                    frames = [images[number - 1] for number in table.frames[kept]]
                    clips.append((f"{name} {person}", frames, inside[kept]))
                    break
        yield from clips[::2]


def with_mean(rows: Iterable[tuple[str, Array]], formats: Sequence[str]) -> Iterator[list[str]]:
    kept = []
    for name, values in rows:
        kept.append(values)
        yield [name, *map(format, values, formats)]
    yield ["mean", *map(format, np.mean(kept, axis=0), formats)]


def beside_csrt(clips: Iterable[Clip]) -> None:
    def row(clip: Clip) -> tuple[str, Array]:
        own, peer = measure(ours, clip), measure(csrt, clip)
        return clip[0], np.array([*own, *peer, own[-1] / peer[-1]])

    columns, formats = ["success area", "lost", "wrong", "ms"], [".3f", ".1%", ".1%", ".2f"]
    header = ["clip", *columns, *(f"CSRT {column}" for column in columns), "time / CSRT's"]
    print_table(header, with_mean(map(row, clips), [*formats, *formats, ".3f"]))


def starts() -> None:
    subspace = partial(ours, method="subspace")

    def row(clip: Clip) -> tuple[str, Array]:
        shifted = np.mean([measure(ours, clip, shift)[0] for shift in SHIFTS])
        alone, recovering = measure(partial(subspace, lost_below=0), clip), measure(subspace, clip)
        return clip[0], np.array([shifted, alone[0], recovering[0], recovering[-1]])

    header = ["clip", "correlation, shifted", "subspace alone", "with recovery", "its ms"]
    print_table(header, with_mean(map(row, videos()), [".3f", ".3f", ".3f", ".2f"]))


def teaching(features: str) -> None:
    def row(clip: Clip) -> tuple[str, Array]:
        name, images, truth = clip
        half = len(images) // 2
        collector = ViewCollector(images[0], boxes.as_box(truth[0]), "object")
        for image in images[1:half]:
            collector.add(image)
        detector = Detector(teach(collector.pictures(), features=features), weak_score=0.01)
        scorer = DetectionScorer()
        for image, box in zip(images[half::5], truth[half::5], strict=True):
            picture = Picture(name, image, (Instance(boxes.as_box(box), "object"),))
            scorer.add(picture, detector.detect(image, weak=True))
        return name, np.array([len(collector.pictures()), 100 * scorer.mean_average_precision])

    print_table(
        ["clip", "views", f"AP50, {features}"], with_mean(map(row, videos()), [".0f", ".1f"])
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    clips = {"videos": videos, "large": large_videos, "people": people}
    parser.add_argument("part", nargs="?", default="videos", choices=[*clips, "starts", "teaching"])
    parser.add_argument("--features", default="edges", help="For teaching.")
    arguments = parser.parse_args()
    if arguments.part == "starts":
        starts()
    elif arguments.part == "teaching":
        teaching(arguments.features)
    else:
        beside_csrt(clips[arguments.part]())


if __name__ == "__main__":
    main()
