"""Local dictionaries: the patches of aligned training chips, each free to slip a little."""

from dataclasses import dataclass

import cv2
import numpy as np

from sonar_atr.classify.pose_search import BINS
from sonar_atr.core.arrays import Array
from sonar_atr.core.jit import kernel
from sonar_atr.features.chips import unit_rows
from sonar_atr.features.conditions import WORKING_PX
from sonar_atr.features.gradients import cell_histograms
from sonar_atr.features.views import gaussian_window, pose_maps, render_views

_F = np.float32
_CELL_PX, _PATCH, _STRIDE, _ACROSS = 4, 6, 3, 3
_ROW = _PATCH * BINS
_SLIP_COST = 0.01
_PLACES = gaussian_window(_ACROSS, 0.55).ravel()
_SIDE = WORKING_PX + 2 * _CELL_PX
_PIXELS = 16
_PIXEL_WINDOW = gaussian_window(_PIXELS, 0.3)
_PIXEL_BLUR = cv2.GaussianBlur(np.eye(_PIXELS, dtype=_F), (15, 1), 2.5, None, 0, cv2.BORDER_REFLECT)
_SHRINK = np.pad(np.repeat(np.eye(_PIXELS, dtype=_F), 3, axis=0), ((_CELL_PX, _CELL_PX), (0, 0)))

PATCHES, WHOLE, PIXELS = slice(0, _ACROSS**2), _ACROSS**2, _ACROSS**2 + 1
"""A chip's problems: each patch, all patches as one vector, and band-passed pixels."""


@dataclass(frozen=True, eq=False)
class Problems:
    """`grams` (chips, problems, k, k) and `correlations` (chips, problems, k) of unit vectors.

    `shares` (chips, patches) says how much each patch counts: by its contrast and its place.
    """

    grams: Array
    correlations: Array
    shares: Array


def local_problems(images: Array, training: Array, which: Array, maps: Array) -> Problems:
    """Set each image against its k training images `training[which]`, aligned by `maps`."""
    count, k = which.shape
    grams, correlations = np.empty((count, PIXELS + 1, k, k)), np.empty((count, PIXELS + 1, k))
    shares = np.empty((count, WHOLE), _F)
    own = render_views(images, np.arange(count), pose_maps(), _SIDE)
    patches = np.zeros((WHOLE, k + 1, _PATCH * _ROW), _F)
    for i in range(count):
        views = np.concatenate([render_views(training, which[i], maps[i], _SIDE), own[i : i + 1]])
        cells = np.sqrt(cell_histograms(views, _CELL_PX, BINS, signed=True, spread=True))
        _cut_patches(cells.reshape(*cells.shape[:2], -1), patches, shares[i])
        shares[i] *= _PLACES / (shares[i] @ _PLACES or 1)
        small = _SHRINK.T @ views @ _SHRINK
        detail = (small - _PIXEL_BLUR.T @ small @ _PIXEL_BLUR) * _PIXEL_WINDOW
        pixels = unit_rows(detail.reshape(k + 1, -1))
        products = np.empty((PIXELS + 1, k + 1, k), _F)
        np.matmul(patches, patches[:, :k].transpose(0, 2, 1), out=products[PATCHES])
        products[WHOLE].flat = shares[i] @ products[PATCHES].reshape(WHOLE, -1)
        np.matmul(pixels, pixels[:k].T, out=products[PIXELS])
        grams[i], correlations[i] = products[:, :k], products[:, k]
    return Problems(grams, correlations, shares)


@kernel(fastmath=True)
def _cut_patches(cells: Array, patches: Array, contrasts: Array) -> None:
    """Fill `patches` (places, views, values), centred and of length 1. The last view is the
    chip's own; each other's patch comes from whichever of nine slips is most like the chip's.
    """
    own = len(cells) - 1
    for step in range(len(cells)):
        n = own - step
        for place in range(len(patches)):
            top, left = place // _ACROSS * _STRIDE, place % _ACROSS * _STRIDE
            best, y0, x0, mean, length = _F(-9), 0, 0, _F(0), _F(0)
            for slip in range(4, 5) if n == own else range(9):
                y, x = top + slip // 3, (left + slip % 3) * BINS
                total, squares, product = _F(0), _F(0), _F(0)
                for row in range(_PATCH):
                    for j in range(_ROW):
                        value = cells[n, y + row, np.uint64(x + j)]
                        total += value
                        squares += value * value
                        product += value * patches[place, own, row * _ROW + j]
                norm = np.sqrt(max(squares - total * total / _F(_PATCH * _ROW), _F(1e-12)))
                fit = product / norm - _F(_SLIP_COST * (abs(slip // 3 - 1) + abs(slip % 3 - 1)))
                if n == own or fit > best:
                    best, y0, x0, mean, length = fit, y, x, total / _F(_PATCH * _ROW), norm
            scale = _F(1) / length
            for row in range(_PATCH):
                for j in range(_ROW):
                    value = cells[n, y0 + row, np.uint64(x0 + j)]
                    patches[place, n, row * _ROW + j] = (value - mean) * scale
            if n == own:
                contrasts[place] = length
