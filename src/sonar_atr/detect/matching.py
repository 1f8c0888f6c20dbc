"""Which detection found which target: for calibration and for scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.targets import Detection, LabelledFrame, Target

IOU_STEPS = np.linspace(0.5, 0.95, 10)
FALSE_ALARM = -1
IGNORED = -2
_MOST_A_CLASS = 100
_LEAST_REACH = 0.012


@dataclass(frozen=True, eq=False)
class Matches:
    """One frame's detections, best first.

    `owners[step, detection]` is the index of the target found at that step of `IOU_STEPS`,
    or FALSE_ALARM, or IGNORED.
    """

    targets: Sequence[Target]
    detections: Sequence[Detection]
    owners: Array

    def outcomes(self) -> list[tuple[float, bool]]:
        """Each detection's score and whether it is right at IoU 0.5, unless it is ignored."""
        pairs = zip(self.detections, self.owners[0].tolist(), strict=True)
        return [(found.score, owner >= 0) for found, owner in pairs if owner != IGNORED]


def match(
    frame: LabelledFrame, detections: Sequence[Detection], *, oriented: bool = False
) -> Matches:
    """By COCO's rules: best first, each detection takes the free target that it overlaps most.

    Their classes must agree, and only a class's best 100 detections count. One that finds nothing
    is neither right nor wrong if it lies mostly in an ignored box, or where nobody has judged.
    """
    targets = frame.targets
    ranked, counts = [], dict.fromkeys((found.label for found in detections), 0)
    for found in sorted(detections, key=lambda found: -found.score):
        counts[found.label] += 1
        if counts[found.label] <= _MOST_A_CLASS:
            ranked.append(found)
    owners = np.full((len(IOU_STEPS), len(ranked)), FALSE_ALARM)
    taken = np.zeros((len(IOU_STEPS), len(targets)), dtype=bool)
    for i, found in enumerate(ranked):
        owners[_ignored_share(found.box, frame) >= IOU_STEPS, i] = IGNORED
        ious = [iou(t, found, oriented=oriented) if t.label == found.label else 0 for t in targets]
        if max(ious, default=0) >= IOU_STEPS[0]:
            free = np.where(taken, 0, ious)
            best = len(targets) - 1 - free[:, ::-1].argmax(axis=1)  # COCO gives a tie to the last.
            steps = np.flatnonzero(free.max(axis=1) >= IOU_STEPS)
            owners[steps, i] = best[steps]
            taken[steps, best[steps]] = True
        elif not is_judged(found.box, frame):
            owners[:, i] = IGNORED
    return Matches(targets, ranked, owners)


def spotted(
    frame: LabelledFrame, detections: Sequence[Detection], shape: tuple[int, ...]
) -> list[tuple[float, bool]]:
    """Each detection's score, best first, and whether it finds an object of any class.

    This is how mine hunting counts. A detection finds the nearest object not yet found, if their
    centres lie within the longer side of the object's box, or 1.2% of the picture's `shape`.
    One that finds nothing is left out where `match` would ignore it.
    """
    boxes = np.array([target.bbox for target in frame.targets]).reshape(-1, 4)
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    reaches = np.maximum(boxes[:, 2:].max(axis=1), _LEAST_REACH * max(shape))
    outcomes = []
    for found in sorted(detections, key=lambda found: -found.score):
        x, y, width, height = found.bbox
        apart = np.hypot(*(centres - (x + width / 2, y + height / 2)).T)
        if (is_near := apart <= reaches).any():
            reaches[np.where(is_near, apart, np.inf).argmin()] = -1
            outcomes.append((found.score, True))
        elif _ignored_share(found.box, frame) < IOU_STEPS[0] and is_judged(found.box, frame):
            outcomes.append((found.score, False))
    return outcomes


def judged_boxes(frame: LabelledFrame) -> list[OrientedBox]:
    """All that is known of a frame that is not complete: its targets and its rejected boxes."""
    return [*(target.box for target in frame.targets), *frame.rejected]


def is_judged(box: OrientedBox, frame: LabelledFrame) -> bool:
    """Whether someone has looked at what `box` holds, or at least half of it."""
    return frame.is_complete or any(
        judged.overlap(box) >= box.area / 2 for judged in judged_boxes(frame)
    )


def iou(target: Target, found: Target, *, oriented: bool = False) -> float:
    """IoU of the upright boxes, or of the oriented ones if asked and the label has one."""
    if oriented and target.is_oriented:
        return target.box.iou(found.box)
    (x0, y0, w0, h0), (x1, y1, w1, h1) = target.bbox, found.bbox
    width, height = min(x0 + w0, x1 + w1) - max(x0, x1), min(y0 + h0, y1 + h1) - max(y0, y1)
    if width <= 0 or height <= 0:
        return 0.0
    return width * height / (w0 * h0 + w1 * h1 - width * height)


def _ignored_share(box: OrientedBox, frame: LabelledFrame) -> float:
    """The most of a box that one ignored box covers."""
    return max((ignored.overlap(box) for ignored in frame.ignored), default=0) / (box.area or 1)
