"""Finding what stands out from the seabed, with no model and no training."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from sonar_atr.core.arrays import Array, unit_image
from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.frames import Frame
from sonar_atr.core.targets import UNKNOWN, Detection
from sonar_atr.detect.anomaly_regions import find_regions
from sonar_atr.detect.anomaly_seeds import find_seeds

THRESHOLD = 0.5
_EVEN_EVIDENCE = 6.5
"""The evidence that scores 0.5."""
_LEAST_EVIDENCE = 4.0
_SIZE_BONUS = 3.0
_SMALL_PX = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Anomaly(Detection):
    """A find. `extent` outlines it together with its shadow."""

    extent: Array


def find_anomalies(frame: Frame, threshold: float | None = None) -> list[Anomaly]:
    """Highlights and shadows that the seabed around them does not explain, best first."""
    threshold = THRESHOLD if threshold is None else threshold
    least = max(_LEAST_EVIDENCE, _EVEN_EVIDENCE * threshold / max(1 - threshold, 1e-9))
    image = _echoes(frame.image)
    found = []
    for region in find_regions(image, find_seeds(image, min(least, _EVEN_EVIDENCE))):
        evidence = region.evidence + _SIZE_BONUS * max(0, math.log2(region.size / _SMALL_PX))
        found.append(
            Anomaly(
                label=UNKNOWN,
                score=evidence / (evidence + _EVEN_EVIDENCE),
                box=OrientedBox.around(region.body),
                bbox=upright_box(region.body),
                outline=region.body,
                extent=region.whole,
            )
        )
    return sorted((a for a in found if a.score >= threshold), key=lambda a: -a.score)


def _echoes(pixels: Array) -> Array:
    """The image with its usual echo at 1, and NaN in the blank areas that reach its border."""
    image = np.maximum(unit_image(pixels), 0)
    blank = cv2.copyMakeBorder(
        (image == 0).view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=1
    )
    cv2.floodFill(blank, None, (0, 0), 2)
    sample = image[::4, ::4]
    usual = float(np.median(sample[sample > 0])) if sample.any() else 1.0
    image = image / np.float32(usual) + np.float32(0.05)
    image[blank[1:-1, 1:-1] == 2] = np.nan
    return image
