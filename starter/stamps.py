"""Simulated objects for any seabed, real ones included.

A stamp holds what an object takes from the seabed's echo and what it adds. So the seabed's own
texture runs right up to it, and there is no seam to give it away.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from objects import built, corners, label
from scenes import boulder_field, random_kind

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import axes, transform
from sonar_atr.core.targets import Target
from sonar_atr.detect.net.training_frames import warped
from sonar_atr.detect.resample import moved
from sonar_atr.simulate.echoes import Scene
from sonar_atr.simulate.seabed import Seabed
from sonar_atr.simulate.views import SwathView

_PIXEL_M = 0.1
_MARGIN_PX = 5
_LEAST_SHOWING = 22
_LONGEST_SHADOW_PX = 160
_DARKEST_GROUND = 25  # Of a levelled crop. Darker is water or shadow.


class _Perfect:
    """A receiver that adds nothing."""

    def record(self, intensity, *_):
        return intensity


@dataclass(frozen=True)
class Stamp:
    """`maps` are the share of the seabed's power that is lost, and the power that is added.

    Shadows fall to the right. Clutter has no `target`.
    """

    maps: Array
    centre: Array
    target: Target | None


def stamp(sort, seed):
    """An object of a sort of picture, or for "clutter" a boulder field or a few pebbles."""
    rng = np.random.default_rng([len(sort), seed, 1])
    kind, length_px = random_kind("small" if sort == "clutter" else sort, rng)
    altitude_m = max(rng.uniform(3, 12), length_px * _PIXEL_M * rng.uniform(1, 3))
    place_m = np.array([altitude_m * rng.uniform(1.1, 8 if sort != "wrecks" else 5), 0])
    if sort != "clutter":
        parts = built(kind, place_m, length_px * _PIXEL_M, rng)
    elif rng.random() < 0.4:
        place_m[0] += 8
        parts = boulder_field(place_m, _PIXEL_M, rng)
    else:
        spots_m = place_m + rng.normal(0, 1, (rng.integers(1, 8), 2))
        parts = [built("rock", at, rng.uniform(1.5, 4) * _PIXEL_M, rng)[0] for at in spots_m]
    points, anywhere = corners(parts), SwathView((16, 16), _PIXEL_M, altitude_m, 0, 0)
    pixels = anywhere.project(np.r_[points, anywhere.shadow_of(points)])
    (left, top), (right, bottom) = pixels.min(axis=0) - _MARGIN_PX, pixels.max(axis=0) + _MARGIN_PX
    right = min(right, anywhere.project(points)[:, 0].max() + _LONGEST_SHADOW_PX)
    size = max(round(bottom - top), 16), max(round(right - left), 16)
    corner_m = max(left, 5) * _PIXEL_M, (16 - top - size[0]) * _PIXEL_M
    view = SwathView(size, _PIXEL_M, altitude_m, *corner_m, _Perfect())
    whole, own = (view.recorded(Scene(Seabed(floor), tuple(parts)), rng) for floor in (1.0, 0.0))
    maps = np.dstack([whole[0] - whole + own, own]) / (whole[0, :, None] + 1e-9)
    maps[:, -8:] *= np.linspace(1, 0, 8)[:, None]
    target = None if sort == "clutter" else label(kind, parts, view)
    centre = view.project(np.r_[place_m, 0][None])[0]
    return Stamp(maps.clip(0, (1, 500)).astype(np.float16), centre, target)


def press(stamp, crop, rng):
    """Put a stamp somewhere on a crop, unless it would lie on another object or off the seabed."""
    side = len(crop.image)
    margin = min(stamp.target.box.length / 2.5, side / 2) if stamp.target else 0
    spot = rng.uniform(margin, side - margin, 2) if rng.random() < 0.8 else rng.uniform(0, side, 2)
    linear = axes(crop.look_at(spot) - 90) * rng.uniform(0.85, 1.15, 2) * (1, rng.choice([-1, 1]))
    affine = np.column_stack([linear, spot - linear @ stamp.centre])
    span = transform(np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * stamp.maps.shape[1::-1], affine)
    (left, top), (right, bottom) = np.clip([span.min(0), span.max(0)], 0, side).astype(int)
    ground, (x, y) = crop.image[top:bottom, left:right], spot.astype(int)
    under = crop.image[max(y - 6, 0) : y + 6, max(x - 4, 0) : x + 14]
    boxes = [*(target.box for target in crop.targets), *crop.ignored]
    if min(ground.shape) < 4 or np.percentile(under, 30) < _DARKEST_GROUND:
        return
    for box in boxes:
        reach = box.length / 2
        if left - reach < box.x < right + reach and top - reach < box.y < bottom + reach:
            return
    local = affine - [[0, 0, left], [0, 0, top]]
    maps = warped(stamp.maps.astype(np.float32), local, ground.shape[::-1])
    lost, added = cv2.split(cv2.GaussianBlur(maps, (0, 0), rng.uniform(0.4, 1.1)))
    # Levelled pixels are some power of the echo's, which depends on the sonar's display.
    curve, level = rng.uniform(0.2, 0.42), float(under.mean())
    speckle = np.exp(rng.uniform(0.1, 0.6) * rng.standard_normal(ground.shape, np.float32))
    haze = np.exp(rng.uniform(np.log(0.01), np.log(0.35)))
    power = (ground / level) ** (1 / curve) * (1 - lost.clip(0, 1))
    power += speckle * (haze * lost + rng.lognormal(0, 0.5) * added)
    white = max(float(ground.max()), level * rng.uniform(1.4, 3))
    pressed = np.minimum(level * power**curve, white) * (ground > 0)
    before, change = (cv2.GaussianBlur(x, (0, 0), 1.5) for x in (ground, pressed - ground))
    if stamp.target and np.linalg.norm(change) < _LEAST_SHOWING * min(before.std(), level / 8):
        return  # A label on what cannot be seen would teach the network to guess.
    ground[:] = pressed
    if stamp.target:
        crop.targets.append(moved(stamp.target, affine))
