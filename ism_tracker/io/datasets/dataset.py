"""Labelled pictures that are read as they are needed."""

import dataclasses
import logging
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ism_tracker.io.datasets.crops import CropEntry
from ism_tracker.io.datasets.entries import Entry
from ism_tracker.io.datasets.masks import MaskEntry
from ism_tracker.io.text import naming
from ism_tracker.io.video import opened_video
from ism_tracker.parallel import MAX_DECODERS, in_order, read_ahead
from ism_tracker.types.arrays import Image
from ism_tracker.types.errors import InputError
from ism_tracker.types.pictures import Instance, Picture

logger = logging.getLogger(__name__)

_MASKS_COUNTED = 16
_SHARE_OF_BACKGROUNDS = 0.2


class Dataset:
    """Annotated images. It holds their annotations, and no pixels.

    Attributes:
        labels: those of its objects, sorted.
        notes: lines for the user on what was skipped or assumed. A fault that only the pixels
            reveal is logged when the picture is first read, and that picture is left out.
        files: the images and annotations that it reads.
    """

    def __init__(self, entries: Sequence[Entry], labels: Sequence[str], notes: list[str]) -> None:
        self._entries = entries
        self._reported: set[str] = set()
        self.labels = tuple(labels)
        self.notes = notes
        self.files = list({path: None for entry in entries for path in (entry.file, entry.origin)})

    def __len__(self) -> int:
        return len(self._entries)

    @cached_property
    def box_count(self) -> int:
        """Objects to learn from. For mask files it is an estimate from a few of them."""
        stated = [entry for entry in self._entries if not isinstance(entry, MaskEntry)]
        masks = [e for e in self._entries if isinstance(e, MaskEntry) and self._examples(e)]
        counts = []
        for index in _spread(len(masks), _MASKS_COUNTED):
            with suppress(InputError):
                counts.append(len(masks[index].read_regions()[0]))
        in_masks = round(len(masks) * sum(counts) / max(len(counts), 1))
        return sum(map(self._examples, stated)) + in_masks

    def pictures(self, at_most: int | None = None) -> Iterator[Picture]:
        """The pictures in a fixed order.

        When limited they are evenly spaced, and pictures without an example take up at most a
        fifth of the places, unless places are left over.
        """
        entries = self._entries
        if at_most is not None and at_most < len(entries):
            full = [index for index, entry in enumerate(entries) if self._examples(entry)]
            empty = sorted(set(range(len(entries))) - set(full))
            places = min(max(int(_SHARE_OF_BACKGROUNDS * at_most), at_most - len(full)), len(empty))
            chosen = [empty[index] for index in _spread(len(empty), places)]
            chosen += [full[index] for index in _spread(len(full), at_most - places)]
            entries = [entries[index] for index in sorted(chosen)]
        return read_ahead(self._read(entries))

    def _examples(self, entry: Entry) -> int:
        return sum(
            not region.ignored and (region.label or entry.default_label) in self.labels
            for region in entry.regions
        )

    def _read(self, entries: Sequence[Entry]) -> Generator[Picture, None, None]:
        skipped, resized = 0, []
        with _VideoFrames() as videos:
            most = MAX_DECODERS if all(entry.frame is None for entry in entries) else 1
            for entry, located in in_order(partial(_locate, videos), entries, most):
                if isinstance(located, InputError):
                    self._report(f"Skipped {located}")
                    skipped += 1
                    continue
                image, found = located
                if entry.size and sorted(entry.size) != sorted(image.shape[:2]):
                    resized.append(entry.file.name)
                instances = tuple(
                    sorted(self._wanted(found, entry), key=lambda one: (one.box, one.label))
                )
                # Tools export the images that nobody has labelled yet as images without objects.
                complete = bool(found) or isinstance(entry, CropEntry)
                yield Picture(entry.name, image, instances, entry.video, complete)
        if skipped > 1:
            self._report(f"Skipped {skipped} pictures in all")
        if resized:
            self._report(
                f"Fitted annotations to images whose size is not the stated one ({len(resized)}), "
                f"such as {resized[0]}"
            )

    def _wanted(self, instances: Iterable[Instance], entry: Entry) -> Iterator[Instance]:
        for instance in instances:
            left, top, right, bottom = instance.box
            label = instance.label or entry.default_label
            for_all = instance.ignored and not instance.label
            if left >= right or top >= bottom:
                if label in self.labels and not instance.ignored:
                    self._report(f"Skipped a box of {entry.name} that lies outside the image")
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

    def read(self, entry: Entry) -> Image:
        index = entry.frame or 0
        if entry.file != self._file or index < self._position:
            self.close()
            self._capture = self.enter_context(opened_video(entry.file))
            self._file, self._position = entry.file, 0
        for _ in range(index - self._position):
            self._capture.grab()
        self._position = index + 1
        done, image = self._capture.read()
        if not done:
            raise InputError(f"{entry.file}: its last frames cannot be decoded")
        return image


def _locate(videos: _VideoFrames, entry: Entry) -> tuple[Image, list[Instance]] | InputError:
    try:
        image = entry.read() if entry.frame is None else videos.read(entry)
        with naming(entry.file):
            return entry.locate(image)
    except InputError as error:
        return error


def _spread(count: int, at_most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, at_most)).round().astype(int).tolist()
