"""The messages in a ROS 1 bag, an MCAP file or a ROS 2 database, in file order.

The files' indexes are not used: a recording that lost power has none, and rosbags refuses it.
"""

import bz2
import struct
import sys
from collections.abc import Iterator
from functools import partial
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import NamedTuple

from sonar_atr.core.errors import FileError, SonarError, import_extra
from sonar_atr.formats.logs import sqlite_rows
from sonar_atr.formats.logs.framing import MAX_RECORD_BYTES, Framing, Note, mark, records

ROS1_MAGIC = b"#ROSBAG V2.0\n"
MCAP_MAGIC = b"\x89MCAP0\r\n"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_ROS1_HEADER = 2048
_U32 = struct.Struct("<I")
_MCAP_HEAD = struct.Struct("<BQ")
_MCAP_CHUNK = struct.Struct("<37xI")
_MCAP_MESSAGE = struct.Struct("<9xH4xQ8x")
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK = 3, 4, 5, 6


class Channel(NamedTuple):
    """What the messages with this `number` are."""

    number: int
    topic: str
    type: str
    is_ros1: bool


class Message(NamedTuple):
    """`place` is where reading must start to meet this message again."""

    place: int
    number: int
    time_ns: int
    data: memoryview


class _Chunk(NamedTuple):
    compression: str
    data: memoryview


def entries(path: Path, place: int, note: Note) -> Iterator[Channel | Message]:
    """The channels and messages of one file, from `place` on; 0 is its start."""
    try:
        with path.open("rb") as file:
            start = file.read(16)
            if start.startswith(ROS1_MAGIC):
                yield from _walk(file, _Ros1(), max(place, len(ROS1_MAGIC)), note)
            elif start.startswith(MCAP_MAGIC):
                yield from _walk(file, _Mcap(), max(place, len(MCAP_MAGIC)), note)
            elif start.startswith(_ZSTD_MAGIC):
                raise FileError(path, "is compressed as a whole: unpack it first, with zstd -d")
            else:
                yield from _database_entries(path, place, note)
    except OSError as error:
        raise FileError(path, error.strerror) from error


def unpacked(data: memoryview) -> memoryview:
    """A ROS 2 message, which its bag may have compressed. Raises ValueError for damage."""
    return memoryview(_decompress("zstd", data)) if data[:4] == _ZSTD_MAGIC else data


def _walk(
    stream: BufferedIOBase, kind: "_Ros1 | _Mcap", start: int, note: Note, chunk: int | None = None
) -> Iterator[Channel | Message]:
    for at, record in records(stream, kind.framing, start, note):
        place = at if chunk is None else chunk
        try:
            entry = kind.parse(record, place)
            if isinstance(entry, _Chunk) and chunk is None:
                inside = BytesIO(_decompress(*entry))
                yield from _walk(inside, kind, 0, partial(_in_chunk, note, at), at)
            elif isinstance(entry, Channel | Message):
                yield entry
        except SonarError:
            raise
        except (ValueError, KeyError, struct.error) as error:
            note(f"skipped a damaged record at byte {place:,}: {error}")


def _in_chunk(note: Note, at: int, problem: str) -> None:
    note(f"in the compressed chunk at byte {at:,}, {problem}")


def _decompress(compression: str, data: memoryview) -> bytes:
    if compression == "lz4":
        unpacker = import_extra("lz4.frame", "ros").LZ4FrameDecompressor()
    elif compression == "zstd":
        module = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
        unpacker = import_extra(module, "ros").ZstdDecompressor()
    elif compression == "bz2":
        unpacker = bz2.BZ2Decompressor()
    else:
        raise ValueError(f"its compression, {compression[:20]!r}, is unknown")
    try:
        return bytes(unpacker.decompress(data, max_length=MAX_RECORD_BYTES))
    except Exception as error:  # Each library has its own.
        raise ValueError(f"it does not unpack as {compression}") from error


# An uncompressed chunk counts as its header alone. The records in it are then read like any
# others, so a cut or damaged chunk still gives its whole messages.


def _ros1_length(data: bytes, at: int) -> int:
    (header_bytes,) = _U32.unpack_from(data, at)
    if header_bytes > _MAX_ROS1_HEADER:
        return 0
    end = at + 4 + header_bytes
    (data_bytes,) = _U32.unpack_from(data, end)
    is_plain_chunk = data.find(b"\x10\0\0\0compression=none", at, end) >= 0
    return int(8 + header_bytes + (0 if is_plain_chunk else data_bytes))


