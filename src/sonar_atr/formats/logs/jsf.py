"""EdgeTech JSF side-scan logs: message type 80, one side of one ping a message."""

import struct
from functools import lru_cache

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.waterfall import Navigation, Side, Swath
from sonar_atr.formats.logs.framing import Framing, mark
from sonar_atr.formats.logs.ping_records import Layout, Trace
from sonar_atr.formats.logs.side_scan import SideScanLog
from sonar_atr.formats.logs.sonar_fields import (
    KNOT_M_S,
    MAX_RANGE_M,
    fields,
    floats,
    view_rows,
    weighted,
)

_SONAR_DATA = 80
_SIDE_SCAN = range(20, 30)
_SIDES: tuple[Side, ...] = ("port", "starboard")
_ENVELOPE, _COMPLEX = "<u2", "<i2"
_ENCODINGS = {0: _ENVELOPE, 1: _COMPLEX, 9: _COMPLEX}
_ARC_MINUTES = 2
_UNITS = np.array([np.nan, 1e-3, 1 / 600_000, 1e-1, 1e-2])
"""Metres or degrees a count, by the code of the coordinate units."""
_HAS_POSITION, _HAS_SPEED, _HAS_HEADING, _HAS_ALTITUDE, _LAYBACK_APPLIED = 0, 2, 3, 6, 13

_MESSAGE = struct.Struct("<4xHxBB3xi")
_SHAPE = struct.Struct("<32xH16xh78xH10x2H")
_SAMPLES_AT = 256
_TRACE = fields(
    _SAMPLES_AT - _MESSAGE.size,
    epoch=("<i4", 0),
    window_offset=("<u4", 4),
    validity=("<u2", 30),
    x=("<i4", 80),
    y=("<i4", 84),
    units=("<i2", 88),
    interval_ns=("<u4", 116),
    altitude_mm=("<i4", 144),
    sound_speed=("<f4", 148),
    year=("<i2", 156),
    day=("<i2", 158),
    weight=("<i2", 168),
    heading=("<u2", 172),
    tenth_knots=("<i2", 194),
    milliseconds=("<u4", 200),
    layback=("<f4", 228),
)


def _length(data: bytes, at: int) -> int:
    kind, _, _, size = _MESSAGE.unpack_from(data, at)
    least = _TRACE.itemsize if kind == _SONAR_DATA else 0
    return int(_MESSAGE.size + size) if kind and size >= least else 0


