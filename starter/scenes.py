"""Simulated pictures as untidy as real ones, with objects at the detector's working scale."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from display import displayed
from objects import LITTER, SMALL, WRECKS, built, corners, label

from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.frames import Frame
from sonar_atr.core.targets import LabelledFrame
from sonar_atr.detect.net.training_frames import filled
from sonar_atr.detect.resample import clipped
from sonar_atr.simulate.echoes import Scene
from sonar_atr.simulate.receiver import Receiver
from sonar_atr.simulate.seabed import SEABEDS, random_seabed
from sonar_atr.simulate.views import FanView, SwathView

SIZE = (320, 384)
# The kinds of object in each sort of picture, their lengths in pixels, and metres a pixel.
SORTS = {
    "small": ([*SMALL, "cylinder", "cylinder", "block"], (6.5, 30), (0.05, 0.12)),
    "wrecks": (
        [*WRECKS, *WRECKS, *WRECKS, *SMALL, "ship", "shell", "shell"],
        (44, 160),
        (0.06, 0.3),
    ),
    "fans": ([*SMALL, *LITTER, *LITTER, "boat", "boat", "ship"], (14, 90), (0.03, 0.08)),
}
_LEAST_SHOWING = 14
_RELIEF = ("holes_m", "boulders_m", "weed_m", "reef_m", "banks_m", "furrows_m")
_VARIED = ("grain_m", "lumps_m", "ledges_m", "mottle", "patches", "clump_m", *_RELIEF)


def labelled(sort, seed):
    """One picture. In side-scan, its shadows fall to the right."""
    rng = np.random.default_rng([list(SORTS).index(sort), seed])
    view, seabed = _view(sort, rng.uniform(*SORTS[sort][2]), rng), _seabed(rng)
    parts, targets, taken = [], [], []
    for _ in range({"fans": 12, "wrecks": 4, "small": 7}[sort]):
        kind, length_px = random_kind(sort, rng)
        some = built(kind, np.array(view.random_ground(rng)), length_px * view.resolution_m, rng)
        points = corners(some)
        room = OrientedBox.around(view.project(np.r_[points, view.shadow_of(points)]))
        is_seen = view.contains(view.project(points)).mean() > (0.95 if sort == "fans" else 0.6)
        fits = seabed.reef_m + seabed.banks_m < points[:, 2].max() < 0.4 * view.altitude_m
        if is_seen and fits and not any(room.overlap(other) for other in taken):
            parts += some
            taken.append(room)
            targets.append(clipped(label(kind, some, view), SIZE[::-1]))
    clutter = [
        stone
        for stone in _stones(view, rng)
        if not any(room.overlap(_footprint(stone, view)) for room in taken)
    ]
    picture = view.picture(Scene(seabed, (*parts, *clutter)), rng)
    frame = Frame(displayed(picture, sort != "fans", rng), view.geometry)
    smooth = cv2.GaussianBlur(np.sqrt(frame.image, dtype=np.float32), (0, 0), 1.5)
    shown = [t for t, room in zip(targets, taken, strict=True) if t and _shows(room, smooth)]
    return LabelledFrame(
        name=f"{sort} {seed}",
        load=partial(replace, frame),
        targets=tuple(shown),
        ignored=tuple(target.box for target in targets if target and target not in shown),
    )


def random_kind(sort, rng):
    """A kind of object, and its length in pixels."""
    kinds, (least, most), _ = SORTS[sort]
    kind = str(rng.choice(kinds))
    if sort == "wrecks" and kind in SMALL:
        least, most = least / 3.5, most / 2.5
    return kind, np.exp(rng.uniform(np.log(least), np.log(most)))


def boulder_field(middle_m, resolution_m, rng):
    """Rocks that lie too close together to be taken for objects."""
    spread_px = rng.uniform(8, 26, 2)
    places_m = (
        middle_m + rng.normal(0, spread_px, (int(spread_px.prod() / 12) + 14, 2)) * resolution_m
    )
    return [built("rock", at, rng.uniform(2.5, 10) * resolution_m, rng)[0] for at in places_m]


def _shows(room, smooth):
    """Whether a box about an object and its shadow differs from the seabed beside it."""
    wider = replace(room, length=room.length + 40, width=room.width + 40)
    inside, around = (filled(box.corners, SIZE[::-1]) > 0 for box in (room, wider))
    seabed = smooth[around & ~inside]
    deviations = (smooth[inside] - np.median(seabed)) / (seabed.std() + 1e-3)
    return np.sum(deviations**2 - 1) > _LEAST_SHOWING * np.sqrt(inside.sum())


def _view(sort, resolution_m, rng):
    if sort == "fans":
        return FanView.random(SIZE, resolution_m, rng)
    altitude_m = SIZE[1] * resolution_m * rng.uniform(0.08, 0.3) * (1.5 if sort == "wrecks" else 1)
    blur = rng.uniform(0.4, 1.1)
    receiver = Receiver(
        near_blur=blur,
        far_blur=blur * rng.uniform(1, 2),
        grain=rng.uniform(0.3, 1),
        pulse=rng.uniform(0.5, 1),
        gain_power=rng.uniform(0.7, 1.1),
        loss_db_m=0.003 / resolution_m * rng.uniform(0, 2),
        noise=np.exp(rng.uniform(np.log(0.005), np.log(0.3))),
    )
    is_slant = rng.random() < 0.4
    near_m = altitude_m * (rng.uniform(0.3, 0.9) if is_slant else rng.uniform(0.1, 2))
    return SwathView(SIZE, resolution_m, altitude_m, near_m, 0, receiver, is_slant)


def _seabed(rng):
    """Any kind, often with the clutter of another on it, and with every measure varied."""
    seabed = random_seabed([*SEABEDS, "ripples", "ripples", "rock", "rock", "rock", "sand"], rng)
    other = random_seabed(SEABEDS, rng)
    if rng.random() < 0.5:
        seabed = seabed._replace(**{k: max(getattr(seabed, k), getattr(other, k)) for k in _RELIEF})
    seabed = seabed._replace(**{k: getattr(seabed, k) * rng.lognormal(0, 0.45) for k in _VARIED})
    stretch = rng.lognormal(-0.1, 0.6)
    return seabed._replace(
        wavelength_m=seabed.wavelength_m * stretch,
        ripple_m=seabed.ripple_m * stretch,
        cover=rng.uniform(0.1, 0.9),
        weed_tone=rng.uniform(-2, 0.7),
    )


def _stones(view, rng):
    """Pebbles all over, and some boulder fields."""
    resolution_m = view.resolution_m
    stones = [
        built("rock", np.array(view.random_ground(rng)), rng.uniform(1.5, 4) * resolution_m, rng)[0]
        for _ in range(rng.choice([0, 8, 60]))
    ]
    for _ in range(rng.choice([0, 0, 0, 1, 2])):
        stones += boulder_field(np.array(view.random_ground(rng)), resolution_m, rng)
    return stones


def _footprint(stone, view):
    x, y = view.project(np.array([[stone.east_m, stone.north_m, 0]]))[0]
    return OrientedBox(x, y, 12, 12, 0)
