"""Where numbered pings lie in a file, so that a second visit need not walk there."""

import bisect
from functools import lru_cache
from pathlib import Path

from sonar_atr.core.errors import FileError


class Bookmarks:
    """A sparse map from a ping's or frame's number to a place where reading can start."""

    def __init__(self, spacing: int) -> None:
        self._spacing = spacing
        self._marks: list[tuple[int, int]] = []

    def add(self, number: int, place: int) -> None:
        if number >= (self._marks[-1][0] if self._marks else 0) + self._spacing:
            self._marks.append((number, place))

    def before(self, number: int, first_place: int) -> tuple[int, int]:
        """The last known number and place at or before `number`."""
        count = bisect.bisect_right(self._marks, number, key=lambda mark: mark[0])
        return self._marks[count - 1] if count else (0, first_place)


def bookmarks_of(path: Path, spacing: int, stream: str = "") -> Bookmarks:
    """The process's bookmarks for a file as it is now. They outlive the Log that made them."""
    return _shared(file_version(path), spacing, stream)


def file_version(path: Path) -> tuple[Path, int, int, int]:
    """A key that changes when the file does. It ends with the file's size."""
    try:
        status = path.stat()
    except OSError as error:
        raise FileError(path, error.strerror) from error
    return path.absolute(), status.st_ino, status.st_ctime_ns, status.st_size


@lru_cache(maxsize=256)
def _shared(version: object, spacing: int, stream: str) -> Bookmarks:
    return Bookmarks(spacing)
