"""The codebook of the `edges` front end: k-means over patches of the objects and their scenes."""

import warnings

import cv2
import numpy as np
from scipy.cluster.vq import kmeans2

from ism_tracker.features.edges import EdgeCodebook, patch_blocks
from ism_tracker.features.hog import chroma_channels
from ism_tracker.features.resampling import stretched_crops
from ism_tracker.training.augmented_set import Material
from ism_tracker.training.samples import typical_views
from ism_tracker.training.solvers import principal_axes
from ism_tracker.types.arrays import Array

ENTRIES, DIMENSIONS, BITS = 128, 12, 16
_PATCHES = 6000
COMMON_COLOUR, RARE_COLOUR = 0.15, 0.03
"""Shares of the surroundings that have the objects' colour."""
COLOUR_WEIGHTS = (1.0, 4.0)
_COLOUR_NOISE = 0.05


def learn_edge_codebook(material: Material) -> EdgeCodebook:
    """Cluster a sample of the patches that the detector will meet."""
    random = np.random.default_rng(0)
    colour = _colour_weight(material)
    views = typical_views(material, EdgeCodebook.sampling, 64, random)
    patches = np.hstack([block.copy() for block in patch_blocks(views, colour)]).T
    patches = patches[random.permutation(len(patches))[:_PATCHES]]
    with warnings.catch_warnings():
        # Plain drawings have few distinct patches; the spare entries do no harm.
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        # SciPy's k-means, since importing scikit-learn takes longer than clustering.
        centres, _ = kmeans2(patches, patches[:ENTRIES], iter=15, minit="matrix")
    mean = patches.mean(axis=0)
    planes = _hash_planes(patches - mean, random)
    # Least squares says what patch each hash stands for.
    signs = np.where((patches - mean) @ planes.T > 0, 1, -1).astype(np.float32)
    meanings = np.linalg.lstsq(signs, patches - mean, rcond=1e-4)[0]
    every_hash = (np.arange(1 << BITS)[:, None] >> np.arange(BITS) & 1).astype(np.float32) * 2 - 1
    nearness = (
        every_hash @ (meanings @ (centres - mean).T) - ((centres - mean) ** 2).sum(axis=1) / 2
    )
    table = nearness.argmax(axis=1).astype(np.uint8)
    return EdgeCodebook(planes, (planes @ mean)[:, None], table, centres, colour, material.margin)


def _hash_planes(centred: Array, random: np.random.Generator) -> Array:
    """(BITS, length) normals whose sides lose least: iterative quantisation (Gong and Lazebnik)."""
    axes = principal_axes(centred, DIMENSIONS)
    points = centred @ axes
    turn = random.standard_normal((DIMENSIONS, BITS), np.float32)
    for _ in range(20):
        left, _, right = np.linalg.svd(points.T @ np.sign(points @ turn), full_matrices=False)
        turn = left @ right
    return np.ascontiguousarray((axes @ turn).T)


def _colour_weight(material: Material) -> float:
    """High where a label's examples share a colour that little else has.

    Otherwise the colours of a few examples are an accident, which must not be learned.
    """
    middles = [
        stretched_crops(example.picture.image, np.array([example.instance.box]), 16, -0.25)[0]
        for example in material.examples
    ]
    colours = chroma_channels(np.vstack(middles)).reshape(2, len(middles), -1).mean(axis=2).T
    around = np.hstack(
        [
            chroma_channels(cv2.resize(scene.picture.image, (32, 32))).reshape(2, -1)
            for scene in material.scenes
        ]
    ).T
    shares = []
    for label in range(len(material.labels)):
        own = colours[material.example_labels == label]
        apart = own - own.mean(axis=0)
        # The fewer the examples, the less their agreement says; one video shows one object.
        chosen = (
            material.examples[index]
            for index in np.flatnonzero(material.example_labels == label).tolist()
        )
        count = len({example.picture.video or example.origin for example in chosen})
        spread = apart.T @ apart / len(own) + (_COLOUR_NOISE**2 + 0.1 / count**2) * np.eye(2)
        offsets = around - own.mean(axis=0)
        shares.append(((offsets @ np.linalg.inv(spread) * offsets).sum(axis=1) < 6).mean())
    return float(np.interp(min(shares), (RARE_COLOUR, COMMON_COLOUR), COLOUR_WEIGHTS[::-1]))
