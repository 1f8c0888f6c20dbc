"""Training frames as the augmentation needs them: at working scale, with their shadows measured."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, angle_of, axes, direction, transform
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.targets import LabelledFrame, Target
from sonar_atr.detect.resample import moved
from sonar_atr.enhance.fan import with_fan
from sonar_atr.features.starter.pixels import levelled

MAX_BYTES = 256 << 20
_OVERSAMPLING = 1.4  # A frame is kept finer than its working scale, so that zooming in is sharp.
_SHADOW_BELOW = 0.85
# The lengths of target that one scale may have to serve, and that each of several serves.
_ONE_SCALE_PX, _BAND_PX = (10.1, 240), (12, 160)
_SMALL_PX = 24
_MOST_ZOOM = 2.0
_LARGE_FRAME_PX = 250_000


@dataclass(frozen=True)
class CastShadow:
    """How far a target's shadow reaches, and its brightness as a share of the seabed's."""

    length_px: float
    brightness: float


@dataclass(frozen=True, eq=False)
class TrainingFrame:
    """A levelled frame and its labels. `zoom` brings its pixels to the working scale.

    Every target has an outline. Where the frame does not say which way shadows fall, `geometry`
    holds the fan in its picture, or else the side on which its targets have shadows.
    """

    image: Array
    zoom: float
    geometry: Geometry
    targets: tuple[Target, ...]
    shadows: tuple[CastShadow, ...]
    ignored: tuple[OrientedBox, ...]
    rejected: tuple[OrientedBox, ...]
    is_complete: bool
    group: str | None

    def look_at(self, x: float, y: float) -> float:
        return self.geometry.look_at(x, y) or 0.0


Example = tuple[TrainingFrame, int]
"""A frame, and the index of one of its targets."""


def by_class(frames: Sequence[TrainingFrame]) -> list[list[Example]]:
    examples = defaultdict(list)
    for frame in frames:
        for index, target in enumerate(frame.targets):
            examples[target.label].append((frame, index))
    return list(examples.values())


def size_px(target: Target) -> float:
    return max(target.box.length, target.box.width, 1.0)


def working_scales(targets: Sequence[Target], frame_px: float = 0) -> list[float]:
    """The scale that makes a typical target 40 to 64 px long, or several if sizes vary widely.

    `frame_px` is the pixels of a usual frame. A large one is searched a little more coarsely.
    """
    lengths = defaultdict(list)
    for target in targets:
        lengths[target.label].append(size_px(target))
    spans = np.array([np.percentile(sizes, (10, 90)) for sizes in lengths.values()])
    median = float(np.exp(np.mean([np.log(np.median(sizes)) for sizes in lengths.values()])))
    large = float(np.percentile([size_px(target) for target in targets], 90))
    shortest, longest = float(spans.min()), float(spans.max())
    # The finer scale is taken where the picture stays small and large targets still fit a crop.
    typical_px = 40 if frame_px * (48 / median) ** 2 > _LARGE_FRAME_PX else 48
    coarser, finer = typical_px / median, min(64 / median, 0.6, 150 / large)
    # Enlarging adds time but no detail, so it is only for targets of a few cells.
    most_useful = float(np.clip(_SMALL_PX / median, 1, _MOST_ZOOM))
    scale = min(max(coarser, finer), most_useful)
    # A slightly finer scale costs less than a second one.
    nudged = float(np.clip(_ONE_SCALE_PX[0] / shortest, scale, 1.5 * scale))
    if shortest * nudged >= _ONE_SCALE_PX[0] - 0.1 and longest * nudged <= _ONE_SCALE_PX[1]:
        return [min(nudged, _MOST_ZOOM)]
    scales = [min(_SMALL_PX / shortest, _MOST_ZOOM)]
    while longest * scales[0] > _BAND_PX[1]:
        scales.insert(0, scales[0] / 4)
    return scales


def more_scales(scales: Sequence[float], targets: Sequence[Target]) -> list[float]:
    """A model's scales, with finer or coarser ones if a class of `targets` needs them."""
    scales = list(scales)
    for label in sorted({target.label for target in targets}):
        size = float(np.median([size_px(target) for target in targets if target.label == label]))
        while size * scales[0] > _ONE_SCALE_PX[1]:
            scales.insert(0, scales[0] / 4)
        while size * scales[-1] < _ONE_SCALE_PX[0] and scales[-1] < _MOST_ZOOM:
            scales.append(min(scales[-1] * 4, _MOST_ZOOM))
    return scales


def load_frames(
    frames: Sequence[LabelledFrame], scales: Sequence[float], rng: np.random.Generator
) -> tuple[list[TrainingFrame], bool]:
    """A random choice of frames that fits in MAX_BYTES, at each scale, and whether it is all.

    Classes, rejected boxes, empty and complete frames take turns, so no rare kind is left out.
    """
    kinds = defaultdict(list)
    for index in rng.permutation(len(frames)).tolist():
        frame = frames[index]
        for kind in [target.label for target in frame.targets] or [bool(frame.rejected)]:
            kinds[kind, frame.is_complete].append(index)
    order = dict.fromkeys(i for i in chain(*zip_longest(*kinds.values())) if i is not None)
    loaded: list[TrainingFrame] = []
    size = 0
    for count, index in enumerate(order):
        if size > MAX_BYTES and count >= len(kinds):
            return loaded, False
        loaded += _at_scales(frames[index], scales)
        size += sum(each.image.nbytes for each in loaded[-len(scales) :])
    return loaded, True


