"""How one frame's detections continue, start, confirm, recover and end tracks."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from ism_tracker.geometry import world
from ism_tracker.tracking import memory
from ism_tracker.tracking.gallery import View
from ism_tracker.tracking.imm import ImmFilters
from ism_tracker.tracking.lifecycle import PARAMS, TrackingMethod, has_earned_id, revise_existence
from ism_tracker.tracking.linking import Pairs, optimal
from ism_tracker.tracking.measurements import Measurements, Occlusion
from ism_tracker.tracking.snapshot import Snapshot
from ism_tracker.tracking.target import Target
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import centres, sizes

_NEVER = -1e3


class TrackManager:
    """Targets that have a box, their filters in the same order, and the memory of the others."""

    def __init__(self, next_id: int) -> None:
        self.targets: list[Target] = []
        self.motion = ImmFilters.empty()
        self.memory = memory.ObjectMemory()
        self.next_id = next_id
        self._slides: dict[Target, complex] = {}
        self._extent = np.full(2, math.inf)
        self._places_count_until = -math.inf

    def observe(
        self, measured: Measurements, now: Snapshot, image: Image | None, method: TrackingMethod
    ) -> None:
        """Take in a frame's detections, and the tracks' motion as predicted for it."""
        self.motion = now.motion
        self._slides = {self.targets[row]: slide for row, slide in now.slides.items()}
        if image is not None:
            self._extent = np.array(image.shape[1::-1], float)
        if measured.sightings:
            self._places_count_until = measured.stamp + PARAMS.pose_patience
        self._retire(measured, method)
        for target in self.targets:
            target.misses += 1
            target.covered = False
        if abs(now.panned) > 1:  # Less is the noise of a still camera.
            for target in (*self.targets, *self.memory.targets):
                target.panned += now.panned
                target.pan_travel += abs(now.panned)
        if measured.detections:
            self._match(measured, image, method)
        if image is not None:
            self._mark_leavers()
        hidden = [target for target in self.targets if target.misses]
        for target in hidden:
            revise_existence(target, measured, None)
            if target.place and target.misses == 1:
                target.place.settle()
        if measured.sightings:
            confirmed = [target for target in hidden if target.id]
            for gone in self.memory.check_places(confirmed, measured, image):
                others = [*self.targets, *self.memory.targets]
                if heir := memory.moved_to(gone, others, measured.stamp):
                    gone.place = None
                    self._hand_over(gone, heir)

    def _retire(self, measured: Measurements, method: TrackingMethod) -> None:
        """Move to the memory what has been lost for long, or stands still out of view."""
        kept = [method.lives(target, measured.stamp) for target in self.targets]
        if measured.sightings and method.settings.recall:
            middles = centres(self.motion.boxes)
            outside = ((middles < 0) | (middles > measured.sightings.camera.extent)).any(axis=1)
            for row in np.flatnonzero(outside):
                kept[row] &= not (self.targets[row].misses and self.targets[row].is_still)
        ended = [target for target, keep in zip(self.targets, kept, strict=True) if not keep]
        for target in ended:
            target.covered = False
        self.memory.keep(ended, measured.stamp, method.settings.recall)
        self._keep(kept)

    def _match(self, measured: Measurements, image: Image | None, method: TrackingMethod) -> None:
        matcher = method.matcher(measured, image)
        pairs = []
        if self.targets:
            affinity = matcher.affinity(self.targets, self.motion, self._context(measured, method))
            pairs = method.assign(affinity)
            if any(self.targets[row].misses > 1 for row, _ in pairs):
                lost = [row for row, target in enumerate(self.targets) if target.misses > 1]
                affinity[lost] += _NEVER * self._is_behind(lost, measured.boxes, measured.stamp)
                pairs = method.assign(affinity)
        seen = {column: self.targets[row] for row, column in pairs}
        tracked = [column in seen and seen[column].id > 0 for column in range(len(measured.boxes))]
        occlusion = Occlusion(measured.boxes, self.motion.boxes, tracked)
        for target, fraction in zip(self.targets, occlusion.track_cover, strict=True):
            target.covered = fraction > PARAMS.covered

        self._continue(pairs, measured, occlusion)
        seen |= self._start(measured, seen)
        young = {column: seen[column] for column in sorted(seen) if not seen[column].id}
        if not young and not matcher.learns and not measured.sightings:
            return
        since = measured.stamp - PARAMS.merged_seconds
        visibility = occlusion.visibility(
            [row for row in self._lost() if self.targets[row].last_seen > since]
        )
        matcher.learn(seen, visibility)
        for column, target in young.items():
            target.support += method.support(measured, column, occlusion)

        @cache
        def view_of(column: int) -> View:
            if not matcher.learns:
                return View(None)
            return View.of(image, measured.boxes[column], measured.detections[column])

        waiting = self._reidentify(seen, measured, matcher.appearance_odds, view_of)
        for column, target in young.items():
            if not target.id and not waiting.get(column) and method.believes(target):
                clear = column not in waiting and visibility[column] > PARAMS.clear_visibility
                if has_earned_id(target, measured, clear, method.settings):
                    target.id, self.next_id = self.next_id, self.next_id + 1
        if matcher.learns or measured.sightings:
            memory.learn(seen, measured, visibility, view_of)

    def _context(self, measured: Measurements, method: TrackingMethod) -> Array:
        """(n, m) log odds of each pair by label, existence and place in the world."""
        odds = _label_odds(self.targets, [each.label for each in measured.detections])
        if doubted := [row for row, each in enumerate(self.targets) if not method.believes(each)]:
            odds[doubted] += _NEVER * np.logical_not(measured.confident)
        still = {row: it.place for row, it in enumerate(self.targets) if it.place and it.is_still}
        if measured.sightings and still:
            columns = np.arange(len(measured.boxes))
            by_place = world.same_place_odds(list(still.values()), measured.sightings, columns)
            added = np.maximum(
                PARAMS.place_gain * (by_place - PARAMS.place_even), PARAMS.place_floor
            )
            # After a gap, a doubtful match is the memory's to judge, beside all that it holds.
            gaps = np.array([[self.targets[row].misses > 1] for row in still])
            odds[list(still)] += np.where(gaps & (by_place < PARAMS.place_even), _NEVER, added)
        elif measured.stamp < self._places_count_until:
            # The likeness of a twin must not draw a lost object from its place meanwhile.
            odds[[row for row in still if self.targets[row].misses > 2]] = _NEVER
        return odds

    def _is_behind(self, rows: list[int], found: Array, stamp: float) -> Array:
        """(n, m) whether boxes lie so far back along lost targets' ways that they are the next."""
        predicted, velocities = self.motion.boxes[rows], self.motion.velocities[rows]
        away = np.array([[stamp - self.targets[row].last_seen] for row in rows])
        speeds, size = np.linalg.norm(velocities, axis=1) + 1e-9, sizes(predicted)
        ways = velocities / speeds[:, None]
        exits = centres(predicted) - velocities * away
        behind = (exits * ways).sum(axis=1)[:, None] - ways @ centres(found).T
        limits = np.minimum(PARAMS.return_sizes * size, PARAMS.return_image * self._extent.max())
        return (behind > limits[:, None]) & (speeds > PARAMS.leaving_speed * size)[:, None]

    def _continue(self, pairs: Pairs, measured: Measurements, occlusion: Occlusion) -> None:
        if not pairs:
            return
        inflation = []
        for row, column in pairs:
            target, detection = self.targets[row], measured.detections[column]
            quality = measured.quality[column]
            if target in self._slides:
                target.check_flow(self._slides[target], detection.box, measured.stamp)
            target.see(detection, measured.stamp)
            if detection.followed:
                quality /= PARAMS.followed_inflation
            else:
                revise_existence(target, measured, column)
                target.quality += PARAMS.quality_rate * (quality - target.quality)
            target.covered = occlusion.overlap[column] > PARAMS.covered
            inflation.append((1 + PARAMS.overlap_inflation * occlusion.overlap[column]) / quality)
        rows, columns = np.array(pairs).T
        self.motion.correct(rows, measured.boxes.take(columns, axis=0), np.array(inflation))

    def _start(self, measured: Measurements, seen: dict[int, Target]) -> dict[int, Target]:
        new, stamp = {}, measured.stamp
        for column, detection in enumerate(measured.detections):
            if measured.confident[column] and column not in seen:
                new[column] = target = Target(detection, stamp, stamp, measured.quality[column])
                target.existence = PARAMS.first_existence
                target.see(detection, stamp)
        if new:
            self.targets += new.values()
            self.motion.add(measured.boxes[list(new)])
        return new

    def _reidentify(
        self,
        seen: dict[int, Target],
        measured: Measurements,
        appearance_odds: Array | None,
        view_of: Callable[[int], View],
    ) -> dict[int, bool]:
        """Hand lost IDs to young targets.

        Gives the columns of those that may yet get one, and whether they must wait for it.
        """
        # One that got its ID while the pose was missing, or half in view, is compared again.
        since = measured.stamp - memory.PARAMS.young_seconds if measured.sightings else math.inf
        young = {
            column: target
            for column, target in sorted(seen.items())
            if measured.confident[column] and (not target.id or target.born > since)
        }
        if not young:
            return {}
        lost = self._lost()
        hidden = [self.targets[row] for row in lost]
        found, patient = self.memory.recall(young, hidden, measured, view_of)
        waiting: dict[int, bool] = {}
        young = {column: it for column, it in young.items() if not it.id and column not in found}
        lost = [row for row in lost if self.targets[row] not in found.values()]
        if young and lost and appearance_odds is not None:
            recovered, doubtful = self._recover(young, lost, appearance_odds, measured, view_of)
            found, waiting = found | recovered, dict.fromkeys(doubtful, False)
        for column, old in found.items():
            self._hand_over(old, seen[column])
        return waiting | dict.fromkeys(patient, True)

    def _recover(
        self,
        young: dict[int, Target],
        lost: list[int],
        appearance_odds: Array,
        measured: Measurements,
        view_of: Callable[[int], View],
    ) -> tuple[dict[int, Target], list[int]]:
        """By column, the lately lost target that a young one is; and the columns that may be."""
        columns, gone = list(young), [self.targets[row] for row in lost]
        predicted, velocities = self.motion.boxes[lost], self.motion.velocities[lost]
        found = measured.boxes[columns]
        odds = reach_odds(gone, predicted, velocities, found, measured.stamp)
        odds += _label_odds(gone, [target.label for target in young.values()])
        odds += _NEVER * self._is_behind(lost, found, measured.stamp)
        if measured.stamp < self._places_count_until:
            # Until its place looks empty, a still object is there and nowhere else.
            odds[[target.is_still and target.absence < PARAMS.moved_absence for target in gone]] = (
                _NEVER
            )
        plain = appearance_odds[lost][:, columns]
        best, impostor = plain.copy(), max(target.gallery.impostor for target in self.targets)
        for row, index in np.argwhere((odds > PARAMS.gallery_reach) & (odds + plain <= 0)):
            view = view_of(columns[index])
            for own in gone[row].gallery.views:
                # Among look-alikes, a likeness to some old view says little.
                doubt = PARAMS.gallery_doubt + (
                    0 if view.is_relit(own) else PARAMS.impostor_weight * impostor
                )
                best[row, index] = max(best[row, index], own.odds(view) - doubt)
        odds += best
        ready = [target.support >= PARAMS.recovery_support for target in young.values()]
        recovered = {}
        for row, index in optimal(odds * ready):
            recovered[columns[index]] = old = gone[row]
            old.place = None
            if best[row, index] == plain[row, index]:
                young[columns[index]].models = old.models
        doubtful = np.flatnonzero(odds.max(axis=0) > PARAMS.wait_odds)
        return recovered, [columns[index] for index in doubtful]

    def _hand_over(self, old: Target, new: Target) -> None:
        new.inherit(old)
        self.memory.targets = [target for target in self.memory.targets if target is not old]
        self._keep([target is not old for target in self.targets])

    def _lost(self) -> list[int]:
        return [row for row, target in enumerate(self.targets) if target.id and target.misses]

    def _mark_leavers(self) -> None:
        boxes, velocities = self.motion.boxes.tolist(), self.motion.velocities.tolist()
        width, height = self._extent.tolist()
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


def _leaves(low: float, high: float, speed: float, limit: float) -> bool:
    """Whether a box is crossing an edge of the image outwards, along one axis."""
    if abs(speed) < PARAMS.leaving_speed * (high - low):
        return False
    step = speed * PARAMS.leaving_seconds
    return low + step < 0 if speed < 0 else high + step > limit


def _label_odds(targets: Sequence[Target], labels: Sequence[str]) -> Array:
    """(n, m) float32 log odds that each target is detected under each label."""
    kinds = {label: index for index, label in enumerate(set(labels))}
    if len(kinds) == 1 and all(target.label in kinds for target in targets):
        return np.zeros((len(targets), len(labels)), np.float32)
    odds = np.array([[target.label_odds(label) for label in kinds] for target in targets], "f4")
    return odds.take([kinds[label] for label in labels], axis=1)
