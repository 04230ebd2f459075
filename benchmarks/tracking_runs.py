"""Running our tracker and its peers over the public MOTChallenge sequences."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from ism_tracker import Detection, Tracker
from ism_tracker.api.tracking import detections_by_frame
from ism_tracker.evaluation.tracks import TrackScores, score_tracks
from ism_tracker.io.frames import open_frames
from ism_tracker.io.mot import MotTable, read_mot
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import stack

SEQUENCES = ("TUD-Campus", "TUD-Stadtmitte", "PETS09-S2L1", "MOT16-11a")
PEERS = {
    "SORT": "SORTTracker",
    "ByteTrack": "ByteTrackTracker",
    "OC-SORT": "OCSORTTracker",
    "C-BIoU": "CBIoUTracker",
    "BoT-SORT": "BoTSORTTracker",
}

Rows = list[tuple[int, Sequence[float]]]


class Contestant(Protocol):
    """A tracker under test. `seconds` adds up its own time, without conversions."""

    seconds: float

    def step(self, detections: list[Detection], stamp: float, image: Image) -> Rows:
        """The ID and box of each track."""


class Ours:
    """Our tracker. With `detect_every` above 1, the frames between are carried.

    Without `evidence`, the detections lose theirs and their embeddings.
    """

    def __init__(
        self, image: bool = True, detect_every: int = 1, evidence: bool = True, **settings: Any
    ) -> None:
        self._tracker, self._with_image = Tracker(**settings), image
        self._detect_every, self._frames = detect_every, 0
        self._with_evidence, self.seconds = evidence, 0.0

    def step(self, detections: list[Detection], stamp: float, image: Image) -> Rows:
        if not self._with_evidence:
            detections = [replace(each, evidence=None, embedding=None) for each in detections]
        start = time.perf_counter()
        if self._frames % self._detect_every:
            tracks = self._tracker.carry(stamp, image)
        else:
            tracks = self._tracker.update(detections, stamp, image if self._with_image else None)
        self.seconds += time.perf_counter() - start
        self._frames += 1
        return [(track.id, track.box) for track in tracks]


class Peer:
    """A tracker of the `trackers` package, with its defaults and the true frame rate."""

    def __init__(self, name: str, rate: float) -> None:
        import trackers

        self._tracker = getattr(trackers, PEERS[name])(frame_rate=rate)
        self._with_image = name == "BoT-SORT"
        self.seconds = 0.0

    def step(self, detections: list[Detection], stamp: float, image: Image) -> Rows:
        import supervision

        given = supervision.Detections(
            stack(one.box for one in detections),
            confidence=np.array([one.score for one in detections]),
        )
        start = time.perf_counter()
        tracks = self._tracker.update(given, image if self._with_image else None)
        self.seconds += time.perf_counter() - start
        rows = zip(tracks.tracker_id.tolist(), tracks.xyxy.tolist(), strict=True)
        return [row for row in rows if row[0] >= 0]


@dataclass(frozen=True)
class Trial:
    """A tracker, made for a frame rate, on every `stride`th frame, in colour or grey."""

    make: Callable[[float], Contestant]
    stride: int = 1
    grey: bool = False


@dataclass(frozen=True)
class Outcome:
    """One trial on one sequence."""

    scores: TrackScores
    milliseconds: float


def run_trials(
    folder: Path,
    trials: Sequence[Trial],
    detect: Callable[[Image], list[Detection]] | None = None,
    first: int = 1,
) -> list[Outcome]:
    """Run the trials side by side on a sequence's own detections, or on those of `detect`.

    Frames before the `first` are left out.
    """
    source, truth = open_frames(folder), read_mot(folder / "gt" / "gt.txt")
    public = detections_by_frame(folder / "det" / "det.txt")
    contestants = [trial.make(source.rate / trial.stride) for trial in trials]
    answers: list[dict[int, Rows]] = [{} for _ in trials]
    # Decoding runs ahead in a thread, which would disturb the timings.
    for frame in list(source)[first - 1 :]:
        found = detect(frame.image) if detect else public.get(frame.number, [])
        for trial, contestant, answer in zip(trials, contestants, answers, strict=True):
            if (frame.number - 1) % trial.stride == 0:
                image = cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY) if trial.grey else frame.image
                answer[frame.number] = contestant.step(found, frame.stamp, image)
    return [
        Outcome(score(truth, answer), 1000 * contestant.seconds / len(answer))
        for contestant, answer in zip(contestants, answers, strict=True)
    ]


def score(truth: MotTable, answer: dict[int, Rows]) -> TrackScores:
    """Of the frames that have an answer."""
    shown = np.isin(truth.frames, list(answer))
    truth = MotTable(*(column[shown] for column in astuple(truth)))
    rows = [(frame, number, *box) for frame, tracks in answer.items() for number, box in tracks]
    table = np.array(rows).reshape(-1, 6)
    ones = np.ones(len(table))
    frames, ids = table[:, :2].astype(int).T
    return score_tracks(truth, MotTable(frames, ids, table[:, 2:], ones, ones, ones))


def summary(outcomes: Iterable[Outcome]) -> Outcome:
    """The mean over sequences, with the switches summed."""
    listed = list(outcomes)
    mean = TrackScores(*np.mean([astuple(outcome.scores) for outcome in listed], axis=0))
    switches = sum(outcome.scores.switches for outcome in listed)
    milliseconds = float(np.mean([outcome.milliseconds for outcome in listed]))
    return Outcome(replace(mean, switches=switches), milliseconds)
