"""The codebook of the `edges` front end: k-means over patches of the objects and their scenes."""

import warnings
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.cluster.vq import kmeans2

from ism_tracker.features.edges import EdgeCodebook, patch_blocks
from ism_tracker.features.hog import chroma_channels
from ism_tracker.features.resampling import stretched_crops
from ism_tracker.training.augmented_set import AugmentedSet
from ism_tracker.training.samples import typical_views
from ism_tracker.training.solvers import principal_axes
from ism_tracker.types.arrays import Array


@dataclass(frozen=True)
class CodebookParameters:
    """The size of the codebook and of its hash, and the weight of colour.

    Set by hand, on pictures held out of the training splits; none was searched for.
    `benchmarks.detection_ablation` switches off the raised weight of a rare colour.
    """

    entries: int = 128
    patches: int = 6000
    dimensions: int = 12
    bits: int = 16
    colour_weights: tuple[float, float] = (1.0, 4.0)
    """For a common and for a rare colour; the next is for the histograms of a description."""
    palette_weights: tuple[float, float] = (1.0, 2.0)
    common_colour: float = 0.15
    """This and the next are fractions of the surroundings that have the objects' colour."""
    rare_colour: float = 0.03
    colour_noise: float = 0.05


CODEBOOK = CodebookParameters()


def train_edge_codebook(augmented: AugmentedSet, only_these: bool = False) -> EdgeCodebook:
    """Cluster a sample of the patches that the detector will meet.

    Colour counts in full if the model is for `only_these` very objects.
    """
    random = np.random.default_rng(0)
    colour = max(CODEBOOK.colour_weights) if only_these else _colour_weight(augmented)
    views = typical_views(augmented, EdgeCodebook.sampling, 64, random)
    patches = np.hstack([block.copy() for block in patch_blocks(views, colour)]).T
    patches = patches[random.permutation(len(patches))[: CODEBOOK.patches]]
    with warnings.catch_warnings():
        # Plain drawings have few distinct patches; the spare entries do no harm.
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        # SciPy's k-means, since importing scikit-learn takes longer than clustering.
        centres, _ = kmeans2(patches, patches[: CODEBOOK.entries], iter=15, minit="matrix")
    mean = patches.mean(axis=0)
    planes = _hash_planes(patches - mean, random)
    # Least squares says what patch each hash stands for.
    signs = np.where((patches - mean) @ planes.T > 0, 1, -1).astype(np.float32)
    meanings = np.linalg.lstsq(signs, patches - mean, rcond=1e-4)[0]
    every_hash = (np.arange(1 << CODEBOOK.bits)[:, None] >> np.arange(CODEBOOK.bits) & 1).astype(
        np.float32
    ) * 2 - 1
    nearness = (
        every_hash @ (meanings @ (centres - mean).T) - ((centres - mean) ** 2).sum(axis=1) / 2
    )
    table = nearness.argmax(axis=1).astype(np.uint8)
    palette = float(np.interp(colour, (1, 4), CODEBOOK.palette_weights))
    offsets = (planes @ mean)[:, None]
    return EdgeCodebook(planes, offsets, table, centres, colour, augmented.margin, palette)


def _hash_planes(centred: Array, random: np.random.Generator) -> Array:
    """(bits, length) normals whose sides lose least, by iterative quantisation."""
    axes = principal_axes(centred, CODEBOOK.dimensions)
    points = centred @ axes
    turn = random.standard_normal((CODEBOOK.dimensions, CODEBOOK.bits), np.float32)
    for _ in range(20):
        left, _, right = np.linalg.svd(points.T @ np.sign(points @ turn), full_matrices=False)
        turn = left @ right
    return np.ascontiguousarray((axes @ turn).T)


def _colour_weight(augmented: AugmentedSet) -> float:
    """High where a label's examples share a colour that little else has.

    Otherwise the colours of a few examples are an accident, which must not be learned.
    """
    middles = [
        stretched_crops(example.picture.image, np.array([example.instance.box]), 16, -0.25)[0]
        for example in augmented.examples
    ]
    colours = chroma_channels(np.vstack(middles)).reshape(2, len(middles), -1).mean(axis=2).T
    around = np.hstack(
        [
            chroma_channels(cv2.resize(scene.picture.image, (32, 32))).reshape(2, -1)
            for scene in augmented.scenes
        ]
    ).T
    fractions = []
    for label in range(len(augmented.labels)):
        own = colours[augmented.example_labels == label]
        apart = own - own.mean(axis=0)
        # The fewer the examples, the less their agreement says; one video shows one object.
        chosen = (
            augmented.examples[index]
            for index in np.flatnonzero(augmented.example_labels == label).tolist()
        )
        count = len({example.picture.video or example.origin for example in chosen})
        spread = apart.T @ apart / len(own) + (CODEBOOK.colour_noise**2 + 0.1 / count**2) * np.eye(
            2
        )
        offsets = around - own.mean(axis=0)
        fractions.append(((offsets @ np.linalg.inv(spread) * offsets).sum(axis=1) < 6).mean())
    return float(
        np.interp(
            min(fractions),
            (CODEBOOK.rare_colour, CODEBOOK.common_colour),
            CODEBOOK.colour_weights[::-1],
        )
    )
