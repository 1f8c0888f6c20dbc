"""Simulated objects of many kinds, each built from the simulator's plain shapes."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonar_atr.core.boxes import OrientedBox, angle_of, direction, upright_box
from sonar_atr.core.targets import Target
from sonar_atr.simulate.shapes import Body


@dataclass(frozen=True, slots=True)
class Part(Body):
    """A body of any backscatter, whose foot may lie `sunk_m` below the seabed."""

    strength: float = 1.8
    sunk_m: float = 0.0

    @property
    def reflectivity(self):
        return self.strength

    def to_world(self, points):
        world = Body.to_world(self, points)
        world[..., 2] -= self.sunk_m
        return world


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


def _shell(rng):
    """A hull that is open to the sand: its sides, deck beams and what fell inside."""
    beam, depth = rng.uniform(0.14, 0.36), rng.uniform(0.015, 0.09)
    ahead, plate = np.linspace(-0.5, 0.5, 13), rng.uniform(0.008, 0.025)
    stern = rng.uniform(0.1, 1) * np.maximum(-2 * ahead, 0) ** 4
    half = beam / 2 * (1 - np.maximum(2 * ahead, 0) ** rng.uniform(2, 6) - stern)
    parts = [("block", 0, -0.5, plate, 2 * half[0] + plate, depth, 0)]
    for side in (-1, 1):
        height, kept = depth * rng.uniform(0.4, 1.2), rng.uniform(0.75, 1.3)
        for ends in sliding_window_view(np.c_[side * half, ahead], 2, axis=0):
            right, forward = np.diff(ends)[:, 0]
            if rng.random() < kept:
                size = np.hypot(right, forward), plate, height * rng.uniform(0.8, 1.2)
                parts.append(("block", *ends.mean(axis=1), *size, angle_of(right, -forward)))
    for at in np.linspace(-0.42, 0.38, rng.integers(0, 16)):
        if rng.random() < 0.8:
            width = 2 * np.interp(at, ahead, half)
            parts.append(("block", 0, at, plate, width, depth * rng.uniform(0.4, 1), 0))
    house = ("block", 0, rng.uniform(-0.3, 0.2), 0.15, beam / 2, depth * rng.uniform(1, 2.5), 0)
    return parts + [house] * rng.integers(2) + _litter(rng, rng.integers(30), beam / 4, 0.08)


def _barge(rng):
    beam, depth, holds = rng.uniform(0.2, 0.45), rng.uniform(0.02, 0.1), rng.integers(2, 8)
    sides = [("block", side * beam / 2, 0, 1, 0.025, depth, 0) for side in (-1, 1)]
    walls = [("block", 0, at, 0.025, beam, depth, 0) for at in np.linspace(-0.5, 0.5, holds)]
    deck = ("block", 0, 0, 1, beam, depth * rng.uniform(0.1, 1), 0)
    return [deck, *sides, *walls, *_litter(rng, rng.integers(10), beam / 4, 0.1)]


def _broken(rng):
    """Two sections of a wreck that have come apart, with debris between them."""
    whole, parts = rng.choice([_shell, _shell, _ship, _barge, _ribs]), []
    for end in (-1, 1):
        size, turn, aside = rng.uniform(0.35, 0.5), rng.normal(0, 15), rng.normal(0, 0.03)
        ahead, starboard = (direction(turn + more) * (1, -1) * size for more in (0, 90))
        for shape, right, forward, length, width, height, angle in whole(rng):
            place = right * 1.5 * starboard + forward * ahead + (aside, end * (1 - size) / 2)
            sides = length * size, width * size * 1.5, height * size * 1.5
            parts.append((shape, *place, *sides, angle + turn))
    return parts + _litter(rng, rng.integers(5, 25), 0.08, 0.09)


def _debris(rng):
    """A wreck that has fallen flat: plates and spars, most of them along or across its keel."""
    across, height = rng.uniform(0.04, 0.12), rng.uniform(0.01, 0.05)
    spars = [
        (
            "block",
            rng.normal(0, across * 0.8),
            rng.uniform(-0.4, 0.4),
            rng.uniform(0.08, 0.3),
            rng.uniform(0.008, 0.03),
            height * rng.uniform(0.4, 1.3),
            rng.choice([0, 0, 90]) + rng.normal(0, 15),
        )
        for _ in range(rng.integers(10, 30))
    ]
    return spars + _litter(rng, rng.integers(15, 45), across, 0.1)


def _upturned(rng):
    beam, depth = rng.uniform(0.15, 0.35), rng.uniform(0.06, 0.18)
    keel = ("block", 0, 0, 0.85, 0.012, depth * 1.05, 0)
    return [("sphere", 0, 0, 1, beam, depth, 0), keel, *_litter(rng, rng.integers(8), beam, 0.08)]


def _aircraft(rng):
    span, sweep, chord = rng.uniform(0.4, 0.65), rng.uniform(-5, 35), rng.uniform(0.12, 0.22)
    girth, ahead = rng.uniform(0.09, 0.15), rng.uniform(0, 0.2)
    parts = [("cylinder", 0, 0, 1, girth, girth, 0), ("block", 0, -0.43, 0.13, 0.02, 0.2, 0)]
    engines = (0.3, 0.55)[: rng.integers(3)]
    for side in (-1, 1):
        right, back = direction(90 + sweep) * span / 2
        parts.append(("block", side * right, ahead - back, span, chord, 0.05, side * (90 + sweep)))
        parts.append(("block", side * 0.1, -0.44, 0.2, 0.09, 0.05, 90))
        for out in engines:
            engine = 2 * side * out * right, ahead - 2 * out * back + 0.07
            parts.append(("cylinder", *engine, 0.2, 0.05, 0.08, 0))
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


def _pot(rng):
    """Hoops on a base, under a net that the sound goes through."""
    width, height = rng.uniform(0.5, 0.8), rng.uniform(0.3, 0.55)
    hoops = [("block", 0, at, 0.1, width, height, 0) for at in np.linspace(-0.45, 0.45, 3)]
    return [("block", 0, 0, 1, width, height / 3, 0), *hoops]


def _junk(rng):
    return [("rock", 0, 0, 0.8, 0.5, rng.uniform(0.15, 0.6), 0), *_litter(rng, 4, 0.2, 0.7)]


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
    "block": _plain("block", (0.4, 0.9), (0.15, 0.55)),
    "cone": _plain("cone", (1, 1), (0.25, 0.6)),
    "cylinder": _plain("cylinder", (0.18, 0.45), (0.12, 0.32)),
    "pipe": _plain("pipe", (0.05, 0.15), (0.05, 0.15)),
    "sphere": _plain("sphere", (1, 1), (0.4, 1.1)),
    "tyre": _plain("torus", (1, 1), (0.15, 0.35)),
    "rock": _plain("rock", (0.5, 0.95), (0.3, 0.6)),
    "cage": _cage,
    "pot": _pot,
    "junk": _junk,
}
WRECKS = {
    "boat": _boat,
    "ship": _ship,
    "ribs": _ribs,
    "shell": _shell,
    "barge": _barge,
    "broken": _broken,
    "debris": _debris,
    "upturned": _upturned,
    "aircraft": _aircraft,
    "figure": _figure,
}
LITTER = {"bottle": _bottle, "chain": _chain, "star": _star, "hook": _hook}
KINDS = SMALL | WRECKS | LITTER
WITH_BOW = {"boat", "aircraft", "bottle"}
# Lengths as shares of the usual, so that thin things still show and round ones are not huge.
_LENGTHS = {"pipe": 2.0, "cylinder": 1.4, "cone": 0.8, "sphere": 0.7, "star": 0.7, "figure": 0.7}


def built(kind, place_m, length_m, rng):
    """The parts of one object at any heading. It may be partly buried, and dull or bright."""
    heading_deg, length_m = rng.uniform(0, 360), length_m * _LENGTHS.get(kind, 1)
    ahead, starboard = (direction(heading_deg + turn) * (1, -1) for turn in (0, 90))
    parts = KINDS[kind](rng)
    sunk_m = length_m * np.median([part[5] for part in parts]) * max(rng.uniform(-0.6, 0.5), 0)
    strength = rng.lognormal(1.2, 0.8) if kind in WRECKS else rng.lognormal(0.9, 0.7)
    return [
        Part(
            str(shape),
            *(place_m + length_m * (right * starboard + forward * ahead)),
            length * length_m,
            width * length_m,
            height * length_m,
            heading_deg + turn,
            int(rng.integers(16)) if shape == "rock" else 0,
            strength * rng.lognormal(0, 0.35),
            sunk_m,
        )
        for shape, right, forward, length, width, height, turn in parts
    ]


def corners(parts):
    """The points (n, xyz) that bound what shows of an object."""
    return np.maximum(np.concatenate([part.points() for part in parts]), (-np.inf, -np.inf, 0))


def label(kind, parts, view):
    """The object as a view shows it, without its shadow."""
    pixels = view.project(corners(parts))
    outline = cv2.convexHull(pixels.astype(np.float32)).reshape(-1, 2).astype(float)
    box = OrientedBox.around(outline)
    if kind in WITH_BOW:
        stern, bow = view.project(parts[0].to_world([(0, -0.5, 0.5), (0, 0.5, 0.5)]))
        box = OrientedBox.along(outline, angle_of(*(bow - stern)))
    bbox, has_bow = upright_box(outline), kind in WITH_BOW
    return Target(label=str(kind), box=box, bbox=bbox, has_heading=has_bow, outline=outline)
