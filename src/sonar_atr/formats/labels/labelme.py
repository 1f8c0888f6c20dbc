"""LabelMe JSON: one file an image."""

from pathlib import Path
from typing import Any

import numpy as np

from sonar_atr.core.targets import Target
from sonar_atr.formats.labels import shapes
from sonar_atr.formats.labels.pairing import ImageFolder
from sonar_atr.formats.labels.source import LabelledSource, blaming, stated_size


def read_labelme(path: Path, document: dict[str, Any], images: ImageFolder) -> LabelledSource:
    """Rectangles, polygons, circles and masks' boxes; a point may mark a bow."""
    with blaming(path):
        file = images.image_of(path, document.get("imagePath"))
        return LabelledSource(
            name=images.name_of(file),
            file=file,
            labels_file=path,
            targets=shapes.attach_bows([_target(shape) for shape in document["shapes"]]),
            stated_size=stated_size(document.get("imageWidth"), document.get("imageHeight")),
        )


def _target(shape: dict[str, Any]) -> Target:
    label, points = shapes.class_name(shape["label"]), shapes.as_points(shape["points"])
    kind = str(shape.get("shape_type")).strip().lower()
    if kind == "circle":
        centre, rim = points
        radius = np.linalg.norm(rim - centre)
        return shapes.upright_target(label, np.array([centre - radius, centre + radius]))
    if kind in ("rectangle", "mask", "point"):
        return shapes.upright_target(label, points)
    return shapes.outlined_target(label, points)
