"""Simulated chips to the design of the paper's data, which is not public."""

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.threads import map_threads
from sonar_atr.simulate.echoes import Scene
from sonar_atr.simulate.seabed import Seabed, random_seabed
from sonar_atr.simulate.shapes import Body, sized_body
from sonar_atr.simulate.target_chips import GROUND_RANGE_M, SIDE_M, chip_window
from sonar_atr.simulate.views import SwathView

_PLACEMENTS = {"block": 8, "cone": 6, "cylinder": 28, "sphere": 6, "pipe": 2, "torus": 2}
_SEABEDS = ("sand", "ripples", "mud", "rock")
_BACKGROUNDS = 11


def paper_chips(*, size: int = 96, seed: int = 0) -> tuple[list[Array], list[str], list[int]]:
    """Chips, labels and placement numbers.

    52 placements lie on each of 11 backgrounds, which gives the counts of the paper's Table I. A
    class has one size. A placement fixes the heading, the range and the chip's window; a
    background fixes the kind of seabed. Each chip has its own speckle.
    """
    rng = np.random.default_rng(seed)
    seabeds = [random_seabed(_SEABEDS[i % len(_SEABEDS)], rng) for i in range(_BACKGROUNDS)]
    names = [name for name, count in _PLACEMENTS.items() for _ in range(count)]
    setups: list[tuple[Body, SwathView, Seabed, int]] = []
    for placement, name in enumerate(names):
        body = sized_body(name, rng.uniform(*GROUND_RANGE_M), 10 * placement, rng.uniform(0, 360))
        view = chip_window(body, SIDE_M, size, rng)
        setups += [(body, view, seabed, placement) for seabed in seabeds]

    def chip(index: int) -> Array:
        body, view, seabed, _ = setups[index]
        return view.picture(Scene(seabed, (body,)), np.random.default_rng([seed, index, 1]))

    pictures = map_threads(chip, range(len(setups)))
    return pictures, [setup[0].shape for setup in setups], [setup[3] for setup in setups]
