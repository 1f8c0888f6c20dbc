"""What a detector of model format 1 sees of an image: cells of gradients and brightness."""

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.features.gradients import cell_histograms
from sonar_atr.features.starter.pixels import LEVEL

CELL = 4
BINS = 8
CHANNELS = BINS + 5
_SURROUND_CELLS = 15


def channels(image: Array) -> Array:
    """A levelled image whose sides are multiples of CELL -> (rows, cols, CHANNELS) float32.

    A cell has signed gradient histograms, the brightness of its four quarters against its
    surroundings, and the brightness of those surroundings.
    """
    pixels = image * np.float32(1 / LEVEL)
    rows, cols = image.shape[0] // CELL, image.shape[1] // CELL
    quarters = cv2.resize(pixels, (2 * cols, 2 * rows), interpolation=cv2.INTER_AREA)
    cells = cv2.resize(quarters, (cols, rows), interpolation=cv2.INTER_AREA)
    # Averaged over echoes only, so that the edge of a fan does not look like a highlight.
    has_echo = (cells > 0).astype(np.float32)
    window = (_SURROUND_CELLS, _SURROUND_CELLS)
    surround = (cv2.blur(cells, window) + 0.01) / (cv2.blur(has_echo, window) + 0.01)
    out = np.empty((rows, cols, CHANNELS), np.float32)
    histograms = cell_histograms(pixels, CELL, BINS, signed=True)
    out[..., :BINS] = np.sqrt(histograms * (100 / surround)[..., None]) - has_echo[..., None]
    gain = 4 / surround
    for k in range(4):
        out[..., BINS + k] = (quarters[k // 2 :: 2, k % 2 :: 2] * gain - 4) * has_echo
    out[..., -1] = (2 * surround - 1) * has_echo
    return out
