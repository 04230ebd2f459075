"""COCO, with polygons, run-length masks and crowds; and labelme's one file for each image."""

import base64
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_tracker.io.datasets.records import (
    Annotation,
    EmbeddedRecord,
    ImageRecord,
    bounds,
    box_from_extent,
    clean_label,
    ellipse,
    from_run_lengths,
    is_set,
    joined,
    mask_box,
    read_points,
    stated_size,
    turned,
)
from ism_tracker.io.datasets.scan import DatasetScan, unsupported
from ism_tracker.io.images import check_image_size, decode_pixels
from ism_tracker.io.pixels import to_bgr
from ism_tracker.io.text import naming, number, read_json
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError


def is_coco(document: Any) -> bool:
    """Whether a JSON document has COCO's lists, and not just captions in them."""
    if not isinstance(document, dict) or not {"images", "annotations"} <= set(document):
        return False
    return not any("caption" in item for item in (document["annotations"] or [])[:1])


def read_coco(document: dict[str, Any], file: Path, scan: DatasetScan) -> Iterator[ImageRecord]:
    """One record for each listed image that is there."""
    if any("segments_info" in item for item in (document["annotations"] or [])[:1]):
        raise unsupported("COCO panoptic")
    names = {_key(item["id"]): item["name"] for item in document.get("categories") or []}
    found = defaultdict(list)
    for index, item in enumerate(document["annotations"] or [], 1):
        with naming(f"{file}, annotation {index}"):
            category = _key(item.get("category_id"))
            if names and category not in names:
                raise InputError(f"category {category} is not among the categories")
            label = clean_label(names.get(category, item.get("category_id")))
            found[_key(item["image_id"])].append(_coco_annotation(item, label))
    images = {_key(item["id"]): item for item in document["images"]}
    if len(images) < len(document["images"]):
        raise InputError("two images have the same id")
    for key in sorted(found.keys() - images.keys()):
        scan.notes.add("Skipped, as the image is not listed", f"image_id {key} in {file.name}")
    for key, item in images.items():
        if image := scan.image(file, str(item["file_name"])):
            size = stated_size(item.get("width"), item.get("height"))
            complete = is_set(item["complete"]) if "complete" in item else None
            yield ImageRecord(image, file, tuple(found[key]), size, complete=complete)


def _key(identifier: Any) -> str:
    """7, 7.0 and "7" are one ID."""
    return str(identifier).strip().removesuffix(".0")


def _coco_annotation(item: dict[str, Any], label: str | None) -> Annotation:
    attributes = item.get("attributes") if isinstance(item.get("attributes"), dict) else None
    flags = {**(attributes or {}), **item}
    ignored = any(is_set(flags.get(name)) for name in ("iscrowd", "ignore", "difficult"))
    outline = item.get("segmentation") or []
    polygons: tuple[Array, ...] = ()
    lazy_mask = None
    if isinstance(outline, dict):
        counts, size = outline["counts"], outline["size"]
        if not (isinstance(counts, str | list) and isinstance(size, list) and len(size) == 2):
            raise InputError("a run-length mask needs counts, and a size of height and width")
        lazy_mask = partial(_coco_mask, counts, *size)
    else:
        parts = outline if all(isinstance(part, list) for part in outline) else [outline]
        points = (read_points(part, "a polygon") for part in parts if part)
        polygons = tuple(polygon for polygon in points if len(polygon) >= 3)
    if item.get("bbox") and (any(item["bbox"]) or not outline):
        degrees = number(flags.get("rotation") or 0, "rotation")
        box = turned(box_from_extent(item["bbox"], "bbox"), degrees)
    elif lazy_mask:
        box = mask_box(lazy_mask()[0])
    elif polygons:
        box = bounds(np.vstack(polygons))
    else:
        raise InputError("it has neither a bbox nor a segmentation")
    return Annotation(box, label, ignored, polygons, lazy_mask)


