"""Side-scan logs: joining records into pings, and pings into blocks. Formats only decode."""

import bisect
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.waterfall import Navigation, Side, Swath, Waterfall
from sonar_atr.formats.logs.base import Hints, Log, Spans
from sonar_atr.formats.logs.framing import Framing, records

BLOCK_PINGS = 512
BLOCK_BYTES = 4 << 20
MAX_RANGE_M = 50_000
_HOLD_PINGS = 8


@dataclass(frozen=True, eq=False)
class Ping:
    """One ping. Its swaths hold one row each; the rest is as in `Navigation`, None if unknown."""

    index: int
    swaths: tuple[Swath, ...]
    time_s: float | None
    x: float | None
    y: float | None
    heading_deg: float | None
    altitude_m: float | None
    speed_m_s: float | None
    layback_m: float | None
    in_degrees: bool
    at_towfish: bool

    @property
    def port(self) -> Array | None:
        """The first port channel's samples, near to far."""
        return next((s.samples[0] for s in self.swaths if s.side == "port"), None)

    @property
    def starboard(self) -> Array | None:
        """The first starboard channel's samples, near to far."""
        return next((s.samples[0] for s in self.swaths if s.side == "starboard"), None)

    @property
    def slant_range_m(self) -> float:
        """The first channel's range."""
        return float(self.swaths[0].slant_range_m[0])


class Trace(NamedTuple):
    """Where one channel lies in a record. Channels of one `band` are two sides of one sonar."""

    band: int
    side: Side
    frequency_hz: float | None
    header_at: int
    samples_at: int
    samples: int
    encoding: str


class Layout:
    """The channels of a record. Records that are laid out alike share one Layout."""

    def __init__(self, traces: tuple[Trace, ...], length: int) -> None:
        self.traces, self.length = traces, length
        self.channels = tuple(sorted((trace.band, trace.side) for trace in traces))
        self.bands = frozenset(trace.band for trace in traces)


class _RawPing(NamedTuple):
    offset: int
    head: memoryview
    parts: list[tuple[Layout, memoryview]]


def fields(size: int, **places: tuple[str, int]) -> np.dtype[np.void]:
    """A header of `size` bytes, from each field's NumPy type and offset."""
    formats, offsets = zip(*places.values(), strict=True)
    return np.dtype({"names": [*places], "formats": formats, "offsets": offsets, "itemsize": size})


def view_rows(rows: Array, at: int, kind: np.dtype[Any] | str, count: int = 1) -> Array:
    """`count` values from byte `at` of each record, without a copy."""
    return rows[:, at : at + count * np.dtype(kind).itemsize].view(kind)


def floats(values: Array, low: float, high: float) -> Array:
    """Values as float64: NaN where they are 0, which logs write for "unknown", or impossible."""
    with np.errstate(invalid="ignore"):  # Damaged floats may be signalling NaNs.
        wide = values.astype(float)
        return np.where((wide >= low) & (wide <= high) & (wide != 0), wide, np.nan)


def weighted(samples: Array, weights: Array) -> Array:
    """Contiguous samples, each row times 2^-weight."""
    if not weights.any():
        return np.ascontiguousarray(samples)
    scales = np.exp2(-weights.clip(-40, 40).astype(np.float32))
    return np.asarray(np.multiply(samples, scales[:, None], dtype=np.float32, order="C"))


