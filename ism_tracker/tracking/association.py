"""Data association: the affinity of each track and detection, and the best pairing."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ism_tracker.baselines.clark2005.tracker import ThesisMatching
from ism_tracker.tracking import appearance as looks
from ism_tracker.tracking.appearance import Look, Sights
from ism_tracker.tracking.imm import Motion
from ism_tracker.tracking.measurements import Observed, neighbourhoods
from ism_tracker.tracking.target import Target
from ism_tracker.types.arrays import Array, Image

Pairs = list[tuple[int, int]]


def optimal(worth: Array) -> Pairs:
    """The pairs with the largest total."""
    rows, columns = linear_sum_assignment(np.maximum(worth, 0), maximize=True)
    pairs = zip(rows.tolist(), columns.tolist(), worth[rows, columns].tolist(), strict=True)
    return [(row, column) for row, column, value in pairs if value > 0]


def greedy(worth: Array) -> Pairs:
    """The best pair, then the best of the rest, and so on."""
    rows, columns = np.nonzero(worth > 0)
    order = np.argsort(-worth[rows, columns], kind="stable")
    pairs: dict[int, int] = {}
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in pairs and column not in taken:
            pairs[row] = column
            taken.add(column)
    return list(pairs.items())


METHODS = {"optimal": optimal, "greedy": greedy}


# Log odds that are added to those of motion and look.
_MATCH_ODDS = 4.3
_SWERVE_ODDS = 6.0
_TENTATIVE_ODDS = -2.0
_LEFT_ODDS = -4.0
_HOPELESS_ODDS = -20.0  # of motion alone, which no look can make up for
_FADING = 0.55  # a second
_QUALITY_WEIGHT = 1.0
_BESIDE_IMAGE = 0.5  # weight of the detector's evidence where there is an image too


class CalibratedMatching:
    """One frame's log odds, for each pair, that the detection shows the track's object.

    Attributes:
        learns: whether there is evidence to learn from.
        look_odds: (n, m) the part that looks gave, once `worth` has found any to compare.
    """

    def __init__(self, observed: Observed, image: Image | None, by_look: bool) -> None:
        self._observed = observed
        self._sights = looks.detector_sights(observed.detections) if by_look else []
        self._with_image = by_look and image is not None
        if by_look and image is not None:
            self._sights.append(looks.image_sights(image, observed.boxes))
        self._distances: dict[tuple[Sights, Target], Array] = {}
        self.learns = bool(self._sights)
        self.look_odds: Array | None = None

    def worth(self, targets: Sequence[Target], motion: Motion) -> Array:
        """(n, m) for n, m > 0; a pair is worth making above 0."""
        odds = motion.log_likelihoods(self._observed.boxes)
        quality = np.array(self._observed.quality, np.float32)
        if self._sights:
            self.look_odds = self._compare_looks(targets, motion.boxes, odds > _HOPELESS_ODDS)
            odds += self.look_odds
        odds += np.array([self._prior(target) for target in targets], np.float32)[:, None]
        odds += _QUALITY_WEIGHT * np.log(quality)
        if self._with_image:
            return odds
        # If nothing else explains a track that vanishes and a good box that appears, it swerved.
        present = np.array([target.misses == 1 for target in targets])[:, None]
        return np.maximum(odds, 1e-3 * (odds + present * (_SWERVE_ODDS * quality * quality)))

    def _prior(self, target: Target) -> float:
        odds = _MATCH_ODDS + (0 if target.id else _TENTATIVE_ODDS)
        # This frame has already been counted as a miss.
        if target.misses > 1:
            away = self._observed.stamp - target.last_seen
            odds += _LEFT_ODDS * target.left - _FADING * away
        return odds

    def _compare_looks(self, targets: Sequence[Target], boxes: Array, plausible: Array) -> Array:
        odds = np.zeros(plausible.shape, np.float32)
        for sights in self._sights:
            rows = [row for row, target in enumerate(targets) if _has_look(target, sights)]
            if not rows:
                continue
            known = [targets[row].looks[sights.source] for row in rows]
            blocks = neighbourhoods(boxes[rows], plausible[rows].take(sights.columns, axis=1))
            apart = looks.distances(known, sights, blocks)
            for row, distances in zip(rows, apart, strict=True):
                self._distances[sights, targets[row]] = distances
            weight = _BESIDE_IMAGE if self._with_image and sights.source == looks.DETECTOR else 1
            told = looks.log_odds(known, apart, sights.source, self._observed.stamp)
            widened = np.zeros((len(self._observed.boxes), len(rows)), np.float32)
            widened[sights.columns] = weight * told.T
            odds[rows] += widened.T
        return odds

    def learn(self, seen: dict[int, Target], clarity: Sequence[float]) -> None:
        """Teach each target the look of its detection, by column, as far as that is clear."""
        stamp = self._observed.stamp
        for sights in self._sights:
            for index, column in enumerate(sights.columns):
                if column not in seen:
                    continue
                target, vector = seen[column], sights.vectors[index]
                if _has_look(target, sights):
                    apart = float(self._distances[sights, target][index])
                    target.looks[sights.source].learn(vector, apart, clarity[column], stamp)
                else:
                    usual = looks.FIRST_DISTANCE[sights.source]
                    look = Look(sights.codebook, vector.copy(), clarity[column], usual, stamp)
                    target.looks[sights.source] = look


def _has_look(target: Target, sights: Sights) -> bool:
    look = target.looks.get(sights.source)
    return look is not None and look.codebook == sights.codebook


def matching_for(
    appearance: str, observed: Observed, image: Image | None
) -> CalibratedMatching | ThesisMatching:
    """The matching that the `appearance` setting names, for a frame with detections."""
    if appearance in ("calibrated", "none"):
        return CalibratedMatching(observed, image, by_look=appearance == "calibrated")
    return ThesisMatching(observed, image, by_runs=appearance == "patch_run")
