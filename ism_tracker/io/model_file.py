"""The model file: a ZIP archive of JSON and arrays, with a version and a checksum.

`model_schema` says what is stored. Reading runs no code, and builds only the classes named there.
"""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ism_tracker.io import model_schema as schema
from ism_tracker.io.folders import PathLike
from ism_tracker.io.model_schema import MIGRATIONS, SCHEMA, VERSION, Members, Tree
from ism_tracker.settings.teaching import TeachingSettings
from ism_tracker.types.errors import ModelError, expect

FORMAT = "ism_tracker model"
MAX_BYTES = 1 << 30
"""Of a model, packed or unpacked."""
_INDEX = "model.json"
_DIGEST_LENGTH = 64
_JPEG_QUALITY = 92
_SUFFIXES = {schema.ARRAY: "npy", schema.BYTES: "bin", schema.JPEG: "jpg"}


@dataclass(frozen=True, eq=False)
class Packed:
    """A record in its stored form. Saving it again loses nothing to JPEG."""

    tree: Tree
    members: Members

    @classmethod
    def of(cls, record: Any) -> "Packed":
        """Any record of the schema."""
        members: Members = {}
        return cls(_encode(record, schema.ANY, members), members)

    def unpack(self) -> Any:
        """A new copy of the record."""
        with _reporting_damage("the model"):
            return _decode(self.tree, schema.ANY, self.members)


def to_archive(model: Any) -> bytes:
    """The same model always gives the same bytes."""
    members: Members = {}
    index = {"format": FORMAT, "version": VERSION, "content": _encode(model, "model", members)}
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


def read_model(path: PathLike) -> Any:
    """The model in a file of this or any earlier version."""
    expect(path, (str, os.PathLike), "a model's path must be text or a Path")
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise ModelError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a model")
        data = Path(path).read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from None
    with _reporting_damage(path):
        version, tree, members = _open_archive(data, path)
        for migrate in MIGRATIONS[version - 1 :]:
            tree = migrate(tree, members, lambda inner: _open_archive(inner, path)[1:])
        return _decode(tree, "model", members)


def _open_archive(data: bytes, name: object) -> tuple[int, Tree, Members]:
    if not data.startswith(b"PK"):
        raise ModelError(f"{name} is not a model file; make one with 'ism-tracker teach'")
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
        members = {each: archive.read(each) for each in archive.namelist() if each != _INDEX}
    return index["version"], index["content"], members


@contextmanager
def _reporting_damage(name: object) -> Iterator[None]:
    try:
        yield
    except (
        zipfile.BadZipFile,
        zlib.error,
        AttributeError,
        EOFError,
        LookupError,
        MemoryError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{name} is damaged or cut short ({error})") from None


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def _encode(value: Any, kind: str, members: Members, name: str = "") -> Any:
    """A field's value as JSON. Its arrays, images and bytes are added to `members`."""
    if value is None:
        return None
    if isinstance(value, list | tuple):
        return [_encode(item, kind, members) for item in value]
    if kind == schema.VALUE:
        return value.item() if isinstance(value, np.generic) else value
    if kind in schema.REDACTIONS:
        return schema.REDACTIONS[kind](value)
    if kind in _SUFFIXES:
        member = f"{len(members):05}.{_SUFFIXES[kind]}"
        members[member] = _to_bytes(value, kind)
        return member
    if kind == schema.PACKED:
        members.update({f"{name}/{member}": data for member, data in value.members.items()})
        return value.tree
    tree = {}
    if kind == schema.ANY:
        home = f"{type(value).__module__}.{type(value).__name__}"
        kind = tree["kind"] = {record.home: own for own, record in SCHEMA.items()}[home]
    for stored, field in SCHEMA[kind].fields.items():
        tree[stored] = _encode(getattr(value, field.attribute), field.type, members, stored)
    return tree


def _to_bytes(value: Any, kind: str) -> bytes:
    if kind == schema.JPEG:
        return cv2.imencode(".jpg", value, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()
    if kind == schema.ARRAY:
        np.save(buffer := io.BytesIO(), value, allow_pickle=False)
        return buffer.getvalue()
    return value


def _decode(tree: Any, kind: str, members: Members, name: str = "") -> Any:
    """The inverse of `_encode`. Sequences come back as tuples."""
    if isinstance(tree, list):
        return tuple(_decode(item, kind, members) for item in tree)
    if tree is None or kind in (schema.VALUE, schema.FILE_NAME, schema.REPORT_LINE):
        return tree
    if kind == schema.SETTINGS:
        known = {each.name for each in TeachingSettings.declarations()}
        return TeachingSettings(**{key: tree[key] for key in known & tree.keys()})
    if kind == schema.ARRAY:
        return np.load(io.BytesIO(members[tree]), allow_pickle=False)
    if kind == schema.JPEG:
        return cv2.imdecode(np.frombuffer(members[tree], np.uint8), cv2.IMREAD_COLOR)
    if kind == schema.BYTES:
        return members[tree]
    if kind == schema.PACKED:
        folder = f"{name}/"
        own = (member for member in members if member.startswith(folder))
        return Packed(tree, {member.removeprefix(folder): members[member] for member in own})
    record = SCHEMA[tree["kind"] if kind == schema.ANY else kind]
    module, _, class_name = record.home.rpartition(".")
    values = {
        field.attribute: _decode(tree[stored], field.type, members, stored)
        for stored, field in record.fields.items()
        if stored in tree
    }
    return getattr(import_module(module), class_name)(**values)
