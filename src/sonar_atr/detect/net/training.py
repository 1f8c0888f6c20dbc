"""The course of training: what is shown when, and when to stop."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from sonar_atr.core.progress import progress
from sonar_atr.core.targets import LabelledFrame
from sonar_atr.detect.net.augment import Augmenter, crop_side
from sonar_atr.detect.net.inputs import Batches
from sonar_atr.detect.net.learning import Learner
from sonar_atr.detect.net.training_frames import TrainingFrame, load_frames
from sonar_atr.features.pretrained import Backbone
from sonar_atr.features.starter.network import Network

_USUAL_STEPS, _USUAL_TARGETS = 1200, 120
_LEAST_STEPS, _MOST_STEPS = 200, 2200
_ROUND = 200  # Steps between checks, and between changes of frames where not all fit in memory.
_EASY_F1 = 0.95
_WARM_UP = 30

Check = Callable[[Network, Sequence[LabelledFrame]], float]
"""Calibrates a network on frames, and gives its best F1 on them."""


@dataclass(frozen=True)
class Lesson:
    """What a network is to learn. `held` frames calibrate it first, and are learned after that.

    `remembered` are the examples that an earlier model kept. `effort` scales the usual steps.
    """

    frames: Sequence[LabelledFrame]
    held: Sequence[LabelledFrame]
    classes: Sequence[str]
    scales: Sequence[float]
    remembered: Sequence[TrainingFrame] = ()
    effort: float = 1.0


class Training:
    """Two halves. The first leaves out the held frames, and ends early once they are easy.

    The second is as long, shows every frame, and brings the learning rate down. `steps` fixes the
    length of the whole.
    """

    def __init__(
        self,
        lesson: Lesson,
        start: Network,
        backbone: Backbone | None,
        rng: np.random.Generator,
        steps: int | None,
    ) -> None:
        self._lesson, self._rng, self._may_stop = lesson, rng, steps is None
        self._side = 0
        self._shown: list[LabelledFrame] = []
        self.loaded: list[TrainingFrame] = []
        self._shows_all = True
        self._show_also(lesson.frames)
        # Headings that the labels lack take longer to learn, and no held-out frame shows them.
        self._lacks_headings = self.augmenter.turned_share > 0.5
        targets = sum(len(frame.targets) for frame in (*lesson.frames, *lesson.held))
        targets += sum(len(frame.targets) for frame in lesson.remembered)
        budget = _USUAL_STEPS * (targets / _USUAL_TARGETS) ** 0.3 * (1 + self._lacks_headings / 3)
        usual = min(budget, _MOST_STEPS) * lesson.effort / (2 if backbone else 1)
        self.steps = steps or max(round(usual), _LEAST_STEPS)
        self._batches = Batches(lesson.classes, start.inputs, backbone, rng)
        self._learner = Learner(start, self._batches.draw(self.augmenter)[0])

    def run(self, check: Check) -> Network:
        """Train. `check` is last called halfway, and never if no frame is held."""
        half, held = self.steps // 2, self._lesson.held
        earliest = _ROUND * (3 if self._lacks_headings else 1)
        for step in progress(range(1, half + 1), "Training, first half"):
            self._step(step, min(step / _WARM_UP, 1))
            is_due = self._may_stop and step % _ROUND == 0 and earliest <= step < 0.8 * half
            is_checked = held and (is_due or step == half)
            if is_checked and check(self._learner.network(), held) >= _EASY_F1 and step < half:
                half, self.steps = step, 2 * step
                break
        if held:
            self._show_also(held)
        rest = self.steps - half
        for step in progress(range(1, rest + 1), "Training, second half"):
            self._step(step, 1.02 - step / rest)
        return self._learner.network()

    def _step(self, step: int, pace: float) -> None:
        if step % _ROUND == 0 and not self._shows_all:
            self._show_also([])
        self._learner.step(*self._batches.draw(self.augmenter), pace)

    def _show_also(self, frames: Sequence[LabelledFrame]) -> None:
        """Add frames. If those before did not all fit in memory, choose anew among them all."""
        vars(self).pop("augmenter", None)  # Its frames go before the next ones come.
        self._shown += frames
        if not (self._shows_all and self.loaded):
            self.loaded, frames = list(self._lesson.remembered), self._shown
        loaded, self._shows_all = load_frames(frames, self._lesson.scales, self._rng)
        self.loaded += loaded
        self._side = self._side or crop_side(self.loaded)
        self.augmenter = Augmenter(self.loaded, self._side, self._rng)
