"""From seeds to objects: outline each shadow and highlight, and join the parts of one thing."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.detect.anomaly_seeds import Seed

_DEPTH_PX = 32
"""How far before its shadow a small object may begin."""
_WORKING_PX = 160
_MOST_PARTS = 3000


@dataclass(eq=False)
class Region:
    """Convex outlines (n, 2) float32 of an object, and of it together with its shadow."""

    body: Array
    whole: Array
    evidence: float
    has_shadow: bool

    @cached_property
    def size(self) -> float:
        return float(max(cv2.minAreaRect(self.body)[1]))

    @cached_property
    def span(self) -> Array:
        """x0, y0, x1, y1 of `whole`."""
        return np.concatenate([self.whole.min(axis=0), self.whole.max(axis=0)])


def find_regions(image: Array, seeds: list[Seed]) -> list[Region]:
    """One region an object, from seeds in order of evidence."""
    parts: list[Region] = []
    # A seed adds nothing inside a part, unless it is so much coarser that it may see more.
    explained = np.zeros(image.shape, np.uint8)
    for seed in seeds:
        if explained[int(seed.y), int(seed.x)] >= seed.height or len(parts) == _MOST_PARTS:
            continue
        part, mask, (left, top), step = _outlined(image, seed)
        parts.append(part)
        mask = cv2.dilate(mask, np.ones((3, 5), np.uint8))
        mask = cv2.resize(mask, None, fx=step, fy=step, interpolation=cv2.INTER_NEAREST)
        window = explained[top : top + len(mask), left : left + mask.shape[1]]
        np.maximum(window, mask * int(min(2 * part.size + 4, 255)), out=window)
    return _joined(parts)


def _outlined(image: Array, seed: Seed) -> tuple[Region, Array, tuple[int, int], int]:
    """A seed's region, and the mask of its patch with that mask's corner and pixel size."""
    is_shadow = seed.level < seed.seabed
    halfway = (seed.level + seed.seabed) / 2
    reach = np.array([3 * seed.width + 2 * _DEPTH_PX, 3 * seed.height + 16])
    limit = np.array(image.shape[::-1])
    while True:
        low = np.maximum(np.array([seed.x, seed.y]).astype(int) - reach, 0)
        size = np.minimum(np.array([seed.x, seed.y]).astype(int) + reach, limit) - low
        step = max(1, min(int(math.sqrt(size.prod()) / _WORKING_PX), min(seed[3:5]) // 2))
        size = size // step
        window = image[low[1] : low[1] + size[1] * step, low[0] : low[0] + size[0] * step]
        window = cv2.resize(window, size.tolist(), interpolation=cv2.INTER_AREA)
        cv2.patchNaNs(window, seed.seabed)
        box = (seed.width // step) | 1, (seed.height // step) | 1
        mean = cv2.blur(window, box)
        patch = ((mean < halfway) if is_shadow else (mean > halfway)).astype(np.uint8)
        at = np.minimum(((seed.x, seed.y) - low) // step, size - 1).astype(int).tolist()
        patch[at[1], at[0]] = 1
        x, y, width, height = cv2.floodFill(patch, None, at, 2)[3]  # type: ignore[call-overload]
        cut = ((x < _DEPTH_PX // step, y == 0) & (low > 0)) | (
            (np.array([x + width, y + height]) == size) & (low + (size + 1) * step <= limit)
        )
        if not cut.any():
            break
        reach = reach * np.where(cut, 3, 1)
    patch = (patch == 2).view(np.uint8)
    if is_shadow:
        body, whole = _caster(window, patch, box[0], seed, step)
    else:
        body = whole = cv2.findNonZero(patch)[:, 0]
    body, whole = (_hull(points, low, step) for points in (body, whole))
    return Region(body, whole, seed.evidence, is_shadow), patch, (low[0], low[1]), step


def _caster(window: Array, patch: Array, box_px: int, seed: Seed, step: int) -> tuple[Array, Array]:
    """Pixels that outline what casts the shadow `patch`, and that with the shadow."""
    rows = np.flatnonzero(patch.any(axis=1))
    starts, ends = patch[rows].argmax(axis=1), patch.shape[1] - patch[rows, ::-1].argmax(axis=1)
    # A highlight eats into the box mean beside it, so the edge is sought pixel by pixel.
    fine = cv2.blur(window, (1, 3) if step == 1 else (1, 1))[rows] / seed.seabed
    index = np.arange(len(rows))[:, None]
    columns = np.clip(starts[:, None] + np.arange(box_px // 2, -box_px - 1, -1), 0, None)
    columns = np.minimum(columns, fine.shape[1] - 1)
    darkness = np.cumsum((1 + seed.level / seed.seabed) / 2 - fine[index, columns], axis=1)
    starts = columns[index[:, 0], darkness.argmax(axis=1)]
    # The object reaches as far back from that edge as the echo stays above the seabed's.
    depth = max(_DEPTH_PX // step, len(rows) // 3, 2)
    before = fine[index, np.maximum(starts[:, None] - np.arange(1, depth + 1), 0)]
    depth = 1 + int(np.cumsum(before.mean(axis=0) - 1.15).argmax())
    body = np.column_stack([np.r_[np.maximum(starts - depth, 0), starts - 1], np.r_[rows, rows]])
    return body, np.vstack([body, np.column_stack([ends - 1, rows])])


def _hull(pixels: Array, corner: Array, step: int) -> Array:
    """The convex outline of whole pixels of a window, in the image."""
    hull = cv2.convexHull(pixels.astype(np.int32))
    corners = (hull + np.array([[0, 0], [1, 0], [1, 1], [0, 1]])).reshape(-1, 2)
    return cv2.convexHull((corners * step + corner).astype(np.float32))[:, 0]


def _joined(parts: list[Region]) -> list[Region]:
    """Each part, largest first, takes in those that lie close to it for its size."""
    parts = sorted(parts, key=lambda part: -part.size)
    spans = np.array([part.span for part in parts])
    free = np.ones(len(parts), bool)
    regions = []
    for index, region in enumerate(parts):
        if not free[index]:
            continue
        free[index], grew = False, True
        while grew:
            grew, reach = False, max(_DEPTH_PX, 0.3 * region.size)
            apart = np.maximum(spans[:, :2] - region.span[2:], region.span[:2] - spans[:, 2:])
            for other in np.flatnonzero(free & (apart.max(axis=1, initial=0) < reach)):
                union = _union(region, parts[other])
                if union is not None:
                    region, free[other], grew = union, False, True
        regions.append(region)
    return regions


def _union(large: Region, small: Region) -> Region | None:
    """Both as one region, or None if they are two objects."""
    gap = min(_gap(small.body, large.whole), _gap(large.body, small.whole))
    (_, top, _, bottom), (_, other_top, _, other_bottom) = large.span, small.span
    shared = min(bottom, other_bottom) - max(top, other_top)
    in_line = shared > 0.6 * min(bottom - top, other_bottom - other_top)
    # An object that points at the sonar shows a bright end, a dull back, and then its shadow.
    front, back = sorted((large, small), key=lambda region: region.span[0])
    is_end = in_line and back.has_shadow and not front.has_shadow
    if gap > max(0.15 * large.size, _DEPTH_PX if is_end else 0.6 * small.size if in_line else 5):
        return None
    evidence, has_shadow = max(large.evidence, small.evidence), large.has_shadow or small.has_shadow
    body, whole = large.body, cv2.convexHull(np.vstack([large.whole, small.whole]))[:, 0]
    # Debris beside a wreck, and scraps of its shadow, do not make it larger.
    apart = _gap(small.body, large.body)
    behind = front is large and small.has_shadow and large.has_shadow
    if apart < 0.05 * large.size + 3 or (small.size > 0.15 * large.size and not behind):
        body = cv2.convexHull(np.vstack([body, small.body]))[:, 0]
    elif gap > 0:
        whole = large.whole
    return Region(body, whole, evidence, has_shadow)


def _gap(outline: Array, other: Array) -> float:
    """The distance from the nearest corner of `outline` to the convex area `other`."""
    return max(0.0, -max(cv2.pointPolygonTest(other, point, True) for point in outline.tolist()))
