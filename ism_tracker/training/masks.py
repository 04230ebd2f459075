"""Learning masks from the parts that a trained voter finds on the examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.detection.hypotheses import Hypotheses, Parts, Voter
from ism_tracker.masks.bottom_up import SIDE, Cues, RefinementStage, coarse, framed
from ism_tracker.masks.segmenter import Segmenter
from ism_tracker.masks.top_down import GRID, FigureVotes, PlacedParts
from ism_tracker.training.augment import FOR_MASKS
from ism_tracker.training.augmented_set import AugmentedSet
from ism_tracker.training.dataset import silhouette
from ism_tracker.training.solvers import principal_axes, ridge
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

_CONTEXT, _SHIFT, _SMALLEST = 0.3, 0.2, (0.8, 1.0)
_CANDIDATES, _FOUND = 4, 0.55


@dataclass(frozen=True)
class SegmenterTraining:
    """The sizes and penalties of a segmenter.

    Set by hand, on pictures held out of the training splits; none was searched for.
    `benchmarks.masks` measures the result.
    """

    min_views: int = 30
    """Of one label's examples."""
    max_views: int = 240
    poses: int = 32
    pose_penalty: float = 0.5
    stamp_penalty: float = 10.0
    stages: int = 4
    units: int = 24


SEGMENTER = SegmenterTraining()


_BATCH, _RATE, _DECAY = 512, 0.04, 1e-4


