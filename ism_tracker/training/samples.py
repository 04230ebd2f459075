"""The aspect-ratio components of each label, and their positives as the codebook sees them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.detection.box_regression import apply_deltas, box_deltas, with_shape
from ism_tracker.detection.voting import VoteWindow
from ism_tracker.features.codebook import DenseCodebook
from ism_tracker.features.pyramid import Sampling
from ism_tracker.features.resampling import warped
from ism_tracker.training.augment import FOR_DETECTION, random_part
from ism_tracker.training.augmented_set import AugmentedSet
from ism_tracker.training.composition import ComposedScene, recoloured
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

COMPOSED = -1
"""In place of an example's index."""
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
    tiles: int = 200
    """For each component, unless it has more examples than that."""
    all_tiles: int = 1400
    uncovered: float = 0.12
    """The fraction of a label's composed objects that get a component, if none is near them."""
    visible_change: float = 14
    """Grey levels by which another hue must change an object, to make it another object."""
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
        examples: (n,) the index of each sample's example, or `COMPOSED`.
        folds: (n,) that of its pixels.
        windows: (n, cells, ...) what the voters are.
        descriptions: (n, length) of a well-placed box.
        misplaced: (2, n, length) descriptions of badly placed boxes.
        deltas: (2, n, 4) what would put those right.
        copies: (m, length) descriptions of samples in other colours, with (m,) `copy_folds`.
    """

    label: int
    extent: Array
    window: VoteWindow
    examples: Array
    folds: Array
    windows: Array
    descriptions: Array
    misplaced: Array
    deltas: Array
    copies: Array
    copy_folds: Array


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


def draw_samples(
    augmented: AugmentedSet,
    composed: Sequence[ComposedScene],
    folds: Array,
    codebook: DenseCodebook,
    with_copies: bool,
) -> Iterator[ComponentSamples]:
    """For each component of each label: views of its examples, and its objects in composed scenes.

    The scenes come with their (n,) `folds`. `with_copies`, some are also given in other colours.
    """
    random, size = np.random.default_rng(0), codebook.sampling.size
    aspects = _aspects(geometry.stack(example.origin for example in augmented.examples))
    owners = np.repeat(np.arange(len(composed)), [len(scene.boxes) for scene in composed])
    boxes = np.concatenate([scene.boxes for scene in composed])
    labels = np.concatenate([scene.labels for scene in composed])
    components = []
    for label in range(len(augmented.labels)):
        members, pasted = (np.flatnonzero(of == label) for of in (augmented.example_labels, labels))
        shapes = _with_turned_shapes(cluster_aspects(aspects[members]), _aspects(boxes[pasted]))
        components += [
            (label, aspect, members[_near(aspects[members], shapes)[:, index]], pasted[near])
            for index, (aspect, near) in enumerate(
                zip(shapes, _near(_aspects(boxes[pasted]), shapes).T, strict=True)
            )
        ]
    components = [each for each in components if len(each[2]) or len(each[3])]
    budget = max(SAMPLES.all_tiles // len(components), 40)
    augmenter = augmented.augmenter(FOR_DETECTION)
    for label, aspect, members, pasted in components:
        count = min(max(SAMPLES.tiles, 2 * len(members)), budget, 1000) * bool(len(members))
        examples = np.sort(np.resize(random.permutation(members), count))
        extent = size * np.exp(np.array([aspect, -aspect]) / 2)
        window = VoteWindow.around(extent, codebook)
        stride = codebook.sampling.stride
        width, height = (
            (2 * max(reach, math.ceil(0.7 * side / stride)) + 1) * stride
            for reach, side in zip(window.reach[::-1], extent, strict=True)
        )
        tile = size, stride, (width, height), random
        drawn = [
            augmenter.draw(augmented.examples[index], count, *tile)[:2]
            for index, count in zip(*np.unique(examples, return_counts=True), strict=True)
        ] + [_tile_around(composed[owners[index]].image, boxes[index], *tile) for index in pasted]
        tiles, placed = map(np.concatenate, zip(*drawn, strict=True))
        strips = [
            _measure(codebook, extent, window, tiles[part], placed[part], augmented.margin, random)
            for part in (slice(start, start + _STRIP) for start in range(0, len(tiles), _STRIP))
        ]
        windows, descriptions, misplaced, deltas = zip(*strips, strict=True)
        own_folds = np.append(augmented.example_folds[examples], folds[owners[pasted]])
        copied = random.permutation(len(tiles))[: len(tiles) // 2 * with_copies]
        shown, copies = _recoloured_copies(codebook, tiles[copied], placed[copied], random)
        yield ComponentSamples(
            label,
            extent,
            window,
            np.append(examples, np.full(len(pasted), COMPOSED)),
            own_folds,
            np.concatenate(windows),
            np.concatenate(descriptions),
            np.concatenate(misplaced, axis=1),
            np.concatenate(deltas, axis=1),
            np.concatenate([descriptions[0][:0], *copies]),
            own_folds[copied[shown]],
        )


def _recoloured_copies(
    codebook: DenseCodebook, tiles: Array, boxes: Array, random: np.random.Generator
) -> tuple[list[int], list[Array]]:
    """Which tiles' objects have enough colour for another hue to show, and their descriptions."""
    shown, descriptions = [], []
    for index, (tile, box) in enumerate(zip(tiles, boxes[:, None], strict=True)):
        other = recoloured(tile, random)
        middle = geometry.from_centres(geometry.centres(box[0]), 0.7 * geometry.extents(box[0]))
        if geometry.cut_out(cv2.absdiff(tile, other), middle).mean() >= SAMPLES.visible_change:
            # Neither a seam nor the surroundings' hue may be what gives a copy away.
            copy = other if index % 2 else tile.copy()
            geometry.cut_out(copy, box[0])[:] = geometry.cut_out(other, box[0])
            shown.append(index)
            descriptions.append(
                with_shape(codebook.describe(copy, codebook.encode(copy), box), box)
            )
    return shown, descriptions


