"""Labelled pictures that are read as they are needed."""

import dataclasses
import logging
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ism_tracker.io.datasets.discovery import discover
from ism_tracker.io.datasets.image_formats import CropRecord, MaskRecord, are_scenes
from ism_tracker.io.datasets.records import UNNAMED, Annotation, ImageRecord, clean_label
from ism_tracker.io.datasets.scan import Notes
from ism_tracker.io.folders import PathLike
from ism_tracker.io.images import images_at_once, read_header
from ism_tracker.io.pixels import ToneMapper
from ism_tracker.io.text import MAX_BOXES, naming
from ism_tracker.io.video import opened_video, read_samples
from ism_tracker.parallel import MAX_DECODERS, in_order, read_ahead
from ism_tracker.types.arrays import Image
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Instance, Picture

logger = logging.getLogger(__name__)

_MASKS_COUNTED, _HEADERS_READ = 16, 100
_BACKGROUND_FRACTION = 0.2


class Dataset:
    """Annotated images. It holds their annotations, and no pixels.

    Attributes:
        labels: those of its objects, sorted.
        notes: lines for the user on what was skipped or assumed. A fault that only the pixels
            reveal is logged when the picture is first read, and that picture is left out.
        files: the images and annotations that it reads.
    """

    def __init__(
        self, records: Sequence[ImageRecord], labels: Sequence[str], notes: list[str]
    ) -> None:
        self._records = records
        self._reported: set[str] = set()
        self.labels = tuple(labels)
        self.notes = notes
        self.files = list(
            {path: None for record in records for path in (record.file, record.origin)}
        )

    def __len__(self) -> int:
        return len(self._records)

    @cached_property
    def box_count(self) -> int:
        """Objects to learn from. For mask files it is an estimate from a few of them."""
        stated = [record for record in self._records if not isinstance(record, MaskRecord)]
        masks = [e for e in self._records if isinstance(e, MaskRecord) and self._examples(e)]
        counts = []
        for index in _spread(len(masks), _MASKS_COUNTED):
            with suppress(InputError):
                counts.append(len(masks[index].read_annotations()[0]))
        in_masks = round(len(masks) * sum(counts) / max(len(counts), 1))
        return sum(map(self._examples, stated)) + in_masks

    @cached_property
    def max_workers(self) -> int:
        """How many of its pictures may be worked on at once, judged by some of their headers."""
        files = (self._records[index].file for index in _spread(len(self), _HEADERS_READ))
        return images_at_once(max((w * h for w, h, *_ in map(read_header, files)), default=0))

    def pictures(self, at_most: int | None = None) -> Iterator[Picture]:
        """The pictures in a fixed order.

        When limited they are evenly spaced, and pictures without an example take up at most a
        fifth of the places, unless places are left over.
        """
        records = self._records
        if at_most is not None and at_most < len(records):
            full = [index for index, record in enumerate(records) if self._examples(record)]
            empty = sorted(set(range(len(records))) - set(full))
            places = min(max(int(_BACKGROUND_FRACTION * at_most), at_most - len(full)), len(empty))
            chosen = [empty[index] for index in _spread(len(empty), places)]
            chosen += [full[index] for index in _spread(len(full), at_most - places)]
            records = [records[index] for index in sorted(chosen)]
        return read_ahead(self._read(records))

    def _examples(self, record: ImageRecord) -> int:
        return sum(
            not annotation.ignored and (annotation.label or record.default_label) in self.labels
            for annotation in record.annotations
        )

    def _read(self, records: Sequence[ImageRecord]) -> Generator[Picture, None, None]:
        skipped, resized = 0, []
        with _VideoFrames() as videos:
            most = MAX_DECODERS if all(record.frame is None for record in records) else 1
            for record, located in in_order(
                partial(_locate, videos), records, min(most, self.max_workers)
            ):
                if isinstance(located, InputError):
                    self._report(f"Skipped {located}")
                    skipped += 1
                    continue
                image, found = located
                if record.size and sorted(record.size) != sorted(image.shape[:2]):
                    resized.append(record.file.name)
                instances = tuple(
                    sorted(self._wanted(found, record), key=lambda one: (one.box, one.label))
                )
                # Tools export the images that nobody has labelled yet as images without objects.
                complete = bool(found) or isinstance(record, CropRecord)
                complete = complete if record.complete is None else record.complete
                yield Picture(record.name, image, instances, record.video, complete)
        if skipped > 1:
            self._report(f"Skipped {skipped} pictures in all")
        if resized:
            self._report(
                f"Fitted annotations to images whose size is not the stated one ({len(resized)}), "
                f"such as {resized[0]}"
            )

    def _wanted(self, instances: Iterable[Instance], record: ImageRecord) -> Iterator[Instance]:
        for instance in instances:
            left, top, right, bottom = instance.box
            label = instance.label or record.default_label
            for_all = instance.ignored and not instance.label
            if left >= right or top >= bottom:
                if label in self.labels and not instance.ignored:
                    self._report(f"Skipped a box of {record.name} that lies outside the image")
                continue
            for wanted in self.labels:
                if for_all or wanted == label:
                    yield dataclasses.replace(instance, label=wanted)

    def _report(self, line: str) -> None:
        if line not in self._reported:
            self._reported.add(line)
            logger.warning("%s", line)


