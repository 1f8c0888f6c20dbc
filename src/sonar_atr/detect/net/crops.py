"""A training picture in the making, and the edits that put targets on it or take them off."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, angle_of, direction, transform
from sonar_atr.core.targets import Target
from sonar_atr.detect.net.training_frames import TrainingFrame, filled, swept, warped
from sonar_atr.features.starter.pixels import LEVEL

_MARGIN_PX = 8
_LEAST_ON_ECHO = 0.6


@dataclass(eq=False)
class Crop:
    """A levelled float32 square and its labels. `affine` made it from `frame`."""

    image: Array
    targets: list[Target]
    ignored: list[OrientedBox]
    frame: TrainingFrame
    affine: Array

    def look_at(self, point: Array) -> float:
        source = transform(point, cv2.invertAffineTransform(self.affine))
        return angle_of(*self.affine[:, :2] @ direction(self.frame.look_at(*source)))

    def rejected(self) -> list[OrientedBox]:
        """The frame's rejected boxes that may show in the crop."""
        boxes = (box.transformed(self.affine) for box in self.frame.rejected)
        return [box for box in boxes if may_touch(box, self.image.shape)]

    def restyle(self, rng: np.random.Generator) -> None:
        """Brighten each target's highlight and vary its shadow, as another sonar would."""
        for target in self.targets:
            x, y, width, height = target.bbox
            left, top = max(int(x) - 4, 0), max(int(y) - 4, 0)
            ground = self.image[
                top : max(int(y + height) + 4, 0), left : max(int(x + width) + 4, 0)
            ]
            if min(ground.shape) < 10:
                continue
            # Only what stands out of the speckle changes, so that the seabed gives no hint.
            level = float(np.median(ground)) + 1
            relief = cv2.GaussianBlur(ground, (0, 0), 1.2) / level - 1
            highlight, shadow = np.maximum(relief - 0.1, 0), np.minimum(relief + 0.1, 0)
            change = highlight * rng.uniform(-0.2, 2) + shadow * rng.uniform(-0.7, 0.3)
            inside = cv2.blur(np.ones_like(ground), (9, 9), borderType=cv2.BORDER_CONSTANT)
            np.maximum(ground + level * inside**2 * change * (ground > 0), 0, out=ground)

    def clear(self, noise: Array) -> None:
        """Paint seabed over the targets and their shadows, with standard `noise` as speckle."""
        hole = np.zeros_like(self.image)
        for target, shadow in zip(self.frame.targets, self.frame.shadows, strict=True):
            reach = direction(self.frame.look_at(target.box.x, target.box.y)) * shadow.length_px
            outline = transform(swept(target, reach), self.affine)
            cv2.fillConvexPoly(hole, outline.astype(np.int32), (1,))
        hole = cv2.blur(cv2.dilate(hole, np.ones((13, 13), np.uint8)), (7, 7))
        has_echo = self.image > 0
        seabed = (has_echo & (hole == 0)).astype(np.uint8)
        mean = cv2.mean(self.image, seabed)[0] or LEVEL
        around, share = (cv2.blur(seabed * x, (41, 41)) for x in (self.image, np.float32(1)))
        level = (around + 0.02 * mean) / (share + 0.02)
        grain = 1.3 * cv2.mean(abs(self.image - cv2.blur(self.image, (3, 3))), seabed)[0] / mean
        self.image += hole * has_echo * (level * np.maximum(1 + grain * noise, 0.1) - self.image)
        self.targets = []


