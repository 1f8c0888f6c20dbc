"""Simulated objects of many kinds, each built from the simulator's plain shapes."""

from dataclasses import dataclass

import numpy as np

from sonar_atr.core.boxes import direction
from sonar_atr.simulate.shapes import Body


@dataclass(frozen=True, slots=True)
class Part(Body):
    """A body of any backscatter."""

    strength: float = 1.8

    @property
    def reflectivity(self):
        return self.strength


def _plain(shape, widths, heights):
    return lambda rng: [(shape, 0, 0, 1, rng.uniform(*widths), rng.uniform(*heights), 0)]


def _litter(rng, count, across, size):
    return [
        (
            rng.choice(["block", "rock", "cylinder"]),
            rng.normal(0, across),
            rng.uniform(-0.42, 0.42),
            *rng.uniform(0.2, 1, 3) * (size, size / 2, size / 2),
            rng.uniform(0, 180),
        )
        for _ in range(count)
    ]


def _boat(rng):
    return [("hull", 0, 0, 1, rng.uniform(0.18, 0.4), rng.uniform(0.06, 0.18), 0)]


def _ship(rng):
    beam, depth = rng.uniform(0.12, 0.3), rng.uniform(0.03, 0.14)
    houses = [
        ("block", 0, rng.uniform(-0.35, 0.2), rng.uniform(0.04, 0.2), 0.6 * beam, height, 0)
        for height in depth * rng.uniform(0.7, 1.6, rng.integers(4))
    ]
    masts = [
        ("block", 0, ahead, 0.015, 0.015, depth * rng.uniform(1.5, 3), 0)
        for ahead in rng.uniform(-0.4, 0.4, rng.integers(3))
    ]
    hull = ("hull", 0, 0, 1, beam, depth, 0)
    return [hull, *houses, *masts, *_litter(rng, rng.integers(12), beam / 2, 0.12)]


def _ribs(rng):
    beam, depth = rng.uniform(0.18, 0.35), rng.uniform(0.02, 0.06)
    ribs = [
        ("block", 0, at, 0.015, beam * (1 - 3 * at**2), depth * rng.uniform(0.5, 1.2), 0)
        for at in np.linspace(-0.48, 0.48, rng.integers(8, 24))
        if rng.random() < 0.8
    ]
    keel = ("block", 0, 0, 1, 0.02, depth, 0)
    return [keel, *ribs, *_litter(rng, rng.integers(4, 20), beam / 3, 0.18)]


def _aircraft(rng):
    span, sweep, chord = rng.uniform(0.4, 0.65), rng.uniform(-5, 35), rng.uniform(0.12, 0.22)
    girth, ahead = rng.uniform(0.09, 0.15), rng.uniform(0, 0.2)
    parts = [("cylinder", 0, 0, 1, girth, girth, 0), ("block", 0, -0.43, 0.13, 0.02, 0.2, 0)]
    for side in (-1, 1):
        right, back = direction(90 + sweep) * span / 2
        parts.append(("block", side * right, ahead - back, span, chord, 0.05, side * (90 + sweep)))
        parts.append(("block", side * 0.1, -0.44, 0.2, 0.09, 0.05, 90))
    return parts


def _figure(rng):
    parts = [("cylinder", 0, 0.15, 0.4, 0.2, 0.13, 0), ("sphere", 0, 0.42, 0.13, 0.13, 0.12, 0)]
    for side in (-1, 1):
        limbs = ((0.05, -0.05, 0.45, rng.uniform(150, 180)), (0.1, 0.3, 0.33, rng.uniform(30, 175)))
        for right, ahead, length, angle in limbs:
            across, back = direction(angle) * length / 2
            limb = side * (right + across), ahead - back, length, 0.07, 0.07, side * angle
            parts.append(("cylinder", *limb))
    return parts


def _bottle(rng):
    girth = rng.uniform(0.22, 0.4)
    neck = ("cylinder", 0, 0.33, 0.34, girth / 2.5, girth / 1.5, 0)
    return [("cylinder", 0, -0.16, 0.68, girth, girth, 0), neck]


def _chain(rng):
    bend, links = rng.normal(0, 0.5), rng.integers(6, 14)
    size = 1.2 / links
    return [
        ("torus", bend * (at**2 - 0.1), at, size, size, size / 2, 0)
        for at in np.linspace(-0.45, 0.45, links)
    ]


def _star(rng):
    angles = np.linspace(0, 360, rng.integers(3, 6), endpoint=False)
    width = rng.uniform(0.1, 0.3)
    blades = [
        ("rock", *direction(angle) * (0.26, -0.26), 0.5, width, 0.12, angle) for angle in angles
    ]
    return [("cone", 0, 0, 0.2, 0.2, 0.25, 0), *blades]


def _cage(rng):
    width, height = rng.uniform(0.6, 1), rng.uniform(0.15, 0.5)
    sides = [("block", side * width / 2, 0, 1, 0.06, height, 0) for side in (-1, 1)]
    return sides + [("block", 0, end / 2, 0.06, width, height, 0) for end in (-1, 1)]


def _hook(rng):
    radius = rng.uniform(0.15, 0.25)
    curve = [
        (
            "cylinder",
            *direction(angle) * (radius, -radius) + (radius, 0.3),
            0.2,
            0.08,
            0.08,
            angle + 90,
        )
        for angle in range(-90, rng.integers(60, 150), 35)
    ]
    return [("cylinder", 0, -0.1, 0.8, 0.08, 0.08, 0), *curve]


# Each gives its parts for a length of 1: shape, starboard, ahead, length, width, height and turn.
SMALL = {
    "block": _plain("block", (0.4, 0.9), (0.15, 0.5)),
    "cone": _plain("cone", (1, 1), (0.25, 0.55)),
    "cylinder": _plain("cylinder", (0.18, 0.45), (0.1, 0.3)),
    "sphere": _plain("sphere", (1, 1), (0.4, 1)),
    "tyre": _plain("torus", (1, 1), (0.15, 0.3)),
    "rock": _plain("rock", (0.5, 0.95), (0.25, 0.55)),
    "cage": _cage,
}
LARGE = {"boat": _boat, "ship": _ship, "ribs": _ribs, "aircraft": _aircraft, "figure": _figure}
DEBRIS = {"bottle": _bottle, "chain": _chain, "star": _star, "hook": _hook}
KINDS = SMALL | LARGE | DEBRIS
WITH_BOW = {"boat", "aircraft", "bottle"}
ROUND = {"cone", "sphere", "tyre", "star"}


def built(kind, place_m, length_m, heading_deg, rng):
    """The parts of one object, which may be sunk into the seabed and dull or bright."""
    ahead, starboard = (direction(heading_deg + turn) * (1, -1) for turn in (0, 90))
    proud, strength = rng.uniform(0.5, 1.1), np.exp(rng.normal(0.8, 0.6))
    return [
        Part(
            str(shape),
            *(place_m + length_m * (right * starboard + forward * ahead)),
            length * length_m,
            width * length_m,
            height * length_m * proud,
            heading_deg + turn,
            int(rng.integers(16)) if shape == "rock" else 0,
            strength * np.exp(rng.normal(0, 0.25)),
        )
        for shape, right, forward, length, width, height, turn in KINDS[kind](rng)
    ]
