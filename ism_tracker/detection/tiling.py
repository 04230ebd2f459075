"""Searching a large image in bounded memory, for any front end.

Small objects are sought in overlapping tiles, as in sliced inference (Akyon et al., 2022). Larger
ones are sought again from a larger `min_size`, until the image fits in one piece.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ism_tracker.detection.hypotheses import Voter
from ism_tracker.detection.nms import conflicts_of, nms
from ism_tracker.detection.rotation import Detect
from ism_tracker.settings.detector import DetectorSettings
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.detections import Detection, shifted
from ism_tracker.types.errors import InputError

MAX_AREA = 500_000
"""In squares of `min_size`, which time grows with. It admits 250 megapixels from 24 px."""
SIZE_STEP, MARGIN = 2.5, 4.0
"""A pass answers for sizes up to the step, which fit its margin even at proportions of 10 to 1."""
_SLACK = 0.5
"""A centre this far into the margin still counts, since two tiles never quite agree on it."""
_OUTWARDS = np.array([-1, -1, 1, 1])


def size_that_fits(image: Image, voter: Voter) -> float:
    """The smallest `min_size` at which an image needs no tiles."""
    height, width = image.shape[:2]
    return max(math.sqrt(width * height), max(width, height) / 2) / math.sqrt(voter.max_search_area)


def detect_tiled(
    image: Image, detect: Detect, settings: DetectorSettings, voter: Voter
) -> list[Detection]:
    """What `detect` finds from `settings.min_size` up, best first."""
    size, fitting = settings.min_size, size_that_fits(image, voter)
    if size >= fitting:
        return detect(image, settings)
    height, width = image.shape[:2]
    if width * height > MAX_AREA * size**2:
        raise InputError(
            f"a {width}x{height} image is too large to search for objects of {size:g} px; "
            f"raise min_size to {math.ceil(math.sqrt(width * height / MAX_AREA))} or more"
        )
    found: list[list[Detection]] = []
    while size < fitting:
        found += _in_tiles(image, detect, replace(settings, min_size=size), voter)
        size = size * SIZE_STEP if voter.multi_scale else math.inf
    if voter.multi_scale:
        found.append(detect(image, replace(settings, min_size=min(size, fitting))))
    # An object is seen by a few tiles at most, so the rest cannot be among the best.
    ranked = [(each, tile) for tile, own in enumerate(found) for each in own]
    ranked = sorted(ranked, key=lambda pair: -pair[0].score)[: 4 * settings.max_detections]
    tiles, labels = np.array([tile for _, tile in ranked]), np.array([d.label for d, _ in ranked])
    conflicts = conflicts_of(geometry.stack(each.box for each, _ in ranked), labels)
    conflicts &= tiles[:, None] != tiles
    kept = nms(conflicts, -np.arange(len(ranked)))[: settings.max_detections]
    return [ranked[index][0] for index in kept]


def _in_tiles(
    image: Image, detect: Detect, settings: DetectorSettings, voter: Voter
) -> Iterator[list[Detection]]:
    """For each tile, the whole objects whose centres lie in its core."""
    size, (height, width) = settings.min_size, image.shape[:2]
    side = (math.sqrt(voter.max_search_area) - 2 * MARGIN) * size
    spans = (
        itertools.pairwise(np.linspace(0, length, math.ceil(length / side) + 1))
        for length in (width, height)
    )
    for (left, right), (top, bottom) in itertools.product(*spans):
        core = np.array([left, top, right, bottom])
        tile = geometry.clip((core + MARGIN * size * _OUTWARDS).round(), width, height)
        own = (core + _SLACK * size * _OUTWARDS)[None]
        found = detect(np.ascontiguousarray(geometry.cut_out(image, tile)), settings)
        yield [
            each
            for each in (shifted(each, tile[:2], width, height) for each in found)
            if geometry.within(geometry.centres(np.array([each.box])), own)[0]
            and not is_cut_off(each, tile, width, height)
        ]


def is_cut_off(detection: Detection, window: Array, width: int, height: int) -> bool:
    """Whether it reaches an edge of a (4,) window that is no edge of the image."""
    inner_edges = window != (0, 0, width, height)
    return bool((inner_edges & ((window - detection.bounds) * _OUTWARDS < 1)).any())
