"""The thesis's video experiment (its section 5.5), graded as it grades.

The last column has `edges`, taught from the same cars, with the default tracker.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, print_table
from benchmarks.streets import TAUGHT, Clip, caltech_cars, table_of, traffic
from benchmarks.thesis import switched, taught, top_ten
from ism_tracker import Detection, Detector, Tracker, teach
from ism_tracker.baselines.clark2005.grades import GRADES, grade_objects
from ism_tracker.io.config import read_config
from ism_tracker.io.frames import open_frames
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.types import boxes as geometry

PRESET = Path(__file__).parents[1] / "config" / "thesis_tracker.yaml"
_RATE, _CARS = 30, 8


def recorded(name: str) -> Clip:
    folder = data_folder() / "single_object" / name
    rows = []
    for frame, line in enumerate((folder / "groundtruth_rect.txt").read_text().splitlines(), 1):
        x, y, width, height = map(float, re.split(r"[,\s]+", line.strip()))
        rows.append((frame, 1, x - 1, y - 1, x - 1 + width, y - 1 + height, 1))
    images = [frame.image for frame in open_frames(folder / "video.mp4")]
    return Clip(name, images, table_of(rows))


def clips() -> Iterator[Clip]:
    yield from map(recorded, ("CarScale", "Suv"))
    others = caltech_cars(data_folder())[TAUGHT:]
    for index, (hedge, pan) in enumerate([(False, 0), (True, 0), (False, 6)]):
        yield traffic(others, others[index * _CARS : (index + 1) * _CARS], hedge, pan)


def graded(clip: Clip, found: Sequence[list[Detection]], tracker: Tracker) -> str:
    """The grades of a clip's cars, the mean share of frames tracked, and the breaks."""
    tracks, detections = [], []
    for frame, (image, each) in enumerate(zip(clip.images, found, strict=True), 1):
        tracks += [(frame, t.id, *t.box, 1) for t in tracker.update(each, frame / _RATE, image)]
        detections += [(frame, -1, *one.box, 1) for one in each]
    cars = grade_objects(clip.truth, table_of(tracks), table_of(detections))
    counts = Counter(car.grade for car in cars)
    grades = ", ".join(f"{counts[grade]} {grade}" for grade in GRADES if counts[grade])
    share, breaks = np.mean([car.tracked for car in cars]), sum(car.breaks for car in cars)
    return f"{grades}; {share:.0%}; {breaks} breaks"


def rows() -> Iterator[list[str]]:
    preset = read_config(PRESET, {"tracker": TrackerSettings})["tracker"]
    thesis = switched(taught(), starving=False, boosting=True)
    usual = teach(caltech_cars(data_folder())[:TAUGHT], features="edges")
    for clip in clips():
        detector = top_ten(thesis, float(np.median(geometry.extents(clip.truth.boxes)[:, 0])))
        # The thesis makes no decision here: all ten go to the tracker.
        found = [
            [replace(each, confident=True) for each in detector.detect(image, weak=True)]
            for image in clip.images
        ]
        cells = [
            graded(clip, found, Tracker(**{**preset, "appearance": appearance}))
            for appearance in ("patch_frequency", "patch_run")
        ]
        detector = Detector(usual, min_size=0.7 * detector.settings.min_size)
        found = [detector.detect(image, weak=True) for image in clip.images]
        yield [clip.name, *cells, graded(clip, found, Tracker())]


if __name__ == "__main__":
    print_table(("Video", "Patch frequency", "Patch runs", "`edges`, default tracker"), rows())
