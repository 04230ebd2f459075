"""The parts of a report that show a model at work on an image or a video."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ism_tracker.detection.shape_model import ShapeModel, switches_of
from ism_tracker.drawing import draw_detections
from ism_tracker.features.pyramid import shrink
from ism_tracker.inspection.markup import Markup, figure, gallery, histogram, table, tag
from ism_tracker.inspection.model_sections import tile
from ism_tracker.inspection.probes import probe_of
from ism_tracker.inspection.stability import SHORTEST_LIFE, Stability
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.detections import Detection

_WIDTH, _SHOWN_DETECTIONS, _SHOWN_ENTRIES = 580, 6, 8
_CORE = 0.2
"""The share of a box's sides, around its centre, in which votes are its own."""


def search(
    model: ShapeModel, image: Image, min_size: float, detections: Sequence[Detection], faces: Array
) -> Iterator[Markup]:
    """One image's detections, its vote maps, and each detection's evidence."""
    drawn = image.copy()
    draw_detections(drawn, detections)
    confident = [each for each in detections if each.confident]
    weak = len(detections) - len(confident)
    yield figure(drawn, f"{len(confident)} confident, and {weak} weak (dashed)", _WIDTH)
    starves = model.voter.features == "patches" and switches_of(model.voter).starving
    yield tag(
        "p",
        "The maps show the most votes that an object's centre gets at any scale. After starving, "
        "the parts within a confident detection vote for it alone.",
        "" if starves else " This model does not starve as it detects; the map shows the effect.",
    )
    for label, name in enumerate(model.labels):
        taken = geometry.stack(each.box for each in confident if each.label == name)
        before, after = vote_maps(model, image, min_size, label, taken)
        yield gallery(
            [
                figure(_heated(image, votes / max(before.max(), 1e-9)), f"{name}: votes {when}")
                for votes, when in ((before, "before starving"), (after, "after starving"))
            ]
        )
    if detections:
        yield tag("h3", "Evidence")
        yield tag("p", "Dots are the strongest parts. Under them are the entries that gave most.")
        yield gallery([_evidence(image, each, faces) for each in detections], _SHOWN_DETECTIONS)


def vote_maps(
    model: ShapeModel, image: Image, min_size: float, label: int, taken: Array
) -> tuple[Array, Array]:
    """Two float32 maps of the image: before, and after the (n, 4) boxes have taken their parts."""
    zoom, probe = _WIDTH / max(image.shape[:2]), probe_of(model.voter)
    width, height = (max(round(side * zoom), 1) for side in image.shape[1::-1])
    before, after = np.zeros((2, height, width), np.float32)
    for most, boxes in ((before, taken[:0]), (after, taken)):
        for votes in probe.vote_maps(image, min_size, label, boxes):
            np.maximum(most, cv2.resize(votes, (width, height)), out=most)
    pixels = np.indices((height, width))[::-1].transpose(1, 2, 0) + 0.5
    for box in taken * zoom:
        distances = np.square((pixels - geometry.centres(box)) / (_CORE * geometry.extents(box)))
        np.maximum(after, before * np.exp(-(distances.sum(axis=2) ** 2)), out=after)
    return before, after


def stability(measured: Stability | None) -> Iterator[Markup]:
    """The thesis's figures 6.3 to 6.5."""
    if measured is None or not len(measured.runs):
        yield tag("p", f"No object was tracked through {SHORTEST_LIFE} frames.")
        return
    yield tag(
        "p",
        "A piece of evidence is an entry in one quadrant of one tracked object. Pieces that stay "
        "are those by which a tracker can know the object again.",
    )
    counts = len(measured.lives), measured.lives.sum(), len(measured.frequencies)
    yield table(
        ("Objects", "Their frames", "Pieces", "Pieces in over half of the frames"),
        [(*counts, f"{np.mean(measured.frequencies > 0.5):.1%}")],
    )
    charts = (
        (measured.frequencies, "pieces", "Frequency: in how many frames a piece is there"),
        (measured.runs, "runs", "Run lengths: how long it stays without a break"),
        (measured.longest_runs, "pieces", "Each piece's longest run"),
    )
    bins, axis = np.linspace(0, 100, 21), "% of the object's frames"
    yield gallery([histogram(100 * values, bins, axis, *words) for values, *words in charts])


def _heated(image: Image, shares: Array) -> Image:
    heat = cv2.applyColorMap((255 * shares.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_INFERNO)
    return cv2.addWeighted(heat, 0.8, shrink(image, *shares.shape[::-1]), 0.2, 0)


def _evidence(image: Image, detection: Detection, faces: Array) -> Markup:
    drawn, evidence = image.copy(), detection.evidence
    assert evidence is not None
    draw_detections(drawn, [detection], evidence=True)
    box = np.array(detection.bounds)
    around = box + 0.2 * geometry.sizes(box) * np.array([-1, -1, 1, 1])
    crop = geometry.cut_out(drawn, around)
    given = np.bincount(evidence.entries, evidence.weights, len(faces))
    best = [entry for entry in np.argsort(-given)[:_SHOWN_ENTRIES].tolist() if given[entry]]
    blanks = [np.full_like(faces[0], 255)] * (_SHOWN_ENTRIES - len(best))
    strip = np.hstack([tile(face) for face in (*faces[best], *blanks)])
    crop = shrink(crop, strip.shape[1], max(len(crop) * strip.shape[1] // crop.shape[1], 1))
    entries = ", ".join(f"{entry} ({given[entry] / given.sum():.0%})" for entry in best)
    kind = "" if detection.confident else " (weak)"
    return figure(
        np.vstack([crop, np.full_like(strip[:3], 255), strip]),
        f"{detection.label} {detection.score:.2f}{kind}, {len(evidence)} parts. Entries {entries}",
    )
