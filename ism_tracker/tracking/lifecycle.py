"""How one frame's detections continue, start, confirm, recover and end tracks."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.tracking import association as assignment
from ism_tracker.tracking.association import matching_for
from ism_tracker.tracking.imm import Motion
from ism_tracker.tracking.measurements import Crowding, Observed
from ism_tracker.tracking.moments import Moment
from ism_tracker.tracking.target import Target
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import centres, sizes
from ism_tracker.types.detections import Detection

_GOOD_QUALITY = 0.8
_LEAST_SUPPORT = 0.05
_SLOW_SECONDS = 0.12  # between frames, at which waiting for a second one costs too much
_NESTED = 0.6  # share of the smaller box
_NESTED_QUALITY = 0.75
_NESTED_SUPPORT = 0.4


def support_of(
    observed: Observed, column: int, crowding: Crowding, settings: TrackerSettings
) -> float:
    """How many good detections this one is worth to a tentative track."""
    if not observed.seconds:
        return 0.0
    if settings.coast_frames:
        return 1.0
    if not observed.confident[column]:
        return 0.0
    quality = observed.quality[column]
    support = max(min(1.0, quality / _GOOD_QUALITY) ** 2, _LEAST_SUPPORT)
    if crowding.nesting(column) > _NESTED:
        # Detectors often put a second, poorer box in or around an object.
        return support * _NESTED_SUPPORT if quality > _NESTED_QUALITY else 0.0
    return support


def has_earned_id(
    target: Target, observed: Observed, clear: bool, settings: TrackerSettings
) -> bool:
    """For a target just seen. It is `clear` if no other object is in the way or may be this one."""
    seen_before = target.born < observed.stamp
    # A score of exactly 1 is a placeholder, and says nothing.
    sure = clear and settings.sure_score < target.detection.score < 1
    return (
        settings.confirm_hits == 1
        or (seen_before and (sure or target.support >= settings.confirm_hits))
        or (sure and observed.seconds > _SLOW_SECONDS)
    )


_RECOVERY_ODDS = 2.5
_RECOVERY_FADING = 0.5  # log odds a second
_RECOVERY_LEFT_ODDS = -4.5
_REACH, _REACH_SPEED = 0.5, 1.0  # sizes, and sizes a second
_RESIZING, _RESIZING_SPEED = 0.25, 0.1  # log size, and the same a second
_TAIL = 3.0


def reach_odds(
    lost: Sequence[Target], predicted: Array, velocities: Array, found: Array, stamp: float
) -> Array:
    """(n, m) log odds, looks aside, that n lost targets have turned up in (m, 4) boxes.

    While hidden, an object may have kept going to its (n, 4) predicted box, or stopped or turned.
    """
    away = np.array([[stamp - target.last_seen] for target in lost])
    left = np.array([[target.left] for target in lost])
    size, ahead = sizes(predicted)[:, None], centres(predicted)
    apart = np.minimum(
        cdist(ahead, centres(found)), cdist(ahead - velocities * away, centres(found))
    )
    moved = apart / size / (_REACH + _REACH_SPEED * away)
    resized = np.log(sizes(found) / size) / (_RESIZING + _RESIZING_SPEED * away)
    prior = _RECOVERY_ODDS - _RECOVERY_FADING * away + _RECOVERY_LEFT_ODDS * left
    return prior - _TAIL * (np.log1p(moved**2) + np.log1p(resized**2))


_OVERLAP_DOUBT = 2.5  # extra variance of a fully overlapped box
_COVERED = 0.55  # share of a box
_QUALITY_RATE = 0.2
_CLEAR = 0.3
_MERGED_SECONDS = 1.0  # for which a missed object may still be part of its neighbour's box
_LEAVING_SPEED = 0.3  # widths or heights a second
_LEAVING_SECONDS = 0.05
_RECOVERY_SUPPORT = 0.9  # good detections
_WAIT_ODDS = -2.0  # that a new track is a lost one, above which it is in no hurry for an ID
_TENTATIVE_SECONDS = 0.4  # for which a new track may go unseen
_LONGEST_FRAME_SECONDS = 1.0


class Roster:
    """Targets, and their filters in the same order."""

    def __init__(self, ids: Iterator[int]) -> None:
        self.targets: list[Target] = []
        self.motion = Motion.empty()
        self._ids = ids
        self._slides: dict[Target, complex] = {}

    def observe(
        self, observed: Observed, moment: Moment, image: Image | None, settings: TrackerSettings
    ) -> None:
        """Take in a frame's detections, and the tracks' motion as predicted for it."""
        self.motion = moment.motion
        self._slides = {self.targets[row]: slide for row, slide in moment.slides.items()}
        self._keep([_lives(target, observed.stamp, settings) for target in self.targets])
        for target in self.targets:
            target.misses += 1
            target.covered = False
        if observed.detections:
            self._match(observed, image, settings)
        if image is not None:
            self._mark_leavers(image.shape[1], image.shape[0])

    def _match(self, observed: Observed, image: Image | None, settings: TrackerSettings) -> None:
        matching = matching_for(settings.appearance, observed, image)
        pairs = []
        if self.targets:
            worth = matching.worth(self.targets, self.motion)
            _keep_labels_apart(worth, self.targets, observed.detections)
            pairs = assignment.METHODS[settings.assignment](worth)
        seen = {column: self.targets[row] for row, column in pairs}
        tracked = [column in seen and seen[column].id > 0 for column in range(len(observed.boxes))]
        crowding = Crowding(observed.boxes, self.motion.boxes, tracked)
        for target, share in zip(self.targets, crowding.track_cover, strict=True):
            target.covered = share > _COVERED

        self._continue(pairs, observed, crowding)
        lost = [row for row, target in enumerate(self.targets) if target.id and target.misses]
        seen |= self._start(observed, seen)
        young = {column: seen[column] for column in sorted(seen) if not seen[column].id}
        if not young and not matching.learns:
            return
        since = observed.stamp - _MERGED_SECONDS
        clarity = crowding.clarity([row for row in lost if self.targets[row].last_seen > since])
        matching.learn(seen, clarity)
        for column, target in young.items():
            target.support += support_of(observed, column, crowding, settings)
        waiting: set[int] = set()
        if young and lost and matching.look_odds is not None:
            waiting = self._recover(young, lost, matching.look_odds, observed)
        for column, target in young.items():
            clear = column not in waiting and clarity[column] > _CLEAR
            if not target.id and has_earned_id(target, observed, clear, settings):
                target.id = next(self._ids)

    def _continue(self, pairs: assignment.Pairs, observed: Observed, crowding: Crowding) -> None:
        if not pairs:
            return
        doubt = []
        for row, column in pairs:
            target, detection = self.targets[row], observed.detections[column]
            quality = observed.quality[column]
            if target in self._slides:
                target.check_flow(self._slides[target], detection.box, observed.stamp)
            target.detection, target.last_seen = detection, observed.stamp
            target.misses, target.left = 0, False
            target.quality += _QUALITY_RATE * (quality - target.quality)
            target.covered = crowding.overlap[column] > _COVERED
            doubt.append((1 + _OVERLAP_DOUBT * crowding.overlap[column]) / quality)
        rows, columns = np.array(pairs).T
        self.motion.correct(rows, observed.boxes.take(columns, axis=0), np.array(doubt))

    def _start(self, observed: Observed, seen: dict[int, Target]) -> dict[int, Target]:
        new = {
            column: Target(detection, observed.stamp, observed.stamp, observed.quality[column])
            for column, detection in enumerate(observed.detections)
            if observed.confident[column] and column not in seen
        }
        if new:
            self.targets += new.values()
            self.motion.add(observed.boxes[list(new)])
        return new

    def _recover(
        self, young: dict[int, Target], lost: list[int], look_odds: Array, observed: Observed
    ) -> set[int]:
        """Hand lost IDs to young targets. Returns the columns of those that may yet get one."""
        columns, gone = list(young), [self.targets[row] for row in lost]
        predicted, velocities = self.motion.boxes[lost], self.motion.velocities[lost]
        worth = reach_odds(gone, predicted, velocities, observed.boxes[columns], observed.stamp)
        worth += look_odds[lost][:, columns]
        _keep_labels_apart(worth, gone, [target.detection for target in young.values()])
        ready = [target.support >= _RECOVERY_SUPPORT for target in young.values()]
        replaced = set()
        for row, index in assignment.optimal(worth * ready):
            old, new = gone[row], young[columns[index]]
            new.id, new.born, new.looks = old.id, old.born, old.looks
            replaced.add(old)
        self._keep([target not in replaced for target in self.targets])
        return {columns[index] for index in np.flatnonzero(worth.max(axis=0) > _WAIT_ODDS)}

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


def _lives(target: Target, stamp: float, settings: TrackerSettings) -> bool:
    if settings.coast_frames:
        return target.misses <= (settings.coast_frames if target.id else 0)
    away = stamp - target.last_seen
    if away > settings.memory and (target.misses or away > _LONGEST_FRAME_SECONDS):
        return False
    return target.id > 0 or target.misses <= 1 or away <= _TENTATIVE_SECONDS


def _leaves(low: float, high: float, speed: float, limit: float) -> bool:
    """Whether a box is crossing an edge of the image outwards, along one axis."""
    if abs(speed) < _LEAVING_SPEED * (high - low):
        return False
    step = speed * _LEAVING_SECONDS
    return low + step < 0 if speed < 0 else high + step > limit


def _keep_labels_apart(
    worth: Array, targets: Sequence[Target], detections: Sequence[Detection]
) -> None:
    known = [target.detection.label for target in targets]
    found = [detection.label for detection in detections]
    if len({*known, *found}) > 1:
        worth[np.array(known)[:, None] != np.array(found)] = -1e3
