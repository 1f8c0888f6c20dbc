from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sonar_atr
from sonar_atr.cli.options import FalseAlarms, Json, Threshold
from sonar_atr.cli.terminal import show


def evaluate(
    model: Annotated[Path, Argument(help="A classifier or detector.")],
    data: Annotated[Path, Argument(help="Class folders or labelled frames that it has not seen.")],
    as_json: Json = False,
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", help="Also write plots and the worst mistakes."),
    ] = None,
    threshold: Threshold = None,
    false_alarms: FalseAlarms = None,
    folds: Annotated[
        int | None,
        Option(
            metavar="K", min=2, help="Cross-validate the detector's method on K folds of groups."
        ),
    ] = None,
) -> None:
    """Score a model on labelled data."""
    scores = sonar_atr.evaluate_model(
        model, data, out, threshold=threshold, false_alarms=false_alarms, folds=folds
    )
    show(scores, as_json=as_json)
