"""The model-free finder as a detector."""

from collections.abc import Sequence
from typing import ClassVar

from sonar_atr.core.errors import UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.modelfile import ModelState
from sonar_atr.core.targets import UNKNOWN, Detection, LabelledFrame
from sonar_atr.detect.anomaly.search import THRESHOLD, find_anomalies
from sonar_atr.detect.base import Detector
from sonar_atr.detect.framing import Framing, Picture, sides_of
from sonar_atr.detect.resample import Resampled

_BEYOND_WATER = 1.25  # The first echo is bright, and wanders with the altitude.


class AnomalyDetector(Detector):
    """Finds highlights and shadows that the seabed does not explain, and calls them "unknown".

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
        if nadir := picture.nadir:
            gap_px = _BEYOND_WATER * max(nadir.water_px, picture.swath_px / 50)
            return sides_of(frame, nadir, gap_px)
        # The search shrinks a huge frame before it makes floats, and reads black from the type.
        return [Resampled(frame, None)]

    def _find(self, frame: Frame, threshold: float) -> list[Detection]:
        return list(find_anomalies(frame, threshold))

    def _fit(self, frames: Sequence[LabelledFrame], fresh: Sequence[bool]) -> None:
        raise UsageError("anomaly takes no training: a scan uses it when it is given no detector")

    def _state(self) -> ModelState:
        return ModelState({}, {})

    def _restore(self, state: ModelState) -> None:
        """It has nothing of its own."""
