"""Where objects and rocks go."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.errors import UsageError
from sonar_atr.simulate.shapes import Body, Span, random_body, random_heading
from sonar_atr.simulate.views import View

TRIES = 300


def place(
    shapes: Sequence[str],
    views: Sequence[View],
    headings_deg: Span,
    rng: np.random.Generator,
    fewest: int,
) -> list[Body]:
    """Bodies wholly in all views and clear of others' shadows: all that fit, `fewest` or more."""
    view = views[0]
    bodies: list[Body] = []
    taken: list[OrientedBox] = []
    for shape in shapes:
        for _ in range(TRIES):
            body = random_body(
                shape, rng, *view.random_ground(rng), random_heading(headings_deg, rng)
            )
            points = body.points()
            shadow = view.shadow_of(points)
            shown = np.r_[points, 0.7 * points + 0.3 * shadow]  # The shadow's far part may be cut.
            if not all(each.contains(each.project(shown)).all() for each in views):
                continue
            box = OrientedBox.around(view.project(np.r_[points, shadow]))
            if not any(box.overlap(other) for other in taken):
                bodies.append(body)
                taken.append(
                    OrientedBox(box.x, box.y, box.length + 12, box.width + 12, box.angle_deg)
                )
                break
        else:
            break
    if len(bodies) < fewest:
        raise UsageError(
            f"only {len(bodies)} of {fewest} objects fit in the frame: ask for fewer, "
            "or for more or larger pixels"
        )
    return bodies


def scatter_rocks(
    count: int,
    random_ground: Callable[[], Iterable[float]],
    objects: Sequence[Body],
    rng: np.random.Generator,
) -> list[Body]:
    """Up to `count` rocks, none within a metre of an object."""
    circles = np.array([(b.east_m, b.north_m, b.radius_m) for b in objects]).reshape(-1, 3)
    rocks: list[Body] = []
    for _ in range(count * TRIES):
        east, north = random_ground()
        rock = random_body("rock", rng, east, north, rng.uniform(0, 360))
        gaps = np.hypot(circles[:, 0] - east, circles[:, 1] - north) - circles[:, 2]
        if (gaps > rock.radius_m + 1).all():
            rocks.append(rock)
        if len(rocks) == count:
            break
    return rocks
