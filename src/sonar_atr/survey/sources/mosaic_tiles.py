"""A mosaic as overlapping tiles."""

import math
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.contacts import Route, Sighting
from sonar_atr.survey.maps.sweep import Footprint
from sonar_atr.survey.sources.overview import Overview
from sonar_atr.survey.sources.sheets import Sheet
from sonar_atr.survey.sources.tiles import MOST_TILE_PIXELS, Bounds, Needs, Tile

if TYPE_CHECKING:
    from sonar_atr.survey.sources.mosaics import MosaicSheet, MosaicSource

_TILE_PX = 2048
_MARGIN_PX = 256
_MODEL_FREE_M = 0.1
_LEAST_SIDE_PX = 200
_MOSAIC_CELL_PX = 4


def mosaic_tiles(source: "MosaicSource", needs: Needs) -> list["MosaicTile"]:
    """In rows from the top left. None is read until it is searched."""
    resolution_m = needs.resolution_m or source.resolution_m
    if not needs.is_trained:
        coarsest_m = (source.size * source.pixel_m).min() / _LEAST_SIDE_PX
        resolution_m = max(resolution_m, min(_MODEL_FREE_M, coarsest_m))
    side, margin = (px * resolution_m / source.pixel_m for px in (_TILE_PX, _MARGIN_PX))
    counts = np.maximum(np.ceil((source.size - 2 * margin) / (side - 2 * margin)), 1).astype(int)
    step = (source.size - 2 * margin) / counts
    corners = (step * (column, row) for row, column in product(*map(range, counts[::-1])))
    return [MosaicTile(source, low, low + step + 2 * margin, resolution_m) for low in corners]


class MosaicTile(Tile):
    """The window between two corners, in source pixels."""

    def __init__(
        self, source: "MosaicSource", low: Array, high: Array, resolution_m: float
    ) -> None:
        self._source, self._corners, self._resolution_m = source, (low, high), resolution_m
        margin = _MARGIN_PX * resolution_m / source.pixel_m
        shown = np.array(
            [np.where(low > 1, low, -np.inf), np.where(high < source.size - 1, high, np.inf)]
        )
        self.bounds = Bounds(shown + np.array([margin, -margin]), shown, margin)

    def sheets(self) -> list[Sheet]:
        return [self._sheet] if self._sheet.frame.image.any() else []

    def around(self, centre_px: Array, growth: int) -> "MosaicTile":
        reach = growth * _TILE_PX / 2 * self._resolution_m / self._source.pixel_m
        coarser = max(1, growth * _TILE_PX / math.sqrt(MOST_TILE_PIXELS))
        low, high = centre_px - reach, centre_px + reach
        return MosaicTile(self._source, low, high, coarser * self._resolution_m)

    def add_to(self, overview: Overview, sightings: list[Sighting]) -> None:
        source, sheet = self._source, self._sheet
        del self._sheet  # The list of tiles outlives it.
        low, high = self.bounds.own.clip(0, source.size)
        if not low.any():
            overview.routes.add_whole(_extent(source))
        overview.sweep.add(_footprint(source, sheet, low, high))
        if sheet.frame.image.any():
            corners = sheet.to_source([(0, 0), sheet.frame.image.shape[::-1]])
            x0, y0, x1, y1 = corners.ravel().tolist()
            score = max((one.score for one in sightings), default=0)
            overview.previews.offer(score, sheet.picture, (x0, y0, x1, y1))

    @cached_property
    def _sheet(self) -> "MosaicSheet":
        return self._source.window(*self._corners, self._resolution_m)


def _extent(source: "MosaicSource") -> Route:
    """The ground that a mosaic spans, with no track."""
    track, left, right = (
        source.positions(np.array([(x, 0), (x, 1)]) * source.size) for x in (0.5, 0, 1)
    )
    return Route(
        track=track,
        port_edge=left,
        starboard_edge=right,
        in_degrees=source.datum.in_degrees,
        has_track=False,
    )


def _footprint(source: "MosaicSource", sheet: "MosaicSheet", low: Array, high: Array) -> Footprint:
    """Where a sheet holds data between two corners in source pixels."""
    from rasterio.features import shapes

    (left, top), (right, bottom) = sheet.from_source([low, high]).round().astype(int)
    has_data = sheet.frame.image[top:bottom, left:right] > 0
    if not has_data.any():
        return Footprint([])
    size = -(-np.array(has_data.shape[::-1]) // _MOSAIC_CELL_PX)
    cells = cv2.resize(has_data * np.uint8(255), size.tolist(), interpolation=cv2.INTER_AREA) > 127
    cell_px = (high - low) / size
    outlines = [
        [source.positions(low + cell_px * np.array(ring)) for ring in polygon["coordinates"]]
        for polygon, _ in shapes(cells.view(np.uint8), mask=cells)
    ]
    return Footprint(outlines, source.datum.in_degrees, float(max(cell_px * source.pixel_m)))
