"""Following one object, chosen by its box or by its label."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from ism_tracker.following.choice import PATIENCE, Candidate, Choice
from ism_tracker.following.long_term import Pursuit
from ism_tracker.settings.declaration import unknown_name
from ism_tracker.settings.follower import FollowerSettings
from ism_tracker.types import boxes
from ism_tracker.types.arrays import Image, as_bgr
from ism_tracker.types.boxes import Box
from ism_tracker.types.detections import Detection
from ism_tracker.types.errors import InputError

LOYAL_FRAMES = 90
"""How long a lost object is waited for before another of its kind, seen all along, is taken."""


class _Detector(Protocol):
    @property
    def model(self) -> Any: ...

    def detect(self, image: Image, /, *, weak: bool) -> list[Detection]: ...


Proposer = _Detector | Callable[[Image], Sequence[Detection]]


class Follower:
    """Follows one object, says when it is lost, and finds it again.

    Args:
        detector: a `Detector`, or any function from a BGR image to detections. It chooses the
            object by `label`, and helps to find a lost one. It does not run while all is well.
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
        if self._pursuit is None:
            return "idle" if self._wanted is None else "searching"
        return "lost" if self._pursuit.lost_frames else "found"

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

        The score is how well it matches, as a share of how well it usually does.
        """
        image = as_bgr(image)
        proposals = cache(partial(self._proposals, image))
        if self._pursuit is not None:
            self._pursuit.settings = self.settings
            if self._pursuit.update(image, lambda: [each.box for each in proposals()]):
                self._choice = Choice()
                return self._sighting()
        if self._any_of_kind:
            for candidate in self._choice.update(proposals(), self.settings.confirm_frames):
                if not self._is_bystander(candidate):
                    self._begin(image, candidate.detection.box, self._label)
                    return self._sighting()
        return None

    def reset(self) -> None:
        """Forget the object. A follower that was given a label looks for it anew."""
        self._pursuit: Pursuit | None = None
        self._choice = Choice()
        self._label = self._wanted or ""
        self._any_of_kind = self._wanted is not None

    def _begin(self, image: Image, box: Box, label: str) -> None:
        self._pursuit = Pursuit(image, box, self.settings)
        self._label, self._choice = label, Choice()

    def _sighting(self) -> Detection:
        assert self._pursuit is not None
        return Detection(self._pursuit.box, self._pursuit.score, self._label, confident=True)

    def _proposals(self, image: Image) -> list[Detection]:
        """Objects of the followed kind, best first."""
        if self.detector is None:
            return []
        if callable(self.detector):
            found = self.detector(image)
        else:
            found = self.detector.detect(image, weak=True)
        kept = [each for each in found if each.label == self._label]
        return sorted(kept, key=lambda each: -each.score)

    def _is_bystander(self, candidate: Candidate) -> bool:
        """Whether it was already elsewhere in view when the followed object was lost."""
        if self._pursuit is None or self._pursuit.lost_frames > LOYAL_FRAMES:
            return False
        overlap = boxes.iou(np.array([candidate.detection.box]), np.array([self._pursuit.box]))
        return candidate.first_frame <= PATIENCE and overlap.item() < 0.3
