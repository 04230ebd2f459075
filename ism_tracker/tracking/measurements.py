"""One frame's detections: checked, their scores normalised, and how they occlude one another."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ism_tracker.geometry.world import Sightings
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import covered
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError


class MeasurementParameters:
    """Searched for HOTA on three MOTChallenge sequences; the last two only bound the time."""

    typical_log_odds = 2.1  # that a detection with a typical score is good
    vouched_quality = 0.5  # the least, for a detection that its detector calls confident
    scores_remembered = 300
    freeze = 2.0  # an appearance model stops changing when half of its box is shared
    min_visibility = 0.05
    crowd, neighbours = 128, 32  # tracks


PARAMS = MeasurementParameters()


_ROWS = 64  # boxes whose overlaps stay in the processor's cache
_LARGEST, _SMALLEST = 1e6, 1e-4  # pixels


def checked(detections: Iterable[Detection]) -> list[Detection]:
    """A caller's detections, or an `InputError` that says what is wrong with them."""
    if not isinstance(detections, Iterable):
        raise InputError(f"detections must be a list of Detection, not {type(detections).__name__}")
    given = list(detections)
    for each in given:
        if not isinstance(each, Detection):
            raise InputError(
                f"each detection must be a Detection(box, score, label), not {type(each).__name__}"
            )
        try:
            left, top, right, bottom = each.box
            math.hypot(left, top, right, bottom, each.score, each.angle)
        except (TypeError, ValueError):
            raise InputError(
                "a detection needs a box of four numbers (left, top, right, bottom), and numbers "
                f"for score and angle; not {each.box!r}, {each.score!r} and {each.angle!r}"
            ) from None
        if each.embedding is not None and not (
            isinstance(each.embedding, np.ndarray)
            and each.embedding.ndim == 1
            and abs(np.vdot(each.embedding, each.embedding) - 1) < 0.05
        ):
            raise InputError("a detection's embedding must be a NumPy vector of unit length")
    return given


def is_usable(detection: Detection) -> bool:
    """Whether a detection has a score, and a box with an area. NaN fails every comparison."""
    left, top, right, bottom = detection.box
    return (
        -_LARGEST < left < right - _SMALLEST < _LARGEST
        and -_LARGEST < top < bottom - _SMALLEST < _LARGEST
        and math.isfinite(detection.score)
    )


def as_probabilities(scores: Array) -> Array:
    """A detector's (n,) scores in 0..1 and in the same order, whatever scale they were on."""
    if not len(scores) or (scores.min() >= 0 and 0 < scores.max() <= 1):
        return scores
    low, high = np.percentile(scores, [10, 90])
    if scores.min() >= 0 and scores.max() <= 100 and high > 50:
        return scores / 100
    # A margin means "object" above 0. On any other scale, all but the lowest scores do.
    even = 0 if scores.min() < 0 < high else low
    return expit(4 * (scores - even) / (high - even)) if high > even else np.ones(len(scores))


@dataclass(eq=False, slots=True)
class Measurements:
    """The m detections of one frame.

    Attributes:
        stamp: seconds.
        seconds: since the frame before.
        detections: best first.
        boxes: (m, 4).
        confident: whether each may start a track.
        quality: 0 to 1, roughly the probability that each is a good box on a real object.
        sightings: the same boxes in space, if the camera's pose is known.
    """

    stamp: float
    seconds: float
    detections: list[Detection]
    boxes: Array
    confident: list[bool]
    quality: list[float]
    sightings: Sightings | None = None


class ScoreNormaliser:
    """Rates scores against those that the same detector usually gives.

    One detector's 0.8 is as good as it gets, and another's is most likely a false alarm.
    """

    def __init__(self) -> None:
        self._typical = 0.0
        self._count = 0

    def observe(
        self, detections: Sequence[Detection], stamp: float, seconds: float, start_score: float
    ) -> Measurements:
        """Rate usable detections. The order in which they come makes no difference."""
        ordered = sorted(detections, key=lambda d: (-d.score, *d.box, d.label, not d.confident))
        confident = [
            d.score >= start_score if d.confident is None else d.confident for d in ordered
        ]
        scores = [0.99 if d.score > 0.99 else 0.01 if d.score < 0.01 else d.score for d in ordered]
        odds = [math.log(score / (1 - score)) for score in scores]
        for value, counts in zip(odds, confident, strict=True):
            if counts:
                self._count += self._count < PARAMS.scores_remembered
                self._typical += (value - self._typical) / self._count
        even = self._typical - PARAMS.typical_log_odds
        quality = [1 / (1 + math.exp(even - value)) for value in odds]
        for index, detection in enumerate(ordered):
            if detection.confident:
                quality[index] = max(quality[index], PARAMS.vouched_quality)
        boxes = np.array([d.box for d in ordered], dtype=np.float64).reshape(-1, 4)
        return Measurements(stamp, seconds, ordered, boxes, confident, quality)


def neighbourhoods(predicted: Array, plausible: Array) -> Iterator[tuple[Array, Array]]:
    """Rows and columns of blocks that hold all of the (n, m) plausible pairs.

    A crowd's tracks are grouped by their (n, 4) boxes, so that most other pairs are left out.
    """
    if len(predicted) <= PARAMS.crowd:
        yield np.arange(len(predicted)), np.arange(plausible.shape[1])
        return
    for rows in np.array_split(np.argsort(predicted[:, 0]), len(predicted) // PARAMS.neighbours):
        yield rows, np.flatnonzero(plausible[rows].any(axis=0))


class Occlusion:
    """Overlaps among m detections, best first, and the predicted boxes of n tracks.

    Attributes:
        overlap: for each detection, the largest fraction of it that another tracked one covers.
        track_cover: the same for each track.
    """

    def __init__(self, boxes: Array, predicted: Array, tracked: list[bool]) -> None:
        count = len(boxes)
        self._tracked = np.array(tracked, np.float32)
        every = np.concatenate([boxes, predicted], dtype=np.float32)
        cover = np.empty((len(every), count), np.float32)
        for start in range(0, len(every), _ROWS):
            cover[start : start + _ROWS] = covered(every[start : start + _ROWS], every[:count])
        cover.flat[: count * count : count + 1] = 0
        self._among, self._over_tracks = cover[:count], cover[count:]
        fractions = (cover if all(tracked) else cover * self._tracked).max(axis=1).tolist()
        self.overlap: list[float] = fractions[:count]
        self.track_cover: list[float] = fractions[count:]

    def nesting(self, column: int, detections: Sequence[Detection]) -> tuple[float, float]:
        """Against the better detections: how fully it holds or lies in a tracked one of its label,
        and the most that it and any one cover of each other.
        """
        nested = mutual = 0.0
        for other in np.flatnonzero(self._among[column, :column]).tolist():
            pair = float(self._among[column, other]), float(self._among[other, column])
            if self._tracked[other] and detections[other].label == detections[column].label:
                nested = max(nested, *pair)
            mutual = max(mutual, min(pair))
        return nested, mutual

    def visibility(self, missed: Sequence[int]) -> list[float]:
        """How surely each detection shows one object alone, given rows of tracks just missed."""
        merged = self._over_tracks.take(missed, axis=0).max(axis=0, initial=0).tolist()
        return [
            max(PARAMS.min_visibility, 1 - PARAMS.freeze * (overlap + fraction))
            for overlap, fraction in zip(self.overlap, merged, strict=True)
        ]
