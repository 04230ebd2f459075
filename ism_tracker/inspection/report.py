"""The tables and figures of the HTML report. Its text and layout are in `data/report.html`."""

import base64
import io
from collections.abc import Sequence
from typing import Any, TypeAlias

import cv2
import jinja2
import numpy as np
from matplotlib.figure import Figure as Chart

from ism_tracker.detection.hypotheses import Probe
from ism_tracker.drawing import draw_detections, marks
from ism_tracker.features.pyramid import shrink
from ism_tracker.inspection.entries import Usage, entropies
from ism_tracker.inspection.stability import Stability
from ism_tracker.io.images import encode_image
from ism_tracker.training.dataset import Example, TrainingScene, silhouette
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image
from ism_tracker.types.detections import Detection
from ism_tracker.types.pictures import Frame

Figure: TypeAlias = tuple[str, str]
"""A data URL and a caption."""

TILE = 40
_WIDTH, _EXAMPLE_WIDTH, _SHOWN_ENTRIES, _EXPLAINED = 580, 182, 8, 30
_CORE = 0.2
"""The fraction of a box's sides, around its centre, in which votes are its own."""


def render(**context: Any) -> str:
    """The page. All text that goes in is escaped."""
    loader = jinja2.PackageLoader("ism_tracker.inspection", "data")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    # A file's name may hold bytes that are no characters.
    return environment.get_template("report.html").render(context).encode(errors="replace").decode()


def codebook_section(probe: Probe, usage: Usage, faces: Array) -> dict[str, Any]:
    """The thesis's tables 7.1 and 6.1, and every entry. `faces` are the entries' portraits."""
    counts, bits = probe.counts(usage.inside), entropies(faces)
    rows = []
    for name, verdict in (("Useful", 1), ("Undecided", 0), ("Not useful", -1)):
        own = usage.verdicts == verdict
        columns = (each[own] for each in (*counts.values(), bits))
        spreads = [f"{each.mean():.1f} ± {each.std():.1f}" if own.any() else "" for each in columns]
        rows.append((name, own.sum(), *spreads))
    components, usefulness = list(probe.entry_votes()), usage.usefulness
    has_portraits, cards = probe.portraits() is not None, []
    for entry in np.argsort(-usefulness, kind="stable").tolist():
        crops = [faces[entry], *usage.crops[entry, :-1]] if has_portraits else usage.crops[entry]
        votes = max((each[entry] for each in components), key=np.max)
        strip = np.hstack([*map(_tile, crops), _vote_picture(votes)])
        cards.append(_figure(strip, f"Entry {entry}, usefulness {usefulness[entry]:.1f}"))
    caption = "Useful and not useful mean three standard deviations from chance."
    bins, totals = np.linspace(-4, 4, 33), [f"{each.sum():.0f}" for each in counts.values()]
    return {
        "headings": list(counts),
        "totals": [len(faces), *totals, f"{bits.mean():.2f}"],
        "by_usefulness": rows,
        "chart": _histogram(np.log2(usefulness), bins, "log2 of usefulness", "entries", caption),
        "has_portraits": has_portraits,
        "entries": cards,
    }


def example_cards(examples: Sequence[Example]) -> dict[str, list[Figure]]:
    """The crops that a model keeps, by label. What lies outside a mask is darkened."""
    cards: dict[str, list[Figure]] = {}
    for example in sorted(examples, key=lambda each: each.instance.label):
        image, label = example.picture.image.copy(), example.instance.label
        if example.instance.mask is None:
            corners = geometry.corners(example.instance.box)
            marks.draw_outline(image, corners, marks.colour_of(label))
        else:
            image[silhouette(example) == 0] //= 3
        cards.setdefault(label, []).append(_figure(image, example.picture.name, _EXAMPLE_WIDTH))
    return cards


def negative_cards(scenes: Sequence[TrainingScene]) -> list[Figure]:
    """The other pictures that a model keeps."""
    return [_figure(each.picture.image, each.picture.name, _EXAMPLE_WIDTH) for each in scenes]


def image_section(frame: Frame, found: Sequence[Detection], faces: Array) -> dict[str, Any]:
    """One image's detections, and the evidence of each."""
    drawn, confident = frame.image.copy(), sum(bool(each.confident) for each in found)
    draw_detections(drawn, found)
    caption = f"{confident} confident, and {len(found) - confident} weak (dashed)"
    return {
        "name": frame.name,
        "detections": _figure(drawn, caption, _WIDTH),
        "evidence": [_evidence(frame.image, each, faces) for each in found[:_EXPLAINED]],
    }


def vote_figures(
    probe: Probe, image: Image, min_size: float, labels: Sequence[str], found: Sequence[Detection]
) -> list[list[Figure]]:
    """For each label, its votes before and after starving."""
    figures = []
    for label, name in enumerate(labels):
        taken = geometry.stack(each.box for each in found if each.confident and each.label == name)
        before, after = vote_maps(probe, image, min_size, label, taken)
        figures.append(
            [
                _figure(_heated(image, votes / max(before.max(), 1e-9)), f"{name}: votes {when}")
                for votes, when in ((before, "before starving"), (after, "after starving"))
            ]
        )
    return figures


