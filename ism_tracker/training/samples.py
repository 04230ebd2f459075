"""The shapes that each label comes in, and the examples of each as the codebook sees them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.box_regression import moved, moves_between, with_shape
from ism_tracker.detection.voting import Window
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.features.pyramid import Sampling
from ism_tracker.training.augment import Tiler, random_part
from ism_tracker.training.augmented_set import Material
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

MAX_SHAPES = 3
SHAPE_REACH = 0.3
"""How far, in log aspect ratio, one set of votes reaches."""
TILES = 300
"""For each shape, unless it has more examples than that."""
_ALL_TILES = 2400
_STRIP = 50
BARE_ERROR = 0.5
_THINNEST = math.log(30)
# Errors in x, y, log size and log aspect ratio: of a vote peak, and of a box after refinement.
PEAK_ERROR, REFINED_ERROR = (0.12, 0.12, 0.22, 0.08), (0.025, 0.025, 0.018, 0.018)


@dataclass(frozen=True, eq=False)
class Samples:
    """Jittered examples of one shape of one label.

    Attributes:
        label: index into the model's labels.
        extent: (2,) width and height of the shape on the canvas.
        window: where its voters lie.
        examples: (n,) the index of each sample's example.
        windows: (n, cells, ...) what the voters are.
        descriptions: (n, length) of a well-placed box.
        misplaced: (2, n, length) descriptions of badly placed boxes.
        moves: (2, n, 4) what would put those right.
    """

    label: int
    extent: Array
    window: Window
    examples: Array
    windows: Array
    descriptions: Array
    misplaced: Array
    moves: Array


def typical_views(
    material: Material, sampling: Sampling, side: int, random: np.random.Generator
) -> Image:
    """A vertical strip of square views of the objects and of their scenes, to fit a codebook to."""
    tiler = Tiler(sampling.size, sampling.stride, material.mirror, material.backdrops)
    examples = np.resize(random.permutation(len(material.examples)), 60).tolist()
    scenes = [scene.picture.image for scene in material.scenes]
    return np.vstack(
        [tiler.draw(material.examples[index], 1, (side, side), random)[0][0] for index in examples]
        + [random_part(scenes, (side, side), random) for _ in range(40)]
    )


def draw_samples(material: Material, codebook: DenseCodebook) -> Iterator[Samples]:
    """Samples for each shape of each label."""
    random = np.random.default_rng(0)
    extents = geometry.extents(geometry.stack(example.origin for example in material.examples))
    aspects = np.log(extents[:, 0] / extents[:, 1]).clip(-_THINNEST, _THINNEST)
    shapes = []
    for label in range(len(material.labels)):
        members = np.flatnonzero(material.example_labels == label)
        shapes += [(label, aspect, members[near]) for aspect, near in find_shapes(aspects[members])]
    budget = max(_ALL_TILES // len(shapes), 100)
    for label, aspect, members in shapes:
        count = min(max(TILES, 2 * len(members)), budget, 1000)
        examples = np.sort(np.resize(random.permutation(members), count))
        extent = codebook.sampling.size * np.exp(np.array([aspect, -aspect]) / 2)
        window = Window.around(extent, codebook)
        strips = [
            _measure(material, codebook, extent, window, examples[start : start + _STRIP], random)
            for start in range(0, count, _STRIP)
        ]
        windows, descriptions, misplaced, moves = zip(*strips, strict=True)
        yield Samples(
            label,
            extent,
            window,
            examples,
            np.concatenate(windows),
            np.concatenate(descriptions),
            np.concatenate(misplaced, axis=1),
            np.concatenate(moves, axis=1),
        )


def find_shapes(aspects: Array) -> list[tuple[float, Array]]:
    """The fewest log aspect ratios near most of the (n,) given, each with its (n,) members."""
    for count in range(1, MAX_SHAPES + 1):
        low, high = np.quantile(aspects, [0.05, 0.95])
        shapes = np.linspace(low, high, 2 * count + 1)[1::2]
        for _ in range(5):
            nearest = np.abs(aspects[:, None] - shapes).argmin(axis=1)
            shapes = np.array([aspects[nearest == shape].mean() for shape in np.unique(nearest)])
        distances = np.abs(aspects[:, None] - shapes)
        if np.quantile(distances.min(axis=1), 0.9) < SHAPE_REACH:
            break
    near = distances <= np.maximum(distances.min(axis=1, keepdims=True), SHAPE_REACH)
    return [
        (float(shape), members)
        for shape, members in zip(shapes, near.T, strict=True)
        if members.any()
    ]


def _measure(
    material: Material,
    codebook: DenseCodebook,
    extent: Array,
    window: Window,
    examples: Array,
    random: np.random.Generator,
) -> tuple[Array, Array, Array, Array]:
    size, stride = codebook.sampling.size, codebook.sampling.stride
    columns, rows = (
        2 * max(reach, math.ceil(0.7 * side / stride)) + 1
        for reach, side in zip(window.reach[::-1], extent, strict=True)
    )
    tiler = Tiler(size, stride, material.mirror, material.backdrops)
    drawn = [
        tiler.draw(material.examples[index], count, (columns * stride, rows * stride), random)
        for index, count in zip(*np.unique(examples, return_counts=True), strict=True)
    ]
    tiles, boxes = map(np.concatenate, zip(*drawn, strict=True))
    canvas = tiles.reshape(-1, columns * stride, 3)
    cells = codebook.encode(canvas)
    tops = np.arange(len(tiles)) * rows
    boxes += np.outer(tops * stride, (0, 1, 0, 1))
    places = np.stack([np.full(len(tiles), columns // 2), tops + rows // 2], axis=1)
    peaked = geometry.from_centres(
        geometry.centres(boxes), np.outer(geometry.sizes(boxes), extent / size)
    )
    # A box that is far off a bare crop holds mostly invented context, which says nothing true.
    peak_error = np.array(PEAK_ERROR) * (1 if material.margin else BARE_ERROR)
    tried = [
        _jittered(boxes, np.array(REFINED_ERROR), random),
        _jittered(peaked, peak_error, random),
        _jittered(boxes, 0.6 * peak_error, random),
    ]
    placed, *misplaced = (
        with_shape(codebook.describe(canvas, cells, each), each) for each in tried
    )
    moves = [moves_between(each, boxes) for each in tried[1:]]
    return window.gather(cells, places), placed, np.array(misplaced), np.array(moves, np.float32)


def _jittered(boxes: Array, errors: Array, random: np.random.Generator) -> Array:
    x, y, size, aspect = (random.standard_normal(boxes.shape) * errors).T
    return moved(boxes, np.stack([x, y, size + aspect, size - aspect], axis=1))
