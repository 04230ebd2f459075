"""COCO: boxes, polygons, run-length masks and crowds."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ism_tracker.io.datasets import regions
from ism_tracker.io.datasets.entries import Entry, stated_size
from ism_tracker.io.datasets.regions import Region, clean_label, is_set
from ism_tracker.io.datasets.scan import Survey
from ism_tracker.io.limits import check_image_size
from ism_tracker.io.text import naming, number
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError


def is_coco(document: Any) -> bool:
    """Whether a JSON document has COCO's lists, and not just captions in them."""
    if not isinstance(document, dict) or not {"images", "annotations"} <= set(document):
        return False
    return not any("caption" in item for item in (document["annotations"] or [])[:1])


def read_coco(document: dict[str, Any], file: Path, survey: Survey) -> Iterator[Entry]:
    """One entry for each listed image that is there."""
    names = {_key(item["id"]): item["name"] for item in document.get("categories") or []}
    found = defaultdict(list)
    for index, item in enumerate(document["annotations"] or [], 1):
        with naming(f"{file}, annotation {index}"):
            category = _key(item.get("category_id"))
            if names and category not in names:
                raise InputError(f"category {category} is not among the categories")
            label = clean_label(names.get(category, item.get("category_id")))
            found[_key(item["image_id"])].append(_region(item, label))
    images = {_key(item["id"]): item for item in document["images"]}
    if len(images) < len(document["images"]):
        raise InputError("two images have the same id")
    for key in sorted(found.keys() - images.keys()):
        survey.notes.add("Skipped, as the image is not listed", f"image_id {key} in {file.name}")
    for key, item in images.items():
        if image := survey.image(file, str(item["file_name"])):
            size = stated_size(item.get("width"), item.get("height"))
            yield Entry(image, file, tuple(found[key]), size)


def _key(identifier: Any) -> str:
    """7, 7.0 and "7" are one ID."""
    return str(identifier).strip().removesuffix(".0")


def _region(item: dict[str, Any], label: str | None) -> Region:
    attributes = item.get("attributes") if isinstance(item.get("attributes"), dict) else None
    flags = {**(attributes or {}), **item}
    ignored = any(is_set(flags.get(name)) for name in ("iscrowd", "ignore", "difficult"))
    outline = item.get("segmentation") or []
    polygons: tuple[Array, ...] = ()
    stencil = None
    if isinstance(outline, dict):
        counts, size = outline["counts"], outline["size"]
        if not (isinstance(counts, str | list) and isinstance(size, list) and len(size) == 2):
            raise InputError("a run-length mask needs counts, and a size of height and width")
        stencil = partial(_mask, counts, *size)
    else:
        parts = outline if all(isinstance(part, list) for part in outline) else [outline]
        points = (regions.read_points(part, "a polygon") for part in parts if part)
        polygons = tuple(polygon for polygon in points if len(polygon) >= 3)
    if item.get("bbox") and (any(item["bbox"]) or not outline):
        degrees = number(flags.get("rotation") or 0, "rotation")
        box = regions.turned(regions.box_from_extent(item["bbox"], "bbox"), degrees)
    elif stencil:
        box = regions.mask_box(stencil()[0])
    elif polygons:
        box = regions.bounds(np.vstack(polygons))
    else:
        raise InputError("it has neither a bbox nor a segmentation")
    return Region(box, label, ignored, polygons, stencil)


def _mask(counts: str | list[Any], rows: Any, columns: Any) -> tuple[Array, int, int]:
    height, width = int(number(rows, "a mask's height")), int(number(columns, "a mask's width"))
    check_image_size(width, height)
    if isinstance(counts, str):
        runs = _unpack_runs(counts)
    else:
        runs = [int(number(count, "a run length")) for count in counts]
    return regions.from_run_lengths(runs, width, height).T, 0, 0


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
