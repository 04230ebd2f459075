"""Training the crop verifier: on views of the examples, and on what the votes get wrong."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import inv

from ism_tracker.detection.box_regression import box_deltas
from ism_tracker.detection.deep_voter import CropVerifier
from ism_tracker.detection.voting_network import NATIVE_SIZE, VotingNetwork, gather_votes
from ism_tracker.features.crop_encoder import (
    COLOUR,
    LAYOUT,
    OUTLINE,
    SEMANTIC,
    CropEncoder,
    square_crop,
)
from ism_tracker.training.composition import IGNORED, ComposedScene, Composer, recoloured, relit
from ism_tracker.training.cutouts import Cutout
from ism_tracker.training.solvers import principal_axes, ridge
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image, greyed

_FOR_AXES, _FOR_BOXES = 1200, 1200
_CHUNK = 64
_VISIBLE_CHANGE = 20


@dataclass(frozen=True)
class VerifierParameters:
    """The weights and penalties were compared on the validation pictures of six robot sets."""

    semantic: float = 0.35
    """The weight of this part's squared distance in the kernel, and then of the others'."""
    layout: float = 0.77
    outline: float = 0.007
    colour: float = 0.4
    dimensions: int = 384
    penalty: float = 0.3
    clean_penalty: float = 0.1
    """A clean view is fitted more closely, and a pasted one, which may be mostly hidden, less."""
    pasted_penalty: float = 2.5
    ious: tuple[float, float] = (0.35, 0.65)
    """Between which a crop's target rises from 0 to 1."""
    floor_quantile: float = 0.98
    floor_weight: float = 0.8
    """Of the negatives' leave-one-out answers. Small, blurred objects have many lookalikes."""
    wrong_iou: float = 0.45
    jitter: float = 0.04
    """Of a box's sides, as a fraction of its own; then that of a badly placed box."""
    misplacement: float = 0.14
    box_penalty: float = 0.7
    box_outline: float = 0.1
    """The weight of HOG beside the layout, in the box regression."""


VERIFIER = VerifierParameters()


@dataclass(frozen=True, eq=False)
class Sample:
    """A square crop to learn from.

    Attributes:
        crop: its pixels.
        label: the index of the object that it overlaps most, or -1.
        iou: with that object.
        move: (4,) what would take its box to that object's.
        penalty: the larger, the less closely it is fitted.
        example: the index of the example whose view it is, or -1.
    """

    crop: Image
    label: int = -1
    iou: float = 0.0
    move: Array | None = None
    penalty: float = VERIFIER.penalty
    example: int = -1

    @classmethod
    def of(cls, image: Image, box: Array, truth: Array, label: int, penalty: float) -> "Sample":
        """A (4,) box near the (4,) true one."""
        iou, move = (
            geometry.iou(box[None], truth[None]).item(),
            box_deltas(box[None], truth[None]),
        )
        return cls(square_crop(image, box), label, iou, move[0], penalty)


def _jittered(box: Array, amount: float, random: np.random.Generator) -> Array:
    errors = random.normal(0, amount, 4).clip(-0.35, 0.35)
    return box + errors * np.tile(geometry.extents(box), 2)


def example_views(
    composer: Composer, cutouts: dict[int, Cutout], count: int, random: np.random.Generator
) -> Iterator[Sample]:
    """Each example, by its index, as it is; then `count` in other poses, lights and distances."""
    groups: dict[int, list[int]] = {}
    for index, cutout in cutouts.items():
        groups.setdefault(cutout.label, []).append(index)
        box = np.array(cutout.picture.instances[0].box)
        sample = Sample.of(cutout.picture.image, box, box, cutout.label, VERIFIER.clean_penalty)
        yield replace(sample, example=index)
    turns = [itertools.cycle(random.permutation(own).tolist()) for own in groups.values()]
    for turn in itertools.islice(itertools.cycle(turns), count):
        cutout, clean = cutouts[next(turn)], random.random() < 0.5
        stored = geometry.sizes(np.array(cutout.picture.instances[0].box))
        zoom = 1 if clean else min(np.exp(random.normal(-0.1, 0.5)) * cutout.size / stored, 1)
        image, box = composer.view(cutout, zoom, random)
        image = relit(image, random, 0.5 if clean else 1)
        penalty = VERIFIER.clean_penalty if clean else VERIFIER.penalty
        yield Sample.of(image, _jittered(box, VERIFIER.jitter, random), box, cutout.label, penalty)


def recoloured_views(views: Iterable[Sample], random: np.random.Generator) -> Iterator[Sample]:
    """Copies in other colours, as negatives. A colourless object has none."""
    for view in views:
        crop = recoloured(view.crop, random)
        if np.quantile(np.abs(crop.astype(int) - view.crop), 0.9) > _VISIBLE_CHANGE:
            yield Sample(crop, penalty=VERIFIER.clean_penalty)


def pasted_views(
    scenes: Sequence[ComposedScene], labels: int, count: int, random: np.random.Generator
) -> Iterator[Sample]:
    """Objects of composed scenes. Some boxes are badly placed, which teaches how to move one."""
    objects = [
        (scene.image, box, label)
        for scene in scenes
        for box, label in zip(scene.boxes, scene.labels.tolist(), strict=True)
        if 0 <= label < labels
    ]
    for index in random.permutation(len(objects))[:count].tolist():
        image, box, label = objects[index]
        error = VERIFIER.jitter if random.random() < 0.4 else VERIFIER.misplacement
        yield Sample.of(image, _jittered(box, error, random), box, label, VERIFIER.pasted_penalty)


