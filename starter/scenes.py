"""Simulated pictures as untidy as real ones, with objects at the detector's working scale."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from objects import DEBRIS, LARGE, ROUND, SMALL, WITH_BOW, built

from sonar_atr.core.boxes import OrientedBox, angle_of, upright_box
from sonar_atr.core.frames import Frame
from sonar_atr.core.targets import LabelledFrame, Target
from sonar_atr.detect.resample import clipped, moved, resampled
from sonar_atr.simulate.echoes import Scene
from sonar_atr.simulate.receiver import Receiver
from sonar_atr.simulate.seabed import SEABEDS, random_seabed
from sonar_atr.simulate.views import FanView, SwathView

SIZE = (320, 384)
# The kinds of object in each sort of picture, their lengths in pixels, and metres a pixel.
SORTS = {
    "small": (list(SMALL), (8, 36), (0.04, 0.1)),
    "wrecks": (
        [*LARGE, *LARGE, *LARGE, "ship", "ribs", "cylinder", "tyre", "cage"],
        (28, 150),
        (0.06, 0.14),
    ),
    "fans": ([*SMALL, *DEBRIS, *DEBRIS, "boat", "boat", "ship"], (22, 100), (0.03, 0.08)),
}
_LOOK_SHARES = {"small": (0.7, 0.2, 0.05, 0.05), "wrecks": (0.4, 0.3, 0.15, 0.15), "fans": None}


def labelled(sort, seed):
    """One picture. Small objects get upright boxes that take in the shadow, as in mine hunting."""
    rng = np.random.default_rng([list(SORTS).index(sort), seed])
    kinds, lengths_px, resolutions_m = SORTS[sort]
    view = _view(sort, rng.uniform(*resolutions_m), rng)
    parts, targets, taken = [], [], []
    for _ in range(12 if sort == "fans" else 5):
        kind, heading_deg = rng.choice(kinds), rng.uniform(0, 360)
        length_m = np.exp(rng.uniform(*np.log(lengths_px))) * view.resolution_m
        length_m *= 0.6 if kind in ROUND and sort != "small" else 1
        some = built(kind, np.array(view.random_ground(rng)), length_m, heading_deg, rng)
        points = np.concatenate([part.points() for part in some])
        shaded = view.project(np.r_[points, view.shadow_of(points)])
        room = OrientedBox.around(shaded)
        is_seen = view.contains(view.project(points)).mean() > (0.95 if sort == "fans" else 0.6)
        is_low = points[:, 2].max() < 0.4 * view.altitude_m
        if is_seen and is_low and not any(room.overlap(other) for other in taken):
            target = _upright(kind, shaded) if sort == "small" else _oriented(kind, some, view)
            parts += some
            taken.append(room)
            targets.append(clipped(target, SIZE[::-1]))
    clutter = [
        stone
        for stone in _stones(view, rng)
        if not any(room.overlap(_footprint(stone, view)) for room in taken)
    ]
    picture = view.picture(Scene(_seabed(rng), (*parts, *clutter)), rng)
    frame = Frame(_displayed(picture, sort != "fans", rng), view.geometry)
    # Users' cut-outs are of either side, and lie either way up.
    look_deg = rng.choice([90, 270, 0, 180], p=_LOOK_SHARES[sort])
    shown = resampled(frame, None, look_deg)
    affine = np.eye(2, 3) if shown.affine is None else shown.affine
    frame = replace(shown.frame, image=np.rint(255 * shown.frame.image).astype(np.uint8))
    targets = tuple(moved(target, affine) for target in targets if target)
    return LabelledFrame(name=f"{sort} {seed}", load=partial(replace, frame), targets=targets)


def _view(sort, resolution_m, rng):
    if sort == "fans":
        return FanView.random(SIZE, resolution_m, rng)
    altitude_m = SIZE[1] * resolution_m * rng.uniform(0.1, 0.3) * (1.5 if sort == "wrecks" else 1)
    blur = rng.uniform(0.4, 1)
    receiver = Receiver(
        near_blur=blur,
        far_blur=blur * rng.uniform(1, 2),
        grain=rng.uniform(0.3, 0.9),
        pulse=rng.uniform(0.5, 1),
        gain_power=rng.uniform(0.7, 1.1),
        noise=np.exp(rng.uniform(np.log(0.01), np.log(0.3))),
    )
    return SwathView(SIZE, resolution_m, altitude_m, altitude_m * rng.uniform(0.6, 2), 0, receiver)


def _seabed(rng):
    seabed = random_seabed([*SEABEDS, "ripples"], rng)
    varied = ("grain_m", "lumps_m", "ledges_m", "mottle", "patches", "ripple_m")
    seabed = seabed._replace(**{k: getattr(seabed, k) * rng.lognormal(0, 0.5) for k in varied})
    stretch = rng.lognormal(-0.3, 0.55)
    return seabed._replace(
        wavelength_m=seabed.wavelength_m * stretch, ripple_m=seabed.ripple_m * stretch
    )


def _stones(view, rng):
    """Pebbles all over, and rocks that lie too close together to be taken for objects."""
    places = [(view.random_ground(rng), rng.uniform(1.5, 5)) for _ in range(rng.choice([0, 8, 60]))]
    for _ in range(rng.choice([0, 0, 1, 3])):
        middle, spread_px = view.random_ground(rng), rng.uniform(8, 30, 2)
        for _ in range(int(spread_px.prod() / 12) + 10):
            place = middle + rng.normal(0, spread_px) * view.resolution_m
            places.append((place, rng.uniform(3, 12)))
    return [
        built("rock", np.array(place), size_px * view.resolution_m, rng.uniform(0, 360), rng)[0]
        for place, size_px in places
    ]


def _footprint(stone, view):
    x, y = view.project(np.array([[stone.east_m, stone.north_m, 0]]))[0]
    return OrientedBox(x, y, 12, 12, 0)


def _upright(kind, pixels):
    x, y, width, height = upright_box(pixels)
    width = min(width, 4 * max(height, 12))  # The faint end of a long shadow is left out.
    box = OrientedBox(x + width / 2, y + height / 2, height + 8, width + 8, 0)
    return Target(label=str(kind), box=box, bbox=upright_box(box.corners), is_oriented=False)


def _oriented(kind, parts, view):
    pixels = view.project(np.concatenate([part.points() for part in parts]))
    outline = cv2.convexHull(pixels.astype(np.float32)).reshape(-1, 2).astype(float)
    box = OrientedBox.around(outline)
    if kind in WITH_BOW:
        stern, bow = view.project(parts[0].to_world([(0, -0.5, 0.5), (0, 0.5, 0.5)]))
        box = OrientedBox.along(outline, angle_of(*(bow - stern)))
    bbox = upright_box(outline)
    return Target(
        label=str(kind), box=box, bbox=bbox, has_heading=kind in WITH_BOW, outline=outline
    )


def _displayed(picture, has_pings, rng):
    """The picture after a vehicle's roll, lost pings, smoothing, a display's curve and JPEG."""
    echo, (rows, cols) = -np.log(1 - picture / np.float32(256)), picture.shape
    if rng.random() < 0.6:  # Many sonars average several looks, which tames the speckle.
        smooth = cv2.GaussianBlur(echo, (0, 0), rng.uniform(0.5, 1.1))
        echo += rng.uniform(0.5, 1) * (smooth - echo)
    if has_pings and rng.random() < 0.5:
        roll = cv2.resize(rng.normal(0, 1, (rows // rng.integers(2, 14), 2)), (cols, rows))
        echo *= np.exp(rng.uniform(0, 0.3) * roll)
    if has_pings and rng.random() < 0.15:
        first = rng.integers(rows)
        echo[first : first + rng.integers(1, 7)] *= rng.uniform(0, 0.4)
    echo /= echo[picture > 0].mean()
    if rng.random() < 0.4:  # Weed, banks and shells change the seabed's brightness in patches.
        patches = rng.normal(0, 1, rng.integers(4, 40, 2))
        patches = cv2.resize(patches, (cols, rows), interpolation=cv2.INTER_CUBIC)
        echo *= np.exp(rng.uniform(-0.8, 0.8) * np.clip(2 * (patches - rng.uniform(0, 1.5)), 0, 1))
    echo **= rng.uniform(0.6, 1.5)
    grey = np.clip(echo * rng.uniform(25, 100), 1, 255).astype(np.uint8)
    if rng.random() < 0.5:
        _, packed = cv2.imencode(
            ".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
        )
        grey = cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE)
    return grey if has_pings else np.maximum(grey, 1) * (picture > 0)
