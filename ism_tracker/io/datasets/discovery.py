"""Works out which format a folder or file holds, and reads it."""

import dataclasses
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ism_tracker.io.datasets.image_formats import read_crops, read_masks
from ism_tracker.io.datasets.json_formats import is_coco, is_labelme, read_coco, read_labelme
from ism_tracker.io.datasets.records import ImageRecord
from ism_tracker.io.datasets.scan import (
    ANNOTATION_FOLDER,
    FORMATS,
    IMAGE_FOLDER,
    MASK_FOLDER,
    DatasetScan,
    Notes,
    choose_split,
    folder_above,
    read_list,
    stem_key,
)
from ism_tracker.io.datasets.sequences import read_sequence
from ism_tracker.io.datasets.xml_formats import read_xml
from ism_tracker.io.datasets.yolo import find_path, locate_splits, read_yolo
from ism_tracker.io.folders import PathLike, existing, list_files, natural_order
from ism_tracker.io.images import is_image
from ism_tracker.io.outputs import output_kind
from ism_tracker.io.text import read_json, read_lines, read_yaml
from ism_tracker.io.video import is_video
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import iou, stack
from ism_tracker.types.errors import InputError

_ANNOTATION_SUFFIXES = (".xml", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".tfrecord", ".mat")
_ROW_OF_NUMBERS = re.compile(rb"(?:[-\d.]+[ ,;\t]+){3}[-\d.]+")
_SAME_OBJECT_IOU = 0.7


def discover(paths: Iterable[PathLike], held_out: bool, notes: Notes) -> list[ImageRecord]:
    """The records of some folders and files, each image once, in a fixed order."""
    records: list[ImageRecord] = []
    of_folder: dict[Path, dict[Path, list[ImageRecord]]] = {}
    given = [Path(os.path.abspath(existing(path))) for path in paths]
    for path in given:
        if is_image(path) and path.is_file():
            if path.parent not in of_folder:
                of_folder[path.parent] = {}
                for record in _read_folder(DatasetScan(path.parent), wanted=given):
                    of_folder[path.parent].setdefault(record.file, []).append(record)
            if path not in of_folder[path.parent]:
                notes.add("Skipped, as it has no annotation", path.name)
            records += of_folder[path.parent].get(path, [])
        else:
            records += _read_path(path, held_out, notes)
    return _merged(records, notes)


def _read_path(path: Path, held_out: bool, notes: Notes) -> list[ImageRecord]:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in (".yaml", ".yml") and (records := _read_described(path, held_out, notes)):
        return records
    if suffix in (".yaml", ".yml", ".names", ".data", ".ini"):
        path = path.parent
    elif suffix in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        raise InputError(f"{path} is an archive; unpack it and name the folder")
    elif is_video(path) and suffix:
        raise InputError(f"{path} is a video with no annotations; mark the object with --box")
    scan = DatasetScan(path)
    is_list = suffix == ".txt" and _is_list(path)
    if path.is_dir():
        records = choose_split(_read_folder(scan), scan, held_out)
    elif is_list:
        records = _read_listed(path, scan)
    else:
        records = _read_files([path], path.parent, scan)
        if not records and not scan.notes.lines():
            raise scan.failure or InputError(f"{path} holds no {FORMATS} annotations")
    if scan.failure and not records:
        raise scan.failure
    notes.extend(scan.notes)
    # One order for all formats, so that the same labels give the same model.
    return records if is_list else sorted(records, key=lambda one: natural_order(str(one.file)))


def _read_described(file: Path, held_out: bool, notes: Notes) -> list[ImageRecord]:
    """What a YOLO YAML file locates; nothing, if its own folder is to be read instead."""
    splits, scan, records = locate_splits(file), DatasetScan(file), []
    document = read_yaml(file)
    is_beside = any((file.parent / name).is_dir() for name in ("images", "labels", "train"))
    if not (splits or is_beside) and isinstance(document, dict) and "train" in document:
        stated = "/".join(str(document[key]) for key in ("path", "train") if key in document)
        raise InputError(f"{file}: its data is not at {stated}; correct 'path' and 'train'")
    for split, place in splits:
        listed = None
        if not place.is_dir():
            listed = {find_path(line, place.parent) for _, line in read_lines(place)}
            if None in listed:
                notes.add("Skipped listed images that are missing", place.name)
        folders = [place] if listed is None else sorted({one.parent for one in listed if one})
        for folder in folders:
            part = DatasetScan(folder, file)
            with scan.skipping(folder):
                found = _read_folder(part, crops=False)
                records += [
                    dataclasses.replace(one, split=split)
                    for one in (found if split else choose_split(found, part, held_out))
                    if listed is None or one.file in listed
                ]
            if listed is None:
                scan.notes.extend(part.notes)
    if splits and not records:
        raise scan.failure or InputError(f"{file}: the images that it names have no labels")
    records = choose_split(records, scan, held_out)
    notes.extend(scan.notes)
    return sorted(records, key=lambda one: natural_order(str(one.file)))


