"""Real waterfall pictures as the starter learns from them: a side at a time, with bodies boxed."""

from dataclasses import replace

import numpy as np

from sonar_atr.core.boxes import OrientedBox
from sonar_atr.detect.net import NetDetector

_MARGIN_PX = 3
_LEAST_PX = 8


class _Reader(NetDetector):
    """Keeps the frames as a detector would be trained on them."""

    def _seen_beforehand(self):
        return set()

    def _fit(self, frames, fresh):
        self.frames = frames


def sides_of(pictures):
    """Each side with its shadows to the right, and the pictures' fingerprints."""
    reader = _Reader().fit(pictures)
    sides = []
    for side in reader.frames:
        image = side.load().image
        sides.append(replace(side, targets=tuple(_body(one, image) for one in side.targets)))
    return sides, reader.seen_


def _body(target, image):
    """A label that takes in the shadow, cut back to where the shadow begins."""
    x, y, width, height = target.bbox
    rows, cols = (slice(int(max(a, 0)), int(a + b) + 1) for a, b in ((y, height), (x, width)))
    brightest = np.percentile(image[rows, cols], 85, axis=0) + image[rows, cols].min(axis=0)
    lit_px = np.cumsum(brightest - brightest.mean()).argmax() + 1
    high = max(height - 2 * _MARGIN_PX, min(height, _LEAST_PX))
    wide = float(np.clip(lit_px, min(max(_LEAST_PX, 0.6 * high), width), 2 * high))
    box = OrientedBox(x + _MARGIN_PX + wide / 2, y + height / 2, high, wide, 0)
    bbox = box.x - wide / 2, box.y - high / 2, wide, high
    return replace(target, label="real", box=box, bbox=bbox, outline=None)