class JsfLog(SideScanLog):
    """Subsystems 20 and up are the side-scan frequencies; sub-bottom data is passed over."""

    format = "JSF"
    _framing = Framing(mark(rb"\x01\x16.{13}[\0-\x04]"), _MESSAGE.size, _length)
    _ping_number_at = slice(24, 28)
    _head_bytes = _SAMPLES_AT

    @classmethod
    def recognises(cls, start: bytes) -> bool:
        return cls._framing.measure(start) > 0

    @classmethod
    def occurs_in(cls, start: bytes) -> bool:
        first_ping = mark(rb"\x01\x16..P\0.[\x14-\x16][\0\x01]").search(start)
        return first_ping is not None and cls._framing.occurs_in(start[first_ping.start() :])

    def _layout(self, record: memoryview) -> Layout | None:
        kind, subsystem, channel, _ = _MESSAGE.unpack_from(record)
        if kind != _SONAR_DATA or subsystem not in _SIDE_SCAN or channel >= len(_SIDES):
            return None
        return _lay_out(subsystem, channel, len(record), *_SHAPE.unpack_from(record))

    def _swath(self, rows: Array, trace: Trace) -> Swath:
        head = view_rows(rows, trace.header_at, _TRACE)[:, 0]
        if trace.encoding == _COMPLEX:
            pairs = view_rows(rows, trace.samples_at, _COMPLEX, 2 * trace.samples)
            samples = np.abs(pairs.astype(np.float32).view(np.complex64))
        else:
            samples = view_rows(rows, trace.samples_at, _ENVELOPE, trace.samples)
        sound_speed = np.nan_to_num(floats(head["sound_speed"], 1300, 1700), nan=1500)
        step_m = head["interval_ns"] * 1e-9 * sound_speed / 2
        start_m = head["window_offset"] * step_m
        range_m = floats(start_m + trace.samples * step_m, 0.01, MAX_RANGE_M)
        start_m[np.isnan(range_m)] = 0
        samples = weighted(samples, head["weight"])
        return Swath(trace.side, trace.frequency_hz, samples, start_m, range_m)

    def _navigation(self, heads: Array) -> Navigation:
        head = view_rows(heads, _MESSAGE.size, _TRACE)[:, 0]

        def flag(bit: int) -> Array:
            return np.asarray(head["validity"] >> bit & 1, dtype=bool)

        units = np.where((head["units"] > 0) & (head["units"] < len(_UNITS)), head["units"], 0)
        placed = flag(_HAS_POSITION) & (units > 0) & ((head["x"] != 0) | (head["y"] != 0))
        in_degrees = bool(2 * (units[placed] == _ARC_MINUTES).sum() >= placed.sum())
        placed &= (units == _ARC_MINUTES) == in_degrees
        at_towfish = bool(2 * flag(_LAYBACK_APPLIED)[placed].sum() > placed.sum())
        scale = np.where(placed & (flag(_LAYBACK_APPLIED) == at_towfish), _UNITS[units], np.nan)
        return Navigation(
            time_s=_times(head),
            x=head["x"] * scale,
            y=head["y"] * scale,
            heading_deg=np.where(flag(_HAS_HEADING), head["heading"] / 100 % 360, np.nan),
            altitude_m=floats(head["altitude_mm"] * flag(_HAS_ALTITUDE) / 1000, 0, 12_000),
            speed_m_s=floats(head["tenth_knots"] * flag(_HAS_SPEED) / 10, 0, 100) * KNOT_M_S,
            layback_m=floats(head["layback"], -2e4, 2e4),
            in_degrees=in_degrees,
            at_towfish=at_towfish,
        )


@lru_cache(maxsize=1024)
def _lay_out(
    subsystem: int, channel: int, length: int, high: int, code: int, count: int, *decahertz: int
) -> Layout | None:
    """`high` holds four more bits each of the sweep's start, its end and the sample count."""
    if code not in _ENCODINGS:
        raise ValueError(f"its data format, {code}, is not one that can be read")
    samples = count | (high >> 8 & 15) << 16
    if _SAMPLES_AT + samples * (4 if _ENCODINGS[code] == _COMPLEX else 2) > length:
        raise ValueError("its samples do not fit in it")
    sweep = decahertz[0] | (high & 15) << 16, decahertz[1] | (high >> 4 & 15) << 16
    hertz = 10 * (sum(sweep) / 2 if all(sweep) else float(max(sweep))) or None
    trace = Trace(
        subsystem, _SIDES[channel], hertz, _MESSAGE.size, _SAMPLES_AT, samples, _ENCODINGS[code]
    )
    return Layout((trace,), length) if samples else None


def _times(head: Array) -> Array:
    milliseconds = head["milliseconds"].astype(float)
    # Before protocol 8 there is no epoch time, only the year and the day.
    year = head["year"].astype(np.int64)
    days = (year - 1970).astype("M8[Y]").astype("M8[D]").astype(float) + head["day"] - 1
    dated = (year >= 1970) & (year < 2200) & (head["day"] > 0) & (head["day"] <= 366)
    by_date = np.where(
        dated & (milliseconds < 86_401e3), days * 86_400 + milliseconds / 1e3, np.nan
    )
    return np.where(head["epoch"] > 0, head["epoch"] + milliseconds % 1000 / 1e3, by_date)
