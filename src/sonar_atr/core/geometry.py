"""How an image lies relative to the sonar that made it."""

import math
from dataclasses import dataclass

from sonar_atr.core.boxes import angle_of


@dataclass(frozen=True, slots=True)
class Fan:
    """A forward-looking sonar's sector, in pixels. The boresight points up the image."""

    apex_x: float
    apex_y: float
    fov_deg: float
    far_px: float
    near_px: float = 0.0

    def range_bearing(self, x: float, y: float) -> tuple[float, float]:
        """A point's range in pixels, and its bearing in degrees, positive to starboard."""
        right, ahead = x - self.apex_x, self.apex_y - y
        return math.hypot(right, ahead), math.degrees(math.atan2(right, ahead))


@dataclass(frozen=True, slots=True)
class Geometry:
    """What is known of an image. Each part is None where it is not.

    `resolution_m` is the side of a square pixel. `look_deg` is the way in which shadows fall,
    clockwise from image-up: 90 for a starboard swath, 270 for an unmirrored port swath. In a
    `fan` they fall away from the apex instead.
    """

    resolution_m: float | None = None
    look_deg: float | None = None
    fan: Fan | None = None

    @property
    def knows_look(self) -> bool:
        return self.look_deg is not None or self.fan is not None

    def look_at(self, x: float, y: float) -> float | None:
        """The way in which the shadow of an object at x, y falls."""
        if self.fan is None:
            return self.look_deg
        return angle_of(x - self.fan.apex_x, y - self.fan.apex_y)
