"""COCO JSON: boxes, polygons and a "bow" keypoint, with optional keys for sonar geometry."""

import json
import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.files import PathLike, written_whole
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.core.progress import progress
from sonar_atr.core.targets import LabelledFrame, Target
from sonar_atr.core.threads import map_threads
from sonar_atr.formats.folders import Finder, unique_stems
from sonar_atr.formats.images import write_image
from sonar_atr.formats.labels import shapes
from sonar_atr.formats.labels.source import LabelledSource, blaming, stated_size

Json = dict[str, Any]

_BATCH = 16


def read_coco(path: Path, document: Json) -> list[LabelledSource]:
    """One source for each entry of `images`."""
    with blaming(path):
        categories = _by_id(document.get("categories", []), "categories")
        images = _by_id(document["images"], "images")
        notes = defaultdict(list)
        for note in document.get("annotations", []):
            for key, known in (("image_id", images), ("category_id", categories)):
                if str(note[key]) not in known:
                    raise ValueError(
                        f"an annotation has the {key} {note[key]}, which is not listed"
                    )
            notes[str(note["image_id"])].append((note, categories[str(note["category_id"])]))
        used = {category["id"] for pairs in notes.values() for _, category in pairs}
        parents = {category.get("supercategory") for category in categories.values()}
        empty = [
            c["name"]
            for c in categories.values()
            if c["id"] not in used and c["name"] not in parents
        ]
    finder, sources = Finder(), []
    for key, image in images.items():
        with blaming(path, str(image.get("file_name", f"image {key}"))):
            sources.append(_source(path, image, notes[key], finder))
    if empty and used:
        logging.getLogger(__name__).warning(
            "%s: no label has the class %s", path, ", ".join(map(repr, empty))
        )
    return sources


def write_coco(frames: Sequence[LabelledFrame], path: PathLike) -> None:
    """Write the label file, and the frames' images into a folder named after it, beside it."""
    path = Path(path)
    folder = path.with_name(f"{path.stem}-images")
    names = sorted({target.label for frame in frames for target in frame.targets})
    ids = {name: i for i, name in enumerate(names, 1)}
    stems = unique_stems(frame.name for frame in frames)

    def written(index: int) -> Json:
        labelled = frames[index]
        frame = labelled.load()
        name = f"{folder.name}/{write_image(frame.image, folder, stems[index]).name}"
        height, width = frame.image.shape
        optional = asdict(frame.geometry) | {
            "group": labelled.group,
            "ignored": [astuple(box) for box in labelled.ignored] or None,
            "rejected": [astuple(box) for box in labelled.rejected] or None,
        }
        known = {key: value for key, value in optional.items() if value is not None}
        return {"id": index + 1, "file_name": name, "width": width, "height": height} | known

    images: list[Json] = []
    for start in progress(range(0, len(frames), _BATCH), "Writing frames"):
        images += map_threads(written, range(len(frames))[start : start + _BATCH])
    placed = [(i, target) for i, frame in enumerate(frames, 1) for target in frame.targets]
    notes = [
        {"id": n, "image_id": i, "category_id": ids[target.label]} | annotation(target)
        for n, (i, target) in enumerate(placed, 1)
    ]
    categories = [{"id": i, "name": name, "keypoints": [shapes.BOW]} for name, i in ids.items()]
    document = {"info": {}, "images": images, "annotations": notes, "categories": categories}
    with written_whole(path) as draft:
        draft.write_text(json.dumps(document, default=float), encoding="utf-8")


def annotation(target: Target) -> Json:
    """A target as a COCO annotation, less its ids."""
    note: Json = {
        "bbox": list(target.bbox),
        "area": target.box.area,
        "iscrowd": 0,
        "segmentation": [],
    }
    if target.is_oriented:
        outline = target.corners if target.outline is None else target.outline
        note |= {"segmentation": [outline.ravel().tolist()], "oriented_box": astuple(target.box)}
    bow = [*target.corners[:2].mean(axis=0).tolist(), 2] if target.has_heading else [0, 0, 0]
    return note | {"keypoints": bow, "num_keypoints": int(target.has_heading)}


def _by_id(entries: list[Json], what: str) -> dict[str, Json]:
    found = {str(entry["id"]): entry for entry in entries}
    if len(found) < len(entries):
        raise ValueError(f"two {what} have the same id")
    return found


