"""Showing a frame to a detector at the resolution and look direction that it was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import cv2
import numpy as np

from sonar_atr.core.arrays import Array, unit_image
from sonar_atr.core.boxes import OrientedBox, direction, transform, upright_box
from sonar_atr.core.errors import SonarError
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.core.targets import Target

AnyTarget = TypeVar("AnyTarget", bound=Target)

MAX_PIXELS = 200_000_000
_HUGE_PIXELS = 10_000_000
_SAME_SCALE = 0.03  # Resampling blurs speckle, which costs more than so small a difference.


@dataclass(frozen=True, eq=False)
class Resampled:
    """A float32 frame, and the 2x3 map to it from the original; None if they are the same."""

    frame: Frame
    affine: Array | None

    def after(self, earlier: "Resampled") -> "Resampled":
        """This frame, which was made from `earlier`, with its map from the original of that."""
        if self.affine is None or earlier.affine is None:
            return Resampled(self.frame, earlier.affine if self.affine is None else self.affine)
        return Resampled(self.frame, self.affine @ np.vstack([earlier.affine, (0, 0, 1)]))


def resampled(
    frame: Frame, resolution_m: float | None, look_deg: float | None, zoom: float = 1.0
) -> Resampled:
    """Resample, mirror or turn `frame` to match. What the frame does not know is taken to match.

    `zoom` enlarges it where either resolution is not known.
    """
    own = frame.geometry
    image = frame.image
    affine = np.eye(3)
    scale = own.resolution_m / resolution_m if own.resolution_m and resolution_m else zoom
    if abs(scale - 1) > _SAME_SCALE:
        if image.size * scale**2 > MAX_PIXELS:
            raise SonarError(
                f"enlarged {scale:.3g} times to the scale that the model was trained at, "
                f"this frame would pass {MAX_PIXELS:,} pixels"
            )
        size = np.maximum(np.round(np.array(image.shape[::-1]) * scale), 1).astype(int)
        affine = np.diag([*(size / image.shape[::-1]), 1.0])
        smoothing = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        # As floats, a huge picture would take four times its own memory.
        is_kept = image.dtype == np.uint8 and image.size > _HUGE_PIXELS and scale < 1
        image = cv2.resize(
            image if is_kept else unit_image(image), size.tolist(), None, 0, 0, smoothing
        )
    image = unit_image(image)
    fan = own.fan and _scaled(own.fan, affine)
    if not fan and own.look_deg is not None and look_deg is not None:
        image, turn = _looking(image, own.look_deg, look_deg)
        affine = turn @ affine
    look = None if fan else own.look_deg if look_deg is None else look_deg
    geometry = Geometry(resolution_m or own.resolution_m, look, fan)
    shown = replace(frame, image=image, geometry=geometry)
    return Resampled(shown, None if np.array_equal(affine, np.eye(3)) else affine[:2])


def moved(target: AnyTarget, affine: Array) -> AnyTarget:
    """A target or detection under a 2x3 map."""
    box = target.box.transformed(affine)
    outline = None if target.outline is None else transform(target.outline, affine)
    x, y, width, height = target.bbox
    span = transform([(x, y), (x + width, y), (x + width, y + height), (x, y + height)], affine)
    if outline is not None:
        span = outline
    elif np.abs(affine[0, :2]).min() > 1e-6:
        # Turning an upright box loosens it, but the object also lies within its oriented box.
        span = np.clip(span, box.corners.min(axis=0), box.corners.max(axis=0))
    return replace(target, box=box, bbox=upright_box(span), outline=outline)


def clipped(target: AnyTarget, size: Sequence[float]) -> AnyTarget | None:
    """The part of a target that lies in a picture of `size` = width, height, if any does."""
    x, y, width, height = target.bbox
    if x >= 0 and y >= 0 and x + width <= size[0] and y + height <= size[1]:
        return target
    left, top = max(x, 0), max(y, 0)
    wide, high = min(x + width, size[0]) - left, min(y + height, size[1]) - top
    if min(wide, high) <= 0:
        return None
    if not target.is_oriented:
        box = OrientedBox(left + wide / 2, top + high / 2, high, wide, 0)
        return replace(target, box=box, bbox=(left, top, wide, high), outline=None)
    whole = target.corners if target.outline is None else target.outline
    edges = np.add([(0, 0), (wide, 0), (wide, high), (0, high)], (left, top))
    hull = cv2.convexHull(whole.astype(np.float32))
    area, shown = cv2.intersectConvexConvex(hull, edges.astype(np.float32))
    if area <= 0:
        return None
    outline = shown.reshape(-1, 2).astype(float)
    box = OrientedBox.along(outline, target.box.angle_deg)
    return replace(target, box=box, bbox=upright_box(outline), outline=outline)


def _scaled(fan: Fan, affine: Array) -> Fan:
    x, y = transform((fan.apex_x, fan.apex_y), affine)
    scale = float(affine[1, 1])
    return Fan(float(x), float(y), fan.fov_deg, fan.far_px * scale, fan.near_px * scale)


def _looking(image: Array, own_deg: float, wanted_deg: float) -> tuple[Array, Array]:
    """The image with its shadows falling towards `wanted_deg`, and the 3x3 map that did it."""
    turn_deg = round(wanted_deg - own_deg) % 360
    affine = np.eye(3)
    if turn_deg == 0:
        return image, affine
    if turn_deg == 180:  # The other side of the track is a mirror image, not a turned one.
        affine[:2, :2] -= 2 * np.outer(direction(own_deg), direction(own_deg))
    else:
        affine[:2, :2] = np.column_stack([direction(turn_deg + 90), -direction(turn_deg)])
    height, width = image.shape
    if turn_deg == 180 and own_deg % 180 == 90:  # By far the commonest case, and quick.
        return cv2.flip(image, 1), np.array([[-1.0, 0, width], [0, 1, 0], [0, 0, 1]])
    span = upright_box(transform([(0, 0), (width, 0), (width, height), (0, height)], affine))
    affine[:2, 2] = np.negative(span[:2])
    # OpenCV puts its origin at the first pixel's centre, not at its corner.
    centred = affine[:2].copy()
    centred[:, 2] = transform((0.5, 0.5), affine) - 0.5
    return cv2.warpAffine(image, centred, (round(span[2]), round(span[3]))), affine
