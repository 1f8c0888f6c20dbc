"""The starter's crops: simulated and real seabed, with simulated objects and clutter added."""

from dataclasses import replace

import numpy as np
import scenes
from display import overlay
from stamps import press, stamp

from sonar_atr.detect.net.augment import Augmenter
from sonar_atr.detect.net.training_frames import load_frames
from sonar_atr.detect.resample import moved
from sonar_atr.features.starter.pixels import LEVEL

SIDE_PX = 160
PICTURES = {"small": 2500, "wrecks": 1500, "fans": 700}
STAMPS = {"small": 12_000, "wrecks": 4000, "clutter": 1000}
REAL_SCALE, COARSE_SCALE = 0.75, 0.35
# Each source's share of the crops, and the mean number of each sort of stamp that it gets.
SOURCES = {
    "small": (0.24, {"small": 1.5, "clutter": 0.1}),
    "real": (0.18, {}),
    "stamped": (0.2, {"small": 2.0, "clutter": 0.4}),
    "wrecks": (0.18, {"wrecks": 0.6}),
    "coarse": (0.08, {"wrecks": 1.2}),
    "fans": (0.12, {}),
}
_OVERLAID, _CUT_OUT, _SPECKLED = 0.2, 0.3, 0.35


class Mixture:
    """Draws crops from all the sources. `size` scales how many pictures and stamps are made."""

    side = SIDE_PX

    def __init__(self, real, rng, size=1.0):
        def augmenter(frames, scale):
            # One at a time, as all of them pass what a laptop's training may hold.
            loaded = [one for frame in frames for one in load_frames([frame], [scale], rng)[0]]
            return Augmenter(loaded, SIDE_PX, rng)

        self._rng, self._sources = rng, {}
        for sort, count in PICTURES.items():
            frames = (scenes.labelled(sort, seed) for seed in range(round(count * size)))
            self._sources[sort] = augmenter(frames, 0.9)
            self._sources[sort].zoom_spread = 0.1  # Sizes vary already, and zooming in blurs.
        self._sources["real"] = self._sources["stamped"] = augmenter(real, REAL_SCALE)
        self._sources["coarse"] = augmenter(real, COARSE_SCALE)
        self._stamps = {
            sort: [stamp(sort, seed) for seed in range(round(count * size))]
            for sort, count in STAMPS.items()
        }

    def crop(self):
        rng = self._rng
        name = rng.choice(list(SOURCES), p=[share for share, _ in SOURCES.values()])
        source = self._sources[name]
        if name == "fans":
            return source.crop()
        crop = source.cut(anywhere=name in ("stamped", "coarse"))
        if name == "coarse":  # Its real objects are too small to judge.
            crop.ignored, crop.targets = [target.box for target in crop.targets], []
        if name == "real" and rng.random() < 0.5:
            crop.restyle(rng)
        if rng.random() < _OVERLAID:
            before = crop.image.copy()
            overlay(crop.image, rng)
            _excuse_covered(crop, crop.image != before)
        for sort, mean in SOURCES[name][1].items():
            for index in rng.integers(len(self._stamps[sort]), size=rng.poisson(mean)):
                press(self._stamps[sort][index], crop, rng)
        if name in ("wrecks", "coarse") and rng.random() < _CUT_OUT:
            _cut_out(crop, rng)
        crop.image = source.received(crop.image)
        if name in ("small", "wrecks") and rng.random() < _SPECKLED:
            # Zooming smooths speckle, but in a log's picture each pixel has its own.
            speckle = rng.standard_normal(crop.image.shape, np.float32)
            crop.image *= np.maximum(1 + rng.uniform(0.04, 0.17) * speckle, 0.2)
        # Only the order of light and shade tells a small object from a hole. A wreck needs none.
        return _turned(crop, rng.integers(4)) if name in ("wrecks", "coarse") else crop


def _excuse_covered(crop, is_covered):
    """A target whose middle was drawn over is no longer one."""
    for target in crop.targets[:]:
        x, y = np.clip((target.box.x, target.box.y), 0, SIDE_PX - 1).astype(int)
        if is_covered[y, x]:
            crop.targets.remove(target)
            crop.ignored.append(target.box)


def _cut_out(crop, rng):
    """Keep only the largest target's surroundings, as in a picture that was cropped to show it."""
    anywhere = (*rng.uniform(0, SIDE_PX / 2, 2), *rng.uniform(30, SIDE_PX / 2, 2))
    boxes = [target.bbox for target in crop.targets] or [anywhere]  # Or the edge would tell.
    x, y, width, height = max(boxes, key=lambda box: box[2] * box[3])
    margins = max(width, height, 60) * rng.uniform(0.03, 0.6, 4) * (-1, -1, 1, 1)
    edges = np.add((x, y, x + width, y + height), margins)
    left, top, right, bottom = edges.clip(0, SIDE_PX).astype(int)
    is_kept = np.zeros(crop.image.shape, bool)
    is_kept[top:bottom, left:right] = True
    if (echoes := crop.image[is_kept & (crop.image > 0)]).size > 400:
        crop.image *= is_kept * np.float32(LEVEL / np.sqrt(np.mean(echoes**2)))
        _excuse_covered(crop, ~is_kept)


def _turned(crop, quarters):
    affine = np.eye(3)
    for _ in range(quarters):
        affine = np.array([[0, 1, 0], [-1, 0, SIDE_PX], [0, 0, 1]]) @ affine
    return replace(
        crop,
        image=np.ascontiguousarray(np.rot90(crop.image, quarters)),
        targets=[moved(target, affine[:2]) for target in crop.targets],
        ignored=[box.transformed(affine[:2]) for box in crop.ignored],
    )
