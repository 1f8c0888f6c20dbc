"""Simulated pictures of two-sided waterfalls, as sonar software exports them."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from sonar_atr import simulate
from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.frames import Frame
from sonar_atr.core.targets import LabelledFrame
from sonar_atr.detect.resample import moved


def waterfall(seed, *, rows=256, side=224, water=32, zoom=1.0, targets=1, shapes="block"):
    """A labelled picture with `targets` on each side, which dims with range."""
    port, starboard = simulate.frames(
        2, shapes=shapes, size=(rows, side), targets=targets, seed=seed
    )
    fading = np.linspace(1.4, 0.6, side)
    column = np.random.default_rng(seed).uniform(1, 6, (rows, 2 * water))
    column[:, water - 1 : water + 1] = 250
    halves = [frame.load().image * fading for frame in (port, starboard)]
    image = np.hstack([halves[0][:, ::-1], column, halves[1]]).clip(1, 255).astype(np.uint8)
    image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    maps = {port: [[-1, 0, side], [0, 1, 0]], starboard: [[1, 0, side + 2 * water], [0, 1, 0]]}
    marked = [moved(t, zoom * np.array(maps[frame])) for frame in maps for t in frame.targets]
    return LabelledFrame(name=f"{seed}.png", load=partial(Frame, image), targets=tuple(marked))


def upright(frame):
    """The frame with upright boxes for labels."""

    def plain(target):
        x, y, width, height = target.bbox
        box = OrientedBox(x + width / 2, y + height / 2, height, width, 0)
        return replace(target, box=box, is_oriented=False, has_heading=False, outline=None)

    return replace(frame, targets=tuple(map(plain, frame.targets)))
