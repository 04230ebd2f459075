"""Learning masks from the parts that a trained voter finds on the examples."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.detection.hypotheses import Parts, Voter
from ism_tracker.masks.bottom_up import SIDE, Cues, Round, coarse, framed
from ism_tracker.masks.segmenter import Segmenter
from ism_tracker.masks.top_down import GRID, FigureVotes, PlacedParts
from ism_tracker.training.augment import blend_into, random_part
from ism_tracker.training.augmented_set import Material
from ism_tracker.training.dataset import Example
from ism_tracker.training.solvers import principal_axes, ridge
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

_CONTEXT, _SMALLEST, _TURN = 0.3, (0.8, 1.0), 2.0
_CANDIDATES, _FOUND = 4, 0.55


@dataclass(frozen=True, eq=False)
class Sighting:
    """One view of an example, with the voter's best hypothesis for it.

    Attributes:
        image: the view.
        figure: (height, width) float32 share of each pixel that the object's mask or box covers.
        box: (4,) of the hypothesis, or of the object if the voter missed it.
        parts: of the hypothesis; none if the voter missed it.
    """

    image: Image
    figure: Array
    box: Array
    parts: Parts


def silhouette(example: Example) -> Array:
    """(height, width) float32 over the example's picture: 1 on its mask, or else in its box."""
    figure, instance = np.zeros(example.picture.image.shape[:2], np.float32), example.instance
    geometry.cut_out(figure, instance.box)[:] = 1 if instance.mask is None else instance.mask
    return figure


def sight(
    example: Example,
    voter: Voter,
    backdrops: Sequence[Image],
    flipped: bool,
    random: np.random.Generator,
) -> Sighting:
    """Show the voter an example, slightly turned and at a random phase of its pyramid."""
    source, box = example.picture.image, np.array(example.instance.box)
    size = float(geometry.sizes(box))
    extent = np.ceil(geometry.extents(box) + 2 * _CONTEXT * size)
    linear = cv2.getRotationMatrix2D((0, 0), random.normal(0, _TURN), 1)[:, :2]
    linear[:, 0] *= -1 if flipped else 1
    centre = extent / 2 + random.uniform(-0.1, 0.1, 2) * size
    warp = np.column_stack([linear, centre - 0.5 - linear @ (geometry.centres(box) - 0.5)])
    shape = (int(extent[0]), int(extent[1]))
    if example.bare:
        backdrop = random_part(backdrops, shape, random)
        image = blend_into(backdrop, source, example.instance.mask, warp, size)
    else:
        image = cv2.warpAffine(source, warp, shape, borderMode=cv2.BORDER_REPLICATE)
    figure = cv2.warpAffine(silhouette(example), warp, shape)
    box = geometry.from_centres(centre, geometry.extents(box))
    found = voter.hypotheses(image, size * random.uniform(*_SMALLEST), _CANDIDATES)
    near = np.flatnonzero(geometry.iou(box[None], found.boxes)[0] > _FOUND)
    if not len(near):
        nothing = Parts(np.empty(0, int), np.empty((0, 2)), np.empty(0), np.empty(0))
        return Sighting(image, figure, box, nothing)
    best = int(near[found.margins[near].argmax()])
    return Sighting(image, figure, found.boxes[best], found.parts(best))


UNITS = 24
_BATCH, _RATE, _DECAY = 512, 0.04, 1e-4


def learn_round(cues: Array, truth: Array, steps: int) -> Round:
    """Fit to (n, cues) float32, whose last is 1, and (n,) shares of figure.

    Adam on the cross-entropy. scikit-learn's network takes no shares, and ten times as long.
    """
    random = np.random.default_rng(0)
    mean, spread = cues.mean(axis=0), cues.std(axis=0) + 1e-3
    mean[-1], spread[-1] = 0, 1
    cues, count = (cues - mean) / spread, cues.shape[1]
    weights = np.zeros((UNITS + 1) * count + UNITS, np.float32)
    hidden, output, direct = np.split(weights, [UNITS * count, UNITS * count + UNITS])
    hidden[:], output[:] = random.normal(0, 0.3, len(hidden)), random.normal(0, 0.1, UNITS)
    network = Round(hidden.reshape(UNITS, count), output, direct)
    momentum, energy = np.zeros_like(weights), np.zeros_like(weights)
    for step, chosen in enumerate(random.integers(len(cues), size=(steps, _BATCH)), 1):
        batch = cues.take(chosen, axis=0)
        units = network.units(batch.T)
        errors = (network.chances(batch.T, units) - truth[chosen]) / _BATCH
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
    return Round(hidden, output.copy(), direct)


