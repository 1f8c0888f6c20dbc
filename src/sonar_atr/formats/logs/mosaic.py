"""A GeoTIFF mosaic of the seabed, read a window at a time."""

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
from sonar_atr.formats.false_colour import intensity
from sonar_atr.formats.logs.base import Log
from sonar_atr.formats.logs.geotiff import georeference, tiff_damage
from sonar_atr.formats.logs.tiff_windows import TiffWindows

TILE_PX = 1024
MAX_SIDE_PX = 1_000_000
MAX_BANDS = 16
_NO_DATA_TAG = 42113
_WHITE_IS_ZERO, _PALETTE = 0, 3
_COLOUR = (2, 6)
_ALPHAS = (1, 2)
_BACKGROUND_PX = 15


class Mosaic(Log):
    """`affine` (2x3) takes pixel corner coordinates to x, y in `crs`; `shape` is rows, columns.

    `crs` is None if the file names none. Iterating gives tiles of TILE_PX, row by row.
    """

    format = "GeoTIFF"
    kind = "mosaic"

    def __init__(self, path: Path) -> None:
        import tifffile

        super().__init__(path)
        with tiff_damage(path), tifffile.TiffFile(path) as tiff:
            page = tiff.pages.first
            self.shape = int(page.imagelength), int(page.imagewidth)
            if not 0 < min(self.shape) <= max(self.shape) <= MAX_SIDE_PX:
                raise FileError(path, f"a mosaic must be 1 to {MAX_SIDE_PX:,} pixels a side")
            if page.samplesperpixel > MAX_BANDS or page.dtype is None or page.dtype.kind == "c":
                raise FileError(path, f"a mosaic must hold 1 to {MAX_BANDS} bands of real numbers")
            if page.compression not in tifffile.TIFF.DECOMPRESSORS:
                raise FileError(path, "its compression cannot be read: save it as LZW or deflate")
            self.affine, self.crs = georeference(path, page)
            self._windows = TiffWindows(page, self.note)
            self._is_colour = page.photometric in _COLOUR and page.samplesperpixel >= 3
            self._is_negative = page.photometric == _WHITE_IS_ZERO
            self._has_alpha = bool(page.extrasamples) and page.extrasamples[-1] in _ALPHAS
            self._palette = None
            if page.photometric == _PALETTE and page.colormap is not None:
                colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
                self._palette = colours.astype(np.uint8)
            text = page.tags.valueof(_NO_DATA_TAG)
            self._no_data = None if text is None else float(str(text).replace(",", "."))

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
        if grey.dtype.kind == "u" and (margin or self._has_alpha or self._no_data is not None):
            grey = np.maximum(grey, 1)
        return np.where(valid, grey, 0)

    def _read(self, x0: int, y0: int, x1: int, y1: int) -> tuple[Array, Array]:
        """Stored bands, less alpha and with a palette applied, and where they hold data."""
        with self._opened() as file, tiff_damage(self.path):
            pixels, valid = self._windows.read(file, x0, y0, x1, y1)
            if self._has_alpha and pixels.shape[2] > 1:
                pixels, valid = pixels[..., :-1], valid & (pixels[..., -1] != 0)
            pixels = pixels[..., : 3 if self._is_colour else 1]
            if self._no_data is not None:
                with np.errstate(over="ignore", invalid="ignore"):
                    valid &= (pixels != self._no_data).any(axis=2)
            if pixels.dtype.kind == "f":
                valid &= (np.isfinite(pixels) & (np.abs(pixels) < np.float32(1e30))).all(axis=2)
                pixels[~valid] = 0
            if self._palette is not None:
                pixels = self._palette.take(pixels[..., 0], axis=0, mode="clip")
        return pixels, valid

    def _grey(self, pixels: Array) -> Array:
        if pixels.dtype not in (np.uint8, np.uint16):
            pixels = pixels.astype(np.float32)
        if pixels.shape[2] == 3 and pixels.size:
            return intensity(np.ascontiguousarray(pixels))
        grey = pixels[..., 0]
        if grey.dtype.kind == "u":
            return ~grey if self._is_negative else grey
        return 10 ** (grey.clip(-200, 100) / 20) if self._is_in_decibels else grey

    @cached_property
    def _has_white_background(self) -> bool:
        """Mosaicking programs often paint the unsurveyed area white, and do not say so."""
        if self._has_alpha or self._no_data is not None or self._windows.dtype != np.uint8:
            return False
        corners = product((0, self.shape[1] - 3), (0, self.shape[0] - 3))
        return sum(bool((self._read(x, y, x + 3, y + 3)[0] == 255).all()) for x, y in corners) >= 2

    @cached_property
    def _is_in_decibels(self) -> bool:
        """No amplitude is negative, while backscatter in decibels nearly always is."""
        negative = positive = 0
        for y in np.linspace(0, self.shape[0] - 1, 9, dtype=int).tolist():
            pixels, valid = self._read(0, y, self.shape[1], y + 1)
            negative += int((pixels[valid] < 0).sum())
            positive += int((pixels[valid] > 0).sum())
        return negative > 2 * positive

    def _describe(self) -> dict[str, Any]:
        rows, columns = self.shape
        corners = transform([(0, 0), (columns, 0), (0, rows), (columns, rows)], self.affine)
        return {
            "frames": 1,
            "width_px": columns,
            "height_px": rows,
            "crs": self.crs,
            "pixel_size": np.hypot(*self.affine[:, :2]).tolist(),
            "x": [float(corners[:, 0].min()), float(corners[:, 0].max())],
            "y": [float(corners[:, 1].min()), float(corners[:, 1].max())],
        }
