"""Logs of ready-made pictures, which record no geometry: plain images and video."""

from collections.abc import Iterator
from typing import Any

from sonar_atr.core.frames import Frame
from sonar_atr.formats.images import read_image
from sonar_atr.formats.logs.base import FrameLog


class ImageLog(FrameLog):
    """A plain image, as a log of one frame."""

    format = "image"
    kind = "image"

    def frames(self, start: int = 0) -> Iterator[Frame]:
        if start <= 0:
            yield Frame(read_image(self.path))

    def _describe(self) -> dict[str, Any]:
        image = read_image(self.path)
        return {"frames": 1, "width_px": image.shape[1], "height_px": image.shape[0]}
