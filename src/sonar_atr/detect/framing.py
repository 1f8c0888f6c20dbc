"""How a detector takes plain pictures: waterfalls a side at a time, and all at one size."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple, Self

import numpy as np

from sonar_atr.core.arrays import Array, unit_image
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.targets import Target
from sonar_atr.detect.resample import Resampled, resampled
from sonar_atr.enhance.nadir import Nadir, even_gain, find_nadir

_MOST_AWKWARD = 0.1
_CLEAR_GAIN = 0.03  # In the deviation of the labels' log sizes.


class Picture(NamedTuple):
    """What decides how a frame is shown."""

    shape: tuple[int, ...]
    geometry: Geometry
    nadir: Nadir | None = None

    @classmethod
    def of(cls, frame: Frame) -> Self:
        """A frame that knows where its shadows fall is taken at its word."""
        nadir = None if frame.geometry.knows_look else find_nadir(frame.image)
        return cls(frame.image.shape, frame.geometry, nadir)

    @property
    def size_px(self) -> float:
        return math.sqrt(math.prod(self.shape))

    @property
    def swath_px(self) -> float:
        """The range that the wider side of a waterfall covers."""
        assert self.nadir
        return max(self.nadir.at_px, self.shape[self.nadir.is_upright] - self.nadir.at_px)


Marked = tuple[Picture, Sequence[Target]]


@dataclass(frozen=True)
class Framing:
    """The default leaves every picture as it is.

    A model that `splits_waterfalls` sees each side alone. If it `expects_waterfalls`, it was
    trained on them, so a picture without a track may be of either side. Where there is no scale,
    a side is resized to `swath_px` across, and another picture to the middle of `sizes_px`: the
    least, usual and greatest size of the training pictures.
    """

    splits_waterfalls: bool = False
    expects_waterfalls: bool = False
    swath_px: float | None = None
    sizes_px: Sequence[float] | None = None

    @classmethod
    def learned(cls, marked: Sequence[Marked]) -> Self:
        """What suits these labelled pictures."""
        plain = [picture for picture, _ in marked if not picture.geometry.knows_look]
        waterfalls = [pair for pair in marked if pair[0].nadir]
        awkward = [_is_awkward(picture, t) for picture, targets in waterfalls for t in targets]
        if len(waterfalls) > len(plain) / 2 and sum(awkward) <= _MOST_AWKWARD * len(awkward):
            # Exports at several sizes show one swath, unless the labels say otherwise.
            swaths = [picture.swath_px for picture, _ in waterfalls]
            is_one_swath = _gain_of_resizing(waterfalls, swaths) > -_CLEAR_GAIN
            return cls(True, True, median(swaths) if is_one_swath else None)
        has_look = any(picture.geometry.look_deg is not None for picture, _ in marked)
        unscaled = [pair for pair in marked if not pair[0].geometry.resolution_m]
        sizes = [picture.size_px for picture, _ in unscaled]
        is_cut_to_fit = _gain_of_resizing(unscaled, sizes) > _CLEAR_GAIN
        span = (min(sizes), median(sizes), max(sizes)) if is_cut_to_fit else None
        return cls(has_look and not waterfalls, sizes_px=span)

    def picture(self, frame: Frame) -> Picture:
        """`Picture.of`, without a search for a track that would not be used."""
        return (
            Picture.of(frame)
            if self.splits_waterfalls
            else Picture(frame.image.shape, frame.geometry)
        )

    def is_in_doubt(self, picture: Picture) -> bool:
        """Whether a picture may be of either side, and so must be searched both ways."""
        return self.expects_waterfalls and not (picture.nadir or picture.geometry.knows_look)

    def shown(
        self, frame: Frame, picture: Picture, resolution_m: float | None, look_deg: float | None
    ) -> list[Resampled]:
        """The frame at a model's scale and look direction: whole, or each side at even gain."""
        zoom = 1.0
        if not (self.splits_waterfalls and picture.nadir):
            if self.sizes_px and not frame.geometry.resolution_m:
                least, usual, most = self.sizes_px
                zoom = usual / min(max(picture.size_px, least), most)
            return [resampled(frame, resolution_m, look_deg, zoom)]
        if self.swath_px:
            zoom = self.swath_px / picture.swath_px
        return [
            resampled(side.frame, resolution_m, look_deg, zoom).after(side)
            for side in sides_of(frame, picture.nadir)
        ]


def sides_of(frame: Frame, nadir: Nadir, gap_px: float = 0.0) -> list[Resampled]:
    """A waterfall's sides from `gap_px` beyond the track, each at even gain and with its look."""
    image = unit_image(frame.image)
    across = int(nadir.is_upright)
    end = max(round(nadir.at_px - gap_px), 1)
    start = min(round(nadir.at_px + gap_px), image.shape[across] - 1)
    port, _, starboard = np.split(image, [end, start], axis=across)
    sides = []
    for pixels, offset, look_deg in ((port, 0, 270.0), (starboard, start, 90.0)):
        pixels = even_gain(pixels) if across else even_gain(pixels.T).T
        affine: Array = np.eye(2, 3)
        affine[1 - across, 2] = -offset
        geometry = replace(frame.geometry, look_deg=look_deg if across else (look_deg + 90) % 360)
        sides.append(Resampled(replace(frame, image=pixels, geometry=geometry), affine))
    return sides


def _gain_of_resizing(marked: Sequence[Marked], sizes_px: Sequence[float]) -> float:
    """How much more alike each class's sizes become if pictures of `sizes_px` are made equal."""
    by_class = defaultdict(list)
    for (_, targets), size_px in zip(marked, sizes_px, strict=True):
        for target in targets:
            by_class[target.label].append(np.log([max(*target.bbox[2:], 1), size_px]))
    if not by_class:
        return 0.0
    of_target, of_picture = np.vstack([logs - np.mean(logs, 0) for logs in by_class.values()]).T
    return float(np.std(of_target) - np.std(of_target - of_picture))


def _is_awkward(picture: Picture, target: Target) -> bool:
    """Whether a target lies across the track, or is so long that evening the gain would dim it."""
    assert picture.nadir
    across, along = (0, 1) if picture.nadir.is_upright else (1, 0)
    start, width = target.bbox[across], target.bbox[2 + across]
    is_astride = 0.15 < (picture.nadir.at_px - start) / max(width, 1) < 0.85
    return is_astride or target.bbox[2 + along] > 0.4 * picture.shape[across]
