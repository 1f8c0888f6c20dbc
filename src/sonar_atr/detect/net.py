"""The default detector: a small convolutional network on gradient histograms."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import ClassVar

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, direction
from sonar_atr.core.errors import UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.modelfile import ModelState
from sonar_atr.core.progress import progress
from sonar_atr.core.targets import Detection, LabelledFrame
from sonar_atr.detect.augment import Augmenter
from sonar_atr.detect.base import Detector
from sonar_atr.detect.calibration import Calibration, best_f1, held_out, judged
from sonar_atr.detect.net_boxes import CLASSES, PRESENCE, agreed, boxes_of, mirror, votes_of
from sonar_atr.detect.net_inference import Network
from sonar_atr.detect.net_inputs import Batches, inputs_of
from sonar_atr.detect.net_layers import COARSEST, Layer, design
from sonar_atr.detect.scenes import load_scenes, size_px, working_scales
from sonar_atr.detect.suppress import suppress
from sonar_atr.features.channels import levelled
from sonar_atr.features.pretrained import Backbone

TYPICAL_PX = 56
CALIBRATE_AT = 0.5
_RELOAD_STEPS = 500


class NetDetector(Detector):
    """Finds and names targets with a network that trains in a minute or two on a laptop.

    `pretrained` is a ResNet's Hugging Face name or folder; its frozen features help where the
    members of a class all differ. `steps` replaces the training length that the labels suggest.
    """

    method: ClassVar[str] = "hog-net"

    def __init__(
        self, *, seed: int = 0, pretrained: str | None = None, steps: int | None = None
    ) -> None:
        if steps is not None and steps < 1:
            raise UsageError(f"steps must be at least 1, not {steps}")
        self.seed, self.pretrained, self.steps = seed, pretrained, steps

    def _fit(self, frames: Sequence[LabelledFrame]) -> None:
        from sonar_atr.detect.net_learning import Learner

        rng = np.random.default_rng(self.seed)
        self._backbone = Backbone.fetch(self.pretrained) if self.pretrained else None
        targets = [target for frame in frames for target in frame.targets]
        self.scales_ = working_scales(targets, TYPICAL_PX)
        sizes = [
            np.log([size_px(t) for t in targets if t.label == label]) for label in self.classes_
        ]
        spread = float(np.concatenate([each - each.mean() for each in sizes]).std())
        self.steps_ = self.steps or min(
            round(330 * len(self.classes_) ** 0.4 * len(targets) ** 0.22), 5000
        )
        layers = design(CLASSES.start + len(self.classes_), bool(self._backbone))
        batches = Batches(self.classes_, self._backbone, rng)
        held = held_out(frames, rng)
        taught = [frame for index, frame in enumerate(frames) if index not in held]
        calibrate_at = int(CALIBRATE_AT * self.steps_) if held else self.steps_ - 1
        learner, complete = None, False
        for step in progress(range(self.steps_), "Training"):
            if not complete and (step % _RELOAD_STEPS == 0 or step == calibrate_at + 1):
                scenes, complete = load_scenes(taught, self.scales_, rng)
                augmenter = Augmenter(scenes, spread, rng)
                looks = [direction(s.look_at(t.box.x, t.box.y)) for s in scenes for t in s.targets]
                self._views = [(1.0, None)]
                self._mirror_axis = int(np.argmin(abs(np.mean(looks, axis=0))))
            inputs, truth = batches.draw(augmenter)
            learner = learner or Learner(layers, {k: v.shape[-1] for k, v in inputs.items()}, rng)
            done = step / self.steps_
            learner.step(inputs, truth, min((step + 1) / 30, 1, 0.02 + 2 * (1 - done)))
            if step == calibrate_at:
                self._network = Network(layers, learner.weights())
                self._calibrate([frames[i] for i in sorted(held)] or frames[:120])
                taught, complete = list(frames), False
        assert learner
        self._network = Network(layers, learner.weights())

    def _calibrate(self, frames: Sequence[LabelledFrame]) -> None:
        self._calibration = Calibration()
        verdicts = [v for frame in frames for v in judged(frame, self._find(frame.load(), 0.05))]
        raw, right = np.array(verdicts).reshape(-1, 2).T
        self._calibration = Calibration.fitted(raw, right)
        self.f1_ = best_f1(raw, right, sum(len(frame.targets) for frame in frames))
        # With calibrated scores, F1 is best at a threshold of half its own value (Lipton 2014).
        self.threshold_ = max(self.f1_ / 2, 0.25)

    def _find(self, frame: Frame, threshold: float) -> list[Detection]:
        least = self._calibration.raw(threshold)
        found = []
        for scale in self.scales_:
            views = [self._votes(frame.image, scale * zoom, axis) for zoom, axis in self._views]
            for vote in agreed(views, least):
                best = int(vote[CLASSES].argmax())
                score = float(self._calibration.score(vote[PRESENCE] * vote[CLASSES][best]))
                if score >= threshold:
                    found.append(self._detection(vote, self.classes_[best], score, frame))
        return suppress(found, 0.4, inside=0.8)

    def _votes(self, image: Array, scale: float, axis: int | None) -> Array:
        working = levelled(image, scale)
        zoom = np.divide(working.shape, image.shape)[::-1]
        if axis is not None:
            working = cv2.flip(working, 1 - axis)
        # A backbone is compiled for each size, so it gets fewer of them.
        unit = 2 * COARSEST if self._backbone else COARSEST
        below, right = (-side % unit for side in working.shape)
        working = cv2.copyMakeBorder(working, 0, below, 0, right, cv2.BORDER_CONSTANT)
        inputs = {name: maps[0] for name, maps in inputs_of([working], self._backbone).items()}
        votes = votes_of(self._network(inputs), zoom)
        if axis is not None:
            mirror(votes, axis, image.shape[1 - axis])
        return votes

    def _detection(self, vote: Array, label: str, score: float, frame: Frame) -> Detection:
        has_heading = label in self.heading_classes_
        box, (x, y, width, height) = boxes_of(vote, has_heading)
        rows, cols = frame.image.shape
        left, right = (min(max(value, 0.0), cols) for value in (x, x + width))
        top, bottom = (min(max(value, 0.0), rows) for value in (y, y + height))
        if not self.is_oriented_:
            box = OrientedBox((left + right) / 2, (top + bottom) / 2, bottom - top, right - left, 0)
        return Detection(
            label=label,
            score=score,
            box=box,
            bbox=(left, top, right - left, bottom - top),
            has_heading=has_heading,
            is_oriented=self.is_oriented_,
        )

    def _state(self) -> ModelState:
        settings = {
            "seed": self.seed,
            "pretrained": self.pretrained,
            "steps": self.steps_,
            "scales": self.scales_,
            "views": self._views,
            "layers": self._network.layers,
            "calibration": asdict(self._calibration),
        }
        backbone = self._backbone.arrays() if self._backbone else {}
        return ModelState(settings, self._network.weights | backbone)

    def _restore(self, state: ModelState) -> None:
        settings = state.settings
        self.seed, self.pretrained = settings["seed"], settings["pretrained"]
        self.steps_, self.scales_ = settings["steps"], settings["scales"]
        self._views = [(zoom, axis) for zoom, axis in settings["views"]]
        self._calibration = Calibration(**settings["calibration"])
        self._backbone = Backbone.from_arrays(state.arrays) if self.pretrained else None
        layers = [Layer(*layer) for layer in settings["layers"]]
        names = [f"{layer.name}.{part}" for layer in layers for part in ("kernel", "bias")]
        self._network = Network(layers, {name: state.arrays[name] for name in names})
