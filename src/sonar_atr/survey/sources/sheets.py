"""A sheet is the corrected picture that detectors see, with maps to and from its file's pixels."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array, unit_image
from sonar_atr.core.boxes import OrientedBox, angle_of, direction, upright_box
from sonar_atr.core.contacts import Corners, Height, Sighting
from sonar_atr.core.frames import Frame
from sonar_atr.core.targets import UNKNOWN, Target
from sonar_atr.formats.images import encode_image

CHIP_MARGIN = 1.5
"""A classifier's chip is this many times as wide as its object."""
CHIP_LEAD = 0.12
"""In side-scan, its centre lies this share of its side beyond the object, towards the shadow."""
_CHIP_PX = 192


class Sheet(ABC):
    """A picture with square pixels. Points are (n, 2) x, y."""

    file: str
    frame: Frame

    @abstractmethod
    def to_source(self, points: ArrayLike) -> Array:
        """Points of this sheet as source pixels."""

    @abstractmethod
    def from_source(self, points: ArrayLike) -> Array:
        """Source pixels as points of this sheet."""

    @abstractmethod
    def _measures(self, target: Target) -> tuple[dict[str, Any], Array]:
        """The fields of a target's sighting, and points that bound it with its shadow."""

    def shadow_height(self, start: ArrayLike, end: ArrayLike) -> Height | None:
        """The height of what casts a shadow between two points, if the altitude is known."""
        return None

    def picture(self) -> Array:
        """The sheet as uint8, for a person to look at."""
        return self._shown(self.frame.image)

    def chip(self, target: Target) -> Array:
        """The square that a classifier sees of a target, in a scan and in training alike."""
        x, y, width, height = target.bbox
        side = max(CHIP_MARGIN * max(width, height), 8)
        return self._square(x + width / 2, y + height / 2, side)[0]

    def sighting(self, target: Target, score: float) -> Sighting:
        """A target of this sheet, measured and placed, with its picture."""
        measures, extent = self._measures(target)
        left, top, width, height = upright_box(np.vstack([extent, target.corners]))
        # A mast's shadow may cross the whole swath. The object must still fill some of the chip.
        most = 6 * max(*target.bbox[2:], 8)
        x, y = np.clip(
            (left + width / 2, top + height / 2),
            np.subtract((target.box.x, target.box.y), most / 3),
            np.add((target.box.x, target.box.y), most / 3),
        )
        image, corner, scale = self._square(x, y, max(1.5 * min(max(width, height), most), 48))
        shown = self._shown(image)
        if len(shown) > _CHIP_PX:
            scale *= _CHIP_PX / len(shown)
            shown = cv2.resize(shown, (_CHIP_PX, _CHIP_PX), interpolation=cv2.INTER_AREA)
        resolution_m = self.frame.geometry.resolution_m
        x_px, y_px = self.to_source([(target.box.x, target.box.y)])[0].tolist()
        return Sighting(
            label=target.label,
            score=float(score),
            file=self.file,
            x_px=x_px,
            y_px=y_px,
            corners_px=_clockwise(self.to_source(target.corners)),
            has_heading=target.has_heading,
            chip=encode_image(shown, "jpeg", quality=80),
            chip_resolution_m=resolution_m and float(resolution_m / scale),
            chip_corners_px=_clockwise((target.corners - corner) * scale),
            **measures,
        )

    def target(self, source: Target) -> Target:
        """A target in source pixels, as it lies on this sheet."""
        x, y, width, height = source.bbox
        span = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        corners = self.from_source(source.corners)
        if source.outline is None:
            bbox = upright_box(np.clip(self.from_source(span), corners.min(0), corners.max(0)))
            return replace(source, box=box_of(corners), bbox=bbox)
        outline = self.from_source(source.outline)
        box = box_of(corners)
        if source.is_oriented:  # Where source pixels are not square, only the outline is true.
            box = OrientedBox.around(outline, corners[:2].mean(0) if source.has_heading else None)
        return replace(source, box=box, bbox=upright_box(outline), outline=outline)

    def drawn(
        self, corners_px: ArrayLike, label: str = UNKNOWN, has_heading: bool = False
    ) -> Target:
        """The target whose corners are these source pixels, the first two at its bow."""
        box = box_of(self.from_source(corners_px))
        if not has_heading and box.width > box.length:
            box = OrientedBox(box.x, box.y, box.width, box.length, (box.angle_deg + 90) % 180)
        return Target(label=label, box=box, bbox=upright_box(box.corners), has_heading=has_heading)

    def _square(self, x: float, y: float, side: float) -> tuple[Array, Array, float]:
        """A square about a point: its pixels, its corner, and its pixels to one of the sheet."""
        image = self.frame.image
        size = min(round(side), 2 * max(image.shape))
        corner = np.round(np.array([x, y]) - size / 2)
        left, top = corner.astype(int)
        columns, rows = (
            np.clip(np.arange(first, first + size), 0, limit - 1)
            for first, limit in ((left, image.shape[1]), (top, image.shape[0]))
        )
        return image[np.ix_(rows, columns)], corner, 1.0

    def _shown(self, image: Array) -> Array:
        """Part of this sheet as uint8. Deeper pixels seldom fill their range, so are stretched."""
        if image.dtype == np.uint8:
            return image
        whole = self.frame.image
        step = max(1, max(whole.shape) // 256)
        white = float(np.percentile(unit_image(whole[::step, ::step]), 99.8)) or 1.0
        scale = unit_image(image) / white
        return np.asarray(255.9 * scale.clip(0, 1), np.uint8)


def box_of(corners: Array) -> OrientedBox:
    """The rectangle nearest to four corners, of which the first two span the bow."""
    ahead = (corners[0] + corners[1] - corners[2] - corners[3]) / 2
    angle = angle_of(*ahead)
    across = (corners[1] + corners[2] - corners[0] - corners[3]) / 2
    x, y = corners.mean(axis=0).tolist()
    width = abs(float(across @ direction(angle + 90)))
    return OrientedBox(x, y, float(np.hypot(*ahead)), width, angle)


def ground_measures(corners_m: Array, target: Target) -> dict[str, Any]:
    """Length, width and heading, from a target's corners in metres east and north."""
    box = box_of(corners_m * (1, -1))
    return sizes_of(box, target, 1.0) | {"heading_deg": heading_of(box, target)}


def sizes_of(box: OrientedBox, target: Target, resolution_m: float | None) -> dict[str, Any]:
    """Length and width. Without a bow, the length is the longer side."""
    if not resolution_m:
        return {}
    length, width = box.length, box.width
    if not target.has_heading and width > length:
        length, width = width, length
    return {"length_m": length * resolution_m, "width_m": width * resolution_m}


def heading_of(box: OrientedBox, target: Target, turn_deg: float = 0.0) -> float | None:
    """The heading that goes with `sizes_of`, after a turn."""
    if not target.is_oriented:
        return None
    if target.has_heading:
        return (box.angle_deg + turn_deg) % 360
    return (box.angle_deg + turn_deg + 90 * (box.width > box.length)) % 180


def _clockwise(corners: Array) -> Corners:
    """A mirror turns the corners' order round, but the first two stay the bow."""
    (ax, ay), (bx, by) = corners[2] - corners[0], corners[3] - corners[1]
    ordered = corners if ax * by - ay * bx >= 0 else corners[[1, 0, 3, 2]]
    return tuple((round(x, 3), round(y, 3)) for x, y in ordered.tolist())
