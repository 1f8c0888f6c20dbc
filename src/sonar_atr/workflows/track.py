"""Tracking a clip or a live stream: one line of JSON values a frame."""

import logging
import math
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sonar_atr.core.errors import FileError, UsageError
from sonar_atr.core.files import PathLike
from sonar_atr.core.frames import Frame
from sonar_atr.formats.logs import FrameLog
from sonar_atr.formats.logs.oculus import OculusPipe, stream_frames
from sonar_atr.survey.settings import ScanSettings
from sonar_atr.survey.sources import open_source
from sonar_atr.survey.sources.clips import ClipSource, ImageSequence
from sonar_atr.track import Mounting, Tracker
from sonar_atr.track.live import freshest
from sonar_atr.track.pose_table import PoseTable
from sonar_atr.workflows.models import as_model


def track_lines(
    input: PathLike,
    model: Any,
    *,
    rate_hz: float | None = None,
    poses: PathLike | None = None,
    mounting: Mounting | None = None,
    threshold: float | None = None,
    confirm_after: int = 3,
    lost_after_s: float = 2.0,
    range_m: float | None = None,
    fov_deg: float | None = None,
    topic: str | None = None,
    all_frames: bool = False,
) -> Iterator[dict[str, Any]]:
    """Yield `frame`, `time_s`, `dropped` and `tracks` for each frame, as soon as it is done.

    `input` is a forward-looking log, a video, a folder of images, a named pipe, or "-" for
    standard input. `rate_hz` times frames that have no time. `poses` is a CSV file (see
    PoseTable). From a pipe, frames that arrive during work are dropped, unless `all_frames`.
    """
    if rate_hz is not None and not 0 < rate_hz < math.inf:
        raise UsageError(f"the frame rate must be above 0, not {rate_hz}")
    source = _open(input, ScanSettings(range_m=range_m, fov_deg=fov_deg, topic=topic))
    log = source.log
    if isinstance(log, ImageSequence) and rate_hz is None:
        raise UsageError(f"{input} is a folder of images: give their frame rate (--sequence HZ)")
    table = None if poses is None else PoseTable(poses)
    detector = as_model(model, "detector")
    tracker = Tracker(
        detector,
        mounting=mounting,
        threshold=threshold,
        confirm_after=confirm_after,
        lost_after_s=lost_after_s,
    )
    is_live = isinstance(log, OculusPipe) and not all_frames
    told: set[str] = set()
    last_index, first_s = -1, None
    for sheet, time_s, logged_pose in freshest(source.timed()) if is_live else source.timed():
        frame = sheet.frame
        if frame.time_s is None and rate_hz is not None:
            time_s = frame.index / rate_hz
        is_timed = frame.time_s is not None or rate_hz is not None
        if table is not None and not is_timed:
            raise UsageError(
                f"{log.path}: its frames have no time to match poses by: "
                "give their rate (--sequence HZ)"
            )
        first_s = time_s if first_s is None else first_s
        # A log's own pose is the sonar's, and a mounting would move it twice.
        pose = logged_pose if mounting is None else None
        if table is not None:
            pose = table.at(time_s - first_s if frame.is_utc and not table.is_utc else time_s)
        # Not `update`, which would guess metres from the training frames' resolution.
        detections = detector.detect(frame, threshold=tracker.weak_threshold)
        tracks = tracker.add(detections, frame.geometry, time_s, pose, image=frame.image)
        doubts = {
            "its frames have no time: give their rate (--sequence HZ)": not is_timed,
            "the poses do not cover some frames' times": table is not None and pose is None,
            "its range is unknown, so tracks have no metres: give the range (--range)": (
                frame.geometry.resolution_m is None
            ),
        }
        _tell(log, [*source.problems, *filter(doubts.get, doubts)], told)
        yield {
            "frame": frame.index,
            "time_s": round(time_s, 6) if is_timed else None,
            "dropped": frame.index - last_index - 1,
            "tracks": [track.as_json() for track in tracks],
        }
        last_index = frame.index
    if last_index < 0:
        raise FileError(log.path, f"holds no frame that can be read: {'; '.join(source.problems)}")
    _tell(log, list(source.problems), told)


class _StandardInput(OculusPipe):
    def frames(self, start: int = 0) -> Iterator[Frame]:
        # Not sys.stdin: Python aborts at exit if another thread is still waiting on that.
        with open(0, "rb", closefd=False) as stream:
            yield from stream_frames(stream, note=self.note)


def _open(input: PathLike, settings: ScanSettings) -> ClipSource:
    if os.fspath(input) == "-":
        input = Path("/dev/stdin")
        if not (stat.S_ISREG(os.fstat(0).st_mode) and input.exists()):
            return ClipSource(_StandardInput(Path("standard input")), settings)
    source = open_source(input, settings)
    if not isinstance(source, ClipSource) or source.kind == "image":
        raise FileError(input, f"tracking needs a clip, not {source.kind} data: scan it instead")
    return source


def _tell(log: FrameLog, problems: list[str], told: set[str]) -> None:
    for problem in problems:
        if problem not in told:
            told.add(problem)
            logging.getLogger(__name__).warning("%s: %s", log.path, problem)
