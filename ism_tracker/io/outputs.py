"""Writing files without ever harming one that exists."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ism_tracker.io.folders import PathLike
from ism_tracker.types.errors import InputError

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DamagedStreamError(InputError):
    """Input was damaged, but some frames were good. Outputs keep the results of those."""


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """A temporary path with the same suffix, whose file replaces `path` when the block succeeds.

    A DamagedStreamError counts as success, and is raised again. Missing folders are made.
    """
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file to write")
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)  # A pipe or a device such as /dev/stdout must not be replaced.
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".unfinished-{uuid.uuid4().hex[:12]}{Path(path).suffix}")
    try:
        temporary.touch()
        try:
            yield temporary
        except DamagedStreamError:
            _replace(temporary, target)
            raise
        _replace(temporary, target)
    except OSError as error:
        if error.filename == str(temporary) or (error.errno in _DISK_FULL and not error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        if temporary.exists():
            temporary.unlink()


def _replace(temporary: Path, target: Path) -> None:
    with temporary.open("rb") as file:
        os.fsync(file.fileno())
    if target.exists():
        shutil.copymode(target, temporary)
    temporary.replace(target)


@contextmanager
def atomic_text(path: PathLike) -> Iterator[TextIO]:
    """A UTF-8 text file that is written through `atomic_path`."""
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        yield file


def refuse_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Raise if an output is an input or another output, by whatever name. None is passed over.

    A folder among the inputs stands for all the files that are now in it.
    """
    written: dict[Path, PathLike] = {}
    for output in outputs:
        if output is None or Path(output).is_char_device():
            continue
        real = Path(os.path.realpath(output))
        if real in written:
            raise InputError(f"{output} is named for two outputs")
        written[real] = output
    at_risk = {real: output for real, output in written.items() if real.exists()}
    for source in inputs if at_risk else ():
        if source is None or not os.path.exists(source):
            continue
        folder = Path(os.path.realpath(source))
        for real, output in at_risk.items():
            if real.samefile(source) or (folder in real.parents and _is_data(real)):
                raise InputError(f"{output} is an input, and would be overwritten")


def _is_data(path: Path) -> bool:
    """A model or a report that an earlier run left beside its data may be written again."""
    return path.is_file() and path.suffix.lower() not in (".ism", ".html")
