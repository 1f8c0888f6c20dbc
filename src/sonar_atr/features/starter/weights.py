"""The starter's weights, as `starter/train.py` wrote them."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonar_atr.core.arrays import Array

STARTER_FILE = Path(__file__).with_name("starter.npz")


class Starter(NamedTuple):
    """`classes` are the kinds of object that it learned from, in the order of its last outputs.

    `seen` are the fingerprints of the real pictures among its training data.
    """

    weights: dict[str, Array]
    classes: list[str]
    seen: frozenset[int]


@cache
def stored_starter() -> Starter:
    with np.load(STARTER_FILE) as file:
        arrays = dict(file)
    classes, seen = arrays.pop("classes").tolist(), frozenset(arrays.pop("seen").tolist())
    return Starter({k: v.astype(np.float32) for k, v in arrays.items()}, classes, seen)
