"""Several targets at once: starting, confirming and losing their tracks."""

import importlib
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import SonarError, UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.targets import Detection
from sonar_atr.detect.base import Detector
from sonar_atr.enhance.fan import FanSearch, with_fan
from sonar_atr.track.association import assign, is_same_object
from sonar_atr.track.estimate import Estimate, Measurement
from sonar_atr.track.ground import Ground
from sonar_atr.track.poses import Mounting, Pose
from sonar_atr.track.results import Track, describe
from sonar_atr.track.scroll import Scroll

WEAK_SHARE = 0.5
"""Detections down to this share of the threshold keep a track alive."""
MEMORY_S = 300.0
"""How long a lost target is known again by its place on the earth."""

_MOST_MISSES = 2  # Forgiven before a track is confirmed, and at any frame rate after.


class Tracker:
    """Turns the frames of a forward-looking sonar into tracks.

    A track is confirmed by `confirm_after` detections, and lost after `lost_after_s` without one.
    `threshold` replaces the model's. Without a model, pass your own detections to `add`.
    """

    def __init__(
        self,
        model: Detector | None = None,
        *,
        mounting: Mounting | None = None,
        threshold: float | None = None,
        confirm_after: int = 3,
        lost_after_s: float = 2.0,
    ) -> None:
        if getattr(model, "kind", "detector") != "detector":
            raise UsageError("tracking needs a detector, not a classifier")
        if threshold is not None and not 0 <= threshold <= 1:
            raise UsageError(f"threshold must be 0..1, not {threshold}")
        if confirm_after < 1 or not lost_after_s > 0:
            raise UsageError(
                "confirm_after and lost_after_s must be above 0, "
                f"not {confirm_after} and {lost_after_s}"
            )
        importlib.import_module("scipy.optimize")  # Now, and not in the middle of a live stream.
        self.model, self.mounting = model, mounting or Mounting()
        self.threshold: float = (
            getattr(model, "threshold_", 0.0) if threshold is None else threshold
        )
        self.confirm_after, self.lost_after_s = confirm_after, lost_after_s
        self._targets: list[Estimate] = []
        self._ground: Ground | None = None
        self._time_s: float | None = None
        self._velocity: Array | None = None
        self._last_id = 0
        self._fan_search, self._scroll = FanSearch(), Scroll()

    @property
    def weak_threshold(self) -> float:
        """The lowest score that `add` can use."""
        return self.threshold * max(WEAK_SHARE, getattr(self.model, "weakest_share", 0.0))

    def update(
        self, frame: Frame | ArrayLike, time_s: float, pose: Pose | Sequence[float] | None = None
    ) -> list[Track]:
        """Detect in a frame or 2-D array, and return the confirmed tracks, oldest first.

        `pose` is the vehicle's at that time: a Pose, or north_m, east_m, heading_deg.
        """
        if self.model is None:
            raise UsageError("this tracker has no model: give it one, or call add")
        frame = frame if isinstance(frame, Frame) else Frame(np.asarray(frame))
        frame = replace(frame, geometry=self._geometry_of(frame))
        detections = self.model.detect(frame, threshold=self.weak_threshold)
        return self.add(detections, frame.geometry, time_s, pose, image=frame.image)

    def add(
        self,
        detections: Sequence[Detection],
        geometry: Geometry | None,
        time_s: float,
        pose: Pose | Sequence[float] | None = None,
        *,
        image: Array | None = None,
    ) -> list[Track]:
        """As `update`, for a frame's detections. Call it for frames without any, too.

        With the frame's `image`, tracks follow the seabed as a waterfall scrolls.
        """
        if not math.isfinite(time_s):
            raise SonarError(f"time_s must be a finite number, not {time_s}")
        pose = pose if pose is None or isinstance(pose, Pose) else Pose(*pose)
        geometry = geometry or Geometry()
        scroll_px = None if image is None else self._scroll.follow(Frame(image, geometry))
        ground = Ground(geometry, self.mounting, pose, scroll_px)
        self._advance(time_s, ground)
        seen = [
            Measurement.of(found, ground, self.threshold)
            for found in sorted(detections, key=lambda found: -found.score)
            if found.score >= self.weak_threshold and found.box.area > 0
        ]
        free = self._continue_tracks([one for one in seen if one.box.area > 0], ground)
        self._targets = [target for target in self._targets if self._lives_on(target, ground)]
        self._targets += [Estimate(one, ground) for one in free]
        self._drop_twins()
        for target in self._targets:
            if target.id is None and self._is_convincing(target):
                target.id = self._last_id = self._last_id + 1
        tracks = [
            describe(target, ground)
            for target in self._targets
            if target.id is not None
            and not target.is_lost
            and (target.detection or ground.sees(target.place.value, target.box.width / 2))
        ]
        return sorted(tracks, key=lambda track: track.id)

    def _advance(self, time_s: float, ground: Ground) -> None:
        # A clock that is set back must not stop a vehicle's tracker.
        step_s = 0.0 if self._time_s is None else max(time_s - self._time_s, 0.0)
        old, self._ground, self._time_s = self._ground, ground, time_s
        if old is not None and old.kind != ground.kind:
            self._targets = [target for target in self._targets if not target.is_lost]
            for target in self._targets:
                target.move_to(old, ground)
        jump_m = self._jump_m(old, ground, step_s)
        for target in self._targets:
            target.predict(step_s, ground)
            if not target.is_lost:
                target.place.widen(jump_m)
        if step_s > 5 * self.lost_after_s:  # After such a gap, a prediction fits anything.
            self._targets = [target for target in self._targets if self._lose(target, ground)]

    def _jump_m(self, old: Ground | None, new: Ground, step_s: float) -> float:
        """How far the pose is from where its last speed led: a late fix moves every target."""
        last, self._velocity = self._velocity, None
        if old is None or not (old.is_fixed and new.is_fixed):
            return 0.0
        moved = new.vehicle - old.vehicle
        self._velocity = moved / step_s if step_s else last
        return 0.0 if last is None else float(np.linalg.norm(moved - last * step_s))

    def _continue_tracks(self, seen: list[Measurement], ground: Ground) -> list[Measurement]:
        """Update tracks with the detections that fit them. Returns those that may start a track."""

        def claim(targets: list[Estimate], offered: list[Measurement]) -> list[Measurement]:
            pairs = assign([target for target in targets if target.detection is None], offered)
            for target, one in pairs:
                target.update(one, ground)
            taken = {one for _, one in pairs}
            return [one for one in offered if one not in taken]

        confirmed = [t for t in self._targets if t.id is not None and not t.is_lost]
        tentative = [t for t in self._targets if t.id is None]
        # The surest claims come first, so that clutter cannot take a target from its track.
        free = [
            one
            for one in claim(confirmed, [one for one in seen if not one.is_weak])
            if not any(is_same_object(one.box, one.detection.label, t) for t in confirmed)
        ]
        free = claim(tentative, claim([t for t in self._targets if t.is_lost], free))
        claim(tentative, claim(confirmed, [one for one in seen if one.is_weak]))
        return free

    def _drop_twins(self) -> None:
        """Drop a track that spends much of its life on an older one. Crossing tracks stay."""
        kept: list[Estimate] = []
        for target in self._targets:
            box, label = target.box, target.label
            if any(is_same_object(box, label, older) for older in kept if not older.is_lost):
                target.twin_frames += not target.is_lost
                if target.id is None or 2 * target.twin_frames > target.hits:
                    continue
            kept.append(target)
        self._targets = kept

    def _is_convincing(self, target: Estimate) -> bool:
        return target.hits >= self.confirm_after and 2 * target.strong_hits >= self.confirm_after

    def _lives_on(self, target: Estimate, ground: Ground) -> bool:
        if target.misses <= _MOST_MISSES:
            return True
        is_coasting = target.id is not None and target.unseen_s <= self.lost_after_s
        return is_coasting or self._lose(target, ground)

    def _lose(self, target: Estimate, ground: Ground) -> bool:
        """End a track. Returns whether its target is worth remembering."""
        if not target.is_lost:
            target.lose()
        return target.id is not None and ground.is_on_seabed and target.unseen_s <= MEMORY_S

    def _geometry_of(self, frame: Frame) -> Geometry:
        """A bare picture has the training frames' resolution, and may show its own fan."""
        geometry = with_fan(frame.image, frame.geometry, self._fan_search)
        trained_m = getattr(self.model, "resolution_m_", None)
        return replace(geometry, resolution_m=geometry.resolution_m or trained_m)