def _read_folder(
    scan: DatasetScan, *, crops: bool = True, wanted: Sequence[Path] = ()
) -> list[ImageRecord]:
    """`wanted` are the images that the user named, which other files there need not concern."""
    root = scan.root
    listed = list_files(root)
    kinds = dict(zip(listed, map(output_kind, listed), strict=True))
    files = [file for file in listed if kinds[file] in (None, "mask", "coco") or file in wanted]
    if not any(map(is_image, files)):
        files += [file for file in listed if kinds[file] == "picture"]
    images = [file for file in files if is_image(file)]
    records = _read_files(files, root, scan) or _read_from_beside(images, scan)
    if records:
        used = {path for record in records for path in (record.file, record.origin)}
        photo_folders = {record.file.parent for record in records}
        for image in images:
            if image not in used and image.parent in photo_folders:
                scan.notes.add("Skipped, as it has no annotation", image.name)
        return records
    if scan.failure:
        raise scan.failure
    if not crops:
        return []
    # Taking whole photos for crops would teach nonsense without a word.
    for file in files:
        if not scan.notes.lines() and _may_annotate(file, wanted):
            raise InputError(f"{file} holds no {FORMATS} annotations")
    if scan.notes.lines():
        raise InputError(f"{root} has no annotation with its image. {scan.notes.lines()[0]}")
    if not images:
        raise InputError(f"{root} holds no images and no annotations")
    for video in filter(is_video, files):
        scan.notes.add("Skipped videos, which need --box", video.name)
    return list(read_crops([one for one in images if kinds[one] != "mask"] or images, scan))


def _may_annotate(file: Path, wanted: Sequence[Path]) -> bool:
    """Whether a file that no reader took looks like annotations: of the wanted images, if any."""
    suffix = file.suffix.lower()
    if suffix not in (*_ANNOTATION_SUFFIXES, ".txt"):
        return False
    data = file.read_bytes()
    if wanted and not any(one.stem == file.stem or os.fsencode(one.name) in data for one in wanted):
        return False
    return suffix != ".txt" or bool(_ROW_OF_NUMBERS.search(data[:4096]))


def _read_from_beside(images: Sequence[Path], scan: DatasetScan) -> list[ImageRecord]:
    """When the user names `images/` or `masks/`, the other half is in the folder next to it."""
    folder = folder_above(scan.root, IMAGE_FOLDER) or folder_above(scan.root, MASK_FOLDER)
    if folder is None or not images:
        return []
    files = list(images)
    for sibling in sorted(set(folder.parent.iterdir()) - {folder}):
        name = sibling.name
        if sibling.is_dir() and (ANNOTATION_FOLDER.fullmatch(name) or IMAGE_FOLDER.fullmatch(name)):
            files += list_files(sibling)
        elif sibling.suffix.lower() in (".xml", ".json") and not name.startswith("."):
            files.append(sibling)
    wanted = set(images)
    around = DatasetScan(folder, scan.names_file)
    found = [
        record
        for record in _read_files(files, folder.parent, around)
        if record.file in wanted or record.origin in wanted
    ]
    scan.failure = scan.failure or (None if found else around.failure)
    return found


def _read_files(files: Sequence[Path], top: Path, scan: DatasetScan) -> list[ImageRecord]:
    """Formats in the order of how much they can say, since the first to name an image wins."""
    records: list[ImageRecord] = []
    texts = []
    for file in sorted(files, key=lambda file: file.suffix.lower() != ".json"):
        suffix = file.suffix.lower()
        with scan.skipping(file):
            if suffix == ".json":
                records += list(_read_json(file, scan))
            elif suffix == ".xml":
                records += read_xml(file, scan)
            elif (file.parent.name.lower(), file.name.lower()) == ("gt", "gt.txt"):
                records += list(read_sequence(file, scan))
            elif suffix == ".txt":
                texts.append(file)
    records += read_yolo(texts, scan)
    records += read_masks([file for file in files if is_image(file)], top, scan)
    return records


def _read_json(file: Path, scan: DatasetScan) -> Iterator[ImageRecord]:
    document = read_json(file)
    try:
        if is_labelme(document):
            yield from read_labelme(document, file, scan)
        elif is_coco(document):
            yield from read_coco(document, file, scan)
    except KeyError as error:
        raise InputError(f"the field {error} is missing") from None
    except (TypeError, AttributeError) as error:
        raise InputError(f"a field is of the wrong kind: {error}") from None


def _is_list(file: Path) -> bool:
    in_sets = "imagesets" in (folder.name.lower() for folder in file.parents)
    first_line = file.read_bytes()[:4096].strip().partition(b"\n")[0].strip()
    return in_sets or is_image(Path(os.fsdecode(first_line)))


def _read_listed(file: Path, scan: DatasetScan) -> list[ImageRecord]:
    """The images that a list names, in its order."""
    sets = folder_above(file, ANNOTATION_FOLDER)
    by_name: dict[str, list[ImageRecord]] = {}
    for record in _read_folder(DatasetScan((sets or file).parent)):
        by_name.setdefault(stem_key(record.file.name), []).append(record)
    names = read_list(file)
    for name in names:
        if name not in by_name:
            scan.notes.add("Skipped, as its image or annotation is missing or unreadable", name)
    return [record for name in names for record in by_name.get(name, [])]


def _merged(records: Iterable[ImageRecord], notes: Notes) -> list[ImageRecord]:
    """Files of one format add up, as with one file for each label. Other formats are copies."""
    merged: dict[tuple[Path, int | None], ImageRecord] = {}
    for record in records:
        first = merged.setdefault((record.file, record.frame), record)
        if first is record:
            continue
        same_kind = (first.origin.suffix, first.size) == (record.origin.suffix, record.size)
        if same_kind and type(first) is type(record) is ImageRecord and not record.relative:
            same = iou(_boxes(record), _boxes(first)).max(axis=1, initial=0) > _SAME_OBJECT_IOU
            new = tuple(itertools.compress(record.annotations, ~same))
            merged[record.file, record.frame] = dataclasses.replace(
                first, annotations=first.annotations + new
            )
        elif first.origin != record.origin:
            notes.add("Skipped, as another file annotates the same image", record.origin.name)
    return list(merged.values())


def _boxes(record: ImageRecord) -> Array:
    return stack(annotation.box for annotation in record.annotations)
