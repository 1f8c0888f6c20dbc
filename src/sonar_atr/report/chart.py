"""Plan views of a survey: one north-up chart a site, with coverage, track and graticule."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.contacts import Route, Sighting

WIDTH = 1000
"""A chart's width in its own units, x right and y down. Its picture is `_DETAIL` times finer."""

_DETAIL = 2
_DEGREE_M = 111_195.0
_SITE_CELL_M = 5000
_CELLS_ROUND_THE_EARTH = 8000
_WATER, _SEEN, _SEEN_TWICE = (252, 250, 247), (243, 229, 208), (233, 208, 174)  # Blue, green, red.
_TRACK, _DOT = (138, 92, 11), (90, 120, 200)


@dataclass(frozen=True, slots=True)
class Place:
    """Longitude and latitude if `in_degrees`, else easting and northing in metres."""

    x: float
    y: float
    in_degrees: bool

    @classmethod
    def of(cls, sighting: Sighting) -> "Place | None":
        if sighting.lon is not None and sighting.lat is not None:
            return cls(sighting.lon, sighting.lat, True)
        if sighting.easting_m is not None and sighting.northing_m is not None:
            return cls(sighting.easting_m, sighting.northing_m, False)
        return None


class Chart:
    """An equirectangular view that fits `lines`, each the routes of one file, and `places`."""

    def __init__(self, lines: list[list[Route]], places: list[Place], in_degrees: bool) -> None:
        self.lines, self.places, self.in_degrees = lines, places, in_degrees
        self.tracks = [route.track for line in lines for route in line if route.has_track]
        parts = [(r.track, r.port_edge, r.starboard_edge) for line in lines for r in line]
        points = np.concatenate([_xy(places), *(edge for part in parts for edge in part)])
        points = points[np.isfinite(points).all(axis=1)]
        self._centre = points[0]
        offsets = self._offsets(points)
        low, high = offsets.min(axis=0), offsets.max(axis=0)
        self._centre = self._centre + (low + high) / 2
        self._unit_m = _unit_m(self._centre[1], in_degrees)
        east_m, north_m = np.maximum((high - low) * self._unit_m, 30) * 1.2
        self.height = round(float(np.clip(WIDTH * north_m / east_m, 400, 680)))
        self.resolution_m = float(max(east_m / WIDTH, north_m / self.height))

    def project(self, points: ArrayLike) -> Array:
        """Chart x, y of (..., 2) positions."""
        east_north = self._offsets(points) * self._unit_m / self.resolution_m
        projected: Array = east_north * (1, -1) + (WIDTH / 2, self.height / 2)
        return projected

    def graticule(self, axis: int) -> Iterator[tuple[float, str]]:
        """The chart coordinate and caption of each meridian (axis 0) or parallel (axis 1)."""
        unit = self.resolution_m / self._unit_m[axis]
        step, half = round_length(260 * unit), (WIDTH, self.height)[axis] / 2
        digits = max(0, -math.floor(math.log10(step) + 1e-9))
        centre, reach = self._centre[axis], (half - 40) * unit
        for i in range(math.ceil((centre - reach) / step), math.floor((centre + reach) / step) + 1):
            value = i * step
            at = half + (1, -1)[axis] * (value - centre) / unit
            if self.in_degrees:
                value = (value + 180) % 360 - 180
                yield at, f"{abs(value):.{digits}f}° {('EW', 'NS')[axis][value < 0]}"
            else:
                yield at, f"{value:.{digits}f} m {'EN'[axis]}"

    def png(self, dots: bool = False) -> bytes:
        """Coverage and track, and on request a dot for each place. Its size is bounded."""
        looks = np.zeros((self.height * _DETAIL, WIDTH * _DETAIL), np.uint8)
        for line in self.lines:
            self._cover(looks, line)
        picture = np.array([_WATER, _SEEN, _SEEN_TWICE], np.uint8)[looks]
        tracks = [self._pixels(track, 16) for track in self.tracks]
        cv2.polylines(picture, tracks, False, _TRACK, 2, cv2.LINE_AA, shift=4)
        if dots:
            for x, y in np.unique(self._pixels(_xy(self.places)), axis=0).tolist():
                cv2.circle(picture, (x, y), 3, _DOT, cv2.FILLED)
        return cv2.imencode(".png", picture, [cv2.IMWRITE_PNG_COMPRESSION, 4])[1].tobytes()

    def _cover(self, looks: Array, line: list[Route]) -> None:
        """Count one more look, up to two, wherever a file saw the seabed."""
        pieces = []
        for route in line:
            edges = np.stack([route.port_edge, route.track, route.starboard_edge], axis=1)
            edges = self._pixels(edges[np.isfinite(edges).all(axis=(1, 2))]).reshape(-1, 3, 2)
            # A piece a step, because one outline would cross itself in a turn.
            pieces.append(np.concatenate([edges[:-1], edges[1:, ::-1]], axis=1))
        outlines = np.concatenate(pieces)
        x, y, width, height = cv2.boundingRect(outlines.reshape(-1, 2))
        window = looks[y : y + height, x : x + width]
        seen = np.zeros_like(window)
        for outline in outlines:
            cv2.fillPoly(seen, [outline], 1, offset=(-x, -y))
        np.minimum(window + seen, 2, out=window)

    def _pixels(self, points: Array, scale: int = 1) -> Array:
        points = points.reshape(-1, 2)
        known = points[np.isfinite(points).all(axis=1)]
        return np.asarray(np.round(self.project(known) * _DETAIL * scale), np.int32)

    def _offsets(self, points: ArrayLike) -> Array:
        offsets: Array = np.asarray(points, dtype=float) - self._centre
        if self.in_degrees:  # The short way round, across the date line.
            offsets[..., 0] = (offsets[..., 0] + 180) % 360 - 180
        return offsets


