"""A clip with its tracks drawn in, as an MP4 file."""

from collections.abc import Iterable, Sequence
from itertools import chain

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import FileError
from sonar_atr.core.files import PathLike, written_whole
from sonar_atr.core.frames import Frame
from sonar_atr.report.drawing import GREEN, ORANGE, draw_box, draw_caption, in_colour
from sonar_atr.track import Track

_COLOURS = (ORANGE, GREEN, (90, 190, 255), (255, 120, 200), (240, 230, 80), (190, 160, 255))
_SIDES_PX = (480, 1920)


def write_video(
    path: PathLike, frames: Iterable[tuple[Frame, Sequence[Track]]], rate_hz: float
) -> None:
    """Stream frames and their tracks to a video. Later frames are fitted into the first's size."""
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        raise FileError(path, "there are no frames to write")
    shape = np.array(first[0].image.shape)
    height, width = (
        (2 * np.ceil(shape * np.clip(shape.max(), *_SIDES_PX) / shape.max() / 2))
        .astype(int)
        .tolist()
    )
    with written_whole(path) as draft:
        # MPEG-4 part 2 is the one quick codec in every OpenCV wheel. It cannot time slower frames.
        rate_hz = round(min(max(rate_hz, 0.1), 240), 2)
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(draft), cv2.CAP_FFMPEG, codec, rate_hz, (width, height))
        count = 0
        try:
            for frame, tracks in chain([first], frames):
                writer.write(
                    cv2.cvtColor(annotated(frame, tracks, width, height), cv2.COLOR_RGB2BGR)
                )
                count += 1
        finally:
            writer.release()
        # OpenCV reports no failed write, so see what arrived.
        if cv2.VideoCapture(str(draft), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT) != count:
            raise FileError(path, "the video could not be written: is the disk full?")


def annotated(frame: Frame, tracks: Sequence[Track], width: int, height: int) -> Array:
    """An RGB picture of a frame and its tracks. A track that is only predicted is drawn thin."""
    scale = min(height / frame.image.shape[0], width / frame.image.shape[1])
    rows, columns = (max(round(side * scale), 1) for side in frame.image.shape)
    how = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    picture = np.zeros((height, width, 3), np.uint8)
    picture[:rows, :columns] = cv2.resize(
        in_colour(frame.image), (columns, rows), interpolation=how
    )
    for track in tracks:
        colour, corners = _COLOURS[(track.id - 1) % len(_COLOURS)], track.box.corners * scale
        draw_box(
            picture, corners, colour, bow=track.has_heading, thickness=2 if track.detection else 1
        )
        reach = "" if track.range_m is None else f" {track.range_m:.1f} m"
        x, y = corners.min(axis=0).tolist()
        draw_caption(picture, f"{track.id} {track.label}{reach}", x, y - 4, colour)
    draw_caption(picture, f"frame {frame.index}", 0, height, (200, 200, 200))
    return picture
