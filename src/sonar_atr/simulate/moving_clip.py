"""A forward-looking clip from a vehicle that closes on fixed objects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import UsageError
from sonar_atr.core.targets import LabelledFrame
from sonar_atr.simulate.echoes import Scene
from sonar_atr.simulate.labelled_frames import render_frame
from sonar_atr.simulate.placing import place, scatter_rocks
from sonar_atr.simulate.seabed import random_seabed
from sonar_atr.simulate.shapes import Body, Span, shape_names
from sonar_atr.simulate.views import FanView

POSE_COLUMNS = ("time_s", "north_m", "east_m", "heading_deg", "altitude_m")


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames in order, the objects in world axes, and the sonar's `poses`, a row a frame.

    The columns of `poses` are `POSE_COLUMNS`. The sonar starts at 0, 0 and looks north.
    """

    frames: list[LabelledFrame]
    poses: Array
    objects: tuple[Body, ...]
    rate_hz: float


def clip(
    n: int = 40,
    *,
    shapes: str | Sequence[str] = "hull",
    targets: int = 1,
    seabed: str | Sequence[str] = "sand",
    headings_deg: Span = (0, 360),
    rocks: int = 0,
    rate_hz: float = 10.0,
    speed_m_s: float = 0.5,
    turn_deg_s: float = 2.0,
    size: tuple[int, int] = (320, 480),
    resolution_m: float = 0.06,
    seed: int = 0,
) -> Clip:
    """`n` frames like those of `frames(sonar="forward-looking")`, from a steady turn to starboard.

    Every object is wholly in view for the first 4 seconds. One that the fan's edge cuts later
    is among that frame's `ignored` boxes.
    """
    if not (n >= 1 and rate_hz > 0 and targets >= 0 and math.isfinite(speed_m_s + turn_deg_s)):
        raise UsageError(
            "a clip needs a frame, a rate above 0, finite motion and 0 or more targets"
        )
    names = shape_names(shapes)
    rng = np.random.default_rng(seed)
    view = FanView.random(size, resolution_m, rng)
    views = []
    for _ in range(n):
        views.append(view)
        course = math.radians(view.heading_deg + turn_deg_s / rate_hz / 2)
        view = replace(
            view,
            east_m=view.east_m + speed_m_s / rate_hz * math.sin(course),
            north_m=view.north_m + speed_m_s / rate_hz * math.cos(course),
            heading_deg=(view.heading_deg + turn_deg_s / rate_hz) % 360,
        )
    wanted = [names[i % len(names)] for i in range(targets)]
    bodies = place(wanted, views[: math.ceil(4 * rate_hz)], headings_deg, rng, targets)
    clutter = scatter_rocks(rocks, partial(views[0].random_ground, rng), bodies, rng)
    scene = Scene(random_seabed(seabed, rng), (*bodies, *clutter))

    frames = []
    for index, view in enumerate(views):
        seen = [(view.target(b), view.contains(view.project(b.points()))) for b in bodies]
        frame = LabelledFrame(
            name=f"{index:05d}.png",
            load=partial(render_frame, view, scene, seed, index, index / rate_hz),
            targets=tuple(target for target, inside in seen if inside.all()),
            ignored=tuple(t.box for t, inside in seen if inside.any() and not inside.all()),
            group=f"clip-{seed}",
        )
        frames.append(frame)
    poses = [
        (i / rate_hz, v.north_m, v.east_m, v.heading_deg, v.altitude_m) for i, v in enumerate(views)
    ]
    return Clip(frames, np.array(poses), tuple(bodies), rate_hz)
