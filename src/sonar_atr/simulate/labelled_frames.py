"""Single frames with exact labels, to train and test detectors."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Literal

import numpy as np

from sonar_atr.core.errors import UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.targets import LabelledFrame
from sonar_atr.simulate.echoes import Scene
from sonar_atr.simulate.placing import place, scatter_rocks
from sonar_atr.simulate.seabed import random_seabed
from sonar_atr.simulate.shapes import SMALL_SHAPES, Span, shape_names
from sonar_atr.simulate.views import FanView, SwathView, View

Sonar = Literal["side-scan", "forward-looking"]


def frames(
    n: int,
    *,
    sonar: Sonar = "side-scan",
    shapes: str | Sequence[str] = SMALL_SHAPES,
    seabed: str | Sequence[str] = ("sand", "ripples", "mud"),
    headings_deg: Span = (0, 360),
    targets: int | tuple[int, int] = (1, 3),
    rocks: int = 0,
    size: tuple[int, int] = (320, 480),
    resolution_m: float = 0.06,
    seed: int = 0,
) -> list[LabelledFrame]:
    """`n` 8-bit frames of `size` rows and columns, each rendered when it is loaded.

    A side-scan frame is a starboard swath in ground range. A forward-looking one is a fan in slant
    range, as wide as the columns allow up to 130 degrees, and shrunk to 1,024 pixels if larger.

    Each frame draws its seabed from `seabed`, and holds from `targets[0]` to `targets[1]` objects,
    clear of each other's shadows, and `rocks` unlabelled rocks. Shapes take turns, so classes are
    balanced. `headings_deg` are clockwise from image-up. Only the hull has a bow. Frame i is the
    same whatever `n` is.
    """
    names = shape_names(shapes)
    fewest, most = (targets, targets) if isinstance(targets, int) else targets
    if not 0 <= fewest <= most:
        raise UsageError(f"targets must be a count or a rising pair of counts, not {targets}")
    if sonar not in ("side-scan", "forward-looking"):
        raise UsageError(f"the sonar must be side-scan or forward-looking, not {sonar!r}")
    made, turn = [], 0
    for index in range(n):
        rng = np.random.default_rng([seed, index])
        view = (SwathView if sonar == "side-scan" else FanView).random(size, resolution_m, rng)
        wanted = [names[(turn + i) % len(names)] for i in range(rng.integers(fewest, most + 1))]
        bodies = place(wanted, [view], headings_deg, rng, fewest)
        turn += len(bodies)
        clutter = scatter_rocks(rocks, partial(view.random_ground, rng), bodies, rng)
        scene = Scene(random_seabed(seabed, rng), (*bodies, *clutter))
        load = partial(render_frame, view, scene, seed, index)
        labels = tuple(map(view.target, bodies))
        made.append(LabelledFrame(name=f"{index:05d}.png", load=load, targets=labels))
    return made


@lru_cache(maxsize=512)  # Training loads each frame several times.
def render_frame(
    view: View, scene: Scene, seed: int, index: int, time_s: float | None = None
) -> Frame:
    """The view's picture of the scene, with the speckle of frame `index`."""
    picture = view.picture(scene, np.random.default_rng([seed, index, 1]))
    return Frame(picture, view.geometry, index=index, time_s=time_s)
