"""What every detector shares: its classes, its threshold, and the geometry it was trained at."""

from abc import abstractmethod
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import replace
from functools import partial
from statistics import median, mode
from typing import ClassVar, Literal, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import check_image, fingerprint
from sonar_atr.core.errors import SonarError, UnfitData
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.modelfile import ModelState, StoredModel
from sonar_atr.core.progress import progress
from sonar_atr.core.targets import Detection, LabelledFrame, Target
from sonar_atr.core.threads import map_threads
from sonar_atr.detect.framing import Framing, Picture
from sonar_atr.detect.matching import judged_boxes
from sonar_atr.detect.resample import Resampled, clipped, moved
from sonar_atr.detect.suppress import suppress

_FRAMING = ("splits_waterfalls", "expects_waterfalls", "swath_px", "sizes_px")


class Detector(StoredModel):
    """Finds targets in frames.

    A method implements `_fit`, `_find`, `_state` and `_restore`, and can be built with no
    arguments. It sees only float32 frames at `resolution_m_` with shadows towards `look_deg_`;
    each is None if no training frame told it.
    """

    kind: ClassVar[Literal["detector"]] = "detector"
    is_trained: ClassVar[bool] = True
    """False if it never saw the user's labels, so that its scores are not chances."""
    weakest_share: ClassVar[float] = 0.0
    """Under this share of its threshold, its detections are too often clutter to feed a track."""
    has_pyramid: ClassVar[bool] = False
    """Whether it searches every size itself, and so gains nothing from pictures of one size."""

    classes_: list[str]
    heading_classes_: list[str]
    """The classes whose labels mostly marked a bow. Their headings are 0..360."""
    is_oriented_: bool
    """False if all labels were upright boxes, so that detections have no heading."""
    threshold_: float
    resolution_m_: float | None
    look_deg_: float | None
    framing_ = Framing()
    seen_: AbstractSet[int] = frozenset()
    """The fingerprints of the pictures that it was trained on."""

    @property
    def has_heading_(self) -> bool:
        """Whether any class is told bow from stern."""
        return bool(self.heading_classes_)

    def fit(self, frames: Sequence[LabelledFrame]) -> Self:
        """Learn from labelled frames. In complete ones, all that no box covers is background."""
        self.seen_ = self._seen_beforehand()
        self._fit(*self._take_in(frames))
        return self

    def has_seen(self, frame: Frame) -> bool:
        """Whether these very pixels went into its training."""
        return fingerprint(frame.image) in self.seen_

    def detect(
        self,
        image: Frame | ArrayLike,
        *,
        geometry: Geometry | None = None,
        threshold: float | None = None,
    ) -> list[Detection]:
        """The targets in a frame or 2-D array, best first, in its own pixels.

        A bare array is taken to have the training frames' resolution and look direction, unless
        `geometry` says otherwise. `threshold` replaces the trained one; 0 keeps weak detections.
        """
        if not hasattr(self, "threshold_"):
            raise SonarError("this detector is not trained: call fit first")
        frame = image if isinstance(image, Frame) else Frame(np.asarray(image))
        check_image(frame.image)
        if geometry is not None:
            frame = replace(frame, geometry=geometry)
        least = self.threshold_ if threshold is None else threshold

        def found_in(shown: Resampled) -> list[Detection]:
            found = self._find(shown.frame, least)
            if shown.affine is None:
                return found
            back = cv2.invertAffineTransform(shown.affine)
            return [moved(detection, back) for detection in found]

        picture = self.framing_.picture(frame)
        parts = self._shown(frame, picture)
        if self.framing_.is_in_doubt(picture):
            port = replace(frame.geometry, look_deg=((self.look_deg_ or 0) + 180) % 360)
            parts += self._shown(replace(frame, geometry=port), picture)
        return self._merged(map_threads(found_in, parts), picture)

    def state(self) -> ModelState:
        own = self._state()
        shared = {
            "classes": self.classes_,
            "heading_classes": self.heading_classes_,
            "is_oriented": self.is_oriented_,
            "threshold": self.threshold_,
            "resolution_m": self.resolution_m_,
            "look_deg": self.look_deg_,
            "framing": {name: getattr(self.framing_, name) for name in _FRAMING},
        }
        return ModelState(
            own.settings | shared, own.arrays | {"seen": np.array(sorted(self.seen_), np.uint64)}
        )

    @classmethod
    def from_state(cls, state: ModelState) -> Self:
        detector, settings = cls(), state.settings
        detector.classes_ = settings["classes"]
        detector.heading_classes_ = settings["heading_classes"]
        detector.is_oriented_ = settings["is_oriented"]
        detector.threshold_ = settings["threshold"]
        detector.resolution_m_ = settings["resolution_m"]
        detector.look_deg_ = settings["look_deg"]
        detector.framing_ = Framing(**{name: settings["framing"][name] for name in _FRAMING})
        detector.seen_ = set(state.arrays["seen"].tolist())
        detector._restore(state)
        return detector

    @abstractmethod
    def _fit(self, frames: Sequence[LabelledFrame], fresh: Sequence[bool]) -> None:
        """Train, and set `threshold_` to a Python float. `fresh` frames are new to the method."""

    @abstractmethod
    def _find(self, frame: Frame, threshold: float) -> list[Detection]:
        """Detections that score at least `threshold`, with overlapping ones suppressed."""

    @abstractmethod
    def _state(self) -> ModelState:
        """The method's own part of the model file. Its names are the format: spell each out."""

    @abstractmethod
    def _restore(self, state: ModelState) -> None:
        """Read back what `_state` wrote."""

    def _seen_beforehand(self) -> set[int]:
        """The fingerprints of the pictures that went into what training starts from."""
        return set()

    def _take_in(
        self, frames: Sequence[LabelledFrame], *, is_more: bool = False
    ) -> tuple[list[LabelledFrame], list[bool]]:
        """The frames as the method is to see them, and whether each is new to it.

        Their classes and geometry become the detector's. If they add to an earlier training
        (`is_more`), its classes stay and so does its geometry.
        """
        frames = [frame for frame in frames if frame.is_complete or judged_boxes(frame)]
        targets = [target for frame in frames for target in frame.targets]
        if not (targets or (is_more and frames)):
            raise UnfitData("no frame has a labelled target, so there is nothing to learn")
        if not (is_more or any(frame.is_complete or frame.rejected for frame in frames)):
            raise UnfitData(
                "nothing is known to be background, so a detector would find targets everywhere: "
                "label all the targets of some frames, or mark some frames as empty"
            )
        read = (frame.load() for frame in progress(frames, "Reading frames"))
        pictures, prints = zip(*((Picture.of(f), fingerprint(f.image)) for f in read), strict=True)
        if not is_more:
            self.classes_, self.heading_classes_, self.is_oriented_ = [], [], False
            self._learn_geometry(pictures, frames)
        self._learn_classes(targets)
        parts = [self._as_seen(*pair) for pair in zip(frames, pictures, strict=True)]
        fresh = [
            one not in self.seen_ for one, some in zip(prints, parts, strict=True) for _ in some
        ]
        self.seen_ = {*self.seen_, *prints}
        return [part for some in parts for part in some], fresh

    def _learn_classes(self, targets: Sequence[Target]) -> None:
        new = {target.label for target in targets} - set(self.classes_)
        with_bow = {
            c for c in new if np.mean([t.has_heading for t in targets if t.label == c]) >= 0.5
        }
        self.classes_ = sorted({*self.classes_, *new})
        self.heading_classes_ = sorted({*self.heading_classes_, *with_bow})
        self.is_oriented_ |= any(target.is_oriented for target in targets)

    def _learn_geometry(self, pictures: Sequence[Picture], frames: Sequence[LabelledFrame]) -> None:
        geometries = [picture.geometry for picture in pictures]
        resolutions = [g.resolution_m for g in geometries if g.resolution_m]
        looks = [g.look_deg for g in geometries if g.look_deg is not None and not g.fan]
        marked = [(picture, frame.targets) for picture, frame in zip(pictures, frames, strict=True)]
        self.framing_ = Framing.learned(marked)
        if self.has_pyramid:
            self.framing_ = replace(self.framing_, sizes_px=None)
        if self.framing_.expects_waterfalls:
            looks.append(90.0)
        self.resolution_m_ = float(median(resolutions)) if resolutions else None
        self.look_deg_ = float(mode(looks)) if looks else None

    def _shown(self, frame: Frame, picture: Picture) -> list[Resampled]:
        """The frame as the method is to see it: whole, or each side of a waterfall."""
        return self.framing_.shown(frame, picture, self.resolution_m_, self.look_deg_)

    def _merged(self, parts: list[list[Detection]], picture: Picture) -> list[Detection]:
        """What was found in each part that was shown, as one list with the best first."""
        found = [each for part in parts for each in part]
        if self.framing_.is_in_doubt(picture):
            return suppress(found, 0.4, inside=0.8)
        return sorted(found, key=lambda detection: -detection.score)

    def _as_seen(self, labelled: LabelledFrame, picture: Picture) -> list[LabelledFrame]:
        """A labelled frame for each part that `_shown` gives."""

        def load(part: int) -> Frame:
            frame = self._shown(labelled.load(), picture)[part].frame
            if self.framing_.is_in_doubt(picture):
                return replace(frame, geometry=replace(frame.geometry, look_deg=None))
            return frame

        # The maps and sizes do not depend on the pixels, which are slow to read.
        blank = Frame(np.zeros(picture.shape, np.float32), picture.geometry)
        parts = []
        for part, shown in enumerate(self._shown(blank, picture)):
            seen = replace(labelled, load=partial(load, part))
            if picture.nadir and self.framing_.splits_waterfalls:  # Its two sides look alike.
                seen = replace(seen, group=labelled.group or labelled.name)
            if (affine := shown.affine) is not None:
                size = shown.frame.image.shape[::-1]
                targets = (clipped(moved(target, affine), size) for target in labelled.targets)
                seen = replace(
                    seen,
                    targets=tuple(filter(None, targets)),
                    ignored=tuple(box.transformed(affine) for box in labelled.ignored),
                    rejected=tuple(box.transformed(affine) for box in labelled.rejected),
                )
            parts.append(seen)
        return parts
