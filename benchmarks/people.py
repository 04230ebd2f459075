"""Detector and tracker together on people, beside dlib with ByteTrack."""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from benchmarks.common import data_folder, print_table
from benchmarks.dlib_peer import WINDOW, DlibDetector
from benchmarks.tracking_runs import SEQUENCES, Ours, Peer, Trial, run_trials
from ism_tracker import Detection, Detector, Model, Picture, teach
from ism_tracker.io.datasets import Dataset, read_dataset
from ism_tracker.types.arrays import Image

_PICTURES = 10
"""Some 60 people. With three times as many, dlib trains for over four minutes."""
_TAUGHT_FRAMES = 400


@dataclass(frozen=True)
class Task:
    """A sequence to track from its `first` frame on, and what we and dlib are taught from."""

    name: str
    sequence: str
    first: int
    ours: Dataset | list[Picture]
    dlibs: list[Picture]


def tasks() -> Iterator[Task]:
    """Ten earlier frames of the same camera, and other places altogether."""
    pets = read_dataset(data_folder() / "mot" / "PETS09-S2L1", ["person"]).pictures()
    early = list(islice(pets, 0, _TAUGHT_FRAMES, _TAUGHT_FRAMES // _PICTURES))
    yield Task("the same camera", "PETS09-S2L1", _TAUGHT_FRAMES + 1, early, early)
    others = read_dataset([data_folder() / "mot" / name for name in SEQUENCES[1:]], ["person"])
    yield Task("another place", SEQUENCES[0], 1, others, list(others.pictures(_PICTURES)))


def cells(task: Task, detect: Callable[..., list[Detection]], trial: Trial) -> list[str]:
    """Scores, and the time a frame of detector and tracker together."""
    times = []

    def timed(image: Image) -> list[Detection]:
        start = time.perf_counter()
        found = detect(image, weak=True)
        times.append(time.perf_counter() - start)
        return found

    (outcome,) = run_trials(data_folder() / "mot" / task.sequence, [trial], timed, task.first)
    scores, milliseconds = outcome.scores, 1000 * sum(times) / len(times) + outcome.milliseconds
    return [f"{each:.1f}" for each in (scores.hota, scores.idf1, scores.mota, milliseconds)]


def rows(task: Task, front_ends: list[str]) -> Iterator[list[str]]:
    """Each from 80 px and from 40 px, and last ours from their default size."""
    peer = DlibDetector(task.dlibs)
    models = [teach(task.ours, features=features) for features in front_ends]

    def ours(model: Model, size: float) -> list[str]:
        own = cells(task, Detector(model, min_size=size).detect, Trial(lambda _: Ours()))
        return [f"`{model.features}`, {size:.0f} px", *own]

    for peer.zoom in (1, 2):
        size = WINDOW // peer.zoom
        theirs = cells(task, peer.detect, Trial(partial(Peer, "ByteTrack")))
        yield [f"dlib + ByteTrack, {size} px", *theirs, ""]
        for row in (ours(model, size) for model in models):
            yield [*row, f"{float(row[-1]) / float(theirs[-1]):.2f}"]
    yield from ([*ours(model, model.min_size), ""] for model in models)


if __name__ == "__main__":
    for each in tasks():
        header = [each.name, "HOTA", "IDF1", "MOTA", "ms a frame", "ratio"]
        print_table(header, rows(each, sys.argv[1:] or ["edges", "deep"]))
