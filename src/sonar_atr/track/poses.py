"""Where the vehicle is, and where its sonar sits. Axes: x forward, y starboard, z down."""

import math
from dataclasses import dataclass

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import SonarError, UsageError

MAX_TILT_DEG = 80.0


@dataclass(frozen=True, slots=True)
class Pose:
    """The vehicle in any fixed local frame.

    Pitch is positive bow up, and roll positive starboard down. `altitude_m` is the height of the
    vehicle's origin over the seabed; with it, targets are taken to lie on a level seabed.
    """

    north_m: float
    east_m: float
    heading_deg: float
    pitch_deg: float = 0.0
    roll_deg: float = 0.0
    altitude_m: float | None = None

    def __post_init__(self) -> None:
        if name := _first_not_finite(self):
            raise SonarError(f"a pose's {name} must be a finite number, not {getattr(self, name)}")


@dataclass(frozen=True, slots=True)
class Mounting:
    """The sonar on the vehicle. A sonar tilted down has a negative pitch; upside down, roll 180."""

    forward_m: float = 0.0
    starboard_m: float = 0.0
    down_m: float = 0.0
    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    roll_deg: float = 0.0

    def __post_init__(self) -> None:
        if name := _first_not_finite(self):
            raise UsageError(f"the mounting's {name} must be finite, not {getattr(self, name)}")
        if tilt_deg(rotation(0, self.pitch_deg, self.roll_deg)) > MAX_TILT_DEG:
            raise UsageError(f"the sonar's fan must lie within {MAX_TILT_DEG:g} degrees of level")


def rotation(yaw_deg: float, pitch_deg: float = 0.0, roll_deg: float = 0.0) -> Array:
    """The matrix from a body's axes to its parent's: yaw, then pitch, then roll."""
    angles = np.radians([yaw_deg, pitch_deg, roll_deg])
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def tilt_deg(attitude: Array) -> float:
    """How far a body's x, y plane is from level, either way up."""
    return math.degrees(math.acos(min(abs(attitude[2, 2]), 1)))


def _first_not_finite(values: Pose | Mounting) -> str | None:
    names = (name for name in values.__slots__ if not math.isfinite(getattr(values, name) or 0))
    return next(names, None)
