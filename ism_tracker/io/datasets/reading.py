"""From paths to a data set: which labels count, and what is worth a note."""

import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path

from ism_tracker.io.datasets.crops import CropEntry
from ism_tracker.io.datasets.dataset import Dataset
from ism_tracker.io.datasets.discovery import discover
from ism_tracker.io.datasets.entries import UNNAMED, Entry
from ism_tracker.io.datasets.regions import Region, clean_label
from ism_tracker.io.datasets.scan import Notes
from ism_tracker.io.folders import PathLike
from ism_tracker.io.limits import BOXES_IN_A_FRAME
from ism_tracker.types.errors import InputError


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
    entries = [_usable(entry, notes) for entry in discover(paths, held_out, notes)]
    given = [labels] if isinstance(labels, str) else labels
    wanted = sorted({clean_label(label) or "" for label in given})
    entries = _named(entries, wanted, notes)
    known = sorted(
        {
            region.label or entry.default_label
            for entry in entries
            for region in entry.regions
            if not region.ignored
        }
    )
    if not known:
        causes = "".join(f". {line}" for line in notes.lines()[:1])
        raise InputError(f"{place}: found no boxes in {len(entries)} annotated images{causes}")
    unknown = [label for label in wanted if label not in known]
    if unknown and (not lenient or unknown == wanted):
        raise InputError(f"{place} has no label '{unknown[0]}'; it has {', '.join(known)}")
    if not wanted and len({label.casefold() for label in known}) < len(known):
        notes.add(f"Labels that differ only in case are kept apart: {', '.join(known)}")
    return Dataset(entries, [label for label in known if label in wanted] or known, notes.lines())


def _usable(entry: Entry, notes: Notes) -> Entry:
    def has_area(region: Region) -> bool:
        left, top, right, bottom = region.box
        if left < right and top < bottom:
            return True
        notes.add("Skipped boxes without area", _place(entry))
        return False

    if len(entry.regions) > BOXES_IN_A_FRAME:
        raise InputError(f"{entry.name} is over the limit of {BOXES_IN_A_FRAME} boxes in an image")
    if not entry.regions and not isinstance(entry, CropEntry):
        notes.add("Images without objects, which may not be labelled yet", Path(entry.name).name)
    for _ in range(sum(region.ignored for region in entry.regions)):
        notes.add("Ignored difficult, crowded or hidden objects", _place(entry))
    regions = list(filter(has_area, entry.regions))
    has_names = any(region.label for region in regions)
    for index, region in enumerate(regions):
        if has_names and not region.label and not region.ignored:
            notes.add("Ignored unnamed objects among named ones", _place(entry))
            regions[index] = dataclasses.replace(region, ignored=True)
    return dataclasses.replace(entry, regions=tuple(regions))


def _place(entry: Entry) -> str:
    if entry.video:
        return Path(entry.video).name
    own = entry.origin.stem == entry.file.stem
    return entry.origin.name if own else f"{entry.file.name} in {entry.origin.name}"


def _named(entries: list[Entry], wanted: list[str], notes: Notes) -> list[Entry]:
    defaults = {
        entry.default_label
        for entry in entries
        if any(region.label is None and not region.ignored for region in entry.regions)
    }
    if len(wanted) > 1 and UNNAMED in defaults and UNNAMED not in wanted:
        raise InputError("some objects are unnamed, and several labels were given; give just one")
    if len(wanted) != 1 or wanted[0] in defaults:
        return entries
    if len(defaults) > 1:
        notes.add(f"Objects of {', '.join(sorted(defaults))} are all named '{wanted[0]}'")
    return [dataclasses.replace(entry, default_label=wanted[0]) for entry in entries]
