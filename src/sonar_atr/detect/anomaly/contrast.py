"""The contrast test on a frame: what stands out of the seabed, and the outline of a large thing."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, UprightBox, transform
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Geometry
from sonar_atr.detect.anomaly.body import body_of, box_around
from sonar_atr.detect.anomaly.regions import find_parts, joined
from sonar_atr.detect.anomaly.seeds import find_seeds
from sonar_atr.detect.resample import resampled

LEAST_EVIDENCE = 4.0
_SHRINK = 0.6
_OUTLINED_PX, _OUTLINED_EVIDENCE = 220, 6.0
_BARE_EVIDENCE, _BLACK, _SOLID = 12.0, 1 / 3, 0.75
_BARE_PX, _EDGE_PX = 30, 8
_AROUND, _LEAST_AROUND_PX = 1.0, 64
"""An outline is sought this many lengths beyond a box, which may be on only a part."""


def seeds_of(frame: Frame) -> Array:
    """(n, 5): the evidence, x, y, breadth and share of the seabed's echo of what stands out."""
    image, back = _aligned(frame.image, _SHRINK, 90)
    seeds = find_seeds(image, LEAST_EVIDENCE, _glare_weight(frame.geometry))
    table = np.array(seeds).reshape(-1, 7)
    places, breadths = transform(table[:, 1:3], back), table[:, 4] / _SHRINK
    return np.column_stack([table[:, 0], places, breadths, table[:, 5] / table[:, 6]])


def bare_shadows(frame: Frame, seeds: Array) -> Iterator[tuple[float, OrientedBox, UprightBox]]:
    """The evidence and near edge of each broad black shadow that has seabed all round it.

    Something tall casts it, even if that is itself no brighter than the seabed.
    """
    evidence, _, _, breadth, share = seeds.T
    stark = seeds[(evidence > _BARE_EVIDENCE) & (breadth > _BARE_PX / 2) & (share < _BLACK)]
    if not len(stark):
        return
    smooth = cv2.blur(frame.image, (5, 5))
    seabed = np.median(smooth[::8, ::8])
    is_dark = (smooth < seabed / 2).view(np.uint8)
    for evidence, *place in stark[:, :3].tolist():  # The starkest come first.
        column, row = map(int, place)
        if not is_dark[row, column]:
            continue
        area, _, _, (x, y, width, height) = cv2.floodFill(is_dark, None, (column, row), (0,))
        around = frame.image[max(y - 4, 0) : y + height + 4, max(x - 4, 0) : x + width + 4]
        is_enclosed = around.shape == (height + 8, width + 8) and np.mean(around == 0) < 0.1
        if is_enclosed and min(width, height) > _BARE_PX and area > _SOLID * width * height:
            edge = x - _EDGE_PX, y, _EDGE_PX, height
            box = OrientedBox(x - _EDGE_PX / 2, y + height / 2, height, _EDGE_PX, 0)
            yield evidence, box, edge


def outlines_about(frame: Frame, box: OrientedBox) -> Iterator[tuple[OrientedBox, UprightBox]]:
    """The boxes of the bodies that highlights and shadows outline in and around `box`.

    Where the frame does not say which way shadows fall, four ways are tried.
    """
    reach = max(_AROUND * box.length, _LEAST_AROUND_PX)
    left, top = np.maximum(box.corners.min(axis=0) - reach, 0).astype(int)
    right, bottom = (box.corners.max(axis=0) + reach).astype(int)
    window, look_deg = frame.image[top:bottom, left:right], frame.geometry.look_at(box.x, box.y)
    for way_deg in (90, 270, 0, 180) if look_deg is None else (look_deg,):
        image, back = _aligned(window, min(_OUTLINED_PX / box.length, 1), way_deg)
        back[:, 2] += (left, top)
        seeds = find_seeds(image, _OUTLINED_EVIDENCE, _glare_weight(frame.geometry))
        parts, marks = find_parts(image, seeds)
        for region in joined(parts):
            if OrientedBox.around(transform(region.outline, back)).overlap(box) > box.area / 10:
                yield box_around(transform(body_of(region, image, marks), back))


def _glare_weight(geometry: Geometry) -> float:
    """At the low grazing angles of a side-scan, whatever stands proud casts a shadow."""
    return 0.55 if geometry.knows_look and not geometry.fan else 0.9


def _aligned(image: Array, zoom: float, look_deg: float) -> tuple[Array, Array]:
    """The image with its usual echo at 1, NaN where it has a blank border, and its shadows to the
    right; and the 2x3 map back from that.
    """
    shown = resampled(Frame(image, Geometry(look_deg=look_deg)), None, 90, zoom)
    image = shown.frame.image
    sample = image[::5, ::5]
    usual = float(np.median(sample[sample > 0])) if (sample > 0).any() else 1.0
    is_black = image <= 0.02 * usual  # JPEG leaves black a little uneven.
    blank = cv2.copyMakeBorder(is_black.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1)
    cv2.floodFill(blank, None, (0, 0), 2)
    # The offset bounds the log of a shadow, whose depth is only the receiver's noise.
    image = np.clip(image / np.float32(usual), 0, 30) + np.float32(0.05)
    image[blank[1:-1, 1:-1] == 2] = math.nan
    return image, np.eye(2, 3) if shown.affine is None else cv2.invertAffineTransform(shown.affine)
