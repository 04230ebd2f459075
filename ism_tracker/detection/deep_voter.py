"""The `deep` front end: a network's votes propose boxes, and each is verified at one size."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from ism_tracker.detection.box_regression import apply_deltas
from ism_tracker.detection.crop_memory import CropMemory
from ism_tracker.detection.hypotheses import Hypotheses, Turning, Voter
from ism_tracker.detection.nms import conflicts_of, nms
from ism_tracker.detection.voting_network import (
    NATIVE_SIZE,
    Candidates,
    VotingNetwork,
    gather_votes,
)
from ism_tracker.features.crop_encoder import CropEncoder, square_crop
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image, greyed

_MAX_MOVE = 0.4
_MAX_PIXELS = 2200 * 1100
_FRAME_PIXELS = 640 * 480
_EMBEDDED = 128
_WITHIN, _LARGER = 0.8, 1.3


@dataclass(frozen=True)
class ScoringParameters:
    """Each was compared at a few values on the validation pictures of six robot sets, and on
    training pictures of the raccoons.
    """

    likely: float = 0.27
    """Candidates this strong are all verified. A crop costs a fifth of the whole pass."""
    likely_when_coarser: float = 0.65
    """That is multiplied by this for each coarser pass, since those have far fewer candidates."""
    always: int = 4
    """So are this many of the strongest in a 640x480 frame, however weak."""
    vote_power: float = 0.7
    label_power: float = 0.5
    softness: float = 0.03
    """Of the floor under the verifier's answer, so that rejected boxes keep their order."""
    whole: float = 0.4
    """A box that scores this fraction of one within it is the object, and the other its part."""


SCORING = ScoringParameters()


@dataclass(frozen=True, eq=False)
class CropVerifier:
    """Kernel ridge regression to each label's IoU, and linear regression to a better box.

    The kernel is an RBF. What lies off the principal axes counts as unlike all that was taught,
    so a strange thing scores 0.

    Attributes:
        mean, gains: (length,) which centre a description and balance its parts.
        axes: (length, dimensions) float16.
        support: (n, dimensions) float16 projected samples.
        norms: (n,) their squared lengths before projection.
        coefficients: (n, labels).
        floors: (labels,) what a hard negative that it was not taught may get.
        moves: (length + 1, 4) box regression; the last row is its intercept.
    """

    mean: Array
    gains: Array
    axes: Array
    support: Array
    norms: Array
    coefficients: Array
    floors: Array
    moves: Array

    @cached_property
    def _as_float(self) -> tuple[Array, Array]:
        return self.axes.astype(np.float32), self.support.astype(np.float32)

    def projected(self, descriptions: Array) -> tuple[Array, Array]:
        """(n, dimensions) points, and their (n,) squared lengths before projection."""
        scaled = (descriptions - self.mean) * self.gains
        return scaled @ self._as_float[0], np.einsum("ij,ij->i", scaled, scaled)

    def kernel(self, points: Array, norms: Array) -> Array:
        """(n, support) float32."""
        return cv2.exp(2 * points @ self._as_float[1].T - norms[:, None] - self.norms)

    def answers(self, points: Array, norms: Array) -> Array:
        """(n, labels): near 1 for a view that it was taught, and below 0 for other things."""
        return self.kernel(points, norms) @ self.coefficients - self.floors

    def deltas(self, descriptions: Array) -> Array:
        """(n, 4) towards better boxes."""
        return np.clip(descriptions @ self.moves[:-1] + self.moves[-1], -_MAX_MOVE, _MAX_MOVE)


