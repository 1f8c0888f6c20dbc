"""Times in a table, however they are spelled. What could be two different days is refused."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.formats.table import Column

_NUMBER = re.compile(r"[-+]?[\d.,' \u00a0\u202f]+([eE][-+]?\d+)?")
_SHORT_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-])(\d\d?)\2\d\d")
_LOCAL = re.compile(r"local|(UTC|GMT)\s*[-+]\s*0*[1-9]", re.IGNORECASE)
_NO_DATE = datetime(1, 1, 1)
_EARLIEST_S, _LATEST_S = 1e8, 5e9
_WANTED = "a date with a time of day: write it as 2024-05-31T14:30:00Z"


def holds_numbers(column: Column) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in column.cells if cell)


def utc_seconds(times: Column, dates: Column | None = None) -> Array:
    """Seconds since 1970, NaN for blanks. A time is UTC unless it or its heading differs.

    Numbers count seconds, milliseconds, microseconds or nanoseconds since 1970.
    """
    if holds_numbers(times):
        counts = times.numbers()
        seconds = np.full(len(counts), np.nan)
        for unit in (1, 1e3, 1e6, 1e9):
            fits = (counts > _EARLIEST_S * unit) & (counts < _LATEST_S * unit)
            seconds[fits] = counts[fits] / unit
        if (wrong := np.isnan(seconds) & ~np.isnan(counts)).any():
            raise times.error(int(wrong.argmax()), f"is not seconds since 1970, nor {_WANTED}")
        return seconds
    if dates is not None and not any(re.search(r"\d{4}-|/", cell) for cell in times.cells):
        pairs = zip(dates.cells, times.cells, strict=True)
        times = replace(
            times, cells=[f"{day} {time}" if day and time else "" for day, time in pairs]
        )
    day_first = _is_day_first(times)
    is_local = _LOCAL.search(times.heading) is not None
    wanted = "in UTC: add the offset, as in 2024-05-31T14:30:00+02:00" if is_local else _WANTED
    return times.parsed(lambda cell: _moment(cell, day_first, is_local), wanted)


def _is_day_first(times: Column) -> bool:
    """The order of dates such as 01/02/2024, from any in the column that can go only one way."""
    orders, doubtful = set(), None
    for row, cell in enumerate(times.cells):
        if found := _SHORT_DATE.search(cell):
            first, second = int(found[1]), int(found[3])
            if found[2] == "." or first > 12 or second > 12:
                orders.add(second <= 12)
            if first != second and doubtful is None:
                doubtful = row
    if doubtful is not None and len(orders) != 1:
        raise times.error(doubtful, "may be day/month or month/day: write it as 2024-05-31")
    return True in orders


def _moment(cell: str, day_first: bool, is_local: bool) -> float:
    if not re.search(r"\d[:T]\d", cell):
        raise ValueError("no time of day")
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        from dateutil import parser

        day_first = day_first and _SHORT_DATE.search(cell) is not None
        # dateutil reads "UTC+2" as POSIX does, two hours behind.
        cell = re.sub(r"(UTC|GMT)\s*(?=[-+])", "", cell)
        moment = parser.parse(cell, default=_NO_DATE, dayfirst=day_first, tzinfos=_offset_s)
    if moment.year == _NO_DATE.year or (is_local and not moment.tzinfo):
        raise ValueError("no date, or no zone")
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _offset_s(name: str | None, offset_s: int | None) -> int:
    if name and offset_s is None:
        raise ValueError("a zone's short name can stand for several offsets")
    return offset_s or 0
