"""Array types, and the one way in which a caller's image becomes floats."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sonar_atr.core.errors import SonarError

Array = NDArray[Any]


def check_image(pixels: Array) -> None:
    """Raise SonarError unless the array can be a grey image."""
    if pixels.ndim != 2 or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise SonarError(
            f"an image must be a 2-D array of numbers, not {pixels.dtype} of shape {pixels.shape}"
        )


def unit_image(image: ArrayLike) -> Array:
    """A 2-D image of any integer or float type as float32, nominally 0..1.

    Integers are divided by their full scale. Floats keep their values, so a method must not
    depend on overall gain. NaN and infinity mean "no data" and become 0.
    """
    pixels = np.asarray(image)
    check_image(pixels)
    floats = np.ascontiguousarray(pixels, dtype=np.float32)
    if pixels.dtype.kind in "bf":
        return floats if np.isfinite(floats).all() else np.where(np.isfinite(floats), floats, 0)
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        bits = 8 * pixels.itemsize
    else:  # Wide and signed types mostly hold 8- or 16-bit values.
        bits = 8 * max(1, -(-int(pixels.max()).bit_length() // 8))
    floats /= np.float32(2**bits - 1)
    return floats


def fingerprint(image: Array) -> int:
    """64 bits that tell one picture from another, whatever file holds it."""
    digest = hashlib.sha256(np.ascontiguousarray(image).data).digest()
    return int.from_bytes(digest[:8], "little")