def warped(image: Array, affine: Array, size: Sequence[int], how: int = cv2.INTER_LINEAR) -> Array:
    """`image` under a 2x3 map between pixel-corner coordinates, as `size` = width, height."""
    centred = affine.copy()
    centred[:, 2] += (affine[:, 0] + affine[:, 1] - 1) / 2
    return cv2.warpAffine(image, centred, (int(size[0]), int(size[1])), flags=how)


def filled(outline: Array, size: Sequence[int]) -> Array:
    """1 inside a polygon and 0 outside, as float32 of `size` = width, height."""
    mask = np.zeros((size[1], size[0]), np.float32)
    return cv2.fillPoly(mask, [((outline - 0.5) * 16).astype(np.int32)], (1,), shift=4)


def swept(target: Target, reach: Array) -> Array:
    """The convex outline of a target with a shadow that reaches by x, y `reach`."""
    assert target.outline is not None
    points = np.concatenate([target.outline, target.outline + reach], dtype=np.float32)
    return cv2.convexHull(points).reshape(-1, 2)


def _at_scales(labelled: LabelledFrame, scales: Sequence[float]) -> list[TrainingFrame]:
    frame = labelled.load()
    geometry = with_fan(frame.image, frame.geometry)
    loaded = []
    for scale in scales:
        kept = min(scale * _OVERSAMPLING, 1.0)
        image = levelled(frame.image, kept)
        affine = np.diag(np.divide(image.shape, frame.image.shape)[::-1]) @ np.eye(2, 3)
        # A target belongs to each scale at which the network can take it in.
        least = _BAND_PX[0] / scale if scale < max(scales) else 0
        most = _BAND_PX[1] / scale if scale > min(scales) else math.inf
        targets = tuple(
            moved(_outlined(target), affine)
            for target in labelled.targets
            if least <= size_px(target) <= most
        )
        too_small = [target.box for target in labelled.targets if size_px(target) < least]
        if fan := geometry.fan:
            x, y = transform((fan.apex_x, fan.apex_y), affine)
            known = Geometry(fan=replace(fan, apex_x=x, apex_y=y))
        elif geometry.look_deg is None:
            known = Geometry(look_deg=_darkest_side(image, targets))
        else:
            known = geometry
        shadows = tuple(
            _shadow(image, target, known.look_at(target.box.x, target.box.y) or 0.0)
            for target in targets
        )
        ignored = tuple(box.transformed(affine) for box in (*labelled.ignored, *too_small))
        rejected = tuple(box.transformed(affine) for box in labelled.rejected)
        labels = targets, shadows, ignored, rejected, labelled.is_complete, labelled.group
        loaded.append(TrainingFrame(image, scale / kept, known, *labels))
    return loaded


def _outlined(target: Target) -> Target:
    """The target with an outline: its own, or what its two boxes tell of it."""
    if target.outline is not None and len(target.outline) >= 3:
        return target
    x, y, width, height = target.bbox
    if target.is_oriented:
        return replace(target, outline=np.clip(target.corners, (x, y), (x + width, y + height)))
    # An object seldom fills the corners of its upright box.
    octagon = np.array([(1, 0), (4, 0), (5, 1), (5, 4), (4, 5), (1, 5), (0, 4), (0, 1)]) / 5
    return replace(target, outline=octagon * (width, height) + (x, y))


def _darkest_side(image: Array, targets: Sequence[Target]) -> float | None:
    """The way in which the targets' shadows seem to fall, to the nearest eighth of a turn."""
    if not targets:
        return None
    total = np.zeros(2)
    for look_deg in range(0, 360, 45):
        for target in targets[:8]:
            shadow = _shadow(image, target, look_deg)
            total += direction(look_deg) * (shadow.length_px * (1 - shadow.brightness)) ** 2
    return round(angle_of(*total) / 45) * 45.0 % 360


def _shadow(image: Array, target: Target, look_deg: float) -> CastShadow:
    """Measure the shadow behind a target, in a patch turned so that it falls downwards."""
    assert target.outline is not None
    unit = size_px(target) / 24
    turn = axes(look_deg + 180).T / unit
    affine = np.column_stack([turn, (24, 24) - turn @ (target.box.x, target.box.y)])
    size, reach = (48, 96), 48
    patch = warped(image, affine, size).astype(np.float32)
    body = filled(transform(target.outline, affine), size) > 0
    columns = np.flatnonzero(body.any(axis=0))
    beside = np.delete(patch[: 2 * reach // 3 + 24], columns, axis=1)
    if not len(columns) or not beside.any():
        return CastShadow(0.0, 1.0)
    columns = columns[len(columns) // 5 : len(columns) - len(columns) // 5]
    far_edge = size[1] - body[::-1, columns].argmax(axis=0)
    behind = patch[np.minimum(far_edge + np.arange(reach)[:, None], size[1] - 1), columns]
    seabed = np.median(beside[beside > 0])
    profile = np.where(behind > 0, behind / seabed, _SHADOW_BELOW).mean(axis=1)
    darkness_so_far = np.cumsum([0, *(_SHADOW_BELOW - 0.01 - profile)])
    length = int(darkness_so_far.argmax())
    return CastShadow(length * unit, float(profile[:length].mean()) if length else 1.0)