def train_stage(cues: Array, truth: Array, steps: int) -> RefinementStage:
    """Fit to (n, cues) float32, whose last is 1, and (n,) fractions of figure.

    Adam on the cross-entropy. scikit-learn's network takes no shares, and ten times as long.
    """
    random = np.random.default_rng(0)
    mean, spread = cues.mean(axis=0), cues.std(axis=0) + 1e-3
    mean[-1], spread[-1] = 0, 1
    cues, count = (cues - mean) / spread, cues.shape[1]
    weights = np.zeros((SEGMENTER.units + 1) * count + SEGMENTER.units, np.float32)
    hidden, output, direct = np.split(
        weights, [SEGMENTER.units * count, SEGMENTER.units * count + SEGMENTER.units]
    )
    hidden[:], output[:] = (
        random.normal(0, 0.3, len(hidden)),
        random.normal(0, 0.1, SEGMENTER.units),
    )
    network = RefinementStage(hidden.reshape(SEGMENTER.units, count), output, direct)
    momentum, energy = np.zeros_like(weights), np.zeros_like(weights)
    for step, chosen in enumerate(random.integers(len(cues), size=(steps, _BATCH)), 1):
        batch = cues.take(chosen, axis=0)
        units = network.units(batch.T)
        errors = (network.probabilities(batch.T, units) - truth[chosen]) / _BATCH
        blame = (units > 0) * np.outer(output, errors)
        gradient = np.concatenate([(blame @ batch).ravel(), units @ errors, errors @ batch])
        gradient += _DECAY * weights
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient**2 - energy)
        rate = _RATE * (1 - step / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        weights -= rate * momentum / (np.sqrt(energy) + 1e-8)
    # The same network, for cues as they come.
    hidden, direct = network.hidden / spread, direct / spread
    hidden[:, -1] -= hidden @ mean
    direct[-1] -= direct @ mean
    return RefinementStage(hidden, output.copy(), direct)


_FOLDS, _PIXELS, _STEPS_FOR_A_VIEW = 4, 600, 7


@dataclass(frozen=True, eq=False)
class _MaskSample:
    """One hypothesis on an example: its parts, its (SIDE, SIDE) pixels and its true figure."""

    example: int
    placed: PlacedParts
    crop: Image
    figure: Array


def train_segmenters(
    augmented: AugmentedSet, voter: Voter, views: float
) -> tuple[Segmenter | None, ...]:
    """One for each label that has masks, else None, from about `views` views of each example."""
    masked = np.array([example.instance.mask is not None for example in augmented.examples])
    frames = (
        _frames(
            augmented, voter, views, np.flatnonzero(masked & (augmented.example_labels == label))
        )
        for label in range(len(augmented.labels))
    )
    return tuple(_learn(each) if each else None for each in frames)


def _frames(
    augmented: AugmentedSet, voter: Voter, views: float, examples: Array
) -> list[_MaskSample]:
    random = np.random.default_rng(0)
    count = (
        min(max(int(views * len(examples)), SEGMENTER.min_views), SEGMENTER.max_views)
        if len(examples)
        else 0
    )
    augmenter, frames = augmented.augmenter(FOR_MASKS), []
    for index in np.resize(random.permutation(examples), count).tolist():
        example = augmented.examples[index]
        box = np.array(example.instance.box)
        size = float(geometry.sizes(box))
        width, height = np.ceil(geometry.extents(box) + 2 * _CONTEXT * size).astype(int).tolist()
        (image,), (box,), (warp,) = augmenter.draw(
            example, 1, size, _SHIFT * size, (width, height), random
        )
        # A random smallest size shows the example at a random phase of the voter's pyramid.
        box, parts = _best_on(
            box, voter.hypotheses(image, size * random.uniform(*_SMALLEST), _CANDIDATES)
        )
        figure = cv2.warpAffine(silhouette(example), warp, (width, height))
        placed = PlacedParts.of(parts, box, voter.entry_count)
        frames.append(_MaskSample(index, placed, framed(image, box), framed(figure, box)))
    return frames


def _best_on(box: Array, found: Hypotheses) -> tuple[Array, Parts]:
    """The box and parts of the best hypothesis on an object, or its own (4,) box and none."""
    near = np.flatnonzero(geometry.iou(box[None], found.boxes)[0] > _FOUND)
    if not len(near):
        return box, Parts(np.empty(0, int), np.empty((0, 2)), np.empty(0), np.empty(0))
    best = int(near[found.margins[near].argmax()])
    return found.boxes[best], found.parts(best)


def _learn(frames: Sequence[_MaskSample]) -> Segmenter:
    # The rounds must learn how far to trust votes and silhouettes on an object that is new to them.
    examples = np.unique([frame.example for frame in frames], return_inverse=True)[1]
    folds = (examples if examples.any() else np.arange(len(frames))) % _FOLDS
    fitted = frames[: max(2 * len(frames) // 3, SEGMENTER.min_views)]
    silhouettes = np.array([coarse(frame.figure) for frame in frames])
    votes, held_out = _learn_votes(frames, silhouettes, folds, len(fitted))
    others = [silhouettes[folds != fold] for fold in range(_FOLDS)]
    cues = [Cues(frame.crop, maps) for frame, maps in zip(fitted, held_out, strict=False)]
    figures = [each.first_guess for each in cues]
    pixels = np.random.default_rng(0).integers(SIDE**2, size=(len(fitted), _PIXELS))
    truth = np.concatenate(
        [each.figure.ravel()[own] for each, own in zip(fitted, pixels, strict=True)]
    )
    stages = []
    for _ in range(SEGMENTER.stages):
        given = [
            each.given(figure, others[fold])
            for each, figure, fold in zip(cues, figures, folds, strict=False)
        ]
        sample = np.vstack([each.T[own] for each, own in zip(given, pixels, strict=True)])
        stages.append(train_stage(sample, truth, _STEPS_FOR_A_VIEW * len(fitted)))
        figures = [stages[-1].figure(each) for each in given]
    return Segmenter(votes, silhouettes, tuple(stages))


def _learn_votes(
    frames: Sequence[_MaskSample], figures: Array, folds: Array, wanted_maps: int
) -> tuple[FigureVotes, Array]:
    """Ridge regressions to (n, GRID^2) figures, and the first frames' maps without their folds."""
    usual, poses = figures.mean(axis=0), principal_axes(figures, SEGMENTER.poses)
    targets = (figures - usual) @ poses
    tallies = np.array([frame.placed.tally() for frame in frames])
    mean = tallies.mean(axis=0)
    tallies -= mean
    gram = tallies @ tallies.T
    penalty = SEGMENTER.pose_penalty * float(gram.diagonal().mean()) + 1e-4
    maps = np.zeros((len(frames), 2, GRID, GRID), np.float32)
    for fold in np.unique(folds):
        held, used = folds == fold, folds != fold
        base = figures[used].mean(axis=0)
        solution = ridge(gram[used][:, used], (figures[used] - base) @ poses, penalty)
        maps[held, 0] = (base + gram[held][:, used] @ solution @ poses.T).reshape(-1, GRID, GRID)
    pose_votes = tallies.T @ ridge(gram, targets, penalty)
    usual = usual - mean @ pose_votes @ poses.T

    residuals = figures.reshape(-1, GRID, GRID) - maps[:, 0]
    grams, products = [], []
    for fold in np.unique(folds):
        held = np.flatnonzero(folds == fold).tolist()
        activations = np.vstack([frames[each].placed.activations for each in held])
        wanted = np.vstack([frames[each].placed.surroundings(residuals[each]) for each in held])
        grams.append(activations.T @ activations)
        products.append(activations.T @ wanted)
    gram, product = np.sum(grams, axis=0), np.sum(products, axis=0)
    for fold, own_gram, own_product in zip(np.unique(folds), grams, products, strict=True):
        stamps = ridge(gram - own_gram, product - own_product, SEGMENTER.stamp_penalty)
        for index in np.flatnonzero(folds[:wanted_maps] == fold).tolist():
            maps[index, 1] = frames[index].placed.spread(frames[index].placed.activations @ stamps)
    shape = (GRID, GRID)
    votes = FigureVotes(
        usual.reshape(shape),
        poses.T.reshape(-1, *shape),
        pose_votes,
        ridge(gram, product, SEGMENTER.stamp_penalty),
    )
    return votes, maps
