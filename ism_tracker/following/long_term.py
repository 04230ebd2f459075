"""Loss detection and recovery, for any way to follow.

A share is a match's strength over the strength that is usual for the object.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy

import numpy as np

from ism_tracker.following import poses
from ism_tracker.following.appearance import SURE, Appearance, Verdict
from ism_tracker.following.bystanders import Bystanders
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Image
from ism_tracker.types.boxes import Box
from ism_tracker.types.errors import InputError

SMALLEST_SIDE = 4
DOUBT = 1.4
"""Under this many times `lost_below` a box is still given, but it is not learned from."""
FOUND_NEAR, FOUND_FAR = 0.5, 0.65
"""Shares that find the object again, half a size and three sizes from where it was."""
SEARCH_CREDIT, HINT_CREDIT = -0.08, 0.15
"""For the best of many places, and for one where a detector sees an object of the kind."""
WANDER = 0.05
"""For each frame that it has been lost, a place counts as so many sizes further away."""
MAX_HINTS = 4
OFF_CENTRE = 0.4
"""A match so many sizes from a window's middle is dimmed by the taper, and is looked at again."""

SAVE_EVERY = 30
TROUBLE = 0.6
"""The appearance is saved now and then, and is kept from when the share falls under this."""
PROBATION, CHECK_EVERY = 150, 4
"""For so many frames after trouble, the appearance from before it gives a second opinion."""
CONFIRMED, DISOWNED, RECLAIMED = 0.7, 0.45, 0.75
"""Its shares that end the probation, that start a search, and that end that search."""