def hard_negatives(
    proposer: VotingNetwork, scenes: Iterable[ComposedScene], labels: int, count: int
) -> list[tuple[int, Array, Sample]]:
    """The strongest wrong candidates of some scenes, each with its scene's index and its box."""
    found = []
    for index, scene in enumerate(scenes):
        candidates = gather_votes(list(proposer.vote_maps(scene.image, NATIVE_SIZE)), 40)
        taught, ignored = (scene.labels >= 0) & (scene.labels < labels), scene.labels == IGNORED
        overlaps = geometry.iou(candidates.boxes, scene.boxes) * taught
        doubt = geometry.covered(candidates.boxes, scene.boxes[ignored]).max(axis=1, initial=0)
        wrong = (overlaps.max(axis=1, initial=0) < VERIFIER.wrong_iou) & (doubt < 0.5)
        for rank, own in enumerate(np.flatnonzero(wrong).tolist()):
            # A scene's lesser mistakes give way to other scenes' worst.
            found.append(
                (
                    0.01 * rank - candidates.strengths[own],
                    index,
                    scene,
                    candidates.boxes[own],
                    overlaps[own],
                )
            )
    mined = []
    for _, index, scene, box, overlaps in sorted(found, key=lambda each: each[0])[:count]:
        sample = Sample(square_crop(scene.image, box))
        if overlaps.any():
            near = overlaps.argmax()
            sample = Sample.of(
                scene.image, box, scene.boxes[near], scene.labels[near], VERIFIER.penalty
            )
        mined.append((index, box, sample))
    return mined


class VerifierTrainer:
    """Keeps the descriptions of all samples so far, and not their pixels."""

    def __init__(self, encoder: CropEncoder, labels: int, grey: bool, colour: float) -> None:
        """`colour` multiplies the weight of chroma."""
        self._encoder, self._labels, self._grey, self._colour = encoder, labels, grey, colour
        self._samples: list[Sample] = []
        self._descriptions: list[Array] = []

    def describe(self, crops: Sequence[Image]) -> Array:
        """(n, length), as the model will see the crops."""
        return self._encoder.describe([greyed(crop) if self._grey else crop for crop in crops])

    def add(self, samples: Iterable[Sample], descriptions: Array | None = None) -> None:
        """More to train on, with their descriptions if those are known."""
        samples = iter(samples)
        size = _CHUNK if descriptions is None else len(descriptions)
        while chunk := list(itertools.islice(samples, size)):
            crops = [each.crop for each in chunk]
            self._descriptions.append(
                self.describe(crops) if descriptions is None else descriptions
            )
            self._samples += [replace(each, crop=np.empty(0)) for each in chunk]

    def train(self) -> CropVerifier:
        """From all samples so far."""
        descriptions = np.concatenate(self._descriptions)
        self._descriptions = [descriptions]
        mean, gains = descriptions.mean(axis=0), np.empty(descriptions.shape[1], np.float32)
        gains[SEMANTIC], gains[LAYOUT] = VERIFIER.semantic, VERIFIER.layout
        gains[OUTLINE], gains[COLOUR] = VERIFIER.outline, VERIFIER.colour * self._colour
        gains = np.sqrt(gains)
        scaled = (descriptions - mean) * gains
        sample = scaled[:: 1 + len(scaled) // _FOR_AXES]
        axes = principal_axes(sample, min(VERIFIER.dimensions, len(sample)))
        axes = axes[:, np.argsort(-(sample @ axes).var(axis=0))].astype(np.float16)
        support = (scaled @ axes.astype(np.float32)).astype(np.float16)
        norms = np.einsum("ij,ij->i", scaled, scaled)
        unsolved = np.empty(0)
        moves = self._box_regression(descriptions)
        verifier = CropVerifier(mean, gains, axes, support, norms, unsolved, unsolved, moves)
        gram = verifier.kernel(support.astype(np.float32), norms)
        np.fill_diagonal(gram, [1 + each.penalty for each in self._samples])
        inverse, targets = inv(gram, overwrite_a=True), self._targets().astype(np.float32)
        coefficients = inverse @ targets
        left_out = targets - coefficients / inverse.diagonal()[:, None]
        negatives = left_out[[each.iou < 0.1 for each in self._samples]]
        floors = VERIFIER.floor_weight * np.quantile(negatives, VERIFIER.floor_quantile, axis=0)
        return replace(verifier, coefficients=coefficients, floors=floors.clip(0))

    def _targets(self) -> Array:
        labels, ious = np.array([(each.label, each.iou) for each in self._samples]).T
        targets = np.asarray(np.interp(ious, VERIFIER.ious, (0, 1)))
        return (labels[:, None] == np.arange(self._labels)) * targets[:, None]

    def _box_regression(self, descriptions: Array) -> Array:
        """(length + 1, 4) by ridge regression, as in R-CNN (Girshick et al., 2014)."""
        near = [index for index, each in enumerate(self._samples) if each.iou > 0.3]
        near = near[:: 1 + len(near) // _FOR_BOXES]
        mean = descriptions[near].mean(axis=0)
        gains = np.ones(len(mean), np.float32)
        gains[SEMANTIC], gains[OUTLINE.start :] = 0, VERIFIER.box_outline
        features = (descriptions[near] - mean) * gains
        gram = features @ features.T
        moves = np.array([self._samples[index].move for index in near]).clip(-0.7, 0.7)
        penalty = VERIFIER.box_penalty * float(gram.diagonal().mean()) + 1e-6
        weights = gains[:, None] * (features.T @ ridge(gram, moves, penalty))
        return np.vstack([weights, -mean @ weights])
