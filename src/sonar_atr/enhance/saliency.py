"""Where objects are likely: block saliency, Otsu's threshold and a mask of convex hulls."""

import cv2
import numpy as np

from sonar_atr.core.arrays import Array


def block_saliency(image: Array, valid: Array, block_px: int = 24) -> Array:
    """Each block's mean absolute difference from all blocks, at the image's size.

    The paper sums over all pairs of blocks; sorting gives the same in n log n. Blocks are
    averaged over their `valid` pixels, and those with none take no part.
    """
    height, width = image.shape
    rows, cols = np.arange(0, height, block_px), np.arange(0, width, block_px)
    sums, counts = (
        np.add.reduceat(np.add.reduceat(part, rows, axis=0, dtype=float), cols, axis=1)
        for part in (image * valid, valid)
    )
    means = sums[counts > 0] / counts[counts > 0]
    ordered = np.sort(means)
    lower = np.searchsorted(ordered, means)
    sum_of_lower = np.concatenate([[0], np.cumsum(ordered)])[lower]
    blocks = np.zeros(sums.shape, np.float32)
    differences = means * (2 * lower - len(means)) + means.sum() - 2 * sum_of_lower
    blocks[counts > 0] = differences / max(len(means), 1)
    saliency: Array = blocks.repeat(block_px, 0).repeat(block_px, 1)[:height, :width] * valid
    return saliency


def otsu_mask(image: Array, valid: Array, factor: float = 1.0) -> Array:
    """True above Otsu's threshold of the `valid` pixels.

    A `factor` under 1 moves the threshold towards the lowest of them.
    """
    values = image[valid]
    if values.size == 0 or values.min() == values.max():
        return np.zeros(image.shape, bool)
    levels = np.clip((image - values.min()) / np.ptp(values) * 255, 0, 255).astype(np.uint8)
    threshold, _ = cv2.threshold(levels[valid][None], 0, 255, cv2.THRESH_OTSU)
    above: Array = valid & (levels > factor * threshold)
    return above


def hull_mask(mask: Array, grow_px: int = 0) -> Array:
    """The convex hull of each connected part of `mask`, grown by `grow_px`."""
    outlines, _ = cv2.findContours(
        mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    hulls = np.zeros(mask.shape, np.uint8)
    for outline in outlines:
        cv2.fillConvexPoly(hulls, cv2.convexHull(outline), (1,))
    return cv2.dilate(hulls, np.ones((2 * grow_px + 1,) * 2, np.uint8)) > 0
