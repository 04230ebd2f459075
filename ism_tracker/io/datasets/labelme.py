"""labelme: one JSON file for each image."""

import base64
import dataclasses
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_tracker.io.datasets import regions
from ism_tracker.io.datasets.entries import EmbeddedEntry, Entry, stated_size
from ism_tracker.io.datasets.regions import Region, clean_label, is_set
from ism_tracker.io.datasets.scan import Survey
from ism_tracker.io.images import decode_pixels
from ism_tracker.io.text import naming, read_json
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError

_ENCLOSING = ("rectangle", "polygon", "circle", "mask", "rotation", "oriented_rectangle")
_OPEN = ("point", "points", "line", "linestrip")


def is_labelme(document: Any) -> bool:
    """Whether a JSON document is labelme's."""
    return isinstance(document, dict) and "shapes" in document


def read_labelme(document: dict[str, Any], file: Path, survey: Survey) -> Iterator[Entry]:
    """The file's one entry, unless its image is neither there nor inside it."""
    objects: dict[object, Region] = {}
    for index, shape in enumerate(document["shapes"] or []):
        kind = str(shape.get("shape_type") or "polygon").strip().lower()
        if kind in _OPEN:
            survey.notes.add("Skipped shapes that enclose nothing", file.name)
        elif kind not in _ENCLOSING:
            raise InputError(f"shape {index + 1} has the unknown shape_type {kind!r:.40}")
        elif shape.get("label") != "_background_":
            region = _region(shape, kind)
            # The polygons of one group are the visible parts of one object.
            grouped = region.polygons and shape.get("group_id") not in (None, "")
            key = (region.label, shape["group_id"]) if grouped else index
            objects[key] = _joined(objects[key], region) if key in objects else region
    found = tuple(objects.values())
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    stated = str(document.get("imagePath") or "")
    if document.get("imageData") and not survey.look_for_image(file, stated, own_name=True):
        yield EmbeddedEntry(file, file, found, size, decode=partial(_embedded_image, file))
    elif image := survey.image(file, stated, own_name=True):
        yield Entry(image, file, found, size)


def _region(shape: dict[str, Any], kind: str) -> Region:
    label = clean_label(shape.get("label"))
    flags = {**(shape.get("flags") or {}), **shape}
    ignored = any(is_set(flags.get(name)) for name in ("difficult", "ignore"))
    if label == "__ignore__":
        label, ignored = None, True
    points = regions.read_points(shape.get("points"), "a shape's points")
    if kind == "circle":
        points = regions.ellipse(points[0], np.full(2, np.linalg.norm(points[-1] - points[0])))
    box = regions.bounds(points)
    if kind == "mask":
        # Its two points are the first and the last pixel.
        left, top, right, bottom = map(int, box)
        stencil = partial(_mask, shape["mask"], left, top)
        return Region((left, top, right + 1, bottom + 1), label, ignored, stencil=stencil)
    outlined = kind in ("polygon", "circle") and len(points) >= 3
    return Region(box, label, ignored, (points,) if outlined else ())


def _joined(first: Region, second: Region) -> Region:
    polygons = first.polygons + second.polygons
    return dataclasses.replace(first, box=regions.bounds(np.vstack(polygons)), polygons=polygons)


def _decode(text: str, flags: int) -> Array:
    try:
        data = base64.b64decode(text)
    except (ValueError, TypeError):
        raise InputError("an image inside it is damaged") from None
    return decode_pixels(data, flags)


def _mask(text: str, left: int, top: int) -> tuple[Array, int, int]:
    return _decode(text, cv2.IMREAD_GRAYSCALE) > 0, left, top


def _embedded_image(file: Path) -> Array:
    with naming(file):
        return _decode(read_json(file)["imageData"], cv2.IMREAD_COLOR)
