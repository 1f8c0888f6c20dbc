"""One sonar picture with what is known about it."""

from dataclasses import dataclass, field

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.geometry import Geometry


@dataclass(frozen=True, eq=False)
class PolarScan:
    """A forward-looking ping as recorded: `samples[range, beam]`, beams from port to starboard."""

    samples: Array
    ranges_m: Array
    bearings_deg: Array


@dataclass(frozen=True, eq=False)
class Frame:
    """A 2-D grey image of any number type, with square pixels.

    `index` counts from 0 in file order. `time_s` is UTC seconds since 1970 where `is_utc`,
    else seconds from the clip's start. `lat`, `lon` and `heading_deg` are the sonar's own.
    `compass_deg` is its magnetic heading, where the log has no position by which to make it true.
    `pan_deg` is how far it may be turned from its platform's bow, to either side.
    """

    image: Array
    geometry: Geometry = field(default_factory=Geometry)
    index: int = 0
    time_s: float | None = None
    is_utc: bool = False
    lat: float | None = None
    lon: float | None = None
    heading_deg: float | None = None
    polar: PolarScan | None = None
    compass_deg: float | None = None
    pan_deg: float = 0.0

    @property
    def area_ha(self) -> float | None:
        """The ground that has echoes, in hectares; None without a scale."""
        resolution_m = self.geometry.resolution_m
        return resolution_m and int(np.count_nonzero(self.image)) * resolution_m**2 / 10_000
