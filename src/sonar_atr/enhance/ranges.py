"""Steps along range: cutting the water column, and equalising gain."""

import math

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import direction
from sonar_atr.core.geometry import Geometry
from sonar_atr.enhance.fan import fan_mask, fan_ranges

_WEAKEST_GAIN = 0.2  # Of the strongest. Raising a range further would show only its noise.


def ensonified(image: Array, geometry: Geometry, margin_px: float = 0.0) -> Array:
    """True where the picture holds data: inside a fan, else off its wholly blank borders."""
    if geometry.fan is not None:
        return fan_mask(geometry.fan, image.shape, margin_px)
    rows, cols = (
        np.maximum.accumulate(lit) & np.maximum.accumulate(lit[::-1])[::-1]
        for lit in (image.any(axis=1), image.any(axis=0))
    )
    return np.outer(rows, cols)


def range_bins(shape: tuple[int, int], geometry: Geometry) -> Array | None:
    """Each pixel's range in whole pixels; None if it is not known where the sonar lies."""
    if geometry.fan is not None:
        return fan_ranges(geometry.fan, shape).astype(np.intp)
    if geometry.look_deg is None:
        return None
    right, down = direction(geometry.look_deg).round(9)
    across, along = np.arange(shape[1]) * right, np.arange(shape[0]) * down
    bins: Array = np.add.outer(*((part - part.min()).astype(np.intp) for part in (along, across)))
    return bins


def range_profile(image: Array, bins: Array, valid: Array) -> Array:
    """The mean of the `valid` pixels at each range; 0 where there are none."""
    inside, size = bins[valid], int(bins.max()) + 1
    sums = np.bincount(inside, image[valid], size)
    return sums / np.maximum(np.bincount(inside, minlength=size), 1)


def water_column_end(profile: Array, fraction: float = 0.005) -> int:
    """The range at which the seabed starts: where the profile's sum passes `fraction` of all."""
    total = np.cumsum(profile)
    return int(np.argmax(total > fraction * total[-1]))


def seabed_mask(image: Array, bins: Array, valid: Array) -> Array:
    """`valid` less the water column.

    The paper averages over image rows. The water column is an arc in a fan, so this averages
    over range.
    """
    return valid & (bins >= water_column_end(range_profile(image, bins, valid)))


def equalise_gain(image: Array, bins: Array, valid: Array, smooth_px: float = 10.0) -> Array:
    """The image over the seabed's level at each range, so that seabed is about 1 throughout.

    The level is a mean, then a mean of the pixels near that, so that neither a large object nor
    its shadow draws it far. It is smoothed over `smooth_px` (a Gaussian's deviation).
    """
    inside, values, size = bins[valid], image[valid], int(bins.max()) + 1
    weights = np.ones_like(values)
    for _ in range(2):
        sums, counts = (
            _smooth(np.bincount(inside, part, size), smooth_px)
            for part in (values * weights, weights)
        )
        level = (sums / np.maximum(counts, 1e-9)).astype(np.float32)
        level = np.maximum(level, max(_WEAKEST_GAIN * level.max(), 1e-30))
        weights = 1 / (1 + np.square(np.square(2 * (values / level[inside] - 1))))
    equalised: Array = image / level[bins]
    return equalised


def _smooth(profile: Array, sigma: float) -> Array:
    side = 2 * math.ceil(3 * sigma) + 1
    return cv2.GaussianBlur(profile[None].astype(float), (side, 1), sigma)[0]
