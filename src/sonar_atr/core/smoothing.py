"""Filters for series that have one value a ping. They spare a scan the import of SciPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonar_atr.core.arrays import Array


def running_median(values: Array, reach: int) -> Array:
    """The median of each value and `reach` neighbours each way. It keeps steps sharp."""
    windows = sliding_window_view(np.pad(values, reach, mode="reflect"), 2 * reach + 1)
    return np.partition(windows, reach, axis=1)[:, reach]


def smoothed(values: Array, sigma: float) -> Array:
    """A Gaussian mean, over the values that exist."""
    reach = min(int(3 * sigma) + 1, len(values))
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-3)) ** 2)
    total, share = (np.convolve(v, weights)[reach:-reach] for v in (values, np.ones(len(values))))
    mean: Array = total / share
    return mean


def local_line(times: Array, values: Array, sigma: float) -> tuple[Array, Array]:
    """The value and slope at each time of a line fitted to about `sigma` neighbours.

    Unlike a mean it does not lag at the ends, nor where the times are uneven.
    """
    times, origin = times - times[0], values[0]
    values = values - origin
    time, value = smoothed(times, sigma), smoothed(values, sigma)
    spread = smoothed(times * times, sigma) - time * time
    slope = (smoothed(times * values, sigma) - time * value) / np.maximum(spread, 1e-9)
    return origin + value + slope * (times - time), slope


def filled(values: Array, known: Array) -> Array:
    """`values` with those not `known` interpolated. At least one must be known."""
    result: Array = np.interp(np.arange(len(values)), np.flatnonzero(known), values[known])
    return result
