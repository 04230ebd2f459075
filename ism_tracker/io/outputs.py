"""The one rule for outputs: a file replaces only an earlier output of its own kind.

Text and models are known by how they begin. Pictures and videos could be anyone's, so ours end in
a few bytes that decoders pass over and that an editor does not save again.
"""

import errno
import itertools
import logging
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TextIO, TypeAlias

from ism_tracker.io.folders import PathLike
from ism_tracker.types.errors import InputError

logger = logging.getLogger(__name__)

OutputKind: TypeAlias = Literal[
    "model", "report", "json", "coco", "mot", "picture", "mask", "video", "state"
]
"""A node's "state" lies in a folder of the package's own, and is replaced without a check."""

_TEXT = rb'"(?:[^"\\]|\\.)*"'
_BEGINNINGS: dict[OutputKind, bytes] = {
    "model": rb"PK\x03\x04.{26}model\.json",
    "report": rb"<!DOCTYPE html>.*(name=.generator. content=.ism_tracker|"
    rb"img-src data:; style-src .*color: #1d232a)",  # The second is how 0.1.0 began them.
    "json": rb'\{"frame": \d+, "stamp": [^,]+, "tracks": |\{"image": %s, '
    rb'("frame": \d+, "stamp": |"detections": |"label": (null|%s), "score": )' % (_TEXT, _TEXT),
    "coco": rb'\{"info": \{"description": "Detected by ism_tracker"',
    "mot": rb"\d+,\d+,(-?\d+\.\d\d,){4}\d\.\d{4},-1,-1,-1\n",
}
_ENDINGS: dict[OutputKind, bytes] = {
    "picture": b"ism_tracker picture.",
    "mask": b"ism_tracker mask....",
    "video": b"ism_tracker video...",
}
_ENDING_BYTES, _BEGINNING_BYTES = 20, 4096
# What makes an ending a valid padding element of AVI and Matroska, and else of MP4.
_PADDING_HEADERS = {".avi": b"JUNK\x14\0\0\0", ".mkv": b"\xec\x94", ".webm": b"\xec\x94"}
_FREE_BOX_HEADER = b"\0\0\0\x1cfree"
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DamagedStreamError(InputError):
    """Input was damaged, but some frames were good. Outputs keep the results of those."""


def output_kind(path: PathLike) -> OutputKind | None:
    """The kind of output that a file is, or None if this package did not write it."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        beginning = file.read(_BEGINNING_BYTES)
        file.seek(max(file.seek(0, os.SEEK_END) - _ENDING_BYTES, 0))
        ending = file.read()
    kinds = itertools.chain(
        (kind for kind, ours in _ENDINGS.items() if ending == ours),
        (kind for kind, ours in _BEGINNINGS.items() if re.match(ours, beginning, re.DOTALL)),
    )
    return next(kinds, None)


def without_outputs(files: Iterable[Path]) -> list[Path]:
    """The files of a folder without our earlier outputs, unless it holds nothing else."""
    files = list(files)
    return [file for file in files if not output_kind(file)] or files


def check_output(path: PathLike, kind: OutputKind) -> None:
    """Raise if writing this kind of output there would lose a file. Call it before long work."""
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder; name a file to write")
    if kind == "state" or not os.path.isfile(path) or not os.path.getsize(path):
        return
    # Rows of ours that were put in place as a sequence's truth have been corrected by hand.
    if output_kind(path) != kind or Path(path).name == "gt.txt":
        raise InputError(
            f"{path} would be overwritten, and is not an earlier {kind} output; "
            "choose another name, or delete it first"
        )


@contextmanager
def atomic_path(path: PathLike, kind: OutputKind, *, keep_earlier: bool = True) -> Iterator[Path]:
    """A temporary path with the same suffix, whose file replaces `path` when the block succeeds.

    A DamagedStreamError counts as success, and is raised again. Missing folders are made. Results
    can be made again, but a model cannot: with `keep_earlier`, a model that is replaced stays
    beside the new one, and a logged line says where.
    """
    check_output(path, kind)
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)  # A pipe or a device such as /dev/stdout must not be replaced.
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".unfinished-{uuid.uuid4().hex[:12]}{Path(path).suffix}")

    def finish() -> None:
        with temporary.open("ab") as file:
            if kind in _ENDINGS:
                header = _PADDING_HEADERS.get(temporary.suffix.lower(), _FREE_BOX_HEADER)
                file.write(header + _ENDINGS[kind])
                file.flush()
            os.fsync(file.fileno())
        check_output(path, kind)
        if target.exists():
            shutil.copymode(target, temporary)
            if kind == "model" and keep_earlier:
                _keep_model(target, temporary)
        temporary.replace(target)

    try:
        temporary.touch()
        try:
            yield temporary
        except DamagedStreamError:
            finish()
            raise
        finish()
    except OSError as error:
        if error.filename == str(temporary) or (error.errno in _DISK_FULL and not error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        if temporary.exists():
            temporary.unlink()


def _keep_model(earlier: Path, new: Path) -> None:
    if not earlier.stat().st_size or earlier.read_bytes() == new.read_bytes():
        return
    for number in itertools.count(1):
        kept = earlier.with_name(f"{earlier.stem}.earlier-{number}{earlier.suffix}")
        if not os.path.lexists(kept):
            with atomic_path(kept, "model") as temporary:
                shutil.copy(earlier, temporary)
        if kept.is_file() and earlier.read_bytes() == kept.read_bytes():
            logger.warning("The earlier %s is kept as %s", earlier.name, kept)
            return


@contextmanager
def atomic_text(path: PathLike, kind: OutputKind) -> Iterator[TextIO]:
    """A UTF-8 text file that is written through `atomic_path`."""
    with atomic_path(path, kind) as temporary, temporary.open("w", encoding="utf-8") as file:
        yield file


def refuse_overwrite(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Raise if an output is an input or another output, by whatever name. None is passed over."""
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
        for real, output in at_risk.items():
            if real.samefile(source):
                raise InputError(f"{output} is an input, and would be overwritten")
