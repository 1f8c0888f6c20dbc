"""Objects in a frame: those that labels mark, and those that a detector finds."""

from collections.abc import Callable
from dataclasses import dataclass

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, UprightBox
from sonar_atr.core.frames import Frame

UNKNOWN = "unknown"
CLUTTER = "clutter"
"""The class of what a review rejected. A scan ranks contacts of this class last."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Target:
    """An object's class and extent.

    `bbox` is upright and tight on the object, so it is often smaller than the span of `corners`.
    `has_heading` says that the box's angle points to the bow. `is_oriented` is False where only
    an upright box is known; `box` is then that box, and its angle means nothing.
    """

    label: str
    box: OrientedBox
    bbox: UprightBox
    has_heading: bool = False
    is_oriented: bool = True
    outline: Array | None = None

    @property
    def corners(self) -> Array:
        """(4, 2) x, y of the oriented box."""
        return self.box.corners

    @property
    def heading_deg(self) -> float | None:
        """Clockwise from image-up: 0..360 to the bow, else an axis 0..180, else None."""
        if not self.is_oriented:
            return None
        return self.box.angle_deg % (360 if self.has_heading else 180)


@dataclass(frozen=True, eq=False, kw_only=True)
class Detection(Target):
    """A found object. `score` is 0..1; larger is surer."""

    score: float


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledFrame:
    """A frame's targets. `load` reads its pixels, so that a large set need not fit in memory.

    Frames that share a `group` look alike, and cross-validation keeps them together. `ignored`
    boxes are neither target nor background. `rejected` boxes are background that was mistaken
    for a target: training shows them often. The rest of the frame is background only if it
    `is_complete`: in one that is not, nobody has judged anything but its boxes. `classes` are
    those of the label file that it came from, in their order, which an export keeps.
    """

    name: str
    load: Callable[[], Frame]
    targets: tuple[Target, ...]
    group: str | None = None
    ignored: tuple[OrientedBox, ...] = ()
    rejected: tuple[OrientedBox, ...] = ()
    is_complete: bool = True
    classes: tuple[str, ...] = ()
