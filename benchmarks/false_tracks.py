"""Models taught from one box: false tracks in other videos, and the object in the untaught half.

python -m benchmarks.false_tracks FEATURES [FRAMES]    with FRAMES, only so many of each other video
"""

import sys
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from benchmarks.common import data_folder, print_table
from benchmarks.tracking_runs import SEQUENCES
from ism_tracker import Detection, Detector, Track, Tracker, ViewCollector, teach
from ism_tracker.io.frames import open_frames
from ism_tracker.io.otb import read_otb
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array
from ism_tracker.types.pictures import Frame

_NO_CARS, _NO_PEOPLE = ("Coke", "David", "MOT16-11a"), ("Suv", "CarScale")
ELSEWHERE = {
    "Coke": (*SEQUENCES, "Car4", "CarScale", "Suv", "David", "Jogging-1"),
    **dict.fromkeys(("Car4", "CarScale", "Suv"), _NO_CARS),
    **dict.fromkeys(("David", "Jogging-1"), _NO_PEOPLE),
}
"""For each clip, the videos that hold nothing of its kind."""


def frames_of(name: str) -> Iterator[Frame]:
    path = f"mot/{name}" if name in SEQUENCES else f"single_object/{name}/video.mp4"
    return iter(open_frames(data_folder() / path))


def taught(name: str, features: str) -> tuple[Detector, list[Frame], Array]:
    """A detector from a clip's first box and first half; the other half, and its true boxes."""
    frames, truth = list(frames_of(name)), read_otb(data_folder() / "single_object" / name)
    half = len(frames) // 2
    collector = ViewCollector(frames[0].image, boxes.as_box(truth[0]), "object")
    for frame in frames[1:half]:
        collector.add(frame.image)
    return Detector(teach(collector.pictures(), features=features)), frames[half:], truth[half:]


def tracked(detected: Iterable[tuple[Frame, list[Detection]]]) -> list[list[Track]]:
    tracker = Tracker()
    return [tracker.update(found, frame.stamp, frame.image) for frame, found in detected]


def on_object(history: list[list[Track]], truth: Array) -> tuple[float, int]:
    """The fraction of frames with a track at IoU 0.5, and how many IDs lay on the object."""
    hits, ids = 0, set()
    for tracks, box in zip(history, truth, strict=True):
        overlaps = boxes.iou(box[None], boxes.stack(track.box for track in tracks))[0]
        hits += overlaps.max(initial=0) >= 0.5
        ids |= {track.id for track, overlap in zip(tracks, overlaps, strict=True) if overlap > 0.2}
    return hits / len(truth), len(ids)


def row(name: str, features: str, limit: int | None) -> list[object]:
    detector, untaught, truth = taught(name, features)

    def history(frames: Iterable[Frame]) -> list[list[Track]]:
        return tracked((frame, detector.detect(frame.image, weak=True)) for frame in frames)

    fraction, ids = on_object(history(untaught), truth)
    false = [
        bool(it) for other in ELSEWHERE[name] for it in history(islice(frames_of(other), limit))
    ]
    return [name, f"{np.mean(false):.1%} of {len(false)}", f"{fraction:.1%}", ids]


if __name__ == "__main__":
    chosen, count = sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else None
    header = [f"`{chosen}`", "Frames with a false track", "Untaught half tracked", "IDs on it"]
    print_table(header, (row(name, chosen, count) for name in ELSEWHERE))
