"""Tables of numbers and times, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import FileError
from sonar_atr.core.files import PathLike

MAX_BYTES = 512 << 20
MAX_TITLE_ROWS = 100
_SEPARATORS = ",;\t| "
_BLANKS = {"", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
_UNITS = {
    **dict.fromkeys(["", "m", "metres", "meters", "deg", "degrees", "dd", "s", "sec"], 1.0),
    **dict.fromkeys(["seconds", "utc", "gmt", "z", "wgs84", "true", "utm"], 1.0),
    **{"ft": 0.3048, "feet": 0.3048, "cm": 0.01, "mm": 0.001, "km": 1000.0},
    **{"ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    **dict.fromkeys(["rad", "radians"], math.degrees(1)),
}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")


@dataclass(frozen=True)
class Column:
    """The cells under one heading; blanks are ''. `scale` takes its unit to m, s or degrees."""

    path: Path
    heading: str
    cells: list[str]
    lines: list[int]
    scale: float = 1.0

    def error(self, row: int, cause: str) -> FileError:
        return FileError(
            self.path, f"line {self.lines[row]}: {self.heading} {self.cells[row][:40]!r} {cause}"
        )

    def parsed(self, parse: Callable[[str], float], wanted: str) -> Array:
        """`parse` of each cell, NaN for blanks. Its ValueError becomes one that names the line."""
        values = np.full(len(self.cells), np.nan)
        for row, cell in enumerate(self.cells):
            try:
                values[row] = parse(cell) if cell else np.nan
            except (ValueError, OverflowError) as error:
                raise self.error(row, f"is not {wanted}") from error
        if np.isinf(values).any():
            raise self.error(int(np.isinf(values).argmax()), f"is not {wanted}")
        return values

    def numbers(self) -> Array:
        """The column in m, s or degrees, with either decimal mark and any digit grouping."""
        grouping = re.compile(f"[{self._grouping_mark()}\\s'\u2019](?=\\d{{3}}(?!\\d))")

        def number(cell: str) -> float:
            return float(grouping.sub("", cell.removesuffix("\u00b0")).replace(",", "."))

        return self.parsed(number, "a number") * self.scale

    def _grouping_mark(self) -> str:
        doubtful = None
        for row, cell in enumerate(self.cells):
            marks = re.findall("[.,]", cell)
            if len(set(marks)) == 2 or (len(marks) == 1 and not _GROUPED.fullmatch(cell)):
                return "," if marks[-1] == "." else "."
            if len(marks) > 1:
                return str(marks[0])
            if marks == [","] and doubtful is None:
                doubtful = row
        if doubtful is not None:
            raise self.error(doubtful, "may hold thousands or decimals: write it with a point")
        return ","


def read_table(
    path: PathLike, names: Mapping[str, Sequence[str]], needed: Sequence[Sequence[str]]
) -> dict[str, Column]:
    """The columns of a CSV file that go by one of their `names`, which are listed best first.

    Names are lower case, without spaces or signs; a heading may add a unit. The header is the
    first row that holds all the keys of one entry of `needed`.
    """
    path = Path(path)
    spellings = {
        name + unit: (key, rank, scale)
        for key, aliases in names.items()
        for rank, name in enumerate(aliases)
        for unit, scale in _UNITS.items()
    }
    try:
        if path.stat().st_size > MAX_BYTES:
            raise FileError(path, f"a table may hold at most {MAX_BYTES >> 20} MiB: thin it out")
        for separator in _SEPARATORS:
            rows = _rows(path, separator)
            for _, header in islice(rows, MAX_TITLE_ROWS):
                places = _places(path, header, spellings)
                if any(places.keys() >= set(keys) for keys in needed):
                    return _columns(path, header, places, rows)
    except OSError as error:
        raise FileError(path, error.strerror) from error
    except csv.Error as error:
        raise FileError(path, f"not a CSV file ({error})") from error
    wanted = " or ".join(", ".join(keys) for keys in needed)
    raise FileError(path, f"needs a header row with {wanted}, and to be saved as UTF-8 CSV")


def _rows(path: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        for row in reader:
            cells = [cell.strip().replace("\u2212", "-") for cell in row]
            if any(cells):
                yield reader.line_num, cells


def _plain(heading: str) -> str:
    return re.sub("[^a-z0-9]", "", heading.casefold().replace("\u03bc", "u"))


def _places(
    path: Path, header: list[str], spellings: Mapping[str, tuple[str, int, float]]
) -> dict[str, tuple[int, float]]:
    found = []
    for place, heading in enumerate(header):
        # A remark in brackets, such as "(EPSG:32619)", is passed over unless it is a unit.
        bare = re.split(r"[(\[]", heading)[0]
        if known := spellings.get(_plain(heading)) or spellings.get(_plain(bare)):
            found.append((known[1], place, known[0], known[2]))
    places: dict[str, tuple[int, float]] = {}
    for _, place, key, scale in sorted(found):
        if key in places and _plain(header[places[key][0]]) == _plain(header[place]):
            raise FileError(path, f"has two columns named {header[place]}: rename one")
        places.setdefault(key, (place, scale))
    return places


def _columns(
    path: Path,
    header: list[str],
    places: Mapping[str, tuple[int, float]],
    rows: Iterator[tuple[int, list[str]]],
) -> dict[str, Column]:
    lines: list[int] = []
    columns = {
        key: Column(path, header[place], [], lines, scale) for key, (place, scale) in places.items()
    }
    for line, row in rows:
        if row == header or row[0].startswith("#") or (len(header) > 2 and not any(row[1:])):
            continue  # Joined files repeat their header; a lone cell is a remark or a cut line.
        if any(row[len(header) :]):
            cause = "a decimal comma needs semicolons between the cells"
            raise FileError(path, f"line {line} has more cells than the header: {cause}")
        row += [""] * (len(header) - len(row))
        cells = [row[place] for place, _ in places.values()]
        if not lines and all(
            _plain(cell) in _UNITS or not re.search(r"\d", cell) for cell in cells
        ):
            for key, cell in zip(places, cells, strict=True):  # A row of units.
                scale = columns[key].scale * _UNITS.get(_plain(cell), 1.0)
                columns[key] = Column(path, columns[key].heading, [], lines, scale)
            continue
        lines.append(line)
        for column, cell in zip(columns.values(), cells, strict=True):
            column.cells.append("" if cell.casefold() in _BLANKS else cell)
    if not lines:
        raise FileError(path, "has no rows under its header")
    return columns
