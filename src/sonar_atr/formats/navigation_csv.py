"""A navigation track that the user supplies in place of a log's own."""

import re
from dataclasses import replace

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import FileError
from sonar_atr.core.files import PathLike
from sonar_atr.core.waterfall import Navigation
from sonar_atr.formats.table import Column, read_table
from sonar_atr.formats.table_times import utc_seconds


def _also_of_towfish(*names: str) -> list[str]:
    return [owner + name for owner in ("towfish", "fish", "sensor", "") for name in names]


_NAMES = {
    "time": ["datetime", "timestamp", "time", "utctime", "utc", "unixtime", "epoch", "t"],
    "date": ["date", "utcdate"],
    "lat": _also_of_towfish("lat", "latitude"),
    "lon": _also_of_towfish("lon", "longitude", "long", "lng"),
    "north or south": ["ns", "latdir", "lathemisphere", "latituderef"],
    "east or west": ["ew", "londir", "lonhemisphere", "longituderef"],
    "easting": _also_of_towfish("easting", "eastings", "east"),
    "northing": _also_of_towfish("northing", "northings", "north"),
    "x": ["x"],
    "y": ["y"],
    "heading": _also_of_towfish("heading", "hdg", "gyro"),
    "altitude": _also_of_towfish("altitude", "alt"),
    "layback": ["layback"],
}
_POSITIONS = [("lat", "lon"), ("easting", "northing"), ("x", "y")]
_PART = r"(\d+(?:\.\d*)?)"
_ANGLE = re.compile(rf"([-+]?){_PART}(?:[^\w.-]+{_PART})?(?:[^\w.-]+{_PART})?[^\w.-]*")


def read_navigation(path: PathLike) -> Navigation:
    """The rows that have a time and a position, in order of time; of equal times, the first.

    Columns: `time`; `lat` and `lon`, or `easting` and `northing`; and any of `heading`,
    `altitude` and `layback`. The position is the towfish's if its headings say so, as in
    `fish_lat`. Otherwise any layback is still to be applied.
    """
    columns = read_table(path, _NAMES, [("time", *pair) for pair in _POSITIONS])
    time_s = utc_seconds(columns["time"], columns.get("date"))
    in_degrees = {"lat", "lon"} <= columns.keys()
    if in_degrees:
        across = columns["lon"]
        y = _degrees(columns["lat"], columns.get("north or south"), "NS", 90)
        x = _degrees(across, columns.get("east or west"), "EW", 360)
        x = np.where(x > 180, x - 360, x)
    else:
        named = {"easting", "northing"} <= columns.keys()
        across, up = (columns[key] for key in _POSITIONS[1 if named else 2])
        x, y = across.numbers(), up.numbers()
        if not named and not (np.abs([x, y]) > 360).any():
            raise FileError(
                path, "x and y may be degrees or metres: name them lon, lat or easting, northing"
            )

    usable = np.flatnonzero(np.isfinite(time_s + x + y) & ((x != 0) | (y != 0)))
    times, firsts = np.unique(time_s[usable], return_index=True)
    if len(usable) > len(times) and not (times % 60).any():
        raise FileError(path, "its times have no seconds: a spreadsheet may have dropped them")
    if len(times) < 2:
        raise FileError(path, "needs at least two rows with a position and different times")
    rows = usable[firsts]

    def optional(key: str) -> Array:
        return columns[key].numbers()[rows] if key in columns else np.full(len(rows), np.nan)

    altitude_m = optional("altitude")
    return Navigation(
        time_s=times,
        x=x[rows],
        y=y[rows],
        heading_deg=optional("heading") % 360,
        altitude_m=np.where(altitude_m > 0, altitude_m, np.nan),
        speed_m_s=np.full(len(rows), np.nan),
        layback_m=optional("layback"),
        in_degrees=in_degrees,
        at_towfish=re.search("fish|sensor", across.heading, re.IGNORECASE) is not None,
    )


def _degrees(column: Column, hemispheres: Column | None, letters: str, limit: int) -> Array:
    """Decimal degrees, or degrees, minutes and seconds, with a sign or a hemisphere's letter."""
    if hemispheres is not None:
        pairs = zip(column.cells, hemispheres.cells, strict=True)
        column = replace(column, cells=[angle and angle + half[:1] for angle, half in pairs])

    def angle(cell: str) -> float:
        text = cell.upper().replace(",", ".").replace("\u00ba", "\u00b0")
        bare = text.strip(letters + " ")
        sign = -1 if letters[1] in (text[0], text[-1]) else 1
        if not (found := _ANGLE.fullmatch(bare)):
            return sign * float(bare)
        whole, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
        if max(minutes, seconds) > 60:
            raise ValueError("too many minutes or seconds")
        return (-1 if found[1] == "-" else sign) * (whole + minutes / 60 + seconds / 3600)

    degrees = column.parsed(angle, "an angle in degrees") * column.scale
    if (wrong := np.abs(degrees) > limit).any():
        cause = f"is over {limit} degrees: are the columns swapped, in metres, or NMEA's ddmm.mm?"
        raise column.error(int(wrong.argmax()), cause)
    return degrees
