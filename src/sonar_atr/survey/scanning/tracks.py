"""Searching frames that show the same ground again and again, so that each object counts once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import cast

from sonar_atr.core.arrays import Array
from sonar_atr.core.contacts import Sighting
from sonar_atr.core.frames import Frame
from sonar_atr.survey.scanning.models import MAX_SIGHTINGS, ScanModels, best_of
from sonar_atr.survey.sources.frame_tiles import FrameTile
from sonar_atr.survey.sources.sheets import Sheet
from sonar_atr.survey.sources.tiles import Tile
from sonar_atr.track import Track, Tracker

OnFrame = Callable[[Frame, Sequence[Track]], None]
"""Called with each frame of a clip and its confirmed tracks."""

_CONFIRM_AFTER = 3
_TRAIL_POINTS = 50


@dataclass
class _Followed:
    """A track's best view so far, and where it has been."""

    best: Sighting
    chip: Array | None
    track: Track
    trail: list[tuple[int, float, float]] = field(default_factory=list)
    trail_step: int = 1

    def note_place(self, sheet: Sheet, track: Track) -> None:
        self.track, frame = track, sheet.frame.index
        if not self.trail or frame - self.trail[-1][0] >= self.trail_step:
            x_px, y_px = sheet.to_source((track.box.x, track.box.y)).tolist()
            self.trail.append((frame, x_px, y_px))
        if len(self.trail) > _TRAIL_POINTS:
            self.trail, self.trail_step = self.trail[::2], 2 * self.trail_step

    def sighting(self) -> Sighting:
        track, best = self.track, self.best
        trail = {
            point[0]: point for point in (*self.trail, (best.frame or 0, best.x_px, best.y_px))
        }
        return replace(
            best,
            label=track.label,
            score=float(track.score),
            sightings=track.hits,
            trail_px=tuple(sorted(trail.values())),
        )


class Tracks:
    """One sighting for each track, from the frame that showed it best."""

    def __init__(self, models: ScanModels, notes: set[str], on_frame: OnFrame | None) -> None:
        self._models, self._notes, self._on_frame = models, notes, on_frame
        self._followed: dict[int, _Followed] = {}

    def search(self, tiles: Iterable[Tile]) -> Iterator[tuple[Tile, list[Sighting]]]:
        """Each frame, with the sightings that it shows better than any before."""
        frames = iter(cast(Iterable[FrameTile], tiles))
        opening = list(islice(frames, _CONFIRM_AFTER))  # A shorter clip must give tracks too.
        tracker = Tracker(threshold=self._models.threshold, confirm_after=len(opening))
        weak_share = tracker.weak_threshold / (tracker.threshold or 1)
        for tile in chain(opening, frames):
            frame = tile.sheet.frame
            detections = self._models.detect(frame, weak_share)
            tracks = tracker.add(
                detections, frame.geometry, tile.time_s, tile.pose, image=frame.image
            )
            yield tile, self._follow(tracks, tile.sheet)
            if self._on_frame is not None:
                self._on_frame(frame, tracks)

    def sightings(self) -> list[Sighting]:
        followed = self._followed.values()
        chips = [one.chip for one in followed if one.chip is not None]
        return best_of(self._models.named([one.sighting() for one in followed], chips), self._notes)

    def _follow(self, tracks: Sequence[Track], sheet: Sheet) -> list[Sighting]:
        followed, bettered = self._followed, []
        for track in tracks:
            one, seen = followed.get(track.id), track.detection
            if seen is not None and (one is None or seen.score > one.best.score):
                best = replace(sheet.sighting(seen, seen.score), track_id=track.id)
                chip = sheet.chip(seen) if self._models.classifiers else None
                one = replace(one, best=best, chip=chip) if one else _Followed(best, chip, track)
                followed[track.id] = one
                bettered.append(best)
            if one is not None:
                one.note_place(sheet, track)
        while len(followed) > MAX_SIGHTINGS:
            self._notes.add(f"only the best {MAX_SIGHTINGS:,} contacts were kept")
            del followed[min(followed, key=lambda number: followed[number].track.score)]
        return bettered
