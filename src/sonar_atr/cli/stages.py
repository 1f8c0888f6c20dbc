from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sonar_atr.cli.options import Topic


def stages(
    file: Annotated[Path, Argument(help="An image or a log.")],
    out: Annotated[Path, Option("--out", "-o", metavar="PNG", help="The picture to write.")],
    frame: Annotated[int, Option(min=0, help="Which frame, or stretch of waterfall.")] = 0,
    topic: Topic = None,
) -> None:
    """Draw every preprocessing stage of one frame."""
    from sonar_atr.workflows.stages import draw_stages

    draw_stages(file, out, frame=frame, topic=topic)
    print(out)
