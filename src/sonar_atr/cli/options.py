"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

Folder = Annotated[Path, Option("--out", "-o", metavar="DIR", help="The folder to write to.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed gives the same result.")]
RangeM = Annotated[
    float | None,
    Option("--range", "--range-m", help="Range in metres of an image's or video's fan."),
]
FovDeg = Annotated[
    float | None, Option("--fov", "--fov-deg", help="Field of view of that fan, in degrees.")
]
Topic = Annotated[str | None, Option(help="The sonar's topic in a ROS bag.")]
RateHz = Annotated[
    float | None,
    Option("--sequence", metavar="HZ", help="A folder's images are a clip, at this frame rate."),
]
Threshold = Annotated[
    float | None, Option(min=0, max=1, help="The least score, in place of the model's own.")
]
FalseAlarms = Annotated[
    float | None,
    Option(
        metavar="N",
        min=0,
        help="Set the threshold for N false alarms a picture, or a hectare where there is a scale.",
    ),
]