def charts(lines: Sequence[Sequence[Route]], places: Sequence[Place]) -> list[Chart]:
    """A chart for each site, busiest first. Sites lie over 5 km apart."""
    found = []
    for in_degrees in (True, False):
        routes = [
            (i, route, track)
            for i, line in enumerate(lines)
            for route in line
            if route.in_degrees == in_degrees
            and len(track := route.track[np.isfinite(route.track).all(axis=1)])
        ]
        spots = [place for place in places if place.in_degrees == in_degrees]
        points = np.concatenate([*(track for _, _, track in routes), _xy(spots)])
        site_of = _sites(points, in_degrees)
        sites: dict[int, tuple[dict[int, list[Route]], list[Place]]] = {}
        start = 0
        for i, route, track in routes:
            sites.setdefault(site_of[start], ({}, []))[0].setdefault(i, []).append(route)
            start += len(track)
        for place, site in zip(spots, site_of[start:], strict=True):
            sites.setdefault(site, ({}, []))[1].append(place)
        found += [Chart(list(files.values()), held, in_degrees) for files, held in sites.values()]
    return sorted(found, key=lambda chart: (-len(chart.places), -len(chart.lines)))


def locate_all(
    sites: Sequence[Chart], places: Sequence[Place | None]
) -> list[tuple[int, float, float] | None]:
    """For each place, the first chart that shows it and its x, y there."""
    spots: list[tuple[int, float, float] | None] = [None] * len(places)
    rows = [(p.x, p.y, p.in_degrees) if p else (np.nan,) * 3 for p in places]
    table = np.array(rows, float).reshape(-1, 3)
    for site, chart in reversed(list(enumerate(sites))):
        points = chart.project(table[:, :2]).round(2)
        inside = ((points >= 0) & (points <= (WIDTH, chart.height))).all(axis=1)
        shown = np.flatnonzero(inside & (table[:, 2] == chart.in_degrees))
        for i, (x, y) in zip(shown.tolist(), points[shown].tolist(), strict=True):
            spots[i] = site, x, y
    return spots


def round_length(limit: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that is within `limit`."""
    power = 10.0 ** math.floor(math.log10(limit))
    return power * next((step for step in (5, 2) if step * power <= limit), 1)


def _sites(points: Array, in_degrees: bool) -> list[int]:
    """A number for each point, shared by the points in touching cells of a coarse grid."""
    size = 360 / _CELLS_ROUND_THE_EARTH if in_degrees else _SITE_CELL_M
    wrap = _CELLS_ROUND_THE_EARTH if in_degrees else 1 << 62
    cells = [(x % wrap, y) for x, y in (points // size).astype(np.int64).tolist()]
    left, sites = set(cells), {}
    for number, first in enumerate(cells):
        reached = [first]
        while reached:
            if (cell := reached.pop()) not in left:
                continue
            left.remove(cell)
            sites[cell] = number
            x, y = cell
            reached += [((x + i) % wrap, y + j) for i in (-1, 0, 1) for j in (-1, 0, 1)]
    return [sites[cell] for cell in cells]


def _unit_m(lat: float, in_degrees: bool) -> Array:
    """Metres in one unit of x and of y. A sphere is within 0.6%, enough for a scale bar."""
    if not in_degrees:
        return np.ones(2)
    return np.array([_DEGREE_M * max(math.cos(math.radians(lat)), 1e-6), _DEGREE_M])


def _xy(places: Sequence[Place]) -> Array:
    return np.array([(place.x, place.y) for place in places]).reshape(-1, 2)
