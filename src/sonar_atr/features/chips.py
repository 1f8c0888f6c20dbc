"""Bringing chips of any size and gain to one form."""

from functools import cache

import cv2
import numpy as np

from sonar_atr.core.arrays import Array


def resized(chip: Array, side: int) -> Array:
    """A chip stretched to side x side, without aliasing."""
    rows, columns = chip.shape
    if rows == columns == side:
        return chip
    if rows < side or columns < side:  # Area averaging would enlarge into blocks.
        larger = max(columns, side), max(rows, side)
        chip = cv2.resize(chip, larger, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(chip, (side, side), interpolation=cv2.INTER_AREA)


@cache
def blur_matrix(side: int, sigma_px: float) -> Array:
    """B for which B @ images @ B.T is a Gaussian blur: on small images, the fastest way."""
    size = (1, 2 * round(4 * sigma_px) + 1)
    return cv2.GaussianBlur(
        np.eye(side, dtype=np.float32), size, sigma_px, borderType=cv2.BORDER_REFLECT
    )


def unit_rows(rows: Array) -> Array:
    """Each vector along the last axis at length 1. Zero stays zero."""
    lengths = np.sqrt(np.einsum("...i,...i->...", rows, rows))[..., None]
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))
