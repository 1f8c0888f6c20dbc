"""New training pictures from labelled ones, changed only as a sonar would change them.

A shadow falls away from the sonar whatever its object does. So a picture is mirrored about the
look direction, and turned only as far as the look direction varies in the training set. A new
heading comes from turning the object alone and casting its shadow anew.
"""

import math
from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import axes, direction, transform
from sonar_atr.detect.net.crops import Crop, Site, may_touch
from sonar_atr.detect.net.training_frames import (
    Example,
    TrainingFrame,
    by_class,
    size_px,
    warped,
)
from sonar_atr.detect.resample import moved
from sonar_atr.features.starter.pixels import LEVEL

# The share of crops that are cut around a target or a rejected box, or that get a decoy.
_ON_TARGET, _ON_REJECTED, _DECOYS = 0.45, 0.15, 0.15
# The share whose target may lie across the edge, or is restyled; and that get ripples, or blur.
_AT_EDGE, _RESTYLED, _RIPPLED, _COARSE = 0.25, 0.6, 0.15, 0.3
# The share of turned targets that are lit anew, or lose an end. Both hide what marks a bow.
_RELIT, _FADED, _RELIT_WITH_BOW = 0.9, 0.75, 0.15
# Deviations of the logarithm of each quantity.
_STRETCH, _CONTRAST, _GAIN, _GAMMA, _SPECKLE = 0.08, 0.12, 0.1, 0.15, 0.12
_JITTER_DEG = 8.0
_UNIT_SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


def crop_side(frames: Sequence[TrainingFrame]) -> int:
    """The side of crops in which most targets of every class fit with room to spare."""
    size = max(np.percentile(_sizes(examples), 75) for examples in by_class(frames))
    return int(np.clip(math.ceil(1.3 * size / 32) * 32, 128, 192))