def _aspects(boxes: Array) -> Array:
    extents = geometry.extents(boxes)
    return np.log(extents[:, 0] / extents[:, 1]).clip(-_THINNEST, _THINNEST)


def _near(aspects: Array, components: Array) -> Array:
    """(n, components) bool: the nearest component, and any other within reach."""
    distances = np.abs(aspects[:, None] - components)
    return distances <= np.maximum(distances.min(axis=1, keepdims=True), SAMPLES.aspect_reach)


def _with_turned_shapes(components: Array, aspects: Array) -> Array:
    """More log aspect ratios where many of the (n,) have none: a can's box widens as it tilts."""
    while len(aspects) and len(components) <= SAMPLES.max_components:
        far = aspects[
            np.abs(aspects[:, None] - components).min(axis=1) > 1.3 * SAMPLES.aspect_reach
        ]
        neighbours = (np.abs(far[:, None] - far) < SAMPLES.aspect_reach).sum(axis=1)
        if neighbours.max(initial=0) < SAMPLES.uncovered * len(aspects):
            break
        components = np.append(components, far[neighbours.argmax()])
    return components


def _tile_around(
    image: Image,
    box: Array,
    size: float,
    shift: float,
    extent: tuple[int, int],
    random: np.random.Generator,
) -> tuple[Array, Array]:
    """Like `Augmenter.draw`, one tile with its box, for an object that is already in a scene."""
    zoom = size / geometry.sizes(box) * math.exp(random.uniform(-1, 1) * FOR_DETECTION.scale)
    offset = np.array(extent) / 2 + random.uniform(-0.5, 0.5, 2) * shift
    offset -= zoom * geometry.centres(box)
    tile = warped(image, zoom * np.eye(2), offset, extent)
    return tile[None], (zoom * box + np.tile(offset, 2))[None]


def cluster_aspects(aspects: Array) -> Array:
    """The fewest log aspect ratios near most of the (n,) given."""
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
    return components[_near(aspects, components).any(axis=0)]


def _measure(
    codebook: DenseCodebook,
    extent: Array,
    window: VoteWindow,
    tiles: Array,
    boxes: Array,
    margin: float,
    random: np.random.Generator,
) -> tuple[Array, Array, Array, Array]:
    size, stride = codebook.sampling.size, codebook.sampling.stride
    rows, columns = (side // stride for side in tiles.shape[1:3])
    canvas = tiles.reshape(-1, columns * stride, 3)
    cells = codebook.encode(canvas)
    tops = np.arange(len(tiles)) * rows
    boxes = boxes + np.outer(tops * stride, (0, 1, 0, 1))
    places = np.stack([np.full(len(tiles), columns // 2), tops + rows // 2], axis=1)
    peaked = geometry.from_centres(
        geometry.centres(boxes), np.outer(geometry.sizes(boxes), extent / size)
    )
    # A box that is far off a bare crop holds mostly invented context, which says nothing true.
    peak_error = np.array(SAMPLES.peak_error) * (1 if margin else SAMPLES.bare_error)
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
