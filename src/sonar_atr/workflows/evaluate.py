"""Scoring a classifier or a detector on labelled data."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sonar_atr.core.errors import FileError, UsageError
from sonar_atr.core.files import PathLike
from sonar_atr.core.progress import progress
from sonar_atr.core.targets import UNKNOWN
from sonar_atr.evaluate.classification import auroc, score_labels
from sonar_atr.formats.chips import read_chips
from sonar_atr.formats.labels import holds_labels
from sonar_atr.workflows.evaluate_detector import Protocol, detector_scores
from sonar_atr.workflows.models import as_model

if TYPE_CHECKING:
    from sonar_atr.classify import Classifier
    from sonar_atr.detect.base import Detector
    from sonar_atr.report.results_page import Section

_BATCH = 256


def evaluate(
    model: Any,
    data: PathLike,
    out: PathLike | None = None,
    *,
    threshold: float | None = None,
    false_alarms: float | None = None,
    folds: int | None = None,
) -> dict[str, Any]:
    """A model's scores, as JSON values: a classifier's on class folders, a detector's on labels.

    With `out`, also write report.html there, with plots and the worst mistakes, and CSV tables.

    A detector is scored at its own threshold, or at `threshold`, or at the one that gives
    `false_alarms` a picture (a hectare, where there is a scale). With `folds`, its method is
    cross-validated on the data's groups instead.
    """
    protocol = Protocol(threshold, false_alarms, folds)
    model, data = as_model(model), Path(data)
    if model.kind != "detector" and protocol != Protocol():
        raise UsageError("a threshold, false alarms and folds are for detectors, not classifiers")
    if not data.exists():
        raise FileError(data, "no such file or folder")
    if out is not None:
        from sonar_atr.report.results_page import prepare_results_folder

        prepare_results_folder(out)
    if model.kind == "detector":
        scores, sections = _of_detector(model, data, protocol, with_page=out is not None)
    elif holds_labels(data):
        raise FileError(
            data, "a classifier is scored on a folder of class folders, and this is not one"
        )
    else:
        scores, sections = _of_classifier(model, data, with_page=out is not None)
    if out is not None:
        from sonar_atr.report.results_page import write_results

        write_results(
            out, f"Evaluation of a {model.kind}", sections, subtitle=f"{model.method} on {data}"
        )
    return {"kind": model.kind, "method": model.method} | scores


def _of_classifier(
    model: "Classifier", data: Path, *, with_page: bool
) -> tuple[dict[str, Any], list["Section"]]:
    chip_set = read_chips(data)
    trained = {str(name) for name in model.classes_ if str(name).casefold() != UNKNOWN}
    _note_untrained(
        data,
        (name for name in chip_set.labels if name.casefold() != UNKNOWN),
        trained,
        f'their right label is "{UNKNOWN}"',
    )
    wanted = np.array([name if name in trained else UNKNOWN for name in chip_set.labels])
    known = wanted != UNKNOWN
    batches = [chip_set.chips[i : i + _BATCH] for i in range(0, len(wanted), _BATCH)]
    verdicts = [v for batch in progress(batches, "Classifying") for v in model.verdicts(batch)]
    labels = np.array([verdict.label for verdict in verdicts])
    best = np.array([verdict.best_class for verdict in verdicts])
    plain = score_labels(wanted[known], best[known]) if known.any() else None
    strict = score_labels(wanted[known], labels[known]) if known.any() else None
    familiarity = model.score_samples(chip_set.chips) if known.any() and not known.all() else None
    scores = {
        "chips": len(wanted),
        "accuracy": plain and plain.accuracy,
        "balanced_accuracy": plain and plain.balanced_accuracy,
        "balanced_accuracy_with_rejection": strict and strict.balanced_accuracy,
        "rejection_rate": strict and strict.rejection_rate,
        "unknown_rejected": None if known.all() else float(np.mean(labels[~known] == UNKNOWN)),
        "unknown_auroc": None
        if familiarity is None
        else auroc(familiarity[known], familiarity[~known]),
        "classes": {
            name: {
                "chips": chip_set.labels.count(name),
                "recall": recall,
                "recall_with_rejection": strict.recall[name],
            }
            for name, recall in plain.recall.items()
        }
        if plain and strict
        else {},
        "confusion": score_labels(chip_set.labels, labels).confusion,
    }
    if not with_page:
        return scores, []
    from sonar_atr.report.evaluation_classifier import classifier_sections

    return scores, classifier_sections(scores, chip_set, verdicts, wanted.tolist())


def _of_detector(
    model: "Detector", data: Path, protocol: Protocol, *, with_page: bool
) -> tuple[dict[str, Any], list["Section"]]:
    from sonar_atr.workflows.labelled import read_labelled

    frames = read_labelled(data, split="train" if protocol.folds else "test")
    if not protocol.folds:
        labels = (target.label for frame in frames for target in frame.targets)
        _note_untrained(data, labels, model.classes_, "they count as missed")
    return detector_scores(model, frames, data, protocol, with_page)


def _note_untrained(data: Path, labels: Iterable[str], trained: Iterable[str], effect: str) -> None:
    if others := sorted(set(labels) - set(trained)):
        logging.getLogger(__name__).warning(
            "%s: the model was not trained on %s, so %s", data, ", ".join(map(repr, others)), effect
        )
