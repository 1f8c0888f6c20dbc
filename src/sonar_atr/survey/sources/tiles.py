"""What a source offers a scan: corrected pictures, one tile after another, and how they overlap."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.contacts import Sighting
from sonar_atr.survey.sources.overview import Overview
from sonar_atr.survey.sources.sheets import Sheet

Overlap = Literal["space", "time"]
"""Tiles lie side by side and share their margins, or they show the same ground again and again."""

MOST_TILE_PIXELS = 24_000_000


@dataclass(frozen=True)
class Needs:
    """What a scan's detectors ask of its pictures.

    `resolution_m` is the finest pixel that one was trained on. One that `is_trained` has seen
    this sonar's nadir; for the finder, that strip is blanked.
    """

    resolution_m: float | None = None
    is_trained: bool = False


def _unbounded() -> Array:
    return np.array([(-np.inf, -np.inf), (np.inf, np.inf)])


@dataclass(frozen=True, eq=False)
class Bounds:
    """Where a tile lies, as low and high x, y in source pixels. A file's own edge is at infinity.

    It answers for what is `own`, and what is `shown` adds a margin that its neighbours own.
    """

    own: Array = field(default_factory=_unbounded)
    shown: Array = field(default_factory=_unbounded)
    margin: Array = field(default_factory=lambda: np.zeros(2))


class Tile(ABC):
    """A frame, a window of a mosaic, or both sides of some pings."""

    bounds = Bounds()

    @abstractmethod
    def sheets(self) -> list[Sheet]:
        """The pictures to search."""

    @abstractmethod
    def add_to(self, overview: Overview, sightings: list[Sighting]) -> None:
        """Add its own ground, route and previews. `sightings` are those that it shows best."""

    def joined(self, sightings: list[Sighting]) -> list[Sighting]:
        """Its sightings, with an object that shows on two of its sheets made one."""
        return sightings

    def around(self, centre_px: Array, growth: int) -> "Tile":
        """A tile `growth` times as large, centred on something that this one's edge cuts."""
        return self
