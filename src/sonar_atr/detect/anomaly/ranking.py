"""How likely a proposal is to be worth a look: the network's word, and what speaks for or against.

The weights were chosen on years and sets that the network had not seen.
"""

import math
from dataclasses import replace

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, axes, direction
from sonar_atr.core.frames import Frame
from sonar_atr.detect.anomaly.contrast import LEAST_EVIDENCE
from sonar_atr.detect.anomaly.wholes import WRECK_PX
from sonar_atr.detect.net.boxes import CENTRES, CLASSES, PRESENCE, SIZES, boxes_of
from sonar_atr.detect.net.calibration import logit, sigmoid
from sonar_atr.features.starter.weights import stored_starter

_BIAS, _PRESENCE, _CROWD, _ROCK, _REAL, _SIZE = 0.2, 1.25, 0.55, 0.35, 0.5, 1.6
_STARK, _STARK_WRECK = (5.5, 9.0), 0.65
_DULL_SMALL, _DULL_LARGE = 0.8, 3.0
_EVIDENCE, _CONTRAST = (LEAST_EVIDENCE, 7.0, 20.0), (0.0, 1.5, 2.0)
"""Deviations of the seabed, and the log-odds that each adds. More tells little more."""
_SHADOW_PX, _CROWD_PX = 16, 250
_APEX, _MOST_BLANK, _LEAST_GLINT = 0.12, 0.6, 1.25
_GRID = np.mgrid[-0.4:0.4:15j, -0.4:0.4:15j].reshape(2, -1).T
_WRECKS = ("boat", "ship", "ribs", "shell", "barge", "broken", "debris", "upturned", "aircraft")


def scores_of(votes: Array, seeds: Array, frame: Frame, least: float) -> Array:
    """0..1 for each vote. One that cannot reach `least` may be given less than its due."""
    chances = dict(zip(stored_starter().classes, votes[:, CLASSES].T, strict=True))
    odds = _BIAS + _PRESENCE * logit(votes[:, PRESENCE])
    # "real" is the class of the real objects that people thought worth a label.
    odds += _REAL * chances["real"] - _ROCK * (chances["rock"] + chances["junk"])
    if not frame.geometry.fan:  # There, the rivals are mostly walls and fish.
        odds -= _CROWD * _crowding(votes)
    large = np.maximum(votes[:, SIZES][:, 2:].mean(axis=1) - math.log(WRECK_PX), 0)
    # A wreck outranks a boulder, but a dull cylinder or cone of that size is a bank.
    odds += _SIZE * large * (sum(chances[kind] for kind in _WRECKS) - _STARK_WRECK)
    most = _CONTRAST[-1] + _SIZE * large * _STARK_WRECK
    for index in np.flatnonzero(sigmoid(odds + most) >= least):
        box = boxes_of(votes[index], False)[0]
        evidence = _evidence(box, seeds)
        odds[index] += np.interp(evidence, _EVIDENCE, _CONTRAST)
        odds[index] += _SIZE * large[index] * np.interp(evidence, _STARK, (0, _STARK_WRECK))
        if sigmoid(odds[index]) >= least:
            odds[index] -= _dullness(box, frame) if _is_on_seabed(box, frame) else np.inf
    return sigmoid(odds)


def _crowding(votes: Array) -> Array:
    """How much else there is around each vote. On rock, something always stands out."""
    centres, squares = votes[:, CENTRES][:, 2:], votes[:, PRESENCE] ** 2
    around = (squares[np.hypot(*(centres - centre).T) < _CROWD_PX] for centre in centres)
    return np.log1p([some.sum() - some.max() for some in around])


def _evidence(box: OrientedBox, seeds: Array) -> float:
    """That of the starkest highlight or shadow at a box, and of about its size."""
    evidence, x, y, breadth, _ = seeds.T
    is_near = np.hypot(x - box.x, y - box.y) < box.length / 2 + _SHADOW_PX
    is_like = (box.width / 6 < breadth) & (breadth < 2 * box.length + 10)
    return float(evidence[is_near & is_like].max(initial=0))


def _is_on_seabed(box: OrientedBox, frame: Frame) -> bool:
    """False for a box that lies mostly on a gap in the data, or in the glare at a fan's apex."""
    fan = frame.geometry.fan
    if fan and fan.range_bearing(box.x, box.y)[0] < _APEX * fan.far_px:
        return False
    return bool(np.mean(_pixels(box, frame) == 0) < _MOST_BLANK)


def _dullness(box: OrientedBox, frame: Frame) -> float:
    """The log-odds against a box that is no brighter than the seabed before it.

    What lies behind it may then be a hole or dull seabed, and no shadow.
    """
    look_deg = None if frame.geometry.fan else frame.geometry.look_deg
    if look_deg is None:
        return 0.0
    across = direction(box.angle_deg + 90)
    step = across * box.width * math.copysign(1.2, across @ direction(look_deg))
    # The nearer box may still lie on the object.
    boxes = (replace(box, x=box.x - n * step[0], y=box.y - n * step[1]) for n in range(3))
    own, *before = (np.percentile(_pixels(each, frame), 95) for each in boxes)
    if own > _LEAST_GLINT * min(before):
        return 0.0
    return _DULL_LARGE if box.length > WRECK_PX else _DULL_SMALL


def _pixels(box: OrientedBox, frame: Frame) -> Array:
    """A grid of samples within a box."""
    points = (_GRID * (box.width, box.length)) @ axes(box.angle_deg).T + (box.x, box.y)
    columns, rows = points.clip(0, np.subtract(frame.image.shape[::-1], 1)).astype(int).T
    return np.asarray(frame.image[rows, columns])
