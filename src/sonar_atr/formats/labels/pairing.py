"""Which image a label file belongs to, in the formats that have one label file an image."""

import logging
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from sonar_atr.core.errors import FileError
from sonar_atr.core.files import natural_key, visible_entries
from sonar_atr.formats.folders import Finder, folded
from sonar_atr.formats.images import has_image_suffix
from sonar_atr.formats.labels.source import LabelledSource

LABEL_FOLDERS = ("labels", "annotations", "xmls", "xml", "jsons", "json")
IMAGE_FOLDERS = ("images", "JPEGImages", "imgs", "img")
_MASK_FOLDERS = ("segmentation", "mask")


def twin_folders(folder: Path, these: tuple[str, ...], those: tuple[str, ...]) -> list[Path]:
    """Folders like `folder`, but with its last part out of `these` replaced by one of `those`."""
    names, wanted = {folded(name) for name in these}, {folded(name) for name in those}
    for place in (folder, *folder.parents):
        if folded(place.name) in names:
            twins = [
                entry for entry in visible_entries(place.parent) if folded(entry.name) in wanted
            ]
            return [path for twin in twins if (path := twin / folder.relative_to(place)).is_dir()]
    return []


class ImageFolder:
    """The images of a data set under `root`, which is an absolute path."""

    def __init__(self, root: Path, files: list[Path]) -> None:
        self.root = root
        self.images = [
            file
            for file in files
            if has_image_suffix(file)
            and not (file.parent != root and folded(file.parent.name).startswith(_MASK_FOLDERS))
        ]
        self._finder = Finder()
        self._stems: dict[Path, dict[str, list[Path]]] = {}
        self._homes: dict[Path, list[Path]] = {}

    def name_of(self, image: Path) -> str:
        return (
            image.relative_to(self.root).as_posix()
            if image.is_relative_to(self.root)
            else image.name
        )

    def namesakes(self, labels: Path) -> list[Path]:
        """The images with a label file's stem, in the first likely folder that has any."""
        for folder in self._homes_of(labels.parent):
            if folder not in self._stems:
                self._stems[folder] = defaultdict(list)
                for entry in visible_entries(folder):
                    if has_image_suffix(entry):
                        self._stems[folder][folded(entry.stem)].append(entry)
            if found := self._stems[folder].get(folded(labels.stem)):
                return found
        return []

    def image_of(self, labels: Path, stated: str | None = None) -> Path:
        """A label file's image. Its own name counts first, as the name inside goes stale."""
        found = self.namesakes(labels)
        if len(found) > 1:
            name = folded(PureWindowsPath(stated or "").name)
            exact = [file for file in found if folded(file.name) == name]
            exact = exact or [file for file in found if file.stem == labels.stem]
            if len(exact) != 1:
                raise FileError(labels, f"could belong to {found[0].name} or to {found[1].name}")
            return exact[0]
        file = found[0] if found else self._finder.find(stated or "", self._homes_of(labels.parent))
        if file is None:
            raise FileError(
                labels, f"its image {stated or labels.stem} is not beside it or in an images folder"
            )
        return file.parent.resolve() / file.name if ".." in file.parts else file

    def with_negatives(self, sources: list[LabelledSource]) -> list[LabelledSource]:
        """The sources, and an empty one for each image that has no label file."""
        labelled: dict[Path, LabelledSource] = {}
        for source in sources:
            if (other := labelled.setdefault(source.file, source)) is not source:
                raise FileError(
                    source.labels_file, f"labels {source.name}, as {other.labels_file} does"
                )
        bare = [image for image in self.images if image not in labelled]
        if bare:
            logging.getLogger(__name__).warning(
                "%s: %d image(s) have no label file and count as empty, such as %s",
                self.root,
                len(bare),
                self.name_of(bare[0]),
            )
        empty = [
            LabelledSource(name=self.name_of(file), file=file, labels_file=self.root)
            for file in bare
        ]
        return sorted(sources + empty, key=lambda source: natural_key(source.name))

    def _homes_of(self, folder: Path) -> list[Path]:
        if folder not in self._homes:
            homes = [folder, *twin_folders(folder, LABEL_FOLDERS, IMAGE_FOLDERS)]
            homes += [folder / name for name in IMAGE_FOLDERS if (folder / name).is_dir()]
            if folded(folder.name) in LABEL_FOLDERS:
                homes.append(folder.parent)
            self._homes[folder] = homes
        return self._homes[folder]
