"""Objects on the seabed, as triangle meshes. World axes: x east, y north, z up, in metres."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import UsageError

Span = tuple[float, float]

# The length in metres, then width and height as shares of it.
_SIZES: dict[str, tuple[Span, Span, Span]] = {
    "block": ((0.8, 2.0), (0.5, 0.75), (0.38, 0.5)),
    "cone": ((0.7, 1.4), (1, 1), (0.45, 0.55)),
    "cylinder": ((1.5, 2.6), (0.22, 0.28), (0.22, 0.28)),
    "sphere": ((0.5, 1.2), (1, 1), (1, 1)),
    "pipe": ((2.4, 3.0), (0.125, 0.14), (0.125, 0.14)),
    "torus": ((1.5, 2.0), (1, 1), (0.2, 0.2)),
    "hull": ((5.0, 8.0), (0.28, 0.34), (0.13, 0.16)),
    "rock": ((0.3, 1.6), (0.6, 0.95), (0.25, 0.55)),
}
SHAPES = ("block", "cone", "cylinder", "sphere", "pipe", "torus", "hull")
SMALL_SHAPES = SHAPES[:-1]
_ROCK_FORMS = 16


@dataclass(frozen=True, slots=True)
class Body:
    """A shape on the seabed. Its length lies along `heading_deg`, clockwise from north."""

    shape: str
    east_m: float
    north_m: float
    length_m: float
    width_m: float
    height_m: float
    heading_deg: float = 0.0
    form: int = 0

    @property
    def has_bow(self) -> bool:
        return self.shape == "hull"

    @property
    def is_round(self) -> bool:
        return self.shape in ("cone", "sphere", "torus")

    @property
    def radius_m(self) -> float:
        """The reach of the footprint from its centre."""
        return (self.length_m if self.is_round else math.hypot(self.length_m, self.width_m)) / 2

    @property
    def reflectivity(self) -> float:
        """Backscatter, where sand has 1."""
        return 1.2 if self.shape == "rock" else 1.8

    def to_world(self, points: ArrayLike) -> Array:
        """Points (..., 3) to starboard, ahead and up, in shares of the size, as x, y, z."""
        heading = math.radians(self.heading_deg)
        sin, cos = math.sin(heading), math.cos(heading)
        axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        axes *= np.array([[self.width_m], [self.length_m], [self.height_m]])
        world: Array = np.asarray(points) @ axes + (self.east_m, self.north_m, 0)
        return world

    def points(self) -> Array:
        """(n, xyz): the mesh's corners."""
        return self.to_world(_unit_points(self.shape, self.form))

    def triangles(self) -> Array:
        """(n, 3 corners, xyz)."""
        return self.to_world(_unit_mesh(self.shape, self.form).reshape(-1, 3)).reshape(-1, 3, 3)


def shape_names(shapes: str | Sequence[str]) -> tuple[str, ...]:
    """One name or several, checked."""
    names = (shapes,) if isinstance(shapes, str) else tuple(shapes)
    if not names or not set(names) <= set(_SIZES):
        raise UsageError(f"shapes must be among {', '.join(_SIZES)}, not {list(names)}")
    return names


def random_heading(sector_deg: Span, rng: np.random.Generator) -> float:
    """A heading in the sector that runs clockwise from its first angle to its second."""
    first, last = sector_deg
    if not math.isfinite(last - first):
        raise UsageError(f"headings must be finite angles, not {sector_deg}")
    return rng.uniform(first, last if last >= first else first + (last - first) % 360)


def random_body(
    shape: str, rng: np.random.Generator, east_m: float, north_m: float, heading_deg: float
) -> Body:
    """A body of a size that is usual for its shape."""
    if shape != "rock":
        return sized_body(shape, east_m, north_m, heading_deg, rng.random(), rng.random())
    # Small rocks outnumber large ones.
    size, girth, form = rng.random() ** 2, rng.random(), int(rng.integers(_ROCK_FORMS))
    return sized_body(shape, east_m, north_m, heading_deg, size, girth, form)


def sized_body(
    shape: str,
    east_m: float,
    north_m: float,
    heading_deg: float,
    size: float = 0.5,
    girth: float = 0.5,
    form: int = 0,
) -> Body:
    """A body whose `size` and `girth` run from 0 to 1 over what is usual for its shape."""
    length, width, height = (
        low + share * (high - low)
        for (low, high), share in zip(_SIZES[shape], (size, girth, girth), strict=True)
    )
    place = float(east_m), float(north_m)
    return Body(shape, *place, length, length * width, length * height, heading_deg % 360, form)


