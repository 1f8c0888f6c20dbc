"""All of a frame's preprocessing stages in one picture."""

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.frames import Frame
from sonar_atr.enhance import stages
from sonar_atr.formats.images import encode_image
from sonar_atr.report.drawing import draw_caption, in_colour

_TITLES = {
    "input": "Input",
    "water-column": "Water column cut",
    "clahe": "Entropy-guided CLAHE",
    "mean": "Mean filter",
    "sobel": "Sobel edges",
    "difference": "Difference of means",
    "saliency": "Block saliency",
    "otsu": "Otsu threshold",
    "hull": "Convex-hull mask",
    "masked": "The paper's final image",
    "gain": "Gain equalisation, in place of CLAHE onwards",
}
_PANEL_PX = 480
_TITLE_PX = 22


def stages_png(frame: Frame) -> bytes:
    """A PNG of the stages, in reading order. Each has its own grey scale."""
    pictures = stages(frame.image, frame.geometry)
    panels = [_panel(picture, _TITLES[name]) for name, picture in pictures.items()]
    height, width, _ = panels[0].shape
    columns = 3 if width > height else 4
    panels += [np.full_like(panels[0], 255)] * (-len(panels) % columns)
    rows = [np.hstack(panels[i : i + columns]) for i in range(0, len(panels), columns)]
    return encode_image(np.vstack(rows)[..., 0], "png")


def _panel(picture: Array, title: str) -> Array:
    size = np.maximum(np.array(picture.shape[::-1]) * _PANEL_PX // max(picture.shape), 1)
    shown = cv2.resize(in_colour(picture), size.tolist(), interpolation=cv2.INTER_AREA)
    right = max(3, 2 * _PANEL_PX // 3 - size[0])  # Room for the title beside a narrow picture.
    panel = np.pad(shown, ((_TITLE_PX, 3), (3, right), (0, 0)), constant_values=255)
    draw_caption(panel, title, 0, _TITLE_PX - 2, (255, 255, 255))
    return panel
