"""The model file: a ZIP archive of JSON and arrays, with a version and a checksum."""

import hashlib
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeVar

from ism_tracker.io.folders import PathLike
from ism_tracker.io.model_schema import pack, unpack
from ism_tracker.types.errors import ModelError

Stored = TypeVar("Stored")

FORMAT, VERSION = "ism_tracker model", 1
MAX_BYTES = 1 << 30
"""Of a model, packed or unpacked."""
_INDEX = "model.json"
_DIGEST_LENGTH = 64


def to_archive(value: Any) -> bytes:
    """The same value always gives the same bytes."""
    members: dict[str, bytes] = {}
    index = {"format": FORMAT, "version": VERSION, "content": pack(value, members)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {_INDEX: json.dumps(index, indent=1).encode(), **members}.items():
            # Weights and JPEG barely shrink, and would be slow to open.
            squeezed = name == _INDEX or (name.endswith(".npy") and b"'|b1'" in data[:64])
            archive.writestr(
                zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED if squeezed else None
            )
        archive.comment = bytes(_DIGEST_LENGTH)
    body = buffer.getvalue()[:-_DIGEST_LENGTH]
    return body + _digest(body)


def from_archive(kind: type[Stored], data: bytes, name: object) -> Stored:
    """The inverse of `to_archive`. Errors call the archive by `name`."""
    if not data.startswith(b"PK"):
        raise ModelError(f"{name} is not a model file; make one with 'ism-tracker teach'")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ModelError(f"{name} unpacks to more than the limit of {MAX_BYTES >> 20} MiB")
            if _INDEX not in archive.namelist():
                raise ModelError(f"{name} is damaged, or is not a model file: it has no {_INDEX}")
            index = json.loads(archive.read(_INDEX))
            if index["version"] > VERSION:
                raise ModelError(
                    f"{name} has format version {index['version']}, newer than the {VERSION} that "
                    "this release reads; upgrade ism_tracker"
                )
            if _digest(data[:-_DIGEST_LENGTH]) != data[-_DIGEST_LENGTH:]:
                raise ModelError(f"{name} is damaged: it was altered after it was saved")
            members = {member: archive.read(member) for member in archive.namelist()}
        return unpack(kind, index["content"], members)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{name} is damaged or cut short ({error})") from None


def read_model(kind: type[Stored], path: PathLike) -> Stored:
    """Read a model file."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a model")
        data = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from None
    return from_archive(kind, data, path)


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
