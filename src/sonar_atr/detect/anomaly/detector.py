"""The finder, which a scan uses when it is given no detector."""

import math
from collections.abc import Sequence
from typing import ClassVar

from sonar_atr.core.errors import UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.modelfile import ModelState
from sonar_atr.core.targets import UNKNOWN, Detection, LabelledFrame
from sonar_atr.detect.anomaly.search import THRESHOLD, find_anomalies
from sonar_atr.detect.anomaly.wholes import WRECK_PX, outermost
from sonar_atr.detect.base import Detector
from sonar_atr.detect.framing import Framing, Picture, sides_of
from sonar_atr.detect.resample import Resampled, resampled

PIXEL_M = 0.08
"""The pixel that the search is meant for."""
_SWATH_PX, _USUAL_SWATH_PX = 400, 512
_SHARP_SIZE_PX, _OVERVIEW_PX = 500, 150
_SURELY_WATER = 0.75  # The first echo wanders with the altitude, and objects lie on it.
_MOST_PIXELS = 10_000_000


class AnomalyDetector(Detector):
    """Finds objects of any kind and size, and calls them "unknown".

    It is ready as it is. Every method takes a `seed`, but nothing in this one is random.
    """

    method: ClassVar[str] = "anomaly"
    is_trained: ClassVar[bool] = False
    weakest_share: ClassVar[float] = 0.9

    def __init__(self, *, seed: int = 0) -> None:
        self.classes_, self.heading_classes_, self.is_oriented_ = [UNKNOWN], [], True
        self.threshold_, self.resolution_m_, self.look_deg_ = THRESHOLD, None, None
        self.framing_ = Framing(splits_waterfalls=True)

    def _shown(self, frame: Frame, picture: Picture) -> list[Resampled]:
        zoom, geometry, nadir = _zoom(picture), picture.geometry, picture.nadir
        if nadir is None:
            look_deg = 90.0 if geometry.knows_look and not geometry.fan else None
            return [resampled(frame, None, look_deg, zoom)]
        sides = sides_of(frame, nadir, _SURELY_WATER * nadir.water_px)
        # A wreck may run so far along the track that evening the gain dims it.
        overview = resampled(frame, None, None, _OVERVIEW_PX / picture.size_px)
        return [*(resampled(side.frame, None, 90.0, zoom).after(side) for side in sides), overview]

    def _merged(self, parts: list[list[Detection]], picture: Picture) -> list[Detection]:
        if (nadir := picture.nadir) is None:
            return parts[0]
        port, starboard, overview = parts
        least_px = WRECK_PX * picture.size_px / _OVERVIEW_PX
        beside = [
            one
            for one in overview
            if one.box.length > least_px
            and abs(nadir.across(one.box.x, one.box.y)) > nadir.water_px + one.box.width / 2
        ]
        return outermost([*port, *starboard, *beside])

    def _find(self, frame: Frame, threshold: float) -> list[Detection]:
        return find_anomalies(frame, threshold)

    def _fit(self, frames: Sequence[LabelledFrame], fresh: Sequence[bool]) -> None:
        raise UsageError("anomaly takes no training: a scan uses it when it is given no detector")

    def _state(self) -> ModelState:
        return ModelState({}, {})

    def _restore(self, state: ModelState) -> None:
        """It has nothing of its own."""


def _zoom(picture: Picture) -> float:
    """What brings a picture to the working scale."""
    if resolution_m := picture.geometry.resolution_m:
        zoom = min(max(resolution_m / PIXEL_M, _SHARP_SIZE_PX / 1.5 / picture.size_px), 1.25)
    elif picture.nadir:  # A wider export mostly shows the same swath, and sometimes a wider one.
        wider = max(picture.swath_px / _USUAL_SWATH_PX, 1)
        zoom = min(_SWATH_PX * wider**0.4 / picture.swath_px, 2)
    else:
        zoom = min(max(_SHARP_SIZE_PX / picture.size_px, 0.7), 1)
    return min(zoom, math.sqrt(_MOST_PIXELS) / picture.size_px)
