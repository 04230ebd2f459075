"""Listing folders the way that people see them."""

import os
import re
from pathlib import Path
from typing import TypeAlias

from ism_tracker.types.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

_SYSTEM_NAMES = {"__MACOSX", "@eaDir", "Thumbs.db", "desktop.ini"}


def existing(path: PathLike) -> Path:
    """The path, or an InputError if nothing is there."""
    if not os.path.exists(path):
        raise InputError(f"{path}: no such file or folder")
    return Path(path)


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def list_files(folder: PathLike) -> list[Path]:
    """The files in and below a folder in natural order, without hidden and system files."""
    return _list_files(existing(folder), ancestors=())


def _list_files(folder: Path, ancestors: tuple[Path, ...]) -> list[Path]:
    real = folder.resolve()
    if real in ancestors:
        return []
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: natural_order(entry.name))
    files = []
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEM_NAMES:
            continue
        if entry.is_dir():
            files += _list_files(folder / entry.name, (*ancestors, real))
        else:
            files.append(folder / entry.name)
    return files
