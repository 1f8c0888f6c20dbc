"""Sonar logs of every kind behind one `open_log`. Each format is a module, listed in READERS."""

from pathlib import Path

from sonar_atr.core.errors import FileError
from sonar_atr.core.files import PathLike
from sonar_atr.formats.images import is_image
from sonar_atr.formats.logs.base import FrameLog, Hints, Log, NotALog
from sonar_atr.formats.logs.mosaic import Mosaic
from sonar_atr.formats.logs.pictures import ImageLog
from sonar_atr.formats.logs.side_scan import Ping, SideScanLog
from sonar_atr.formats.logs.xtf import XtfLog

__all__ = [
    "FrameLog",
    "Log",
    "Mosaic",
    "NotALog",
    "Ping",
    "SideScanLog",
    "is_bag_folder",
    "open_log",
]


def is_bag_folder(path: PathLike) -> bool:
    return False


def open_log(
    path: PathLike,
    *,
    range_m: float | None = None,
    fov_deg: float | None = None,
    topic: str | None = None,
) -> Log:
    path, hints = Path(path), Hints(range_m, fov_deg, topic)
    try:
        with path.open("rb") as file:
            start = file.read(4096)
    except OSError as error:
        raise FileError(path, error.strerror) from error
    if XtfLog.recognises(start):
        return XtfLog(path, hints)
    if is_image(path):
        return ImageLog(path, hints)
    raise NotALog(path, "not a sonar log")
