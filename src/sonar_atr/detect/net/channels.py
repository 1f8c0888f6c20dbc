"""What the learned detector sees of an image: its brightness, or in format 1, gradient cells."""

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.features.gradients import cell_histograms

CELL = 4
BINS = 8
CHANNELS = BINS + 5
LEVEL = 64
"""The value of a pixel of mean brightness in a levelled image."""

_SURROUND_CELLS = 15
_CONTRAST = 1.5  # About that of the photographs on which the trunk began.
_HIGHLIGHT = 10.0


def levelled(image: Array, scale: float = 1.0) -> Array:
    """A float32 image as bytes free of its gain, resampled by `scale`. 0 is "no echo".

    The square root keeps shadows and highlights of 16 times the mean within a byte, and a
    change of gain stays a product. An image that is mostly negative is in decibels.
    """
    if image.min() < 0 and np.count_nonzero(image < 0) > 2 * np.count_nonzero(image > 0):
        image = 10 ** (image.clip(-200, 100) / 20) * (image != 0)
    if scale != 1:
        size = [max(round(side * scale), 1) for side in image.shape[::-1]]
        smoothing = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        image = cv2.resize(image, size, interpolation=smoothing)
    echo = np.maximum(image, 0, dtype=np.float32)
    mean = cv2.sumElems(echo)[0] / max(cv2.countNonZero(echo), 1)
    return cv2.convertScaleAbs(cv2.sqrt(echo), alpha=LEVEL / mean**0.5 if mean else 0)


def brightness(image: Array) -> Array:
    """A levelled image -> (rows, cols, 1) float32, 0 at the mean.

    It is linear up to several times the mean: a highlight says more than a shadow, which any
    hole also has.
    """
    if image.dtype == np.uint8:
        return cv2.LUT(image, brightness(np.arange(256, dtype=np.float32)))[..., None]
    echo = (image * np.float32(1 / LEVEL)) ** 2
    linear: Array = _CONTRAST * (echo - 1) / (1 + echo / _HIGHLIGHT)
    return linear[..., None]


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
