"""One contact an object: a wreck stands for its parts, its other half and the debris by it."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, axes, upright_box
from sonar_atr.core.targets import Detection

WRECK_PX = 40
"""Only what is so long has sections and debris."""
_SHADOW_REACH_PX, _DARK, _UNBROKEN = 100, 0.55, 0.7
_INSIDE = 0.5
_MARGIN_PX, _DEBRIS_REACH = 8, 0.3
_WHOLE_ODDS = 0.8
"""A larger box replaces those within it if it has this share of the odds of the best of them."""
_LIKE_SIZE = 2.0
_MOST_WASTE = 1.5
"""Two sections are one wreck if one box holds both in this many times their own area."""


def wholes(found: Iterable[Detection], threshold: float) -> list[Detection]:
    """Those that reach `threshold`, best first."""
    kept = outermost(found)
    return _with_sections_joined([one for one in kept if one.score >= threshold])


def least_useful(threshold: float) -> float:
    """The score of the weakest box that may stand for one at `threshold`."""
    odds = _WHOLE_ODDS * _odds(threshold)
    return odds / (1 + odds)


def outermost(found: Iterable[Detection]) -> list[Detection]:
    """One of each nest of boxes, best first."""
    kept: list[Detection] = []
    for one in sorted(found, key=lambda one: -one.score):
        near = [other for other in kept if _are_near(one.box, other.box)]
        touched = [other for other in near if _are_nested(one.box, other.box)]
        if not touched:
            kept.append(one)
            continue
        best = touched[0]
        is_whole = all(one.box.area > _LIKE_SIZE * other.box.area for other in touched)
        if is_whole and _odds(one.score) > _WHOLE_ODDS * _odds(best.score):
            kept[kept.index(best)] = replace(one, score=best.score)
            kept = [other for other in kept if other not in touched]
    return kept


def is_part_of(part: Detection, whole: Detection, image: Array) -> bool:
    """Whether `part` lies on `whole`, or in unbroken shadow that starts from it."""
    a, b = part.box, whole.box
    apart = math.hypot(a.x - b.x, a.y - b.y)
    if apart > b.length + _SHADOW_REACH_PX or a.area > _LIKE_SIZE**2 * b.area:
        return False
    if a.area < b.area and _are_nested(a, b):
        return True
    way = np.linspace((b.x, b.y), (a.x, a.y), int(apart) + 2)
    is_beyond = (abs((way - (b.x, b.y)) @ axes(b.angle_deg)) > (b.width / 2, b.length / 2)).any(1)
    columns, rows = np.clip(way[is_beyond], 0, np.subtract(image.shape[::-1], 1)).astype(int).T
    reach = int(apart + b.length)
    left, top, step = max(int(b.x) - reach, 0), max(int(b.y) - reach, 0), reach // 10 + 1
    seabed = np.median(image[top : top + 2 * reach : step, left : left + 2 * reach : step])
    return bool(len(rows) and np.mean(image[rows, columns] < _DARK * seabed) > _UNBROKEN)


def _with_sections_joined(ranked: list[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for one in ranked:
        for index, other in enumerate(kept if one.box.length > WRECK_PX else ()):
            if other.box.length > WRECK_PX and _are_near(one.box, other.box):
                corners = np.vstack([one.corners, other.corners])
                both = OrientedBox.around(corners)
                if both.area < _MOST_WASTE * (one.box.area + other.box.area):
                    kept[index] = replace(other, box=both, bbox=upright_box(corners))
                    break
        else:
            kept.append(one)
    return kept


def _are_near(a: OrientedBox, b: OrientedBox) -> bool:
    return math.hypot(a.x - b.x, a.y - b.y) < 0.75 * (a.length + b.length) + _MARGIN_PX


def _are_nested(a: OrientedBox, b: OrientedBox) -> bool:
    part, whole = sorted((a, b), key=lambda box: box.area)
    margin = _MARGIN_PX + _DEBRIS_REACH * whole.length * (whole.length > WRECK_PX)
    around = replace(whole, length=whole.length + margin, width=whole.width + margin)
    return around.overlap(part) > _INSIDE * part.area


def _odds(score: float) -> float:
    return score / max(1 - score, 1e-12)