@dataclass(frozen=True, eq=False)
class DeepVoter(Voter):
    """Its margin is the log of the product of the votes' strength and the verifier's answer.

    `grey` says that it was taught without colour, so that it must not be shown any.
    """

    proposer: VotingNetwork
    encoder: CropEncoder
    verifier: CropVerifier
    grey: bool

    @property
    def features(self) -> str:
        return "deep"

    @property
    def entry_count(self) -> int:
        return len(self.proposer.entry_votes)

    @cached_property
    def fingerprint(self) -> int:
        return zlib.crc32(self.proposer.entry_votes.tobytes())

    @property
    def crop_features(self) -> CropEncoder:
        return self.encoder

    @property
    def max_search_area(self) -> float:
        return _MAX_PIXELS / NATIVE_SIZE**2

    @property
    def turning(self) -> Turning:
        """It was taught on tilted objects, so quarter turns are enough."""
        rough = _RoughVoter(self.proposer, self.encoder, self.verifier, self.grey)
        return Turning(rough, turns=4, closer_size=0.5)

    def in_video(self, memory: CropMemory) -> Voter:
        return _RememberingVoter(self.proposer, self.encoder, self.verifier, self.grey, memory)

    def hypotheses(self, image: Image, min_size: float, limit: int) -> Hypotheses:
        image = greyed(image) if self.grey else image
        maps = list(self.proposer.vote_maps(image, min_size))
        frames = image[..., 0].size * (NATIVE_SIZE / min_size) ** 2 / _FRAME_PIXELS
        floors = SCORING.likely * SCORING.likely_when_coarser ** np.arange(len(maps))
        found = gather_votes(maps, 2 * limit - 1, SCORING.always * max(frames, 1) ** 0.5, floors)
        if not len(found.boxes):
            return Hypotheses.none()
        chosen, verdicts = self._judge(image, found)
        if not len(chosen):
            return Hypotheses.none()
        boxes, passes = found.boxes[chosen], found.passes[chosen]
        _, moves, answers, embeddings = np.split(verdicts, [1, 5, 5 + found.labels.shape[1]], 1)
        softened = np.logaddexp(0, answers.astype(float) / SCORING.softness)
        scores = SCORING.softness * softened + 1e-12
        scores *= found.strengths[chosen, None] ** SCORING.vote_power
        scores *= found.labels[chosen] ** SCORING.label_power
        refined, labels = apply_deltas(boxes, moves), scores.argmax(axis=1)
        return Hypotheses(
            refined,
            labels,
            np.log(wholes_first(refined, labels, scores.max(axis=1))),
            lambda index: self.proposer.parts(maps[passes[index]], boxes[index]),
            embeddings / (np.linalg.norm(embeddings, axis=1, keepdims=True) + 1e-6),
        )

    def verify(self, crops: Sequence[Image]) -> Array:
        """A row for each: its best answer, 4 box deltas, each label's answer, and an embedding."""
        descriptions = self.encoder.describe(crops)
        points, norms = self.verifier.projected(descriptions)
        answers = self.verifier.answers(points, norms)
        parts = answers.max(axis=1), self.verifier.deltas(descriptions), answers
        return np.column_stack([*parts, points[:, :_EMBEDDED]]).astype(np.float32)

    def _verify_boxes(self, image: Image, boxes: Array) -> Array:
        return self.verify([square_crop(image, box) for box in boxes])

    def _judge(self, image: Image, found: Candidates) -> tuple[Array, Array]:
        """The indices of the candidates that get a verdict, and the verdicts."""
        return np.arange(len(found.boxes)), self._verify_boxes(image, found.boxes)


class _RoughVoter(DeepVoter):
    """Verifies only the strongest candidate of each place, and at most one that is unlikely."""

    def _judge(self, image: Image, found: Candidates) -> tuple[Array, Array]:
        kept = nms(conflicts_of(found.boxes, np.zeros(len(found.boxes))), found.strengths)
        likely = (found.strengths[kept] > SCORING.likely).sum()
        chosen = kept[: max(likely, 1)]
        return chosen, self._verify_boxes(image, found.boxes[chosen])


@dataclass(frozen=True, eq=False)
class _RememberingVoter(DeepVoter):
    memory: CropMemory

    def _judge(self, image: Image, found: Candidates) -> tuple[Array, Array]:
        verify = partial(self._verify_boxes, image)
        known = self.memory.verdicts(image, found.boxes, found.strengths, verify)
        return np.array(list(known), int), np.array(list(known.values()))


def wholes_first(boxes: Array, labels: Array, scores: Array) -> Array:
    """The scores, with each whole object's raised past those of its parts, such as its face."""
    areas = geometry.areas(boxes)
    is_part = (geometry.covered(boxes, boxes) > _WITHIN) & (_LARGER * areas[:, None] < areas)
    is_part &= (labels[:, None] == labels) & (scores > SCORING.whole * scores[:, None])
    return np.maximum(scores, 1.01 * (is_part * scores[:, None]).max(axis=0))
