"""Histograms of oriented gradients (Dalal and Triggs 2005), for every method that uses them."""

import math

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.jit import kernel

_F = np.float32


def cell_histograms(
    images: ArrayLike, cell: int = 8, bins: int = 9, signed: bool = False, *, spread: bool = False
) -> Array:
    """Mean gradient magnitude by direction: (..., height, width) -> (..., rows, cols, bins).

    Gradients are differences of a pixel's two neighbours, and 0 across the image's border. Bin k
    is centred k / bins of a full turn (`signed`) or half turn clockwise from image-up, and a
    gradient is shared between its two nearest bins. With `spread` it is also shared between the
    four nearest cells, so that histograms change smoothly as an object moves. Pixels beyond the
    last whole cell are left out. The result is float32; pixels must be finite.
    """
    pixels = np.require(images, _F, ["C", "W"])  # One array type, so one compilation.
    *batch, height, width = pixels.shape
    count, rows, cols = math.prod(batch), height // cell, width // cell
    cells = np.zeros((count, rows, cols, bins), _F)
    if cells.size:
        # How much of each pixel of a cell goes to the cell before, its own and the next.
        offset = (np.arange(cell) + 0.5) / cell - 0.5 if spread else np.zeros(cell)
        shares = np.array([np.maximum(-offset, 0), 1 - abs(offset), np.maximum(offset, 0)], _F)
        _histograms(pixels.reshape(count, height, width), shares / _F(cell), signed, cells)
    return cells.reshape(*batch, rows, cols, bins)


@kernel(fastmath=True, inline="always")
def _turns(right: np.float32, up: np.float32) -> np.float32:
    """A vector's angle from up, 0..1 turns, within 2e-6. Unlike atan2, this vectorises."""
    x, y = abs(right), abs(up)
    t = min(x, y) / max(x, y, _F(1e-30))
    s = t * t
    tail = _F(0.02867039) + s * (_F(-0.01355258) + s * _F(0.00331601))
    turn = t * (_F(0.15913362) + s * (_F(-0.05256880) + s * tail))
    turn = _F(0.25) - turn if x > y else turn
    turn = _F(0.5) - turn if up < 0 else turn
    return _F(1) - turn if right < 0 else turn


@kernel(fastmath=True)
def _histograms(images: Array, shares: Array, signed: bool, cells: Array) -> None:
    count, height, width = images.shape
    _, rows, _, bins = cells.shape
    cell = shares.shape[1]
    size = cell * width
    right, up = np.zeros(size, _F), np.zeros(size, _F)
    lower, upper = np.empty(size, _F), np.empty(size, _F)
    slot = np.empty(size, np.uint32)
    # Votes of one band of cells, by bin and column. One more bin stands for bin 0 at the wrap.
    votes = np.empty((bins + 1, width), _F)
    flat = votes.reshape(-1)
    scale, top = _F(bins if signed else 2 * bins), _F(bins)
    reach = 1 if shares[0, 0] > 0 else 0
    for n in range(count):
        for row in range(rows):
            for j in range(cell):
                y = row * cell + j
                inner = 1 if 0 < y < height - 1 else 0
                line, above, below = images[n, y], images[n, y - inner], images[n, y + inner]
                rights, ups = right[j * width + 1 :], up[j * width :]
                for x in range(width - 2):
                    rights[x] = line[x + 2] - line[x]
                for x in range(width):
                    ups[x] = above[x] - below[x]
            for i in range(size):
                place = _turns(right[i], up[i]) * scale
                place = place - top if place >= top else place
                whole = max(min(np.int32(place), np.int32(bins - 1)), np.int32(0))
                magnitude = np.sqrt(right[i] * right[i] + up[i] * up[i])
                upper[i] = magnitude * (place - _F(whole))
                lower[i] = magnitude - upper[i]
                slot[i] = whole * width
            for down in range(max(-reach, -row), min(reach + 1, rows - row)):
                for i in range(flat.size):
                    flat[i] = 0
                for j in range(cell):
                    share = shares[1 + down, j]
                    if share > 0:
                        for x in range(width):
                            source = np.uint64(j * width + x)
                            target = np.uint64(slot[source] + x)
                            flat[target] += share * lower[source]
                            flat[target + np.uint64(width)] += share * upper[source]
                _add_columns(votes, shares, reach, cells[n, row + down])


@kernel(fastmath=True)
def _add_columns(votes: Array, shares: Array, reach: int, cells: Array) -> None:
    cols, bins = cells.shape
    cell = shares.shape[1]
    for across in range(-reach, reach + 1):
        weights = shares[1 + across]
        for k in range(bins + 1):
            for col in range(max(0, -across), min(cols, cols - across)):
                total = _F(0)
                for j in range(cell):
                    total += weights[j] * votes[k, np.uint64(col * cell + j)]
                cells[col + across, k if k < bins else 0] += total
