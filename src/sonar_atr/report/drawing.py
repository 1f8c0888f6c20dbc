"""Boxes and captions on sonar pictures."""

import cv2
import numpy as np

from sonar_atr.core.arrays import Array, unit_image

Colour = tuple[int, int, int]
"""Red, green and blue."""

GREEN, ORANGE = (60, 220, 130), (255, 160, 40)
_FRACTION_BITS = 4


def in_colour(image: Array) -> Array:
    """A grey image of any type as RGB bytes, with its brightest echoes white."""
    pixels = unit_image(image)
    white = float(np.percentile(pixels[::2, ::2], 99.9)) or float(pixels.max()) or 1.0
    grey = (pixels * (255 / white)).clip(0, 255).astype(np.uint8)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def draw_box(
    picture: Array, corners: Array, colour: Colour, *, bow: bool = False, thickness: int = 2
) -> None:
    """Outline a box. With `bow`, a pointed end shows the way it heads."""
    if bow:
        ahead = corners[0] - corners[3]
        reach = np.linalg.norm(corners[1] - corners[0]) / 3 / max(np.linalg.norm(ahead), 1e-9)
        corners = np.insert(corners, 1, corners[:2].mean(axis=0) + ahead * reach, axis=0)
    # OpenCV counts from a pixel's centre, and we from its corner.
    points = np.rint((corners - 0.5).clip(-1e6, 1e6) * 2**_FRACTION_BITS).astype(np.int32)
    cv2.polylines(picture, [points], True, colour, thickness, cv2.LINE_AA, _FRACTION_BITS)


def draw_caption(picture: Array, text: str, x: float, y: float, colour: Colour) -> None:
    """Black text on a coloured tag, standing on x, y but kept inside the picture."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.45
    (width, height), below = cv2.getTextSize(text, font, scale, 1)
    left = round(max(min(x, picture.shape[1] - width - 6), 0))
    bottom = round(min(max(y, height + below + 2), picture.shape[0] - 1))
    cv2.rectangle(
        picture, (left, bottom - height - below - 2), (left + width + 5, bottom), colour, -1
    )
    cv2.putText(picture, text, (left + 3, bottom - below), font, scale, (0, 0, 0), 1, cv2.LINE_AA)
