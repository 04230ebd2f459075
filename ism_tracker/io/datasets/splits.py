"""Train, valid and test parts of an export."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ism_tracker.io.datasets.entries import Entry
from ism_tracker.io.datasets.scan import Survey, stem_key
from ism_tracker.io.text import read_lines

_SPLITS = {
    "train": re.compile(r"train(ing|val)?(20\d\d)?|obj_train_data", re.IGNORECASE),
    "valid": re.compile(r"val(id|idation)?(20\d\d)?|obj_val(id|idation)?_data", re.IGNORECASE),
    "test": re.compile(r"test(ing)?(20\d\d)?|obj_test_data", re.IGNORECASE),
}
_VOC_LISTS = {"test.txt": "test", "val.txt": "valid", "train.txt": "train"}


def split_of(name: str) -> str:
    """The split that a folder's name, or a word of a file's name, stands for, if any."""
    return next((split for split, names in _SPLITS.items() if names.fullmatch(name)), "")


def read_list(file: Path) -> list[str]:
    """The `stem_key` of each image in a list, such as VOC's `ImageSets/Main/train.txt`."""
    # VOC's lists for one class follow each name with 1, 0 or, if the class is absent, -1.
    lines = [line for _, line in read_lines(file) if not re.search(r"\s-1$", line)]
    return [stem_key(re.sub(r"\s+[01]$", "", line)) for line in lines]


def choose_split(entries: Sequence[Entry], survey: Survey, held_out: bool) -> list[Entry]:
    """The entries to teach from, or with `held_out` to score on. Without splits, both are all."""
    marked = _mark(entries, survey.root)
    labelled = {entry.split for entry in marked if entry.regions}
    chosen: set[str]
    if held_out:
        chosen = next(({split} for split in ("test", "valid") if split in labelled), set())
    else:
        chosen = {"train", ""} if labelled & {"train", ""} else set()
    kept = [entry for entry in marked if entry.split in chosen or not chosen]
    if len(kept) < len(marked):
        others = Counter(entry.split or "other" for entry in marked if entry.split not in chosen)
        left_out = " and ".join(f"{count} {split}" for split, count in sorted(others.items()))
        survey.notes.add(
            f"Using the {len(kept)} {max(chosen)} images of {survey.root} and not its {left_out} "
            "images; to choose yourself, name a split's folder, file or list"
        )
    return kept


def _mark(entries: Sequence[Entry], root: Path) -> list[Entry]:
    if not root.is_dir():
        return list(entries)
    listed = {
        stem: split
        for name, split in _VOC_LISTS.items()
        if (file := root / "ImageSets" / "Main" / name).is_file()
        for stem in read_list(file)
    }
    shared = Counter(entry.origin for entry in entries)

    @cache
    def of_folder(folder: Path) -> str:
        names = folder.parts[len(root.parts) :] if folder.is_relative_to(root) else ()
        return next(filter(None, map(split_of, names)), "")

    def split(entry: Entry) -> str:
        of_its_own = stem_key(entry.origin.stem) == stem_key(entry.file.name)
        words = [] if of_its_own and shared[entry.origin] == 1 else [entry.origin.stem]
        words = [word for text in words for word in re.split(r"[-_. ]", text)]
        candidates = [of_folder(entry.origin.parent), *map(split_of, words)]
        candidates += [of_folder(entry.file.parent), listed.get(stem_key(entry.file.name), "")]
        return next(filter(None, candidates), "")

    return [dataclasses.replace(entry, split=split(entry)) for entry in entries]
