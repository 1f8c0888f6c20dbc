"""The default detector: a small convolutional network that starts out knowing sonar."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import ClassVar, Self

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import SonarError, UnfitData, UsageError
from sonar_atr.core.files import PathLike
from sonar_atr.core.frames import Frame
from sonar_atr.core.lengths import ClassLengths
from sonar_atr.core.modelfile import ModelState
from sonar_atr.core.progress import progress
from sonar_atr.core.targets import Detection, LabelledFrame
from sonar_atr.detect.base import Detector
from sonar_atr.detect.matching import judged_boxes, match, spotted
from sonar_atr.detect.net.augment import Augmenter
from sonar_atr.detect.net.calibration import PlattScaling, best_f1, held_out
from sonar_atr.detect.net.examples import packed_examples, unpacked_examples
from sonar_atr.detect.net.search import Scoring, Search, View
from sonar_atr.detect.net.start import starter, with_classes
from sonar_atr.detect.net.training_frames import TrainingFrame, more_scales, size_px, working_scales
from sonar_atr.features.pretrained import DEFAULT_BACKBONE, Backbone
from sonar_atr.features.starter.network import Network
from sonar_atr.features.starter.weights import stored_starter

# Where targets are hard to tell, a miss costs more than a look at a false alarm.
_HARD_F1, _THRESHOLDS = 0.6, (0.1, 0.5)
_CALIBRATED_FROM = 0.02
_VARIED_SIZES = 0.4
_SECOND_ZOOM, _ZOOMS_FROM_PX = 0.72, 20
_LATER_EFFORT = 1 / 3


def require_jax() -> None:
    """Raise SonarError where no network can be trained. Call it before any long work."""
    if not (find_spec("jax") and find_spec("optax")):
        raise SonarError(
            "training a network needs JAX and Optax, which are not installed (JAX has no build "
            "for Intel Macs or Windows on ARM): train with the method hog-svm, or train on another "
            "computer, whose models run here"
        )


def _views(augmenter: Augmenter, scales: Sequence[float]) -> list[View]:
    """The frame and its mirror image. That is smaller, if the targets can bear it: a pebble or a
    patch of speckle then drops out, and a large target shows whole.
    """
    axis = augmenter.mirror_axis
    views = [(1.0, None), (_SECOND_ZOOM if augmenter.small_size_px >= _ZOOMS_FROM_PX else 1, axis)]
    if augmenter.size_spread > _VARIED_SIZES and max(scales) <= 0.5:
        views += [(0.85, None), (1.33, axis)]  # So small a picture is cheap to look at again.
    return views


class NetDetector(Detector):
    """Finds and names targets with a network that trains in a few minutes on a laptop.

    `pretrained` is True, or a ResNet's Hugging Face name or folder, to add its frozen features.
    `steps` replaces the training length that the labels suggest. Unless `keep_examples` is False,
    the model holds small pieces of its training pictures, for `partial_fit`.
    """

    method: ClassVar[str] = "hog-net"

    _search: Search

    def __init__(
        self,
        *,
        seed: int = 0,
        pretrained: bool | PathLike | None = None,
        steps: int | None = None,
        keep_examples: bool = True,
    ) -> None:
        if steps is not None and steps < 1:
            raise UsageError(f"steps must be at least 1, not {steps}")
        name = DEFAULT_BACKBONE if pretrained is True else pretrained
        self.seed, self.pretrained, self.steps = seed, str(name) if name else None, steps
        self.keep_examples = keep_examples
        self._examples: dict[str, Array] = {}

    @property
    def scales_(self) -> list[float]:
        """The factors by which a frame is resampled for the network."""
        return list(self._search.scales)

    def fit(self, frames: Sequence[LabelledFrame]) -> Self:
        """Learn from labelled frames. Training alone needs JAX."""
        require_jax()
        return super().fit(frames)

    def partial_fit(self, frames: Sequence[LabelledFrame]) -> Self:
        """Learn more labels or classes, in a third of the time. What it knew, it keeps."""
        if not hasattr(self, "threshold_"):
            return self.fit(frames)
        require_jax()
        remembered = unpacked_examples(self._examples)
        taught = {target.label for frame in frames for target in frame.targets}
        taught |= {target.label for frame in remembered for target in frame.targets}
        if lacking := sorted(set(self.classes_) - taught):
            raise UnfitData(
                f"the model keeps no examples of {', '.join(map(repr, lacking))}, and would forget "
                "what these labels lack: add its earlier labels to them"
            )
        frames, fresh = self._take_in(self._with_known_objects_ignored(frames), is_more=True)
        targets = [target for frame in frames for target in frame.targets]
        start = replace(self._search, scales=more_scales(self._search.scales, targets))
        self._train(start, frames, fresh, remembered, _LATER_EFFORT)
        return self

    def _seen_beforehand(self) -> set[int]:
        return set(stored_starter().seen)

    def _fit(self, frames: Sequence[LabelledFrame], fresh: Sequence[bool]) -> None:
        backbone = Backbone.fetch(self.pretrained) if self.pretrained else None
        frame_px = np.median([frame.load().image.size for frame in frames[:: len(frames) // 5 + 1]])
        scales = working_scales([t for frame in frames for t in frame.targets], float(frame_px))
        start = Search(starter(backbone), backbone, scales, views=[(1.0, None)])
        self.threshold_ = _THRESHOLDS[0]
        # Long training on what the starter already knows only learns it by heart.
        self._train(start, frames, fresh, [], 1.0 if np.mean(fresh) > 0.5 else _LATER_EFFORT)

    def _train(
        self,
        start: Search,
        frames: Sequence[LabelledFrame],
        fresh: Sequence[bool],
        remembered: Sequence[TrainingFrame],
        effort: float,
    ) -> None:
        from sonar_atr.detect.net.training import Lesson, Training  # It imports JAX.

        rng = np.random.default_rng(self.seed)
        held = held_out(frames, fresh, rng)
        shown = [frame for frame in frames if frame not in held]
        lesson = Lesson(shown, held, self.classes_, start.scales, remembered, effort)
        network = with_classes(start.network, start.classes, self.classes_)
        training = Training(lesson, network, start.backbone, rng, self.steps)
        metres = self.resolution_m_ or 0
        lengths_m = ((t.label, metres * size_px(t)) for frame in frames for t in frame.targets)
        self._search = replace(
            start,
            views=_views(training.augmenter, start.scales),
            classes=self.classes_,
            heading_classes=self.heading_classes_,
            is_oriented=self.is_oriented_,
            lengths=start.lengths.including(lengths_m),
        )
        usual = start.scoring.calibration
        network = training.run(lambda network, held: self._calibrate(network, held, usual))
        self._search, self.steps_ = replace(self._search, network=network), training.steps
        self._examples = packed_examples(training.loaded, rng) if self.keep_examples else {}

    def _calibrate(
        self, network: Network, frames: Sequence[LabelledFrame], usual: PlattScaling
    ) -> float:
        """Scale scores to the chance of a labelled object in `frames`, and set the threshold.

        Gives the best F1 there of detections whose class and box are right too.
        """
        scoring = replace(self._search.scoring, calibration=usual)
        search = replace(self._search, network=network, scoring=scoring)
        loose, strict = [], []
        for labelled in frames:
            frame = labelled.load()
            found = search(frame, max(_CALIBRATED_FROM, scoring.second_guess))
            loose += spotted(labelled, found, frame.image.shape)
            strict += match(labelled, found, oriented=True).outcomes()
        scores, right = np.array(loose).reshape(-1, 2).T
        fitted = usual.refitted(np.array([usual.raw(score) for score in scores]), right)
        self._search = replace(self._search, scoring=replace(scoring, calibration=fitted))
        targets = sum(len(frame.targets) for frame in frames)
        f1 = best_f1(scores, right, targets)
        self.threshold_ = float(np.interp(f1, (_HARD_F1, 1), _THRESHOLDS))
        scores, right = np.array(strict).reshape(-1, 2).T
        return best_f1(scores, right, targets)

    def _with_known_objects_ignored(self, frames: Sequence[LabelledFrame]) -> list[LabelledFrame]:
        """Labels of a new class alone say nothing against the objects of the old ones."""
        named = {t.label for frame in frames for t in frame.targets}
        named |= {label for frame in frames for label in frame.classes}
        if named >= set(self.classes_):
            return list(frames)

        def excused(frame: LabelledFrame) -> LabelledFrame:
            judged = judged_boxes(frame)
            others = [found.box for found in self.detect(frame.load()) if found.label not in named]
            free = [box for box in others if not any(box.iou(one) > 0.3 for one in judged)]
            return replace(frame, ignored=(*frame.ignored, *free))

        return [excused(frame) for frame in progress(frames, "Finding known objects")]

    def _find(self, frame: Frame, threshold: float) -> list[Detection]:
        return self._search(frame, threshold)

    def _state(self) -> ModelState:
        search, scoring = self._search, self._search.scoring
        settings = {
            "seed": self.seed,
            "pretrained": self.pretrained,
            "steps": self.steps_,
            "scales": search.scales,
            "views": search.views,
            "layers": search.network.table(),
            "calibration": {"slope": scoring.calibration.slope, "bias": scoring.calibration.bias},
            "agreeing_iou": scoring.agreeing_iou,
            "class_weight": scoring.class_weight,
            "second_guess": scoring.second_guess,
            "lengths_m": search.lengths.spans,
            "keep_examples": self.keep_examples,
        }
        backbone = search.backbone.arrays() if search.backbone else {}
        return ModelState(settings, search.network.weights | backbone | self._examples)

    def _restore(self, state: ModelState) -> None:
        settings, arrays, scaling = state.settings, state.arrays, state.settings["calibration"]
        self.seed, self.pretrained = settings["seed"], settings["pretrained"]
        self.steps_, self.keep_examples = settings["steps"], settings["keep_examples"]
        self._examples = {k: v for k, v in arrays.items() if k.startswith("examples.")}
        self._search = Search(
            network=Network.from_table(settings["layers"], arrays),
            backbone=Backbone.from_arrays(arrays) if self.pretrained else None,
            scales=settings["scales"],
            views=[(zoom, axis) for zoom, axis in settings["views"]],
            scoring=Scoring(
                calibration=PlattScaling(slope=scaling["slope"], bias=scaling["bias"]),
                agreeing_iou=settings["agreeing_iou"],
                class_weight=settings["class_weight"],
                second_guess=settings["second_guess"],
            ),
            classes=self.classes_,
            heading_classes=self.heading_classes_,
            is_oriented=self.is_oriented_,
            lengths=ClassLengths(settings["lengths_m"]),
        )
