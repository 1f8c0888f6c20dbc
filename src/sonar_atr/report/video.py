"""A clip with its tracks drawn in, as an MP4 file."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fractions import Fraction

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.files import PathLike, written_whole
from sonar_atr.core.frames import Frame
from sonar_atr.report.drawing import GREEN, ORANGE, draw_box, draw_caption, in_colour
from sonar_atr.track import Track

_COLOURS = (ORANGE, GREEN, (90, 190, 255), (255, 120, 200), (240, 230, 80), (190, 160, 255))
_SIDES_PX = (480, 1920)
_OPENING_FRAMES = 6

AddFrame = Callable[[Frame, Sequence[Track]], None]


@contextmanager
def annotated_video(path: PathLike, rate_hz: float | None = None) -> Iterator[AddFrame]:
    """Yield a function that adds a frame and its tracks. Under two frames give no file.

    The rate is `rate_hz`, else that of the first frames. Later frames are fitted into their size.
    """
    with ExitStack() as stack:
        opening: list[tuple[Frame, Sequence[Track]]] = []
        write: AddFrame | None = None

        def start() -> None:
            nonlocal write
            frames = [frame for frame, _ in opening]
            write = stack.enter_context(
                _mp4(path, frames[0].image.shape, rate_hz or _rate_of(frames))
            )
            for pair in opening:
                write(*pair)

        def add(frame: Frame, tracks: Sequence[Track]) -> None:
            if write is not None:
                write(frame, tracks)
                return
            opening.append((frame, tracks))
            if len(opening) == _OPENING_FRAMES:
                start()

        yield add
        if len(opening) > 1 and write is None:
            start()


def _rate_of(frames: Sequence[Frame]) -> float:
    steps_s = np.diff([frame.time_s for frame in frames if frame.time_s is not None])
    return float(1 / np.median(steps_s[steps_s > 0])) if (steps_s > 0).any() else 10.0


@contextmanager
def _mp4(path: PathLike, shape: tuple[int, ...], rate_hz: float) -> Iterator[AddFrame]:
    import av

    scale = float(np.clip(max(shape), *_SIDES_PX)) / max(shape)
    height, width = (2 * math.ceil(side * scale / 2) for side in shape)
    # MPEG-4 part 2 is quick, and in every build of FFmpeg. It takes only simple rates.
    rate = Fraction(min(max(rate_hz, 0.1), 240)).limit_denominator(100)
    numbers = itertools.count()

    def write(frame: Frame, tracks: Sequence[Track]) -> None:
        picture = av.VideoFrame.from_ndarray(annotated(frame, tracks, width, height), "rgb24")
        picture.pts = next(numbers)
        video.mux(stream.encode(picture))

    with written_whole(path) as draft, av.open(f"file:{draft.absolute()}", "w", "mp4") as video:
        stream = video.add_stream("mpeg4", rate, {"qmin": "3", "qmax": "3"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        yield write
        video.mux(stream.encode())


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