FEWEST_VIEWS, MAX_VIEWS = 30, 240
"""Of one label's examples."""
POSES, POSE_PENALTY, STAMP_PENALTY = 32, 0.5, 10.0
ROUNDS = 4
_FOLDS, _PIXELS, _STEPS_FOR_A_VIEW = 4, 600, 7


@dataclass(frozen=True, eq=False)
class _Frame:
    """One hypothesis on an example: its parts, its (SIDE, SIDE) pixels and its true figure."""

    example: int
    placed: PlacedParts
    crop: Image
    figure: Array


def learn_segmenters(material: Material, voter: Voter) -> tuple[Segmenter | None, ...]:
    """One for each label; None for a label that was taught without masks."""
    masked = np.array([example.instance.mask is not None for example in material.examples])
    frames = (
        _frames(material, voter, np.flatnonzero(masked & (material.example_labels == label)))
        for label in range(len(material.labels))
    )
    return tuple(_learn(each) if each else None for each in frames)


def _frames(material: Material, voter: Voter, examples: Array) -> list[_Frame]:
    random = np.random.default_rng(0)
    # Edges is chosen for speed, and more views would double the time that it takes to teach.
    wanted = len(examples) // 2 if voter.features == "edges" else 2 * len(examples)
    count = min(max(wanted, FEWEST_VIEWS), MAX_VIEWS) if len(examples) else 0
    frames = []
    for turn, index in enumerate(np.resize(random.permutation(examples), count).tolist()):
        flipped = material.mirror and (turn // len(examples) + index) % 2 == 1
        seen = sight(material.examples[index], voter, material.backdrops, flipped, random)
        placed = PlacedParts.of(seen.parts, seen.box, voter.entry_count)
        crop, figure = framed(seen.image, seen.box), framed(seen.figure, seen.box)
        frames.append(_Frame(index, placed, crop, figure))
    return frames


def _learn(frames: Sequence[_Frame]) -> Segmenter:
    # The rounds must learn how far to trust votes and silhouettes on an object that is new to them.
    examples = np.unique([frame.example for frame in frames], return_inverse=True)[1]
    folds = (examples if examples.any() else np.arange(len(frames))) % _FOLDS
    fitted = frames[: max(2 * len(frames) // 3, FEWEST_VIEWS)]
    silhouettes = np.array([coarse(frame.figure) for frame in frames])
    votes, held_out = _learn_votes(frames, silhouettes, folds, len(fitted))
    others = [silhouettes[folds != fold] for fold in range(_FOLDS)]
    cues = [Cues(frame.crop, maps) for frame, maps in zip(fitted, held_out, strict=False)]
    figures = [each.first_guess for each in cues]
    pixels = np.random.default_rng(0).integers(SIDE**2, size=(len(fitted), _PIXELS))
    truth = np.concatenate(
        [each.figure.ravel()[own] for each, own in zip(fitted, pixels, strict=True)]
    )
    rounds = []
    for _ in range(ROUNDS):
        given = [
            each.given(figure, others[fold])
            for each, figure, fold in zip(cues, figures, folds, strict=False)
        ]
        sample = np.vstack([each.T[own] for each, own in zip(given, pixels, strict=True)])
        rounds.append(learn_round(sample, truth, _STEPS_FOR_A_VIEW * len(fitted)))
        figures = [rounds[-1].figure(each) for each in given]
    return Segmenter(votes, silhouettes, tuple(rounds))


def _learn_votes(
    frames: Sequence[_Frame], figures: Array, folds: Array, wanted_maps: int
) -> tuple[FigureVotes, Array]:
    """Ridge regressions to (n, GRID^2) figures, and the first frames' maps without their folds."""
    usual, poses = figures.mean(axis=0), principal_axes(figures, POSES)
    targets = (figures - usual) @ poses
    tallies = np.array([frame.placed.tally() for frame in frames])
    mean = tallies.mean(axis=0)
    tallies -= mean
    gram = tallies @ tallies.T
    penalty = POSE_PENALTY * float(gram.diagonal().mean()) + 1e-4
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
        stamps = ridge(gram - own_gram, product - own_product, STAMP_PENALTY)
        for index in np.flatnonzero(folds[:wanted_maps] == fold).tolist():
            maps[index, 1] = frames[index].placed.spread(frames[index].placed.activations @ stamps)
    shape = (GRID, GRID)
    votes = FigureVotes(
        usual.reshape(shape),
        poses.T.reshape(-1, *shape),
        pose_votes,
        ridge(gram, product, STAMP_PENALTY),
    )
    return votes, maps
