"""A sonar's view of a scene: the picture, and where in it each point of the world shows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, angle_of, upright_box
from sonar_atr.core.errors import UsageError
from sonar_atr.core.fan import fan_image
from sonar_atr.core.frames import PolarScan
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.targets import Target
from sonar_atr.simulate.echoes import Scene, echoes
from sonar_atr.simulate.receiver import Receiver, to_grey
from sonar_atr.simulate.shapes import Body

MAX_SIDE_PX = 4096
_MARGIN_PX = 3
_SIDE_SCAN = Receiver(near_blur=0.6, far_blur=1.3, grain=0.7)
_MULTIBEAM = Receiver(near_blur=1.2, far_blur=1.2, grain=1.4, gain_power=0.6, loss_db_m=0.12)
_BEAMS = 256
_WIDEST_DEG = 130


@dataclass(frozen=True)
class View(ABC):
    """A picture of `size` rows and columns, from a sonar above `east_m`, `north_m`."""

    size: tuple[int, int]
    resolution_m: float
    altitude_m: float
    east_m: float
    north_m: float

    def __post_init__(self) -> None:
        if not (16 <= min(self.size) <= max(self.size) <= MAX_SIDE_PX and self.resolution_m > 0):
            raise UsageError(
                f"a picture has 16 to {MAX_SIDE_PX} pixels a side and a resolution above 0, "
                f"not {self.size} and {self.resolution_m}"
            )

    @property
    @abstractmethod
    def geometry(self) -> Geometry: ...

    @abstractmethod
    def picture(self, scene: Scene, rng: np.random.Generator) -> Array:
        """The 8-bit image."""

    @abstractmethod
    def project(self, points: Array) -> Array:
        """The pixels (n, 2) at which the echoes of world points (n, 3) show, layover included."""

    @abstractmethod
    def contains(self, pixels: Array) -> Array:
        """Which pixels (n, 2) show seabed and lie clear of the picture's edge."""

    @abstractmethod
    def random_ground(self, rng: np.random.Generator) -> tuple[float, float]:
        """East and north of a point in view."""

    @abstractmethod
    def _nadir(self, points: Array) -> Array:
        """The point under the sonar when it sees each point."""

    def shadow_of(self, points: Array) -> Array:
        """Where the rays through world points meet z = 0."""
        nadir = self._nadir(points)
        stretch = self.altitude_m / np.maximum(self.altitude_m - points[:, 2:], 0.1)
        return np.column_stack([nadir + (points[:, :2] - nadir) * stretch, np.zeros(len(points))])

    def target(self, body: Body) -> Target:
        """The body's label."""
        x, y = self.project(body.to_world([(0, 0, 0)]))[0]
        return target_of(body, self.project, self.geometry.look_at(x, y) or 0.0)


@dataclass(frozen=True)
class SwathView(View):
    """A starboard swath in ground range. The sonar runs north along x = 0.

    `east_m` and `north_m` are the picture's bottom-left corner. With `in_slant_range`, it is a
    waterfall as recorded, and shows the water column if `east_m` is under the altitude.
    """

    receiver: Receiver = _SIDE_SCAN
    in_slant_range: bool = False

    @classmethod
    def random(cls, size: tuple[int, int], resolution_m: float, rng: np.random.Generator) -> Self:
        near_m = rng.uniform(10, 16)
        altitude_m = max(5, (near_m + size[1] * resolution_m) / 7) * rng.uniform(1, 1.35)
        return cls(size, resolution_m, altitude_m, near_m, 0.0)

    @property
    def geometry(self) -> Geometry:
        return Geometry(resolution_m=self.resolution_m, look_deg=90.0)

    def picture(self, scene: Scene, rng: np.random.Generator) -> Array:
        return to_grey(self.recorded(scene, rng), 0.36)

    def recorded(self, scene: Scene, rng: np.random.Generator) -> Array:
        """What the receiver gives for each pixel."""
        rows, columns = (np.arange(side) + 0.5 for side in self.size)
        north_m = self.north_m + rows[::-1] * self.resolution_m
        wanted_m = np.hypot(self.east_m + columns * self.resolution_m, self._removed_m)
        step_m = 0.8 * self.resolution_m
        start_m = wanted_m[0] - 4 * step_m
        samples = int((wanted_m[-1] - start_m) / step_m) + 4
        mean = echoes(
            scene, 0, north_m, self.altitude_m, 90, start_m=start_m, step_m=step_m, samples=samples
        )
        slant_m = start_m + (np.arange(samples) + 0.5) * step_m
        amplitude = self.receiver.record(mean, slant_m, self.altitude_m, rng)
        x, y = np.meshgrid(np.float32((wanted_m - start_m) / step_m - 0.5), np.float32(rows - 0.5))
        return cv2.remap(amplitude, x, y, cv2.INTER_LINEAR)

    def project(self, points: Array) -> Array:
        east, north, z = points.T
        ground = np.sqrt(np.maximum(east**2 + (self.altitude_m - z) ** 2 - self._removed_m**2, 0))
        x, up = (
            (ground - self.east_m) / self.resolution_m,
            (north - self.north_m) / self.resolution_m,
        )
        return np.column_stack([x, self.size[0] - up])

    def contains(self, pixels: Array) -> Array:
        inside = (pixels > _MARGIN_PX) & (pixels < np.subtract(self.size[::-1], _MARGIN_PX))
        return np.asarray(inside.all(axis=1))

    def random_ground(self, rng: np.random.Generator) -> tuple[float, float]:
        up, right = rng.uniform(0, self.size) * self.resolution_m
        return self.east_m + right, self.north_m + up

    def _nadir(self, points: Array) -> Array:
        return points[:, :2] * (0, 1)

    @property
    def _removed_m(self) -> float:
        """The depth of water that the picture leaves out."""
        return 0.0 if self.in_slant_range else self.altitude_m


