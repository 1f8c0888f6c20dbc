"""Contrast, speckle and edge filters. Each takes and returns a float32 image."""

import cv2
import numpy as np

from sonar_atr.core.arrays import Array


def entropy_bits(grey: Array, valid: Array) -> float:
    """The entropy of the `valid` pixels of an 8-bit image."""
    counts = np.bincount(grey[valid])
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def entropy_clahe(
    image: Array,
    valid: Array,
    *,
    tiles: int = 8,
    clip_step: float = 0.2,
    max_clip: float = 2.0,
    max_bits: float = 7.5,
    min_gain_bits: float = 0.01,
) -> Array:
    """CLAHE at the first clip limit past which entropy stops rising or reaches `max_bits`; 0..1.

    The paper's loop runs while the limit is above its maximum, and feeds each result to the next
    round. This one runs while it is below, equalises the source each time, and keeps the earlier
    image when entropy falls. The first limit changes so little that it never counts as the last
    rise.
    """
    source = best = cv2.convertScaleAbs(image, alpha=255 / max(float(image.max()), 1e-30))
    bits = entropy_bits(source, valid)
    for clip in np.arange(1, round(max_clip / clip_step) + 1) * clip_step:
        equalised = cv2.createCLAHE(float(clip), (tiles, tiles)).apply(source)
        if np.array_equal(equalised, best):
            continue  # OpenCV rounds the limit to whole pixels, so on small tiles it may not move.
        gain = entropy_bits(equalised, valid) - bits
        if gain < 0 and best is not source:
            break
        is_level = gain < min_gain_bits and best is not source
        best, bits = equalised, bits + gain
        if bits >= max_bits or is_level:
            break
    return best.astype(np.float32) / 255


def mean_filter(image: Array, side_px: float = 11, valid: Array | None = None) -> Array:
    """The mean of each pixel's square neighbourhood, over its `valid` pixels only.

    The side is rounded to an odd number, so that nothing shifts.
    """
    size = (2 * int(side_px / 2) + 1,) * 2
    if valid is None:
        return cv2.blur(image, size)
    weights = valid.astype(np.float32)
    means: Array = cv2.blur(image * weights, size) / np.maximum(cv2.blur(weights, size), 1e-6)
    return means


def sobel_edges(image: Array) -> Array:
    """The magnitude of the Sobel gradient, in grey levels a pixel."""
    across, down = (cv2.Sobel(image, cv2.CV_32F, x, 1 - x, scale=1 / 8) for x in (1, 0))
    return cv2.magnitude(across, down)


def difference_of_means(
    image: Array, small_px: float = 3, large_px: float = 50, valid: Array | None = None
) -> Array:
    """How far the small neighbourhood's mean stands above the large one's; else 0."""
    above: Array = mean_filter(image, small_px, valid) - mean_filter(image, large_px, valid)
    return np.maximum(above, 0, out=above)
