"""Video of a sonar's display. It records no geometry."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2

from sonar_atr.core.errors import FileError
from sonar_atr.core.frames import Frame
from sonar_atr.formats.false_colour import intensity
from sonar_atr.formats.logs.base import FrameLog
from sonar_atr.formats.logs.framing import mark

_CONTAINERS = mark(
    rb"....(ftyp(?!hei|avif|mif1|M4A|crx)|moov|mdat|wide)"  # MP4 and QuickTime, but not stills.
    rb"|RIFF....AVI |\x1a\x45\xdf\xa3|\x30\x26\xb2\x75|FLV\x01|\0\0\x01\xba"
    rb"|G[\0-\x1f\x40-\x5f]\x11.{185}G.{187}G|G\x40\0.{185}G.{187}G"  # MPEG transport stream.
)
_MAX_FAILURES = 100


class VideoLog(FrameLog):
    """MP4, QuickTime, AVI, Matroska, WebM, WMV, FLV or MPEG. Colour becomes intensity."""

    format = "video"

    @staticmethod
    def recognises(start: bytes) -> bool:
        return _CONTAINERS.match(start) is not None

    def frames(self, start: int = 0) -> Iterator[Frame]:
        with self._capture() as capture:
            stated, rate = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), capture.get(cv2.CAP_PROP_FPS)
            index, failures, time_s = max(start, 0), 0, None
            if index and (0 < stated <= index or not capture.set(cv2.CAP_PROP_POS_FRAMES, index)):
                return
            while failures < _MAX_FAILURES:
                is_read, picture = capture.read()
                if not is_read:
                    failures += 1
                    continue
                if failures:
                    self.note(f"skipped damage before frame {index:,}")
                time_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                grey = intensity(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
                yield Frame(grey, index=index, time_s=time_s)
                index, failures = index + 1, 0
        if not index:
            raise self._empty("frame")
        # Where the rate varies the stated count is an estimate, so the time must fall short too.
        if time_s is not None and max(index, time_s * rate + 1) + 1 < stated:
            self.note(f"the video is cut short or damaged: read {index:,} of {stated:,} frames")

    def _describe(self) -> dict[str, Any]:
        height, width = self.frame(0).image.shape
        with self._capture() as capture:
            frames, rate = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), capture.get(cv2.CAP_PROP_FPS)
        if frames <= 0 or next(self.frames(frames - 1), None) is None:
            frames = sum(1 for _ in self.frames())
        return {
            "frames": frames,
            "width_px": width,
            "height_px": height,
            "rate_hz": round(rate, 3) if rate > 0 else None,
            "duration_s": round(frames / rate, 3) if rate > 0 else None,
        }

    @contextmanager
    def _capture(self) -> Iterator[cv2.VideoCapture]:
        # FFmpeg and OpenCV would each print their own account of a damaged file.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        name: Any = os.fsencode(self.path.absolute())  # OpenCV crashes on text that is not UTF-8.
        capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG)
        cv2.utils.logging.setLogLevel(level)
        try:
            if not capture.isOpened():
                raise FileError(
                    self.path, "this video is cut short, damaged or in an unknown codec"
                )
            yield capture
        finally:
            capture.release()
