"""The serialized messages in one file of a bag, whole or damaged."""

import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2

from ism_tracker.io.bags.salvage import Record, scan_mcap, scan_ros1, zstd
from ism_tracker.io.limits import UNPACKED_BAG_BYTES
from ism_tracker.types.errors import InputError

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BLOCK = 2**20


def count_messages(file: Path) -> Counter[tuple[str, str]]:
    """How many messages each (topic, type) has, up to any damage."""
    counts: Counter[tuple[str, str]] = Counter()
    try:
        with _opened(file) as storage:
            storage.count(counts)
    except InputError:
        if not counts:
            raise
    return counts


def read_messages(file: Path, topic: str) -> Iterator[tuple[int, bytes]]:
    """Nanoseconds of receipt and the bytes of each message. Damage raises after the good ones."""
    with _opened(file) as storage:
        for received, data in storage.messages(topic):
            yield received, zstd.decompress(data) if data[:4] == _ZSTD_MAGIC else data


@contextmanager
def _opened(file: Path) -> Iterator["_Database | _Indexed | _Unindexed"]:
    try:
        with _unpacked(file) as plain:
            kind = _Database if plain.suffix.lower() == ".db3" else _open_records
            with closing(kind(plain)) as storage:
                yield storage
    except (InputError, PermissionError):
        raise
    except Exception as error:  # Each parser and decompressor has its own errors for bad bytes.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{file} is cut short or damaged: {cause:.120}") from None


@contextmanager
def _unpacked(file: Path) -> Iterator[Path]:
    if file.suffix.lower() != ".zstd":
        yield file
        return
    with TemporaryDirectory() as folder:
        plain = Path(folder, file.stem)
        room = min(UNPACKED_BAG_BYTES, shutil.disk_usage(folder).free * 9 // 10)
        # What is missing from a cut file is noticed when its contents are read.
        with zstd.open(file) as packed, plain.open("wb") as target, suppress(EOFError):
            while block := packed.read1(_BLOCK):
                if target.tell() + len(block) > room:
                    raise InputError(
                        f"{file} unpacks to more than the {room / 1e9:.1f} GB allowed in {folder}"
                    )
                target.write(block)
        yield plain


class _Database:
    """SQLite directly, as rosbags passes over a write-ahead log and refuses a cut file."""

    def __init__(self, file: Path) -> None:
        has_log = Path(f"{file}-wal").exists()
        uri = f"{file.absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
        self._connection = sqlite3.connect(uri, uri=True, check_same_thread=False)
        # This makes SQLite read a file that is shorter than its header says. Nothing is written.
        self._connection.execute("PRAGMA writable_schema = ON")

    def close(self) -> None:
        self._connection.close()

    def count(self, counts: Counter[tuple[str, str]]) -> None:
        rows = self._connection.execute("SELECT id, name, type FROM topics")
        topics = {key: (name, kind) for key, name, kind in rows}
        for (key,) in self._connection.execute("SELECT topic_id FROM messages ORDER BY id"):
            counts[topics[key]] += 1

    def messages(self, topic: str) -> Iterator[tuple[int, bytes]]:
        # One query for each message, since a cursor that reads ahead loses the last good one.
        query = (
            "SELECT id, timestamp, data FROM messages WHERE id > ? AND "
            "topic_id IN (SELECT id FROM topics WHERE name = ?) ORDER BY id LIMIT 1"
        )
        row = (-1, 0, b"")
        while row := self._connection.execute(query, (row[0], topic)).fetchone():
            yield row[1], row[2]


class _Indexed:
    def __init__(self, reader: Any) -> None:
        reader.open()
        self._reader = reader

    def close(self) -> None:
        self._reader.close()

    def count(self, counts: Counter[tuple[str, str]]) -> None:
        for connection in self._reader.connections:
            counts[connection.topic, connection.msgtype] += connection.msgcount

    def messages(self, topic: str) -> Iterator[tuple[int, bytes]]:
        if wanted := [one for one in self._reader.connections if one.topic == topic]:
            for _, received, data in self._reader.messages(wanted):
                yield received, data


class _Unindexed:
    """A recording that was never closed, so that its index is missing."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._stream = file.open("rb")

    def close(self) -> None:
        self._stream.close()

    def _records(self) -> Iterator[Record]:
        yield from (scan_mcap if _is_mcap(self._file) else scan_ros1)(self._stream)
        raise EOFError("the recording was not closed")

    def count(self, counts: Counter[tuple[str, str]]) -> None:
        for record in self._records():
            counts[record.topic, record.kind] += 1

    def messages(self, topic: str) -> Iterator[tuple[int, bytes]]:
        return ((one.received, one.data) for one in self._records() if one.topic == topic)


def _open_records(file: Path) -> _Indexed | _Unindexed:
    try:
        return _Indexed(rosbag2.Reader(file) if _is_mcap(file) else rosbag1.Reader(file))
    except Exception:
        return _Unindexed(file)


def _is_mcap(file: Path) -> bool:
    return file.suffix.lower() == ".mcap"
