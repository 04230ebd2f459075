"""What is known of one object's look, and the verdicts that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass

from ism_tracker.baselines.ivt.subspace import Subspace
from ism_tracker.following import poses
from ism_tracker.following.correlation import Correlation
from ism_tracker.following.hindsight import Hindsight
from ism_tracker.following.method import Match, Method
from ism_tracker.following.redetect import SWEEP_CELLS, sweep
from ism_tracker.following.window import Window, object_cells
from ism_tracker.types.arrays import Array, Image

METHODS: dict[str, Callable[[Image, Array], Method]] = {
    "correlation": Correlation,
    "subspace": Subspace,
}

FIRST_USUAL = 0.7
"""No later frame matches as the first matches itself; this share of that is expected at first."""
USUAL_RATE = 0.02
SURE = 0.9
"""A share above which hindsight is not asked."""
HOPELESS = 0.25
SUSPECT = 0.05
DISTRUST, STEADY_DISTRUST = 1.5, 0.5
"""Share lost for each unit of suspicion: in general, and while the match stays where it was."""
STEADY = 0.15
"""A half-covered object that moves less than this, in its own sizes, is likely itself."""


@dataclass(frozen=True)
class Verdict:
    """A match, judged.

    Attributes:
        share: its strength as a share of the usual strength, less if it is distrusted.
        suspect: whether it holds something that used to be beside the object.
    """

    match: Match
    share: float
    suspect: bool = False


class Appearance:
    """A way to follow, with how well it usually matches and what lay around the object."""

    def __init__(self, method: str, image: Image, pose: Array) -> None:
        self._method = METHODS[method](image, pose)
        self._extent = object_cells(pose)
        first = self._method.locate(image, pose)
        self._usual = FIRST_USUAL * first.strength
        self._hindsight = Hindsight(self._extent)
        self._hindsight.remember(first)
        self._learned = 0
        self._sweeps = 0

    def advance(self, image: Image, pose: Array) -> Verdict:
        """Find the object, which had this pose in the frame before."""
        match = self._method.advance(image, pose)
        return self._judge(match, steady=poses.distance(pose, match.pose) < STEADY)

    def locate(self, image: Image, pose: Array) -> Verdict:
        """Search closely about any pose."""
        return self._judge(self._method.locate(image, pose), steady=False)

    def search(self, image: Image, last: Array) -> Verdict:
        """Search the next part of the image, in a sweep that starts from the last pose."""
        region = sweep(last, image.shape[1], image.shape[0], self._sweeps)
        self._sweeps += 1
        rough = self._method.scan(Window(image, region, self._extent, SWEEP_CELLS))
        return self.locate(image, rough)

    def learn(self, match: Match) -> Array:
        """Take a match as the object, and return its refined pose."""
        self._hindsight.remember(match)
        self._learned += 1
        self._usual += max(USUAL_RATE, 1 / (self._learned + 1)) * (match.strength - self._usual)
        self._sweeps = 0
        return match.learn()

    def outline(self, pose: Array) -> Array:
        """See `Method`."""
        return self._method.outline(pose)

    def _judge(self, match: Match, steady: bool) -> Verdict:
        share = match.strength / max(self._usual, 1e-6)
        if not HOPELESS <= share < SURE:
            return Verdict(match, share)
        suspicion = self._hindsight.suspicion(match)
        trust = 1 - (STEADY_DISTRUST if steady else DISTRUST) * suspicion
        return Verdict(match, share * trust, suspicion > SUSPECT)
