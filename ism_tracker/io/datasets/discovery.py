"""Works out which format a folder or file holds, and reads it."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ism_tracker.io.datasets.coco import is_coco, read_coco
from ism_tracker.io.datasets.crops import read_crops
from ism_tracker.io.datasets.entries import Entry
from ism_tracker.io.datasets.labelme import is_labelme, read_labelme
from ism_tracker.io.datasets.masks import read_masks
from ism_tracker.io.datasets.scan import (
    ANNOTATION_FOLDER,
    IMAGE_FOLDER,
    MASK_FOLDER,
    Notes,
    Survey,
    folder_above,
    stem_key,
)
from ism_tracker.io.datasets.sequences import read_sequence
from ism_tracker.io.datasets.splits import choose_split, read_list
from ism_tracker.io.datasets.xml_formats import read_xml
from ism_tracker.io.datasets.yolo import read_yolo
from ism_tracker.io.folders import PathLike, existing, list_files, natural_order
from ism_tracker.io.images import is_image
from ism_tracker.io.text import read_json
from ism_tracker.io.video import VIDEO_SUFFIXES
from ism_tracker.types.arrays import Array
from ism_tracker.types.boxes import iou, stack
from ism_tracker.types.errors import InputError

_FORMATS = "VOC, COCO, YOLO, labelme, CVAT, dlib or MOTChallenge"
_ANNOTATION_SUFFIXES = (".xml", ".json", ".csv")
_SAME_OBJECT = 0.7


def discover(paths: Iterable[PathLike], held_out: bool, notes: Notes) -> list[Entry]:
    """The entries of some folders and files, each image once, in a fixed order."""
    entries: list[Entry] = []
    of_folder: dict[Path, dict[Path, list[Entry]]] = {}
    for given in paths:
        path = Path(os.path.abspath(existing(given)))
        if is_image(path) and path.is_file():
            if path.parent not in of_folder:
                of_folder[path.parent] = {}
                for entry in _read_folder(Survey(path.parent)):
                    of_folder[path.parent].setdefault(entry.file, []).append(entry)
            if path not in of_folder[path.parent]:
                notes.add("Skipped, as it has no annotation", path.name)
            entries += of_folder[path.parent].get(path, [])
        else:
            entries += _read_path(path, held_out, notes)
    return _merged(entries, notes)


def _read_path(path: Path, held_out: bool, notes: Notes) -> list[Entry]:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in (".yaml", ".yml", ".names", ".data", ".ini"):
        path = path.parent
    elif suffix in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        raise InputError(f"{path} is an archive; unpack it and name the folder")
    elif suffix in VIDEO_SUFFIXES:
        raise InputError(f"{path} is a video with no annotations; mark the object with --box")
    survey = Survey(path)
    is_list = suffix == ".txt" and _is_list(path)
    if path.is_dir():
        entries = choose_split(_read_folder(survey), survey, held_out)
    elif is_list:
        entries = _read_listed(path, survey)
    else:
        entries = _read_files([path], path.parent, survey)
        if not entries and not survey.notes.lines():
            raise survey.failure or InputError(f"{path} holds no {_FORMATS} annotations")
    if survey.failure and not entries:
        raise survey.failure
    notes.extend(survey.notes)
    # One order for all formats, so that the same labels give the same model.
    return entries if is_list else sorted(entries, key=lambda one: natural_order(str(one.file)))


def _read_folder(survey: Survey) -> list[Entry]:
    root = survey.root
    files = list_files(root)
    images = [file for file in files if is_image(file)]
    entries = _read_files(files, root, survey) or _read_from_beside(images, survey)
    if entries:
        used = {path for entry in entries for path in (entry.file, entry.origin)}
        photo_folders = {entry.file.parent for entry in entries}
        for image in images:
            if image not in used and image.parent in photo_folders:
                survey.notes.add("Skipped, as it has no annotation", image.name)
        return entries
    if survey.failure:
        raise survey.failure
    # Taking whole photos for crops would teach nonsense without a word.
    for file in files:
        if file.suffix.lower() in _ANNOTATION_SUFFIXES and not survey.notes.lines():
            raise InputError(f"{file} holds no {_FORMATS} annotations")
    if survey.notes.lines():
        raise InputError(f"{root} has no annotation with its image. {survey.notes.lines()[0]}")
    if not images:
        raise InputError(f"{root} holds no images and no annotations")
    return list(read_crops(images, survey))


def _read_from_beside(images: Sequence[Path], survey: Survey) -> list[Entry]:
    """When the user names `images/` or `masks/`, the other half is in the folder next to it."""
    folder = folder_above(survey.root, IMAGE_FOLDER) or folder_above(survey.root, MASK_FOLDER)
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
    around = Survey(folder)
    found = [
        entry
        for entry in _read_files(files, folder.parent, around)
        if entry.file in wanted or entry.origin in wanted
    ]
    survey.failure = survey.failure or (None if found else around.failure)
    return found


def _read_files(files: Sequence[Path], top: Path, survey: Survey) -> list[Entry]:
    """Formats in the order of how much they can say, since the first to name an image wins."""
    entries: list[Entry] = []
    texts = []
    for file in sorted(files, key=lambda file: file.suffix.lower() != ".json"):
        suffix = file.suffix.lower()
        with survey.skipping(file):
            if suffix == ".json":
                entries += list(_read_json(file, survey))
            elif suffix == ".xml":
                entries += read_xml(file, survey)
            elif (file.parent.name.lower(), file.name.lower()) == ("gt", "gt.txt"):
                entries += list(read_sequence(file, survey))
            elif suffix == ".txt":
                texts.append(file)
    entries += read_yolo(texts, survey)
    entries += read_masks([file for file in files if is_image(file)], top, survey)
    return entries


def _read_json(file: Path, survey: Survey) -> Iterator[Entry]:
    document = read_json(file)
    try:
        if is_labelme(document):
            yield from read_labelme(document, file, survey)
        elif is_coco(document):
            yield from read_coco(document, file, survey)
    except KeyError as error:
        raise InputError(f"the field {error} is missing") from None
    except (TypeError, AttributeError) as error:
        raise InputError(f"a field is of the wrong kind: {error}") from None


def _is_list(file: Path) -> bool:
    in_sets = "imagesets" in (folder.name.lower() for folder in file.parents)
    first_line = file.read_bytes()[:4096].strip().partition(b"\n")[0].strip()
    return in_sets or is_image(Path(os.fsdecode(first_line)))


def _read_listed(file: Path, survey: Survey) -> list[Entry]:
    """The images that a list names, in its order."""
    sets = folder_above(file, ANNOTATION_FOLDER)
    by_name: dict[str, list[Entry]] = {}
    for entry in _read_folder(Survey((sets or file).parent)):
        by_name.setdefault(stem_key(entry.file.name), []).append(entry)
    names = read_list(file)
    for name in names:
        if name not in by_name:
            survey.notes.add("Skipped, as its image or annotation is missing or unreadable", name)
    return [entry for name in names for entry in by_name.get(name, [])]


def _merged(entries: Iterable[Entry], notes: Notes) -> list[Entry]:
    """Files of one format add up, as with one file for each label. Other formats are copies."""
    merged: dict[tuple[Path, int | None], Entry] = {}
    for entry in entries:
        first = merged.setdefault((entry.file, entry.frame), entry)
        if first is entry:
            continue
        same_kind = (first.origin.suffix, first.size) == (entry.origin.suffix, entry.size)
        if same_kind and type(first) is type(entry) is Entry and not entry.relative:
            same = iou(_boxes(entry), _boxes(first)).max(axis=1, initial=0) > _SAME_OBJECT
            new = tuple(itertools.compress(entry.regions, ~same))
            merged[entry.file, entry.frame] = dataclasses.replace(
                first, regions=first.regions + new
            )
        elif first.origin != entry.origin:
            notes.add("Skipped, as another file annotates the same image", entry.origin.name)
    return list(merged.values())


def _boxes(entry: Entry) -> Array:
    return stack(region.box for region in entry.regions)
