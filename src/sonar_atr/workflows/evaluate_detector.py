"""Scoring a detector on labelled frames: as it is, or trained anew on folds of them."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sonar_atr.core.errors import FileError, UnfitData, UsageError
from sonar_atr.core.progress import progress
from sonar_atr.core.targets import Detection, LabelledFrame
from sonar_atr.detect.base import Detector
from sonar_atr.evaluate.detection import area_scores, score_detections
from sonar_atr.evaluate.false_alarms import FalseAlarmCurve, check_operating_point
from sonar_atr.evaluate.folds import grouped_folds
from sonar_atr.evaluate.mistakes import find_mistakes
from sonar_atr.workflows.models import new_model

if TYPE_CHECKING:
    from sonar_atr.report.results_page import Section

_LISTED_RATES = (0.25, 1.0, 4.0)
_PLOTTED_RATES = 2 ** np.arange(-6, 5.01, 0.125)


@dataclass(frozen=True)
class Protocol:
    """How a detector is to be scored. None is its own threshold, and no cross-validation."""

    threshold: float | None = None
    false_alarms: float | None = None
    folds: int | None = None

    def __post_init__(self) -> None:
        check_operating_point(self.threshold, self.false_alarms)
        if self.folds is not None and self.folds < 2:
            raise UsageError(f"cross-validation needs at least 2 folds, not {self.folds}")


@dataclass(frozen=True)
class _Searched:
    """A frame's detections, and what its scores need to know of it."""

    found: list[Detection]
    shape: tuple[int, ...]
    area_ha: float | None
    was_trained_on: bool
    threshold: float


def detector_scores(
    model: Detector,
    frames: Sequence[LabelledFrame],
    data: Path,
    protocol: Protocol,
    with_page: bool,
) -> tuple[dict[str, Any], list["Section"]]:
    """The scores as JSON values, and the sections of their page if it is wanted."""
    if protocol.folds:
        searched = _cross_validated(model, frames, data, protocol.folds)
    else:
        searched = [_searched(model, frame) for frame in progress(frames, "Detecting")]
    if trained_on := sum(one.was_trained_on for one in searched):
        logging.getLogger(__name__).warning(
            "%s: %d of its %d frames went into the model's training, so the scores are too good",
            *(data, trained_on, len(frames)),
        )
    found, shapes = [one.found for one in searched], [one.shape for one in searched]
    areas = [one.area_ha for one in searched if one.area_ha is not None]
    units = areas if len(areas) == len(frames) else None
    curve = None
    if any(frame.is_complete for frame in frames):
        curve = FalseAlarmCurve(frames, found, shapes, units)
    threshold = protocol.threshold
    if protocol.false_alarms is not None:
        if curve is None:
            raise FileError(data, "no frame is labelled in full, so false alarms cannot be counted")
        threshold = curve.at_rates([protocol.false_alarms])[0].threshold
    elif threshold is None:
        threshold = float(np.median([one.threshold for one in searched]))

    targets = [target for frame in frames for target in frame.targets]
    upright, oriented = score_detections(frames, found, threshold=threshold), None
    if model.is_oriented_ and any(target.is_oriented for target in targets):
        oriented = score_detections(frames, found, oriented=True)
    area = area_scores(frames, found, shapes)
    overall = asdict(upright)
    classes = overall.pop("classes")
    for one in classes.values():
        del one["curve"]
    scores = {
        "frames": len(frames),
        "targets": len(targets),
        "frames_trained_on": trained_on,
        "folds": protocol.folds,
        "threshold": threshold,
        **overall,
        "oriented_map50": oriented and oriented.map50,
        "oriented_map50_95": oriented and oriented.map50_95,
        "objects": curve
        and {
            "false_alarms_per": "hectare" if units else "picture",
            "at_threshold": asdict(curve.at_threshold(threshold)),
            "at_false_alarms": {
                f"{rate:g}": asdict(point)
                for rate, point in zip(_LISTED_RATES, curve.at_rates(_LISTED_RATES), strict=True)
            },
        },
        "area": area and asdict(area),
        "classes": classes,
    }
    if not with_page:
        return scores, []
    from sonar_atr.report.evaluation_detector import detector_sections

    # Small frames give many false alarms a hectare.
    rates = _PLOTTED_RATES / (np.mean(units or 1) or 1)
    points = curve.at_rates(rates.tolist()) if curve and targets else []
    mistakes = find_mistakes(frames, found, threshold)
    return scores, detector_sections(scores, upright, points, mistakes)


def _searched(model: Detector, labelled: LabelledFrame) -> _Searched:
    frame = labelled.load()
    found = model.detect(frame, threshold=0)
    return _Searched(
        found, frame.image.shape, frame.area_ha, model.has_seen(frame), model.threshold_
    )


def _cross_validated(
    model: Detector, frames: Sequence[LabelledFrame], data: Path, count: int
) -> list[_Searched]:
    """Each frame as a model like this one finds it, when trained on the other folds."""
    searched: dict[int, _Searched] = {}
    try:
        for fold in progress(grouped_folds(frames, count), "Cross-validating"):
            pretrained, seed = getattr(model, "pretrained", None), getattr(model, "seed", 0)
            fresh = new_model(model.method, pretrained=pretrained, seed=seed)
            assert isinstance(fresh, Detector)
            fresh.fit([frames[index] for index in sorted(set(range(len(frames))) - set(fold))])
            searched |= {index: _searched(fresh, frames[index]) for index in fold}
    except UnfitData as error:
        raise FileError(data, error) from error
    return [searched[index] for index in range(len(frames))]