@dataclass(frozen=True)
class FanView(View):
    """A forward-looking fan in slant range: a row is a range bin, and the columns set its angle."""

    heading_deg: float = 0.0

    @classmethod
    def random(cls, size: tuple[int, int], resolution_m: float, rng: np.random.Generator) -> Self:
        return cls(size, resolution_m, size[0] * resolution_m * rng.uniform(0.18, 0.25), 0.0, 0.0)

    @cached_property
    def geometry(self) -> Geometry:
        return fan_image(self._scan(np.zeros((self.size[0], _BEAMS), np.uint8)))[1]

    def picture(self, scene: Scene, rng: np.random.Generator) -> Array:
        sonar = self.east_m, self.north_m, self.altitude_m, self.heading_deg + self._bearings_deg
        mean = echoes(scene, *sonar, start_m=0, step_m=self.resolution_m, samples=self.size[0])
        amplitude = _MULTIBEAM.record(mean, self._ranges_m, self.altitude_m, rng)
        amplitude *= np.cos(np.radians(self._bearings_deg))[:, None]  # Outer beams are weaker.
        return fan_image(self._scan(np.maximum(to_grey(amplitude, 0.3).T, 1)))[0]

    def project(self, points: Array) -> Array:
        fan, resolution_m = self.geometry.fan, self.geometry.resolution_m
        assert fan is not None
        assert resolution_m is not None
        east, north, down = (points - (self.east_m, self.north_m, self.altitude_m)).T
        range_px = np.sqrt(east**2 + north**2 + down**2) / resolution_m
        bearing = np.arctan2(east, north) - math.radians(self.heading_deg)
        return np.column_stack(
            [fan.apex_x + range_px * np.sin(bearing), fan.apex_y - range_px * np.cos(bearing)]
        )

    def contains(self, pixels: Array) -> Array:
        fan = self.geometry.fan
        assert fan is not None
        right, ahead = pixels[:, 0] - fan.apex_x, fan.apex_y - pixels[:, 1]
        range_px, bearing_deg = np.hypot(right, ahead), np.degrees(np.arctan2(right, ahead))
        # Close under the sonar, a metre of seabed shrinks to almost nothing.
        near_px = 1.4 * fan.far_px * self.altitude_m / self._ranges_m[-1]
        in_range = (near_px < range_px) & (range_px < fan.far_px - _MARGIN_PX)
        return np.asarray(in_range & (abs(bearing_deg) < fan.fov_deg / 2 - 1))

    def random_ground(self, rng: np.random.Generator) -> tuple[float, float]:
        ground_m = self._ranges_m[-1] * math.sqrt(rng.uniform(0.05, 1))
        azimuth = math.radians(self.heading_deg + rng.uniform(*self._bearings_deg[[0, -1]]))
        return self.east_m + ground_m * math.sin(azimuth), self.north_m + ground_m * math.cos(
            azimuth
        )

    def _nadir(self, points: Array) -> Array:
        return np.array([self.east_m, self.north_m])

    @property
    def _ranges_m(self) -> Array:
        return (np.arange(self.size[0]) + 0.5) * self.resolution_m

    @cached_property
    def _bearings_deg(self) -> Array:
        rows, columns = self.size
        half_deg = min(math.degrees(math.asin(min((columns - 0.5) / 2 / rows, 1))), _WIDEST_DEG / 2)
        return (np.arange(_BEAMS) + 0.5) * (2 * half_deg / _BEAMS) - half_deg

    def _scan(self, samples: Array) -> PolarScan:
        return PolarScan(samples, self._ranges_m, self._bearings_deg)


def target_of(body: Body, project: Callable[[Array], Array], look_deg: float) -> Target:
    """The label round all of a body as it shows, lit or not, and without its shadow.

    The box lies along the body's keel. A round body has none, and its box lies along or across
    the look direction.
    """
    pixels = project(body.points())
    corners: Array = cv2.convexHull(pixels.astype(np.float32), returnPoints=False)
    outline = pixels[corners.ravel()]
    stern, bow = project(body.to_world([(0, -0.5, 0.5), (0, 0.5, 0.5)]))
    angle_deg = look_deg if body.is_round else angle_of(*(bow - stern))
    x, y, length, width, _ = astuple(OrientedBox.along(outline, angle_deg))
    if not body.has_bow:
        angle_deg = (angle_deg + 90 * (width > length)) % 180
        length, width = max(length, width), min(length, width)
    return Target(
        label=body.shape,
        box=OrientedBox(x, y, length, width, angle_deg),
        bbox=upright_box(outline),
        has_heading=body.has_bow,
        outline=outline,
    )
