"""Learned parts as named arrays. Their field names are thereby part of the model format."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from sonar_atr.core.arrays import Array


def flattened(value: Any, name: str) -> dict[str, Array]:
    """Nested dataclasses of arrays and numbers as arrays with dotted names."""
    if not is_dataclass(value):
        return {name: np.asarray(value)}
    parts = (flattened(getattr(value, part.name), f"{name}.{part.name}") for part in fields(value))
    return {key: array for part in parts for key, array in part.items()}


def rebuilt(kind: Any, arrays: dict[str, Array], name: str) -> Any:
    """The inverse of `flattened`."""
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return arrays[name][()]
    return kind(*(rebuilt(part.type, arrays, f"{name}.{part.name}") for part in fields(kind)))
