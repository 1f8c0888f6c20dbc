"""XTF side-scan and synthetic-aperture logs."""

import struct
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import FileError
from sonar_atr.core.waterfall import Navigation, Side, Swath
from sonar_atr.formats.logs import xtf_layout as xtf
from sonar_atr.formats.logs.base import Hints
from sonar_atr.formats.logs.framing import Framing, mark, records
from sonar_atr.formats.logs.side_scan import Layout, SideScanLog, Trace
from sonar_atr.formats.logs.sonar_fields import KNOT_M_S, MAX_RANGE_M, floats, view_rows, weighted

MAX_CHANNELS = 256
_METRES_A_DEGREE = 111_195
_MAX_LAYOUTS = 1024
_SIDES: dict[int, Side] = {1: "port", 2: "starboard"}
_IBM_FLOAT = ">u4"  # A mark only: the bytes are little-endian like all others.
_START = struct.Struct("<4xH4xI")
_CHANNEL_START = struct.Struct("<H24xH14xI")


def _length(data: bytes, at: int) -> int:
    channels, length = _START.unpack_from(data, at)
    is_ping = data[at + 2] == 0
    least = xtf.PING.itemsize if is_ping else _START.size
    return 0 if length < least or (is_ping and channels > MAX_CHANNELS) else int(length)


class _Channel(NamedTuple):
    band: int
    side: Side | None
    frequency: float
    encoding: str
    legacy_samples: int


class _KnownLayout(NamedTuple):
    read: Callable[[memoryview], tuple[Any, ...]]
    values: tuple[Any, ...]
    layout: Layout | None