def _coco_mask(counts: str | list[Any], rows: Any, columns: Any) -> tuple[Array, int, int]:
    height, width = int(number(rows, "a mask's height")), int(number(columns, "a mask's width"))
    check_image_size(width, height)
    if isinstance(counts, str):
        runs = _unpack_runs(counts)
    else:
        runs = [int(number(count, "a run length")) for count in counts]
    return from_run_lengths(runs, width, height).T, 0, 0


def _unpack_runs(text: str) -> list[int]:
    """Each run is a signed number in groups of five bits, relative to the run two before it."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        group = ord(character) - ord("0")
        value |= (group & 0x1F) << shift
        shift += 5
        if not group & 0x20:
            if group & 0x10:
                value -= 1 << shift
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


_ENCLOSING = ("rectangle", "polygon", "circle", "mask", "rotation", "oriented_rectangle")
_OPEN = ("point", "points", "line", "linestrip")


def is_labelme(document: Any) -> bool:
    """Whether a JSON document is labelme's."""
    return isinstance(document, dict) and "shapes" in document


def read_labelme(document: dict[str, Any], file: Path, scan: DatasetScan) -> Iterator[ImageRecord]:
    """The file's one record, unless its image is neither there nor inside it."""
    objects: dict[object, Annotation] = {}
    for index, shape in enumerate(document["shapes"] or []):
        kind = str(shape.get("shape_type") or "polygon").strip().lower()
        if kind in _OPEN:
            scan.notes.add("Skipped shapes that enclose nothing", file.name)
        elif kind not in _ENCLOSING:
            raise InputError(f"shape {index + 1} has the unknown shape_type {kind!r:.40}")
        elif shape.get("label") != "_background_":
            annotation = _labelme_annotation(shape, kind)
            # The polygons of one group are the visible parts of one object.
            grouped = annotation.polygons and shape.get("group_id") not in (None, "")
            key = (annotation.label, shape["group_id"]) if grouped else index
            objects[key] = joined(objects[key], annotation) if key in objects else annotation
    found = tuple(objects.values())
    size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
    stated = str(document.get("imagePath") or "")
    if document.get("imageData") and not scan.look_for_image(file, stated, own_name=True):
        yield EmbeddedRecord(file, file, found, size, decode=partial(_embedded_image, file))
    elif image := scan.image(file, stated, own_name=True):
        yield ImageRecord(image, file, found, size)


def _labelme_annotation(shape: dict[str, Any], kind: str) -> Annotation:
    label = clean_label(shape.get("label"))
    flags = {**(shape.get("flags") or {}), **shape}
    ignored = any(is_set(flags.get(name)) for name in ("difficult", "ignore"))
    if label == "__ignore__":
        label, ignored = None, True
    points = read_points(shape.get("points"), "a shape's points")
    if kind == "circle":
        points = ellipse(points[0], np.full(2, np.linalg.norm(points[-1] - points[0])))
    box = bounds(points)
    if kind == "mask":
        # Its two points are the first and the last pixel.
        left, top, right, bottom = map(int, box)
        lazy_mask = partial(_labelme_mask, shape["mask"], left, top)
        return Annotation((left, top, right + 1, bottom + 1), label, ignored, lazy_mask=lazy_mask)
    outlined = kind in ("polygon", "circle") and len(points) >= 3
    return Annotation(box, label, ignored, (points,) if outlined else ())


def _decode(text: str, flags: int | None = None) -> Array:
    try:
        data = base64.b64decode(text)
    except (ValueError, TypeError):
        raise InputError("an image inside it is damaged") from None
    return decode_pixels(data, flags)


def _labelme_mask(text: str, left: int, top: int) -> tuple[Array, int, int]:
    return _decode(text, cv2.IMREAD_GRAYSCALE) > 0, left, top


def _embedded_image(file: Path) -> Array:
    with naming(file):
        return to_bgr(_decode(read_json(file)["imageData"]))
