"""Detector and tracker together on video, from 24 px, beside YOLO11n's network at 640x480.

python -m benchmarks.video [--features F ...] [--parts PART ...]
"""

import argparse
import math
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.clips import RATE, VGA, Clip, clips_with_an_object
from benchmarks.common import data_folder, print_table, seconds
from benchmarks.models import model_file
from benchmarks.robot_sets import pictures_of
from benchmarks.tracking_runs import SEQUENCES, Rows, score
from benchmarks.yolo_peer import yolo
from ism_tracker import Detector, Pipeline
from ism_tracker.io.frames import open_frames
from ism_tracker.io.mot import read_mot
from ism_tracker.types import boxes
from ism_tracker.types.pictures import Frame

MIN_SIZE = 24
_PEERS_TURN, _PICTURES, _FRAMES, _ARRIVALS = 15, 4, 60, 15
_peer = cache(yolo)


def detector_of(name: str, features: str, **settings: object) -> Detector:
    return Detector.load(model_file(name, features), min_size=MIN_SIZE, **settings)


def play(detector: Detector, frames: Iterable[Frame]) -> tuple[dict[int, Rows], float, float]:
    """The tracks, and our and the peer's mean milliseconds a frame, the first one included."""
    pipeline, answers, ours, theirs = Pipeline(None, detector), {}, [], []
    for index, frame in enumerate(frames):
        if index % _PEERS_TURN == 0:
            theirs.append(seconds(partial(_peer(), None), 2))
        start = time.perf_counter()
        tracks = pipeline.process(frame).tracks
        ours.append(time.perf_counter() - start)
        answers[frame.number] = [(track.id, track.box) for track in tracks]
    return answers, 1000 * float(np.mean(ours)), 1000 * float(np.median(theirs))  # type: ignore[return-value]


def people_rows(features: str) -> Iterator[list[str]]:
    """Each sequence by a model of two others, which were filmed elsewhere."""
    table, pairs = [], (SEQUENCES[1:3], SEQUENCES[::3])

    def cells(values: Iterable[float]) -> list[str]:
        whole, hota, whole_time, ours, theirs = values
        return [f"{whole:.1f}", f"{hota:.1f}", f"{whole_time:.0f}", _ratio(ours, theirs)]

    for name in SEQUENCES:
        folder, others = data_folder() / "mot" / name, "+".join(pairs[name in pairs[0]])
        source, truth = open_frames(folder), read_mot(folder / "gt/gt.txt")
        frames = list(source)
        whole, whole_time, _ = play(detector_of(others, features, search_period=0), frames)
        answers, *times = play(detector_of(others, features), frames)
        table.append([score(truth, whole).hota, score(truth, answers).hota, whole_time, *times])
        height, width = frames[0].image.shape[:2]
        yield [f"{name}, {width}x{height}, {source.rate:.0f} Hz", *cells(table[-1])]
    yield ["mean", *cells(np.mean(table, axis=0))]


def clip_rows(features: str) -> Iterator[list[str]]:
    for name in ("buoys", "hope"):
        detector = detector_of(name, features)
        pictures = pictures_of(f"robots/{name}/test")[::6][:_PICTURES]
        row = [f"{name}, labels: {len(detector.model.labels)}"]
        for extent, sway in ((VGA, 1), (VGA, 0), ((320, 240), 1), ((1920, 1080), 1)):
            clips = [
                Clip(each.image, extent, sway) for each in pictures[: 1 if extent > VGA else None]
            ]
            times = [play(detector, map(clip.frame, range(_FRAMES)))[1:] for clip in clips]
            row.append(_ratio(*np.mean(times, axis=0)))
        yield row


def arrival_rows(features: str) -> Iterator[list[str]]:
    """Seconds from the first frame that shows an object to the first that has its track."""
    for name in ("buoys", "hope"):
        row = [name]
        for settings in ({"search_period": 0}, {}):
            detector, delays = detector_of(name, features, **settings), []
            clips = islice(clips_with_an_object(name, detector), _ARRIVALS)
            for number, (clip, box) in enumerate(clips):
                pipeline, arrival, delay = Pipeline(None, detector), 3 + number % 5, math.inf
                for index in range(arrival + RATE // 2):
                    tracks = pipeline.process(
                        clip.frame(index, box if index < arrival else None)
                    ).tracks
                    found = boxes.stack(track.box for track in tracks)
                    if (
                        index >= arrival
                        and (boxes.iou(clip.box_at(index, box)[None], found) > 0.3).any()
                    ):
                        delay = (index - arrival) / RATE
                        break
                delays.append(delay)
            in_time = sum(each < 0.201 for each in delays)
            row.append(f"{in_time} of {len(delays)}; median {np.median(delays):.2f} s")
        yield row


def picture_rows(features: str) -> Iterator[list[str]]:
    """One 640x480 picture searched whole, upright and at any angle."""
    for name in ("buoys", "hope"):
        upright, turned = (detector_of(name, features, rotation=on).detect for on in (False, True))
        images = [cv2.resize(each.image, VGA) for each in pictures_of(f"robots/{name}/test")[::4]]
        upright(images[0])
        times = [[seconds(partial(run, it)) for run in (_peer(), upright, turned)] for it in images]
        theirs, ours, any_angle = 1000 * np.mean(times, axis=0)
        yield [name, f"{theirs:.0f}", _ratio(ours, theirs), _ratio(any_angle, ours)]


def _ratio(ours: float, theirs: float) -> str:
    return f"{ours:.1f} ({ours / theirs:.2f})"


PARTS: dict[str, tuple[list[str], Callable[[str], Iterator[list[str]]]]] = {
    "clips": (["640x480, moving: ms (ratio)", "still", "320x240", "1920x1080"], clip_rows),
    "arrivals": (["Within 0.2 s: every frame searched", "default"], arrival_rows),
    "people": (
        ["HOTA: every frame searched", "default", "ms: every frame", "default (ratio)"],
        people_rows,
    ),
    "pictures": (["YOLO11n, ms", "ours (ratio)", "any angle (over upright)"], picture_rows),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", default=["deep", "edges"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    asked = parser.parse_args()
    print(
        "The processor has", "VNNI." if "vnni" in Path("/proc/cpuinfo").read_text() else "no VNNI."
    )
    for header, rows in map(PARTS.__getitem__, asked.parts):
        named = ([f"`{each}`", *row] for each in asked.features for row in rows(each))
        print_table(["Features", "Set", *header], named)


if __name__ == "__main__":
    main()
