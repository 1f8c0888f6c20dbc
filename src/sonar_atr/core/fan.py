"""A forward-looking ping as a metric picture: the sonar at the bottom, starboard to the right."""

import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import SonarError
from sonar_atr.core.frames import PolarScan
from sonar_atr.core.geometry import Fan, Geometry

MAX_SIDE_PX = 1024
MAX_BINS = 32_000
"""The most ranges, and the most beams, in a ping. OpenCV's remap counts in 16 bits."""


def check_scan(scan: PolarScan) -> None:
    """Raise SonarError unless the ranges and bearings can be those of a fan."""
    ranges, bearings = scan.ranges_m, scan.bearings_deg
    if scan.samples.shape != (len(ranges), len(bearings)):
        raise SonarError("the samples do not match the ranges and beams")
    if min(scan.samples.shape) < 2 or max(scan.samples.shape) > MAX_BINS:
        raise SonarError(f"a ping must have 2 to {MAX_BINS:,} ranges and beams")
    if not (ranges[0] >= 0 and 1e-3 < ranges[-1] < 1e5 and (ranges[1:] > ranges[:-1]).all()):
        raise SonarError("the ranges are impossible")
    if not (bearings[0] >= -180 and bearings[-1] <= 180 and (bearings[1:] > bearings[:-1]).all()):
        raise SonarError("the beam angles are impossible")


def fan_image(scan: PolarScan) -> tuple[Array, Geometry]:
    """The scan on square pixels, by its true beam angles. Pixels outside the fan are 0.

    A pixel is one range bin, or more where a side would pass MAX_SIDE_PX; bins are then averaged,
    so that no echo falls between pixels. 8- and 16-bit samples keep their type; others give
    float32.
    """
    check_scan(scan)
    bin_m = float(scan.ranges_m[-1] - scan.ranges_m[0]) / (len(scan.ranges_m) - 1)
    # Counted in bins, the maps outlast the small changes in sound speed from ping to ping.
    bins = np.round(scan.ranges_m.astype(float) / bin_m * 8) / 8
    plan = _plan(bins.tobytes(), scan.bearings_deg.astype(float).tobytes())
    samples = scan.samples
    if samples.dtype not in (np.uint8, np.uint16):
        samples = np.nan_to_num(samples.clip(-1e30, 1e30) if samples.dtype == float else samples)
        samples = samples.astype(np.float32)
    if plan.rows < len(samples):
        samples = cv2.resize(samples, (samples.shape[1], plan.rows), interpolation=cv2.INTER_AREA)
    # The border lets the outer half of each edge cell keep its value instead of fading to 0.
    padded = cv2.copyMakeBorder(samples, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    image = cv2.remap(padded, plan.columns_map, plan.rows_map, cv2.INTER_LINEAR)
    return image, Geometry(resolution_m=bin_m * plan.bins_per_px, fan=plan.fan)


@dataclass(frozen=True, eq=False)
class _Plan:
    fan: Fan
    bins_per_px: float
    rows: int
    columns_map: Array
    rows_map: Array


@lru_cache(maxsize=4)
def _plan(range_bytes: bytes, bearing_bytes: bytes) -> _Plan:
    ranges, bearings = _with_edges(range_bytes), _with_edges(bearing_bytes)
    near, far = max(float(ranges[0]), 0.0), float(ranges[-1])
    half_deg = min(float(max(-bearings[0], bearings[-1])), 180.0)
    cosine = math.cos(math.radians(half_deg))
    across = 2 * far * math.sin(math.radians(min(half_deg, 90)))
    along = far - min(near * cosine, far * cosine)
    step = max(1.0, max(across, along) / MAX_SIDE_PX)
    width, height = (min(math.ceil(side / step), MAX_SIDE_PX) for side in (across, along))
    fan = Fan(width / 2, far / step, 2 * half_deg, far / step, near / step)

    right = (np.arange(width) + 0.5 - fan.apex_x) * step
    ahead = (fan.apex_y - np.arange(height)[:, None] - 0.5) * step
    row = _cell(np.hypot(right, ahead), ranges)
    column = _cell(np.degrees(np.arctan2(right, ahead)), bearings)
    count = len(ranges) - 2
    rows = max(2, round(count / step))
    outside = np.isnan(row + column)
    # Cell k spans k..k+1, and its centre is pixel k + 1 of the padded samples.
    maps = (np.where(outside, -9, cell + 0.5) for cell in (column, row * rows / count))
    return _Plan(fan, step, rows, *(part.astype(np.float32) for part in maps))


def _with_edges(centre_bytes: bytes) -> Array:
    """Cell centres between the outer edges of the first and last cells."""
    centres = np.frombuffer(centre_bytes)
    low, high = 1.5 * centres[[0, -1]] - 0.5 * centres[[1, -2]]
    return np.concatenate([[low], centres, [high]])


def _cell(values: Array, marks: Array) -> Array:
    count = len(marks) - 2
    places = np.concatenate([[0], np.arange(count) + 0.5, [count]])
    return np.asarray(np.interp(values, marks, places, left=np.nan, right=np.nan))
