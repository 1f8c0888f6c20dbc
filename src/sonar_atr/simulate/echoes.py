"""The renderer: the mean echo of a scene along any set of beams.

A beam is a vertical half-plane from the sonar: one side of a side-scan ping, or one bearing of a
forward-looking fan. Its rays are named by their *reach*, the ground range at which they would
meet z = 0. The beam slices each mesh, and a depth buffer over reach keeps each ray's first hit,
so shadows are cast exactly, overhangs included. Each lit patch then adds its echo at its slant
range, which gives layover and the empty water column.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.jit import kernel
from sonar_atr.core.threads import map_threads
from sonar_atr.simulate.seabed import TILE, Seabed, noise_tile
from sonar_atr.simulate.shapes import Body

DIFFUSE = 0.1
"""What a surface scatters back at grazing incidence, beside Lambert's cosine."""
_BEAMS_A_JOB = 512


@dataclass(frozen=True, eq=False)
class Scene:
    """A seabed and all that lies on it."""

    seabed: Seabed
    bodies: tuple[Body, ...] = ()


def echoes(
    scene: Scene,
    east_m: ArrayLike,
    north_m: ArrayLike,
    altitude_m: ArrayLike,
    azimuth_deg: ArrayLike,
    *,
    start_m: float,
    step_m: float,
    samples: int,
) -> Array:
    """Intensity (beams, samples) in equal steps of slant range, before loss, blur and speckle.

    The sonar's position and each beam's azimuth, clockwise from north, broadcast to one a beam.
    """
    azimuth = np.radians(azimuth_deg)
    columns = np.broadcast_arrays(east_m, north_m, altitude_m, np.sin(azimuth), np.cos(azimuth))
    beams = np.column_stack(columns).astype(float)
    meshes = [body.triangles() for body in scene.bodies]
    triangles = np.concatenate([np.empty((0, 3, 3)), *meshes])
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    firsts = np.cumsum([0, *map(len, meshes)], dtype=np.int64)
    circles = np.array(
        [(body.east_m, body.north_m, body.radius_m, body.reflectivity) for body in scene.bodies],
        dtype=float,
    ).reshape(-1, 4)
    world = Seabed(*map(float, scene.seabed)), noise_tile(), triangles, normals, firsts, circles
    intensity = np.zeros((len(beams), samples), np.float32)

    def render(first: int) -> None:
        part = slice(first, first + _BEAMS_A_JOB)
        _render(beams[part], *world, float(start_m), float(step_m), intensity[part])

    map_threads(render, range(0, len(beams), _BEAMS_A_JOB))
    return intensity


