"""From seeds to objects: outline each shadow and highlight, and join the parts of one thing."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.detect.anomaly_seeds import Seed

DEPTH_PX = 32
"""How far before its shadow a small object may begin."""
SHADOW, HIGHLIGHT = 1, 2
_WORKING_PX = 160
_MOST_PARTS = 3000


@dataclass(eq=False)
class Region:
    """Shadows and highlights that belong together, within a convex (n, 2) float32 outline.

    `breadth` is its extent across the look direction, which a shadow shares with its object.
    """

    outline: Array
    evidence: list[float]
    seabed: float
    has_shadow: bool

    @cached_property
    def span(self) -> Array:
        """x0, y0, x1, y1."""
        return np.concatenate([self.outline.min(axis=0), self.outline.max(axis=0)])

    @property
    def breadth(self) -> float:
        return float(self.span[3] - self.span[1])


def find_regions(image: Array, seeds: list[Seed]) -> tuple[list[Region], Array]:
    """One region an object, and a picture that marks their pixels as SHADOW or HIGHLIGHT."""
    parts: list[Region] = []
    marks, explained = np.zeros((2, *image.shape), np.uint8)
    for seed in seeds:
        # A seed adds nothing inside a part, unless it is so much coarser that it may see more.
        if explained[int(seed.y), int(seed.x)] >= seed.height or len(parts) == _MOST_PARTS:
            continue
        patch, left, top = _patch(image, seed)
        window = np.s_[top : top + len(patch), left : left + patch.shape[1]]
        is_shadow = seed.level < seed.seabed
        marks[window][patch > 0] = SHADOW if is_shadow else HIGHLIGHT
        outline = outline_of(cv2.findNonZero(patch)) + np.float32((left, top))
        parts.append(Region(outline, [seed.evidence], seed.seabed, is_shadow))
        height = min(2 * len(patch) + 6, 255)
        np.maximum(explained[window], cv2.dilate(patch, None) * height, out=explained[window])
    return _joined(parts), marks


def outline_of(pixels: Array) -> Array:
    """The convex outline of whole pixels, given by their columns and rows."""
    hull = cv2.convexHull(pixels.reshape(-1, 2).astype(np.int32)).reshape(-1, 1, 2)
    return _hull(hull + np.array([[0, 0], [1, 0], [1, 1], [0, 1]]))


def _hull(points: Array) -> Array:
    return cv2.convexHull(points.reshape(-1, 2).astype(np.float32)).reshape(-1, 2)


def _patch(image: Array, seed: Seed) -> tuple[Array, int, int]:
    """The mask of the shadow or highlight at a seed, and its left and top in the image."""
    sign = 1 if seed.level > seed.seabed else -1
    centre, limit = np.array([seed.x, seed.y], int), np.array(image.shape[::-1])
    reach = np.array([3 * seed.width + 16, 3 * seed.height + 16])
    while True:
        low = np.maximum(centre - reach, 0)
        size = np.minimum(centre + reach, limit) - low
        step = max(1, min(int(math.sqrt(size.prod()) / _WORKING_PX), min(seed[3:5]) // 3))
        size //= step
        window = image[low[1] : low[1] + size[1] * step, low[0] : low[0] + size[0] * step]
        # From here on, the part is what is larger than the seabed.
        window = sign * (
            cv2.resize(window, size.tolist(), interpolation=cv2.INTER_AREA) - seed.seabed
        )
        cv2.patchNaNs(window, 0)
        box = (seed.width // step) | 1, (seed.height // step) | 1
        # Long means bridge no ripple crest, so a shadow does not leak into the troughs.
        core = (cv2.blur(window, box) > 0.55 * abs(seed.level - seed.seabed)).view(np.uint8)
        at = np.minimum((centre - low) // step, size - 1).tolist()
        core[at[1], at[0]] = 1
        x, y, width, height = cv2.floodFill(core, None, at, 2)[3]  # type: ignore[call-overload]
        cut = (np.array([x, y]) == 0) & (low > 0)
        cut |= (np.array([x + width, y + height]) == size) & (low + (size + 1) * step <= limit)
        if not cut.any():
            break
        reach *= np.where(cut, 3, 1)
    # The box mean blurs and dilutes, so the edge is drawn anew, halfway to the part's own level.
    core, fine = (core == 2).view(np.uint8), cv2.blur(window, (3 if box[0] > 3 else 1, 3))
    level = np.sort(fine[core > 0])[int((0.95 if sign > 0 else 0.75) * np.count_nonzero(core))]
    near = cv2.dilate(core, np.ones((box[1] // 3 | 1, 2 * box[0] - 1), np.uint8))
    count, labels = cv2.connectedComponents(
        (fine >= min(level, 0.5 * level)) & near, connectivity=4
    )
    on_core = np.bincount(labels[core > 0], minlength=count)
    on_core[0] = 0
    patch = (on_core >= 0.2 * on_core.max())[labels].view(np.uint8)
    x, y, width, height = cv2.boundingRect(patch)
    patch = patch[y : y + height, x : x + width].repeat(step, 0).repeat(step, 1)
    return patch, int(low[0] + x * step), int(low[1] + y * step)


def _joined(parts: list[Region]) -> list[Region]:
    """Each part, broadest first, takes in those that lie close to it for its size."""
    parts = sorted(parts, key=lambda part: -part.breadth)
    spans = np.array([part.span for part in parts])
    free = np.ones(len(parts), bool)
    regions = []
    for index, region in enumerate(parts):
        if not free[index]:
            continue
        free[index], grew = False, True
        while grew:
            grew, reach = False, max(DEPTH_PX, 0.4 * region.breadth)
            apart = np.maximum(spans[:, :2] - region.span[2:], region.span[:2] - spans[:, 2:])
            for other in np.flatnonzero(free & (apart.max(axis=1) < reach)):
                union = _union(region, parts[other])
                if union is not None:
                    region, free[other], grew = union, False, True
        regions.append(region)
    return regions


def _union(large: Region, small: Region) -> Region | None:
    """Both as one region, or None if they are two objects."""
    gap = min(_gap(small.outline, large.outline), _gap(large.outline, small.outline))
    shared = min(large.span[3], small.span[3]) - max(large.span[1], small.span[1])
    is_peer = small.breadth > 0.3 * large.breadth
    reach = max(0.12 * large.breadth, 4)
    front, back = sorted((large, small), key=lambda region: region.span[0])
    if is_peer and shared > 0.6 * small.breadth:  # One behind the other, as a hull's two sides.
        reach = max(reach, 0.6 * small.breadth, 8)
    if is_peer and shared > -2 and back.has_shadow and not front.has_shadow:
        reach = max(reach, DEPTH_PX)  # A pipe end on: a bright end, a dull back, then a shadow.
    if gap > reach:
        return None
    # Debris beside a wreck is part of it, but does not make it larger.
    adds = is_peer or gap < 0.04 * large.breadth + 4
    outline = _hull(np.vstack([large.outline, small.outline])) if adds else large.outline
    evidence = large.evidence + small.evidence
    return Region(outline, evidence, large.seabed, large.has_shadow or small.has_shadow)


def _gap(outline: Array, other: Array) -> float:
    """The distance from the nearest corner of `outline` to the convex area `other`."""
    return max(0.0, -max(cv2.pointPolygonTest(other, point, True) for point in outline.tolist()))
