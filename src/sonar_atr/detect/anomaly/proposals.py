"""Where the starter network sees objects, at every size and whichever way shadows fall."""

import math
from functools import cache

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.threads import map_threads
from sonar_atr.detect.net.boxes import PRESENCE, SIZES, agreed, mirror, transpose
from sonar_atr.detect.net.search import votes_on
from sonar_atr.detect.net.start import starter
from sonar_atr.features.starter.pixels import levelled

ZOOM = 0.6
"""From one level of the pyramid to the next. An object shows well on two or three."""
_LEAST_SIZE_PX, _LEAST_SIDE_PX = 70, 20
_OVERLAP_ROWS = 64  # Enough for the sizes that a level is trusted with.
_AGREEING_IOU = 0.4
_TRUSTED_PX = (10, 26, 70, 120)

_network = cache(starter)


def proposals(image: Array, geometry: Geometry, least_presence: float) -> list[Array]:
    """The mean vote on each object of a float32 image, whose shadows fall to the right if known.

    Each level is looked at once, and every other one in a mirror. An object's presence is the mean
    of its best views, so one that only the finest level can make out counts for less.
    """
    count = 2 + max(_levels_above(math.sqrt(image.size) / _LEAST_SIZE_PX) - 1, 0)
    count = min(count, 2 + _levels_above(min(image.shape) / _LEAST_SIDE_PX))
    levels = [image]
    for _ in range(count - 1):
        size = [max(round(side * ZOOM), 1) for side in levels[-1].shape[::-1]]
        levels.append(cv2.resize(levels[-1], size, interpolation=cv2.INTER_AREA))
    looks_deg = (90,) if geometry.knows_look else (90, 270, 180, 0)
    along = 0 if geometry.fan else 1

    def votes(view: tuple[Array, int, int]) -> Array:
        working, level, look_deg = view
        is_across, is_back = look_deg % 180 == 0, look_deg in (270, 0)
        working = cv2.transpose(working) if is_across else working
        shape = image.shape[::-1] if is_across else image.shape
        working = cv2.flip(working, 1) if is_back else working
        axis = along if level % 2 else None
        found = votes_on(_network(), None, working, axis, shape, _OVERLAP_ROWS)
        if is_back:
            mirror(found, 0, shape[1])
        if is_across:
            transpose(found)
        return found

    pyramid = enumerate(map(levelled, levels))
    views = [(working, level, look_deg) for level, working in pyramid for look_deg in looks_deg]
    found = map_threads(votes, views)
    trust = [_trust(some, level, count) for some, (_, level, _) in zip(found, views, strict=True)]
    counted = 2 if geometry.knows_look else 3
    means = agreed(found, least_presence, _AGREEING_IOU, counted, np.concatenate(trust))
    return [mean for mean in means if mean[PRESENCE] >= least_presence]


def _trust(votes: Array, level: int, count: int) -> Array:
    """Too small on its level, an object is a blur with its shadow. Too large, it shows in parts."""
    length_px = np.exp(votes[:, SIZES][:, 2:].max(axis=1)) * ZOOM**level
    lowest, highest = 1 if level == 0 else 0.1, 1 if level == count - 1 else 0.6
    return np.asarray(np.interp(length_px, _TRUSTED_PX, (lowest, 1, 1, highest)))


def _levels_above(ratio: float) -> int:
    return max(int(math.log(ratio) / -math.log(ZOOM)), 0)
