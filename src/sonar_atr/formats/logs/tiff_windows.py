"""Any rectangle of a TIFF's first picture, decoding only the tiles or strips under it."""

import threading
from collections import OrderedDict
from io import BufferedIOBase
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.formats.logs.framing import Note, mark

if TYPE_CHECKING:
    from tifffile import TiffPage

MAX_PIECE_BYTES = 256 << 20
_CACHE_BYTES = 256 << 20
_JPEG_SIZE = mark(rb"\xff\xd8.*?\xff[\xc0-\xc3]\0.[\x08\x0c\x10](..)(..)")


class TiffWindows:
    """Recently decoded pieces are kept, as the windows along a row all need the same strips."""

    def __init__(self, page: "TiffPage", note: Note) -> None:
        self._note = note
        self._planes, _, self._height, self._width, self._channels = page.shaped
        self.dtype = np.dtype(page.dtype)
        self._stored = self.dtype.newbyteorder(page.parent.byteorder)
        self._offsets, self._sizes = page.dataoffsets, page.databytecounts
        self._decode, self._tables = page.decode, page.jpegtables
        self._rows = page.tilelength if page.is_tiled else min(page.rowsperstrip, self._height)
        self._columns = page.tilewidth if page.is_tiled else self._width
        self._down, self._across = -(-self._height // self._rows), -(-self._width // self._columns)
        is_plain = page.compression == page.predictor == 1 and not page.is_subsampled
        self._is_raw = is_plain and page.bitspersample == 8 * self.dtype.itemsize
        self._pixel_bytes = self._channels * self.dtype.itemsize
        if len(self._offsets) != len(self._sizes) or len(self._sizes) < (
            self._planes * self._down * self._across
        ):
            raise ValueError("it has fewer tiles or strips than its size needs")
        if self._is_raw and self._rows * self._columns > 1 << 40:
            raise ValueError("its size is impossible")
        if not self._is_raw and self._rows * self._columns * self._pixel_bytes > MAX_PIECE_BYTES:
            raise ValueError(
                f"a compressed strip may unpack to at most {MAX_PIECE_BYTES >> 20} MiB: "
                "save it in tiles, as with gdal_translate -co TILED=YES"
            )
        self._cache: OrderedDict[int, Array | None] = OrderedDict()
        self._cached_bytes = 0
        self._lock = threading.Lock()

    def read(self, file: BufferedIOBase, x0: int, y0: int, x1: int, y1: int) -> tuple[Array, Array]:
        """Pixels (rows, columns, channels), and where the file holds them."""
        pixels = np.zeros((y1 - y0, x1 - x0, self._planes, self._channels), self.dtype)
        held = np.zeros(pixels.shape[:2], bool)
        downs = range(max(y0, 0) // self._rows, min(-(-y1 // self._rows), self._down))
        acrosses = range(max(x0, 0) // self._columns, min(-(-x1 // self._columns), self._across))
        for plane, down, across in product(range(self._planes), downs, acrosses):
            top, left = down * self._rows, across * self._columns
            rows = slice(max(y0 - top, 0), min(self._rows, min(y1, self._height) - top))
            columns = slice(max(x0 - left, 0), min(self._columns, min(x1, self._width) - left))
            if rows.start >= rows.stop or columns.start >= columns.stop:
                continue
            index = (plane * self._down + down) * self._across + across
            part = self._part(file, index, rows, columns)
            if part is not None:
                y, x = top + rows.start - y0, left + columns.start - x0
                place = np.s_[y : y + part.shape[0], x : x + part.shape[1]]
                pixels[(*place, plane)], held[place] = part, True
        return pixels.reshape(*held.shape, self._planes * self._channels), held

    def _part(self, file: BufferedIOBase, index: int, rows: slice, columns: slice) -> Array | None:
        if not self._offsets[index] or not self._sizes[index]:  # A sparse file's empty tile.
            return None
        if self._is_raw:
            return self._raw_part(file, index, rows, columns)
        with self._lock:
            if index not in self._cache:
                piece = self._cache[index] = self._decoded(file, index)
                self._cached_bytes += 0 if piece is None else piece.nbytes
            self._cache.move_to_end(index)
            piece = self._cache[index]
            # Tiles are shared only by neighbouring windows, and need far less room than strips.
            while self._cached_bytes > _CACHE_BYTES // (1 if self._across == 1 else 8):
                dropped = self._cache.popitem(last=False)[1]
                self._cached_bytes -= 0 if dropped is None else dropped.nbytes
        return None if piece is None else piece[rows, columns]

    def _raw_part(self, file: BufferedIOBase, index: int, rows: slice, columns: slice) -> Array:
        """Row by row, because an uncompressed picture may be one strip of many gigabytes."""
        shape = rows.stop - rows.start, columns.stop - columns.start, self._channels
        part = np.empty(shape, self._stored)
        size = file.seek(0, 2)
        for count, row in enumerate(range(rows.start, rows.stop)):
            at = self._offsets[index] + (row * self._columns + columns.start) * self._pixel_bytes
            if at + part[count].nbytes > size:
                self._note("the mosaic is cut short: the missing part counts as no data")
                return part[:count]
            file.seek(at)
            file.readinto(part[count].view(np.uint8).data)
        return part

    def _decoded(self, file: BufferedIOBase, index: int) -> Array | None:
        try:
            if self._sizes[index] > min(
                file.seek(0, 2) - self._offsets[index], 2 * MAX_PIECE_BYTES
            ):
                raise ValueError("it runs past the end of the file")
            file.seek(self._offsets[index])
            data = file.read(self._sizes[index])
            # The JPEG decoder believes the size in the stream, not that of the tile.
            if size := _JPEG_SIZE.match(data):
                rows, columns = map(int.from_bytes, size.groups())
                if rows * columns > (self._rows + 16) * (self._columns + 16) * 2:
                    raise ValueError("it is larger than its tile")
            piece = self._decode(data, index, jpegtables=self._tables)[0]
            if piece is not None:
                return np.asarray(piece[0])
        except (ValueError, RuntimeError, OSError, OverflowError, IndexError):
            pass
        self._note(f"tile or strip {index:,} is cut short or damaged: it counts as no data")
        return None
