from pathlib import Path
from typing import Annotated

from typer import Argument

import sonar_atr
from sonar_atr.cli.options import Json, Topic
from sonar_atr.cli.terminal import show


def info(
    file: Annotated[Path, Argument(help="A log, mosaic, video, image or model.")],
    as_json: Json = False,
    topic: Topic = None,
) -> None:
    """Say what a log or a model holds."""
    show(sonar_atr.info(file, topic=topic), as_json=as_json)
