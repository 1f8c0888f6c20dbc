"""Seabeds. Relief and backscatter are functions of position, so every pass sees the same ground."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import UsageError

TILE = 512


class Seabed(NamedTuple):
    """Relief about z = 0, and backscatter where sand has 1. The defaults are a flat, even floor.

    `grain_m` and `lumps_m` are the deviations of relief some 0.2 m and 1.5 m across. `mottle` and
    `patches` are those of log backscatter, over 0.2 m and over metres. `turn_rad` and the shifts
    say where on the noise tile the world lies.

    The rest is clutter, each kind by its height or depth. Holes, boulders and tufts of weed are
    about `clump_m` across, and gather in patches that grow with `cover`, from 0 to 1. Weed has a
    log backscatter of `weed_tone`.
    """

    reflectivity: float = 1.0
    grain_m: float = 0.0
    lumps_m: float = 0.0
    ledges_m: float = 0.0
    mottle: float = 0.0
    patches: float = 0.0
    ripple_m: float = 0.0
    wavelength_m: float = 1.0
    turn_rad: float = 0.0
    shift_x_m: float = 0.0
    shift_y_m: float = 0.0
    holes_m: float = 0.0
    boulders_m: float = 0.0
    weed_m: float = 0.0
    reef_m: float = 0.0
    banks_m: float = 0.0
    furrows_m: float = 0.0
    clump_m: float = 0.6
    cover: float = 0.5
    weed_tone: float = -0.8


_SAND = Seabed(1.0, grain_m=0.003, lumps_m=0.010, mottle=0.15, patches=0.22)
_KINDS = {
    "sand": _SAND,
    "ripples": Seabed(1.0, grain_m=0.003, lumps_m=0.010, mottle=0.15, patches=0.18, ripple_m=0.03),
    "mud": Seabed(0.35, grain_m=0.001, lumps_m=0.008, mottle=0.08, patches=0.3),
    "rock": Seabed(1.3, grain_m=0.008, lumps_m=0.03, ledges_m=0.14, mottle=0.3, patches=0.3),
    "gravel": _SAND._replace(grain_m=0.014, mottle=0.4),
    "holes": _SAND._replace(holes_m=0.2),
    "boulders": _SAND._replace(boulders_m=0.3),
    "weed": _SAND._replace(weed_m=0.2),
    "reef": _SAND._replace(reef_m=0.45),
    "banks": _SAND._replace(banks_m=0.4),
    "trawled": _SAND._replace(furrows_m=0.06),
}
SEABEDS = tuple(_KINDS)


def random_seabed(kinds: str | Sequence[str], rng: np.random.Generator) -> Seabed:
    """A new stretch of one of `kinds`."""
    names = (kinds,) if isinstance(kinds, str) else tuple(kinds)
    if not names or not set(names) <= set(_KINDS):
        raise UsageError(f"the seabed must be among {', '.join(_KINDS)}, not {list(names)}")
    kind = _KINDS[names[rng.integers(len(names))]]
    wavelength_m = rng.uniform(0.5, 1.1)
    return kind._replace(
        ripple_m=kind.ripple_m * wavelength_m,
        wavelength_m=wavelength_m,
        turn_rad=rng.uniform(0, 2 * math.pi),
        shift_x_m=rng.uniform(0, 2000),
        shift_y_m=rng.uniform(0, 2000),
    )


@cache
def noise_tile() -> Array:
    """(TILE, TILE, 2) of smooth noise that wraps round, with features 4 to 20 cells across."""
    white = np.random.default_rng(0).standard_normal((TILE, TILE, 2), dtype=np.float32)
    pad = 24
    wrapped = np.pad(white, ((pad, pad), (pad, pad), (0, 0)), mode="wrap")
    smooth = cv2.GaussianBlur(wrapped, (0, 0), 1.3) + 4 * cv2.GaussianBlur(wrapped, (0, 0), 4)
    tile = smooth[pad:-pad, pad:-pad]
    return np.ascontiguousarray((tile - tile.mean()) / tile.std(), dtype=np.float32)
