"""The aspect-ratio components of each label, and their positives as the codebook sees them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ism_tracker.detection.box_regression import apply_deltas, box_deltas, with_shape
from ism_tracker.detection.voting import VoteWindow
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.features.pyramid import Sampling
from ism_tracker.training.augment import FOR_DETECTION, random_part
from ism_tracker.training.augmented_set import AugmentedSet
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

_STRIP = 50
_THINNEST = math.log(30)


@dataclass(frozen=True)
class SampleParameters:
    """The components of a label, and the positives drawn for each.

    Set by hand, on pictures held out of the training splits; none was searched for.
    `benchmarks.detection_ablation` switches off all components but one.
    """

    max_components: int = 3
    aspect_reach: float = 0.3
    """How far, in log aspect ratio, one component reaches."""
    tiles: int = 300
    """For each component, unless it has more examples than that."""
    all_tiles: int = 2400
    peak_error: tuple[float, ...] = (0.12, 0.12, 0.22, 0.08)
    """In x, y, log size and log aspect ratio: of a vote peak, and then of a regressed box."""
    refined_error: tuple[float, ...] = (0.025, 0.025, 0.018, 0.018)
    bare_error: float = 0.5
    """The factor on `peak_error` for bare crops."""


SAMPLES = SampleParameters()


@dataclass(frozen=True, eq=False)
class ComponentSamples:
    """Jittered examples of one component of one label.

    Attributes:
        label: index into the model's labels.
        extent: (2,) width and height of the component on the canvas.
        window: where its voters lie.
        examples: (n,) the index of each sample's example.
        windows: (n, cells, ...) what the voters are.
        descriptions: (n, length) of a well-placed box.
        misplaced: (2, n, length) descriptions of badly placed boxes.
        deltas: (2, n, 4) what would put those right.
    """

    label: int
    extent: Array
    window: VoteWindow
    examples: Array
    windows: Array
    descriptions: Array
    misplaced: Array
    deltas: Array


def typical_views(
    augmented: AugmentedSet, sampling: Sampling, side: int, random: np.random.Generator
) -> Image:
    """A vertical strip of square views of the objects and of their scenes, to fit a codebook to."""
    augmenter = augmented.augmenter(FOR_DETECTION)
    tile = sampling.size, sampling.stride, (side, side)
    examples = np.resize(random.permutation(len(augmented.examples)), 60).tolist()
    scenes = [scene.picture.image for scene in augmented.scenes]
    return np.vstack(
        [augmenter.draw(augmented.examples[index], 1, *tile, random)[0][0] for index in examples]
        + [random_part(scenes, (side, side), random) for _ in range(40)]
    )


def draw_samples(augmented: AugmentedSet, codebook: DenseCodebook) -> Iterator[ComponentSamples]:
    """Samples for each component of each label."""
    random = np.random.default_rng(0)
    extents = geometry.extents(geometry.stack(example.origin for example in augmented.examples))
    aspects = np.log(extents[:, 0] / extents[:, 1]).clip(-_THINNEST, _THINNEST)
    components = []
    for label in range(len(augmented.labels)):
        members = np.flatnonzero(augmented.example_labels == label)
        components += [
            (label, aspect, members[near]) for aspect, near in cluster_aspects(aspects[members])
        ]
    budget = max(SAMPLES.all_tiles // len(components), 100)
    for label, aspect, members in components:
        count = min(max(SAMPLES.tiles, 2 * len(members)), budget, 1000)
        examples = np.sort(np.resize(random.permutation(members), count))
        extent = codebook.sampling.size * np.exp(np.array([aspect, -aspect]) / 2)
        window = VoteWindow.around(extent, codebook)
        strips = [
            _measure(augmented, codebook, extent, window, examples[start : start + _STRIP], random)
            for start in range(0, count, _STRIP)
        ]
        windows, descriptions, misplaced, deltas = zip(*strips, strict=True)
        yield ComponentSamples(
            label,
            extent,
            window,
            examples,
            np.concatenate(windows),
            np.concatenate(descriptions),
            np.concatenate(misplaced, axis=1),
            np.concatenate(deltas, axis=1),
        )


def cluster_aspects(aspects: Array) -> list[tuple[float, Array]]:
    """The fewest log aspect ratios near most of the (n,) given, each with its (n,) members."""
    for count in range(1, SAMPLES.max_components + 1):
        low, high = np.quantile(aspects, [0.05, 0.95])
        components = np.linspace(low, high, 2 * count + 1)[1::2]
        for _ in range(5):
            nearest = np.abs(aspects[:, None] - components).argmin(axis=1)
            components = np.array(
                [aspects[nearest == aspect].mean() for aspect in np.unique(nearest)]
            )
        distances = np.abs(aspects[:, None] - components)
        if np.quantile(distances.min(axis=1), 0.9) < SAMPLES.aspect_reach:
            break
    near = distances <= np.maximum(distances.min(axis=1, keepdims=True), SAMPLES.aspect_reach)
    return [
        (float(aspect), members)
        for aspect, members in zip(components, near.T, strict=True)
        if members.any()
    ]


def _measure(
    augmented: AugmentedSet,
    codebook: DenseCodebook,
    extent: Array,
    window: VoteWindow,
    examples: Array,
    random: np.random.Generator,
) -> tuple[Array, Array, Array, Array]:
    size, stride = codebook.sampling.size, codebook.sampling.stride
    columns, rows = (
        2 * max(reach, math.ceil(0.7 * side / stride)) + 1
        for reach, side in zip(window.reach[::-1], extent, strict=True)
    )
    augmenter = augmented.augmenter(FOR_DETECTION)
    tile = size, stride, (columns * stride, rows * stride)
    drawn = [
        augmenter.draw(augmented.examples[index], count, *tile, random)
        for index, count in zip(*np.unique(examples, return_counts=True), strict=True)
    ]
    tiles, boxes, _ = map(np.concatenate, zip(*drawn, strict=True))
    canvas = tiles.reshape(-1, columns * stride, 3)
    cells = codebook.encode(canvas)
    tops = np.arange(len(tiles)) * rows
    boxes += np.outer(tops * stride, (0, 1, 0, 1))
    places = np.stack([np.full(len(tiles), columns // 2), tops + rows // 2], axis=1)
    peaked = geometry.from_centres(
        geometry.centres(boxes), np.outer(geometry.sizes(boxes), extent / size)
    )
    # A box that is far off a bare crop holds mostly invented context, which says nothing true.
    peak_error = np.array(SAMPLES.peak_error) * (1 if augmented.margin else SAMPLES.bare_error)
    tried = [
        _jittered(boxes, np.array(SAMPLES.refined_error), random),
        _jittered(peaked, peak_error, random),
        _jittered(boxes, 0.6 * peak_error, random),
    ]
    placed, *misplaced = (
        with_shape(codebook.describe(canvas, cells, each), each) for each in tried
    )
    deltas = [box_deltas(each, boxes) for each in tried[1:]]
    return window.gather(cells, places), placed, np.array(misplaced), np.array(deltas, np.float32)


def _jittered(boxes: Array, errors: Array, random: np.random.Generator) -> Array:
    x, y, size, aspect = (random.standard_normal(boxes.shape) * errors).T
    return apply_deltas(boxes, np.stack([x, y, size + aspect, size - aspect], axis=1))
