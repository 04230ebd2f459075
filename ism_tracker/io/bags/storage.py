"""The serialized messages in one file of a bag: whole, damaged, or never closed and unindexed."""

import bz2
import shutil
import sqlite3
import struct
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

import lz4.frame
from rosbags import rosbag1, rosbag2

from ism_tracker.types.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAX_RECORD_BYTES = 2**31
_DECOMPRESSORS: dict[str, Any] = {
    "bz2": bz2.BZ2Decompressor,
    "lz4": lz4.frame.LZ4FrameDecompressor,
    "zstd": zstd.ZstdDecompressor,
}
_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK = 3, 4, 5, 6
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"


class _Message(NamedTuple):
    """One serialized message, with the time of its receipt in nanoseconds."""

    topic: str
    kind: str
    received: int
    data: bytes


def _take(stream: BinaryIO, size: int) -> bytes:
    data = stream.read(min(size, _MAX_RECORD_BYTES))
    if len(data) < size:
        raise EOFError("it ends within a record")
    return data


def _integer(stream: BinaryIO, size: int) -> int:
    return int.from_bytes(_take(stream, size), "little")


def _sized(stream: BinaryIO) -> bytes:
    return _take(stream, _integer(stream, 4))


def _chunk(stream: BinaryIO, size: int, compression: str) -> BinaryIO:
    """As much of a chunk as is there."""
    data = stream.read(min(size, _MAX_RECORD_BYTES))
    if compression not in ("", "none"):
        data = _DECOMPRESSORS[compression]().decompress(data, _MAX_RECORD_BYTES)
    return BytesIO(data)


def _scan_mcap(file: BinaryIO) -> Iterator[_Message]:
    """The messages of an MCAP file. Raises where it is cut within a record."""
    kinds: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}

    def scan(stream: BinaryIO) -> Iterator[_Message]:
        while opcode := stream.read(1):
            size = _integer(stream, 8)
            if opcode[0] == _MCAP_CHUNK:
                _take(stream, 28)
                compression = _sized(stream).decode()
                yield from scan(_chunk(stream, _integer(stream, 8), compression))
                continue
            body = BytesIO(_take(stream, size))
            if opcode[0] == _MCAP_SCHEMA:
                key = _integer(body, 2)
                kinds[key] = _sized(body).decode()
            elif opcode[0] == _MCAP_CHANNEL:
                key, schema = _integer(body, 2), _integer(body, 2)
                channels[key] = _sized(body).decode(), kinds.get(schema, "")
            elif opcode[0] == _MCAP_MESSAGE:
                key, _, received, _ = struct.unpack("<HIQQ", _take(body, 22))
                yield _Message(*channels[key], received, body.read())

    if file.read(8) != b"\x89MCAP0\r\n":
        raise ValueError("it does not begin as an MCAP file")
    return scan(file)


def _scan_ros1(file: BinaryIO) -> Iterator[_Message]:
    """The messages of a ROS 1 bag. Raises where it is cut within a record."""
    connections: dict[bytes, tuple[str, str]] = {}

    def scan(stream: BinaryIO) -> Iterator[_Message]:
        while start := stream.read(4):
            header = _fields(_take(stream, int.from_bytes(start, "little")))
            size = _integer(stream, 4)
            if header["op"] == _ROS1_CHUNK:
                # The chunk that was being written still has a size of 0.
                compression = header["compression"].decode()
                yield from scan(_chunk(stream, size or _MAX_RECORD_BYTES, compression))
                continue
            data = _take(stream, size)
            if header["op"] == _ROS1_CONNECTION:
                kind = _fields(data)["type"].decode().replace("/", "/msg/")
                connections[header["conn"]] = header["topic"].decode(), kind
            elif header["op"] == _ROS1_MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", header["time"])
                yield _Message(*connections[header["conn"]], seconds * 10**9 + nanoseconds, data)

    if file.read(13) != b"#ROSBAG V2.0\n":
        raise ValueError("it does not begin as a ROS 1 bag")
    return scan(file)


def _fields(data: bytes) -> dict[str, bytes]:
    stream, fields = BytesIO(data), {}
    while stream.tell() < len(data):
        name, _, value = _sized(stream).partition(b"=")
        fields[name.decode()] = value
    return fields


_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_UNPACKED_BYTES = 500 * 10**9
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
        room = min(_MAX_UNPACKED_BYTES, shutil.disk_usage(folder).free * 9 // 10)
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

    def _records(self) -> Iterator[_Message]:
        yield from (_scan_mcap if _is_mcap(self._file) else _scan_ros1)(self._stream)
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
