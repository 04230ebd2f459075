"""Learning votes and box regression, for each fold and for the model itself.

Lists here have an item for each fold, taught without that fold, and last the one taught from all:
index `NEVER_HELD_OUT`.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ism_tracker.detection.box_regression import BoxFitter
from ism_tracker.detection.feature_pyramid import Survey
from ism_tracker.detection.nms import find_peaks
from ism_tracker.detection.voting import View, VoteTable
from ism_tracker.training.augmented_set import FOLDS, Material
from ism_tracker.training.samples import Samples
from ism_tracker.training.solvers import centred, ridge, support_vector_machine
from ism_tracker.types.arrays import Array

VOTE_PENALTY, BOX_PENALTY = 5.0, 0.7
MINING_ROUNDS = 2
_RANDOM, _MINED, _MINED_IN_A_SCENE = 400, 600, 40
_MINING_FLOOR, _NEAR_AN_OBJECT = -0.9, 0.3
_BIAS_SHARE = 0.1


def learn_votes(material: Material, surveys: Sequence[Survey], samples: Samples) -> list[View]:
    """A linear SVM over (offset, entry) activations, against rounds of its own false alarms."""
    codebook, window = surveys[0].codebook, samples.window

    def tally(windows: Array) -> Array:
        return codebook.tally(windows, window.shares).reshape(
            len(windows), window.shares.shape[1] * codebook.size
        )

    features, folds = tally(samples.windows), material.example_folds[samples.examples]
    # Products are kept from round to round, so they need an origin that stays.
    origin = features.mean(axis=0)
    features -= origin
    products, signs = features @ features.T, np.ones(len(features))
    views: list[View] = []
    for finished in range(MINING_ROUNDS + 1):
        windows, their_folds = _false_alarms(
            material, surveys, samples, views[-1] if views else None
        )
        new = tally(windows) - origin
        across = new @ features.T
        products = np.block([[products, across.T], [across, new @ new.T]])
        features, folds = np.vstack([features, new]), np.append(folds, their_folds)
        signs = np.append(signs, -np.ones(len(new)))
        gram = centred(products)
        spread = float(gram.diagonal().mean()) + 1e-6
        gram += _BIAS_SHARE * spread
        solve = partial(support_vector_machine, gram, penalty=VOTE_PENALTY * spread)
        solutions = [solve(signs)]
        if finished == MINING_ROUNDS:
            solutions[:0] = [
                solve(signs * (folds != fold), start=solutions[0]) for fold in range(FOLDS)
            ]
        mean, totals = features.mean(axis=0), np.sum(solutions, axis=1)
        votes = np.array(solutions) @ features - np.outer(totals, mean)
        biases = totals * _BIAS_SHARE * spread - votes @ (origin + mean)
        views = [
            View(samples.label, samples.extent, window, own.reshape(-1, codebook.size), bias)
            for own, bias in zip(votes, biases.tolist(), strict=True)
        ]
        if finished < MINING_ROUNDS:
            kept = np.flatnonzero((solutions[0] != 0) | (signs > 0))
            features, folds, signs = features[kept], folds[kept], signs[kept]
            products = products[kept].take(kept, axis=1)
    return views


def _false_alarms(
    material: Material, surveys: Sequence[Survey], samples: Samples, view: View | None
) -> tuple[Array, Array]:
    """The windows, away from the label's objects, that a view likes best, and their folds.

    With no view yet they are drawn at random.
    """
    random = np.random.default_rng(0)
    table = VoteTable([view]) if view else None
    found = []
    for scene, survey in zip(material.scenes, surveys, strict=True):
        inside = survey.layout.owners >= 0
        if table is None:
            places = random.choice(np.argwhere(inside), 1 + _RANDOM // len(surveys))[:, ::-1]
            heights = random.random(len(places))
        else:
            (votes,) = survey.vote_maps(table)
            places, heights = find_peaks(votes, _MINING_FLOOR, inside, _MINED_IN_A_SCENE)
        if scene.picture.instances:
            peaks = survey.peaks_at(places, heights, np.zeros(len(places), int), samples.extent)
            _, overlaps = material.overlaps(
                scene, survey.layout.to_image(peaks.boxes, peaks.levels)
            )
            away = overlaps[:, samples.label] < _NEAR_AN_OBJECT
            places, heights = places[away], heights[away]
        found.append((places, heights))
    ranked = np.sort(np.concatenate([heights for _, heights in found]))[::-1]
    lowest = ranked[: _RANDOM if view is None else round(_MINED * material.effort)].min(
        initial=np.inf
    )
    windows = [
        samples.window.gather(survey.cells, places[heights >= lowest])
        for survey, (places, heights) in zip(surveys, found, strict=True)
    ]
    return np.concatenate(windows), material.scene_folds.repeat([len(each) for each in windows])


def learn_box_fitters(material: Material, samples: Sequence[Samples]) -> list[BoxFitter]:
    """Ridge regression for each label, from a misplaced box's description to its remedy."""
    weights = []
    for label in range(len(material.labels)):
        own = [each for each in samples if each.label == label]
        features = np.concatenate([part for each in own for part in each.misplaced])
        moves = np.concatenate([part for each in own for part in each.moves])
        folds = np.concatenate([np.tile(material.example_folds[each.examples], 2) for each in own])
        mean, usual = features.mean(axis=0), moves.mean(axis=0)
        features -= mean
        gram = features @ features.T
        penalty = BOX_PENALTY * (float(gram.diagonal().mean()) + 1e-6)
        solutions = np.zeros((FOLDS + 1, len(gram), 4), np.float32)
        for fold, solution in enumerate(solutions):
            used = np.flatnonzero(folds != fold)
            if len(used):
                solution[used] = ridge(gram[used][:, used], moves[used] - usual, penalty)
        fitted = features.T @ solutions
        # A description ends in a 1, whose weight is the intercept.
        fitted[:, -1] = usual - mean @ fitted
        weights.append(fitted)
    return [BoxFitter(np.array(each)) for each in zip(*weights, strict=True)]
