"""A window on a segment of seabed, and the measures of what lies in it."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.contacts import Height
from sonar_atr.core.earth import east_north
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.targets import Target
from sonar_atr.core.waterfall import Side
from sonar_atr.survey.sources.sheets import (
    CHIP_LEAD,
    CHIP_MARGIN,
    Sheet,
    box_of,
    ground_measures,
    heading_of,
    sizes_of,
)
from sonar_atr.survey.sources.sidescan.height import Caster, marked_height
from sonar_atr.survey.sources.sidescan.segment import SEABED, SIGNS, Segment

_LEAST_CHIP_M = 4.8
_CLOSE_UP_PX = 128
_GREYS = np.asarray(
    255.9 * (1 - np.exp(-np.arange(256) / 64 * 0.62)) / (1 - math.exp(-2.48)), np.uint8
)


def greys(image: Array) -> Array:
    """A corrected picture as uint8: linear in the shadows, and gently saturating."""
    return cv2.LUT(cv2.convertScaleAbs(image, alpha=64 / SEABED), _GREYS)


class GroundSheet(Sheet):
    """One side with range to the right, so that port is mirrored; or both, as a waterfall.

    `corner_m` is the top left as metres out from the track (to starboard, for both) and along it.
    """

    def __init__(
        self,
        file: str,
        segment: Segment,
        side: Side | None,
        corner_m: tuple[float, float],
        pixel_m: float,
        shape: tuple[int, int],
    ) -> None:
        self.file, self.segment, self.side = file, segment, side
        self.corner_m, self.pixel_m = corner_m, pixel_m
        self._sign = SIGNS[side] if side else 1
        out_m, along_m = corner_m
        image = segment.render(side or "starboard", out_m, along_m, pixel_m, shape)
        if side is None:
            port = segment.render("port", -out_m - shape[1] * pixel_m, along_m, pixel_m, shape)
            image = np.maximum(image, port[:, ::-1])
        self.frame = Frame(image, Geometry(pixel_m, 90.0 if side else None))

    def to_source(self, points: ArrayLike) -> Array:
        return self.segment.to_source(self._places(points))

    def from_source(self, points: ArrayLike) -> Array:
        places = self.segment.from_source(np.asarray(points, float))
        return np.asarray((places * (self._sign, 1) - self.corner_m) / self.pixel_m)

    def shadow_height(self, start: ArrayLike, end: ArrayLike) -> Height | None:
        return marked_height(self.segment, *self._places(np.array([start, end])))

    def chip(self, target: Target) -> Array:
        """A small object's chip has a fixed size, with room on the right for its shadow."""
        x, y, width, height = target.bbox
        side = max(CHIP_MARGIN * max(width, height), _LEAST_CHIP_M / self.pixel_m)
        image = self._square(x + width / 2 + CHIP_LEAD * side, y + height / 2, side)[0]
        return self._shown(np.where(image > 0, image, np.float32(SEABED)))

    def _places(self, points: ArrayLike) -> Array:
        places: Array = self.pixel_m * np.asarray(points, float) + self.corner_m
        if self.side is not None:
            places[:, 0] = self._sign * np.maximum(places[:, 0], 1e-6)
        return places

    def _square(self, x: float, y: float, side: float) -> tuple[Array, Array, float]:
        """Drawn anew from the pings, which are finer than the sheet."""
        size = round(np.clip(side * self.pixel_m / self.segment.sample_m, _CLOSE_UP_PX, 256))
        corner = np.array([x, y]) - side / 2
        out_m, along_m = self.corner_m + corner * self.pixel_m
        pixel_m = side * self.pixel_m / size
        close = GroundSheet("", self.segment, self.side, (out_m, along_m), pixel_m, (size, size))
        return close.frame.image, corner, size / side

    def _shown(self, image: Array) -> Array:
        return greys(image)

    def _measures(self, target: Target) -> tuple[dict[str, Any], Array]:
        segment, course = self.segment, self.segment.course
        places = self._places(np.vstack([(target.box.x, target.box.y), target.corners]))
        across, along = places[0].tolist()
        row = int(segment.ping_at(along))
        height, shadow = self._height(target)
        measures: dict[str, Any] = {
            "ping": segment.pings.first + row,
            "side": "port" if across < 0 else "starboard",
            "range_m": math.hypot(across, segment.altitude_m[row]),
            "bearing_deg": math.copysign(90.0, across),
            "time_s": float(course.time_s[row]) if np.isfinite(course.time_s[row]) else None,
            **Height.columns(height),
            "in_turn": bool(course.in_turn[row]),
        }
        # The corners as the waterfall shows them: port on the left, later pings below.
        corners = self.pixel_m * target.corners * (self._sign, 1)
        position = segment.positions(places[:1])[0]
        if np.isfinite(position).all():
            # Each corner is placed by its own ping, which undoes the stretching of a turn.
            corners_m = course.datum.offsets(segment.positions(places[1:]), position)
            one_leg = np.ptp(course.leg[segment.ping_at(places[:, 1])]) == 0
            if not (one_leg and np.isfinite(corners_m).all()):
                corners_m = east_north(corners[:, 1], corners[:, 0], course.heading_deg[row])
            measures |= ground_measures(corners_m, target) | course.datum.columns(position)
            if np.isfinite(course.made_good_deg[row]):
                measures["course_deg"] = float(course.made_good_deg[row])
            swing_m = abs(across) * math.radians(course.heading_error_deg[row])
            measures["position_error_m"] = math.hypot(
                course.error_m[row], swing_m, segment.range_error_m(across, row)
            )
        elif course.is_scaled[row]:
            box = box_of(corners)
            measures |= sizes_of(box, target, 1.0) | {"heading_deg": heading_of(box, target)}
        return measures, np.vstack([target.corners, *shadow])

    def _height(self, target: Target) -> tuple[Height | None, list[Array]]:
        """The height from the shadows behind a target, and the point where they end."""
        if self.side is None:
            return None, []
        box_m = np.multiply(target.bbox, self.pixel_m) + np.r_[self.corner_m, 0, 0]
        measured = Caster(self.segment, self.side, *box_m.tolist()).height()
        if measured is None:
            return None, []
        height, tip_m = measured
        return height, [np.subtract(tip_m, self.corner_m) / self.pixel_m]