class Pursuit:
    """Follows the object in one box, and knows when it does not see it.

    Attributes:
        score: 0 to 1, the share of the latest frame.
        lost_frames: how many frames in a row it has not been seen.
        box: where it was last seen, clipped to the image.
        in_view: the share of that box that the clipping left.
        learned: whether that view was trusted enough to be learned from.
    """

    def __init__(self, image: Image, box: Box, settings: FollowerSettings) -> None:
        self.settings = settings
        self.score = 1.0
        self.lost_frames = 0
        self.box = _checked(box, image)
        self.in_view, self.learned = 1.0, True
        self._pose = poses.from_box(self.box)
        self._appearance = Appearance(settings.method, image, self._pose)
        self._saved, self._saved_pose = deepcopy(self._appearance), self._pose
        self._since_saved = self._probation = 0
        self._bystanders = Bystanders(image, self._pose)

    def update(self, image: Image, hints: Callable[[], Sequence[Box]] = tuple) -> bool:
        """Look for the object in the next frame, and say whether it is seen.

        `hints` gives boxes where it may be, best first, and is called only in doubt.
        """
        height, width = image.shape[:2]
        if min(height, width) < SMALLEST_SIDE:
            raise InputError(f"a {width}x{height} image is too small to follow anything in")
        verdict, seen = self._find(image, hints)
        self._since_saved += 1
        if self.settings.lost_below and verdict.share < TROUBLE and not self._probation:
            self._probation = PROBATION
        if self._probation and self._since_saved % CHECK_EVERY == 0:
            reclaimed = self._second_opinion(image, verdict if seen else None)
            if reclaimed is not None:
                verdict, seen = reclaimed, True
        self.score = float(np.clip(verdict.share, 0, 1))
        self.lost_frames = 0 if seen else self.lost_frames + 1
        if seen:
            self._accept(image, verdict)
        return seen

    def _find(self, image: Image, hints: Callable[[], Sequence[Box]]) -> tuple[Verdict, bool]:
        appearance, lost_below = self._appearance, self.settings.lost_below
        if self.lost_frames:
            nearby = appearance.locate(image, self._pose)
            seen = self._margin(nearby) >= 0 or not lost_below
        else:
            nearby = appearance.advance(image, self._pose)
            seen = max(nearby.share, 0) >= lost_below
        if seen and max(nearby.share, 0) >= DOUBT * lost_below:
            return nearby, True

        others = [(appearance.search(image, self._pose), SEARCH_CREDIT)]
        if poses.distance(self._pose, nearby.match.pose) > OFF_CENTRE:
            others.append((appearance.locate(image, nearby.match.pose), 0.0))
        for hint in hints()[:MAX_HINTS]:
            edges = np.array(hint)
            zoom = max(float(boxes.sizes(edges)), SMALLEST_SIDE) / poses.size(self._pose)
            place = poses.moved(self._pose, boxes.centres(edges), zoom)
            others.append((appearance.locate(image, place), HINT_CREDIT))
        for other, credit in sorted(others, key=lambda each: -self._margin(each[0]) - each[1]):
            enough = self._margin(other) + credit >= 0 and other.share >= lost_below
            if enough and not self._bystanders.include(other, appearance):
                return other, True
        return nearby, seen

    def _margin(self, verdict: Verdict) -> float:
        """By how much a match is good enough to be the object found again."""
        distance = poses.distance(self._pose, verdict.match.pose)
        needed = float(
            np.interp(distance + WANDER * self.lost_frames, (0.5, 3), (FOUND_NEAR, FOUND_FAR))
        )
        return verdict.share - max(needed, DOUBT * self.settings.lost_below)

    def _second_opinion(self, image: Image, present: Verdict | None) -> Verdict | None:
        """Go back to the saved appearance if it disowns the box and sees the object elsewhere."""
        others = []
        if present is not None:
            here = self._saved.locate(image, present.match.pose)
            if poses.distance(present.match.pose, here.match.pose) > OFF_CENTRE:
                others.append(self._saved.locate(image, here.match.pose))
            elif here.share > DISOWNED:
                if here.share >= CONFIRMED and present.share >= SURE:
                    self._probation = 0
                return None
        others.append(self._saved.search(image, self._saved_pose))
        other = max(others, key=lambda verdict: verdict.share)
        if other.share < RECLAIMED or other.suspect or self._bystanders.include(other, self._saved):
            return None
        self._appearance, self._saved = self._saved, deepcopy(self._saved)
        return other

    def _accept(self, image: Image, verdict: Verdict) -> None:
        lost_below = self.settings.lost_below
        self.learned = not lost_below or (
            verdict.share >= DOUBT * lost_below and not verdict.suspect
        )
        pose = self._appearance.learn(verdict.match) if self.learned else verdict.match.pose
        height, width = image.shape[:2]
        self._pose = poses.confined(pose, width, height)
        whole = np.array(poses.to_box(self._appearance.outline(self._pose)))
        inside = boxes.clip(whole, width, height)
        self.box = boxes.as_box(inside)
        self.in_view = float(boxes.areas(inside) / boxes.areas(whole))
        if verdict.share >= SURE and not self._probation:
            self._bystanders.remember(image, self._pose)
        if self._probation:
            self._probation -= 1
        elif self._since_saved >= SAVE_EVERY and verdict.share >= SURE:
            self._saved, self._saved_pose = deepcopy(self._appearance), self._pose
            self._since_saved = 0


def _checked(box: Box, image: Image) -> Box:
    """The part of a caller's box that lies in the image."""
    height, width = image.shape[:2]
    try:
        edges = np.array(boxes.as_box(box))
    except (TypeError, ValueError):
        raise InputError(f"a box is four numbers, left, top, right, bottom; not {box!r}") from None
    text = ",".join(f"{edge:g}" for edge in edges)
    if not (np.isfinite(edges).all() and (boxes.extents(edges) > 0).all()):
        raise InputError(f"the box {text} is empty: it must be left, top, right, bottom in pixels")
    inside = boxes.clip(edges, width, height)
    if boxes.extents(inside).min() < SMALLEST_SIDE:
        raise InputError(
            f"the box {text} must cover at least {SMALLEST_SIDE}x{SMALLEST_SIDE} pixels "
            f"of the {width}x{height} image"
        )
    return boxes.as_box(inside)
