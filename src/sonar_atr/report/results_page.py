"""A page of measured results: sections of text, figures and tables, with each table as CSV."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING

from sonar_atr.core.files import PathLike
from sonar_atr.report.html import write_page
from sonar_atr.report.text import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN_MISTAKES = 24


@dataclass(frozen=True)
class Table:
    """Floats show `digits` decimals. With a `name`, the table also goes to `<name>.csv`.

    Of a table that is not `is_shown`, the page has only the caption and a link to that file.
    """

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""
    name: str | None = None
    digits: int = 3
    is_shown: bool = True

    def text(self, value: object) -> str:
        if isinstance(value, Real) and not isinstance(value, Integral):
            return f"{float(value):z.{self.digits}f}"
        return "" if value is None else str(value)

    def is_numeric(self, column: int) -> bool:
        return all(isinstance(row[column], Real | None) for row in self.rows)


@dataclass(frozen=True)
class Picture:
    """A PNG or JPEG."""

    image: bytes
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    """Small pictures side by side."""

    pictures: Sequence[Picture]


@dataclass(frozen=True)
class Tiles:
    """Headline figures, as text by their names."""

    values: dict[str, str]


@dataclass(frozen=True)
class Section:
    """A heading, which may be empty, and what stands under it. Text becomes a paragraph."""

    heading: str
    parts: Sequence[str | Table | Picture | Gallery | Tiles]


def write_results(
    folder: PathLike, title: str, sections: Sequence[Section], *, subtitle: str = ""
) -> Path:
    """Write the named tables and report.html into `folder`. Returns the page's path."""
    for section in sections:
        for part in section.parts:
            if isinstance(part, Table) and part.name:
                rows = (
                    [round(v, 6) if isinstance(v, float) else v for v in row] for row in part.rows
                )
                write_csv(Path(folder, f"{part.name}.csv"), part.columns, rows)
    page = Path(folder, "report.html")
    write_page("results.html", page, title=title, subtitle=subtitle, sections=sections)
    return page


@contextmanager
def new_figure(width_in: float = 7.0, height_in: float = 4.0) -> Iterator["Figure"]:
    """A Matplotlib figure in the pages' style. Draw it and call `plotted` inside the block."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(
        {
            "text.parse_math": False,  # A class name with dollar signs stays text.
            "axes.spines.top": False,
            "axes.spines.right": False,
            "grid.color": "#d8dee4",
            "legend.frameon": False,
        }
    ):
        yield Figure((width_in, height_in), dpi=110, layout="constrained")


def plotted(figure: "Figure", caption: str = "") -> Picture:
    """A figure as a PNG."""
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return Picture(png.getvalue(), caption)
