import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sonar_atr
from sonar_atr.cli.options import FovDeg, RangeM, RateHz, Threshold, Topic

_MOUNTING = (
    "The sonar on the vehicle: metres forward, starboard and down; degrees of yaw, pitch "
    "(negative is down) and roll."
)


def track(
    input: Annotated[
        str,
        Argument(
            help="A forward-looking log, video or folder of images; a pipe or - for a live Oculus."
        ),
    ],
    model: Annotated[Path, Option("--model", "-m", help="A detector.")],
    rate_hz: RateHz = None,
    poses: Annotated[
        Path | None,
        Option(metavar="CSV", help="The vehicle's time_s, north_m, east_m, heading_deg."),
    ] = None,
    mounting: Annotated[
        tuple[float, float, float, float, float, float] | None,
        Option(metavar="X Y Z YAW PITCH ROLL", help=_MOUNTING),
    ] = None,
    threshold: Threshold = None,
    confirm_after: Annotated[int, Option(min=1, help="Detections that confirm a track.")] = 3,
    lost_after: Annotated[float, Option(help="Seconds unseen that end a track.")] = 2.0,
    range_m: RangeM = None,
    fov_deg: FovDeg = None,
    topic: Topic = None,
    all_frames: Annotated[bool, Option("--all-frames", help="Drop no frames of a pipe.")] = False,
) -> None:
    """Follow targets for a vehicle: one JSON line a frame."""
    for line in sonar_atr.track_lines(
        input,
        model,
        rate_hz=rate_hz,
        poses=poses,
        mounting=mounting and sonar_atr.Mounting(*mounting),
        threshold=threshold,
        confirm_after=confirm_after,
        lost_after_s=lost_after,
        range_m=range_m,
        fov_deg=fov_deg,
        topic=topic,
        all_frames=all_frames,
    ):
        print(json.dumps(line), flush=True)
