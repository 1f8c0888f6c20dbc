"""What the network sees of an image: its brightness over its own mean."""

import cv2
import numpy as np

from sonar_atr.core.arrays import Array

LEVEL = 64
"""The value of a pixel of mean brightness in a levelled image."""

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
