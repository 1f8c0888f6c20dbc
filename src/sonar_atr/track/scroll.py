"""Following the seabed as it scrolls through a video of a waterfall."""

import cv2
import numpy as np

from sonar_atr.core.arrays import Array, unit_image
from sonar_atr.core.frames import Frame
from sonar_atr.enhance.nadir import find_nadir

_RANGE_BINS = 96
_LEAST_SHARED = 0.2
_LEAST_LIKENESS = 0.4


class Scroll:
    """How far the seabed has moved through the picture since a clip's first frame."""

    def __init__(self) -> None:
        self._moved_px = np.zeros(2)
        self._is_upright: bool | None = None
        self._last: Array | None = None
        self._step = 0.0

    def follow(self, frame: Frame) -> Array | None:
        """Take in the next frame, and give the move so far as x, y pixels.

        It is None for a fan, and until a picture shows a track or knows its look direction.
        """
        geometry = frame.geometry
        if geometry.fan is not None:
            return None
        image = unit_image(frame.image)
        if self._is_upright is None and geometry.look_deg is not None:
            self._is_upright = 45 < geometry.look_deg % 180 < 135
        elif self._is_upright is None and (nadir := find_nadir(image)):
            self._is_upright = nadir.is_upright
        if self._is_upright is None:
            return None
        pings = _texture(image if self._is_upright else image.T)
        if self._last is not None and self._last.shape == pings.shape:
            step = _rows_moved(self._last, pings)
            self._step = self._step if step is None else step  # Blank seabed goes on as it did.
            self._moved_px = self._moved_px + np.eye(2)[int(self._is_upright)] * self._step
        self._last = pings
        return self._moved_px


def _texture(pings: Array) -> Array:
    """What changes from ping to ping. It is clipped, so a caption cannot outweigh the seabed."""
    bins = cv2.resize(pings, (_RANGE_BINS, len(pings)), interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(bins, (1, 5), 1) - cv2.blur(bins, (1, 15))
    usual = np.median(abs(detail)) + 1e-6
    limited: Array = np.clip(detail / usual, -2, 2)
    return limited


def _rows_moved(before: Array, after: Array) -> float | None:
    """The move down the picture at which two frames are most alike; None if they never are."""
    rows = len(before)
    spectra = [np.fft.rfft(frame, 2 * rows, axis=0) for frame in (before, after)]
    sums = np.fft.irfft((spectra[0].conj() * spectra[1]).sum(axis=1))
    most = int((1 - _LEAST_SHARED) * rows)
    moves = np.arange(-most, most + 1)
    power = np.sqrt(np.sum(before**2) * np.sum(after**2)) + 1e-9
    likeness = sums[moves] / (power * (1 - abs(moves) / rows))
    best = int(likeness[1:-1].argmax()) + 1 if len(moves) > 2 else 0
    if not best or likeness[best] < _LEAST_LIKENESS:
        return None
    # A resized recording moves by parts of a row, which add up.
    early, peak, late = likeness[best - 1 : best + 2]
    part = (late - early) / (2 * max(2 * peak - early - late, 1e-9))
    return float(moves[best] + np.clip(part, -0.5, 0.5))
