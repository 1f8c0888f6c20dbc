"""Georeferenced mosaics, a window at a time."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import transform, upright_box
from sonar_atr.core.earth import FIX_ERROR_M, Datum, degrees_of, is_projected, wrapped
from sonar_atr.core.errors import FileError
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.targets import LabelledFrame, Target
from sonar_atr.formats.logs import Mosaic
from sonar_atr.survey.settings import ScanSettings
from sonar_atr.survey.sources.base import Mark, Source, covering_sheets
from sonar_atr.survey.sources.mosaic_tiles import mosaic_tiles
from sonar_atr.survey.sources.sheets import Sheet, ground_measures
from sonar_atr.survey.sources.tiles import Needs, Tile

_PAGE_PX = 1024
_BAND_PIXELS = 1 << 24


class MosaicSheet(Sheet):
    """A window of a mosaic. `scale` is the source pixels to one of its own, in x and y."""

    def __init__(self, source: "MosaicSource", frame: Frame, corner: Array, scale: Array) -> None:
        self.file, self.frame = source.file, frame
        self._source, self._corner, self._scale = source, corner, scale

    def to_source(self, points: ArrayLike) -> Array:
        return np.asarray(self._corner + self._scale * points)

    def from_source(self, points: ArrayLike) -> Array:
        return np.asarray((points - self._corner) / self._scale)

    def _measures(self, target: Target) -> tuple[dict[str, Any], Array]:
        datum = self._source.datum
        points = np.vstack([(target.box.x, target.box.y), target.corners])
        positions = self._source.positions(self.to_source(points))
        measures = ground_measures(datum.offsets(positions[1:], positions[0]), target)
        measures["position_error_m"] = math.hypot(2 * FIX_ERROR_M, self._source.pixel_m.max())
        return measures | datum.columns(positions[0]), target.corners


class MosaicSource(Source):
    """Sheets run in rows from the top left, `columns` to a row."""

    log: Mosaic

    def __init__(self, log: Mosaic, settings: ScanSettings) -> None:
        super().__init__(log, settings)
        self.crs = _system_of(log, settings, self.notes)
        stated = (
            self.crs if self.crs is not None and is_projected(self.crs) else settings.projected_crs
        )
        self.datum = Datum(self.crs is not None, stated)
        self.size = np.array(log.shape[::-1])
        steps = self.positions(self.size / 2 + np.array([(0, 0), (1, 0), (0, 1)]))
        self.pixel_m = np.hypot(*self.datum.offsets(steps[1:], steps[0]).T)
        is_on_earth = self.crs is None or (np.abs(steps[:, 1]) <= 90).all()
        if (
            not (is_on_earth and (self.pixel_m > 0).all())
            or self.pixel_m.max() > 20 * self.pixel_m.min()
        ):
            raise FileError(log.path, "its georeference does not put it on the earth")
        self.resolution_m = float(self.pixel_m.min())
        self.columns, self._rows = (-(-self.size // _PAGE_PX)).tolist()

    def __len__(self) -> int:
        return int(self.columns * self._rows)

    def tiles(self, needs: Needs) -> Sequence[Tile]:
        return mosaic_tiles(self, needs)

    def sheet(self, index: int) -> MosaicSheet:
        if not 0 <= index < len(self):
            raise FileError(self.file, f"has no tile {index}")
        corner = np.array(divmod(index, self.columns)[::-1]) * _PAGE_PX
        return self.window(corner, corner + _PAGE_PX, self.resolution_m)

    def index_at(self, x_px: float, y_px: float, frame: int | None = None) -> int:
        column, row = np.clip((x_px, y_px), 0, self.size - 1) // _PAGE_PX
        return int(row * self.columns + column)

    def around(self, corners_px: ArrayLike, frame: int | None = None) -> MosaicSheet:
        x, y, width, height = upright_box(corners_px)
        middle = np.clip((x + width / 2, y + height / 2), 0, self.size)
        reach = min(max(1.5 * max(width, height), 256), self.size.max())
        return self.window(middle - reach, middle + reach, self.resolution_m * max(1, reach / 1024))

    def positions(self, points_px: Array) -> Array:
        """Source pixels on the earth, in `datum`."""
        mapped = transform(points_px, self.log.affine)
        if self.crs is None:
            return mapped * self.log.grid_unit_m
        lon, lat = degrees_of(mapped, self.crs).T
        return np.column_stack([wrapped(lon), lat])  # A Pacific mosaic may count on to 360.

    def window(self, low: Array, high: Array, resolution_m: float) -> MosaicSheet:
        """The part of the mosaic between two corners, at a given pixel size."""
        low, high = (np.clip(corner, 0, self.size).astype(int) for corner in (low, high))
        size = np.maximum(np.round((high - low) * self.pixel_m / resolution_m), 1).astype(int)
        # A fine mosaic is narrowed band by band, so that its whole window is never in memory.
        rows = max(1, _BAND_PIXELS // int(high[0] - low[0]))
        bands = (
            self.log.window(int(low[0]), top, int(high[0]), min(top + rows, int(high[1])))
            for top in range(low[1], high[1], rows)
        )
        image = np.vstack([_resized(band, size[0], len(band)) for band in bands])
        look_deg = self.settings.look_deg
        frame = Frame(_resized(image, *size), Geometry(resolution_m, look_deg and look_deg % 360))
        return MosaicSheet(self, frame, low, (high - low) / size)

    def _training_frames(self, marks: Sequence[Mark]) -> list[LabelledFrame]:
        return covering_sheets(self, marks, self.around)


def _system_of(log: Mosaic, settings: ScanSettings, notes: set[str]) -> str | None:
    """The mosaic's own system, or else the user's if that is of the kind that its numbers are."""
    if log.crs is not None:
        if log.looks_like_degrees and is_projected(log.crs):
            raise FileError(log.path, "it names a projected system, but its numbers are degrees")
        return log.crs
    if not log.looks_like_degrees:
        if settings.projected_crs is None:
            notes.add(
                "the mosaic names no projection: give a projected crs to get latitude and longitude"
            )
        return settings.projected_crs
    if settings.crs is not None and settings.projected_crs is None:
        return settings.crs
    notes.add("the mosaic is in degrees but names no datum: WGS 84 was taken; crs can name another")
    return "EPSG:4326"


def _resized(image: Array, width: int, height: int) -> Array:
    if image.shape == (height, width):
        return image
    if image.dtype not in (np.uint8, np.uint16):
        image = image.astype(np.float32)
    return cv2.resize(image, (int(width), int(height)), interpolation=cv2.INTER_AREA)
