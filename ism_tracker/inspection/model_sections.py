"""The parts of a report that need only the model."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ism_tracker.detection.hypotheses import Voter
from ism_tracker.drawing import marks
from ism_tracker.inspection.entries import Usage, entropies, origins
from ism_tracker.inspection.markup import Markup, figure, gallery, histogram, table, tag
from ism_tracker.inspection.probes import probe_of
from ism_tracker.training.dataset import Example
from ism_tracker.training.masks import silhouette
from ism_tracker.types import boxes as geometry
from ism_tracker.types.arrays import Array, Image

TILE = 40
_SHOWN_ENTRIES, _SHOWN_EXAMPLES, _EXAMPLE_WIDTH = 40, 24, 182


def statistics(voter: Voter, usage: Usage, faces: Array) -> Iterator[Markup]:
    """The thesis's tables 7.1 and 6.1. `faces` are the entries' portraits."""
    patches, vectors = origins(voter, usage)
    bits = entropies(faces)
    counted = voter.features == "patches"
    names = ("Patches", "Vectors") if counted else ("Matches on examples", "Offsets voted for")
    yield table(
        ("Entries", *names, "Mean entropy, bits"),
        [(voter.entry_count, f"{patches.sum():.0f}", vectors.sum(), f"{bits.mean():.2f}")],
    )
    yield tag(
        "p",
        "An entry's usefulness is its share of all matches inside the examples' boxes, divided by "
        "its share around them and in backgrounds. Above 1, it is a sign of an object. The model "
        "was taught from these examples, so new ones would give lower figures.",
    )
    rows = []
    for name, verdict in (("Useful", 1), ("Undecided", 0), ("Not useful", -1)):
        own = usage.verdicts == verdict
        columns = (each[own] for each in (patches, vectors, bits))
        spreads = [f"{each.mean():.1f} ± {each.std():.1f}" if own.any() else "" for each in columns]
        rows.append((name, own.sum(), *spreads))
    yield table(("", "Entries", *names, "Entropy, bits"), rows)
    yield histogram(
        np.log2(usage.usefulness),
        np.linspace(-4, 4, 33),
        "log2 of usefulness",
        "entries",
        "Useful and not useful mean three standard deviations from chance.",
    )


def codebook(voter: Voter, usage: Usage, faces: Array) -> Iterator[Markup]:
    """Every entry with its votes, the most useful first."""
    counted = voter.features == "patches"
    yield tag(
        "p",
        f"Each strip shows {'the entry, then the' if counted else 'the'} places on the examples "
        "where it is most active, then its votes. There the part lies on the cross; red is where "
        "it puts the object's centre, and blue where it speaks against one. The most useful come "
        "first.",
    )
    shapes, usefulness = list(probe_of(voter).entry_votes()), usage.usefulness
    cards = []
    for entry in np.argsort(-usefulness, kind="stable").tolist():
        crops = [faces[entry], *usage.crops[entry, :-1]] if counted else usage.crops[entry]
        votes = shapes[int(np.argmax([each[entry].max() for each in shapes]))][entry]
        strip = np.hstack([*map(tile, crops), _vote_picture(votes)])
        cards.append(figure(strip, f"Entry {entry}, usefulness {usefulness[entry]:.1f}"))
    yield gallery(cards, _SHOWN_ENTRIES)


def examples(taught: Sequence[Example]) -> Iterator[Markup]:
    """The crops that a model keeps, by label. What lies outside a mask is darkened."""
    for label in sorted({example.instance.label for example in taught}):
        cards = []
        for example in (each for each in taught if each.instance.label == label):
            image, instance = example.picture.image.copy(), example.instance
            if instance.mask is None:
                marks.draw_outline(image, geometry.corners(instance.box), marks.colour_of(label))
            else:
                image[silhouette(example) == 0] //= 3
            name = example.picture.name.replace("\\", "/").rpartition("/")[2]
            cards.append(figure(image, name, _EXAMPLE_WIDTH))
        yield tag("h3", f"{label} ({len(cards)})")
        yield gallery(cards, _SHOWN_EXAMPLES)


def tile(picture: Image) -> Image:
    """(TILE, TILE + 2, 3): a small square picture, and a gap to its right."""
    return np.pad(cv2.resize(picture, (TILE, TILE)), ((0, 0), (0, 2), (0, 0)), constant_values=255)


def _vote_picture(votes: Array) -> Image:
    """(TILE, 2.5 TILE, 3) from (rows, columns) votes, in their true proportions."""
    width = TILE * 5 // 2
    zoom = min(width / votes.shape[1], TILE / votes.shape[0])
    columns, rows = (max(int(side * zoom), 1) for side in votes.shape[::-1])
    shares = cv2.resize(np.ascontiguousarray(votes, np.float32), (columns, rows))
    shares = (shares / (np.abs(shares).max() + 1e-12))[..., None]
    ink = np.where(shares > 0, (215, 215, 30), (50, 140, 215)) * np.abs(shares) ** 0.7
    picture = np.full((TILE, width, 3), 255, np.uint8)
    top, left = (TILE - rows) // 2, (width - columns) // 2
    picture[top : top + rows, left : left + columns] = 240 - ink
    cv2.drawMarker(picture, (left + columns // 2, top + rows // 2), (0, 0, 0), cv2.MARKER_CROSS, 6)
    return picture
