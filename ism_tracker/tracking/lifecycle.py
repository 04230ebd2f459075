"""How one frame's detections continue, start, confirm, recover and end tracks."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.tracking.association import LikelihoodMatcher, Matcher
from ism_tracker.tracking.imm import ImmFilters
from ism_tracker.tracking.linking import Pairs, optimal
from ism_tracker.tracking.measurements import Measurements, Occlusion
from ism_tracker.tracking.target import Snapshot, Target
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import centres, sizes
from ism_tracker.types.detections import Detection


class LifecycleParameters:
    """Searched for HOTA on three MOTChallenge sequences, within what the drawn cases in the
    tests allow. Odds are log odds, and support is counted in good detections.
    """

    # Confirmation
    good_quality = 0.8
    min_support = 0.05
    slow_seconds = 0.12  # between frames, at which waiting for a second one costs too much
    nested = 0.6  # fraction of the smaller box
    nested_quality = 0.75
    nested_support = 0.4
    clear_visibility = 0.3
    tentative_seconds = 0.4  # for which a new track may go unseen
    longest_frame_seconds = 1.0
    # Occlusion
    overlap_inflation = 2.5  # extra variance of a fully overlapped box
    covered = 0.55  # fraction of a box
    max_uncertainty = 0.3  # sizes: a prediction that is less certain is not reported
    quality_rate = 0.2
    merged_seconds = 1.0  # for which a missed object may still be part of its neighbour's box
    leaving_speed = 0.3  # widths or heights a second
    leaving_seconds = 0.05
    # Re-identification
    recovery_odds = 2.5
    recovery_fading = 0.5  # a second
    recovery_left_odds = -4.5
    recovery_support = 0.9
    wait_odds = -2.0  # that a new track is a lost one, above which it is in no hurry for an ID
    reach, reach_speed = 0.5, 1.0  # sizes, and sizes a second
    resizing, resizing_speed = 0.25, 0.1  # log size, and the same a second
    tail = 3.0


PARAMS = LifecycleParameters()
_ROUNDING = 1e-6  # seconds


class TrackingMethod:
    """The default way to match and keep tracks, which goes by seconds. A baseline overrides it."""

    def __init__(self, settings: TrackerSettings) -> None:
        self.settings = settings

    def matcher(self, measured: Measurements, image: Image | None) -> Matcher:
        """For a frame with detections."""
        return LikelihoodMatcher(measured, image, self.settings.appearance != "none")

    def assign(self, affinity: Array) -> Pairs:
        """The rows and columns to pair."""
        return optimal(affinity)

    def support(self, measured: Measurements, column: int, occlusion: Occlusion) -> float:
        """How many good detections this one is worth to a tentative track."""
        if not measured.confident[column]:
            return 0.0
        quality = measured.quality[column]
        support = max(min(1.0, quality / PARAMS.good_quality) ** 2, PARAMS.min_support)
        if occlusion.nesting(column) > PARAMS.nested:
            # Detectors often put a second, poorer box in or around an object.
            return support * PARAMS.nested_support if quality > PARAMS.nested_quality else 0.0
        return support

    def lives(self, target: Target, stamp: float) -> bool:
        """Whether a target is kept for the frame at this stamp."""
        away = stamp - target.last_seen
        if away > self.settings.memory and (target.misses or away > PARAMS.longest_frame_seconds):
            return False
        return target.id > 0 or target.misses <= 1 or away <= PARAMS.tentative_seconds

    def is_listed(self, target: Target, now: Snapshot, row: int, hidden: bool) -> bool:
        """Whether a confirmed target is reported; with `hidden`, whether it is remembered."""
        settings, away = self.settings, now.stamp - target.last_seen - _ROUNDING
        if hidden or row in now.slides:
            return away <= settings.memory or away <= now.period
        if not target.misses:
            # The image cannot follow it, but the detector has not missed it yet.
            fresh = away <= max(settings.covered_coast, 2 * now.period)
            return fresh and (away <= 0 or now.shows(row))
        if target.left:
            return False
        return away <= settings.coast or (
            target.covered
            and away <= min(settings.covered_coast, target.last_seen - target.born)
            and now.motion.uncertainty(row) <= PARAMS.max_uncertainty * target.quality
        )


def has_earned_id(
    target: Target, measured: Measurements, clear: bool, settings: TrackerSettings
) -> bool:
    """For a target just seen. It is `clear` if no other object is in the way or may be this one."""
    seen_before = target.born < measured.stamp
    # A score of exactly 1 is a placeholder, and says nothing.
    sure = clear and settings.sure_score < target.detection.score < 1
    return (
        settings.confirm_hits == 1
        or (seen_before and (sure or target.support >= settings.confirm_hits))
        or (sure and measured.seconds > PARAMS.slow_seconds)
    )


def reach_odds(
    lost: Sequence[Target], predicted: Array, velocities: Array, found: Array, stamp: float
) -> Array:
    """(n, m) log odds, appearance aside, that n lost targets have turned up in (m, 4) boxes.

    While hidden, an object may have kept going to its (n, 4) predicted box, or stopped or turned.
    """
    away = np.array([[stamp - target.last_seen] for target in lost])
    left = np.array([[target.left] for target in lost])
    size, ahead = sizes(predicted)[:, None], centres(predicted)
    apart = np.minimum(
        cdist(ahead, centres(found)), cdist(ahead - velocities * away, centres(found))
    )
    moved = apart / size / (PARAMS.reach + PARAMS.reach_speed * away)
    resized = np.log(sizes(found) / size) / (PARAMS.resizing + PARAMS.resizing_speed * away)
    prior = PARAMS.recovery_odds - PARAMS.recovery_fading * away + PARAMS.recovery_left_odds * left
    return prior - PARAMS.tail * (np.log1p(moved**2) + np.log1p(resized**2))


class TrackManager:
    """Targets, and their filters in the same order."""

    def __init__(self, next_id: int) -> None:
        self.targets: list[Target] = []
        self.motion = ImmFilters.empty()
        self.next_id = next_id
        self._slides: dict[Target, complex] = {}

    def observe(
        self,
        measured: Measurements,
        snapshot: Snapshot,
        image: Image | None,
        method: TrackingMethod,
    ) -> None:
        """Take in a frame's detections, and the tracks' motion as predicted for it."""
        self.motion = snapshot.motion
        self._slides = {self.targets[row]: slide for row, slide in snapshot.slides.items()}
        self._keep([method.lives(target, measured.stamp) for target in self.targets])
        for target in self.targets:
            target.misses += 1
            target.covered = False
        if measured.detections:
            self._match(measured, image, method)
        if image is not None:
            self._mark_leavers(image.shape[1], image.shape[0])

    def _match(self, measured: Measurements, image: Image | None, method: TrackingMethod) -> None:
        matcher = method.matcher(measured, image)
        pairs = []
        if self.targets:
            affinity = matcher.affinity(self.targets, self.motion)
            _keep_labels_apart(affinity, self.targets, measured.detections)
            pairs = method.assign(affinity)
        seen = {column: self.targets[row] for row, column in pairs}
        tracked = [column in seen and seen[column].id > 0 for column in range(len(measured.boxes))]
        occlusion = Occlusion(measured.boxes, self.motion.boxes, tracked)
        for target, fraction in zip(self.targets, occlusion.track_cover, strict=True):
            target.covered = fraction > PARAMS.covered

        self._continue(pairs, measured, occlusion)
        lost = [row for row, target in enumerate(self.targets) if target.id and target.misses]
        seen |= self._start(measured, seen)
        young = {column: seen[column] for column in sorted(seen) if not seen[column].id}
        if not young and not matcher.learns:
            return
        since = measured.stamp - PARAMS.merged_seconds
        visibility = occlusion.visibility(
            [row for row in lost if self.targets[row].last_seen > since]
        )
        matcher.learn(seen, visibility)
        for column, target in young.items():
            target.support += method.support(measured, column, occlusion)
        waiting: set[int] = set()
        if young and lost and matcher.appearance_odds is not None:
            waiting = self._recover(young, lost, matcher.appearance_odds, measured)
        for column, target in young.items():
            clear = column not in waiting and visibility[column] > PARAMS.clear_visibility
            if not target.id and has_earned_id(target, measured, clear, method.settings):
                target.id, self.next_id = self.next_id, self.next_id + 1

    def _continue(self, pairs: Pairs, measured: Measurements, occlusion: Occlusion) -> None:
        if not pairs:
            return
        inflation = []
        for row, column in pairs:
            target, detection = self.targets[row], measured.detections[column]
            quality = measured.quality[column]
            if target in self._slides:
                target.check_flow(self._slides[target], detection.box, measured.stamp)
            target.detection, target.last_seen = detection, measured.stamp
            target.misses, target.left = 0, False
            target.quality += PARAMS.quality_rate * (quality - target.quality)
            target.covered = occlusion.overlap[column] > PARAMS.covered
            inflation.append((1 + PARAMS.overlap_inflation * occlusion.overlap[column]) / quality)
        rows, columns = np.array(pairs).T
        self.motion.correct(rows, measured.boxes.take(columns, axis=0), np.array(inflation))

    def _start(self, measured: Measurements, seen: dict[int, Target]) -> dict[int, Target]:
        new = {
            column: Target(detection, measured.stamp, measured.stamp, measured.quality[column])
            for column, detection in enumerate(measured.detections)
            if measured.confident[column] and column not in seen
        }
        if new:
            self.targets += new.values()
            self.motion.add(measured.boxes[list(new)])
        return new

    def _recover(
        self,
        young: dict[int, Target],
        lost: list[int],
        appearance_odds: Array,
        measured: Measurements,
    ) -> set[int]:
        """Hand lost IDs to young targets. Returns the columns of those that may yet get one."""
        columns, gone = list(young), [self.targets[row] for row in lost]
        predicted, velocities = self.motion.boxes[lost], self.motion.velocities[lost]
        affinity = reach_odds(gone, predicted, velocities, measured.boxes[columns], measured.stamp)
        affinity += appearance_odds[lost][:, columns]
        _keep_labels_apart(affinity, gone, [target.detection for target in young.values()])
        ready = [target.support >= PARAMS.recovery_support for target in young.values()]
        replaced = set()
        for row, index in optimal(affinity * ready):
            old, new = gone[row], young[columns[index]]
            new.id, new.born, new.models = old.id, old.born, old.models
            replaced.add(old)
        self._keep([target not in replaced for target in self.targets])
        return {columns[index] for index in np.flatnonzero(affinity.max(axis=0) > PARAMS.wait_odds)}

    def _mark_leavers(self, width: int, height: int) -> None:
        boxes, velocities = self.motion.boxes.tolist(), self.motion.velocities.tolist()
        for target, box, velocity in zip(self.targets, boxes, velocities, strict=True):
            if target.misses and not target.left:
                target.left = _leaves(box[0], box[2], velocity[0], width) or _leaves(
                    box[1], box[3], velocity[1], height
                )

    def _keep(self, kept: list[bool]) -> None:
        if not all(kept):
            rows = [row for row, keep in enumerate(kept) if keep]
            self.targets = [self.targets[row] for row in rows]
            self.motion.keep(rows)


def _leaves(low: float, high: float, speed: float, limit: float) -> bool:
    """Whether a box is crossing an edge of the image outwards, along one axis."""
    if abs(speed) < PARAMS.leaving_speed * (high - low):
        return False
    step = speed * PARAMS.leaving_seconds
    return low + step < 0 if speed < 0 else high + step > limit


def _keep_labels_apart(
    affinity: Array, targets: Sequence[Target], detections: Sequence[Detection]
) -> None:
    known = [target.detection.label for target in targets]
    found = [detection.label for detection in detections]
    if len({*known, *found}) > 1:
        affinity[np.array(known)[:, None] != np.array(found)] = -1e3
