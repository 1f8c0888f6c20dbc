from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sonar_atr
from sonar_atr.cli.options import Seed


def train(
    data: Annotated[
        Path, Argument(help="Class folders of chips; labelled frames; or a reviewed scan.")
    ],
    out: Annotated[Path, Option("--out", "-o", metavar="MODEL", help="The file to write.")],
    method: Annotated[
        str | None,
        Option(
            help="For chips: pose-src (default), src, sift-svm. "
            "For frames: hog-net (default), hog-svm."
        ),
    ] = None,
    pretrained: Annotated[
        bool, Option("--pretrained", help="Add ResNet features, for classes whose members differ.")
    ] = False,
    backbone: Annotated[
        str | None,
        Option(metavar="NAME|DIR", help="Take those features from this hub model or folder."),
    ] = None,
    from_model: Annotated[
        Path | None,
        Option("--from", metavar="MODEL", help="Add these labels or classes to what it knows."),
    ] = None,
    no_examples: Annotated[
        bool, Option("--no-examples", help="Keep no pieces of the pictures in a detector.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Train a classifier on chips, or a detector on labelled frames."""
    model = sonar_atr.train(
        data,
        method=method,
        pretrained=backbone or pretrained,
        seed=seed,
        out=out,
        from_model=from_model,
        keep_examples=not no_examples,
    )
    print(f"{out}: {model.method} {model.kind} of {len(model.classes_)} class(es)")