def _source(
    path: Path, image: Json, notes: list[tuple[Json, Json]], finder: Finder
) -> LabelledSource:
    here, split = path.parent, path.stem.removeprefix("instances_")
    above = here.absolute().parent
    folders = [here, here / split, here / "images", here / "data", above / split]
    folders += [above / "images" / split, above / "images", above]
    file = finder.find(image["file_name"], folders)
    if file is None:
        raise ValueError("no such file beside the labels or in an images folder")
    drawn = [_target(note, category) for note, category in notes if not _is_crowd(note)]
    crowds = [_target(note, category).box for note, category in notes if _is_crowd(note)]
    frame, group = image.get("frame"), image.get("group")
    if frame is not None and (frame != int(frame) or frame < 0):
        raise ValueError(f"frame must be a whole number from 0, not {frame!r}")
    return LabelledSource(
        name=image["file_name"] + ("" if frame is None else f"#{frame}"),
        file=file,
        labels_file=path,
        targets=shapes.attach_bows(drawn),
        frame=None if frame is None else int(frame),
        geometry=_geometry(image),
        stated_size=stated_size(image.get("width"), image.get("height")),
        group=None if group is None else str(group),
        ignored=(*crowds, *map(_box, image.get("ignored", []))),
        rejected=tuple(map(_box, image.get("rejected", []))),
    )


def _target(note: Json, category: Json) -> Target:
    label = shapes.class_name(category["name"])
    outline = _outline(note.get("segmentation"))
    if note.get("bbox") or outline is None:
        corner, size = shapes.as_points(note["bbox"])
        if size.min() < 0:
            raise ValueError(f"the bbox {note['bbox']} has a negative size")
        span = np.array([corner, corner + size])
    else:
        span = outline
    if "oriented_box" in note:
        target = Target(
            label=label, box=_box(note["oriented_box"]), bbox=upright_box(span), outline=outline
        )
    elif outline is not None and not _is_upright_box(outline):
        target = replace(shapes.outlined_target(label, outline), bbox=upright_box(span))
    elif turn_deg := float((note.get("attributes") or {}).get("rotation", 0)):  # As CVAT writes.
        target = shapes.turned_target(label, span, turn_deg)
    else:
        target = shapes.upright_target(label, span)
    names = [name.casefold() for name in category.get("keypoints") or []]
    if shapes.BOW in names and note.get("keypoints"):
        x, y, visible = note["keypoints"][3 * names.index(shapes.BOW) :][:3]
        if float(visible):
            return shapes.with_bow(target, shapes.as_points([x, y])[0])
    return target


def _is_crowd(note: Json) -> bool:
    return bool(float(note.get("iscrowd") or 0))


def _outline(segmentation: Any) -> Array | None:
    """The points of all of an object's polygons. A run-length mask has none."""
    if not isinstance(segmentation, list) or not any(segmentation):
        return None
    polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
    points = np.vstack([shapes.as_points(polygon) for polygon in polygons if polygon])
    return points if len(points) > 2 else None


def _is_upright_box(outline: Array) -> bool:
    """Converters copy a bbox into `segmentation`. That says nothing of the object's angle."""
    on_edges = (outline == outline.min(axis=0)) | (outline == outline.max(axis=0))
    return len(outline) > 3 and bool(on_edges.all())


def _box(values: list[float]) -> OrientedBox:
    box = OrientedBox(*map(float, values))
    shapes.as_points(box.corners)
    return box


def _geometry(image: Json) -> Geometry:
    known = {
        key: _number(image, key)
        for key in ("resolution_m", "look_deg")
        if image.get(key) is not None
    }
    fan = image.get("fan")
    if fan is not None:
        keys = ("apex_x", "apex_y", "fov_deg", "far_px", "near_px")
        fan = Fan(*(_number({"near_px": 0} | fan, key) for key in keys))
    return Geometry(known.get("resolution_m"), known.get("look_deg"), fan)


def _number(entry: Json, key: str) -> float:
    least = 0 if key in ("resolution_m", "fov_deg", "far_px") else -math.inf
    if not least < float(entry[key]) < math.inf:
        raise ValueError(f"{key} cannot be {entry[key]}")
    return float(entry[key])
