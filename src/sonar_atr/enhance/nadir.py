"""A picture of a two-sided waterfall: where its track runs, and its gain along range."""

from dataclasses import dataclass

import cv2
import numpy as np

from sonar_atr.core.arrays import Array, unit_image

_STRIPS = 16  # Medians over strips along the track leave out objects, text and dropped pings.
_LEAST_PX = 48
_MOST_COLUMNS = 512
_OFF_CENTRE = 0.15  # How far a cropped picture's track may lie from its middle, in widths.
_CENTRED = 0.04
_WINDOW, _NEAR = 0.25, 0.08
_LEAST_SYMMETRY = 0.7
_WATER_BELOW = 0.6  # Of the seabed's brightness.
_LEAST_STRIPS = 0.75
_LINE_CONTRAST = 0.35
_MOST_GAIN = 2.5


@dataclass(frozen=True)
class Nadir:
    """The track through a picture: down it at x = `at_px`, or else across it at that y.

    The water column reaches `water_px` to either side. It is 0 in a picture in ground range.
    """

    at_px: float
    water_px: float
    is_upright: bool = True

    def across(self, x: float, y: float) -> float:
        """How far a point lies to starboard. Port is on the left, or at the top."""
        return (x if self.is_upright else y) - self.at_px


def find_nadir(image: Array) -> Nadir | None:
    """The track of a two-sided waterfall, or None for any other picture.

    It is the line about which brightness is symmetric, where a dark band runs the whole length
    of the picture. With the water column removed, a thin line must run down the very middle.
    """
    if min(image.shape) < _LEAST_PX:
        return None
    rows, cols = image.shape
    # A few hundred pings tell as much as all of them.
    down, across = image[:: rows // 256 + 1], image[:, :: cols // 256 + 1].T
    for is_upright, pings in ((True, down), (False, across)):
        if found := _band(_strips(unit_image(pings), min(pings.shape[1], _MOST_COLUMNS))):
            scale = max(pings.shape[1] / _MOST_COLUMNS, 1)
            return Nadir(found[0] * scale, found[1] * scale, is_upright)
    return None


def even_gain(side: Array) -> Array:
    """One side of a waterfall, with pings as rows, equally bright at every range.

    The water column and the dim end of the range gain only a little, for they are mostly noise.
    """
    strips = _strips(side, side.shape[1])
    if not len(strips):
        return side
    profile = cv2.GaussianBlur(np.median(strips, axis=0)[None], (0, 0), side.shape[1] / 200)
    level = np.median(profile[profile > 0]) if profile.any() else 1
    evened: Array = side * (level / np.maximum(profile, level / _MOST_GAIN)).astype(np.float32)
    return evened


def _strips(pings: Array, columns: int) -> Array:
    """The mean of each strip of pings, but for strips that are mostly blank."""
    size = (columns, min(_STRIPS, len(pings)))
    strips = cv2.resize(np.maximum(pings, 0, dtype=np.float32), size, interpolation=cv2.INTER_AREA)
    means = strips.mean(axis=1)
    kept: Array = strips[means > 0.3 * np.median(means[means > 0])] if means.any() else strips[:0]
    return kept


def _band(strips: Array) -> tuple[float, float] | None:
    """The middle and the half-width of the band that a track leaves down the strips."""
    if len(strips) < _STRIPS // 4:
        return None
    # Beside a bank or a quay, the two sides are alike only close to the track.
    found = _water_column(strips, _OFF_CENTRE, _WINDOW) or _water_column(strips, _CENTRED, _NEAR)
    return found or ((strips.shape[1] / 2, 0) if _has_centre_line(strips) else None)


def _water_column(strips: Array, off_centre: float, window: float) -> tuple[int, int] | None:
    """A dark band within `off_centre` of the middle, symmetric for `window` to either side."""
    profile = np.median(strips, axis=0)
    width = len(profile)
    reach = round(window * width)
    seabed = np.median(profile[max(width // 2 - 2 * reach, 0) : width // 2 + 2 * reach])
    if seabed <= 0:
        return None
    # Highlights are cut off, since one side is often much brighter than the other.
    middle, symmetry = _axis_of_symmetry(np.minimum(profile / seabed, 1.2), off_centre, reach)
    left, right = strips[:, middle - reach : middle][:, ::-1], strips[:, middle : middle + reach]
    folded = np.median(left + right, axis=0) / (2 * seabed)
    # The transmit pulse is bright, and counts as no more than seabed.
    water = int(np.cumsum([0, *(_WATER_BELOW - np.minimum(folded, 1))]).argmax())
    if not 2 <= water < reach or symmetry < _LEAST_SYMMETRY:
        return None
    inside = np.percentile(np.hstack([left[:, :water], right[:, :water]]), 25, axis=1)
    flanks = np.minimum(left[:, water:].mean(axis=1), right[:, water:].mean(axis=1))
    # Away from the middle, a band that ends within the picture is a wreck's shadow.
    needed = _LEAST_STRIPS if abs(middle / width - 0.5) < _CENTRED else 1
    return (middle, water) if np.mean(inside < _WATER_BELOW * flanks) >= needed else None


def _axis_of_symmetry(profile: Array, off_centre: float, reach: int) -> tuple[int, float]:
    """The edge between columns, near the middle, whose two sides correlate best; and how well."""
    width = len(profile)
    edges = np.arange(round((0.5 - off_centre) * width), round((0.5 + off_centre) * width) + 1)
    steps = np.arange(reach)
    left, right = profile[edges[:, None] - 1 - steps], profile[edges[:, None] + steps]
    mean = (left + right).mean(axis=1, keepdims=True) / 2
    left, right = left - mean, right - mean
    symmetry = 2 * (left * right).sum(axis=1) / ((left**2 + right**2).sum(axis=1) + 1e-6)
    return int(edges[symmetry.argmax()]), float(symmetry.max())


def _has_centre_line(strips: Array) -> bool:
    """Whether the middle columns are darker than both their flanks all along, or brighter."""
    half = strips.shape[1] // 2
    flank = max(half // 12, 4)
    left, right = strips[:, half - 2 * flank : half - flank], strips[:, half + flank :][:, :flank]
    flanks = np.stack([left.mean(axis=1), right.mean(axis=1)])
    line = strips[:, half - 1 : half + 1].mean(axis=1)
    is_dark = line < (1 - _LINE_CONTRAST) * flanks.min(axis=0)
    is_bright = (1 - _LINE_CONTRAST) * line > flanks.max(axis=0)
    return bool(max(is_dark.mean(), is_bright.mean()) >= 0.9)
