"""Oriented boxes. Pixels: x right, y down, origin at the image's top-left corner."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array

UprightBox = tuple[float, float, float, float]
"""x, y, width, height."""


def direction(angle_deg: float) -> Array:
    """The unit x, y vector at an angle clockwise from image-up."""
    angle = math.radians(angle_deg)
    return np.array([math.sin(angle), -math.cos(angle)])


def angle_of(x: float, y: float) -> float:
    """The angle of a vector, 0..360 clockwise from image-up."""
    return (math.degrees(math.atan2(x, -y)) + 360) % 360


def axes(angle_deg: float) -> Array:
    """The 2x2 turn that takes image-up to `angle_deg`."""
    cos, sin = math.cos(math.radians(angle_deg)), math.sin(math.radians(angle_deg))
    return np.array([[cos, -sin], [sin, cos]])


def upright_box(points: ArrayLike) -> UprightBox:
    """The smallest upright box around (n, 2) points."""
    low, high = np.min(points, axis=0), np.max(points, axis=0)
    return float(low[0]), float(low[1]), float(high[0] - low[0]), float(high[1] - low[1])


def transform(points: ArrayLike, affine: Array) -> Array:
    """Points (..., 2) under a 2x3 affine map."""
    moved: Array = np.asarray(points, dtype=float) @ affine[:2, :2].T + affine[:2, 2]
    return moved


@dataclass(frozen=True, slots=True)
class OrientedBox:
    """A rectangle by its centre. `length` lies along `angle_deg`, clockwise from image-up."""

    x: float
    y: float
    length: float
    width: float
    angle_deg: float

    @classmethod
    def around(cls, points: ArrayLike, bow: ArrayLike | None = None) -> "OrientedBox":
        """The smallest rectangle around (n, 2) points.

        Without `bow` the angle is that of the longer side, 0..180. With it, the angle points
        to the side of the rectangle that the point `bow` marks, 0..360.
        """
        outline = np.asarray(points, dtype=float).reshape(-1, 2)
        middle = outline.mean(axis=0)  # OpenCV works in float32: keep the numbers small.
        rectangle = cv2.minAreaRect((outline - middle).astype(np.float32))
        (x, y), (along, across), turn = rectangle
        x, y = float(x + middle[0]), float(y + middle[1])
        sides = [(along, across, turn + 90), (across, along, turn)]
        if bow is None:
            length, width, angle = max(sides)
            return cls(x, y, length, width, (angle + 360) % 180)
        offset = np.asarray(bow, dtype=float) - (x, y)
        sides += [(length, width, angle + 180) for length, width, angle in sides]
        # The marked side is the one reached furthest; on a corner, the shorter side wins.
        length, width, angle = max(
            sides, key=lambda side: offset @ direction(side[2]) / max(side[0], 1e-9) ** 0.5
        )
        return cls(x, y, length, width, (angle + 360) % 360)

    @classmethod
    def along(cls, points: Array, angle_deg: float) -> "OrientedBox":
        """The smallest rectangle around (n, 2) points whose length lies along `angle_deg`."""
        axes = np.array([direction(angle_deg), direction(angle_deg + 90)])
        back, left, length, width = upright_box(points @ axes.T)
        x, y = ((back + length / 2, left + width / 2) @ axes).tolist()
        return cls(x, y, length, width, angle_deg)

    @property
    def corners(self) -> Array:
        """(4, 2) x, y, clockwise from the bow's left; the first two span the bow."""
        ahead = direction(self.angle_deg) * self.length / 2
        right = direction(self.angle_deg + 90) * self.width / 2
        offsets = np.array([ahead - right, ahead + right, right - ahead, -ahead - right])
        return np.asarray(offsets + np.array([self.x, self.y]))

    @property
    def area(self) -> float:
        return self.length * self.width

    def transformed(self, affine: Array) -> "OrientedBox":
        """This box under a 2x3 map that shifts, turns, mirrors or scales."""
        x, y = transform((self.x, self.y), affine)
        ahead = affine[:2, :2] @ direction(self.angle_deg)
        right = affine[:2, :2] @ direction(self.angle_deg + 90)
        length, width = self.length * math.hypot(*ahead), self.width * math.hypot(*right)
        return OrientedBox(float(x), float(y), length, width, angle_of(*ahead))

    def overlap(self, other: "OrientedBox") -> float:
        """The area that two boxes share."""
        reach = math.hypot(self.length, self.width) + math.hypot(other.length, other.width)
        apart = math.hypot(self.x - other.x, self.y - other.y)
        if 2 * apart >= reach or min(self.area, other.area) <= 0:
            return 0.0
        # Clip the other's outline by this box's four sides (Sutherland-Hodgman), in its axes.
        axes = np.array([direction(self.angle_deg), direction(self.angle_deg + 90)])
        outline = ((other.corners - (self.x, self.y)) @ axes.T).tolist()
        for limit in (self.length / 2, self.width / 2) * 2:
            kept = []
            for (u0, v0), (u1, v1) in zip(outline, outline[1:] + outline[:1], strict=True):
                if u0 <= limit:
                    kept.append((u0, v0))
                if (u0 <= limit) != (u1 <= limit):
                    kept.append((limit, v0 + (v1 - v0) * (limit - u0) / (u1 - u0)))
            outline = [(v, -u) for u, v in kept]
        edges = zip(outline, outline[1:] + outline[:1], strict=True)
        return float(abs(sum(u0 * v1 - u1 * v0 for (u0, v0), (u1, v1) in edges)) / 2)

    def iou(self, other: "OrientedBox") -> float:
        """Intersection over union."""
        shared = self.overlap(other)
        return shared / (self.area + other.area - shared) if shared else 0.0