class Site:
    """The part of a crop where `target` is to go, with a shadow that reaches by x, y `reach`.

    `ground` is a view of the crop; `body` and `shade` are masks of the target, and of the target
    with its shadow.
    """

    def __init__(self, crop: Crop, target: Target, reach: Array) -> None:
        self.crop, self.target = crop, target
        outline = swept(target, reach)
        self.corner = np.maximum(outline.min(axis=0) - _MARGIN_PX, 0).astype(int)
        right, bottom = (outline.max(axis=0) + _MARGIN_PX).astype(int)
        self.ground = crop.image[self.corner[1] : bottom, self.corner[0] : right]
        self.size = self.ground.shape[::-1]
        self.body = self._mask(target)
        self.shade = filled(outline - self.corner, self.size)

    @property
    def box(self) -> OrientedBox:
        """All of the crop that a paste may change."""
        (left, top), (width, height) = self.corner.tolist(), self.size
        return OrientedBox(left + width / 2, top + height / 2, height, width, 0)

    def is_on_echo(self) -> bool:
        return bool(self.body[self.ground > 0].sum() > _LEAST_ON_ECHO * self.body.sum())

    def covers(self, box: OrientedBox) -> bool:
        """Whether the centre of `box` lies where the target and its shadow will be."""
        x, y = int(box.x - self.corner[0]), int(box.y - self.corner[1])
        return 0 <= x < self.size[0] and 0 <= y < self.size[1] and bool(self.shade[y, x])

    def match(self, patch: Array) -> None:
        """Give `patch` the brightness of the seabed here."""
        around = ((self.shade == 0) & (self.ground > 0) & (patch > 0)).astype(np.uint8)
        gain = (cv2.mean(self.ground, around)[0] + 1) / (cv2.mean(patch, around)[0] + 1)
        patch *= min(max(gain, 0.6), 1.6)

    def paste_with_shadow(self, patch: Array) -> None:
        """Blend in the target and its own shadow, with some seabed around them."""
        mask = cv2.blur(cv2.dilate(self.shade, np.ones((7, 7), np.uint8)), (7, 7))
        self.ground += mask * self._free() * _whole(patch) * (patch - self.ground)

    def paste_and_cast_shadow(self, patch: Array, brightness: float) -> None:
        """Blend in the target alone, and darken the ground behind it."""
        free = self._free()
        mask = cv2.blur(cv2.dilate(self.body, np.ones((3, 3), np.uint8)), (3, 3))
        self.ground *= 1 - cv2.blur(self.shade * free, (3, 3)) * (1 - brightness)
        self.ground += mask * free * _whole(patch) * (patch - self.ground)

    def relight(self, patch: Array, look_deg: float, rng: np.random.Generator) -> None:
        """Draw over `patch` a plain solid of the target's outline, as lit from this side.

        It has a mottled deck of any brightness, and a bright edge towards the sonar.
        """
        step = np.column_stack([np.eye(2), direction(look_deg) * rng.uniform(1, 4)])
        near_edge = self.body * (1 - warped(self.body, step, self.size))
        blotches = (np.array(self.body.shape) / rng.uniform(1, 8)).astype(int) + 1
        mottle = cv2.resize(rng.standard_normal(blotches, np.float32), self.size)
        deck = rng.uniform(0.55, 1.4)
        top = deck * np.exp(mottle * rng.uniform(0, 0.35))
        lit = self.ground * (1 + self.body * (top - 1) + near_edge * rng.uniform(0, 1.9 - deck))
        patch += rng.uniform(0.5, 1) * (lit - patch)

    def fade(self, patch: Array, rng: np.random.Generator) -> None:
        """Hide one end of the target, as when it is buried or lies in its own shadow."""
        box = self.target.box
        way = direction(box.angle_deg + 180 * rng.integers(2)) / max(box.length, 1)
        x, y = (np.arange(self.size[i]) + self.corner[i] - (box.x, box.y)[i] for i in (0, 1))
        hidden = np.clip(5 * (np.add.outer(y * way[1], x * way[0]) - rng.uniform(0, 0.3)), 0, 1)
        patch += hidden * (self.ground * rng.uniform(0.65, 1) - patch)
        self.shade *= 1 - hidden * rng.random()

    def _free(self) -> Array:
        """Where there is an echo, and no labelled target that must stay in view."""
        free = (self.ground > 0).astype(np.float32)
        for other in self.crop.targets:
            free *= 1 - self._mask(other)
        return free

    def _mask(self, target: Target) -> Array:
        assert target.outline is not None
        return filled(target.outline - self.corner, self.size)


def may_touch(box: OrientedBox, size: Sequence[int]) -> bool:
    """Whether any of a box may lie in a picture of `size` = width, height."""
    reach = math.hypot(box.length, box.width) / 2
    return -reach < box.x < size[0] + reach and -reach < box.y < size[1] + reach


def _whole(patch: Array) -> Array:
    """1 where a patch has echoes, fading before the dark line that warping leaves at their edge."""
    echoes = cv2.blur((patch > 0).astype(np.float32), (3, 3))
    return cv2.erode(echoes, np.ones((3, 3), np.uint8))
