"""Small pieces of its training pictures, which a model keeps so that more lessons erase nothing."""

import json
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.targets import Target
from sonar_atr.detect.net.crops import may_touch
from sonar_atr.detect.net.training_frames import CastShadow, TrainingFrame, by_class, size_px
from sonar_atr.detect.resample import clipped, moved
from sonar_atr.formats.images import decode_image, encode_image

_TARGETS, _LEAST_A_CLASS, _MOST_A_CLASS = 120, 6, 30
_BACKGROUNDS = 30
_SIDE_PX = 192
_WHOLE = 0.8


def packed_examples(frames: Sequence[TrainingFrame], rng: np.random.Generator) -> dict[str, Array]:
    """A choice of each class and of the seabed, as arrays for a model file."""
    classes = by_class(frames)
    each = int(np.clip(_TARGETS // len(classes), _LEAST_A_CLASS, _MOST_A_CLASS))
    places = [
        (frame, frame.targets[index].box, size_px(frame.targets[index]))
        for examples in classes
        for frame, index in _some(examples, each, rng)
    ]
    rejected = [(frame, box, box.length) for frame in frames for box in frame.rejected]
    places += _some(rejected, _BACKGROUNDS // 2, rng)
    for frame in _some([frame for frame in frames if frame.is_complete], _BACKGROUNDS, rng):
        x, y = rng.uniform(0, frame.image.shape[::-1])
        places.append((frame, OrientedBox(x, y, 0, 0, 0), 0))
    pictures, labels = zip(*(_piece(*place) for place in places), strict=True)
    return {
        "examples.pictures": np.frombuffer(b"".join(pictures), np.uint8),
        "examples.ends": np.cumsum([len(picture) for picture in pictures]),
        "examples.labels": np.frombuffer(json.dumps(labels).encode(), np.uint8),
    }


def unpacked_examples(arrays: dict[str, Array]) -> list[TrainingFrame]:
    """The frames that `packed_examples` made; none for a model that keeps none."""
    if not arrays:
        return []
    pictures = np.split(arrays["examples.pictures"], arrays["examples.ends"][:-1])
    return [
        TrainingFrame(
            image=decode_image(picture.tobytes()),
            zoom=1.0,
            geometry=Geometry(look_deg=piece["look_deg"]),
            targets=tuple(map(_target, piece["targets"])),
            shadows=tuple(CastShadow(*target["shadow"]) for target in piece["targets"]),
            ignored=tuple(OrientedBox(*box) for box in piece["ignored"]),
            rejected=tuple(OrientedBox(*box) for box in piece["rejected"]),
            is_complete=piece["is_complete"],
            group=None,
        )
        for picture, piece in zip(
            pictures, json.loads(arrays["examples.labels"].tobytes()), strict=True
        )
    ]


def _some(items: Sequence[Any], count: int, rng: np.random.Generator) -> list[Any]:
    return [items[index] for index in rng.permutation(len(items))[:count]]


def _piece(frame: TrainingFrame, about: OrientedBox, size: float) -> tuple[bytes, dict[str, Any]]:
    """A JPEG of the frame around a box of `size`, at the working scale; and its labels."""
    side = round(max(_SIDE_PX / frame.zoom, 1.5 * size))
    room = np.maximum(np.subtract(frame.image.shape[::-1], side), 0)
    left, top = np.clip((about.x - side / 2, about.y - side / 2), 0, room).astype(int)
    cut = frame.image[top : top + side, left : left + side]
    extent = [max(round(length * frame.zoom), 1) for length in cut.shape[::-1]]
    affine = np.diag(np.divide(extent, cut.shape[::-1])) @ [[1, 0, -left], [0, 1, -top]]
    targets, ignored = [], [box.transformed(affine) for box in frame.ignored]
    for source, shadow in zip(frame.targets, frame.shadows, strict=True):
        target = moved(source, affine)
        shown = clipped(target, extent)
        if source.box is about or (shown and shown.box.area >= _WHOLE * target.box.area):
            targets.append(_stored(target, (shadow.length_px * frame.zoom, shadow.brightness)))
        else:
            ignored.append(target.box)
    rejected = [box.transformed(affine) for box in frame.rejected]
    labels = {
        "look_deg": frame.geometry.look_at(about.x, about.y),
        "is_complete": frame.is_complete,
        "targets": targets,
        "ignored": [astuple(box) for box in ignored if may_touch(box, extent)],
        "rejected": [astuple(box) for box in rejected if may_touch(box, extent)],
    }
    return encode_image(cv2.resize(cut, extent), "jpeg", quality=92), labels


def _stored(target: Target, shadow: tuple[float, float]) -> dict[str, Any]:
    assert target.outline is not None
    return {
        "label": target.label,
        "box": astuple(target.box),
        "bbox": target.bbox,
        "has_heading": bool(target.has_heading),
        "is_oriented": bool(target.is_oriented),
        "outline": target.outline.round(1).tolist(),
        "shadow": shadow,
    }


def _target(stored: dict[str, Any]) -> Target:
    return Target(
        label=stored["label"],
        box=OrientedBox(*stored["box"]),
        bbox=tuple(stored["bbox"]),
        has_heading=stored["has_heading"],
        is_oriented=stored["is_oriented"],
        outline=np.array(stored["outline"]),
    )
