from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sonar_atr.cli.options import Folder, Seed


def reproduce(
    paper: Annotated[Literal["classification", "detection"], Argument()],
    out: Folder,
    data: Annotated[Path | None, Option(help="Your own data, in place of simulation.")] = None,
    quick: Annotated[bool, Option("--quick", help="Few trials and sizes.")] = False,
    seed: Seed = 0,
    split: Annotated[
        Literal["random", "placement"],
        Option(help="Classification: split chips at random, or keep each placement on one side."),
    ] = "random",
    test: Annotated[
        Path | None, Option(help="Detection: labelled frames to test on; --data then only trains.")
    ] = None,
) -> None:
    """Repeat a paper's experiments."""
    if paper == "classification":
        from sonar_atr.workflows.reproduce_classification import reproduce_classification

        print(reproduce_classification(out, data, quick=quick, seed=seed, split=split))
    else:
        from sonar_atr.workflows.reproduce_detection import reproduce_detection

        print(reproduce_detection(out, data, quick=quick, seed=seed, test=test))