class XtfLog(SideScanLog):
    """Triton XTF, revision 42 and earlier."""

    format = "XTF"
    _framing = Framing(mark(rb"\xce\xfa"), _START.size, _length)
    _head_bytes = xtf.PING.itemsize

    @staticmethod
    def recognises(start: bytes) -> bool:
        # JSON also starts with 0x7B, but holds no zero bytes.
        return len(start) >= 170 and start[0] == xtf.FILE_FORMAT and start[165] == start[167] == 0

    def __init__(self, path: Path, hints: Hints) -> None:
        super().__init__(path, hints)
        with self._opened() as file:
            start = file.read(xtf.header_bytes(2 * MAX_CHANNELS))
        if len(start) < xtf.HEADER_STEP:
            raise FileError(path, "cut short within its XTF header")
        header = np.frombuffer(start, xtf.FILE_HEADER, 1)[0]
        self._in_degrees = bool(header["nav_units"] == xtf.DEGREES)
        count = int(header["sonar_channels"])
        listed = count + min(int(header["bathymetry_channels"]), MAX_CHANNELS)
        self._first_byte = xtf.header_bytes(listed)
        if self._framing.measure(start, xtf.HEADER_STEP):  # Some writers never grow the header.
            self._first_byte = xtf.HEADER_STEP
        room = (min(self._first_byte, len(start)) - 256) // xtf.CHANNEL.itemsize
        self._channels = _channel_table(np.frombuffer(start, xtf.CHANNEL, room, 256), count)
        if not any(channel.side for channel in self._channels):
            raise FileError(path, "this XTF log has no side-scan channel (port or starboard)")
        self._layouts: dict[bytes, list[_KnownLayout]] = {}
        self._lowest_number = self._numbering()

    def _numbering(self) -> int:
        """1 if the pings count their channels from 1, else 0."""
        with self._opened() as file:
            packets = islice(records(file, self._framing, self._first_byte, self.note), 64)
            pings = (packet for _, packet in packets if packet[2] == 0 and len(packet) >= 320)
            starts = [struct.unpack_from("<4xH250xH", ping) for ping in islice(pings, 8)]
        from_one = all(first > 0 for _, first in starts)
        return int(from_one and any(sum(start) > len(self._channels) for start in starts))

    def _ping_number(self, record: memoryview) -> bytes:
        return bytes(record[28:32])

    def _layout(self, record: memoryview) -> Layout | None:
        if record[2]:
            return None
        key = bytes(record[10:14])
        for read, values, layout in self._layouts.get(key, ()):
            if read(record) == values:
                return layout
        for choose in self._channel_choices(record[4] | record[5] << 8):
            if known := self._lay_out(record, choose):
                if len(self._layouts) >= _MAX_LAYOUTS:
                    self._layouts.clear()
                self._layouts[key] = [known, *self._layouts.get(key, [])[:15]]
                return known.layout
        raise ValueError("its channels do not fit in it")

    def _channel_choices(self, count: int) -> Iterator[Callable[[int, int], int]]:
        """Ways from a channel's place in a ping and its number to its row of the table."""
        yield lambda place, number: number - self._lowest_number
        sides = [row for row, channel in enumerate(self._channels) if channel.side]
        if count == len(sides):
            yield lambda place, number: sides[place]
        yield lambda place, number: place

    def _lay_out(
        self, record: memoryview, choose: Callable[[int, int], int]
    ) -> _KnownLayout | None:
        at, traces, used = xtf.PING.itemsize, [], set()
        # All that the layout depends on, to check the next pings by: as a struct, and as bytes.
        pattern, signature = "<4xH250x", [0, 1, 2, 4, 5, 10, 11, 12, 13]
        for place in range(record[4] | record[5] << 8):
            if at + xtf.PING_CHANNEL.itemsize > len(record):
                return None
            number, frequency, samples = _CHANNEL_START.unpack_from(record, at)
            row = choose(place, number)
            if row in used or not 0 <= row < len(self._channels):
                return None
            used.add(row)
            channel = self._channels[row]
            size = np.dtype(channel.encoding).itemsize
            data_at = at + xtf.PING_CHANNEL.itemsize
            if not samples and data_at + channel.legacy_samples * size <= len(record):
                samples = channel.legacy_samples
            if channel.side and samples:
                hertz = _hertz(channel.frequency) or _hertz(frequency)
                traces.append(
                    Trace(channel.band, channel.side, hertz, at, data_at, samples, channel.encoding)
                )
            signature += [at, at + 1, *range(at + 42, at + 46)]
            at = data_at + samples * size
            pattern += f"H40xI{18 + samples * size}x"
        if at > len(record):
            return None
        read = struct.Struct(pattern).unpack_from
        layout = Layout(tuple(traces), len(record), signature) if traces else None
        return _KnownLayout(read, read(record), layout)

    def _swath(self, rows: Array, trace: Trace) -> Swath:
        header = view_rows(rows, trace.header_at, xtf.PING_CHANNEL)[:, 0]
        samples = view_rows(rows, trace.samples_at, trace.encoding, trace.samples)
        if trace.encoding == _IBM_FLOAT:
            samples = _from_ibm(samples.view("<u4"))
        if samples.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                samples = np.where(np.abs(samples) < 1e24, samples, 0).astype(np.float32)
        speed = floats(view_rows(rows, 0, xtf.PING)[:, 0]["sound_speed"], 650, 1700)
        start_m, range_m = _ranges(header, speed)
        samples = weighted(samples, header["weight"], mirror=trace.side == "port")
        return Swath(trace.side, trace.frequency_hz, samples, start_m, range_m)

    def _navigation(self, heads: Array) -> Navigation:
        head = view_rows(heads, 0, xtf.PING)[:, 0]
        sensor, ship = _position(head["x"], head["y"]), _position(head["ship_x"], head["ship_y"])
        layback_m = floats(head["layback"], -2e4, 2e4)
        position = np.where(np.isnan(sensor), ship, sensor)
        in_degrees = self._in_degrees
        too_large = (np.abs(position) > 360).any(axis=0)
        if in_degrees and len(head) > 2 and 2 * too_large.sum() > np.isfinite(position[0]).sum():
            self.note("the header says degrees, but the positions are too large: read as metres")
            in_degrees = False
        elif in_degrees:
            position[:, too_large] = np.nan
        at_towfish = _is_apart(sensor, ship, layback_m, in_degrees)
        if at_towfish:
            position[:, np.isnan(sensor[0])] = np.nan

        heading_deg = floats(head["heading"], -360, 720)
        name = "heading" if np.isfinite(heading_deg).any() else "ship_heading"
        heading_deg = floats(head[name], -360, 720)
        if np.isfinite(heading_deg).any():  # Among other headings, a 0 with a fix is due north.
            heading_deg[(head[name].view("<u4") == 0) & np.isfinite(position[0])] = 0
        knots, ship_knots = floats(head["knots"], 0, 100), floats(head["ship_knots"], 0, 100)
        return Navigation(
            time_s=_times(head),
            x=position[0],
            y=position[1],
            heading_deg=heading_deg % 360,
            altitude_m=floats(head["altitude"], 0, 12_000),
            speed_m_s=np.where(np.isnan(knots), ship_knots, knots) * KNOT_M_S,
            layback_m=layback_m,
            in_degrees=in_degrees,
            at_towfish=at_towfish,
        )


