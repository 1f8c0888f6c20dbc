"""Where a TIFF lies on the map: from its GeoTIFF tags, or from a world file beside it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import FileError

if TYPE_CHECKING:
    from tifffile import TiffPage

_PIXEL_SCALE, _TIE_POINTS, _TRANSFORMATION, _KEYS = 33550, 33922, 34264, 34735
_MODEL, _RASTER, _GEOGRAPHIC, _PROJECTED, _PROJECTION = 1024, 1025, 2048, 3072, 3074
_IS_GEOGRAPHIC = _PIXEL_IS_POINT = 2
_USER_DEFINED = 32767
_UTM_PROJECTIONS = {16000 + zone: 32600 + zone for zone in [*range(1, 61), *range(101, 161)]}
_WGS_84 = 4326


@contextmanager
def tiff_damage(path: Path) -> Iterator[None]:
    """Turn whatever tifffile and its codecs raise into one clear error, and keep them quiet."""
    import tifffile

    logger = tifffile.logger()
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    except FileError:
        raise
    except Exception as error:
        raise FileError(path, f"damaged or unreadable TIFF ({error})") from error
    finally:
        logger.disabled = was_disabled


def is_georeferenced(path: Path, start: bytes) -> bool:
    if not start.startswith((b"II", b"MM")):
        return False
    import tifffile

    with tiff_damage(path), tifffile.TiffFile(path) as tiff:
        tags = tiff.pages.first.tags
        return _TIE_POINTS in tags or _TRANSFORMATION in tags or bool(_beside(path, ".tfw"))


def georeference(path: Path, page: "TiffPage") -> tuple[Array, str | None]:
    """The 2x3 map from pixel corner coordinates to map x, y, and the CRS if the file names one."""
    directory = np.reshape(page.tags.valueof(_KEYS, ()), (-1, 4))[1:].tolist()
    keys = {key: value for key, place, _, value in directory if place == 0}
    ties = np.reshape(page.tags.valueof(_TIE_POINTS, ()), (-1, 6)).astype(float)
    from_centres = keys.get(_RASTER) == _PIXEL_IS_POINT
    if _TRANSFORMATION in page.tags:
        affine = np.reshape(page.tags.valueof(_TRANSFORMATION), (4, 4))[:2, [0, 1, 3]]
    elif len(ties) and _PIXEL_SCALE in page.tags:
        (across, down), (column, row, _, x, y, _) = page.tags.valueof(_PIXEL_SCALE)[:2], ties[0]
        affine = np.array([[across, 0, x - column * across], [0, -down, y + row * down]])
    elif len(ties) >= 3 and np.isfinite(ties).all():
        pixels = np.column_stack([ties[:, :2], np.ones(len(ties))])
        affine = np.linalg.lstsq(pixels, ties[:, 3:5])[0].T
        if np.abs(pixels @ affine.T - ties[:, 3:5]).max() > 2 * np.abs(affine[:, :2]).max():
            raise FileError(path, "its control points need warping: run gdalwarp on it first")
    elif world := _beside(path, ".tfw"):
        numbers = np.array(world.read_text().replace(",", ".").split()[:6], dtype=float)
        affine, from_centres = numbers.reshape(3, 2).T, True
    else:
        raise FileError(path, "its georeference is incomplete")
    affine = affine.astype(float)
    if not (np.abs(affine) < 1e10).all() or not abs(np.linalg.det(affine[:, :2])) > 1e-24:
        raise FileError(path, "its georeference is impossible")
    if from_centres:
        affine[:, 2] -= affine[:, :2].sum(axis=1) / 2
    return affine, _crs(keys) or _projection_file(path)


def _crs(keys: dict[int, int]) -> str | None:
    if keys.get(_MODEL) == _IS_GEOGRAPHIC or not keys.keys() & {_MODEL, _PROJECTED, _PROJECTION}:
        code = keys.get(_GEOGRAPHIC, 0)
    else:
        code = keys.get(_PROJECTED, _USER_DEFINED)
        if code == _USER_DEFINED and keys.get(_GEOGRAPHIC) == _WGS_84:
            code = _UTM_PROJECTIONS.get(keys.get(_PROJECTION, 0), 0)
    return f"EPSG:{code}" if 0 < code < _USER_DEFINED else None


def _projection_file(path: Path) -> str | None:
    if not (file := _beside(path, ".prj")):
        return None
    import pyproj

    try:
        crs = pyproj.CRS.from_wkt(file.read_text(errors="replace"))
    except pyproj.exceptions.CRSError as error:
        raise FileError(file, "does not describe a coordinate system") from error
    code = crs.to_epsg()
    return f"EPSG:{code}" if code else crs.to_wkt()


def sidecars(path: Path) -> list[Path]:
    """The files beside a TIFF that place it on the earth."""
    suffixes = (".tfw", ".prj") if path.suffix.lower() in (".tif", ".tiff") else ()
    return [file for suffix in suffixes if (file := _beside(path, suffix))]


def _beside(path: Path, suffix: str) -> Path | None:
    files = (path.with_suffix(spelling) for spelling in (suffix, suffix.upper()))
    return next((file for file in files if file.is_file()), None)