class SideScanLog(Log):
    """A side-scan log. `blocks` streams it fast; iterating gives one Ping at a time."""

    kind = "side-scan"
    _framing: ClassVar[Framing]
    _head_bytes: ClassVar[int]
    _first_byte = 0

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        self._facts: dict[str, Any] | None = None

    @abstractmethod
    def _layout(self, record: memoryview) -> Layout | None:
        """None for a record with no side-scan in it. Raises ValueError for a damaged one."""

    @abstractmethod
    def _ping_number(self, record: memoryview) -> bytes: ...

    @abstractmethod
    def _navigation(self, heads: Array) -> Navigation:
        """From the first `_head_bytes` of each ping."""

    @abstractmethod
    def _swath(self, rows: Array, trace: Trace) -> Swath:
        """From records of one layout, one a row."""

    def __iter__(self) -> Iterator[Ping]:
        for block in self.blocks():
            known = vars(block.navigation)
            columns = {k: v.tolist() for k, v in known.items() if isinstance(v, np.ndarray)}
            for row in range(len(block)):
                values = {k: None if math.isnan(v[row]) else v[row] for k, v in columns.items()}
                swaths = tuple(_one_row(swath, row) for swath in block.swaths)
                yield Ping(block.first_ping + row, swaths, **(known | values))

    def blocks(self, start: int = 0) -> Iterator[Waterfall]:
        """The pings from number `start` on. A block ends where channels or sample counts change.

        The process remembers where every 512th ping lies, so only the first visit to a far
        part of a file has to walk there.
        """
        summary, first = _Summary(), max(start, 0)
        for run in self._runs(first):
            block = self._block(first, run)
            summary.add(block)
            first += len(run)
            yield block
        if start <= 0:
            if not first:
                raise self._empty("side-scan ping")
            self._facts = summary.facts()

    def _describe(self) -> dict[str, Any]:
        if self._facts is None:
            for _ in self.blocks():
                pass
        return dict(self._facts or {})

    def _block(self, first_ping: int, run: list[_RawPing]) -> Waterfall:
        swaths = {}
        for slot, (layout, _) in enumerate(run[0].parts):
            rows = _rows([ping.parts[slot][1] for ping in run])
            for trace in layout.traces:
                swaths[trace.band, trace.side] = self._swath(rows, trace)
        navigation = self._navigation(_rows([ping.head[: self._head_bytes] for ping in run]))
        return Waterfall(first_ping, navigation, tuple(swaths[key] for key in sorted(swaths)))

    def _runs(self, start: int) -> Iterator[list[_RawPing]]:
        with self._opened():
            status = self.path.stat()
        marks = _bookmarks(self.path.resolve(), status.st_size, status.st_mtime_ns)
        known = range(0, len(marks) * BLOCK_PINGS, BLOCK_PINGS)
        mark = max(bisect.bisect_right(known, start - _HOLD_PINGS) - 1, 0)
        run: list[_RawPing] = []
        shape: list[Layout] = []
        room = 0
        pings = self._raw_pings(marks.get(mark, 0) if mark else self._first_byte)
        for index, ping in enumerate(pings, mark * BLOCK_PINGS):
            if index % BLOCK_PINGS == 0:
                marks[index // BLOCK_PINGS] = ping.offset
            if index < start:
                continue
            layouts = [layout for layout, _ in ping.parts]
            # Records keep the bytes around them alive, so a block also spans few bytes of the file.
            if (
                layouts != shape
                or len(run) >= room
                or ping.offset - run[0].offset > 8 * BLOCK_BYTES
            ):
                if run:
                    yield run
                run, shape = [], layouts
                room = min(BLOCK_PINGS, BLOCK_BYTES // sum(layout.length for layout in layouts))
            run.append(ping)
        if run:
            yield run

    def _raw_pings(self, offset: int) -> Iterator[_RawPing]:
        """Pings with every channel: one that a ping lacks is held over from the pings before.

        That keeps blocks whole when one frequency pings less often than the other.
        """
        held: dict[Any, tuple[int, tuple[Layout, memoryview]]] = {}
        halved: _RawPing | None = None
        for index, ping in enumerate(self._grouped(offset)):
            if halved:
                self.note("some pings lack one side: the ping before stands in for it")
                yield halved
                halved = None
            for part in ping.parts:
                held[part[0].channels] = index, part
            if len(held) > 1:
                fresh = [layout for layout, _ in ping.parts]
                taken = {channel for layout in fresh for channel in layout.channels}
                for key, (seen, part) in list(held.items()):
                    if seen < index and index - seen <= _HOLD_PINGS and taken.isdisjoint(key):
                        ping.parts.append(part)
                        taken.update(key)
                        if any(part[0].bands & layout.bands for layout in fresh):
                            halved = ping
                    elif seen < index:
                        del held[key]
                ping.parts.sort(key=lambda part: part[0].channels)
            if not halved:
                yield ping
        if halved:
            self.note(f"skipped the last ping, at byte {halved.offset:,}: it lacks one side")

    def _grouped(self, offset: int) -> Iterator[_RawPing]:
        """Records joined into pings, as sides and frequencies may each have their own record."""
        ping: _RawPing | None = None
        with self._opened() as file:
            for at, record in records(file, self._framing, offset, self.note):
                try:
                    layout = self._layout(record)
                except ValueError as error:
                    self.note(f"skipped a damaged ping at byte {at:,}: {error}")
                    continue
                if layout is None:
                    continue
                if ping and ping.parts[0][0] is not layout and self._joins(ping, layout, record):
                    ping.parts.append((layout, record))
                    continue
                if ping:
                    yield ping
                ping = _RawPing(at, record, [(layout, record)])
        if ping:
            yield ping

    def _joins(self, ping: _RawPing, layout: Layout, record: memoryview) -> bool:
        for other, other_record in ping.parts:
            if other.bands & layout.bands and (
                any(channel in other.channels for channel in layout.channels)
                or self._ping_number(record) != self._ping_number(other_record)
            ):
                return False
        return True


@lru_cache(maxsize=256)
def _bookmarks(path: Path, size: int, changed_ns: int) -> dict[int, int]:
    """The byte offset of every BLOCK_PINGS-th ping, as far as this version of a file was read."""
    return {}


def _rows(parts: list[memoryview]) -> Array:
    return np.frombuffer(bytearray().join(parts), np.uint8).reshape(len(parts), -1)


def _one_row(swath: Swath, row: int) -> Swath:
    rows = slice(row, row + 1)
    return replace(
        swath,
        samples=swath.samples[rows],
        start_m=swath.start_m[rows],
        slant_range_m=swath.slant_range_m[rows],
    )


class _Summary:
    def __init__(self) -> None:
        self.pings = self.positioned = 0
        self.at_towfish = False
        self.spans = Spans()
        self.channels: dict[tuple[Side, float | None, int], Mapping[str, Any]] = {}

    def add(self, block: Waterfall) -> None:
        navigation = block.navigation
        self.pings += len(block)
        self.positioned += int(np.isfinite(navigation.x).sum())
        self.at_towfish |= navigation.at_towfish
        names = ("lon", "lat") if navigation.in_degrees else ("easting_m", "northing_m")
        self.spans.add(names[0], navigation.x)
        self.spans.add(names[1], navigation.y)
        for name in ("time_s", "altitude_m", "layback_m"):
            self.spans.add(name, getattr(navigation, name))
        for place, swath in enumerate(block.swaths):
            self.spans.add("range_m", swath.slant_range_m)
            key = swath.side, swath.frequency_hz, 0 if swath.frequency_hz else place
            if key not in self.channels and len(self.channels) < 64:
                self.channels[key] = {
                    "side": swath.side,
                    "frequency_khz": swath.frequency_hz and round(swath.frequency_hz / 1000, 3),
                    "samples": swath.samples.shape[1],
                }

    def facts(self) -> dict[str, Any]:
        channels = list(self.channels.values())
        digits = {"lat": 7, "lon": 7, "easting_m": 2, "northing_m": 2}
        digits |= {"altitude_m": 2, "layback_m": 2}
        return {
            "pings": self.pings,
            "channels": channels,
            "frequencies_khz": sorted({c["frequency_khz"] for c in channels} - {None}),
            "range_m": self.spans.get("range_m", 2),
            **self.spans.times(),
            "pings_with_position": self.positioned,
            **{name: self.spans.get(name, count) for name, count in digits.items()},
            "at_towfish": self.at_towfish,
        }
