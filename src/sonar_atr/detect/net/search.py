"""A trained network at work: from a frame to its detections."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.frames import Frame
from sonar_atr.core.lengths import ClassLengths
from sonar_atr.core.networks import MOST_KEPT_VALUES
from sonar_atr.core.targets import Detection
from sonar_atr.core.threads import map_threads
from sonar_atr.detect.net.boxes import CLASSES, PRESENCE, SIZES, agreed, boxes_of, mirror, votes_of
from sonar_atr.detect.net.calibration import PlattScaling
from sonar_atr.detect.net.inputs import inputs_of
from sonar_atr.detect.suppress import suppress
from sonar_atr.features.pretrained import Backbone
from sonar_atr.features.starter.layers import COARSEST, STRIDE
from sonar_atr.features.starter.network import Network
from sonar_atr.features.starter.pixels import levelled

# A huge frame goes through in bands. They overlap by all that sways the network to either side.
_BAND_ROWS, _OVERLAP_ROWS = 1536, 192
_LEAST_CHANCE = 0.02
_EDGE_PX = 4

View = tuple[float, int | None]
"""A zoom, and the axis along which the frame is flipped: x (0), y (1) or None."""


@dataclass(frozen=True)
class Scoring:
    """From votes to scores.

    Votes whose boxes share `agreeing_iou` are one object's. Its raw score is its presence, times
    its class's chance to the power `class_weight`. It is also listed under its less likely
    classes, with scores below `second_guess`.
    """

    calibration: PlattScaling = field(default_factory=PlattScaling)
    agreeing_iou: float = 0.4
    class_weight: float = 0.25
    second_guess: float = 0.002


@dataclass(frozen=True)
class Search:
    """Looks at a frame at each of `scales`. The votes of all `views` are averaged."""

    network: Network
    backbone: Backbone | None
    scales: Sequence[float]
    views: Sequence[View]
    scoring: Scoring = field(default_factory=Scoring)
    classes: Sequence[str] = ()
    heading_classes: Sequence[str] = ()
    is_oriented: bool = False
    lengths: ClassLengths = field(default_factory=ClassLengths)

    def __call__(self, frame: Frame, threshold: float) -> list[Detection]:
        scoring, found, chances = self.scoring, [], {}
        least = scoring.calibration.raw(threshold)
        for scale in self.scales:
            zooms = {zoom for zoom, _ in self.views}
            images = {zoom: levelled(frame.image, scale * zoom) for zoom in zooms}
            jobs = [(images[zoom], axis, frame.image.shape) for zoom, axis in self.views]
            views = map_threads(lambda job: votes_on(self.network, self.backbone, *job), jobs)
            for vote in agreed(views, least, scoring.agreeing_iou):
                scores = self._scores(vote, frame)
                best = int(scores.argmax())
                if scores[best] >= threshold:
                    found.append(self._detection(vote, self.classes[best], scores[best], frame))
                    chances[found[-1]] = vote, scores
        found = suppress(found, 0.4, inside=0.8)
        if threshold < scoring.second_guess:
            for first in found[:]:
                vote, scores = chances[first]
                scores = scores / (1 + scores / scoring.second_guess)
                for label, score, chance in zip(self.classes, scores, vote[CLASSES], strict=True):
                    if label != first.label and chance > _LEAST_CHANCE and score >= threshold:
                        found.append(self._detection(vote, label, score, frame))
        return found

    def _scores(self, vote: Array, frame: Frame) -> Array:
        """An object's score under each class, given its length where the scale is known."""
        chances, fits = vote[CLASSES], np.ones(len(self.classes))
        if self.lengths.spans and (resolution_m := frame.geometry.resolution_m):
            _, (x, y, width, height) = boxes_of(vote, False)
            rows, cols = frame.image.shape
            is_cut = min(x, y, cols - x - width, rows - y - height) < _EDGE_PX
            length_m = resolution_m * np.exp(vote[SIZES][2:].max())
            fits[:] = [self.lengths.plausibility(c, length_m, is_cut=is_cut) for c in self.classes]
            chances = chances * fits / (chances @ fits + 1e-12)
        raw = vote[PRESENCE] * chances**self.scoring.class_weight
        scores: Array = self.scoring.calibration.score(raw) * fits
        return scores

    def _detection(self, vote: Array, label: str, score: float, frame: Frame) -> Detection:
        has_heading = label in self.heading_classes
        box, (x, y, width, height) = boxes_of(vote, has_heading)
        rows, cols = frame.image.shape
        left, right = (min(max(value, 0.0), cols) for value in (x, x + width))
        top, bottom = (min(max(value, 0.0), rows) for value in (y, y + height))
        if not self.is_oriented:
            box = OrientedBox((left + right) / 2, (top + bottom) / 2, bottom - top, right - left, 0)
        return Detection(
            label=label,
            score=float(score),
            box=box,
            bbox=(left, top, right - left, bottom - top),
            has_heading=has_heading,
            is_oriented=self.is_oriented,
        )


def votes_on(
    network: Network,
    backbone: Backbone | None,
    working: Array,
    axis: int | None,
    shape: tuple[int, ...],
    overlap_rows: int = _OVERLAP_ROWS,
) -> Array:
    """The votes on a levelled copy of a frame of `shape`, seen flipped along `axis`."""
    zoom = np.divide(working.shape, shape)[::-1]
    if axis is not None:
        working = cv2.flip(working, 1 - axis)
    # The padding sways the outputs, so it is part of what a stored model means.
    unit = 2 * COARSEST if backbone else COARSEST
    below, right = (-side % unit for side in working.shape)
    working = cv2.copyMakeBorder(working, 0, below, 0, right, cv2.BORDER_CONSTANT)
    # Larger bands would have their memory fetched anew each time, which takes as long as the rest.
    fitting = (MOST_KEPT_VALUES // working.shape[1] - 2 * overlap_rows) // unit * unit
    rows, bands = fitting if 4 * overlap_rows <= fitting < _BAND_ROWS else _BAND_ROWS, []
    for top in range(0, len(working), rows):
        lead = min(top, overlap_rows)
        band = working[top - lead : top + rows + overlap_rows]
        (outputs,) = network(inputs_of([band], network.inputs, backbone))
        bands.append(outputs[lead // STRIDE : (lead + rows) // STRIDE].copy())
    votes = votes_of(np.concatenate(bands), zoom)
    if axis is not None:
        mirror(votes, axis, shape[1 - axis])
    return votes
