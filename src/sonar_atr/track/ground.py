"""The map between one frame's pixels and the level plane in which tracks move."""

import math

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.geometry import Geometry
from sonar_atr.track.poses import Mounting, Pose, rotation

_STEEPEST = 0.95  # Sine of the steepest look at the seabed. Nearer echoes are in the water.
_ELEVATION_SD_DEG = 15.0


class Ground:
    """The plane seen from above. As in an image, x is right (east) and y is down (south).

    Its unit is the metre if the resolution is known, else the pixel. With a pose, a fan and
    metres it is fixed to the earth. Otherwise it moves with the vehicle; in pixels, a pose still
    takes out the vehicle's turns. Without a fan the sonar's place is unknown, so poses cannot help.
    A waterfall's plane stays with the seabed, which has moved by `scroll_px` in the picture.
    """

    def __init__(
        self,
        geometry: Geometry,
        mounting: Mounting,
        pose: Pose | None,
        scroll_px: Array | None = None,
    ) -> None:
        self.fan = geometry.fan
        self.is_metric = geometry.resolution_m is not None
        self.has_north = pose is not None and self.fan is not None
        self.is_fixed = self.has_north and self.is_metric
        self.is_on_seabed = self.is_fixed or scroll_px is not None
        self.pixel_size = geometry.resolution_m or 1.0
        if self.fan is None:
            mounting, pose = Mounting(), None
        pose = pose or Pose(0, 0, 0)
        self.heading_deg = pose.heading_deg
        self.attitude = rotation(pose.heading_deg, pose.pitch_deg, pose.roll_deg)
        # Points in three dimensions are north, east, and down from the vehicle.
        self.vehicle = np.array([pose.north_m, pose.east_m, 0.0]) * self.is_metric
        lever = np.array([mounting.forward_m, mounting.starboard_m, mounting.down_m])
        self.sonar = self.vehicle + self.attitude @ lever * self.is_metric
        self._axes = self.attitude @ rotation(
            mounting.yaw_deg, mounting.pitch_deg, mounting.roll_deg
        )
        self._apex = (self.fan.apex_x, self.fan.apex_y) if self.fan else (0.0, 0.0)
        if scroll_px is not None:
            self._apex = (float(scroll_px[0]), float(scroll_px[1]))
        self._height = None
        if self.is_metric and pose.altitude_m is not None and pose.altitude_m > self.sonar[2]:
            self._height = pose.altitude_m - float(self.sonar[2])

    @property
    def kind(self) -> tuple[bool, bool, bool]:
        """Frames whose grounds are of one kind share their coordinates."""
        return self.fan is not None, self.is_metric, self.has_north

    def to_plane(self, x_px: float, y_px: float) -> Array:
        """Where a pixel's echo came from.

        A sonar does not measure elevation. The echo lies on the seabed if the altitude is known,
        else in the middle of the beam.
        """
        ray = np.array([self._apex[1] - y_px, x_px - self._apex[0], 0.0]) * self.pixel_size
        slant = math.hypot(ray[0], ray[1])
        if self._height is not None and slant > 0:
            # Solve level * cos(e) + steep * sin(e) = height / slant for the elevation e.
            level, steep = self._axes[2] @ ray / slant, self._axes[2, 2]
            amplitude, phase = max(math.hypot(level, steep), 1e-9), math.atan2(level, abs(steep))
            grazing_sine = min(self._height / slant, _STEEPEST)
            elevation = math.asin(min(grazing_sine / amplitude, 1)) - phase
            ray *= math.cos(elevation)
            ray[2] = slant * math.sin(elevation) * math.copysign(1, steep)
        north, east, _ = self.sonar + self._axes @ ray
        return np.array([east, -north])

    def in_space(self, point: Array) -> Array:
        """A point of the plane as north, east and down."""
        level = np.array([-point[1], point[0]]) - self.sonar[:2]
        if self._height is None:
            normal = self._axes[:, 2]
            down = -(level @ normal[:2]) / math.copysign(max(abs(normal[2]), 1e-6), normal[2])
        else:
            down = min(self._height, math.hypot(*level) * math.tan(math.asin(_STEEPEST)))
        place: Array = self.sonar + np.append(level, down)
        return place

    def to_pixels(self, point: Array) -> Array:
        """The inverse of `to_plane`."""
        ahead, right, below = (self.in_space(point) - self.sonar) @ self._axes / self.pixel_size
        stretch = math.hypot(ahead, right, below) / max(math.hypot(ahead, right), 1e-9)
        return np.array([self._apex[0] + right * stretch, self._apex[1] - ahead * stretch])

    def affine_at(self, x_px: float, y_px: float) -> Array:
        """`to_plane` near a pixel, as a 2x3 map."""
        here, step = self.to_plane(x_px, y_px), 0.01
        steps = [self.to_plane(x_px + step, y_px), self.to_plane(x_px, y_px + step)]
        linear = (np.array(steps) - here).T / step
        return np.column_stack([linear, here - linear @ (x_px, y_px)])

    def elevation_error(self, point: Array) -> Array:
        """One standard deviation, as a vector, of what an unknown elevation does to a point."""
        if self._height is not None or self.fan is None or not self.is_metric:
            return np.zeros(2)
        north, east, down = self.in_space(point) - self.sonar
        level, spread = math.hypot(north, east), math.radians(_ELEVATION_SD_DEG)
        shortfall = level * (1 - math.cos(spread)) + abs(down) * math.sin(spread) / 2
        error: Array = np.array([east, -north]) * shortfall / max(level, 1e-9)
        return error

    def sees(self, point: Array, margin: float) -> bool:
        """Whether a point may be in view, or within `margin` of it."""
        if self.fan is None:
            return True
        range_px, bearing_deg = self.fan.range_bearing(*self.to_pixels(point))
        beside_px = math.radians(abs(bearing_deg) - self.fan.fov_deg / 2) * range_px
        outside_px = max(beside_px, range_px - self.fan.far_px, self.fan.near_px - range_px)
        return outside_px * self.pixel_size <= margin