class Augmenter:
    """Draws crops of `side` pixels at the working scale.

    `size_spread` is the deviation of log size within a class, `small_size_px` the usual size of
    the smallest class, `turned_share` the share of pasted targets that get a new heading, and
    `mirror_axis` the flip, of x (0) or y, that keeps shadows falling as they did.
    """

    def __init__(
        self, frames: Sequence[TrainingFrame], side: int, rng: np.random.Generator
    ) -> None:
        self.side, self._rng = side, rng
        classes = by_class(frames)
        self._examples = [example for examples in classes for example in examples]
        # Between drawing each class alike and each target alike.
        weights = [_novelty([frame for frame, _ in examples]) for examples in classes]
        self._shares = np.cumsum(np.concatenate([each / each.sum() ** 0.5 for each in weights]))
        self._complete = [frame for frame in frames if frame.is_complete]
        self._complete_shares = np.cumsum(_novelty(self._complete))
        self._rejected = [(frame, box) for frame in frames for box in frame.rejected]
        self._speckle = rng.standard_normal((3 * side, 3 * side), np.float32)
        sizes = [np.log(_sizes(examples)) for examples in classes]
        self.size_spread = float(np.concatenate([each - each.mean() for each in sizes]).std())
        self.small_size_px = float(np.exp(min(np.median(each) for each in sizes)))
        # Where a class keeps one size, that size is evidence, and much zooming would destroy it.
        self.zoom_spread = max(min(max(self.size_spread, 0.15), 0.22), self.size_spread / 2)
        looks = [direction(s.look_at(t.box.x, t.box.y)) for s in frames for t in s.targets]
        self.mirror_axis = int(np.argmin(abs(np.mean(looks, axis=0))))
        # A made-up view is worse than a real one, so targets turn less as the labels show more.
        seen = np.mean([_aspects_seen(examples) for examples in classes])
        self.turned_share = float(np.interp(seen, (0.3, 0.58), (1, 0.12)))

    def crop(self) -> Crop:
        """A piece of a frame, with more targets pasted in, as another sonar might show it."""
        rng = self._rng
        crop = self.cut()
        if rng.random() < 0.7 * self.turned_share and any(t.is_oriented for t in crop.targets):
            # A large target has no room to turn but where one already lies.
            spots = [np.array([t.box.x, t.box.y]) for t in crop.targets]
            crop.clear(self._noise(self.side))
            for spot in spots:
                self._paste(crop, spot.clip(0.1 * self.side, 0.9 * self.side), turned=True)
        if rng.random() < _DECOYS and self._complete:
            self._paste(crop, self._free_spot(crop), decoy=True)
        self._paste(crop, self._free_spot(crop), turned=rng.random() < self.turned_share)
        if rng.random() < _RESTYLED:
            crop.restyle(rng)
        crop.image = self.received(crop.image)
        return crop

    def cut(self, *, anywhere: bool = False) -> Crop:
        """A piece of a frame, mirrored, zoomed and turned: `anywhere`, or often about a label."""
        rng, side = self._rng, self.side
        draw, size_in_frame = rng.random() + anywhere, 0.0
        on_rejected = _ON_REJECTED if self._complete else 1 - _ON_TARGET
        if draw < _ON_TARGET or not (self._complete or self._rejected):
            frame, index = self._example()
            anchor = np.array([frame.targets[index].box.x, frame.targets[index].box.y])
            size_in_frame = size_px(frame.targets[index])
        elif draw < _ON_TARGET + on_rejected and self._rejected:
            frame, box = self._rejected[rng.integers(len(self._rejected))]
            anchor = np.array([box.x, box.y])
        else:
            frame, anchor = self._anywhere()
        other, _ = self._example()
        fan = other.geometry.fan
        look_deg = rng.uniform(-0.5, 0.5) * fan.fov_deg if fan else other.look_at(0, 0)
        upright = not all(target.is_oriented for target in frame.targets)
        linear = self._linear(frame, frame.look_at(*anchor), look_deg, upright)
        # A large target goes near the middle: seen only in parts, it would be found in parts.
        size_in_crop = size_in_frame * math.hypot(*linear[0])
        margin = min(max(size_in_crop / 2, 0.1 * side), 0.46 * side) * (rng.random() > _AT_EDGE)
        affine = np.column_stack([linear, rng.uniform(margin, side - margin, 2) - linear @ anchor])
        # Slide the frame over the crop, so that little of the crop is wasted on emptiness.
        span = transform(_UNIT_SQUARE * frame.image.shape[::-1], affine)
        early, late = -span.min(axis=0), side - span.max(axis=0)
        slack = rng.uniform(0, 0.15 * side)
        affine[:, 2] += np.clip(0, np.minimum(early, late) - slack, np.maximum(early, late) + slack)
        size = (side, side)
        ignored = [box.transformed(affine) for box in frame.ignored]
        return Crop(
            self._warped(frame.image, affine, size),
            [moved(t, affine) for t in frame.targets if may_touch(t.box.transformed(affine), size)],
            [box for box in ignored if may_touch(box, size)],
            frame,
            affine,
        )

    def _paste(self, crop: Crop, spot: Array, turned: bool = False, decoy: bool = False) -> None:
        """Put a target on `spot` if it fits. A decoy is seabed cut alike, so seams tell nothing."""
        rng = self._rng
        frame, index = self._example()
        source, shadow = frame.targets[index], frame.shadows[index]
        if not source.is_oriented:
            return  # An upright box would bring much of its own seabed along.
        anchor = np.array([source.box.x, source.box.y])
        look_deg = crop.look_at(spot)
        facing_deg = rng.uniform(0, 360) if turned else look_deg
        linear = self._linear(frame, frame.look_at(*anchor), facing_deg, upright=False)
        target = moved(source, np.column_stack([linear, spot - linear @ anchor]))
        taken = [*(other.box for other in crop.targets), *crop.ignored]
        if any(target.box.overlap(box) > 0.05 * min(box.area, target.box.area) for box in taken):
            return
        shadow_px = shadow.length_px * size_px(target) / size_px(source)
        shadow_px *= rng.uniform(0.1, 1.4) if turned else 1
        site = Site(crop, target, direction(look_deg) * shadow_px)
        if not site.is_on_echo():
            return
        if decoy:
            frame, anchor = self._anywhere()
        affine = np.column_stack([linear, spot - linear @ anchor])
        strays = [t.box for t in frame.targets if decoy or t is not source] + list(frame.ignored)
        for box in (stray.transformed(affine) for stray in strays):
            if site.covers(box):
                crop.ignored.append(box)
        if any(box.transformed(affine).overlap(site.box) > 0 for box in frame.ignored):
            crop.ignored.append(site.box)  # An ignored region may be far larger than the site.
        affine[:, 2] -= site.corner
        patch = self._warped(frame.image, affine, site.size)
        site.match(patch)
        if not decoy:
            patch *= 1 + cv2.blur(site.body, (3, 3)) * math.expm1(rng.normal(0, _CONTRAST))
        if turned:
            if rng.random() < (_RELIT_WITH_BOW if target.has_heading else _RELIT):
                site.relight(patch, look_deg, rng)
            if rng.random() < _FADED and not target.has_heading:
                site.fade(patch, rng)
        if turned or not frame.is_complete:  # Unjudged seabed must not come along.
            site.paste_and_cast_shadow(patch, shadow.brightness)
        else:
            site.paste_with_shadow(patch)
        if not decoy:
            crop.targets.append(target)

    def _linear(self, frame: TrainingFrame, from_deg: float, to_deg: float, upright: bool) -> Array:
        """A random 2x2 map to the working scale that takes one look direction to another."""
        rng = self._rng
        if upright:  # An upright box survives only quarter turns and slight ones.
            from_deg, to_deg = round(from_deg / 90) * 90, round(to_deg / 90) * 90
        zoom, stretch = rng.uniform(-(3**0.5), 3**0.5, 2) * (self.zoom_spread, _STRETCH)
        sides = frame.zoom * np.exp([zoom + stretch, zoom - stretch])
        sides[0] *= 1 if rng.random() < 0.5 else -1
        linear: Array = (
            axes(to_deg + rng.uniform(-_JITTER_DEG, _JITTER_DEG)) * sides @ axes(from_deg).T
        )
        return linear

    def _warped(self, image: Array, affine: Array, size: Sequence[int]) -> Array:
        # Interpolation smooths speckle, and a real frame may come unsmoothed.
        how = cv2.INTER_NEAREST if self._rng.random() < 0.4 else cv2.INTER_LINEAR
        return warped(image, affine, size, how).astype(np.float32)

    def received(self, image: Array) -> Array:
        """The picture with another gain, contrast and amount of speckle."""
        rng = self._rng
        gains = np.exp(rng.normal(rng.normal(0, _GAIN), _GAIN, (4, 4)), dtype=np.float32)
        gain = cv2.resize(gains, image.shape)
        if rng.random() < _RIPPLED:
            gain *= self._ripples()
        if rng.random() < 0.5:
            speckle = cv2.resize(self._noise(int(self.side / rng.uniform(1, 2.5))), image.shape)
            gain *= np.maximum(1 + speckle * rng.uniform(0, _SPECKLE), 0.1)
        gamma = math.exp(rng.normal(0, _GAMMA))
        if rng.random() < _COARSE:  # As when a picture was exported small.
            coarse = [int(self.side / rng.uniform(1.2, 2.2))] * 2
            how = cv2.INTER_AREA if rng.random() < 0.5 else cv2.INTER_LINEAR
            image = cv2.resize(cv2.resize(image, coarse, interpolation=how), image.shape)
        received: Array = np.minimum((image / LEVEL) ** gamma * gain * LEVEL, 255)
        return received

    def _ripples(self) -> Array:
        """The bands of light and shade that sand ripples of any size and heading would give."""
        rng, size = self._rng, (self.side, self.side)
        wavelength_px = math.exp(rng.uniform(math.log(4), math.log(20)))
        x, y = np.outer(direction(rng.uniform(0, 180)), np.arange(self.side)) / wavelength_px

        def smooth_noise(waves: float) -> Array:
            knots = int(self.side / waves / wavelength_px) + 2
            return cv2.resize(self._noise(knots), size, interpolation=cv2.INTER_CUBIC)

        bends, strength = smooth_noise(rng.uniform(1.5, 4)), smooth_noise(3)
        waves = np.sin(2 * math.pi * np.add.outer(y, x, dtype=np.float32) + 1.5 * bends)
        gain: Array = np.maximum(1 + rng.uniform(0.05, 0.3) * (1 + 0.4 * strength) * waves, 0.2)
        return gain

    def _noise(self, side: int) -> Array:
        x, y = self._rng.integers(2 * self.side, size=2)
        return self._speckle[y : y + side, x : x + side]

    def _example(self) -> Example:
        return self._examples[self._choice(self._shares)]

    def _choice(self, running_shares: Array) -> int:
        return int(np.searchsorted(running_shares, self._rng.random() * running_shares[-1]))

    def _anywhere(self) -> tuple[TrainingFrame, Array]:
        """A random complete frame, and a point of it that has an echo if one is soon found."""
        frame = self._complete[self._choice(self._complete_shares)]
        points = self._rng.integers(frame.image.shape[::-1], size=(4, 2))
        return frame, points[np.argmax(frame.image[points[:, 1], points[:, 0]] > 0)]

    def _free_spot(self, crop: Crop) -> Array:
        """Of a few random points that have an echo, the one furthest from any target."""
        points = self._rng.uniform(0.12, 0.88, (4, 2)) * self.side
        room = [
            min((math.hypot(x - t.box.x, y - t.box.y) for t in crop.targets), default=1)
            * bool(crop.image[int(y), int(x)])
            for x, y in points.tolist()
        ]
        spot: Array = points[np.argmax(room)]
        return spot


