"""A georeferenced picture of the seabed, read a window at a time."""

from abc import abstractmethod
from collections.abc import Iterator

from sonar_atr.core.arrays import Array
from sonar_atr.core.frames import Frame
from sonar_atr.formats.logs.base import Log


class Mosaic(Log):
    """`affine` (2x3) takes pixel corner coordinates to x, y in `crs`; `shape` is rows, columns."""

    kind = "mosaic"
    shape: tuple[int, int]
    crs: str | None
    affine: Array

    @abstractmethod
    def window(self, x0: int, y0: int, x1: int, y1: int) -> Array:
        """Grey pixels; 0 where there is no data."""

    def __iter__(self) -> Iterator[Frame]:
        yield Frame(self.window(0, 0, self.shape[1], self.shape[0]))
