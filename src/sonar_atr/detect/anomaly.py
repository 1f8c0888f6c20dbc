"""Finding what stands out from the seabed, with no model and no training.

Two cues are joined: highlights with shadows (`anomaly_seeds`, `anomaly_regions`, `anomaly_body`)
and busy patches (`anomaly_texture`).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.frames import Frame
from sonar_atr.core.targets import UNKNOWN, Detection
from sonar_atr.detect.anomaly_body import body_of, box_around
from sonar_atr.detect.anomaly_regions import find_parts, hull, joined
from sonar_atr.detect.anomaly_seeds import find_seeds
from sonar_atr.detect.anomaly_texture import busy_patches
from sonar_atr.detect.anomaly_views import PIXEL_M, PointMap, reduced, relative_echoes, views_of
from sonar_atr.detect.suppress import suppress

THRESHOLD = 0.5
_EVEN_EVIDENCE = 6.0
"""The evidence that scores 0.5, in deviations of the seabed."""
_LEAST_EVIDENCE = 4.0
_SMALL_PX = 12
_OVERVIEW_PX = 256
_LEAST_PATCH_PX = 800
_DEEP_SHADOW = math.log(3)
_WRECK_PX = 100
_BLUR_PX = 24
"""A single glint gives a busy patch of up to this length."""

Find = tuple[float, Array, Array]
"""A score, an object's pixels, and points that bound it with its shadow."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Anomaly(Detection):
    """A find. `extent` outlines it together with its shadow."""

    extent: Array


def find_anomalies(frame: Frame, threshold: float = THRESHOLD) -> list[Anomaly]:
    """Highlights and shadows that the seabed around them does not explain, best first.

    Where the frame does not say which way shadows fall, four ways are tried.
    """
    geometry = frame.geometry
    image, scale = reduced(relative_echoes(frame.image), geometry.resolution_m)
    views = list(views_of(image, scale, geometry))
    is_side_scan = geometry.look_deg is not None and geometry.fan is None

    def placed(finds: Iterator[Find], back: PointMap) -> Iterator[Anomaly]:
        for score, body, outline in finds:
            if score >= threshold:
                box, bbox = box_around(back(body) / scale)
                extent = hull(np.vstack([back(outline) / scale, box.corners])).astype(float)
                yield Anomaly(label=UNKNOWN, score=score, box=box, bbox=bbox, extent=extent)

    found = [
        one
        for view, back in views
        for one in placed(_shadowed(view, threshold, is_side_scan), back)
    ]
    view, back = views[0]
    step = max(view.shape) / _OVERVIEW_PX
    if geometry.resolution_m:
        step = min(step, 2 * PIXEL_M * scale[0] / geometry.resolution_m)
    step, knows_look = max(step, 1), len(views) == 1
    patches = list(placed(_busy(view, step, is_side_scan, knows_look), back))
    return _combined(found, patches, None if knows_look else _BLUR_PX * step / scale[0])


def _shadowed(view: Array, threshold: float, is_side_scan: bool) -> Iterator[Find]:
    least = max(_EVEN_EVIDENCE * min(threshold / max(1 - threshold, 1e-9), 1), _LEAST_EVIDENCE)
    # At the low grazing angles of a side-scan, whatever stands proud casts a shadow.
    parts, marks = find_parts(view, find_seeds(view, least, 0.55 if is_side_scan else 0.9))
    regions = joined(parts)
    while regions:
        region = regions.pop()
        body, is_edge = body_of(region, view, marks)
        evidence = [part.seed.evidence for part in region.parts]
        total = (max(evidence) + math.hypot(*evidence)) / 2
        if is_edge and region.parts[0].seed.darkness < _DEEP_SHADOW:
            # A change of seabed counts for little, and must not hide the objects along it.
            regions += joined(region.parts[1:])
            total = 0.4 * evidence[0]
        elif is_edge:  # A true shadow with nothing seen to cast it is most often a slope's.
            total *= 0.6
        yield _score(total, body, len(body), view), body, region.outline


def _busy(view: Array, step: float, is_side_scan: bool, by_range: bool) -> Iterator[Find]:
    edge = 2.4 if is_side_scan else 1.5  # A field of ripples is twice as busy as sand.
    for contrast, pixels in busy_patches(view, step, edge, by_range):
        if len(pixels) > _LEAST_PATCH_PX or not is_side_scan:
            evidence = 4 + 3 * (contrast - edge)
            yield _score(evidence, pixels, len(pixels) * step**2, view), pixels, pixels


def _score(evidence: float, body: Array, area_px: float, view: Array) -> float:
    """0..1. Size counts as well as evidence: a wreck must outrank a crisp boulder."""
    evidence *= max(math.sqrt(area_px) / _SMALL_PX, 1) ** 0.3
    # What runs off the picture is often a water column, a wall, a caption or the beam's own edge.
    outermost = body[[*body.argmin(axis=0), *body.argmax(axis=0)]]
    for x, y in (outermost + np.array([(-3, 0), (0, -3), (3, 0), (0, 3)])).astype(int).tolist():
        if not (0 <= y < len(view) and 0 <= x < view.shape[1] and view[y, x] > 0):
            evidence *= 0.75
    return float(evidence / (evidence + _EVEN_EVIDENCE))


def _combined(found: list[Anomaly], patches: list[Anomaly], blur_px: float | None) -> list[Anomaly]:
    """One find an object, best first. A busy patch stands for the finds within it.

    It gives way to a find that outlines it better: one of like size where the look direction is
    known (`blur_px` is None), and otherwise any find in a patch shorter than `blur_px`.
    """
    wholes: dict[Detection, Anomaly] = {
        replace(one, box=OrientedBox.around(one.extent)): one for one in found
    }
    if blur_px is not None:  # Each look direction may have found it.
        wholes = {whole: wholes[whole] for whole in suppress(wholes, inside=0.3)}
    free, kept = dict(wholes), []
    for patch in sorted(patches, key=lambda patch: -patch.score):
        box = patch.box
        parts = [w for w in wholes if w.box.overlap(box) > 0.3 * min(w.box.area, box.area)]
        if blur_px is None:
            is_outlined = any(part.box.area > min(0.12 * box.area, _WRECK_PX**2) for part in parts)
        else:
            is_outlined = bool(parts) and box.length < blur_px
        if not is_outlined and all(part in free for part in parts):
            kept.append(
                replace(patch, score=max([patch.score, *(free.pop(p).score for p in parts)]))
            )
    # A loose end of a long object, such as its bow, is no object of its own.
    reaches: dict[Detection, Anomaly] = {_with_reach(one): one for one in (*kept, *free.values())}
    return [reaches[one] for one in suppress(reaches, iou=1, inside=0.6)]


def _with_reach(anomaly: Anomaly) -> Anomaly:
    box = anomaly.box
    return replace(
        anomaly, box=replace(box, length=1.6 * box.length, width=box.width + 0.2 * box.length)
    )
