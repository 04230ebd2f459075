"""Pascal VOC, dlib's imglab and CVAT's own format."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ism_tracker.io.datasets.records import (
    Annotation,
    ImageRecord,
    bounds,
    box_from_extent,
    clean_label,
    ellipse,
    from_run_lengths,
    is_set,
    joined,
    read_points,
    stated_size,
    turned,
)
from ism_tracker.io.datasets.scan import DatasetScan, split_of, unsupported
from ism_tracker.io.images import check_image_size
from ism_tracker.io.text import number, read_bytes
from ism_tracker.types.arrays import Array
from ism_tracker.types.errors import InputError


def read_xml(file: Path, scan: DatasetScan) -> list[ImageRecord]:
    """The records of a file; none if it is XML of some other kind."""
    data = read_bytes(file).lstrip()
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{file} is not valid XML: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    reader = {"annotation": _read_voc, "dataset": _read_dlib, "annotations": _read_cvat}
    return list(reader[root.tag](root, file, scan)) if root.tag in reader else []


def _read_voc(root: Element, file: Path, scan: DatasetScan) -> Iterator[ImageRecord]:
    found = []
    for item in root.findall("object"):
        if item.find("bndbox") is None and item.find("polygon") is not None:
            raise unsupported("LabelMe XML")
        corners = [item.findtext(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]
        box = bounds(read_points(corners, "each corner in an object's bndbox"))
        # CVAT writes the box as it was before it was turned.
        degrees = item.findtext("attributes/attribute[name='rotation']/value") or 0
        box = turned(box, number(degrees, "rotation"))
        ignored = is_set(item.findtext("difficult"))
        found.append(Annotation(box, clean_label(item.findtext("name")), ignored))
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    stated = root.findtext("filename") or root.findtext("path") or ""
    if image := scan.image(file, stated, own_name=True):
        yield ImageRecord(image, file, tuple(found), size)


def _read_dlib(root: Element, file: Path, scan: DatasetScan) -> Iterator[ImageRecord]:
    for item in root.iter("image"):
        found = []
        for box in item.findall("box"):
            sides = [box.get(side) for side in ("left", "top", "width", "height")]
            edges = box_from_extent(sides, "each side of a box")
            ignored = is_set(box.get("ignore")) or is_set(box.get("difficult"))
            found.append(Annotation(edges, clean_label(box.findtext("label")), ignored))
        size = stated_size(item.get("width"), item.get("height"))
        if image := scan.image(file, item.get("file", "")):
            yield ImageRecord(image, file, tuple(found), size)


def _read_cvat(root: Element, file: Path, scan: DatasetScan) -> Iterator[ImageRecord]:
    if root.find("track") is not None:
        raise InputError("this is 'CVAT for video'; export it as 'CVAT for images' or MOT")
    for item in root.findall("image"):
        found: dict[object, Annotation] = {}
        for index, shape in enumerate(item):
            if shape.tag in ("box", "polygon", "ellipse", "mask"):
                part, group = _cvat_annotation(shape), shape.get("group_id", "0").strip()
                # The outlines of one group are the visible parts of one object.
                key = index if shape.tag == "box" or group in ("", "0") else (part.label, group)
                found[key] = joined(found[key], part) if key in found else part
            elif shape.tag != "tag":
                scan.notes.add("Skipped shapes that enclose nothing", item.get("name"))
        size = stated_size(item.get("width"), item.get("height"))
        # A project's export has a folder for each subset, in which names may repeat.
        subset, name = item.get("subset", ""), item.get("name", "")
        if image := scan.image(file, f"{subset}/{name}" if subset else name):
            yield ImageRecord(image, file, tuple(found.values()), size, split=split_of(subset))


def _cvat_annotation(shape: Element) -> Annotation:
    def points(*names: str) -> Array:
        return read_points([shape.get(name) for name in names], ", ".join(names))

    label = clean_label(shape.get("label"))
    ignored = any(
        flag.get("name") in ("difficult", "ignore", "ignored") and is_set(flag.text)
        for flag in shape.findall("attribute")
    )
    degrees = number(shape.get("rotation", 0), "rotation")
    if shape.tag == "box":
        box = bounds(points("xtl", "ytl", "xbr", "ybr"))
        return Annotation(turned(box, degrees), label, ignored)
    if shape.tag == "mask":
        left, top, width, height = map(int, points("left", "top", "width", "height").flat)
        check_image_size(width, height)
        lazy_mask = partial(_cvat_mask, shape.get("rle", ""), left, top, width, height)
        return Annotation(
            (left, top, left + width, top + height), label, ignored, lazy_mask=lazy_mask
        )
    if shape.tag == "ellipse":
        centre, radii = points("cx", "cy", "rx", "ry")
        outline = ellipse(centre, radii, degrees)
    else:
        outline = read_points(shape.get("points", "").replace(";", ",").split(","), "points")
    return Annotation(bounds(outline), label, ignored, (outline,))


def _cvat_mask(text: str, left: int, top: int, width: int, height: int) -> tuple[Array, int, int]:
    runs = [int(number(run, "a run length")) for run in text.split(",")]
    return from_run_lengths(runs, height, width), left, top
