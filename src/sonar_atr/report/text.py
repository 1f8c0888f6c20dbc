"""CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import math
import os
import re
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TextIO

from sonar_atr.core.files import PathLike, written_whole

# Where a spreadsheet starts a formula: in a cell, or after the semicolon at which some split.
_FORMULA = re.compile(r'^(?=\s*[=+\-@]|[\t\r])|(?<=;)(?="*[=+\-@])')
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


def write_csv(
    target: PathLike | TextIO, columns: Sequence[str], rows: Iterable[Iterable[object]]
) -> None:
    """Write UTF-8 CSV to a stream, or whole to a path. Rows are streamed.

    None and NaN become empty cells. Text that would run as a formula gets a leading apostrophe.
    """
    if isinstance(target, str | os.PathLike):
        with (
            written_whole(target) as draft,
            draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            write_csv(file, columns, rows)
        return
    writer = csv.writer(target)
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if value is None:
        return ""
    if isinstance(value, int | float | Real):
        return "" if math.isnan(value) else value
    text = str(value)
    return text if _NUMBER.fullmatch(text) else _FORMULA.sub("'", text)
