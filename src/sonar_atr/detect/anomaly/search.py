"""The search with no model, which joins two voices.

The starter network tells an object from a nadir, a caption or a bank, and draws the boxes. The
contrast test has learned nothing, so it judges every sonar alike: it steadies the ranking,
outlines large things, and finds those that show only by their shadows.
"""

from dataclasses import replace

import numpy as np

from sonar_atr.core.boxes import upright_box
from sonar_atr.core.frames import Frame
from sonar_atr.core.targets import UNKNOWN, Detection
from sonar_atr.detect.anomaly.contrast import bare_shadows, outlines_about, seeds_of
from sonar_atr.detect.anomaly.proposals import proposals
from sonar_atr.detect.anomaly.ranking import scores_of
from sonar_atr.detect.anomaly.wholes import WRECK_PX, is_part_of, least_useful, wholes
from sonar_atr.detect.net.boxes import boxes_of

THRESHOLD = 0.5
_LEAST_PRESENCE = 0.12
_AGREEING_IOU, _SURE_IOU = 0.25, 0.6
_LEAST_LENGTH, _SHORT, _GROWN = 0.65, 0.85, 1.3  # Of an outline, in lengths of the box.


def find_anomalies(frame: Frame, threshold: float = THRESHOLD) -> list[Detection]:
    """The objects of a float32 frame at the working scale, best first."""
    votes, least = proposals(frame.image, frame.geometry, _LEAST_PRESENCE), least_useful(threshold)
    seeds, found = seeds_of(frame), []
    scores = scores_of(np.array(votes), seeds, frame, least).tolist() if votes else []
    for vote, score in zip(votes, scores, strict=True):
        if score > least:
            box, bbox = boxes_of(vote, False)
            found.append(Detection(label=UNKNOWN, score=score, box=box, bbox=bbox))
    if frame.geometry.look_deg is not None and not frame.geometry.fan:
        for evidence, box, bbox in bare_shadows(frame, seeds):
            score = THRESHOLD + min(evidence, 50) / 1000  # As often as not, it is a bank's.
            found.append(Detection(label=UNKNOWN, score=score, box=box, bbox=bbox))
    # In a bare picture, of unknown look and scale, outlines fit worse than the network's boxes.
    is_known = frame.geometry.knows_look or frame.geometry.resolution_m
    kept: list[Detection] = []
    for one in wholes(found, threshold):
        if not any(is_part_of(one, other, frame.image) for other in kept):
            is_large = one.box.length > WRECK_PX
            outlined = is_large and is_known and one.score >= THRESHOLD and _outlined(one, frame)
            kept.append(outlined or (_trimmed(one) if is_large else one))
    return wholes(kept, threshold)


def _trimmed(found: Detection) -> Detection:
    """The network sees a large thing from afar, and so takes in the start of its shadow."""
    box = found.box
    return replace(found, box=replace(box, width=max(box.width - box.length / 10, 0.7 * box.width)))


def _outlined(found: Detection, frame: Frame) -> Detection | None:
    """The network only estimates the size of a large thing. An outline that agrees measures it."""
    own, least_px = found.box, _LEAST_LENGTH * found.box.length
    outlines = [boxes for boxes in outlines_about(frame, own) if boxes[0].length > least_px]
    if not outlines:
        return None
    box, bbox = max(outlines, key=lambda boxes: boxes[0].iou(own))
    # Seen the wrong way, an outline takes in the shadow.
    is_trusted = frame.geometry.knows_look or box.width < own.width
    if box.iou(own) < (_AGREEING_IOU if is_trusted else _SURE_IOU):
        return None
    if box.length < _SHORT * own.length:  # An outline may miss a dull end, and a box run past it.
        x, y, length = ((getattr(box, k) + getattr(own, k)) / 2 for k in ("x", "y", "length"))
        box = replace(box, x=x, y=y, length=length)
        bbox = upright_box(box.corners)
    outlined = replace(found, box=box, bbox=bbox)
    may_go_on = box.length > _GROWN * own.length
    return (may_go_on and _outlined(outlined, frame)) or outlined
