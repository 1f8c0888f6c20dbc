"""A georeferenced picture of the seabed, read a window at a time."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import transform
from sonar_atr.core.errors import FileError
from sonar_atr.core.frames import Frame
from sonar_atr.formats.decibels import amplitude, are_decibels
from sonar_atr.formats.false_colour import intensity_under, rainbow_of
from sonar_atr.formats.gdal import Dataset, gdal_reading, open_raster
from sonar_atr.formats.images import image_orientation
from sonar_atr.formats.logs.base import Log
from sonar_atr.formats.logs.georeference import Georeference
from sonar_atr.formats.logs.raster_windows import RasterWindows
from sonar_atr.formats.orientation import Orientation

TILE_PX = 1024
MAX_SIDE_PX = 1_000_000
MAX_BANDS = 16
_BACKGROUND_PX = 15
_MAX_PIXEL_DEG = 0.001
"""In metres, no mosaic is as fine as this. In degrees, none is as coarse."""


class Mosaic(Log):
    """`affine` (2x3) takes pixel corner coordinates to x, y in `crs`; `shape` is rows, columns.

    `crs` is None if the file names none; a unit of x and y is then `grid_unit_m` metres, unless
    the mosaic `looks_like_degrees`. Iterating gives tiles of TILE_PX, row by row.
    """

    kind = "mosaic"

    def __init__(self, path: Path, image_kind: str, georeference: Georeference) -> None:
        super().__init__(path)
        self.format = "GeoTIFF" if image_kind == "TIFF" else f"georeferenced {image_kind}"
        self.crs = georeference.crs
        self.grid_unit_m, self._no_data = georeference.grid_unit_m, georeference.no_data
        raster = open_raster(path, image_kind)
        # A world file places the stored pixels, but labels and reviews are drawn on the shown ones.
        self._turn = Orientation() if image_kind == "TIFF" else image_orientation(path, image_kind)
        self.shape: tuple[int, int] = raster.shape[::-1] if self._turn.swaps else raster.shape
        self._to_stored = self._turn.to_stored(self.shape)
        self.affine: Array = georeference.affine @ self._to_stored
        if max(self.shape) > MAX_SIDE_PX:
            raise FileError(path, f"a mosaic must be 1 to {MAX_SIDE_PX:,} pixels a side")
        if raster.count > MAX_BANDS or "complex" in raster.dtypes[0]:
            raise FileError(path, f"a mosaic must hold 1 to {MAX_BANDS} bands of real numbers")
        with gdal_reading(path):
            roles = [role.name for role in raster.colorinterp]
            bands = [1, 2, 3] if {"red", "green", "blue"} <= set(roles[:3]) else [1]
            self._has_alpha = len(roles) > 1 and roles[-1] == "alpha"
            bands += [raster.count] * self._has_alpha
            self._windows = RasterWindows(path, raster, bands, self.note)
            self._is_negative = "MINISWHITE" in raster.tags(ns="IMAGE_STRUCTURE")
            has_palette = roles[0] == "palette" and not self._is_negative
            self._palette = _palette_of(raster) if has_palette else None
            self._scale, self._offset = raster.scales[0], raster.offsets[0]
        self._marks_gaps = (
            self._has_alpha
            or self._windows.has_mask
            or self._no_data is not None
            or (self._palette is not None and not self._palette[:, 3].all())
        )

    @property
    def looks_like_degrees(self) -> bool:
        """Whether x and y can only be longitude and latitude."""
        in_range = (np.abs(self._corners) <= (361, 90)).all()
        return bool(in_range and np.abs(self.affine[:, :2]).max() < _MAX_PIXEL_DEG)

    def __iter__(self) -> Iterator[Frame]:
        rows, columns = self.shape
        for index, (y, x) in enumerate(
            product(range(0, rows, TILE_PX), range(0, columns, TILE_PX))
        ):
            tile = self.window(x, y, min(x + TILE_PX, columns), min(y + TILE_PX, rows))
            yield Frame(tile, index=index)

    def window(self, x0: int, y0: int, x1: int, y1: int) -> Array:
        """Grey pixels, with 0 where there is no data or the window passes the mosaic's edge.

        Unsigned bytes and words keep their type. The rest become float32, decibels as amplitude.
        """
        margin = _BACKGROUND_PX if self._has_white_background else 0
        pixels, valid = self._read(x0 - margin, y0 - margin, x1 + margin, y1 + margin)
        if margin:  # Only broad white is background: a saturated echo is white too.
            white = ((pixels == 255).all(axis=2) | ~valid).astype(np.uint8)
            valid &= cv2.morphologyEx(white, cv2.MORPH_OPEN, np.ones((margin, margin))) == 0
            pixels, valid = (part[margin:-margin, margin:-margin] for part in (pixels, valid))
        grey = self._grey(pixels)
        # Where the file marks its gaps, a black shadow must not pass for one.
        if grey.dtype.kind == "u" and (margin or self._marks_gaps):
            grey = np.maximum(grey, 1)
        return np.where(valid, grey, 0)

    def _read(self, x0: int, y0: int, x1: int, y1: int) -> tuple[Array, Array]:
        """Grey or RGB bands, with a palette or scale applied, and where they hold data."""
        stored = np.sort(np.array([(x0, y0, 1), (x1, y1, 1)]) @ self._to_stored[:2].T, axis=0)
        pixels, valid = map(self._turn.shown, self._windows.read(*stored.ravel().tolist()))
        if self._has_alpha:
            pixels, valid = pixels[..., :-1], valid & (pixels[..., -1] != 0)
        with np.errstate(over="ignore", invalid="ignore"):
            if self._no_data is not None:
                valid &= (pixels != self._no_data).any(axis=2)
            if self._palette is not None:
                colours = self._palette.take(pixels[..., 0], axis=0, mode="clip")
                return colours[..., :3], valid & (colours[..., 3] != 0)
            if (self._scale, self._offset) != (1, 0):
                pixels = pixels * np.float32(self._scale) + np.float32(self._offset)
            if pixels.dtype.kind == "f":
                valid &= (np.isfinite(pixels) & (np.abs(pixels) < np.float32(1e30))).all(axis=2)
                pixels[~valid] = 0
        return pixels, valid

    def _grey(self, pixels: Array) -> Array:
        if pixels.dtype not in (np.uint8, np.uint16):
            pixels = pixels.astype(np.float32)
        if pixels.shape[2] == 3 and pixels.size:
            return intensity_under(self._rainbow, np.ascontiguousarray(pixels))
        grey = pixels[..., 0]
        if grey.dtype.kind == "u":
            return ~grey if self._is_negative else grey
        return amplitude(grey) if self._is_in_decibels else grey

    @cached_property
    def _has_white_background(self) -> bool:
        """Mosaicking programs often paint the unsurveyed area white, and do not say so."""
        if self._marks_gaps or self._windows.dtype != np.uint8:
            return False
        corners = product((0, self.shape[1] - 3), (0, self.shape[0] - 3))
        return sum(bool((self._read(x, y, x + 3, y + 3)[0] == 255).all()) for x, y in corners) >= 2

    @cached_property
    def _is_in_decibels(self) -> bool:
        return are_decibels(self._sample())

    @cached_property
    def _rainbow(self) -> str | None:
        colours = self._sample()
        is_margin = (colours == 0).all(axis=1) | (colours == 255).all(axis=1)
        return rainbow_of(colours[None, ~is_margin])

    def _sample(self) -> Array:
        """Pixels (n, bands) that hold data, from a few rows, or more if those miss the survey."""
        for count in (9, 200):
            rows = np.unique(np.linspace(0, self.shape[0] - 1, count, dtype=int)).tolist()
            lines = (self._read(0, y, self.shape[1], y + 1) for y in rows)
            sample = np.concatenate([pixels[valid] for pixels, valid in lines])
            if len(sample) and np.ptp(sample, axis=0).any():
                break
        return sample

    @property
    def _corners(self) -> Array:
        rows, columns = self.shape
        return transform([(0, 0), (columns, 0), (0, rows), (columns, rows)], self.affine)

    def _describe(self) -> dict[str, Any]:
        (rows, columns), corners = self.shape, self._corners
        return {
            "frames": 1,
            "width_px": columns,
            "height_px": rows,
            "crs": self.crs,
            "pixel_size": np.hypot(*self.affine[:, :2]).tolist(),
            "x": [float(corners[:, 0].min()), float(corners[:, 0].max())],
            "y": [float(corners[:, 1].min()), float(corners[:, 1].max())],
        }


def _palette_of(raster: Dataset) -> Array:
    """Red, green, blue and alpha for each stored value."""
    return np.array(list(raster.colormap(1).values())).astype(np.uint8)
