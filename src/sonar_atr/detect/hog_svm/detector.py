"""Oriented detection by HOG and a linear SVM."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from operator import methodcaller
from typing import Any, ClassVar

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.errors import UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.modelfile import ModelState
from sonar_atr.core.progress import progress
from sonar_atr.core.targets import Detection, LabelledFrame
from sonar_atr.core.threads import map_threads
from sonar_atr.detect.base import Detector
from sonar_atr.detect.hog_svm.features import Pyramid
from sonar_atr.detect.hog_svm.plan import enough_frames, frames_to_mine, plan_windows, two_folds
from sonar_atr.detect.hog_svm.template import Template, Window, half_spans
from sonar_atr.detect.resample import moved
from sonar_atr.detect.suppress import suppress
from sonar_atr.enhance.fan import with_fan

DEFAULT_STEPS = ("gain",)
_MINED_BOXES = 900
_PROPOSALS_AT_ONCE = 24
_PIECE_CELLS = 640  # The side of the most that is searched at once, which bounds memory.
_SCORE_SLOPE = 4
_EVEN_MARGINS = (-0.5, -0.1)  # Few frames are held out, so the threshold stays within these.


class HogSvmDetector(Detector):
    """The detector of "Rotation-invariant shipwreck recognition with forward-looking sonar".

    `steps` names the preprocessing (see `sonar_atr.enhance.STEPS`). `pyramid_ratio` is the ratio
    between levels, and `step_cells` the window's step: the paper's 8 and 16 pixels are 1 and 2.
    These two and `refine` may be changed after training. A score of 0.5 is the margin that best
    parted held-out targets from background.

    Departures from the paper:

    - Gain equalisation takes the place of the paper's preprocessing.
    - Features are computed once a level and the template is turned, not the frame. Headings run
      to 360 degrees where labels mark a bow.
    - Each class has its own window of about 64 cells, and margins. A cell holds 6 bins, normalised
      alone and not in blocks so that it can be turned, and its highlight and shadow.
    - Negatives are mined, and examples are flipped to bring their shadows to one side.
    - Boxes are refined by ridge regression on the same features, then scored again.
    - All boxes above a trained threshold are kept, less overlaps, and not the one best window.
    """

    method: ClassVar[str] = "hog-svm"
    has_pyramid: ClassVar[bool] = True

    def __init__(
        self,
        *,
        steps: Collection[str] = DEFAULT_STEPS,
        pyramid_ratio: float = 1.25,
        step_cells: int = 1,
        refine: bool = True,
        seed: int = 0,
    ) -> None:
        if not 1.005 <= pyramid_ratio <= 2:
            raise UsageError(f"pyramid_ratio must be from 1.005 to 2, not {pyramid_ratio}")
        if step_cells not in range(1, 5):
            raise UsageError(f"step_cells must be 1, 2, 3 or 4, not {step_cells}")
        self.steps, self.pyramid_ratio, self.step_cells = tuple(steps), pyramid_ratio, step_cells
        self.refine, self.seed = refine, seed

    def _fit(self, frames: Sequence[LabelledFrame], fresh: Sequence[bool]) -> None:
        from sonar_atr.detect.hog_svm.training import Trainer

        rng = np.random.default_rng(self.seed)
        frames = enough_frames(frames, rng)
        folds = two_folds(frames)
        complete = sum(frame.is_complete for frame in frames) or len(frames)
        slack = 1.15 if self.resolution_m_ else 1.4  # In metres, an object keeps its size.
        trainers = [
            Trainer(window, own, label in self.heading_classes_, complete, self.seed)
            for label in self.classes_
            for window, own in plan_windows(
                [t for frame in frames for t in frame.targets if t.label == label], slack
            )
        ]
        self._cell_px = min(trainer.window.cell_px for trainer in trainers)
        for frame, fold in zip(progress(frames, "Cutting examples"), folds, strict=True):
            pyramid = self._pyramid(frame.load())
            map_threads(methodcaller("add_labels", pyramid, frame, fold), trainers)
        mined = frames_to_mine(frames, rng)
        for chosen in mined.tolist():
            # The SVM library has one random generator, so fits on threads would not repeat.
            pairs = [(trainer, trainer.fit()) for trainer in progress(trainers, "Fitting")]
            for i in progress(chosen, "Mining hard negatives"):
                job = (
                    self._pyramid(frames[i].load()),
                    frames[i],
                    folds[i],
                    _MINED_BOXES // len(chosen),
                )
                map_threads(lambda pair: pair[0].add_mistakes(pair[1], *job), pairs)  # noqa: B023
        templates = [trainer.fit() for trainer in progress(trainers, "Fitting")]
        held_out = [one.held_out_margins() for one in progress(trainers, "Setting the threshold")]
        right, wrong = (np.concatenate(margins) for margins in zip(*held_out, strict=True))
        even = even_margin(right, wrong, len(frames) / mined.size)
        self._templates = []
        for template, (_, alarms) in zip(templates, held_out, strict=True):
            # A window that would fire on more than a tenth of all frames must clear a higher bar.
            bar = max(even, np.percentile(alarms, 90)) if alarms else even
            self._templates.append(replace(template, biases=template.biases - np.eye(6)[0] * bar))
        self.threshold_ = 0.5

    def _find(self, frame: Frame, threshold: float) -> list[Detection]:
        windows = [template.window for template in self._templates]
        overlap_px = max(math.hypot(*one.shape) * one.cell_range_px[1] for one in windows)
        side_px = max(_PIECE_CELLS * min(one.cell_range_px[0] for one in windows), 4 * overlap_px)
        found = []
        for piece, back in _pieces(frame, round(side_px), round(overlap_px)):
            search = partial(self._found, self._pyramid(piece), threshold)
            for some in map_threads(search, self._templates):
                found += some if back is None else [moved(one, back) for one in some]
        # A small class often fires on one end of a larger object, half in its box and half out.
        found = suppress(found, inside=0.4, grow=0.15)
        return suppress(found, 0.35, grow=0.25, per_class=True)

    def _found(self, pyramid: Pyramid, threshold: float, template: Template) -> list[Detection]:
        """One template's detections. It takes more proposals for as long as they hold targets."""
        window, found = template.window, []
        has_heading = window.label in self.heading_classes_
        for proposed in template.proposals(pyramid, _PROPOSALS_AT_ONCE, self.step_cells):
            boxes, features = template.refine(pyramid, proposed, 2 if self.refine else 0)
            margins, flip, _ = template.classify(features)
            scores = 1 / (1 + np.exp(-_SCORE_SLOPE * margins))
            boxes[:, 4] = (boxes[:, 4] + 180 * (flip >= 2)) % (360 if has_heading else 180)
            centres, spans = boxes[:, :2], half_spans(boxes, window.roundness)
            corners = np.stack([centres - spans, centres + spans], 1).clip(0, pyramid.shape[::-1])
            found += [
                Detection(
                    label=window.label,
                    box=OrientedBox(*boxes[i].tolist()),
                    bbox=upright_box(corners[i]),
                    score=float(scores[i]),
                    has_heading=has_heading,
                    is_oriented=window.is_oriented,
                )
                for i in np.flatnonzero((scores >= threshold) & pyramid.covers(boxes))
            ]
            if scores[len(scores) // 2 :].max() < self.threshold_:
                break
        return found

    def _pyramid(self, frame: Frame) -> Pyramid:
        return Pyramid(frame, self.steps, self._cell_px, self.pyramid_ratio)

    def _state(self) -> ModelState:
        settings = {
            "steps": self.steps,
            "pyramid_ratio": self.pyramid_ratio,
            "step_cells": self.step_cells,
            "refine": self.refine,
            "seed": self.seed,
            "windows": [_stored_window(template.window) for template in self._templates],
        }
        arrays = {}
        for i, template in enumerate(self._templates):
            arrays[f"finder.{i}"] = template.proposer
            arrays[f"heads.{i}"], arrays[f"biases.{i}"] = template.heads, template.biases
        return ModelState(settings, arrays)

    def _restore(self, state: ModelState) -> None:
        settings, arrays = state.settings, state.arrays
        self.steps, self.seed = tuple(settings["steps"]), settings["seed"]
        self.pyramid_ratio, self.step_cells = settings["pyramid_ratio"], settings["step_cells"]
        self.refine = settings["refine"]
        self._templates = [
            Template(
                window=_restored_window(window),
                proposer=arrays[f"finder.{i}"],
                heads=arrays[f"heads.{i}"],
                biases=arrays[f"biases.{i}"],
            )
            for i, window in enumerate(settings["windows"])
        ]
        self._cell_px = min(template.window.cell_px for template in self._templates)


def _stored_window(window: Window) -> dict[str, Any]:
    return {
        "label": window.label,
        "shape": window.shape,
        "cell_px": window.cell_px,
        "cell_range_px": window.cell_range_px,
        "is_oriented": window.is_oriented,
        "roundness": window.roundness,
    }


def _restored_window(stored: dict[str, Any]) -> Window:
    return Window(
        label=stored["label"],
        shape=tuple(stored["shape"]),
        cell_px=stored["cell_px"],
        cell_range_px=tuple(stored["cell_range_px"]),
        is_oriented=stored["is_oriented"],
        roundness=stored["roundness"],
    )


def _pieces(frame: Frame, side_px: int, overlap_px: int) -> Iterator[tuple[Frame, Array | None]]:
    """The frame itself, or if it is large, overlapping squares with their maps back to it."""
    if frame.image.size <= side_px**2:
        yield frame, None
        return
    geometry = with_fan(frame.image, frame.geometry)
    starts = (range(0, max(n - overlap_px, 1), side_px - overlap_px) for n in frame.image.shape)
    for top, left in product(*starts):
        fan = geometry.fan
        fan = fan and replace(fan, apex_x=fan.apex_x - left, apex_y=fan.apex_y - top)
        image = frame.image[top : top + side_px, left : left + side_px]
        yield Frame(image, replace(geometry, fan=fan)), np.array([[1.0, 0, left], [0, 1, top]])


def even_margin(right: Array, wrong: Array, wrong_weight: float) -> float:
    """The margin with the best F1 between held-out targets and false alarms, mid-way in a tie.

    Each false alarm stands for `wrong_weight`, as not every frame was searched just once. With
    nothing held out, all margins tie.
    """
    cuts = np.linspace(*_EVEN_MARGINS, 61)
    hits, alarms = ((margins[:, None] >= cuts).sum(axis=0) for margins in (right, wrong))
    f1 = hits / np.maximum(hits + wrong_weight * alarms + len(right), 1)
    return float(np.median(cuts[f1 == f1.max()]))