class _Ros1:
    framing = Framing(
        mark(rb"..\0\0..\0\0[a-z_]{2,12}="), _MAX_ROS1_HEADER + 8, _ros1_length, False
    )

    def parse(self, record: memoryview, place: int) -> Channel | Message | _Chunk | None:
        end = 4 + _U32.unpack_from(record)[0]
        header, data = self._fields(record[4:end]), record[end + 4 :]
        if header[b"op"] == b"\x02":
            seconds, nanoseconds = struct.unpack("<2I", header[b"time"])
            (number,) = _U32.unpack(header[b"conn"])
            return Message(place, number, seconds * 10**9 + nanoseconds, data)
        if header[b"op"] == b"\x05" and len(data):
            return _Chunk(header[b"compression"].decode(), data)
        if header[b"op"] == b"\x07":
            topic, kind = header[b"topic"].decode(), self._fields(data)[b"type"].decode()
            return Channel(_U32.unpack(header[b"conn"])[0], topic, kind, is_ros1=True)
        return None

    @staticmethod
    def _fields(data: memoryview) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        at = 0
        while at < len(data) and len(found) < 64:
            field, at = _sized(data, at)
            name, value = field.split(b"=", 1)
            found[name] = value
        return found


def _mcap_length(data: bytes, at: int) -> int:
    if data[at] == MCAP_MAGIC[0]:
        return len(MCAP_MAGIC)
    code, size = _MCAP_HEAD.unpack_from(data, at)
    if code == _CHUNK and _MCAP_CHUNK.unpack_from(data, at) == (0,):
        return _MCAP_CHUNK.size + 8
    least = {_MESSAGE: 22, _CHUNK: 40, _SCHEMA: 14, _CHANNEL: 16}.get(code, 4)
    return int(_MCAP_HEAD.size + size) if size >= least else 0


class _Mcap:
    framing = Framing(mark(rb"[\x01-\x0f]....\0\0\0\0|\x89MCAP0\r\n"), 64, _mcap_length, False)

    def __init__(self) -> None:
        self._types: dict[int, str] = {}

    def parse(self, record: memoryview, place: int) -> Channel | Message | _Chunk | None:
        if record[0] == _MESSAGE:
            number, time_ns = _MCAP_MESSAGE.unpack_from(record)
            return Message(place, number, time_ns, record[_MCAP_MESSAGE.size :])
        if record[0] == _CHUNK:
            compression, at = _sized(record, _MCAP_CHUNK.size - 4)
            return _Chunk(compression.decode(), record[at + 8 :]) if compression else None
        if record[0] == _SCHEMA:
            self._types[struct.unpack_from("<H", record, 9)[0]] = _sized(record, 11)[0].decode()
        if record[0] == _CHANNEL:
            number, schema = struct.unpack_from("<2H", record, 9)
            topic, at = _sized(record, 13)
            encoding = _sized(record, at)[0]
            if schema in self._types and encoding in (b"cdr", b"ros1"):
                return Channel(number, topic.decode(), self._types[schema], encoding == b"ros1")
        return None


def _sized(data: memoryview, at: int) -> tuple[bytes, int]:
    """The bytes behind a 32-bit length, and where they end."""
    end = at + 4 + _U32.unpack_from(data, at)[0]
    if end > len(data):
        raise ValueError("a field runs past its end")
    return bytes(data[at + 4 : end]), end


def is_bag_database(path: Path) -> bool:
    return sqlite_rows.has_table(path, "topics", "id", "name", "type") and sqlite_rows.has_table(
        path, "messages", "topic_id", "timestamp", "data"
    )


def _database_entries(path: Path, place: int, note: Note) -> Iterator[Channel | Message]:
    if not is_bag_database(path):
        raise FileError(path, "not the database of a ROS 2 bag")
    for _, number, topic, kind in sqlite_rows.rows(path, "topics", "id, name, type", 0, note):
        yield Channel(number, str(topic), str(kind), is_ros1=False)
    for row in sqlite_rows.rows(path, "messages", "topic_id, timestamp, data", place, note):
        if isinstance(row[2], int) and isinstance(row[3], bytes):
            yield Message(row[0], row[1], row[2], memoryview(row[3]))
