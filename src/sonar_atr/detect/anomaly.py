"""Finding what stands out from the seabed, with no model and no training."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np

from sonar_atr.core.arrays import Array, unit_image
from sonar_atr.core.boxes import OrientedBox, transform
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.core.smoothing import smoothed
from sonar_atr.core.targets import UNKNOWN, Detection
from sonar_atr.detect.anomaly_body import body_of, box_around
from sonar_atr.detect.anomaly_regions import find_regions
from sonar_atr.detect.anomaly_seeds import find_seeds
from sonar_atr.detect.anomaly_texture import busy_patches
from sonar_atr.detect.suppress import suppress
from sonar_atr.detect.view import view_of

THRESHOLD = 0.5
_EVEN_EVIDENCE = 6.0
"""The evidence that scores 0.5, in deviations of the seabed."""
_LEAST_EVIDENCE = 4.0
_PIXEL_M = 0.1
_SMALL_PX = 12
_LEAST_SIDE_PX = 500
_OVERVIEW_PX = 256
_LEAST_PATCH_PX = 800
_APEX = 0.08
"""Within this share of its range, a fan holds too few pixels to judge."""
_BLUR_PX = 24
_BUSY_WEIGHT = 3.0
_MOST_PIXELS = 24_000_000

PointMap = Callable[[Array], Array]


@dataclass(frozen=True, eq=False, kw_only=True)
class Anomaly(Detection):
    """A find. `extent` outlines it together with its shadow."""

    extent: Array


def find_anomalies(frame: Frame, threshold: float = THRESHOLD) -> list[Anomaly]:
    """Highlights and shadows that the seabed around them does not explain, best first.

    Where the frame does not say which way shadows fall, four ways are tried.
    """
    geometry = frame.geometry
    image, scale = _reduced(_echoes(frame.image), geometry.resolution_m)
    views = list(_views(image, scale, geometry))
    least = max(_EVEN_EVIDENCE * min(threshold / max(1 - threshold, 1e-9), 1), _LEAST_EVIDENCE)
    is_side_scan = geometry.look_deg is not None and geometry.fan is None
    found = []
    for view, back in views:
        # At the low grazing angles of a side-scan, whatever stands proud casts a shadow.
        seeds = find_seeds(view, least, glare_weight=0.55 if is_side_scan else 0.9)
        regions, marks = find_regions(view, seeds)
        for region in regions:
            evidence = (max(region.evidence) + math.hypot(*region.evidence)) / 2
            body, is_edge = body_of(region, view, marks)
            score = _score(evidence / (1 + is_edge), body, len(body), view)
            found.append(_anomaly(score, back(body) / scale, back(region.outline) / scale))

    view, back = views[0]
    step = max(view.shape) / _OVERVIEW_PX
    if geometry.resolution_m:
        step = min(step, 2 * _PIXEL_M * scale[0] / geometry.resolution_m)
    step = max(step, 1)
    patches = []
    edge = 2.4 if is_side_scan else 1.5  # A field of ripples is twice as busy as sand.
    for contrast, pixels in busy_patches(view, step, edge, by_range=len(views) == 1):
        score = _score(_BUSY_WEIGHT * (contrast - edge + 1.3), pixels, len(pixels) * step**2, view)
        if len(pixels) > _LEAST_PATCH_PX or not is_side_scan:
            patches.append(_anomaly(score, back(pixels) / scale, back(pixels) / scale))
    # If the look direction is known, a shadow outlines even a large object better than its patch.
    blur_px = math.inf if len(views) == 1 else _BLUR_PX * step / scale[0]
    return [one for one in _combined(found, patches, blur_px) if one.score >= threshold]


def _anomaly(score: float, body: Array, outline: Array) -> Anomaly:
    box, bbox = box_around(body)
    extent = _hull(np.vstack([outline, box.corners]))
    return Anomaly(label=UNKNOWN, score=score, box=box, bbox=bbox, extent=extent)


def _score(evidence: float, body: Array, area_px: float, view: Array) -> float:
    """0..1. Size counts as well as evidence: a wreck must outrank a crisp boulder."""
    evidence *= max(math.sqrt(area_px) / _SMALL_PX, 1) ** 0.3
    # What runs off the picture is often a water column, a wall, a caption or the beam's own edge.
    outermost = body[[*body.argmin(axis=0), *body.argmax(axis=0)]]
    for x, y in (outermost + np.array([(-3, 0), (0, -3), (3, 0), (0, 3)])).astype(int).tolist():
        if not (0 <= y < len(view) and 0 <= x < view.shape[1] and view[y, x] > 0):
            evidence *= 0.75
    return evidence / (evidence + _EVEN_EVIDENCE)


def _combined(found: list[Anomaly], patches: list[Anomaly], blur_px: float) -> list[Anomaly]:
    """One find an object, best first.

    A busy patch stands for the finds within it, unless it is shorter than `blur_px` and one of
    them outlines it.
    """
    wholes: dict[Detection, Anomaly] = {
        replace(one, box=OrientedBox.around(one.extent)): one for one in found
    }
    if blur_px < math.inf:  # Each look direction may have found it.
        wholes = {whole: wholes[whole] for whole in suppress(wholes, inside=0.3)}
    free, kept = dict(wholes), []
    for patch in suppress(patches, inside=0.3):
        area = patch.box.area
        parts = [w for w in wholes if w.box.overlap(patch.box) > 0.3 * min(w.box.area, area)]
        largest = max((part.box.area for part in parts), default=0)
        if any(part not in free for part in parts):
            continue
        if patch.box.length < blur_px and largest > (0.12 * area if blur_px == math.inf else 0):
            continue
        score = max([patch.score, *(free.pop(part).score for part in parts)])
        kept.append(cast(Anomaly, replace(patch, score=score)))
    # A loose end of a long object, such as its bow, is no object of its own.
    reaches: dict[Detection, Anomaly] = {_with_reach(one): one for one in (*kept, *free.values())}
    return [reaches[one] for one in suppress(reaches, iou=1, inside=0.6)]


def _with_reach(anomaly: Anomaly) -> Anomaly:
    box = anomaly.box
    return replace(
        anomaly, box=replace(box, length=1.6 * box.length, width=box.width + 0.2 * box.length)
    )


def _hull(points: Array) -> Array:
    return cv2.convexHull(points.astype(np.float32)).reshape(-1, 2).astype(float)


def _echoes(pixels: Array) -> Array:
    """The image with its usual echo at 1, and NaN in the blank areas that reach its border."""
    image = unit_image(pixels)
    black = 2.5 / 255 if pixels.dtype == np.uint8 else 0  # JPEG leaves black a little uneven.
    blank = cv2.copyMakeBorder(
        (image <= black).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1
    )
    cv2.floodFill(blank, None, (0, 0), 2)  # type: ignore[call-overload]
    sample = image[::5, ::5]
    sample = sample[sample > 0]
    usual = float(np.median(sample)) if sample.size else 1.0
    # The offset bounds the log of a shadow, whose depth is only the receiver's noise.
    image = np.clip(image / np.float32(usual), 0, 30) + np.float32(0.05)
    image[blank[1:-1, 1:-1] == 2] = np.nan
    return image


def _reduced(image: Array, resolution_m: float | None) -> tuple[Array, Array]:
    """The image at no finer a pixel than the search needs, and its x and y scales."""
    scale = max((resolution_m or _PIXEL_M) / _PIXEL_M, _LEAST_SIDE_PX / max(image.shape))
    scale = min(scale, math.sqrt(_MOST_PIXELS / image.size))
    if scale > 0.8:
        return image, np.ones(2)
    size = np.maximum(np.round(np.array(image.shape[::-1]) * scale), 1).astype(int)
    return cv2.resize(image, size.tolist(), interpolation=cv2.INTER_AREA), size / image.shape[::-1]


def _views(image: Array, scale: Array, geometry: Geometry) -> Iterator[tuple[Array, PointMap]]:
    """The image with shadows falling to the right, and the map from that back to the image."""
    if geometry.fan is not None:
        yield _unwrapped(image, geometry.fan, scale)
    elif geometry.look_deg == 90:
        yield image, np.asarray
    else:
        for look_deg in (90, 270, 0, 180) if geometry.look_deg is None else (geometry.look_deg,):
            yield _turned(image, look_deg)


def _turned(image: Array, look_deg: float) -> tuple[Array, PointMap]:
    view = view_of(Frame(image, Geometry(look_deg=look_deg)), None, 90)
    back = np.eye(3) if view.affine is None else cv2.invertAffineTransform(view.affine)
    turned = view.frame.image
    blank = cv2.dilate((turned == 0).view(np.uint8), np.ones((3, 3), np.uint8))
    return np.where(blank, np.float32("nan"), turned), lambda points: transform(points, back)


def _unwrapped(image: Array, fan: Fan, scale: Array) -> tuple[Array, PointMap]:
    """A fan as bearings down and ranges across, with the gain of each evened out."""
    near, far = np.array([fan.near_px, fan.far_px]) * scale[1]
    fov = math.radians(fan.fov_deg)
    beams = max(round(fov * (near + far) / 2), 1)

    def back(points: Array) -> Array:
        ranges, bearings = near + points[..., 0], (points[..., 1] / beams - 0.5) * fov
        away = np.stack([ranges * np.sin(bearings), -ranges * np.cos(bearings)], axis=-1)
        return np.asarray(away + scale * (fan.apex_x, fan.apex_y))

    grid = np.stack(np.meshgrid(np.arange(max(int(far - near), 1)), np.arange(beams)), axis=-1)
    where = (back(grid + 0.5) - 0.5).astype(np.float32)
    polar = cv2.remap(image, where, None, cv2.INTER_LINEAR, borderValue=math.nan)  # type: ignore[call-overload]
    for axis in (0, 1):
        count = np.isfinite(polar).sum(axis=axis, keepdims=True)
        middle = np.take_along_axis(np.sort(polar, axis=axis), count // 2, axis).ravel()
        gain = smoothed(np.nan_to_num(middle, nan=1), len(middle) / 30)
        polar /= np.expand_dims(gain, axis)
    polar[:, : max(round(_APEX * far - near), 0)] = np.nan
    return polar, back
