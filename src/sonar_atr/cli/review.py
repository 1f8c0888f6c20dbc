from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def review(
    folder: Annotated[Path, Argument(help="A scan's folder, or a folder of images to label.")],
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Check, name and draw contacts in the browser."""
    from sonar_atr.review import serve

    serve(folder, port=port, open_browser=not no_browser)
