"""The height of an object, from the length of its shadow."""

import math

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.jit import kernel


def height_m(start_m: float, end_m: float, altitude_m: float) -> float:
    """The height of the edge that shades a flat seabed between two ground ranges.

    The edge is above the seabed, so the picture shows it too near. Its slant range is true, and
    it lies on the ray to the shadow's end: the two slant ranges give similar triangles.
    """
    start, end = sorted(math.hypot(ground, altitude_m) for ground in (start_m, end_m))
    return altitude_m * (1 - start / end)


def longest_shadow(picture: Array, first: int, last: int, blur: int) -> tuple[int, int, int] | None:
    """The row, start and end of the longest shadow that starts between two columns.

    `picture` has range to the right and 0 where there is no data. A shadow that runs into no data
    has no known end, so it gives None.
    """
    heard = picture[picture > 0]
    if heard.size < 16:
        return None
    smooth = cv2.blur(picture, (1, blur))
    seabed = float(np.median(heard))
    calm = cv2.blur(smooth, (blur + 2, 1))[:, first:]
    floor = float(calm[calm > 0].min(initial=seabed))
    if floor > 0.7 * seabed:
        return None
    runs = _darkest_runs(smooth, first, last, 0.45 * seabed + 0.55 * floor, seabed)
    row = int(runs[:, 2].argmax())
    start, end, darkness = runs[row]
    if darkness <= 0 or end >= picture.shape[1] - 1 or picture[row, int(end)] <= 0:
        return None
    return row, int(start), int(end)


@kernel()
def _darkest_runs(picture: Array, first: int, last: int, limit: float, seabed: float) -> Array:
    """For each row: the start, end and sum of the run that falls furthest below `limit`."""
    runs = np.zeros((len(picture), 3))
    for row in range(len(picture)):
        start, total = first, 0.0
        for x in range(first, picture.shape[1]):
            if picture[row, x] <= 0:
                break
            if total <= 0:
                if x > last:
                    break
                start, total = x, 0.0
            # Light counts double, so that a run does not hop from one ripple's trough to the next.
            below = limit - min(picture[row, x], 2 * seabed)
            total += below if below > 0 else 2 * below
            if total > runs[row, 2]:
                runs[row, 0], runs[row, 1], runs[row, 2] = start, x + 1, total
    return runs
