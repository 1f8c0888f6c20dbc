"""New training pictures from labelled ones, changed only as a sonar would change them.

A shadow falls away from the sonar whatever its object does. So a picture is mirrored about the
look direction, and turned only as far as the look direction varies in the training set. A new
heading comes from turning the object alone and casting its shadow anew.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, angle_of, direction, transform
from sonar_atr.core.targets import Target
from sonar_atr.detect.scenes import Scene, axes, filled, warped
from sonar_atr.detect.view import moved
from sonar_atr.features.channels import LEVEL

CROP = 160
PASTES = 3
TURNED = 0.4
RELIT = 0.3
SPIN = 0.0
JITTER = 8.0
ZOOM = 0.15
STRETCH = 0.08
GAIN = 0.12
GAMMA = 0.2
SPECKLE = 0.12
CONTRAST = 0.12
DECOYS = 0.3
ON_TARGET = 0.6
ERASE = 0.0
_UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


@dataclass(eq=False)
class Crop:
    """A levelled float32 picture and its labels. `to_scene` maps it back to where it was cut."""

    image: Array
    targets: list[Target]
    ignored: list[OrientedBox]
    scene: Scene
    to_scene: Array

    def look_at(self, point: Array) -> float:
        look = direction(self.scene.look_at(*transform(point, self.to_scene)))
        return angle_of(*np.linalg.solve(self.to_scene[:, :2], look))


class Augmenter:
    """Draws crops. `size_spread` is the deviation of log size among the targets of a class."""

    def __init__(self, scenes: Sequence[Scene], size_spread: float, rng: np.random.Generator):
        self._scenes, self._rng = scenes, rng
        self._zoom_spread = max(ZOOM, size_spread / 2)
        by_class = defaultdict(list)
        for scene in scenes:
            for index, target in enumerate(scene.targets):
                by_class[target.label].append((scene, index))
        self._examples = [example for examples in by_class.values() for example in examples]
        # Between drawing each class alike and each target alike.
        self._shares = np.cumsum([len(each) ** -0.5 for each in by_class.values() for _ in each])
        self._rejected = [(scene, box) for scene in scenes for box in scene.rejected]
        self._noise = rng.standard_normal((3 * CROP, 3 * CROP), np.float32)

    def crop(self) -> Crop:
        """A piece of a scene, with more targets pasted in, as another sonar might show it."""
        crop = self._cut()
        if self._rng.random() < DECOYS:
            self._paste(crop, decoy=True)
        for _ in range(PASTES):
            self._paste(crop)
        crop.image = self._received(crop.image)
        return crop

    def _cut(self) -> Crop:
        rng = self._rng
        draw = rng.random()
        if draw < ON_TARGET:
            scene, index = self._example()
            anchor = np.array([scene.targets[index].box.x, scene.targets[index].box.y])
        elif draw < ON_TARGET + 0.15 and self._rejected:
            scene, box = self._rejected[rng.integers(len(self._rejected))]
            anchor = np.array([box.x, box.y])
        else:
            scene, anchor = self._anywhere()
        other, index = self._example()
        look_deg = other.look_at(other.targets[index].box.x, other.targets[index].box.y)
        if other.geometry.fan:
            look_deg = rng.uniform(-0.5, 0.5) * other.geometry.fan.fov_deg
        if rng.random() < SPIN:
            look_deg = rng.uniform(0, 360)
        upright = not all(target.is_oriented for target in scene.targets)
        linear = self._linear(scene, scene.look_at(*anchor), look_deg, upright)
        affine = np.column_stack([linear, rng.uniform(0.2, 0.8, 2) * CROP - linear @ anchor])
        # Slide the scene over the crop, so that little of it is wasted on emptiness.
        span = transform(_UNIT_SQUARE * scene.image.shape[::-1], affine)
        early, late = -span.min(axis=0), CROP - span.max(axis=0)
        slack = rng.uniform(0, 0.15 * CROP)
        affine[:, 2] += np.clip(0, np.minimum(early, late) - slack, np.maximum(early, late) + slack)
        image = self._warped(scene.image, affine, (CROP, CROP))
        ignored = [box.transformed(affine) for box in scene.ignored]
        targets = [
            moved(target, affine) for target in scene.targets if _near(target, affine, (CROP, CROP))
        ]
        return Crop(image, targets, ignored, scene, cv2.invertAffineTransform(affine))

    def _paste(self, crop: Crop, decoy: bool = False) -> None:
        """Put a target on a free spot. A decoy is seabed cut alike, so that seams say nothing."""
        rng = self._rng
        scene, index = self._example()
        source, shadow = scene.targets[index], scene.shadows[index]
        anchor = np.array([source.box.x, source.box.y])
        spot = _free_spot(crop, source.box.width * scene.zoom / 2, rng)
        if spot is None:
            return
        look_deg = crop.look_at(spot)
        turned = source.is_oriented and rng.random() < TURNED
        facing_deg = rng.uniform(0, 360) if turned else look_deg
        linear = self._linear(scene, scene.look_at(*anchor), facing_deg, not source.is_oriented)
        affine = np.column_stack([linear, spot - linear @ anchor])
        target = moved(source, affine)
        others = [*(other.box for other in crop.targets), *crop.ignored]
        if any(target.box.overlap(box) > 0.05 * min(box.area, target.box.area) for box in others):
            return
        assert target.outline is not None
        zoom = math.sqrt(abs(np.linalg.det(linear)))
        reach = direction(look_deg) * shadow.length_px * zoom
        if turned:
            reach *= rng.uniform(0.5, 1.4)
        swept = np.concatenate([target.outline, target.outline + reach])
        low = np.maximum(swept.min(axis=0) - 8, 0).astype(int)
        high = np.minimum(swept.max(axis=0) + 8, CROP).astype(int)
        size = (high - low).tolist()
        ground = crop.image[low[1] : high[1], low[0] : high[0]]
        body = filled(target.outline - low, size)
        has_echo = np.float32(ground > 0)
        if (body * has_echo).sum() <= 0.8 * body.sum():
            return
        if decoy:
            scene, anchor = self._anywhere()
            affine = np.column_stack([linear, spot - linear @ anchor])
        affine[:, 2] -= low
        patch = self._warped(scene.image, affine, size)
        shade = filled(cv2.convexHull(np.float32(swept - low))[:, 0], size)
        around = np.uint8((shade == 0) & (ground > 0) & (patch > 0))
        gain = (cv2.mean(ground, around)[0] + 1) / (cv2.mean(patch, around)[0] + 1)
        patch *= min(max(gain, 0.6), 1.6)
        if turned:
            mask = cv2.blur(cv2.dilate(body, None), (3, 3))
        else:
            mask = cv2.blur(cv2.dilate(shade, None, iterations=3), (7, 7))
        for other in crop.targets:  # Nothing may hide a target that is still labelled.
            assert other.outline is not None
            clear = 1 - filled(other.outline - low, size)
            mask *= clear
            shade *= clear
        mask *= has_echo * cv2.erode(cv2.blur(np.float32(patch > 0), (3, 3)), None)
        for other in scene.targets:
            if other is not source or decoy:
                box = other.box.transformed(affine)
                if decoy and _near(other, affine, size):
                    return
                if 0 <= box.x < size[0] and 0 <= box.y < size[1] and mask[int(box.y), int(box.x)]:
                    crop.ignored.append(box.transformed(np.column_stack([np.eye(2), low])))
        if not decoy:
            patch *= 1 + cv2.blur(body, (3, 3)) * math.expm1(rng.normal(0, CONTRAST))
            if turned:
                if rng.random() < RELIT:
                    patch += rng.uniform(0.5, 1) * (self._lit(ground, body, look_deg) - patch)
                ground *= 1 - cv2.blur(shade, (3, 3)) * (1 - shadow.brightness)
            crop.targets.append(target)
        ground += mask * (patch - ground)

    def _lit(self, ground: Array, body: Array, look_deg: float) -> Array:
        """A plain solid of this outline: a deck of any brightness, and a bright near side."""
        rng = self._rng
        step = np.column_stack([np.eye(2), direction(look_deg) * rng.uniform(1, 4)])
        near_side = body * (1 - warped(body, step, body.shape[::-1]))
        deck = rng.uniform(0.55, 1.4)
        lit: Array = ground * (1 + body * (deck - 1) + near_side * rng.uniform(0, 1.9 - deck))
        return lit

    def _linear(self, scene: Scene, from_deg: float, to_deg: float, upright: bool) -> Array:
        """A random 2x2 map to the working scale that takes one look direction to another."""
        rng = self._rng
        if upright:  # An upright box survives only quarter turns and slight ones.
            from_deg, to_deg = round(from_deg / 90) * 90, round(to_deg / 90) * 90
        zoom, stretch = rng.uniform(-1.73, 1.73, 2) * (self._zoom_spread, STRETCH)
        sides = scene.zoom * np.exp([zoom + stretch, zoom - stretch])
        sides[0] *= 1 if rng.random() < 0.5 else -1
        linear: Array = axes(to_deg + rng.uniform(-JITTER, JITTER)) * sides @ axes(from_deg).T
        return linear

    def _warped(self, image: Array, affine: Array, size: Sequence[int]) -> Array:
        # Interpolation smooths speckle, and a real frame comes unsmoothed.
        how = cv2.INTER_NEAREST if self._rng.random() < 0.4 else cv2.INTER_LINEAR
        return warped(image, affine, size, how).astype(np.float32)

    def _received(self, image: Array) -> Array:
        """The picture with another gain, contrast and amount of speckle."""
        rng = self._rng
        gains = np.float32(rng.normal(0, GAIN, (4, 4)) + rng.normal(0, GAIN))
        gain = cv2.resize(np.exp(gains), (CROP, CROP))
        if rng.random() < 0.5:
            x, y = rng.integers(2 * CROP, size=2)
            side = int(CROP / rng.uniform(1, 2.5))
            speckle = cv2.resize(self._noise[y : y + side, x : x + side], (CROP, CROP))
            gain *= np.maximum(1 + speckle * rng.uniform(0, SPECKLE), 0.1)
        if rng.random() < ERASE:
            x, y = rng.integers(CROP - 8, size=2)
            w, h = rng.integers(8, 40, size=2)
            part = image[y : y + h, x : x + w]
            part[:] = (part > 0) * part.mean()
        gamma = math.exp(rng.normal(0, GAMMA))
        received: Array = np.minimum((image / LEVEL) ** gamma * gain * LEVEL, 255)
        return received

    def _example(self) -> tuple[Scene, int]:
        return self._examples[np.searchsorted(self._shares, self._rng.random() * self._shares[-1])]

    def _anywhere(self) -> tuple[Scene, Array]:
        """A random scene, and a point of it that has an echo if one is soon found."""
        scene = self._scenes[self._rng.integers(len(self._scenes))]
        points = self._rng.integers(scene.image.shape[::-1], size=(4, 2))
        return scene, points[np.argmax(scene.image[points[:, 1], points[:, 0]] > 0)]


def _near(target: Target, affine: Array, size: Sequence[int]) -> bool:
    """Whether any of a target may fall in a picture of `size` under the map."""
    box = target.box.transformed(affine)
    reach = math.hypot(box.length, box.width) / 2
    return -reach < box.x < size[0] + reach and -reach < box.y < size[1] + reach


def _free_spot(crop: Crop, radius: float, rng: np.random.Generator) -> Array | None:
    for x, y in rng.uniform(0.1 * CROP, 0.9 * CROP, (8, 2)).tolist():
        if crop.image[int(y), int(x)] > 0 and all(
            math.hypot(x - t.box.x, y - t.box.y) > radius + (t.box.length + t.box.width) / 4
            for t in crop.targets
        ):
            return np.array([x, y])
    return None
