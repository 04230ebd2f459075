"""An object's appearance: its evidence, summed by codebook entry and by stripe of the box.

A box is resampled to a small grid, and each point of it gives two entries: its tone with its
tint, and its tone with the strength and direction of the edge there. The entries are cells of a
fixed lattice rather than clusters, so there is nothing to learn or store, and a few table
look-ups find them.

These are local colour and gradient histograms, compared by the Hellinger kernel. They are summed in
stripes (Gray and Tao, 2008) rather than the thesis's quadrants, because an object that turns
round swaps its sides.
"""

import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.boxes import cut_out
from ism_tracker.types.detections import Detection


class AppearanceParameters:
    """Searched for HOTA on three MOTChallenge sequences. Triples go by source of evidence; the
    embedding's were fitted to DINOv2 on the same sequences.
    """

    first_distance = (0.16, 0.62, 0.28)  # from a model to its object's next descriptor
    gain = (5.8, 13.0, 8.0)  # log odds for each factor e in distance
    centring, centring_prior = 0.85, 1.3  # fraction of the mean model taken away; tracks
    model_seconds = 0.75  # time constant of the running mean
    min_distance = 0.06
    usual_trust = 0.6  # in an object's own usual distance, against its source's
    even_now, even_later = 0.56, 0.35  # powers of the usual distance at which the odds are even
    drift_seconds = 1.0  # from the one to the other
    min_odds, max_odds = -8.0, 7.5


PARAMS = AppearanceParameters()


ROWS, COLUMNS = 40, 24
_TONES = 10
# Rings around the origin, as (inner radius, sectors). Most things are nearly grey, so the tints
# are finest there.
_TINT_RINGS = ((2.5, 6), (7.0, 8), (18.0, 10), (45.0, 12))
_EDGE_RINGS = ((5.0, 4), (18.0, 4))


def _polar_cells(rings: tuple[tuple[float, int], ...], turn: float) -> tuple[Array, int]:
    """The cell of each pair of bytes, whose origin is (128, 128), and the number of cells."""
    y, x = np.mgrid[-128:128, -128:128]
    radius, angle = np.hypot(x, y), np.arctan2(y, x) / turn
    cells, count = np.zeros((256, 256), np.int16), 1
    for inner, sectors in rings:
        cells[radius >= inner] = count + np.round(angle[radius >= inner] * sectors) % sectors
        count += sectors
    return cells.ravel(), count


_TINT_OF, _TINTS = _polar_cells(_TINT_RINGS, 2 * np.pi)
_EDGE_OF, _EDGES = _polar_cells(_EDGE_RINGS, np.pi)
ENTRIES = _TONES * (_TINTS + _EDGES)
FINGERPRINT = zlib.crc32(_TINT_OF.tobytes() + _EDGE_OF.tobytes())

_FINE = 24
_FINE_TONE_OF = np.round(np.sqrt(np.arange(256) / 255) * (_TONES - 1) * _FINE).astype(np.uint8)
# Dithering shares a flat surface between two tones, so that its evidence changes smoothly with
# the light.
_DITHER = ((7 * np.arange(COLUMNS) + 11 * np.arange(ROWS)[:, None]) % _FINE).astype(np.int16)


def entries_in(image: Image, boxes: Array) -> Array:
    """(n, 2, ROWS, COLUMNS) int16: the two entries at each point of n > 0 boxes."""
    crops = np.zeros((len(boxes), 2 * (ROWS + 2), 2 * COLUMNS, 3), np.uint8)
    for crop, box in zip(crops, boxes.tolist(), strict=True):
        pixels = cut_out(image, box)
        if pixels.size > 3:  # OpenCV 4.5 refuses a slice of one pixel
            cv2.resize(pixels, crop.shape[1::-1], dst=crop)
    sheet = cv2.resize(
        crops.reshape(-1, 2 * COLUMNS, 3), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    )
    grey, red, blue = cv2.split(cv2.cvtColor(sheet, cv2.COLOR_BGR2YCrCb))
    across = cv2.Sobel(grey, cv2.CV_8U, 1, 0, ksize=1, delta=128)
    down = cv2.Sobel(grey, cv2.CV_8U, 0, 1, ksize=1, delta=128)

    def grids(plane: Array) -> Array:
        # A crop's first and last rows have edges against its neighbours on the sheet.
        return plane.reshape(-1, ROWS + 2, COLUMNS)[:, 1:-1]

    tone = (grids(cv2.LUT(grey, _FINE_TONE_OF)) + _DITHER) // _FINE * (_TINTS + _EDGES)
    tint = grids(_TINT_OF.take(red.astype(np.intp) << 8 | blue))
    edge = grids(_EDGE_OF.take(down.astype(np.intp) << 8 | across))
    return np.stack([tone + tint, tone + edge + _TINTS], axis=1)