def _channel_table(table: Array, count: int) -> list[_Channel]:
    """The channels that pings can hold: sub-bottom ones too, as they take up room."""
    channels: list[_Channel] = []
    for entry in table:
        size, side = int(entry["sample_bytes"]), _SIDES.get(int(entry["type"]))
        code = int(entry["sample_format"])
        size = {1: 4, 2: 4, 3: 2, 5: 4, 8: 1}.get(code, 0) if size == 0 else size
        if sum(channel.side is not None for channel in channels) >= count:
            break
        if entry["type"] == xtf.BATHYMETRY or size not in (1, 2, 4):
            continue
        encoding = {(4, 1): _IBM_FLOAT, (4, 5): "<f4"}.get((size, code), f"<u{size}")
        band = sum(channel.side == side for channel in channels)
        frequency = float(np.nan_to_num(floats(entry["frequency"], 0, 1e8)))
        channels.append(_Channel(band, side, frequency, encoding, int(entry["legacy_samples"])))
    return channels


def _hertz(frequency: float) -> float | None:
    """Writers give kilohertz or hertz. No side-scan works under 5 kHz or over 5 MHz."""
    return None if frequency <= 0 else frequency * 1000.0 if frequency < 5000 else float(frequency)


def _from_ibm(words: Array) -> Array:
    """IBM floats: a sign, a power of 16 in excess 64, and a 24-bit fraction."""
    size = np.ldexp((words & 0xFFFFFF).astype(float), 4 * (words >> 24 & 127).astype(int) - 280)
    return np.where(words >> 31, -size, size)


def _ranges(header: Array, sound_speed: Array) -> tuple[Array, Array]:
    """Where each ping's samples start and end. Writers log the sound speed or half of it."""
    half_speed = np.where(sound_speed > 1000, sound_speed / 2, sound_speed)
    half_speed[np.isnan(half_speed)] = 750
    stated = floats(header["slant_range"], 0.01, MAX_RANGE_M)
    window = floats(header["duration"], 1e-5, 60) * half_speed
    start = np.zeros(len(header))
    far = np.where(np.isnan(stated), window, stated)
    if header["delay"].view("<u4").any():
        start = floats(header["delay"], 0, 60) * half_speed
        start[np.isnan(start)] = 0
        # After a delay, some writers state the far range and some the window's length.
        is_length = np.isnan(stated) | (abs(stated - window) < abs(stated - window - start))
        far = np.where(is_length, start + far, far)
        start[start >= far] = 0
    return start, far


def _position(x: Array, y: Array) -> Array:
    """(2, n) x and y; NaN where both are 0 or either is impossible."""
    position = np.array([x, y])
    with np.errstate(invalid="ignore"):
        position[:, ~((np.abs(position) < 1e9).all(axis=0) & position.any(axis=0))] = np.nan
    return position


def _is_apart(sensor: Array, ship: Array, layback_m: Array, in_degrees: bool) -> bool:
    """Whether the recorder has already moved the sensor's position away from the ship's.

    By the specification a layback is still to be applied to the sensor's position. Recorders
    that apply it themselves log the ship's position beside the result.
    """
    east, north = sensor - ship
    if in_degrees:
        east = east * np.cos(np.radians(sensor[1])) * _METRES_A_DEGREE
        north = north * _METRES_A_DEGREE
    apart_m = np.hypot(east, north)
    is_apart = apart_m > np.fmax(1.0, np.abs(layback_m) / 4)
    return bool(2 * is_apart.sum() > np.isfinite(apart_m).sum())


def _times(head: Array) -> Array:
    year, month, day, hour, minute, second, hundredths = (
        head[name].astype(np.int64)
        for name in ("year", "month", "day", "hour", "minute", "second", "hundredths")
    )
    days = ((year - 1970) * 12 + month - 1).astype("M8[M]").astype("M8[D]").astype(float) + day - 1
    valid = (year >= 1970) & (year < 2200) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    valid &= (hour < 24) & (minute < 60) & (second <= 60) & (hundredths <= 100)
    seconds = days * 86_400 + hour * 3600 + minute * 60 + second + hundredths / 100
    return np.where(valid, seconds, np.nan)
