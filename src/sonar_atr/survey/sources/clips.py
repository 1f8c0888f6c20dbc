"""Images, video and forward-looking logs: each frame is a sheet."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import FileError, UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.core.targets import LabelledFrame, Target
from sonar_atr.detect.framing import Picture
from sonar_atr.enhance.fan import FanSearch
from sonar_atr.formats.images import read_image
from sonar_atr.formats.labels import LabelledSource
from sonar_atr.formats.logs.base import FrameLog
from sonar_atr.survey.settings import ScanSettings
from sonar_atr.survey.sources.base import Mark, Source, labelled_sheet
from sonar_atr.survey.sources.frame_navigation import Fix, FrameNavigation
from sonar_atr.survey.sources.frame_tiles import frame_tiles
from sonar_atr.survey.sources.sheets import CHIP_LEAD, CHIP_MARGIN, Sheet, heading_of, sizes_of
from sonar_atr.survey.sources.tiles import Needs, Tile
from sonar_atr.track import Pose

_USUAL_RATE_HZ = 10.0
_LEAST_CHIP = 0.1  # Of the range.


class ImageSequence(FrameLog):
    """Image files that are the frames of one clip."""

    format = "image sequence"

    def __init__(self, folder: Path, images: Sequence[Path], rate_hz: float | None) -> None:
        if not images:
            raise FileError(folder, "holds no images")
        if rate_hz is not None and not 0 < rate_hz < math.inf:
            raise UsageError(f"the frame rate must be above 0, not {rate_hz}")
        super().__init__(folder)
        self.images, self.rate_hz = images, rate_hz

    def frames(self, start: int = 0) -> Iterator[Frame]:
        for index in range(start, len(self.images)):
            try:
                image = read_image(self.images[index])
            except FileError as error:
                self.note(f"skipped {self.images[index].name}: {error.cause}")
                continue
            yield Frame(image, index=index, time_s=self.rate_hz and index / self.rate_hz)

    def _describe(self) -> dict[str, Any]:
        return {"frames": len(self.images)}


class FrameSheet(Sheet):
    """A frame, and where the sonar was. `scale` is the source pixels to one of its own."""

    def __init__(
        self, file: str, frame: Frame, in_clip: bool, fix: Fix, scale: tuple[float, float]
    ) -> None:
        self.file, self.frame, self.in_clip = file, frame, in_clip
        self.fix, self._scale = fix, np.array(scale)

    def to_source(self, points: ArrayLike) -> Array:
        return np.asarray(self._scale * points)

    def from_source(self, points: ArrayLike) -> Array:
        return np.asarray(points / self._scale)

    def chip(self, target: Target) -> Array:
        """In a waterfall it is as in a side-scan log: with room for a shadow, to the right."""
        nadir = self._picture.nadir
        if nadir is None:
            return super().chip(target)
        x, y, width, height = target.bbox
        side = max(CHIP_MARGIN * max(width, height), _LEAST_CHIP * self._picture.swath_px)
        outwards = 1 if nadir.across(target.box.x, target.box.y) >= 0 else -1
        centre = np.array([x + width / 2, y + height / 2])
        centre[1 - nadir.is_upright] += outwards * CHIP_LEAD * side
        chip = self._square(centre[0], centre[1], side)[0]
        return (chip if nadir.is_upright else chip.T)[:, ::outwards]

    @cached_property
    def _picture(self) -> Picture:
        return Picture.of(self.frame)

    def _measures(self, target: Target) -> tuple[dict[str, Any], Array]:
        frame, box = self.frame, target.box
        fan, resolution_m = frame.geometry.fan, frame.geometry.resolution_m
        measures: dict[str, Any] = sizes_of(box, target, resolution_m) | {
            "frame": frame.index if self.in_clip else None,
            "time_s": frame.time_s if frame.is_utc else None,
            "heading_deg": heading_of(box, target),
        }
        if nadir := self._picture.nadir:
            across_px = nadir.across(box.x, box.y)
            measures["side"] = "port" if across_px < 0 else "starboard"
        if fan is not None:
            range_px, measures["bearing_deg"] = fan.range_bearing(box.x, box.y)
            measures["range_m"] = resolution_m and range_px * resolution_m
        if (
            measures.get("range_m")
            and self.fix.position is not None
            and frame.heading_deg is not None
        ):
            azimuth_deg = frame.heading_deg + measures["bearing_deg"]
            measures |= self.fix.columns(measures["range_m"], azimuth_deg)
            measures["heading_deg"] = heading_of(box, target, frame.heading_deg)
        return measures, target.corners


class ClipSource(Source):
    """The frames of a log, with the user's geometry, clock and navigation applied."""

    log: FrameLog

    def __init__(self, log: FrameLog, settings: ScanSettings) -> None:
        super().__init__(log, settings)
        self._navigation = FrameNavigation(settings, self.notes)
        self.overlap = "space" if self.kind == "image" else "time"
        self._fan_search = FanSearch()
        self._frame = lru_cache(maxsize=4)(log.frame)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[FrameSheet]:
        return map(self.sheet_of, self.log)

    def timed(self) -> Iterator[tuple[FrameSheet, float, Pose | None]]:
        """Each sheet with what a tracker needs: its time, and the sonar's pose if it is known."""
        origin = None
        for sheet in self:
            frame, pose = sheet.frame, None
            if sheet.fix.position is not None and frame.heading_deg is not None:
                origin = sheet.fix.position if origin is None else origin
                east, north = sheet.fix.datum.offsets(sheet.fix.position, origin).tolist()
                pose = Pose(north, east, frame.heading_deg)
            yield (
                sheet,
                frame.index / _USUAL_RATE_HZ if frame.time_s is None else frame.time_s,
                pose,
            )

    def tiles(self, needs: Needs) -> Iterator[Tile]:
        tile = None
        for tile in frame_tiles(self.timed()):
            yield tile
        if tile is None:
            cause = f"holds no frame that can be read: {'; '.join(self.problems)}"
            raise FileError(self.file, cause)

    def sheet(self, index: int) -> FrameSheet:
        return self.sheet_of(self._frame(index))

    def index_at(self, x_px: float, y_px: float, frame: int | None = None) -> int:
        return frame or 0

    def around(self, corners_px: ArrayLike, frame: int | None = None) -> FrameSheet:
        return self.sheet(frame or 0)

    def labelled_from(self, labels: Iterable[LabelledSource]) -> list[LabelledFrame]:
        labels = list(labels)
        # A frame that is listed with nothing on it is background.
        empty = {entry.frame or 0 for entry in labels}
        empty -= {entry.frame or 0 for entry in labels if entry.targets or entry.rejected}
        return super().labelled_from(labels) + [self._labelled(i, []) for i in sorted(empty)]

    def _training_frames(self, marks: Sequence[Mark]) -> list[LabelledFrame]:
        by_frame = defaultdict(list)
        for mark in marks:
            by_frame[mark.frame or 0].append(mark)
        return [
            self._labelled(index, some)
            for index, some in sorted(by_frame.items())
            if any(mark.role != "ignored" for mark in some)
        ]

    def _labelled(self, index: int, marks: Sequence[Mark]) -> LabelledFrame:
        name = self.log.path.name + ("" if self.kind == "image" else f"#{index}")
        labelled = labelled_sheet(self.sheet(index), name, marks)
        # Frames a few seconds apart look alike, so cross-validation must keep them together.
        group = f"{self.file}#{index // 50}"
        return replace(labelled, load=partial(self._load, index), group=group)

    def _load(self, index: int) -> Frame:
        return self.sheet(index).frame

    @cached_property
    def _count(self) -> int:
        return 1 if self.kind == "image" else int(self.log.info()["frames"])

    def sheet_of(self, frame: Frame) -> FrameSheet:
        frame, fix = self._navigation.placed(replace(frame, geometry=self._geometry(frame)))
        return FrameSheet(self.file, frame, self.kind != "image", fix, self.log.source_scale)

    def _geometry(self, frame: Frame) -> Geometry:
        """The file's own geometry, or else what the picture shows and the user says."""
        settings = self.settings
        if frame.geometry != Geometry():
            return frame.geometry
        if settings.look_deg is not None:
            return Geometry(settings.resolution_m, settings.look_deg % 360)
        fan = self._fan_search(frame.image)
        if fan is None and settings.fov_deg is not None:
            height, width = frame.image.shape
            fan = Fan(width / 2, height, settings.fov_deg, height)
            self.notes.add("no fan's outline shows: its apex was taken to be at the bottom centre")
        if fan is None and settings.range_m is not None:
            self.notes.add("no fan's outline shows: give the field of view as well as the range")
        if fan is None:
            return Geometry(settings.resolution_m)
        if settings.fov_deg is not None and abs(settings.fov_deg / fan.fov_deg - 1) > 0.1:
            self.notes.add(
                f"the fan is drawn {fan.fov_deg:.0f} degrees wide, not {settings.fov_deg:g}: "
                "bearings are as drawn"
            )
        from_range = settings.range_m and settings.range_m / fan.far_px
        return Geometry(from_range or settings.resolution_m, fan=fan)
