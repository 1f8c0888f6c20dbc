"""Joining records into side-scan pings: sides and frequencies may each have their own record."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.waterfall import Side
from sonar_atr.formats.logs.framing import Note

HOLD_PINGS = 8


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
    """The channels of a record. Records that are laid out alike share one Layout.

    A `signature` lists the bytes that decide the layout, so that many records can be checked at
    once.
    """

    def __init__(
        self, traces: tuple[Trace, ...], length: int, signature: Sequence[int] = ()
    ) -> None:
        self.traces, self.length, self.signature = traces, length, signature
        self.channels = tuple(sorted((trace.band, trace.side) for trace in traces))
        self.bands = frozenset(trace.band for trace in traces)


RawPing = tuple[int, memoryview, tuple[Layout, ...], tuple[memoryview, ...]]
"""A ping's offset and first record, then each of its records' layouts, and those records."""


def group_pings(
    records: Iterable[tuple[int, memoryview]],
    layout_of: Callable[[memoryview], Layout | None],
    ping_number_at: slice,
    note: Note,
) -> Iterator[RawPing]:
    """A ping ends where a channel repeats, or where its other side has another ping number."""
    ping: RawPing | None = None
    for at, record in records:
        try:
            layout = layout_of(record)
        except ValueError as error:
            note(f"skipped a damaged ping at byte {at:,}: {error}")
            continue
        if layout is None:
            continue
        if ping is not None:
            offset, head, layouts, parts = ping
            if layout not in layouts and all(
                other.bands.isdisjoint(layout.bands)
                or (
                    set(other.channels).isdisjoint(layout.channels)
                    and part[ping_number_at] == record[ping_number_at]
                )
                for other, part in zip(layouts, parts, strict=True)
            ):
                ping = offset, head, (*layouts, layout), (*parts, record)
                continue
            yield ping
        ping = at, record, (layout,), (record,)
    if ping is not None:
        yield ping


def fill_pings(pings: Iterable[RawPing], note: Note) -> Iterator[RawPing]:
    """Pings with every channel: one that a ping lacks is held over from the pings just before.

    That keeps blocks whole when one frequency pings less often than the other.
    """
    last: RawPing = 0, memoryview(b""), (), ()
    ages: list[int] = []
    is_halved = False
    for ping in pings:
        if is_halved:
            note("some pings lack one side: the ping before stands in for it")
            yield last
            is_halved = False
        offset, head, layouts, parts = ping
        if layouts == last[2]:
            last, ages = ping, []
        else:
            taken = {channel for layout in layouts for channel in layout.channels}
            slots = [(layout, part, 0) for layout, part in zip(layouts, parts, strict=True)]
            for layout, part, age in zip(*last[2:], ages or [0] * len(last[2]), strict=True):
                if age < HOLD_PINGS and taken.isdisjoint(layout.channels):
                    slots.append((layout, part, age + 1))
                    is_halved |= any(layout.bands & fresh.bands for fresh in layouts)
            slots.sort(key=lambda slot: slot[0].channels)
            last = offset, head, tuple(s[0] for s in slots), tuple(s[1] for s in slots)
            ages = [slot[2] for slot in slots]
        if not is_halved:
            yield last
    if is_halved:
        note(f"skipped the last ping, at byte {last[0]:,}: it lacks one side")


class Rows:
    """Equal records gathered as rows of bytes, in memory that is used again after `take`."""

    def __init__(self, length: int, room: int) -> None:
        self._rows = np.empty((room, length), np.uint8)
        self._bytes, self._length = self._rows.reshape(-1).data, length

    def put(self, row: int, record: memoryview) -> None:
        self._bytes[row * self._length : (row + 1) * self._length] = record

    def take(self, count: int) -> Array:
        return self._rows[:count]