class _VideoFrames(ExitStack):
    """Reads forward through one video at a time, since seeking is inexact."""

    _file: Path | None = None
    _capture: Any = None
    _position = 0
    _to_bgr: ToneMapper

    def read(self, record: ImageRecord) -> Image:
        index = record.frame or 0
        if record.file != self._file or index < self._position:
            self.close()
            self._capture = self.enter_context(opened_video(record.file))
            self._file, self._position, self._to_bgr = record.file, 0, ToneMapper()
        for _ in range(index - self._position):
            self._capture.grab()
        self._position = index + 1
        if (samples := read_samples(self._capture)) is None:
            raise InputError(f"{record.file}: its last frames cannot be decoded")
        return self._to_bgr(samples)


def _locate(videos: _VideoFrames, record: ImageRecord) -> tuple[Image, list[Instance]] | InputError:
    try:
        image = record.read() if record.frame is None else videos.read(record)
        with naming(record.file):
            return record.locate(image)
    except InputError as error:
        return error


def _spread(count: int, at_most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, at_most)).round().astype(int).tolist()


def read_dataset(
    paths: PathLike | Iterable[PathLike],
    labels: Iterable[str] = (),
    *,
    held_out: bool = False,
    lenient: bool = False,
) -> Dataset:
    """Read folders or files of any supported format, without reading their images.

    Args:
        paths: one or several.
        labels: keeps only these, so that other objects count as background. One label also
            names the objects that the data leaves unnamed.
        held_out: take an export's test part (or else its valid part), and not its train part.
        lenient: accept labels that the data lacks, as long as it has one of them.
    """
    paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    place = ", ".join(map(str, paths[:3])) + (", ..." if len(paths) > 3 else "")
    notes = Notes()
    records = [_usable(record, notes) for record in discover(paths, held_out, notes)]
    given = [labels] if isinstance(labels, str) else labels
    wanted = sorted({clean_label(label) or "" for label in given})
    records = _named(records, wanted, notes)
    known = sorted(
        {
            annotation.label or record.default_label
            for record in records
            for annotation in record.annotations
            if not annotation.ignored
        }
    )
    if not known:
        causes = "".join(f". {line}" for line in notes.lines()[:1])
        raise InputError(f"{place}: found no boxes in {len(records)} annotated images{causes}")
    if not held_out and are_scenes(records):
        advice = (
            f"{place} holds whole photos with no boxes; draw boxes with labelme or CVAT, or give "
            "--box. If each object does fill its picture, put them in a folder named crops"
        )
        # Photos that were sorted into a folder for each label were meant as examples of it.
        if len(known) == 1:
            raise InputError(advice)
        notes.add(advice)
    unknown = [label for label in wanted if label not in known]
    if unknown and (not lenient or unknown == wanted):
        raise InputError(f"{place} has no label '{unknown[0]}'; it has {', '.join(known)}")
    if lenient and wanted and (others := [label for label in known if label not in wanted]):
        notes.add(f"Not scored, as the model or the results lack them: {', '.join(others)}")
    if not wanted and len({label.casefold() for label in known}) < len(known):
        notes.add(f"Labels that differ only in case are kept apart: {', '.join(known)}")
    return Dataset(records, [label for label in known if label in wanted] or known, notes.lines())


def _usable(record: ImageRecord, notes: Notes) -> ImageRecord:
    def has_area(annotation: Annotation) -> bool:
        left, top, right, bottom = annotation.box
        if left < right and top < bottom:
            return True
        notes.add("Skipped boxes without area", _place(record))
        return False

    if len(record.annotations) > MAX_BOXES:
        raise InputError(f"{record.name} is over the limit of {MAX_BOXES} boxes in an image")
    if not record.annotations and not isinstance(record, CropRecord):
        notes.add("Images without objects, which may not be labelled yet", Path(record.name).name)
    for _ in range(sum(annotation.ignored for annotation in record.annotations)):
        notes.add("Ignored difficult, crowded or hidden objects", _place(record))
    annotations = list(filter(has_area, record.annotations))
    has_names = any(annotation.label for annotation in annotations)
    for index, annotation in enumerate(annotations):
        if has_names and not annotation.label and not annotation.ignored:
            notes.add("Ignored unnamed objects among named ones", _place(record))
            annotations[index] = dataclasses.replace(annotation, ignored=True)
    return dataclasses.replace(record, annotations=tuple(annotations))


def _place(record: ImageRecord) -> str:
    if record.video:
        return Path(record.video).name
    own = record.origin.stem == record.file.stem
    return record.origin.name if own else f"{record.file.name} in {record.origin.name}"


def _named(records: list[ImageRecord], wanted: list[str], notes: Notes) -> list[ImageRecord]:
    defaults = {
        record.default_label
        for record in records
        if any(
            annotation.label is None and not annotation.ignored for annotation in record.annotations
        )
    }
    if len(wanted) > 1 and UNNAMED in defaults and UNNAMED not in wanted:
        raise InputError("some objects are unnamed, and several labels were given; give just one")
    if len(wanted) != 1 or wanted[0] in defaults:
        return records
    if len(defaults) > 1:
        notes.add(f"Objects of {', '.join(sorted(defaults))} are all named '{wanted[0]}'")
    return [dataclasses.replace(record, default_label=wanted[0]) for record in records]
