"""Searching tiles that lie side by side, so that each object is reported once and whole."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.contacts import Sighting
from sonar_atr.survey.scanning.models import ScanModels, best_of
from sonar_atr.survey.sources.tiles import Bounds, Tile

_GROWTHS = (1, 2, 4)
_SLACK = 0.25
"""Two tiles may put one object's centre this share of their margin apart."""
_NEAR_EDGE = 0.2
"""An object may go on beyond an edge that it comes within this share of its size of."""
_TOUCHING_PX = 2
_SHARED = 0.25


@dataclass(frozen=True, eq=False)
class _Found:
    """A sighting, and in source pixels the outline of it."""

    sighting: Sighting

    @cached_property
    def outline(self) -> Array:
        return np.array(self.sighting.corners_px)

    @property
    def centre(self) -> Array:
        return np.array([self.sighting.x_px, self.sighting.y_px])

    def holds(self, point: Array) -> bool:
        outline = (self.outline - point).astype(np.float32)
        return cv2.pointPolygonTest(outline, (0, 0), True) > -_TOUCHING_PX

    def stands_for(self, other: "_Found") -> bool:
        """Two tiles may box one object differently, but outline much the same ground."""
        if self.holds(other.centre):
            return True
        both = np.array([(one.outline.min(0), one.outline.max(0)) for one in (self, other)])
        shared = (both[:, 1].min(0) - both[:, 0].max(0)).clip(0).prod()
        return bool(shared > _SHARED * np.ptp(both, axis=1).prod(axis=1).max())

    def is_cut(self, bounds: Bounds) -> bool:
        reach = _NEAR_EDGE * np.ptp(self.outline, axis=0) + bounds.margin / 20
        return not _within(self.outline, bounds.shown, -reach)


class Seams:
    """A tile answers for what is centred on its own ground, unless that was reported already.

    What its edge cuts is sought again in a tile centred on it, which grows until it shows it all.
    """

    def __init__(self, models: ScanModels, notes: set[str]) -> None:
        self._models, self._notes = models, notes
        self._sightings: list[Sighting] = []
        self._on_seams: list[_Found] = []

    def search(self, tiles: Iterable[Tile]) -> Iterator[tuple[Tile, list[Sighting]]]:
        """Each tile, with the sightings that it answers for. Tiles come from the top down."""
        for tile in tiles:
            bounds, slack = tile.bounds, _SLACK * tile.bounds.margin
            top = bounds.shown[0, 1]
            self._on_seams = [one for one in self._on_seams if one.outline[:, 1].max() > top]
            own = [one for one in self._found_on(tile) if _within(one.centre, bounds.own, slack)]
            fresh = []
            # Those that are cut go first: once whole, they may take in others.
            for one in sorted(own, key=lambda one: not one.is_cut(bounds)):
                if not any(earlier.stands_for(one) for earlier in self._on_seams):
                    fresh.append(self._whole(one, tile))
                    if one.is_cut(bounds):
                        self._on_seams.append(fresh[-1])
            self._on_seams += [f for f in fresh if not _within(f.outline, bounds.own, -slack)]
            sightings = [one.sighting for one in fresh]
            self._sightings = best_of(self._sightings + sightings, self._notes)
            yield tile, sightings

    def sightings(self) -> list[Sighting]:
        return self._sightings

    def _found_on(self, tile: Tile) -> list[_Found]:
        sightings = tile.joined(self._models.search(tile.sheets()))
        return [_Found(one) for one in sightings]

    def _whole(self, found: _Found, tile: Tile) -> _Found:
        bounds = tile.bounds
        for growth in _GROWTHS:
            if not found.is_cut(bounds):
                break
            centred = tile.around(found.centre, growth)
            again = [one for one in self._found_on(centred) if one.holds(found.centre)]
            if not again:
                break
            found, bounds = max(again, key=lambda one: one.sighting.score), centred.bounds
        return found


def _within(points: Array, box: Array, slack: Array) -> bool:
    return bool(((points >= box[0] - slack) & (points <= box[1] + slack)).all())