def vote_maps(
    probe: Probe, image: Image, min_size: float, label: int, taken: Array
) -> tuple[Array, Array]:
    """Two float32 maps of the image: before, and after the (n, 4) boxes have taken their parts."""
    zoom = _WIDTH / max(image.shape[:2])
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


def stability_section(measured: Stability | None) -> dict[str, Any] | None:
    """The thesis's figures 6.3 to 6.5."""
    if measured is None or not len(measured.runs):
        return None
    counts = len(measured.lives), measured.lives.sum(), len(measured.frequencies)
    charts = (
        (measured.frequencies, "pieces", "Frequency: in how many frames a piece is there"),
        (measured.runs, "runs", "Run lengths: how long it stays without a break"),
        (measured.longest_runs, "pieces", "Each piece's longest run"),
    )
    bins, axis = np.linspace(0, 100, 21), "% of the object's frames"
    return {
        "counts": [*counts, f"{np.mean(measured.frequencies > 0.5):.1%}"],
        "charts": [_histogram(100 * values, bins, axis, *words) for values, *words in charts],
    }


def _heated(image: Image, fractions: Array) -> Image:
    heat = cv2.applyColorMap((255 * fractions.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_INFERNO)
    return cv2.addWeighted(heat, 0.8, shrink(image, *fractions.shape[::-1]), 0.2, 0)


def _evidence(image: Image, detection: Detection, faces: Array) -> Figure:
    drawn, evidence = image.copy(), detection.evidence
    assert evidence is not None
    draw_detections(drawn, [detection], evidence=True)
    box = np.array(detection.bounds)
    around = box + 0.2 * geometry.sizes(box) * np.array([-1, -1, 1, 1])
    crop = geometry.cut_out(drawn, around)
    given = np.bincount(evidence.entries, evidence.weights, len(faces))
    best = [entry for entry in np.argsort(-given)[:_SHOWN_ENTRIES].tolist() if given[entry]]
    blanks = [np.full_like(faces[0], 255)] * (_SHOWN_ENTRIES - len(best))
    strip = np.hstack([_tile(face) for face in (*faces[best], *blanks)])
    crop = shrink(crop, strip.shape[1], max(len(crop) * strip.shape[1] // crop.shape[1], 1))
    entries = ", ".join(f"{entry} ({given[entry] / given.sum():.0%})" for entry in best)
    kind = "" if detection.confident else " (weak)"
    return _figure(
        np.vstack([crop, np.full_like(strip[:3], 255), strip]),
        f"{detection.label} {detection.score:.2f}{kind}, {len(evidence)} parts. Entries {entries}",
    )


def _tile(picture: Image) -> Image:
    """(TILE, TILE + 2, 3): a small square picture, and a gap to its right."""
    return np.pad(cv2.resize(picture, (TILE, TILE)), ((0, 0), (0, 2), (0, 0)), constant_values=255)


def _vote_picture(votes: Array) -> Image:
    """(TILE, 2.5 TILE, 3) from (rows, columns) votes, in their true proportions."""
    width = TILE * 5 // 2
    zoom = min(width / votes.shape[1], TILE / votes.shape[0])
    columns, rows = (max(int(side * zoom), 1) for side in votes.shape[::-1])
    fractions = cv2.resize(np.ascontiguousarray(votes, np.float32), (columns, rows))
    fractions = (fractions / (np.abs(fractions).max() + 1e-12))[..., None]
    ink = np.where(fractions > 0, (215, 215, 30), (50, 140, 215)) * np.abs(fractions) ** 0.7
    picture = np.full((TILE, width, 3), 255, np.uint8)
    top, left = (TILE - rows) // 2, (width - columns) // 2
    picture[top : top + rows, left : left + columns] = 240 - ink
    cv2.drawMarker(picture, (left + columns // 2, top + rows // 2), (0, 0, 0), cv2.MARKER_CROSS, 6)
    return picture


def _figure(image: Image, caption: str, width: int | None = None) -> Figure:
    """A picture over its caption, scaled to a width in pixels if one is given."""
    if width:
        height = max(round(len(image) * width / image.shape[1]), 1)
        how = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_CUBIC
        image = cv2.resize(image, (width, height), interpolation=how)
    return _embedded("jpeg", encode_image(image, ".jpg"), caption)


def _histogram(values: Array, bins: Array, axis: str, counted: str, caption: str) -> Figure:
    """Counts on a logarithmic scale."""
    chart, buffer = Chart(figsize=(3.7, 2.6), dpi=100, constrained_layout=True), io.BytesIO()
    axes = chart.subplots()
    axes.hist(np.clip(values, bins[0], bins[-1]), bins.tolist(), color="#3b6ea5", rwidth=0.9)
    axes.set(xlabel=axis, ylabel=counted, yscale="symlog")
    chart.savefig(buffer, format="png", metadata={"Software": None})
    return _embedded("png", buffer.getvalue(), caption)


def _embedded(kind: str, data: bytes, caption: str) -> Figure:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}", caption