def _sizes(examples: Sequence[Example]) -> list[float]:
    return [size_px(frame.targets[index]) * frame.zoom for frame, index in examples]


def _novelty(frames: Sequence[TrainingFrame]) -> Array:
    """A weight for each frame. Sixty frames of one group teach little more than three others."""
    counts = Counter(frame.group for frame in frames)
    return np.array([1 if s.group is None else counts[s.group] ** -0.75 for s in frames])


def _aspects_seen(examples: Sequence[Example]) -> float:
    """The share of a class's aspects that lie within 10 degrees of a label or its mirror image."""
    aspects, has_heading = [], False
    for frame, index in examples:
        target = frame.targets[index]
        if not target.is_oriented:
            return 1.0  # An upright box cannot be turned, so there is no gap to fill.
        turn_deg = target.box.angle_deg - frame.look_at(target.box.x, target.box.y)
        period = 360 if target.has_heading else 180
        signed_deg = (turn_deg + period / 2) % period - period / 2
        aspects.append(abs(signed_deg))
        has_heading |= target.has_heading
    wanted = np.linspace(0, 180 if has_heading else 90, 30)
    to_nearest_deg = abs(np.subtract.outer(aspects, wanted)).min(axis=0)
    seen = float(np.mean(to_nearest_deg < 10))
    # Bow from stern must be told at every aspect, so a gap counts double.
    return 2 * seen - 1 if has_heading else seen
