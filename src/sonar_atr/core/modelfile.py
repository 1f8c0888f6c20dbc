"""The model file: a NumPy .npz archive of plain arrays and one JSON header. No pickle.

Each method spells out the names of what it stores, so the format does not follow the code. To
change a name or its meaning, raise `FORMAT_VERSION` and migrate in `read_model_file`.
"""

import json
import zipfile
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import FileError
from sonar_atr.core.files import PathLike, written_whole

FORMAT_VERSION = 2
MAX_BYTES = 4 << 30
_HEADER = "sonar-atr.json"


@dataclass(frozen=True, eq=False)
class ModelState:
    """All that a trained model is: JSON values, and arrays of numbers."""

    settings: dict[str, Any]
    arrays: dict[str, Array]


class StoredModel(ABC):
    """A classifier or detector that `sonar_atr.load` can read back."""

    method: ClassVar[str]
    kind: ClassVar[str]

    @abstractmethod
    def state(self) -> ModelState:
        """What to store. The settings include `classes`, the list of class names."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: ModelState) -> Self:
        """The trained model that `state` describes."""

    def save(self, path: PathLike) -> None:
        """Write the model to one file, whole or not at all."""
        state = self.state()
        header = {"format": FORMAT_VERSION, "method": self.method, "settings": state.settings}
        with written_whole(path) as draft, zipfile.ZipFile(draft, "w") as archive:
            # ZipInfo's fixed date makes equal models equal files.
            archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
            for name, array in state.arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def is_model_file(path: PathLike) -> bool:
    """Whether the file starts as a model does, even if the rest is damaged."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            start = file.read(30 + len(_HEADER))
    except OSError as error:
        raise FileError(path, error.strerror) from error
    return start.startswith(b"PK") and start.endswith(_HEADER.encode())


def read_model_file(path: PathLike) -> tuple[str, ModelState]:
    """The method's name and the model's state, in the current format.

    Every load passes through here, so this is the one place for migrations: a method's
    `from_state` never sees an older format.
    """
    if not is_model_file(path):
        raise FileError(path, "not a sonar-atr model file")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise FileError(path, f"a model may unpack to at most {MAX_BYTES >> 30} GiB")
            header = json.loads(archive.read(_HEADER))
            if header["format"] > FORMAT_VERSION:
                raise FileError(
                    path,
                    f"written by a newer sonar-atr (model format {header['format']}; "
                    f"this one reads up to {FORMAT_VERSION}): upgrade sonar-atr",
                )
            arrays = {
                name.removesuffix(".npy"): np.load(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name != _HEADER
            }
            method, state = str(header["method"]), ModelState(dict(header["settings"]), arrays)
            return method, _from_format_1(method, state) if header["format"] < 2 else state
    except FileError:
        raise
    except _DAMAGE as error:
        raise FileError(path, f"damaged model file ({error})") from error


def _from_format_1(method: str, state: ModelState) -> ModelState:
    """Format 2 spells out what format 1 took for granted, so the model's answers stay the same."""
    settings, arrays = dict(state.settings), dict(state.arrays)
    if method in ("hog-net", "hog-svm", "anomaly"):
        whole = {"splits_waterfalls": False, "expects_waterfalls": False}
        settings["framing"] = whole | {"swath_px": None, "sizes_px": None}
        arrays["seen"] = np.zeros(0, np.uint64)
    if method not in ("hog-svm", "anomaly"):
        settings["lengths_m"] = {}
    if method in ("pose-src", "src", "sift-svm"):
        settings["chip_names"] = []
    if method == "pose-src":
        for expert in ("clear.rejection", "noisy.rejection", "blurred.rejection"):
            arrays[f"{expert}.cosine_weights"] = 0 * arrays[f"{expert}.levels"]
            arrays[f"{expert}.usual_cosine"] = np.array(0.0)
            arrays[f"{expert}.enough_tail"] = np.array(np.inf)
    if method == "hog-net":
        *hidden, last = settings["layers"]
        # Then come stride, is_depthwise and is_rectified. Only filters of size 2 had a stride.
        settings["layers"] = [[*row, 2 if row[3] == 2 else 1, False, True] for row in hidden]
        settings["layers"].append([*last, 1, False, False])
        settings |= {"agreeing_iou": 0.5, "class_weight": 1.0, "second_guess": 0.1}
        settings["keep_examples"] = True
    return ModelState(settings, arrays)


_DAMAGE = (
    EOFError,
    IndexError,
    KeyError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
    zipfile.BadZipFile,
    zlib.error,
)