@cache
def _unit_points(shape: str, form: int) -> Array:
    return np.unique(_unit_mesh(shape, form).reshape(-1, 3), axis=0)


@cache
def _unit_mesh(shape: str, form: int) -> Array:
    """Triangles that fill -1/2..1/2 across and ahead, and 0..1 up."""
    turn = np.linspace(0, 2 * np.pi, 25)
    match shape:
        case "block":
            mesh = _box((-1, -1, 0), (1, 1, 1))
        case "cone":
            mesh = _skin(_lathe([1, 1, 0.45, 0], [0, 0.1, 1, 1]))
        case "cylinder":
            mesh = _skin(_lathe([0, 1, 1, 0], [0, 0, 1, 1]))[..., [0, 2, 1]]
        case "pipe":
            mesh = _skin(_lathe([0.8, 1, 1, 0.8, 0.8], [0, 0, 1, 1, 0]))[..., [0, 2, 1]]
        case "sphere":
            mesh = _skin(_lathe(np.sin(turn[:13]), np.cos(turn[:13])))
        case "torus":
            mesh = _skin(_lathe(4 + np.cos(turn[::2]), np.sin(turn[::2])))
        case "hull":
            mesh = _hull()
        case _:
            rings = _lathe([1, 0.95, 0.75, 0.4, 0], [0, 0.35, 0.7, 0.95, 1], sides=9)
            rings[:-1, :-1] += np.random.default_rng(form).normal(0, 0.13, (4, 9, 3))
            rings[:, -1], rings[0, :, 2] = rings[:, 0], 0
            mesh = _skin(rings)
    low, high = mesh.min(axis=(0, 1)), mesh.max(axis=(0, 1))
    unit: Array = (mesh - low) / (high - low) - (0.5, 0.5, 0)
    return unit


def _hull() -> Array:
    """An open boat: a sharp raised bow, a square stern, thwarts and a wheelhouse aft."""
    ahead = np.linspace(-1, 1, 17)
    beam = np.where(ahead < 0, 1 - 0.2 * ahead**2, 1 - ahead**2)
    x, y = np.r_[beam, -beam[::-1], beam[0]], np.r_[ahead, ahead[::-1], -1]
    rail = 0.6 + 0.25 * np.maximum(y, 0) ** 2
    levels = [(0.7, 0.9, 0), (1, 1, 1), (0.86, 0.96, 1), (0.8, 0.93, 0.55), (0, 0.93, 0.55)]
    rings = np.array([np.c_[x * wide, y * long, rail * high] for wide, long, high in levels])
    thwarts = [_box((-0.75, at, 0.3), (0.75, at + 0.04, 0.55)) for at in (-0.1, 0.15, 0.4)]
    return np.concatenate([_skin(rings), _box((-0.5, -0.72, 0.3), (0.5, -0.35, 1)), *thwarts])


def _box(low: tuple[float, ...], high: tuple[float, ...]) -> Array:
    """Four walls and a lid."""
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    rings = [
        np.c_[plan, np.full(5, z)] for plan, z in ((corners, 0), (corners, 1), (0 * corners, 1))
    ]
    return _skin(np.array(rings) * np.subtract(high, low) + low)


def _lathe(radii: Array | list[float], heights: Array | list[float], sides: int = 32) -> Array:
    """Closed rings (rings, sides + 1, xyz) of a profile turned about z."""
    turn = np.linspace(0, 2 * np.pi, sides + 1)
    x, y = np.outer(radii, np.cos(turn)), np.outer(radii, np.sin(turn))
    return np.stack([x, y, np.outer(heights, np.ones_like(turn))], axis=-1)


def _skin(rings: Array) -> Array:
    """The triangles that join each ring to the next."""
    a, b, c, d = rings[:-1, :-1], rings[:-1, 1:], rings[1:, 1:], rings[1:, :-1]
    mesh = np.concatenate(
        [np.stack(corners, -2).reshape(-1, 3, 3) for corners in ((a, b, c), (a, c, d))]
    )
    areas = np.linalg.norm(np.cross(mesh[:, 1] - mesh[:, 0], mesh[:, 2] - mesh[:, 0]), axis=1)
    kept: Array = mesh[areas > 1e-9]
    return kept
