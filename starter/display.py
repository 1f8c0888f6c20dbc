"""What comes between the seabed and a user's picture: the vehicle, the recorder and the screen."""

import string

import cv2
import numpy as np

from sonar_atr.core.boxes import axes
from sonar_atr.features.starter.pixels import LEVEL

_LETTERS = list(string.ascii_letters + 3 * string.digits + "    .:")


def displayed(picture, has_pings, rng):
    """The picture after smoothing, the vehicle's faults, a display's curve and JPEG."""
    echo = -np.log(1 - picture / np.float32(256))
    if rng.random() < 0.65:  # Many sonars average several looks, which tames the speckle.
        smooth = cv2.GaussianBlur(echo, (0, 0), rng.uniform(0.5, 1.1))
        echo += rng.uniform(0.5, 1) * (smooth - echo)
    echo /= echo[picture > 0].mean()
    if rng.random() < 0.4:  # Shells and silt change the seabed's brightness in patches.
        patches = _smooth_noise(rng.integers(4, 40, 2), echo.shape, rng)
        echo *= np.exp(rng.uniform(-0.8, 0.8) * np.clip(2 * (patches - rng.uniform(0, 1.5)), 0, 1))
    if has_pings:
        _disturb_pings(echo, rng)
    if rng.random() < 0.2:  # Log-scaled samples, as fishfinders store them.
        knee = rng.uniform(0.1, 0.6)
        echo = np.log1p(echo / knee) / np.log1p(1 / knee)
    else:
        echo **= rng.uniform(0.7, 1.7)
    grey = np.clip(echo * rng.uniform(25, 120), 1, 255).astype(np.uint8)
    if rng.random() < 0.5:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
        grey = cv2.imdecode(cv2.imencode(".jpg", grey, quality)[1], cv2.IMREAD_GRAYSCALE)
    return grey if has_pings else np.maximum(grey, 1) * (picture > 0)


def _disturb_pings(echo, rng):
    rows, cols = echo.shape
    if rng.random() < 0.5:  # Roll.
        roll = _smooth_noise((rows // rng.integers(2, 14), rng.integers(2, 5)), echo.shape, rng)
        echo *= np.exp(rng.uniform(0, 0.3) * roll)
    if rng.random() < 0.3:  # The sea's surface, as a wavering line or a haze.
        wavering = rng.uniform(0, 4) * _smooth_noise((rng.integers(3, 40), 1), (rows, 1), rng)
        beyond = np.arange(cols) - rng.uniform(0, cols) - wavering
        width, patchy = rng.lognormal(0.5, 1), _smooth_noise((40, 1), (rows, 1), rng)
        echo *= 1 + rng.uniform(0.4, 2) * np.exp(0.5 * patchy - (beyond / width) ** 2)
    for _ in range(rng.choice([0, 0, 0, 1, 4])):  # Shoals and wakes: soft, and with no shadow.
        echo += rng.uniform(0.6, 6) * _cloud(echo.shape, rng)
    for _ in range(rng.choice([0, 0, 0, 0, 2])):  # The scars of anchors, and weed in streaks.
        path = np.cumsum(np.cumsum(rng.normal(0, 2.5, (rng.integers(4, 14), 2)), axis=0), axis=0)
        scar = np.zeros_like(echo)
        points = (path + rng.uniform(0, (cols, rows))).astype(np.int32)
        cv2.polylines(scar, [points], False, (rng.uniform(0.3, 0.8),), int(rng.integers(2, 9)))
        echo *= 1 - cv2.GaussianBlur(scar, (0, 0), rng.uniform(1, 2.5))
    for _ in range(rng.choice([0, 0, 0, 2, 12])):  # Another sounder's pings, and fish.
        x, y = rng.integers((cols, rows))
        long, high = (rng.integers(4, 60), 1) if rng.random() < 0.6 else rng.integers(1, 4, 2)
        echo[y : y + high, x : x + long] += rng.uniform(0.7, 4)


def _cloud(shape, rng):
    """0..1 in a ragged patch of any size, which is as often over the water column as not."""
    middle = rng.uniform(0, shape[::-1]) * (rng.choice([0.15, 1]), 1)
    offsets = np.dstack(np.meshgrid(*map(np.arange, shape[::-1]))) - middle
    reach = ((offsets @ axes(rng.uniform(0, 180)) / rng.lognormal(2, 0.6, 2)) ** 2).sum(axis=2)
    ragged = 0.25 * _smooth_noise((rng.integers(10, 60),) * 2, shape, rng)
    grain = np.exp(rng.uniform(0, 0.5) * _smooth_noise(np.divide(shape, 2).astype(int), shape, rng))
    return np.clip((1 - np.sqrt(reach) + ragged * (reach < 4)) * rng.uniform(0.7, 2), 0, 1) * grain


def overlay(image, rng):
    """Draw on a levelled crop what is not seabed: lost pings, a blank, a grid or text."""
    side, draw = len(image), rng.random()
    ink = (float(LEVEL * rng.choice([rng.uniform(1.3, 2.8), rng.uniform(0, 0.4)], p=(0.8, 0.2))),)
    if draw > 0.75:  # The edge of a swath or a page, or a hole in a mosaic.
        corners = rng.uniform(0, side, 2) + rng.normal(0, rng.choice([8, 20, 300]), (5, 2))
        blank = ink if np.ptp(corners) > side and rng.random() < 0.5 else (0,)
        cv2.fillConvexPoly(image, cv2.convexHull(corners.astype(np.int32)), blank)
    elif draw < 0.2:
        first = rng.integers(side)
        image[first : first + rng.integers(1, 12)] *= rng.choice([0, rng.uniform(0.1, 0.7)])
    elif draw < 0.3:
        for at in range(rng.integers(side), side, rng.integers(30, side)):
            (image if rng.random() < 0.5 else image.T)[at : at + rng.integers(1, 3)] = ink[0]
    else:
        shrink = rng.uniform(1.5, 6)
        mask = np.zeros((round(side * shrink),) * 2, np.uint8)
        x, y = rng.integers(-len(mask) // 4, 3 * len(mask) // 4), rng.integers(20, len(mask))
        for line in range(rng.integers(1, 4)):
            words = "".join(rng.choice(_LETTERS, rng.integers(2, 18)))
            at = int(x), int(y + 34 * line)
            cv2.putText(
                mask, words, at, cv2.FONT_HERSHEY_SIMPLEX, 1, (255,), int(rng.integers(1, 4))
            )
        if rng.random() < 0.3:  # On a panel.
            panel = cv2.dilate(mask, np.ones((21, 41), np.uint8))
            image *= cv2.resize(panel, image.shape, interpolation=cv2.INTER_NEAREST) == 0
        image += (
            cv2.resize(mask, image.shape, interpolation=cv2.INTER_AREA) / 255 * (ink[0] - image)
        )


def _smooth_noise(knots, shape, rng):
    noise = rng.standard_normal(knots, np.float32)
    return cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC)
