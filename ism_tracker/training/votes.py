"""Training votes, with hard-negative mining (Dalal and Triggs, 2005), and box regression.

Lists here have an item for each fold, trained without that fold, and last the one trained on all:
index `NEVER_HELD_OUT`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ism_tracker.detection.box_regression import BoxRegressor
from ism_tracker.detection.feature_pyramid import FeaturePyramid
from ism_tracker.detection.nms import find_peaks
from ism_tracker.detection.voting import Component, VoteTable
from ism_tracker.training.augmented_set import FOLDS, AugmentedSet
from ism_tracker.training.samples import ComponentSamples
from ism_tracker.training.solvers import centred, ridge, support_vector_machine
from ism_tracker.types.arrays import Array

_BIAS_FRACTION = 0.1


@dataclass(frozen=True)
class VoteTraining:
    """The linear SVM of the votes, and the box regression.

    Set by hand, on pictures held out of the training splits; none was searched for.
    `benchmarks.detection_ablation` switches off hard-negative mining.
    """

    penalty: float = 5.0
    """This and the next are in units of the features' variance."""
    box_penalty: float = 0.7
    mining_rounds: int = 2
    random_negatives: int = 400
    mined_negatives: int = 600
    """In each round, with ten examples; up to twice as many with more."""
    mined_in_a_scene: int = 40
    mining_floor: float = -0.9
    negative_iou: float = 0.3


VOTES = VoteTraining()


def train_votes(
    augmented: AugmentedSet, pyramids: Sequence[FeaturePyramid], samples: ComponentSamples
) -> list[Component]:
    """A linear SVM over (offset, entry) activations, against rounds of its own false positives."""
    codebook, window = pyramids[0].codebook, samples.window

    def tally(windows: Array) -> Array:
        return codebook.tally(windows, window.weights).reshape(
            len(windows), window.weights.shape[1] * codebook.size
        )

    features, folds = tally(samples.windows), samples.folds
    # Products are kept from round to round, so they need an origin that stays.
    origin = features.mean(axis=0)
    features -= origin
    products, signs = features @ features.T, np.ones(len(features))
    components: list[Component] = []
    for finished in range(VOTES.mining_rounds + 1):
        windows, their_folds = _mine_hard_negatives(
            augmented, pyramids, samples, components[-1] if components else None, finished
        )
        new = tally(windows) - origin
        across = new @ features.T
        products = np.block([[products, across.T], [across, new @ new.T]])
        features, folds = np.vstack([features, new]), np.append(folds, their_folds)
        signs = np.append(signs, -np.ones(len(new)))
        gram = centred(products)
        spread = float(gram.diagonal().mean()) + 1e-6
        gram += _BIAS_FRACTION * spread
        solve = partial(support_vector_machine, gram, penalty=VOTES.penalty * spread)
        solutions = [solve(signs)]
        if finished == VOTES.mining_rounds:
            solutions[:0] = [
                solve(signs * (folds != fold), start=solutions[0]) for fold in range(FOLDS)
            ]
        mean, totals = features.mean(axis=0), np.sum(solutions, axis=1)
        votes = np.array(solutions) @ features - np.outer(totals, mean)
        biases = totals * _BIAS_FRACTION * spread - votes @ (origin + mean)
        components = [
            Component(samples.label, samples.extent, window, own.reshape(-1, codebook.size), bias)
            for own, bias in zip(votes, biases.tolist(), strict=True)
        ]
        if finished < VOTES.mining_rounds:
            kept = np.flatnonzero((solutions[0] != 0) | (signs > 0))
            features, folds, signs = features[kept], folds[kept], signs[kept]
            products = products[kept].take(kept, axis=1)
    return components


def _mine_hard_negatives(
    augmented: AugmentedSet,
    pyramids: Sequence[FeaturePyramid],
    samples: ComponentSamples,
    component: Component | None,
    turn: int,
) -> tuple[Array, Array]:
    """The windows, away from the label's objects, that a component likes best, and their folds.

    With no component yet they are drawn at random. Scenes that are not the user's take turns.
    """
    random = np.random.default_rng(0)
    table = VoteTable([component]) if component else None
    found = []
    for index, (scene, pyramid) in enumerate(zip(augmented.scenes, pyramids, strict=True)):
        if index >= augmented.own_scenes and (index + turn) % 2:
            found.append((np.empty((0, 2), int), np.empty(0)))
            continue
        inside = pyramid.layout.owners >= 0
        if table is None:
            places = random.choice(
                np.flatnonzero(inside), 2 + 2 * VOTES.random_negatives // len(pyramids)
            )
            places = np.stack(np.divmod(places, inside.shape[1])[::-1], axis=1)
            heights = random.random(len(places))
        else:
            (votes,) = pyramid.vote_maps(table)
            places, heights = find_peaks(votes, VOTES.mining_floor, inside, VOTES.mined_in_a_scene)
        if scene.picture.instances:
            peaks = pyramid.peaks_at(places, heights, np.zeros(len(places), int), samples.extent)
            _, overlaps = augmented.overlaps(
                scene, pyramid.layout.to_image(peaks.boxes, peaks.levels)
            )
            away = overlaps[:, samples.label] < VOTES.negative_iou
            places, heights = places[away], heights[away]
        found.append((places, heights))
    ranked = np.sort(np.concatenate([heights for _, heights in found]))[::-1]
    lowest = ranked[
        : VOTES.random_negatives
        if component is None
        else round(VOTES.mined_negatives * augmented.effort)
    ].min(initial=np.inf)
    windows = [
        samples.window.gather(pyramid.cells, places[heights >= lowest])
        for pyramid, (places, heights) in zip(pyramids, found, strict=True)
    ]
    return np.concatenate(windows), augmented.scene_folds.repeat([len(each) for each in windows])


def train_box_regressors(
    augmented: AugmentedSet, samples: Sequence[ComponentSamples]
) -> list[BoxRegressor]:
    """Ridge regression for each label, from a misplaced box's description to its remedy."""
    weights = []
    for label in range(len(augmented.labels)):
        own = [each for each in samples if each.label == label]
        features = np.concatenate([part for each in own for part in each.misplaced])
        deltas = np.concatenate([part for each in own for part in each.deltas])
        folds = np.concatenate([np.tile(each.folds, 2) for each in own])
        mean, usual = features.mean(axis=0), deltas.mean(axis=0)
        features -= mean
        gram = features @ features.T
        penalty = VOTES.box_penalty * (float(gram.diagonal().mean()) + 1e-6)
        solutions = np.zeros((FOLDS + 1, len(gram), 4), np.float32)
        for fold, solution in enumerate(solutions):
            used = np.flatnonzero(folds != fold)
            if len(used):
                solution[used] = ridge(gram[used][:, used], deltas[used] - usual, penalty)
        fitted = features.T @ solutions
        # A description ends in a 1, whose weight is the intercept.
        fitted[:, -1] = usual - mean @ fitted
        weights.append(fitted)
    return [BoxRegressor(np.array(each)) for each in zip(*weights, strict=True)]
