"""Side-scan pings as recorded, in blocks."""

from dataclasses import dataclass
from typing import Literal

from sonar_atr.core.arrays import Array

Side = Literal["port", "starboard"]


@dataclass(frozen=True, eq=False)
class Swath:
    """One side at one frequency: `samples[ping, sample]`, near to far on both sides.

    Sample i of a ping covers the i-th of equal steps from `start_m` to `slant_range_m`, which
    hold one value a ping. Samples keep their stored type unless weights had to be applied.
    """

    side: Side
    frequency_hz: float | None
    samples: Array
    start_m: Array
    slant_range_m: Array


@dataclass(frozen=True, eq=False)
class Navigation:
    """One float64 a ping, as logged; NaN where the log holds none.

    `x`, `y` are longitude and latitude if `in_degrees`, else easting and northing in metres.
    `at_towfish` says that they already are the sonar's position, so no layback may be applied.
    `time_s` is seconds since 1970 by the log's clock.
    """

    time_s: Array
    x: Array
    y: Array
    heading_deg: Array
    altitude_m: Array
    speed_m_s: Array
    layback_m: Array
    in_degrees: bool
    at_towfish: bool


@dataclass(frozen=True, eq=False)
class Waterfall:
    """Consecutive pings with the same channels and sample counts. Pings count from 0."""

    first_ping: int
    navigation: Navigation
    swaths: tuple[Swath, ...]

    def __len__(self) -> int:
        return len(self.navigation.time_s)
