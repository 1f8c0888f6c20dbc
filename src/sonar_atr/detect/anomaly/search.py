"""The search for anomalies, which joins two cues.

They are highlights with shadows (`seeds`, `regions`, `body`), and salient patches (`texture`).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, transform
from sonar_atr.core.frames import Frame
from sonar_atr.core.targets import UNKNOWN, Detection
from sonar_atr.detect.anomaly.body import body_of, box_around
from sonar_atr.detect.anomaly.range_aligned import PIXEL_M, PointMap, prepared, range_aligned
from sonar_atr.detect.anomaly.regions import HIGHLIGHT, find_parts, hull, joined
from sonar_atr.detect.anomaly.seeds import find_seeds
from sonar_atr.detect.anomaly.texture import salient_patches
from sonar_atr.detect.suppress import suppress

THRESHOLD = 0.5
_EVEN_EVIDENCE = 6.0
"""The evidence that scores 0.5, in deviations of the seabed."""
_LEAST_EVIDENCE = 4.0
_SMALL_PX = 12
_OVERVIEW_PX = 256
_LEAST_PATCH_PX = 800
_DEEP_SHADOW = math.log(3)
_LIT_SHARE = 0.3
_WRECK_PX = 100
_BLUR_PX = 24
"""A single glint gives a salient patch of up to this length."""

Candidate = tuple[float, Array, Array]
"""A score, an object's pixels, and points that bound it with its shadow."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Anomaly(Detection):
    """A detection whose `extent` outlines it together with its shadow."""

    extent: Array

    def with_extent_moved(self, affine: Array) -> Self:
        return replace(self, extent=transform(self.extent, affine))


def find_anomalies(frame: Frame, threshold: float = THRESHOLD) -> list[Anomaly]:
    """Highlights and shadows that the seabed around them does not explain, best first.

    Where the frame does not say which way shadows fall, four ways are tried.
    """
    geometry = frame.geometry
    image, scale = prepared(frame.image, geometry.resolution_m)
    is_side_scan = geometry.look_deg is not None and geometry.fan is None
    knows_look = geometry.knows_look

    def placed(candidates: Iterator[Candidate], back: PointMap) -> Iterator[Anomaly]:
        for score, body, outline in candidates:
            if score >= threshold:
                box, bbox = box_around(back(body) / scale)
                extent = hull(np.vstack([back(outline) / scale, box.corners])).astype(float)
                yield Anomaly(label=UNKNOWN, score=score, box=box, bbox=bbox, extent=extent)

    step = 0.0
    found: list[Anomaly] = []
    patches: list[Anomaly] = []
    for aligned, back in range_aligned(image, scale, geometry):
        found += placed(_shadowed(aligned, threshold, is_side_scan, knows_look), back)
        if not step:  # Salient patches look alike from every side.
            step = _overview_step(
                aligned, geometry.resolution_m and geometry.resolution_m / scale[0]
            )
            patches += placed(_salient(aligned, step, is_side_scan, knows_look), back)
    return _combined(found, patches, None if knows_look else _BLUR_PX * step / scale[0])


def _overview_step(aligned: Array, pixel_m: float | None) -> float:
    """How many of the image's pixels make one in the search for salient patches."""
    step = max(aligned.shape) / _OVERVIEW_PX
    return max(min(step, 2 * PIXEL_M / pixel_m) if pixel_m else step, 1)


def _shadowed(
    aligned: Array, threshold: float, is_side_scan: bool, knows_look: bool
) -> Iterator[Candidate]:
    odds = threshold / max(1 - threshold, 1e-9)
    least = max(_EVEN_EVIDENCE * min(odds, 1), _LEAST_EVIDENCE)
    # At the low grazing angles of a side-scan, whatever stands proud casts a shadow.
    parts, marks = find_parts(aligned, find_seeds(aligned, least, 0.55 if is_side_scan else 0.9))
    regions = joined(parts)
    while regions:
        region = regions.pop()
        body, is_edge = body_of(region, aligned, marks)
        evidence = [part.seed.evidence for part in region.parts]
        total = (max(evidence) + math.hypot(*evidence)) / 2
        if is_edge and region.parts[0].seed.darkness < _DEEP_SHADOW:
            # A change of seabed counts for little, and must not hide the objects along it.
            regions += joined(region.parts[1:])
            total = 0.4 * evidence[0]
        elif is_edge:  # A true shadow with nothing seen to cast it is most often a slope's.
            total *= 0.6
        score = _score(total, body, len(body), aligned)
        yield score, body if knows_look else _lit(body, marks), region.outline


def _lit(body: Array, marks: Array) -> Array:
    """A body's highlights, if they are much of it. Seen the wrong way, it runs along its shadow."""
    columns, rows = np.minimum(body.astype(int), np.array(marks.shape[::-1]) - 1).T
    is_lit = marks[rows, columns] == HIGHLIGHT
    return body[is_lit] if is_lit.mean() > _LIT_SHARE else body


def _salient(
    aligned: Array, step: float, is_side_scan: bool, by_range: bool
) -> Iterator[Candidate]:
    edge = 2.4 if is_side_scan else 1.5  # A field of ripples is twice as textured as sand.
    for contrast, pixels in salient_patches(aligned, step, edge, by_range):
        if len(pixels) > _LEAST_PATCH_PX or not is_side_scan:
            evidence = 4 + 3 * (contrast - edge)
            yield _score(evidence, pixels, len(pixels) * step**2, aligned), pixels, pixels


def _score(evidence: float, body: Array, area_px: float, aligned: Array) -> float:
    """0..1. Size counts as well as evidence: a wreck must outrank a crisp boulder."""
    relative_size = max(math.sqrt(area_px) / _SMALL_PX, 1)
    evidence *= relative_size**0.3
    # What runs off the picture is often a water column, a wall, a caption or the beam's own edge.
    outermost = body[[*body.argmin(axis=0), *body.argmax(axis=0)]]
    for x, y in (outermost + np.array([(-3, 0), (0, -3), (3, 0), (0, 3)])).astype(int).tolist():
        if not (0 <= y < len(aligned) and 0 <= x < aligned.shape[1] and aligned[y, x] > 0):
            evidence *= 0.75
    return float(evidence / (evidence + _EVEN_EVIDENCE))


def _combined(found: list[Anomaly], patches: list[Anomaly], blur_px: float | None) -> list[Anomaly]:
    """One anomaly an object, best first. A salient patch stands for those within it.

    It gives way to one that outlines it better: one of like size where the look direction is
    known (`blur_px` is None), and otherwise any in a patch shorter than `blur_px`, or one of
    which the patch is only a blurred copy.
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
            within = [free.pop(part) for part in parts]
            score = max(one.score for one in (patch, *within))
            sharp = (one for one in within if blur_px and _haloed(one.box, blur_px).iou(box) > 0.7)
            kept.append(replace(next(sharp, patch), score=score))
    # A loose end of a long object, such as its bow, is no object of its own.
    reaches: dict[Detection, Anomaly] = {_with_reach(one): one for one in (*kept, *free.values())}
    return [reaches[one] for one in suppress(reaches, iou=1, inside=0.6)]


def _haloed(box: OrientedBox, blur_px: float) -> OrientedBox:
    """The salient patch that a lone object gives."""
    return replace(box, length=box.length + 0.4 * blur_px, width=box.width + 0.4 * blur_px)


def _with_reach(anomaly: Anomaly) -> Anomaly:
    box = anomaly.box
    return replace(
        anomaly, box=replace(box, length=1.6 * box.length, width=box.width + 0.2 * box.length)
    )
