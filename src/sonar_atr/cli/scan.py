from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import sonar_atr
from sonar_atr.cli.options import FalseAlarms, Folder, FovDeg, RangeM, RateHz, Threshold, Topic
from sonar_atr.cli.terminal import finish

Number = float | None


def scan(
    inputs: Annotated[list[Path], Argument(help="Logs, mosaics, videos, images or folders.")],
    out: Folder,
    models: Annotated[
        list[Path] | None,
        Option("--model", "-m", help="A detector or classifier; may be repeated."),
    ] = None,
    threshold: Threshold = None,
    false_alarms: FalseAlarms = None,
    crs: Annotated[
        str | None, Option(help="The system of positions logged in metres, such as EPSG:32619.")
    ] = None,
    layback: Annotated[Number, Option(help="Metres by which the towfish trails.")] = None,
    offset_forward: Annotated[Number, Option(help="Metres from antenna to tow point.")] = None,
    offset_starboard: Annotated[Number, Option(help="The same, to starboard.")] = None,
    navigation: Annotated[
        Path | None, Option(metavar="CSV", help="Timed positions to use instead of the log's.")
    ] = None,
    utc_offset: Annotated[
        Number, Option(help="Hours that the log's clock is ahead of UTC.")
    ] = None,
    frequency: Annotated[
        Number, Option(help="Scan only the channels nearest this, in kHz.")
    ] = None,
    range_m: RangeM = None,
    fov_deg: FovDeg = None,
    topic: Topic = None,
    resolution: Annotated[Number, Option(help="Metres a pixel of plain images.")] = None,
    look: Annotated[
        Number, Option(help="The way shadows fall in plain images, degrees clockwise from up.")
    ] = None,
    rate_hz: RateHz = None,
    video: Annotated[bool, Option("--video", help="Write each clip with its tracks.")] = False,
    reset_settings: Annotated[
        bool, Option("--reset-settings", help="Forget the options and models given before.")
    ] = False,
    drop_unreviewed: Annotated[
        bool, Option("--drop-unreviewed", help="Remove unreviewed contacts not found again.")
    ] = False,
    workers: Annotated[int | None, Option(min=1, help="Processes. [default: all cores]")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Find contacts and write a report. A stopped scan resumes."""
    contacts = sonar_atr.scan(
        inputs,
        models=models or (),
        out=out,
        rate_hz=rate_hz,
        video=video,
        reset_settings=reset_settings,
        drop_unreviewed=drop_unreviewed,
        workers=workers,
        scheduler=scheduler,
        threshold=threshold,
        false_alarms=false_alarms,
        crs=crs,
        layback_m=layback,
        offset_forward_m=offset_forward,
        offset_starboard_m=offset_starboard,
        navigation=navigation,
        utc_offset_h=utc_offset,
        frequency_khz=frequency,
        range_m=range_m,
        fov_deg=fov_deg,
        topic=topic,
        resolution_m=resolution,
        look_deg=look,
    )
    print(f"{len(contacts)} contact(s): {out / 'report.html'}")
    finish(contacts.failures)
