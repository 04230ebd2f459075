"""Data association: the affinity of each track and detection.

It is a log likelihood ratio, as in the track scores of Reid (1979), but with one hypothesis kept.
Weak detections take part as in ByteTrack (Zhang et al., 2022), but in the same assignment.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from ism_tracker.tracking import appearance
from ism_tracker.tracking.appearance import AppearanceModel, Descriptors
from ism_tracker.tracking.imm import ImmFilters
from ism_tracker.tracking.measurements import Measurements, neighbourhoods
from ism_tracker.tracking.target import Target
from ism_tracker.types.arrays import Array, Image


class AssociationParameters:
    """Searched for HOTA on three MOTChallenge sequences. Odds are log odds."""

    match_odds = 4.3
    swerve_odds = 6.0
    tentative_odds = -2.0
    left_odds = -4.0
    hopeless_odds = -20.0  # of motion alone, which no appearance can make up for
    fading = 0.55  # a second
    beside_image = 1.0, 0.5, 0.25  # weight of each source of evidence where there is an image
    # Set by hand, for speed. In a frame with more detections than `looks`, the image is asked only
    # about those that motion leaves in doubt, and about a few others in turn.
    looks, looks_in_turn = 32, 12
    sure_odds, rival_odds = -3.0, 6.0  # of motion: the best pair's, and its lead over any other


PARAMS = AssociationParameters()


class Matcher(Protocol):
    """Compares the tracks with one frame's m detections.

    Attributes:
        learns: whether there is evidence to learn from.
        appearance_odds: (n, m) the log odds that appearance gave, if `affinity` found any.
    """

    learns: bool
    appearance_odds: Array | None

    def affinity(self, targets: Sequence[Target], motion: ImmFilters, context: Array) -> Array:
        """(n, m) for n, m > 0; a pair is worth making above 0.

        `context` is (n, m) log odds from labels and places.
        """

    def learn(self, seen: dict[int, Target], visibility: Sequence[float]) -> None:
        """Teach each target the appearance of its detection, by column."""


class LikelihoodMatcher:
    """A `Matcher` that gives the log odds that the detection shows the track's object."""

    def __init__(self, measured: Measurements, image: Image | None, by_appearance: bool) -> None:
        self._measured = measured
        self._descriptors: list[Descriptors] = []
        if by_appearance:
            self._descriptors += appearance.detector_descriptors(measured.detections)
            self._descriptors += appearance.embedding_descriptors(measured.detections)
        self._with_image = by_appearance and image is not None
        self._image = image if by_appearance else None
        self._distances: dict[tuple[Descriptors, Target], Array] = {}
        self.learns = bool(self._descriptors) or self._with_image
        self.appearance_odds: Array | None = None

    def affinity(self, targets: Sequence[Target], motion: ImmFilters, context: Array) -> Array:
        odds = motion.log_likelihoods(self._measured.boxes)
        quality = np.array(self._measured.quality, np.float32)
        if self.learns:
            self._look_at(_worth_a_look(targets, odds))
            self.appearance_odds = self._compare(targets, motion.boxes, odds > PARAMS.hopeless_odds)
            odds += self.appearance_odds
        odds += np.array([self._prior(target) for target in targets], np.float32)[:, None]
        odds += context + np.log(quality)
        if self._with_image:
            return odds
        # If nothing else explains a track that vanishes and a good box that appears, it swerved.
        present = np.array([target.misses == 1 for target in targets])[:, None]
        return np.maximum(odds, 1e-3 * (odds + present * (PARAMS.swerve_odds * quality * quality)))

    def _look_at(self, columns: list[int]) -> None:
        """Describe some detections by the image, unless that has been done."""
        if self._image is not None:
            described = appearance.image_descriptors(self._image, self._measured.boxes[columns])
            self._descriptors.append(replace(described, columns=columns))
            self._image = None

    def _prior(self, target: Target) -> float:
        odds = PARAMS.match_odds + (0 if target.id else PARAMS.tentative_odds)
        # This frame has already been counted as a miss.
        if target.misses > 1:
            away = self._measured.stamp - target.last_seen
            odds += PARAMS.left_odds * target.left - PARAMS.fading * away
        return odds

    def _compare(self, targets: Sequence[Target], boxes: Array, plausible: Array) -> Array:
        odds = np.zeros(plausible.shape, np.float32)
        for descriptors in self._descriptors:
            rows = [row for row, target in enumerate(targets) if _has_model(target, descriptors)]
            near = plausible.take(descriptors.columns, axis=1)
            if descriptors.source == appearance.IMAGE and plausible.shape[1] > PARAMS.looks:
                wanted = np.count_nonzero(near, axis=1).tolist()
                rows = [row for row in rows if wanted[row] or targets[row].misses > 1]
            if not rows:
                continue
            known = [targets[row].models[descriptors.source] for row in rows]
            blocks = neighbourhoods(boxes[rows], near[rows])
            apart = appearance.distances(known, descriptors, blocks)
            for row, distances in zip(rows, apart, strict=True):
                self._distances[descriptors, targets[row]] = distances
            weight = PARAMS.beside_image[descriptors.source] if self._with_image else 1
            told = appearance.log_odds(known, apart, descriptors.source, self._measured.stamp)
            odds[np.array(rows)[:, None], descriptors.columns] += weight * told
        return odds

    def learn(self, seen: dict[int, Target], visibility: Sequence[float]) -> None:
        stamp = self._measured.stamp
        self._look_at(list(range(min(len(visibility), PARAMS.looks))))
        for descriptors in self._descriptors:
            for index, column in enumerate(descriptors.columns):
                if column not in seen:
                    continue
                target, vector = seen[column], descriptors.vectors[index]
                if _has_model(target, descriptors):
                    apart = float(self._distances[descriptors, target][index])
                    target.models[descriptors.source].learn(
                        vector, apart, visibility[column], stamp
                    )
                else:
                    usual = appearance.PARAMS.first_distance[descriptors.source]
                    model = AppearanceModel(
                        descriptors.codebook, vector.copy(), visibility[column], usual, stamp
                    )
                    target.models[descriptors.source] = model


def _worth_a_look(targets: Sequence[Target], odds: Array) -> list[int]:
    """The columns of (n, m) log odds of motion whose appearance could change or teach something."""
    count = odds.shape[1]
    if count <= PARAMS.looks:
        return list(range(count))
    rows, best = odds.argmax(axis=0), odds.max(axis=0)
    close = odds > best - PARAMS.rival_odds
    doubtful = (best < PARAMS.sure_odds) | (np.count_nonzero(close, axis=0) > 1)
    doubtful |= np.count_nonzero(close, axis=1)[rows] > 1
    anyone_lost, learned = any(each.id and each.misses > 1 for each in targets), {}
    for column, row in enumerate(rows.tolist()):
        if doubtful[column] or targets[row].misses > 1 or (anyone_lost and not targets[row].id):
            doubtful[column] = True
        else:
            model = targets[row].models.get(appearance.IMAGE)
            learned[column] = model.stamp if model else -math.inf
    doubtful[sorted(learned, key=learned.__getitem__)[: PARAMS.looks_in_turn + count // 64]] = True
    return list(np.flatnonzero(doubtful).tolist())


def _has_model(target: Target, descriptors: Descriptors) -> bool:
    model = target.models.get(descriptors.source)
    return model is not None and model.codebook == descriptors.codebook
