"""Cutting a byte stream into records, and finding the next record after damage.

XTF, JSF, ARIS, Oculus, ROS 1 bags and MCAP all chain records that have a mark and a length. A
record is dropped if another one starts inside it: it was cut short, or its length is wrong.
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from io import BufferedIOBase, BytesIO

MAX_RECORD_BYTES = 64 << 20
_CHUNK_BYTES = 256 << 10
_MAX_TRUSTED = 4096
_MAX_INNER_MARKS = 4096

Note = Callable[[str], None]


def mark(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern, re.DOTALL)


@dataclass(frozen=True)
class Framing:
    """How a format marks its records.

    `mark` matches the start of a header. `length(data, at)` is the whole length that the header
    claims, or 0 if the header is impossible. Both look at no more than `header_bytes`.
    Where `is_regular`, lengths repeat, so a new one is checked for having swallowed a record.
    """

    mark: re.Pattern[bytes]
    header_bytes: int
    length: Callable[[bytes, int], int]
    is_regular: bool = True

    def measure(self, data: bytes, at: int = 0) -> int:
        """The length of the record at `at`, or 0 if none starts there."""
        if not self.mark.match(data, at):
            return 0
        try:
            length = self.length(data, at)
        except struct.error:  # The data ends within the header.
            return 0
        return length if 0 < length <= MAX_RECORD_BYTES else 0

    def occurs_in(self, data: bytes) -> bool:
        """Whether one record follows another anywhere in the data."""
        return _Window(BytesIO(data), self, 0).find(0, len(data), may_end=False) is not None


def records(
    stream: BufferedIOBase, framing: Framing, start: int, note: Note
) -> Iterator[tuple[int, memoryview]]:
    """Each whole record from byte `start` on, with its offset. `note` hears what is skipped.

    From a pipe, a record is handed on as soon as its last byte arrives.
    """
    window = _Window(stream, framing, start)
    measure = lru_cache(64)(framing.measure)  # Most headers repeat.
    trusted, irregular, span = window.trusted, not framing.is_regular, framing.header_bytes
    at = start
    while True:
        # The usual case: a length met before, and another header right behind it.
        data, base, view = window.data, window.base, memoryview(window.data)
        length = framing.measure(data, at - base)
        end = at - base + length
        while (length in trusted or irregular) and (behind := measure(data[end : end + span])):
            yield at, view[end - length : end]
            at, length, end = at + length, behind, end + behind

        window.keep = at
        if not window.holds(at + 1):
            return
        length = window.length_at(at)
        if length and window.holds(at + length):
            usual = (length in trusted or irregular) and not window.live
            sound = usual and (window.length_at(at + length) or at + length == window.size)
            resume = None if sound else window.find(at + 1, at + length)
        elif (resume := window.find(at + 1, None)) is None:
            left = window.base + len(window.data) - at
            state = "is cut short" if length or left < framing.header_bytes else "ends in damage"
            note(f"the log {state}: skipped the last {left:,} bytes, from byte {at:,}")
            return
        if resume is None:
            if framing.is_regular and len(trusted) < _MAX_TRUSTED:
                trusted.add(length)
            yield at, memoryview(window.data)[at - window.base : at - window.base + length]
            at += length
        else:
            note(f"skipped {resume - at:,} damaged bytes at byte {at:,}")
            at = resume


class _Window:
    """The part of a stream from byte `keep` on, read as far as it is asked for."""

    def __init__(self, stream: BufferedIOBase, framing: Framing, start: int) -> None:
        self.stream, self.framing = stream, framing
        self.live = not stream.seekable()
        self.data, self.base, self.keep = b"", start, start
        self.size = None if self.live else stream.seek(0, 2)
        self.trusted: set[int] = set()
        self.ahead = 16 << 10  # Grows, so that a short look costs little.

    def holds(self, end: int) -> bool:
        """Read up to byte `end`. False if the stream stops before it."""
        have = self.base + len(self.data)
        if end <= have:
            return True
        if self.size is None:
            more = self.stream.read(end - have)
            self.data = self.data[self.keep - self.base :] + more
            if have + len(more) < end:
                self.size = have + len(more)
        elif have >= self.size:
            return False
        else:
            self.stream.seek(self.keep)
            self.data = self.stream.read(min(end + self.ahead, self.size) - self.keep)
            self.ahead = min(2 * self.ahead, _CHUNK_BYTES)
        self.base = self.keep
        return end <= self.base + len(self.data)

    def length_at(self, at: int) -> int:
        self.holds(at + self.framing.header_bytes)
        return self.framing.measure(self.data, at - self.base)

    def find(self, start: int, stop: int | None, *, may_end: bool = True) -> int | None:
        """Where the first true record starts, before `stop`. With no `stop`, forget what is passed.

        A header counts if its length was met before, if another follows its record, or if the
        stream ends there and `may_end`.
        """
        header_bytes, inner = self.framing.header_bytes, stop is not None
        if stop is not None and not self.live:
            self.holds(stop + header_bytes)
        tried = 0
        while not inner or tried < _MAX_INNER_MARKS:
            limit = len(self.data) if stop is None else stop - self.base + header_bytes
            hit = self.framing.mark.search(self.data, start - self.base, limit)
            if hit is not None:
                start = self.base + hit.start()
                if stop is None:
                    self.keep = start
                elif start >= stop:
                    break
                if self._is_record(start, inner, may_end):
                    return start
                start, tried = start + 1, tried + 1
            elif inner:
                break
            else:
                end = self.base + len(self.data)
                start = self.keep = max(start, end - header_bytes)
                self.holds(end + header_bytes)
                if self.base + len(self.data) <= end:
                    break
        return None

    def _is_record(self, at: int, inner: bool, may_end: bool) -> bool:
        if self.live:  # Looking ahead would wait for pings that have not yet happened.
            return bool(
                self.framing.measure(self.data, at - self.base) if inner else self.length_at(at)
            )
        length = self.length_at(at)
        if not length or at + length > (self.size or 0):
            return False
        if length in self.trusted:
            return True
        self.stream.seek(at + length)
        behind = self.stream.read(self.framing.header_bytes)
        return self.framing.measure(behind) > 0 or (may_end and not behind)
