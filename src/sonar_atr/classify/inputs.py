"""The chips and labels that a caller gives a classifier, checked and brought to one form."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array, unit_image
from sonar_atr.core.errors import SonarError

Chips = Iterable[ArrayLike]
"""2-D arrays of any sizes and number types, or one 3-D array."""

_MOST_CHANNELS = 4


def as_chips(chips: Chips) -> list[Array]:
    """Each chip as float32."""
    if hasattr(chips, "__array__") or hasattr(chips, "__array_interface__"):
        chips = np.asarray(chips)
        if chips.ndim == 2:
            raise SonarError(
                "chips must be a list of 2-D arrays or a 3-D array: put one chip in a list"
            )
        if chips.ndim in (3, 4) and chips.shape[-1] <= _MOST_CHANNELS:
            raise SonarError(
                f"an array of shape {chips.shape} has colour channels, but a chip is a 2-D "
                "array: make each picture grey, and put one chip in a list"
            )
    return [unit_image(chip) for chip in chips]


def labelled_chips(chips: Chips, labels: ArrayLike) -> tuple[list[Array], Array]:
    """Float32 chips, and their labels as an array of text or of signed numbers."""
    images, given = as_chips(chips), np.array(labels, dtype=object).ravel().tolist()
    if not images or len(given) != len(images):
        raise SonarError(
            f"there must be chips and one label for each, not {len(images)} and {len(given)}"
        )
    names = np.array(given)
    # Among text, NumPy would make a class "nan" of a table's empty cells.
    is_mixed = len({isinstance(label, str) for label in given}) > 1
    if is_mixed or names.ndim > 1 or names.dtype.kind not in "Ubiuf" or (names != names).any():
        raise SonarError("labels must be all text or all numbers, with none missing")
    return images, names.astype(int) if names.dtype.kind in "bu" else names


def names_of(chips: Sequence[Array], names: Sequence[str] | None) -> list[str]:
    """What explanations are to call each chip; nothing if no `names` are given."""
    if names is not None and len(names) != len(chips):
        raise SonarError(f"there must be one name for each of {len(chips)} chips, not {len(names)}")
    return [str(name) for name in (() if names is None else names)]