IMAGE, DETECTOR, EMBEDDING = range(3)  # the sources of evidence


_STRIPES = 6
_BANDS = 10
_BATCH = 16  # boxes, whose arrays stay in the processor's cache
_FOLDED_ENTRIES = 512  # larger codebooks share cells


def _stripe_weights(heights: Array) -> Array:
    """(stripes, n) how much points at heights from 0 to 1 belong to each stripe."""
    return np.exp(-0.5 * ((heights * _STRIPES - 0.5 - np.arange(_STRIPES)[:, None]) / 0.6) ** 2)


_BAND_WEIGHTS = _stripe_weights((np.arange(_BANDS) + 0.5) / _BANDS).astype(np.float32)
_BAND_STARTS = (np.arange(ROWS) * _BANDS // ROWS * ENTRIES)[:, None]
_STRIPE_STARTS = _FOLDED_ENTRIES * np.arange(_STRIPES)[:, None]
_X, _Y = np.meshgrid(np.linspace(-1, 1, COLUMNS), np.linspace(-1, 1, ROWS))
# The middle of a box is most surely the object, and tint says more than edges do.
_POINT_WEIGHTS = (np.exp(-2.4 * _X**2 - 0.5 * _Y**2) * np.array([1, 0.5])[:, None, None]).ravel()


@dataclass(frozen=True, eq=False)
class Descriptors:
    """How some of a frame's detections look, in one codebook.

    Attributes:
        source: `IMAGE`, `DETECTOR` or `EMBEDDING`.
        codebook: its fingerprint.
        columns: which k detections they are.
        vectors: (k, d) of unit length.
    """

    source: int
    codebook: int
    columns: list[int]
    vectors: Array


@dataclass(eq=False, slots=True)
class AppearanceModel:
    """A running mean of one object's descriptors.

    Attributes:
        codebook: its fingerprint.
        vector: (d,) the mean.
        weight: how many clear descriptors it is affinity.
        usual: how far the object's own descriptors have been from it.
        stamp: when it last changed.
    """

    codebook: int
    vector: Array
    weight: float
    usual: float
    stamp: float

    def learn(self, vector: Array, distance: float, visibility: float, stamp: float) -> None:
        """Take in a descriptor at some distance, weighted by its visibility (0 to 1)."""
        # A sudden change is more often something in front of the object than the object.
        visibility *= min(1.0, 1.5 * self.usual / distance)
        forgotten = visibility * min((stamp - self.stamp) / PARAMS.model_seconds, 0.5)
        self.weight = self.weight * math.exp(-forgotten) + visibility
        rate = visibility / self.weight
        self.vector += rate * (vector - self.vector)
        self.usual += rate * (distance - self.usual)
        self.stamp = stamp


def image_descriptors(image: Image, boxes: Array) -> Descriptors:
    """How n > 0 boxes look in the generic codebook."""
    vectors = np.empty((len(boxes), _STRIPES * ENTRIES), np.float32)
    for start in range(0, len(boxes), _BATCH):
        cells = entries_in(image, boxes[start : start + _BATCH]) + _BAND_STARTS
        sums = np.empty((len(cells), _BANDS * ENTRIES), np.float32)
        for row, own in zip(sums, cells.reshape(len(cells), -1), strict=True):
            row[:] = np.bincount(own, _POINT_WEIGHTS, len(row))
        stripes = _BAND_WEIGHTS @ sums.reshape(len(cells), _BANDS, -1)
        vectors[start : start + _BATCH] = _unit_roots(stripes)
    return Descriptors(IMAGE, FINGERPRINT, list(range(len(boxes))), vectors)


def detector_descriptors(detections: Sequence[Detection]) -> list[Descriptors]:
    """How detections look by the evidence that they bring, for each codebook among them."""
    groups: dict[int, dict[int, Array]] = {}
    for column, detection in enumerate(detections):
        # The entries of a network that also gives an embedding mislead more than they tell.
        if detection.embedding is None and (evidence := detection.evidence):
            _, top, _, bottom = detection.box
            # Weights say what makes the object one of its kind, not what tells it from others.
            heights = np.clip((evidence.points[:, 1] - top) / (bottom - top), 0, 1)
            weights = _stripe_weights(heights)
            cells = evidence.entries % _FOLDED_ENTRIES + _STRIPE_STARTS
            sums = np.bincount(cells.ravel(), weights.ravel(), _STRIPES * _FOLDED_ENTRIES)
            if 0 < (total := sums.sum()) < math.inf:
                groups.setdefault(evidence.codebook, {})[column] = sums / total
    return [
        Descriptors(
            DETECTOR, name, list(sums), _unit_roots(np.array(list(sums.values()), np.float32))
        )
        for name, sums in groups.items()
    ]


def embedding_descriptors(detections: Sequence[Detection]) -> list[Descriptors]:
    """The detections' embeddings, for each network among them."""
    groups: dict[int, dict[int, Array]] = {}
    for column, detection in enumerate(detections):
        if detection.embedding is not None:
            network = hash((getattr(detection.evidence, "codebook", 0), len(detection.embedding)))
            groups.setdefault(network, {})[column] = detection.embedding
    return [
        Descriptors(EMBEDDING, network, list(own), np.array(list(own.values()), np.float32))
        for network, own in groups.items()
    ]


def _unit_roots(sums: Array) -> Array:
    flat = sums.reshape(len(sums), -1)
    return np.sqrt(flat / flat.sum(axis=1, keepdims=True))


def distances(
    models: Sequence[AppearanceModel],
    descriptors: Descriptors,
    blocks: Iterable[tuple[Array, Array]],
) -> Array:
    """(n, k) cosine distances within blocks of rows and columns; elsewhere a stranger's, 1.

    What most of the models have in common counts for little.
    """
    known = np.array([model.vector for model in models])
    common = known.sum(axis=0) * (PARAMS.centring / (len(models) + PARAMS.centring_prior))
    known -= common
    found = descriptors.vectors - common
    squares = [np.einsum("ij,ij->i", each, each) for each in (known, found)]
    apart = np.ones((len(known), len(found)), np.float32)
    for rows, columns in blocks:
        lengths = np.sqrt(squares[0][rows, None] * squares[1][columns] + 1e-12)
        apart[rows[:, None], columns] = 1 - known[rows] @ found[columns].T / lengths
    return np.maximum(apart, PARAMS.min_distance, out=apart)


def log_odds(models: Sequence[AppearanceModel], apart: Array, source: int, stamp: float) -> Array:
    """(n, k) how much likelier it is that descriptors at these distances show each model's object.

    The odds are even at a distance between the model's usual one and that of a stranger, which is
    about 1. So the scale adapts to the object, the codebook and the camera. That point moves out
    as the model grows stale.
    """
    prior = (1 - PARAMS.usual_trust) * math.log(PARAMS.first_distance[source])
    even = [
        (prior + PARAMS.usual_trust * math.log(model.usual))
        * (
            PARAMS.even_later
            + (PARAMS.even_now - PARAMS.even_later)
            * math.exp((model.stamp - stamp) / PARAMS.drift_seconds)
        )
        for model in models
    ]
    odds = PARAMS.gain[source] * (np.array(even, np.float32)[:, None] - np.log(apart))
    return np.minimum(np.maximum(odds, PARAMS.min_odds), PARAMS.max_odds)
