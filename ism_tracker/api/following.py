"""Following one object, chosen by its box or by its label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from ism_tracker.baselines.ivt.subspace import SubspaceTracker
from ism_tracker.following.correlation import CorrelationTracker
from ism_tracker.following.long_term import LongTermTracker, ShortTermTracker
from ism_tracker.settings.declaration import unknown_name
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.tracking.linking import MAX_MISSES, Linker
from ism_tracker.tracking.measurements import checked
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Array, Image, as_bgr
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError

METHODS: dict[str, Callable[[Image, Array], ShortTermTracker]] = {
    "correlation": CorrelationTracker,
    "subspace": SubspaceTracker,
}
SCORE_FADING = 0.8
SAME_OBJECT = 0.3
"""IoU."""
CHECK_FRAMES, DISOWNING_CHECKS = 15, 3
LOYAL_FRAMES = 90
"""How long a lost object is waited for before another of its kind, seen all along, is taken."""


class _Detector(Protocol):
    @property
    def model(self) -> Any: ...

    def detect(self, image: Image, /, *, weak: bool) -> list[Detection]: ...


Proposer = _Detector | Callable[[Image], Sequence[Detection]]


@dataclass
class _Candidate:
    """One object proposed in several frames.

    Attributes:
        first_frame, last_frame: counted from the start of the search.
        sightings: frames in which it was proposed; one in which it was weak counts half.
        confidence: the sum of its scores, the older ones faded.
    """

    first_frame: int
    last_frame: int = 0
    sightings: float = 0.0
    confidence: float = 0.0


class Follower:
    """Follows one object, says when it is lost, and finds it again.

    Args:
        detector: a `Detector`, or any function from a BGR image to detections. It chooses the
            object by `label`, checks it now and then, and helps to find a lost one.
        label: the kind of object to look for until `start` gives a box.
        settings: those of `FollowerSettings`.

    Attributes:
        detector, settings: assignable. A new `method` applies from the next object on.
    """

    def __init__(
        self, *, detector: Proposer | None = None, label: str | None = None, **settings: Any
    ) -> None:
        self.settings = FollowerSettings().changed(settings)
        self.detector = detector
        self._wanted: str | None = None
        self.reset()
        if label is not None:
            self.seek(label)

    @property
    def state(self) -> str:
        """`idle` with nothing to follow, `searching` for a label, `found` or `lost`."""
        if self._tracker is None:
            return "idle" if self._wanted is None else "searching"
        return "lost" if self._tracker.lost_frames else "found"

    def seek(self, label: str) -> None:
        """Drop the present object, and look for one of this kind from the next frame on."""
        if self.detector is None:
            raise InputError(
                f"following the label '{label}' needs a model; without one, give a box"
            )
        if not callable(self.detector) and label not in self.detector.model.labels:
            raise unknown_name("label", label, self.detector.model.labels)
        self._wanted = label
        self.reset()

    def start(self, image: Image, box: Box, label: str = "object") -> Detection:
        """Follow what is in a box of this image, and no other object. Gives the box as taken."""
        self._begin(as_bgr(image), box, label)
        self._any_of_kind = False
        return self._sighting()

    def update(self, image: Image) -> Detection | None:
        """The object in the next frame, or None when it is lost or not yet found.

        The score is how well it matches, as a fraction of how well it usually does.
        """
        image = as_bgr(image)
        proposals = cache(partial(self._proposals, image))
        if self._tracker is not None:
            self._tracker.settings = self.settings
            if self._tracker.update(image, lambda: [each.box for each in proposals()]):
                self._search_anew()
                if box := self._check(proposals):
                    self._begin(image, box, self._label)
                return self._sighting()
        if self._any_of_kind:
            box = self._choose(proposals())
            if box is not None:
                self._begin(image, box, self._label)
                self._peers = sum(each.confident is not False for each in proposals()) - 1
                return self._sighting()
        return None

    def reset(self) -> None:
        """Forget the object. A follower that was given a label looks for it anew."""
        self._tracker: LongTermTracker | None = None
        self._search_anew()
        self._label = self._wanted or ""
        self._any_of_kind = self._wanted is not None

    def _begin(self, image: Image, box: Box, label: str) -> None:
        self._tracker = LongTermTracker(image, box, self.settings, METHODS[self.settings.method])
        self._label = label
        self._followed = self._disowned = self._peers = 0
        self._search_anew()

    def _search_anew(self) -> None:
        self._frames = 0
        self._linker = Linker(lambda: _Candidate(self._frames))

    def _check(self, proposals: Callable[[], list[Detection]]) -> Box | None:
        """Now and then, ask the detector about an object that was chosen by its label.

        Gives a better box if it keeps seeing nothing here, and elsewhere as many as there were.
        """
        assert self._tracker is not None
        self._followed += 1
        if not self._any_of_kind or self._followed % CHECK_FRAMES:
            return None
        found, own = boxes.stack(each.box for each in proposals()), np.array([self._tracker.box])
        firm = [each.box for each in proposals() if each.confident is not False]
        if (boxes.iou(own, found) > SAME_OBJECT).any():
            self._disowned = 0
            self._peers = int((boxes.iou(own, boxes.stack(firm)) <= SAME_OBJECT).sum())
        elif len(firm) > self._peers:
            self._disowned += 1
        return firm[0] if self._disowned >= DISOWNING_CHECKS else None

    def _choose(self, proposals: list[Detection]) -> Box | None:
        """The most confident of those seen in enough frames, as one frame may be mistaken."""
        firm = [each.confident is not False for each in proposals]
        candidates = self._linker.update(boxes.stack(each.box for each in proposals), firm)
        ready = []
        for each, candidate, is_firm in zip(proposals, candidates, firm, strict=True):
            if candidate is not None:
                candidate.confidence *= SCORE_FADING ** (self._frames - candidate.last_frame)
                candidate.confidence += each.score
                candidate.sightings += 1.0 if is_firm else 0.5
                candidate.last_frame = self._frames
                enough = candidate.sightings >= self.settings.confirm_frames
                if enough and not self._is_distractor(candidate, each.box):
                    ready.append((candidate.confidence, each.box))
        self._frames += 1
        return max(ready, key=lambda each: each[0])[1] if ready else None

    def _sighting(self) -> Detection:
        assert self._tracker is not None
        return Detection(self._tracker.box, self._tracker.score, self._label, confident=True)

    def _proposals(self, image: Image) -> list[Detection]:
        """Objects of the followed kind, best first."""
        if self.detector is None:
            return []
        if callable(self.detector):
            found = checked(self.detector(image))
        else:
            found = self.detector.detect(image, weak=True)
        kept = [each for each in found if each.label == self._label]
        return sorted(kept, key=lambda each: -each.score)

    def _is_distractor(self, candidate: _Candidate, box: Box) -> bool:
        """Whether it was already elsewhere in view when the followed object was lost."""
        if self._tracker is None or self._tracker.lost_frames > LOYAL_FRAMES:
            return False
        overlap = boxes.iou(np.array([box]), np.array([self._tracker.box]))
        return candidate.first_frame <= MAX_MISSES and overlap.item() < SAME_OBJECT
