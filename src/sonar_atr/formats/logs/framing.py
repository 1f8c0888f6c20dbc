"""Cutting a byte stream into records, and finding the next record after damage.

XTF, JSF, ARIS and Oculus all chain records that have a magic number and a length. A record is
dropped if another one starts inside it: it was cut short, or its length is wrong.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BufferedIOBase, BytesIO

MAX_RECORD_BYTES = 32 << 20
_CHUNK_BYTES = 256 << 10
_MAX_TRUSTED = 4096
_MAX_INNER_MAGICS = 4096


@dataclass(frozen=True)
class Framing:
    """How a format marks its records.

    `length(data, at)` is the whole length that the header at `at` claims, or 0 if the header
    is impossible. It may read `header_bytes` bytes. The magic number lies `magic_at` bytes in.
    """

    magic: bytes
    header_bytes: int
    length: Callable[[bytes, int], int]
    magic_at: int = 0

    def measure(self, data: bytes, at: int = 0) -> int:
        """The length of the record at `at`, or 0 if none starts there."""
        if len(data) - at < self.header_bytes or not data.startswith(
            self.magic, at + self.magic_at
        ):
            return 0
        length = self.length(data, at)
        return length if self.header_bytes <= length <= MAX_RECORD_BYTES else 0

    def occurs_in(self, data: bytes) -> bool:
        """Whether two records follow each other anywhere in the data."""
        return _Window(BytesIO(data), self, 0).find(0, len(data), followed=True) is not None


def records(
    stream: BufferedIOBase, framing: Framing, start: int, note: Callable[[str], None]
) -> Iterator[tuple[int, memoryview]]:
    """Each whole record from byte `start` on, with its offset. `note` hears what is skipped.

    From a pipe, a record is handed on as soon as its last byte arrives.
    """
    window = _Window(stream, framing, start)
    measure, header_bytes = framing.measure, framing.header_bytes
    trusted: set[int] = set()
    at = start
    while True:
        # The usual case: a length met before, and another header right behind it.
        data, base, view = window.data, window.base, memoryview(window.data)
        length = measure(data, at - base)
        while length in trusted and (following := measure(data, at - base + length)):
            yield at, view[at - base : at - base + length]
            at, length = at + length, following

        window.keep = at
        if not window.holds(at + 1):
            return
        length = window.length_at(at)
        whole = length > 0 and window.holds(at + length)
        if whole and length in trusted and not window.live and window.length_at(at + length):
            resume = None
        elif whole:
            resume = window.find(at + 1, at + length, followed=False)
        else:
            resume = window.find(at + 1, None, followed=False)
            if resume is None:
                left = window.base + len(window.data) - at
                cut = length > 0 or left < header_bytes
                state = "is cut short" if cut else "ends in damage"
                note(f"the log {state}: skipped the last {left:,} bytes, from byte {at:,}")
                return
        if resume is None:
            if len(trusted) < _MAX_TRUSTED:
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
        self.size: int | None = None
        if not self.live:
            self.size = stream.seek(0, 2)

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
        elif self.live or have >= self.size:
            return False
        else:
            self.stream.seek(self.keep)
            self.data = self.stream.read(min(end + _CHUNK_BYTES, self.size) - self.keep)
        self.base = self.keep
        return end <= self.base + len(self.data)

    def length_at(self, at: int) -> int:
        self.holds(at + self.framing.header_bytes)
        return self.framing.measure(self.data, at - self.base)

    def find(self, start: int, stop: int | None, *, followed: bool) -> int | None:
        """Where the first true record starts, before `stop`. With no `stop`, forget what is passed.

        A header counts if it is followed by another or, unless `followed`, by the stream's end.
        """
        magic, magic_at = self.framing.magic, self.framing.magic_at
        tried = 0
        while stop is None or (start < stop and tried < _MAX_INNER_MAGICS):
            if stop is not None and not self.live:
                self.holds(stop + magic_at + len(magic))
            limit = len(self.data) if stop is None else stop - self.base + magic_at + len(magic) - 1
            hit = self.data.find(magic, start - self.base + magic_at, limit)
            if hit >= 0:
                start = self.base + hit - magic_at
                self.keep = start if stop is None else self.keep
                if self._is_record(start, followed, inner=stop is not None):
                    return start
                start, tried = start + 1, tried + 1
                continue
            end = self.base + len(self.data)
            if stop is not None:
                break
            start = self.keep = max(start, end - magic_at - len(magic) + 1)
            self.holds(end + self.framing.header_bytes)
            if self.base + len(self.data) <= end:
                break
        return None

    def _is_record(self, at: int, followed: bool, *, inner: bool) -> bool:
        header_bytes = self.framing.header_bytes
        if self.live:  # Looking ahead would wait for pings that have not yet happened.
            if inner:
                return self.framing.measure(self.data, at - self.base) > 0
            return self.length_at(at) > 0
        length = self.length_at(at)
        if not length or at + length > (self.size or 0):
            return False
        self.stream.seek(at + length)
        behind = self.stream.read(header_bytes)
        return self.framing.measure(behind) > 0 or (len(behind) < header_bytes and not followed)
