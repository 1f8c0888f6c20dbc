"""Places that are too dark or too bright for the seabed around them, at every scale.

Echoes are averaged over boxes of many shapes, and each mean is compared with the means of like
boxes nearby: a constant-false-alarm test. So speckle, ripples and rock each set their own bar,
and neither gain nor a power-law display curve matters. Shadows must fall to the right.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.jit import kernel

BOX_CELLS = 3
_LEVELS = 5
_NODE_CELLS = 24
"""The seabed is described this often, each time from twice as many cells each way."""
_SAMPLE_CELLS = 3
_HISTOGRAM_BINS, _HISTOGRAM_SPAN = 384, 3.0
_WIDEST_SPREAD = 0.3


class Seed(NamedTuple):
    """A box that stands out. `seabed` and `level` are the mean echo around it and in it.

    `evidence` is in deviations of the seabed. `spread` is the deviation of the log of the echo,
    upwards, at the finest scale that is tested for boxes of this height.
    """

    evidence: float
    x: float
    y: float
    width: int
    height: int
    level: float
    seabed: float
    spread: float


def find_seeds(image: Array, least_evidence: float) -> list[Seed]:
    """The seeds of a positive float32 image that is NaN where it has no data, best first."""
    seeds = []
    floor = 0.0
    strip = image
    for level in range(_LEVELS):
        cell_y, cell_x = 2**level, 2 ** max(level - 1, 0)
        if level:
            strip = _halved(strip, 2 if level > 1 else 1, 2)
        cells, first_x, glare = strip, cell_x, None
        # Shadows are long at low grazing angles, so boxes are drawn out in range.
        while cell_x <= max(8, 2 * cell_y) and min(cells.shape) >= 2 * BOX_CELLS:
            echo = np.log(cv2.boxFilter(np.nan_to_num(cells), -1, (BOX_CELLS,) * 2) + 1e-30)
            echo[cv2.dilate(np.isnan(cells).view(np.uint8), None) > 0] = np.nan
            nodes = _seabed_nodes(echo)
            if not floor:
                floor = float(np.clip(0.45 * np.median(nodes[..., 1:]), 0.02, 0.08))
            nodes[..., 1:] = np.clip(nodes[..., 1:], floor, _WIDEST_SPREAD)
            seabed = cv2.resize(nodes, None, fx=_NODE_CELLS, fy=_NODE_CELLS)
            if glare is None:
                fine = seabed[: len(echo), : echo.shape[1]]
                glare = (echo - fine[..., 0]) / fine[..., 2]
            ratio = cell_x // first_x
            for evidence, row, column in _peaks(echo, seabed, glare, ratio, least_evidence):
                at = int(row), int(column)
                seeds.append(
                    Seed(
                        evidence,
                        (column + 0.5) * cell_x,
                        (row + 0.5) * cell_y,
                        BOX_CELLS * cell_x,
                        BOX_CELLS * cell_y,
                        math.exp(echo[at]),
                        math.exp(seabed[at][0]),
                        float(fine[at[0], at[1] * ratio, 2]),
                    )
                )
            cells, cell_x = _halved(cells, 2, 1), 2 * cell_x
        if min(strip.shape) < 4 * BOX_CELLS:
            break
    return sorted(seeds, reverse=True)


def _halved(image: Array, across: int, down: int) -> Array:
    height, width = len(image) // down, image.shape[1] // across
    whole = image[: height * down, : width * across]
    return cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)


@kernel()
def _seabed_nodes(echo: Array) -> Array:
    """On a coarse grid: the median of `echo`, and its deviations downwards and upwards."""
    height, width = echo.shape
    nodes = np.empty((height // _NODE_CELLS + 1, width // _NODE_CELLS + 1, 3), np.float32)
    counts = np.empty(_HISTOGRAM_BINS, np.int32)
    scale = _HISTOGRAM_BINS / (2 * _HISTOGRAM_SPAN)
    quantiles = np.empty(3)
    for row in range(nodes.shape[0]):
        for column in range(nodes.shape[1]):
            top = max(min(row * _NODE_CELLS - _NODE_CELLS // 2, height - 2 * _NODE_CELLS), 0)
            left = max(min(column * _NODE_CELLS - _NODE_CELLS // 2, width - 2 * _NODE_CELLS), 0)
            counts[:] = 0
            total = 0
            for y in range(top, min(top + 2 * _NODE_CELLS, height), _SAMPLE_CELLS):
                for x in range(left, min(left + 2 * _NODE_CELLS, width), _SAMPLE_CELLS - 1):
                    if not np.isnan(echo[y, x]):
                        at = int((echo[y, x] + _HISTOGRAM_SPAN) * scale)
                        counts[min(max(at, 0), _HISTOGRAM_BINS - 1)] += 1
                        total += 1
            quantiles[0], quantiles[1], quantiles[2] = -_WIDEST_SPREAD, 0, _WIDEST_SPREAD
            below = at = 0
            for i in range(3 if total >= 4 else 0):
                wanted = total * (0.16 + 0.34 * i)
                while below + counts[at] < wanted:
                    below += counts[at]
                    at += 1
                quantiles[i] = (at + (wanted - below) / counts[at]) / scale - _HISTOGRAM_SPAN
            nodes[row, column, 0] = quantiles[1]
            nodes[row, column, 1] = quantiles[1] - quantiles[0]
            nodes[row, column, 2] = quantiles[2] - quantiles[1]
    return nodes


@kernel()
def _peaks(
    echo: Array, seabed: Array, glare: Array, ratio: int, least: float
) -> list[tuple[float, int, int]]:
    """Evidence, row and column of each cell that beats `least` and its neighbours.

    A shadow counts for more if a highlight lies before it. `glare` holds the highlights, in
    deviations, on columns that are `ratio` times finer.
    """
    height, width = echo.shape
    evidence = np.zeros((height + 2, width + 2), np.float32)
    for y in range(height):
        for x in range(width):
            excess = echo[y, x] - seabed[y, x, 0]
            if 0.5 * excess > least * seabed[y, x, 2]:
                evidence[y + 1, x + 1] = 0.5 * excess / seabed[y, x, 2]
            elif -1.2 * excess > least * seabed[y, x, 1]:
                dark, bright = -excess / seabed[y, x, 1], 1.0
                for before in range(max(x - 6, 0) * ratio, x * ratio):
                    if glare[y, before] > bright:
                        bright = glare[y, before]
                evidence[y + 1, x + 1] = 0.7 * dark + 0.5 * min(bright - 1, dark)
    found = []
    for y in range(height):
        for x in range(width):
            here = evidence[y + 1, x + 1]
            if here > least:
                beaten = False
                for i in range(9):
                    beaten |= evidence[y + i // 3, x + i % 3] > here
                if not beaten:
                    found.append((float(here), y, x))
    return found
