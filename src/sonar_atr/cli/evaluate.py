from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sonar_atr
from sonar_atr.cli.options import Json
from sonar_atr.cli.terminal import show


def evaluate(
    model: Annotated[Path, Argument(help="A classifier or detector.")],
    data: Annotated[Path, Argument(help="Class folders or labelled frames that it has not seen.")],
    as_json: Json = False,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", help="Also write plots and the worst mistakes."),
    ] = None,
) -> None:
    """Score a model on labelled data."""
    show(sonar_atr.evaluate_model(model, data, out), as_json=as_json)
