"""What the network is given: a frame's maps for detection, and batches of crops for training."""

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox
from sonar_atr.detect.net.augment import Augmenter
from sonar_atr.detect.net.boxes import CLASSES, IGNORED, REJECTED, UNJUDGED, region_row, truth_row
from sonar_atr.detect.net.channels import channels
from sonar_atr.detect.net.crops import Crop
from sonar_atr.detect.resample import clipped
from sonar_atr.features.pretrained import Backbone
from sonar_atr.features.starter.pixels import LEVEL, brightness

_SLOTS = 32
_BATCH_PX = 16 * 128 * 128
_LEAST_SHOWN = 0.35
# Pretrained features cost ten times what the rest does, so each crop's are used several times.
_FRESH = 5
_KEPT_CROPS = 1000
_MEAN_GREY = 0.3


def inputs_of(
    images: Sequence[Array], names: Collection[str], backbone: Backbone | None
) -> dict[str, Array]:
    """The input maps that a network `names`, for levelled images of one size."""
    makers = {"pixels": brightness, "cells": channels}
    inputs = {
        name: np.stack([make(image) for image in images])
        for name, make in makers.items()
        if name in names
    }
    if backbone:
        grey = np.minimum(_MEAN_GREY * (np.stack(images) / np.float32(LEVEL)) ** 2, 1)
        _, second, third = backbone.stages(grey)
        inputs |= {"stage2": np.sqrt(second), "stage3": np.sqrt(third)}
    return inputs


class Batches:
    """Turns crops into the network's inputs and their truth."""

    def __init__(
        self,
        classes: Sequence[str],
        names: Collection[str],
        backbone: Backbone | None,
        rng: np.random.Generator,
    ) -> None:
        self._names = names
        self._classes, self._backbone, self._rng = classes, backbone, rng
        self._kept: deque[dict[str, Array]] = deque(maxlen=_KEPT_CROPS)

    def draw(self, augmenter: Augmenter) -> tuple[dict[str, Array], Array]:
        size = max(round(_BATCH_PX / augmenter.side**2), 8)
        crops = [augmenter.crop() for _ in range(_FRESH if self._backbone else size)]
        batch = inputs_of([crop.image for crop in crops], self._names, self._backbone)
        batch["truth"] = np.stack([self._truth(crop) for crop in crops])
        if self._backbone:
            for i in range(_FRESH):
                self._kept.append(
                    {name: maps[i].astype(np.float16) for name, maps in batch.items()}
                )
            old = self._rng.integers(len(self._kept), size=size - _FRESH)
            chosen = [self._kept[i] for i in (*old, *range(-_FRESH, 0))]
            batch = {name: np.stack([each[name] for each in chosen]) for name in batch}
        return batch, batch.pop("truth").astype(np.float32)

    def _truth(self, crop: Crop) -> Array:
        side = len(crop.image)
        rows, ignored = [], list(crop.ignored)
        for target in crop.targets:
            shown = clipped(target, (side, side))
            most = min(target.box.length, side) * min(target.box.width, side)
            if shown and shown.box.area >= _LEAST_SHOWN * most:
                # The end that is out of view may be the one that marks the bow.
                has_bow = shown.has_heading and shown.box.length > 0.8 * target.box.length
                rows.append(truth_row(replace(shown, has_heading=has_bow), self._classes))
            else:
                ignored.append(target.box)
        rows += [region_row(IGNORED, box, self._classes) for box in ignored]
        # What finds no slot must not pass for background either.
        if not crop.frame.is_complete or len(rows) > _SLOTS:
            whole = OrientedBox(side / 2, side / 2, side, side, 0)
            rows.insert(0, region_row(UNJUDGED, whole, self._classes))
            rows += [region_row(REJECTED, box, self._classes) for box in crop.rejected()]
        truth = np.zeros((_SLOTS, CLASSES.start + len(self._classes)), np.float32)
        for slot, row in zip(truth, rows, strict=False):
            slot[:] = row
        return truth