@kernel(fastmath=True)
def _render(
    beams: Array,
    seabed: Seabed,
    tile: Array,
    triangles: Array,
    normals: Array,
    firsts: Array,
    circles: Array,
    start: float,
    step: float,
    intensity: Array,
) -> None:
    far = start + step * intensity.shape[1]
    rays = 2 * int(far / step) + 2  # The top of a tall body at far range has a reach beyond it.
    hit_ground, hit_echo, horizons = np.empty(rays), np.empty(rays), np.empty(rays)
    cos, sin = math.cos(seabed.turn_rad), math.sin(seabed.turn_rad)
    for index in range(len(beams)):
        beam, out = beams[index], intensity[index]
        x, y, altitude, east, north = beam[0], beam[1], beam[2], beam[3], beam[4]
        for ray in range(rays):
            hit_ground[ray], horizons[ray] = 1e9, 0.0
        for body in range(len(circles)):
            dx, dy, radius = circles[body, 0] - x, circles[body, 1] - y, circles[body, 2]
            along = dx * east + dy * north
            if abs(dx * north - dy * east) < radius and -radius < along < far + radius:
                for at in range(firsts[body], firsts[body + 1]):
                    strength = circles[body, 3]
                    _slice(triangles, normals, at, beam, step, strength, hit_ground, hit_echo)

        # Walk the seabed outwards, from far enough back for its shadows to reach the first sample.
        first = int(max(math.sqrt(max(start * start - altitude * altitude, 0.0)) - 1, 0.0) / step)
        horizon, last_z = 0.0, 0.0
        for at in range(first, rays // 2):
            ground = at * step
            px, py = x + ground * east, y + ground * north
            u, v = px * cos + py * sin + seabed.shift_x_m, py * cos - px * sin + seabed.shift_y_m
            z, backscatter = _ground(seabed, tile, u, v)
            depth = max(altitude - z, 0.01)
            reach = ground * altitude / depth
            ray = min(int(reach / step + 0.5), rays - 1)
            if at > first and reach > horizon and hit_ground[ray] > ground:
                middle, slope = ground - step / 2, (z - last_z) / step
                slant = math.sqrt(middle * middle + depth * depth)
                facing = max(depth + slope * middle, 0.0) / (slant * math.sqrt(1 + slope * slope))
                lit = (reach - horizon) / step * depth * depth / (altitude * slant)
                _add(out, (slant - start) / step, lit * (DIFFUSE + facing) * backscatter)
            horizon, last_z = max(horizon, reach), z
            horizons[at] = horizon

        for ray in range(1, rays):
            ground, reach = hit_ground[ray], ray * step
            if ground < far and reach > horizons[int(ground / step)]:
                length = math.sqrt(reach * reach + altitude * altitude)
                slant = length * ground / reach
                # Growth and corrosion make a body's echo uneven.
                px, py = x + ground * east, y + ground * north
                growth = _noise(tile, 25 * px, 25 * py)[0]
                lit = slant * altitude / (length * length)
                _add(out, (slant - start) / step, lit * hit_echo[ray] * math.exp(0.4 * growth))


@kernel(fastmath=True)
def _slice(
    triangles: Array,
    normals: Array,
    at: int,
    beam: Array,
    step: float,
    strength: float,
    hit_ground: Array,
    hit_echo: Array,
) -> None:
    """Cut one triangle by the beam's plane, and draw the cut into the depth buffer."""
    x, y, altitude, east, north = beam[0], beam[1], beam[2], beam[3], beam[4]
    cuts, ground0, depth0, ground1, depth1 = 0, 0.0, 0.0, 0.0, 0.0
    for a in range(3):
        b = (a + 1) % 3
        ax, ay = triangles[at, a, 0] - x, triangles[at, a, 1] - y
        bx, by = triangles[at, b, 0] - x, triangles[at, b, 1] - y
        off_a, off_b = ax * north - ay * east, bx * north - by * east
        if (off_a < 0) != (off_b < 0):
            share = off_a / (off_a - off_b)
            z = triangles[at, a, 2] + share * (triangles[at, b, 2] - triangles[at, a, 2])
            ground0, depth0 = ground1, depth1
            ground1 = (ax + share * (bx - ax)) * east + (ay + share * (by - ay)) * north
            depth1 = max(altitude - z, 0.01)
            cuts += 1
    if cuts != 2:
        return
    ray0, ray1 = ground0 * altitude / (depth0 * step), ground1 * altitude / (depth1 * step)
    outward = normals[at, 0] * east + normals[at, 1] * north
    last = min(math.floor(max(ray0, ray1)), len(hit_ground) - 1)
    for ray in range(max(math.floor(min(ray0, ray1)) + 1, 1), last + 1):
        reach = ray * step
        share = (reach * depth0 - altitude * ground0) / (
            altitude * (ground1 - ground0) - reach * (depth1 - depth0)
        )
        ground = ground0 + share * (ground1 - ground0)
        if 0 < ground < hit_ground[ray]:
            facing = abs(outward * reach - normals[at, 2] * altitude)
            facing /= math.sqrt(reach * reach + altitude * altitude)
            hit_ground[ray] = ground
            hit_echo[ray] = strength * (DIFFUSE + facing + facing**16)  # The last is the glint.


@kernel(fastmath=True)
def _ground(seabed: Seabed, tile: Array, x: float, y: float) -> tuple[float, float]:
    """The seabed's height and backscatter. The scales are skewed so that the tile never repeats."""
    grain, mottle = _noise(tile, 23 * x + 7 * y, 23 * y - 7 * x)
    lump, spot = _noise(tile, 3.1 * x - 1.9 * y, 3.1 * y + 1.9 * x)
    bend, patch = _noise(tile, 0.47 * x, 0.29 * y)
    z = seabed.grain_m * grain + seabed.lumps_m * lump
    z += seabed.ledges_m * (min(max(2 * spot + patch, -0.5), 0.5) + 0.09 * grain * (spot > 0))
    if seabed.ripple_m > 0:
        phase = 2 * math.pi * x / seabed.wavelength_m + 3 * bend + 0.9 * spot
        z += seabed.ripple_m * min(max(0.9 + 0.35 * patch, 0.0), 1.3) * math.sin(phase)
    shells = 8 * max(mottle - 2.4, 0.0)
    level = seabed.mottle * (mottle + shells) + seabed.patches * (patch + 0.5 * spot)
    if seabed.holes_m + seabed.boulders_m + seabed.weed_m + seabed.reef_m > 0:
        rise, tone = _clutter(seabed, tile, x, y, grain)
        z, level = z + rise, level + tone
    if seabed.banks_m > 0:
        z += seabed.banks_m * math.tanh(2 * bend + 0.15 * lump)
    if seabed.furrows_m > 0:  # A trawl's doors plough two sets of grooves, with a lip each side.
        for spacing, across in ((7.0, y + 0.15 * bend), (11.0, 0.4 * x + 0.9 * y + 0.2 * patch)):
            off = ((across % spacing - spacing / 2) / (0.4 * seabed.clump_m)) ** 2
            z += seabed.furrows_m * min(max(1 + patch, 0.0), 1.5) * (off - 1) * math.exp(-off / 2)
    return z, seabed.reflectivity * math.exp(level)


@kernel(fastmath=True)
def _clutter(seabed: Seabed, tile: Array, x: float, y: float, grain: float) -> tuple[float, float]:
    """What holes, boulders, weed and reef add to the height and to the log backscatter."""
    x, y = x / seabed.clump_m, y / seabed.clump_m
    pit, bump = _noise(tile, 4.3 * x + 1.1 * y, 4.3 * y - 1.1 * x)
    crag, bed = _noise(tile, 0.9 * x - 0.5 * y, 0.9 * y + 0.5 * x)
    zone = _noise(tile, 0.23 * x + 0.1 * y, 0.23 * y - 0.1 * x)[0] + 3 * seabed.cover - 1.5
    within = min(max(zone + 0.5, 0.0), 1.0)
    hole = min(max(1.5 * (pit - 2.5 + 1.5 * within), 0.0), 1.0)
    boulder = math.sqrt(max(bump - 4.5 + 3.6 * min(2 * within, 1.0), 0.0))
    weed = min(max(3 * (bed + 0.5 * pit + min(zone, 0.8) - 1.2), 0.0), 1.0)
    reef = min(max(2 * (zone + 0.3 * bed), 0.0), 1.0)
    rise = seabed.boulders_m * boulder - seabed.holes_m * hole
    rise += seabed.weed_m * weed * (1 + 0.25 * grain)
    rise += seabed.reef_m * reef * (abs(crag) + 0.2 * abs(bump) + 0.03 * grain - 0.3)
    tone = seabed.weed_tone * weed * (seabed.weed_m > 0) + 0.3 * reef * (seabed.reef_m > 0)
    return rise, tone


@kernel(fastmath=True)
def _noise(tile: Array, x: float, y: float) -> tuple[float, float]:
    column, row = math.floor(x), math.floor(y)
    right, down = x - column, y - row
    x0, x1 = column & (TILE - 1), (column + 1) & (TILE - 1)
    y0, y1 = row & (TILE - 1), (row + 1) & (TILE - 1)
    a, b, c, d = (1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down
    return (
        a * tile[y0, x0, 0] + b * tile[y0, x1, 0] + c * tile[y1, x0, 0] + d * tile[y1, x1, 0],
        a * tile[y0, x0, 1] + b * tile[y0, x1, 1] + c * tile[y1, x0, 1] + d * tile[y1, x1, 1],
    )


@kernel(fastmath=True)
def _add(out: Array, position: float, echo: float) -> None:
    """Share an echo between the two samples whose centres lie either side of it."""
    low = math.floor(position - 0.5)
    share = position - 0.5 - low
    if 0 <= low < len(out):
        out[low] += echo * (1 - share)
    if 0 <= low + 1 < len(out):
        out[low + 1] += echo * share
