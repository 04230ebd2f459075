"""Long-term memory: objects that stay where they are while the camera looks away.

A lost object is known again in three ways. At its place in the world, unless it looks different.
Anywhere by its appearance, once that place has been seen empty. And with no world, by the
detector's embedding, near where it left the image.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice, product

import numpy as np

from ism_tracker.geometry import world
from ism_tracker.geometry.world import Place, Sightings
from ism_tracker.tracking.gallery import View
from ism_tracker.tracking.linking import optimal
from ism_tracker.tracking.measurements import Measurements
from ism_tracker.tracking.target import Target
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image


class MemoryParameters:
    """Set by hand on the rendered room, with missed detections, blur and noisy poses added;
    `recall_odds` on the MOTChallenge sequences. Odds are log odds.
    """

    max_objects = 256
    max_views, views_in_a_crowd = 32, 3  # made in one frame; a crowd outnumbers the first
    max_peers = 4  # objects in view with which a new view is compared, to learn how alike they are
    other_side = 0.2, 0.8  # radians between which a line of sight comes to show another side
    max_likeness = 2.0  # at the right place: a twin's likeness must not outweigh place
    min_likeness = -6.0, -2.0  # there, seen from the same side and from another
    label_odds = -4.0  # there, of another label
    cut_weight = 0.3  # of a box that the image's border cuts
    moved_odds = 2.5  # of appearance, to be known at another place
    recall_odds = 4.5  # the same, with no world
    impostor_weight = 1.5  # and this times the likeness that two others of its kind have reached
    recall_reach = 1.5  # sizes from where it was last seen
    pan_error = 0.3  # and this fraction of the way that the camera has moved the image since
    sure_odds, sure_margin = 4.0, 2.0  # over any other object, at which one detection is enough
    claim_seconds = 0.3, 1.0  # for which less sure odds are averaged; the second for a cut box
    wait_odds = -3.0  # above which a new track may be a lost object, and waits for its ID
    wait_seconds = 0.7, 2.7  # the second while a look-alike's place is turning out empty
    young_seconds = 10.0  # for which it may still turn out to be one that was moved
    # Absence grows while a place is in plain view and nothing is detected there. At 1 it is empty.
    absence_rates = 0.6, 0.15  # a second, from the same side and from another
    see_through_rate = 3.0  # where depth reaches past the place
    sure_absence = 2.0
    still_there_odds = 1.5  # of the image at the place, above which the detector only missed it
    max_turning = 1.0  # radians a second, above which a frame is too blurred to count


PARAMS = MemoryParameters()
_NEVER = -1e3


class ObjectMemory:
    """Confirmed targets that no longer have a box in the image, the longest unseen first."""

    def __init__(self) -> None:
        self.targets: list[Target] = []

    @property
    def needs_pan(self) -> bool:
        """Whether any is remembered by where it lay in the image."""
        return any(each.place is None for each in self.targets)

    def keep(self, ended: Sequence[Target], stamp: float, seconds: float) -> None:
        """Take in the targets that can be known again, and forget the oldest."""
        self.targets += [
            each
            for each in ended
            if each.id
            and (each.place or any(view.embedding is not None for view in each.gallery.views))
        ]
        kept = [each for each in self.targets if stamp - each.last_seen <= seconds]
        if len(kept) > PARAMS.max_objects:
            kept.sort(key=lambda each: (each.absence < 1, each.last_seen))
        self.targets = kept[-PARAMS.max_objects :]

    def recall(
        self,
        young: dict[int, Target],
        hidden: Sequence[Target],
        measured: Measurements,
        view_of: Callable[[int], View],
    ) -> tuple[dict[int, Target], set[int]]:
        """For some young targets, by column, the lost one that each is; and columns that may be.

        `hidden` are lost targets that still have a box.
        """
        lost = self.targets + [each for each in hidden if each.place]
        earliest = min((each.last_seen for each in lost), default=math.inf)
        young = {column: it for column, it in young.items() if not it.id or it.born > earliest}
        if not lost or not young:
            return {}, set()
        columns, sightings = list(young), measured.sightings
        by_place = np.full((len(lost), len(young)), _NEVER)
        places = {row: each.place for row, each in enumerate(lost) if each.place}
        if sightings and places:
            by_place[list(places)] = world.same_place_odds(
                list(places.values()), sightings, np.array(columns)
            )
        impostors: dict[str, float] = defaultdict(float)
        for each in (*lost, *hidden):
            impostors[each.label] = max(impostors[each.label], each.gallery.impostor)
        odds, waiting = np.full(by_place.shape, _NEVER), set()
        for (row, old), (index, column) in product(enumerate(lost), enumerate(columns)):
            new, near = young[column], by_place[row, index] > 0
            # One that has an ID may only turn out to stand at the place of one from before it.
            if new.id and (old.last_seen >= new.born or not near):
                continue
            if not near and old.label_odds(new.label) < 0:
                continue
            likeness = old.gallery.odds([view_of(column)])
            if old.place is None:
                likeness -= PARAMS.impostor_weight * impostors[old.label]
                odds[row, index] = _recall_odds(old, new, view_of(column), likeness)
                continue
            if sightings and by_place[row, index] > 2 * PARAMS.wait_odds:
                added = _likeness_in_place(old, new, likeness, sightings, column)
                weight = 1.0 if sightings.whole[column] else PARAMS.cut_weight
                by_place[row, index] = _claim(old, new, by_place[row, index] + added, weight)
            moved = _NEVER if old.place.moving else likeness - PARAMS.moved_odds
            odds[row, index] = max(
                by_place[row, index], min(moved / 10, 1) if old.absence >= 1 else _NEVER
            )
            # Its old place may be about to be seen empty, or the pose to come back.
            may_be = by_place[row, index] > PARAMS.wait_odds or moved > 0 or not sightings
            patience = PARAMS.wait_seconds[bool(moved > 0 and old.absence)]
            if may_be and measured.stamp - new.born < patience:
                waiting.add(column)

        found = {}
        for row, index in optimal(odds):
            old, column, new = lost[row], columns[index], young[columns[index]]
            rival = np.delete(odds[:, index], row).max(initial=_NEVER)
            sure = odds[row, index] > max(PARAMS.sure_odds, rival + PARAMS.sure_margin)
            patience = PARAMS.claim_seconds[bool(sightings and not sightings.whole[column])]
            if not sure and (new.support < 2 or measured.stamp - new.born < patience):
                waiting.add(column)
                continue
            if new.id and odds[row, index] < PARAMS.sure_odds / 2:
                continue
            found[column] = old
            if by_place[row, index] < PARAMS.wait_odds:
                old.place = None
            elif sightings and old.place and by_place[row, index] > PARAMS.sure_odds:
                _correct_drift(old.place, lost, sightings, column)
        return found, waiting

    def check_places(
        self, hidden: Sequence[Target], measured: Measurements, image: Image | None
    ) -> list[Target]:
        """Count a frame against the lost objects that it should show; give those surely gone."""
        lost = [
            (each, each.place)
            for each in (*self.targets, *hidden)
            if each.place and not each.covered and each.absence < PARAMS.sure_absence
        ]
        sightings = measured.sightings
        if not lost or not sightings or sightings.odometer.turning > PARAMS.max_turning:
            return []
        camera, gone = sightings.camera, []
        expected, distances = world.expected_boxes([place for _, place in lost], camera)
        for (target, place), box, z in zip(lost, expected, distances, strict=True):
            margin = math.sqrt(place.drift) / z * camera.matrix[0, 0]
            inside = box[:2].min() > margin and (box[2:] < camera.extent - margin).all()
            if not inside or boxes.sizes(box) < 0.7 * target.smallest:
                continue
            rate = _absence_rate(place, box, z, margin, sightings)
            if rate and target.gallery.odds([View.of(image, box)]) < PARAMS.still_there_odds:
                target.absence += rate * min(measured.seconds, 0.25)
                if target.absence >= PARAMS.sure_absence and not place.moving:
                    gone.append(target)
        return gone


def learn(
    seen: dict[int, Target],
    measured: Measurements,
    visibility: Sequence[float],
    view_of: Callable[[int], View],
) -> None:
    """Give the targets that were seen, by column, their new places and views."""
    sightings, stamp = measured.sightings, measured.stamp
    due = []
    for column, target in seen.items():
        if sightings and target.place:
            target.place.correct(sightings, column, stamp)
        elif sightings:
            target.place = Place(sightings, column, stamp)
        if sightings:
            target.smallest = min(target.smallest, float(boxes.sizes(measured.boxes[column])))
        clear = visibility[column] > 0.7 and (sightings is None or bool(sightings.whole[column]))
        if target.id and measured.confident[column] and target.gallery.wants(stamp, clear):
            due.append((target.gallery.stamp, column, clear))
    most = PARAMS.max_views if len(seen) <= PARAMS.max_views else PARAMS.views_in_a_crowd
    for _, column, clear in sorted(due)[:most]:
        target, view = seen[column], view_of(column)
        target.gallery.add(view, stamp, clear)
        peers = (it for it in seen.values() if it is not target and it.label == target.label)
        for other in islice(peers, PARAMS.max_peers):
            odds = other.gallery.odds([view])
            for gallery in (target.gallery, other.gallery):
                gallery.impostor = max(gallery.impostor, odds)


def moved_to(gone: Target, others: Sequence[Target], stamp: float) -> Target | None:
    """The young track that is an object whose place has turned out empty, if there is one."""
    since = max(gone.last_seen, stamp - PARAMS.young_seconds)
    odds = {
        each: gone.gallery.odds(each.gallery.views)
        for each in others
        if each.id and each.born > since and each.label == gone.label
    }
    best = max(odds, key=odds.__getitem__, default=None)
    return best if best and odds[best] > PARAMS.moved_odds else None


def _likeness_in_place(
    old: Target, new: Target, likeness: float, sightings: Sightings, column: int
) -> float:
    """The log odds that label and appearance add to those of a place."""
    assert old.place is not None
    lowest = np.interp(old.place.turned(sightings.camera), PARAMS.other_side, PARAMS.min_likeness)
    weight = 1 if sightings.whole[column] and old.gallery.clear else PARAMS.cut_weight
    label = max(old.label_odds(new.label), PARAMS.label_odds)
    return label + weight * min(max(likeness, float(lowest)), PARAMS.max_likeness)


def _claim(old: Target, new: Target, odds: float, weight: float) -> float:
    """The mean of a young target's log odds of being a lost one, with this frame's."""
    total, count = new.claims.get(old.id, (0.0, 0.0))
    new.claims[old.id] = total, count = total + weight * odds, count + weight
    return total / count


def _recall_odds(old: Target, new: Target, view: View, likeness: float) -> float:
    """Above 0 if an object with no place in the world is back."""
    if not any(view.shares_embedding(own) for own in old.gallery.views):
        return _NEVER
    then, now = np.array([old.detection.box, new.detection.box])
    apart = abs(complex(*(boxes.centres(now) - boxes.centres(then))) - old.panned)
    if apart > PARAMS.recall_reach * boxes.sizes(then) + PARAMS.pan_error * old.pan_travel:
        return _NEVER
    return likeness - PARAMS.recall_odds


def _absence_rate(place: Place, box: Array, z: float, margin: float, sightings: Sightings) -> float:
    camera = sightings.camera
    usual = float(np.interp(place.turned(camera), PARAMS.other_side, PARAMS.absence_rates))
    if sightings.depth is None or not place.ranged:
        return usual
    slack = 0.3 * math.sqrt(place.extent.prod()) + 0.03 * z + math.sqrt(place.drift)
    own, known = camera.readings(box, sightings.depth, 0.8)
    if known > 0.2 and np.mean(own < z - 2 * slack) > 0.3:
        return 0.0  # Something stands in front.
    around, known = camera.readings(box + margin * np.array([-1, -1, 1, 1]), sightings.depth, 0.6)
    past = known > 0.5 and np.mean(around > z + slack) > 0.9
    return PARAMS.see_through_rate if past else usual


def _correct_drift(known: Place, lost: Sequence[Target], sightings: Sightings, column: int) -> None:
    """Move the other remembered places by the drift that one has shown, as far as they share it."""
    if not known.ranged or not known.whole or known.moving:
        return
    offset = known.offset(sightings, column)
    noise = world.PARAMS.view_error**2 * known.extent.prod() + (2 * sightings.bearing_error) ** 2
    variance = known.drift + noise * (1 if sightings.whole[column] else 2)
    if offset @ offset > 12 * variance:
        return  # The object itself was moved.
    for other in lost:
        if other.place and other.place is not known:
            shared = min(other.place.drift, known.drift)
            other.place.shift(offset * shared / variance)
            other.place.drift -= shared**2 / variance / 2
