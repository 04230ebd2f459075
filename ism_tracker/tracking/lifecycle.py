"""The rules by which a track is confirmed, believed, reported and ended."""

from ism_tracker.settings.tracker import TrackerSettings
from ism_tracker.tracking.association import LikelihoodMatcher, Matcher
from ism_tracker.tracking.linking import Pairs, optimal
from ism_tracker.tracking.measurements import Measurements, Occlusion
from ism_tracker.tracking.snapshot import Snapshot
from ism_tracker.tracking.target import Target
from ism_tracker.types.arrays import Array, Image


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
    duplicate = 0.75  # fraction of each other that two boxes on one object cover, whatever labels
    # Existence: what a tenth of a second adds. Chosen on models taught from one box.
    first_existence = 0.2
    confident_gains = 0.3, 3.0  # at scores of one half and of 1
    weak_loss, miss_loss = 0.7, 0.35
    miss_floor = 0.1  # it may only be hidden, so misses alone do not disprove it
    existence_limits = -1.0, 14.0
    followed_inflation = 4.0  # of the variance of a box that the detector only moved along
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
    # An object does not come back further behind where it was lost than either of these.
    return_sizes, return_image = 3.0, 0.4
    gallery_doubt = 1.0  # for a likeness that only the gallery sees, as after a change of light
    impostor_weight = 2.0  # and this times the likeness that two objects in view have reached
    gallery_reach = -6.0  # odds of place under which the gallery is not asked
    # A still object's place in the world
    place_gain, place_even = 0.7, 3.5  # weight of its odds, and those that add nothing
    place_floor = -4.0
    pose_patience = 1.0  # seconds for which a missing pose is expected back
    moved_absence = 0.3  # above which it may be found nearby by its appearance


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
        nested, mutual = occlusion.nesting(column, measured.detections)
        if mutual > PARAMS.duplicate:
            return 0.0
        if nested > PARAMS.nested:
            # Detectors often put a second, poorer box in or around an object.
            return support * PARAMS.nested_support if quality > PARAMS.nested_quality else 0.0
        return support

    def believes(self, target: Target) -> bool:
        """Whether a target more likely exists than not."""
        return target.existence > 0

    def lives(self, target: Target, stamp: float) -> bool:
        """Whether a target is kept for the frame at this stamp."""
        away = stamp - target.last_seen
        if away > self.settings.memory and (target.misses or away > PARAMS.longest_frame_seconds):
            return False
        return target.id > 0 or target.misses <= 1 or away <= PARAMS.tentative_seconds

    def is_listed(self, target: Target, now: Snapshot, row: int, hidden: bool) -> bool:
        """Whether a confirmed target is reported; with `hidden`, whether it is remembered."""
        settings, away = self.settings, now.stamp - target.last_seen - _ROUNDING
        if not (hidden or self.believes(target)):
            return False
        if hidden or row in now.slides:
            return away <= settings.memory or away <= now.period
        if not target.misses:
            # The image cannot follow it, but the detector has not missed it yet.
            fresh = away <= max(settings.covered_coast, 2 * now.period)
            return fresh and (away <= 0 or now.shows(row))
        if target.left:
            return False
        return min(away, now.stamp - target.last_followed - _ROUNDING) <= settings.coast or (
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


def revise_existence(target: Target, measured: Measurements, column: int | None) -> None:
    """Count a frame, in which a target has the detection of a column or none.

    This is the track score of a sequential probability ratio test (Sittler, 1964), with a ceiling.
    Frames count by time, since neighbouring ones make the same mistakes.
    """
    weight, (lowest, highest) = min(10 * measured.seconds, 1), PARAMS.existence_limits
    if column is None:
        if not (target.covered or target.left):
            floor = min(target.existence, PARAMS.miss_floor)
            target.existence = max(target.existence - weight * PARAMS.miss_loss, floor)
    elif measured.confident[column]:
        bare, full = PARAMS.confident_gains
        gain = bare + (full - bare) * min(max(2 * target.detection.score - 1, 0), 1) ** 2
        target.existence = min(target.existence + weight * gain, highest)
    else:
        shortfall = 1 - 1.5 * min(max(target.detection.score, 0), 0.5)
        target.existence = max(target.existence - weight * PARAMS.weak_loss * shortfall, lowest)
