"""Tracking many objects, beside the `trackers` package.

With no argument it prints the timings. `accuracy` and `cues` use the public detections, and
`own` (with `edges`) and `deep` teach a detector for each sequence from the other three, which takes
some minutes.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.common import data_folder, print_table
from benchmarks.tracking_runs import (
    PEERS,
    SEQUENCES,
    Contestant,
    Ours,
    Outcome,
    Peer,
    Trial,
    run_trials,
    summary,
)
from ism_tracker import Detection, Detector, teach
from ism_tracker.io.config import read_config
from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import as_box, pixel_bounds

Maker = Callable[[float], Contestant]
THESIS = Path(__file__).parents[1] / "config" / "thesis_tracker.yaml"
RATE = 30.0


def ours(**options: Any) -> Maker:
    return lambda _: Ours(**options)


def run_all(trials: Sequence[Trial], features: str | None = None) -> list[tuple[Outcome, ...]]:
    """For each trial, its outcome on each sequence."""
    folders = [data_folder() / "mot" / name for name in SEQUENCES]
    outcomes = []
    for folder in folders:
        detect = None
        if features:
            others = [other for other in folders if other != folder]
            model = teach(others, labels=["person"], features=features)
            detect = partial(Detector(model).detect, weak=True)
        outcomes.append(run_trials(folder, trials, detect))
    return list(zip(*outcomes, strict=True))


def cells(outcomes: Sequence[Outcome]) -> list[str]:
    mean = summary(outcomes).scores
    each = ", ".join(f"{outcome.scores.hota:.1f}" for outcome in outcomes)
    return [f"{mean.hota:.1f}", f"{mean.idf1:.1f}", f"{mean.mota:.1f}", str(mean.switches), each]


COLUMNS = ["HOTA", "IDF1", "MOTA", "ID switches", "HOTA by sequence"]


def accuracy() -> None:
    makers: dict[str, Maker] = {name: partial(Peer, name) for name in PEERS}
    makers |= {"ours, boxes only": ours(image=False), "ours": ours()}
    trials = [Trial(make, stride) for make in makers.values() for stride in (1, 4)]
    *outcomes, grey, carried = run_all(
        [*trials, Trial(ours(), grey=True), Trial(ours(detect_every=4))]
    )
    rows = [
        [name, *cells(every), f"{summary(fourth).scores.hota:.1f}"]
        for name, every, fourth in zip(makers, outcomes[::2], outcomes[1::2], strict=True)
    ]
    rows.append(["ours, grey frames", *cells(grey), ""])
    rows.append(["ours, carried between every 4th frame's detections", *cells(carried), ""])
    print_table(["Tracker", *COLUMNS, "HOTA on every 4th frame"], rows)


def cues(features: str | None = None) -> None:
    thesis = read_config(THESIS, {"tracker": TrackerSettings})["tracker"]
    still = ours(camera_motion=False)
    trials = {
        "thesis, patch frequency": Trial(ours(**thesis | {"appearance": "patch_frequency"})),
        "thesis, patch run": Trial(ours(**thesis)),
        "motion alone": Trial(ours(image=False, appearance="none")),
        "+ the detector's evidence, no image": Trial(ours(image=False)),
        "motion + flow in the boxes": Trial(ours(camera_motion=False, appearance="none")),
        "+ evidence, grey": Trial(still, grey=True),
        "+ colour in the evidence": Trial(still),
        "+ camera motion (the default)": Trial(ours()),
        "the default, without the detector's evidence": Trial(ours(evidence=False)),
    }
    if not features:
        trials = {name: trial for name, trial in trials.items() if "detector's" not in name}
    outcomes = run_all(list(trials.values()), features)
    rows = ([name, *cells(each)] for name, each in zip(trials, outcomes, strict=True))
    print_table([f"Our `{features}` detector" if features else "Public detections", *COLUMNS], rows)


def crowd(count: int, width: int, height: int) -> Iterator[tuple[list[Detection], Image]]:
    """Frames of differently coloured squares that drift over a texture."""
    random = np.random.default_rng(0)
    texture = cv2.resize(random.integers(0, 255, (90, 160, 3), dtype=np.uint8), (width, height))
    size = 0.25 * (width * height / count) ** 0.5
    starts = random.uniform(size, (width - 2 * size, height - 2 * size), (count, 2))
    speeds, colours = random.normal(0, size / 2, (count, 2)), random.random((count, 3))
    for frame in range(15):
        image, detections = texture.copy(), []
        for corner, colour in zip(starts + speeds * frame / RATE, colours, strict=True):
            box = as_box([*corner, *corner + size])
            image[pixel_bounds(box, width, height)] = 255 * colour
            detections.append(Detection(box, 0.9))
        yield detections, image


def costs(makers: Sequence[Maker], frames: Sequence[tuple[list[Detection], Image]]) -> Array:
    """Each one's median milliseconds a frame, of three runs in turn."""

    def play(make: Maker) -> float:
        contestant = make(RATE)
        for number, (detections, image) in enumerate(frames):
            contestant.step(detections, number / RATE, image)
        return 1000 * contestant.seconds / len(frames)

    return np.asarray(np.median([list(map(play, makers)) for _ in range(3)], axis=0))


def timings() -> None:
    makers: dict[str, Maker] = {
        "ours, with the image": ours(),
        "BoT-SORT": partial(Peer, "BoT-SORT"),
        "ours, boxes only": ours(image=False),
        "ByteTrack": partial(Peer, "ByteTrack"),
    }
    # Each pair runs apart, or the trackers with images would empty the others' caches.
    pairs = list(makers.values())[:2], list(makers.values())[2:]

    def row(name: str, times: Iterable[Iterable[float]]) -> list[str]:
        return [name, *(f"{ms:.2f}; {peer:.2f} ({ms / peer:.2f})" for ms, peer in times)]

    def rows() -> Iterator[list[str]]:
        outcomes = [run_all([Trial(make) for make in pair]) for pair in pairs]
        yield row(
            "the four sequences", ([summary(it).milliseconds for it in own] for own in outcomes)
        )
        for count, width, height in (
            (10, 1280, 720),
            (100, 1280, 720),
            (1000, 1280, 720),
            (10, 3840, 2160),
        ):
            frames = list(crowd(count, width, height))
            yield row(
                f"{count} drawn objects, {width}x{height}", (costs(it, frames) for it in pairs)
            )

    print_table(
        ["ms a frame", "With the image; BoT-SORT (ratio)", "Boxes only; ByteTrack (ratio)"], rows()
    )


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {
        "timings": timings,
        "accuracy": accuracy,
        "cues": cues,
        "own": partial(cues, "edges"),
        "deep": partial(cues, "deep"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="timings")
    parts[parser.parse_args().part]()
