"""The verifier's recent verdicts, so that a video verifies only what is new or has changed."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.nms import conflicts_of
from ism_tracker.features.pyramid import shrink
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

_SIGNATURE_SIDE, _GROWTH = 7, 1.2
_NOISE = 4.0
"""Grey levels."""


@dataclass(frozen=True)
class ReuseParameters:
    """Compared at a few values for HOTA and time on the MOTChallenge sequences."""

    unseen_seconds: float = 1.5
    distance: float = 1.0
    """Between the centres of a candidate and the one that it was, in sizes."""
    reshaping: float = 0.4
    """The change of log width or height."""
    difference: float = 0.25
    """Of their signatures, where unrelated ones have 1."""
    ageing: float = 0.15
    """What each second adds to the doubt about a verdict. With no verdict, the doubt is 1."""
    shadowed: float = 0.3
    """Multiplies the urgency of a candidate that a stronger one would suppress."""
    fade: float = 0.5
    """What is left of a verdict's box deltas each time that it is used for another box."""
    accepted: float = 0.15
    """The answer from which a candidate is likely to stand, and so to suppress others."""
    urgencies: tuple[float, float] = (0.1, 0.55)
    """Under the first a candidate is not verified, and over the second it is at any cost."""
    rate: float = 18
    """Verifications a second for those in between; no more than `burst` are saved up."""
    burst: float = 4


REUSE = ReuseParameters()


@dataclass(eq=False)
class _Entry:
    """A verdict, with the crop's signature and stamp then, and the candidate as last seen."""

    verdict: Array
    verified_signature: Array
    verified_at: float
    signature: Array
    box: Array
    seen_at: float


class CropMemory:
    """Knows a candidate again by its place and by a tiny copy of its crop, its signature.

    All candidates of the first frame are verified. After that the most urgent are: urgency is the
    strength of the votes times the doubt about the last verdict.

    Attributes:
        origin: (2,) where the corner of the searched image lies, in coordinates that stay with the
            scene while the camera moves.
    """

    def __init__(self) -> None:
        self._entries: list[_Entry] = []
        self._stamp, self._allowance = -math.inf, 0.0
        self.origin = np.zeros(2)

    @property
    def is_first(self) -> bool:
        """Whether this is the first frame, which is searched as a single picture would be."""
        return self._allowance == math.inf

    def advance(self, stamp: float) -> None:
        """Begin a later frame."""
        earned = self._allowance + REUSE.rate * (stamp - self._stamp)
        self._allowance = math.inf if self._stamp == -math.inf else min(earned, REUSE.burst)
        self._entries = [it for it in self._entries if stamp - it.seen_at < REUSE.unseen_seconds]
        self._stamp = stamp

    def verdicts(
        self, image: Image, boxes: Array, strengths: Array, verify: Callable[[Array], Array]
    ) -> dict[int, Array]:
        """By index, those that there now are for (n, 4) boxes of falling (n,) strengths.

        `verify` gives a row for each of some boxes, which begins with its best answer.
        """
        places = boxes + np.tile(self.origin, 2)
        signatures = np.array([_signature(image, box) for box in boxes])
        known = self._matches(places, signatures)
        doubts, standing = np.ones(len(boxes)), np.ones(len(boxes), bool)
        for index, entry in known.items():
            entry.signature, entry.box, entry.seen_at = (
                signatures[index],
                places[index],
                self._stamp,
            )
            change = _differences(signatures[[index]], entry.verified_signature[None]).item()
            doubts[index] = min(change + REUSE.ageing * (self._stamp - entry.verified_at), 1)
            entry.verdict[1:5] *= REUSE.fade
            standing[index] = entry.verdict[0] > REUSE.accepted
        shadowed = (np.tril(conflicts_of(boxes, np.zeros(len(boxes))), -1) & standing).any(axis=1)
        chosen = self._most_urgent(strengths * doubts * np.where(shadowed, REUSE.shadowed, 1))
        for index, verdict in zip(chosen, verify(boxes[chosen]) if chosen else (), strict=True):
            if index in known:
                self._entries.remove(known[index])
            own, now = signatures[index], self._stamp
            known[index] = _Entry(verdict, own, now, own, places[index], now)
            self._entries.append(known[index])
        return {index: known[index].verdict for index in sorted(known)}

    def _most_urgent(self, urgencies: Array) -> list[int]:
        if self.is_first:
            return list(range(len(urgencies)))
        worthy, needed = ((urgencies > least).sum() for least in REUSE.urgencies)
        count = max(min(int(self._allowance), worthy), needed)
        self._allowance = max(self._allowance - count, 0)
        return list(np.argsort(-urgencies)[:count].tolist())

    def _matches(self, boxes: Array, signatures: Array) -> dict[int, _Entry]:
        """The most alike are paired first."""
        if not self._entries:
            return {}
        old = geometry.stack(each.box for each in self._entries)
        apart = np.linalg.norm(geometry.centres(boxes)[:, None] - geometry.centres(old), axis=2)
        reshaped = np.abs(np.log(geometry.extents(boxes)[:, None] / geometry.extents(old)))
        differences = _differences(signatures, np.array([it.signature for it in self._entries]))
        possible = (
            (apart < REUSE.distance * geometry.sizes(old))
            & (reshaped.max(axis=2) < REUSE.reshaping)
            & (differences < REUSE.difference)
        )
        rows: dict[int, int] = {}
        for index, row in np.argwhere(possible)[differences[possible].argsort()].tolist():
            if index not in rows and row not in rows.values():
                rows[index] = row
        return {index: self._entries[row] for index, row in rows.items()}


def _signature(image: Image, box: Array) -> Array:
    around = geometry.from_centres(geometry.centres(box), _GROWTH * geometry.extents(box))
    side = _SIGNATURE_SIDE
    return shrink(geometry.cut_out(image, around), side, side).astype(np.float32).ravel()


def _differences(first: Array, second: Array) -> Array:
    """(n, m) mean squared differences of signatures, over their variances."""
    squares = np.square(first).mean(axis=1)[:, None] + np.square(second).mean(axis=1)
    spread = first.var(axis=1)[:, None] + second.var(axis=1) + _NOISE**2
    return np.asarray((squares - 2 * first @ second.T / first.shape[1]) / spread)
