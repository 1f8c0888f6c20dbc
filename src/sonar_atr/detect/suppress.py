"""Non-maximum suppression of oriented boxes."""

import math
from collections.abc import Iterable

import numpy as np

from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.targets import Detection


def suppress(
    detections: Iterable[Detection],
    iou: float = 0.3,
    *,
    inside: float = 1.0,
    grow: float = 0.0,
    per_class: bool = False,
    limit: int | None = None,
) -> list[Detection]:
    """The best detection of each object, best first, at most `limit` of them.

    A detection goes when a better one that stays overlaps it by more than `iou`, or when they
    share more than the fraction `inside` of the smaller box. With `per_class`, only detections
    of one label compete. Boxes are compared with a border of `grow` times the root of their area,
    since two boxes on one thin object may hardly overlap.
    """

    def hides(better: Detection, worse: Detection) -> bool:
        if per_class and better.label != worse.label:
            return False
        a, b = _grown(better.box, grow), _grown(worse.box, grow)
        smaller = min(a.area, b.area)
        shared = min(a.overlap(b), smaller)
        return shared > iou * (a.area + b.area - shared) or shared > inside * smaller

    ranked = sorted(detections, key=lambda found: -found.score)
    kept: list[Detection] = []
    xs, ys, radii = np.empty((3, len(ranked)))  # A circle around each box that is kept.
    for detection in ranked:
        if len(kept) == limit:
            break
        box, n = _grown(detection.box, grow), len(kept)
        xs[n], ys[n], radii[n] = box.x, box.y, math.hypot(box.length, box.width) / 2
        near = (xs[:n] - box.x) ** 2 + (ys[:n] - box.y) ** 2 <= (radii[:n] + radii[n]) ** 2
        if not any(hides(kept[i], detection) for i in near.nonzero()[0]):
            kept.append(detection)
    return kept


def _grown(box: OrientedBox, grow: float) -> OrientedBox:
    if not grow:
        return box
    extra = 2 * grow * box.area**0.5
    return OrientedBox(box.x, box.y, box.length + extra, box.width + extra, box.angle_deg)
