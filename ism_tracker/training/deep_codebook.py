"""The codebook of the `deep` front end: a pretrained network, cut down to 8 bits."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ism_tracker.features.deep import DeepCodebook
from ism_tracker.features.resnet import quantised_resnet
from ism_tracker.training.augmented_set import AugmentedSet
from ism_tracker.training.samples import typical_views
from ism_tracker.training.solvers import principal_axes
from ism_tracker.types.arrays import Array

DIMENSIONS = 128


def learn_deep_codebook(augmented: AugmentedSet, weights: Mapping[str, Array]) -> DeepCodebook:
    """Fit the network's ranges, and the axes of its cells, to what the detector will meet."""
    views = typical_views(augmented, DeepCodebook.sampling, 80, np.random.default_rng(0))
    codebook = DeepCodebook(quantised_resnet(weights, views), np.empty(0), augmented.margin)
    cells = codebook.encode(views)
    return replace(codebook, basis=principal_axes(cells.reshape(-1, cells.shape[2]), DIMENSIONS))
