"""YOLO text files: upright boxes, polygons and oriented boxes, in fractions of the image."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sonar_atr.core.errors import FileError
from sonar_atr.core.files import PathLike, visible_entries, written_whole
from sonar_atr.core.progress import progress
from sonar_atr.core.targets import LabelledFrame, Target
from sonar_atr.formats.folders import Finder, files_under, folded, unique_stems
from sonar_atr.formats.images import image_size, write_image
from sonar_atr.formats.labels import shapes
from sonar_atr.formats.labels.pairing import IMAGE_FOLDERS, LABEL_FOLDERS, ImageFolder, twin_folders
from sonar_atr.formats.labels.source import LabelledSource, blaming, read_bytes

Split = Literal["train", "test"]
YAML_SUFFIXES = (".yaml", ".yml")

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names")
_SPLIT_KEYS = {"train": ("train", "val", "test"), "test": ("test", "val", "train")}


@dataclass(frozen=True)
class _Classes:
    """`names` is None where no file lists them; a class is then named by its number."""

    names: dict[int, str] | None = None
    bow_first: list[str] = field(default_factory=list)
    has_keypoints: bool = False


def is_name_list(path: Path) -> bool:
    return folded(path.name) in _NAME_LISTS


def is_data_yaml(path: Path) -> bool:
    if path.suffix.lower() not in YAML_SUFFIXES:
        return False
    # Another program's settings need not be YAML that we can read.
    return b"names" in read_bytes(path).replace(b"\0", b"") and "names" in _read_yaml(path)


def read_yolo(
    files: list[Path], images: ImageFolder, data_yaml: Path | None = None
) -> list[LabelledSource]:
    """One source a text file. Class names come from the nearest data.yaml or classes.txt."""
    classes: dict[Path, _Classes] = {}
    sources = []
    for path in files:
        if path.parent not in classes:
            classes[path.parent] = (
                _classes_in(data_yaml) if data_yaml else _classes_near(path.parent)
            )
        file = images.image_of(path)
        size, drawn = image_size(file), []
        for number, line in enumerate(_lines(path), 1):
            if line.split():
                with blaming(path, f"line {number}"):
                    drawn.append(_target(line.split(), size, classes[path.parent]))
        with blaming(path):
            targets = shapes.attach_bows(drawn)
        sources.append(
            LabelledSource(name=images.name_of(file), file=file, labels_file=path, targets=targets)
        )
    return sources


def read_data_yaml(path: Path, split: Split) -> list[LabelledSource] | None:
    """The split that a data.yaml lists for training or for testing; None if it lists none."""
    settings, finder = _read_yaml(path), Finder()
    keys = [key for key in _SPLIT_KEYS[split] if settings.get(key)]
    if not keys:
        return None
    entries = settings[keys[0]]
    if any(settings[key] != entries for key in keys):
        logging.getLogger(__name__).warning("%s: reading its '%s' split", path, keys[0])
    with blaming(path):
        # The data set's stated root is often another computer's, so the file's own folder leads.
        stated = finder.find(str(settings.get("path") or ""), [path.parent])
        roots = [path.parent, *([stated] if stated else [])]
        files: list[Path] = []
        for entry in entries if isinstance(entries, list) else [entries]:
            place = path.parent if entry in (".", "./") else _found(finder, entry, roots)
            if place.is_dir():
                files += files_under(place)
            else:
                listed = (line for line in _lines(place) if line.strip())
                files += [_found(finder, line, [place.parent, *roots]) for line in listed]
    images = ImageFolder(path.parent, files)
    wanted = set(images.images)
    folders = dict.fromkeys(image.parent for image in images.images)
    homes = [home for f in folders for home in (f, *twin_folders(f, IMAGE_FOLDERS, LABEL_FOLDERS))]
    texts = [
        file
        for home in dict.fromkeys(homes)
        for file in visible_entries(home)
        if file.suffix.lower() == ".txt" and wanted.intersection(images.namesakes(file))
    ]
    if not texts:
        raise FileError(path, f"no image of its '{keys[0]}' split has a label file")
    return images.with_negatives(read_yolo(texts, images, path))


def write_yolo_obb(frames: Sequence[LabelledFrame], folder: PathLike) -> None:
    """Write data.yaml, images/ and labels/. Geometry, groups and ignored boxes are left out."""
    import yaml

    folder = Path(folder)
    targets = [target for frame in frames for target in frame.targets]
    names = sorted({target.label for target in targets})
    headless = {target.label for target in targets if not target.has_heading}
    stems = unique_stems(frame.name for frame in frames)
    for labelled, stem in zip(progress(frames, "Writing frames"), stems, strict=True):
        image = labelled.load().image
        write_image(image, folder / "images", stem)
        lines = [
            f"{names.index(target.label)} "
            + " ".join(f"{value:.7f}" for value in (target.corners / image.shape[::-1]).flat)
            + "\n"
            for target in labelled.targets
        ]
        with written_whole(folder / "labels" / f"{stem}.txt") as draft:
            draft.write_text("".join(lines), encoding="utf-8")
    settings = {
        "train": "images",
        "val": "images",
        "names": dict(enumerate(names)),
        "bow_first": [name for name in names if name not in headless],
    }
    with written_whole(folder / "data.yaml") as draft:
        draft.write_text(
            yaml.safe_dump(settings, allow_unicode=True, sort_keys=False), encoding="utf-8"
        )


def _found(finder: Finder, reference: str, folders: list[Path]) -> Path:
    place = finder.find(reference, folders)
    if place is None:
        raise ValueError(f"{reference.strip()} does not exist")
    return place


def _lines(path: Path) -> list[str]:
    with blaming(path):
        return read_bytes(path).decode("utf-8-sig").splitlines()


def _read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    with blaming(path):
        try:
            # Every value stays text, so that a class "no" or "007" keeps its name.
            settings = yaml.load(read_bytes(path), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError(f"not valid YAML: {error}") from error
    if not isinstance(settings, dict):
        return {}
    return {key: value for key, value in settings.items() if value not in ("", "null", "~")}


def _classes_near(folder: Path) -> _Classes:
    levels = 2 if "labels" in map(folded, folder.parts[-2:]) else 1  # labels/train, train/labels
    for place in (folder, *folder.parents[:levels]):
        entries = visible_entries(place)
        for lists_names in (is_name_list, is_data_yaml):
            if found := next(filter(lists_names, entries), None):
                return _classes_in(found)
    logging.getLogger(__name__).warning(
        "%s: no data.yaml or classes.txt, so classes are named by number", folder
    )
    return _Classes()


def _classes_in(path: Path) -> _Classes:
    if is_name_list(path):
        return _Classes(dict(enumerate(_lines(path))))
    settings = _read_yaml(path)
    with blaming(path):
        names = settings["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        if not all(
            isinstance(name, str) for name in (names if isinstance(names, list) else names.values())
        ):
            raise ValueError("names must list one name a class")
        bow_first = settings.get("bow_first", [])
        return _Classes(
            {int(number): name for number, name in pairs},
            [bow_first] if isinstance(bow_first, str) else list(bow_first),
            "kpt_shape" in settings,
        )


def _target(words: list[str], size: tuple[int, int], classes: _Classes) -> Target:
    words = words[:5] if classes.has_keypoints else words
    if len(words) < 5 or len(words) % 2 == 0:
        raise ValueError(
            "expected a class number and then x y width height, or a polygon's x y pairs, "
            f"set apart by spaces; found {len(words)} value(s)"
        )
    number = float(words[0]) if words[0].replace(".", "", 1).isdecimal() else -1.0
    if number < 0 or not number.is_integer():
        raise ValueError(f"expected a class number, not {words[0][:40]!r}")
    if classes.names is not None and number not in classes.names:
        raise ValueError(f"class {words[0]} is not among the {len(classes.names)} class names")
    label = shapes.class_name(int(number) if classes.names is None else classes.names[int(number)])
    fractions = shapes.as_points(words[1:])
    if fractions.max() > 2:
        raise ValueError(
            f"{fractions.max():g} lies outside the image: values are fractions of its size"
        )
    points = fractions * size
    if len(points) == 2:
        centre, extent = points
        if extent.min() < 0:
            raise ValueError("the box has a negative size")
        return shapes.upright_target(label, np.array([centre - extent / 2, centre + extent / 2]))
    target = shapes.outlined_target(label, points)
    return (
        shapes.with_bow(target, points[:2].mean(axis=0)) if label in classes.bow_first else target
    )
