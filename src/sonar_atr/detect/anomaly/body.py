"""Telling an object from its shadow."""

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, UprightBox, angle_of
from sonar_atr.core.jit import kernel
from sonar_atr.core.smoothing import running_median
from sonar_atr.detect.anomaly.regions import DEPTH_PX, HIGHLIGHT, SHADOW, Region

_BRIGHT = 1.3
_LARGE_PX = 40


def body_of(region: Region, image: Array, marks: Array) -> Array:
    """The centres (n, 2) of the object's pixels, in a region whose shadows fall to the right.

    On each row it runs from the first highlight to the start of the last long shadow. Shadows
    before that one lie inside it, as in an open hull or a tyre.
    """
    left, top, right, bottom = region.span.astype(int)
    depth = max(DEPTH_PX, int(region.breadth) // 3)
    left = max(left - depth, 0)
    window = np.s_[top:bottom, left:right]
    inside = np.zeros(marks[window].shape, np.uint8)
    cv2.fillConvexPoly(inside, (region.outline - (left, top)).astype(np.int32), (1,))
    marks = marks[window] * inside
    echo = np.nan_to_num(image[window] / _seabed(region, image), nan=1)
    floor = float(np.median(echo[marks == SHADOW])) if (marks == SHADOW).any() else -1.0
    # Halfway marks a small shadow's blurred edge. Around a wreck, it would take in dull seabed.
    dark = floor**0.5 if floor > 0 and region.breadth > _LARGE_PX else (1 + floor) / 2
    first, far_side, shade, glow_end = _row_edges(marks, cv2.blur(echo, (1, 3)), dark).T
    # Rows that hold only a scrap of shadow are ripple troughs that touch it.
    usual_shade = np.quantile(shade[shade > 0], 0.75) if shade.any() else 0
    shaded = shade > usual_shade * min(0.4, 8 / len(shade))
    rows = np.flatnonzero(shaded | (glow_end > 0))
    if not len(rows):
        return region.outline
    reach = max(1 + len(rows) // 10, min(2, len(rows) // 3))
    far_side = running_median(np.where(shaded, far_side, glow_end)[rows], reach) - 1
    first = np.minimum(running_median(first[rows], reach), far_side)
    # The object begins as far before its first mark as the echo stays above the seabed's.
    before = np.maximum(first[:, None] - np.arange(1, depth + 1), 0)
    echo = np.minimum(echo[rows[:, None], before], 2.5)
    bright = _BRIGHT + 0.15 * (np.arange(depth) > DEPTH_PX)
    gains = np.cumsum(cv2.blur(echo, (1, 2 * reach + 1)) - bright, axis=1)
    lead = np.where(gains.max(axis=1) > 0.5, gains.argmax(axis=1) + 1, 0)
    if np.median(lead) > 0.9 * depth:  # It never falls back: that is brighter seabed.
        lead[:] = 0
    near_side = np.minimum(running_median(first - lead, reach), far_side - 2)
    # A shadow's edge rows are half lit, so they may seem to begin anywhere along it.
    sound = far_side - near_side <= 2 * np.median(far_side - near_side) + 3
    sound[3:-3] = True
    rows, near_side, far_side = rows[sound], near_side[sound], far_side[sound]
    columns = np.arange(near_side.min(), far_side.max())
    body = np.zeros((bottom - top, len(columns)), np.uint8)
    body[rows] = (columns >= near_side[:, None]) & (columns < far_side[:, None])
    if len(rows) > _LARGE_PX:  # Much of a wreck looks like seabed, but it lies between the rest.
        cv2.fillConvexPoly(body, cv2.convexHull(cv2.findNonZero(body)), (1,))
    pixels: Array = cv2.findNonZero(body).reshape(-1, 2) + np.array([left + columns[0], top]) + 0.5
    return pixels


def _seabed(region: Region, image: Array) -> float:
    """The usual echo just outside a region. A seed's own is too low beside a large shadow."""
    left, top, right, bottom = region.span.astype(int)
    margin, step = 10 + (bottom - top) // 4, 1 + (bottom - top) // 32
    columns = slice(max(left - DEPTH_PX, 0), (left + right) // 2 + 1, step)
    above, below = image[max(top - margin, 0) : top : step], image[bottom : bottom + margin : step]
    ring = np.vstack([above[:, columns], below[:, columns]])
    return float(np.median(ring[ring > 0])) if (ring > 0).any() else region.parts[0].seed.seabed


def box_around(pixels: Array) -> tuple[OrientedBox, UprightBox]:
    """The boxes that fit pixel centres best. A few strays do not stretch or turn them."""
    share = 0.02 if len(pixels) < _LARGE_PX**2 / 2 else 0.005
    pixels = pixels[:: 1 + len(pixels) // 5000]
    strays = int(share * len(pixels))

    def extent(axes: Array) -> tuple[Array, Array]:
        ordered = np.sort(pixels @ axes.T, axis=0)
        low, high = ordered[[strays, -1 - strays]]
        return (low + high) / 2 @ axes, (high - low) / (1 - 2 * share) + 0.5

    centred = pixels - pixels.mean(axis=0)
    axes = np.linalg.eigh(centred.T @ centred)[1].T
    (x, y), sizes = extent(axes)
    angle = angle_of(*axes[sizes.argmax()]) % 180
    middle, size = extent(np.eye(2))
    left, top, width, height = np.r_[middle - size / 2, size].tolist()
    box = OrientedBox(float(x), float(y), float(sizes.max()), float(sizes.min()), angle)
    return box, (left, top, width, height)


@kernel()
def _row_edges(marks: Array, echo: Array, dark: float) -> Array:
    """For each row: its first mark, the start of its last long shadow, the length of its longest
    shadow, and the end of its last highlight. A shadow goes on until something bright ends it.
    """
    edges = np.zeros((len(marks), 4), np.int64)
    for y in range(len(marks)):
        first, start, length, longest = -1, 0, 0, 0
        for x in range(marks.shape[1]):
            if first < 0 and marks[y, x]:
                first = x
            if echo[y, x] > _BRIGHT or (echo[y, x] > dark and x - start > 2 * length):
                length = 0
            elif echo[y, x] <= dark:
                start, length = start if length else x, length + 1
            if marks[y, x] == HIGHLIGHT:
                edges[y, 3] = x + 1
            elif marks[y, x] == SHADOW and length:
                longest = max(longest, length)
                if 2 * length >= longest:
                    edges[y, 1] = start
        edges[y, 0], edges[y, 2] = first, longest
    return edges
