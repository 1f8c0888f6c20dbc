"""Scores of a classifier's labels. A rejected chip is labelled "unknown"."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import SonarError
from sonar_atr.core.targets import UNKNOWN


@dataclass(frozen=True)
class LabelScores:
    """Shares, 0..1. `confusion[true class][given label]` counts chips."""

    accuracy: float
    balanced_accuracy: float
    rejection_rate: float
    recall: dict[str, float]
    confusion: dict[str, dict[str, int]]


def score_labels(truth: Sequence[str] | Array, predicted: Sequence[str] | Array) -> LabelScores:
    """Balanced accuracy is the mean recall of the classes in `truth`."""
    true, given = np.asarray(truth, dtype=str), np.asarray(predicted, dtype=str)
    if not len(true) or true.shape != given.shape:
        raise SonarError(f"cannot score {len(given)} labels against {len(true)} true ones")
    names = sorted({*true.tolist(), *given.tolist()}, key=lambda name: (name == UNKNOWN, name))
    confusion = {
        row: {column: int(np.sum(answers == column)) for column in names}
        for row in names
        if len(answers := given[true == row])
    }
    recall = {name: row[name] / sum(row.values()) for name, row in confusion.items()}
    return LabelScores(
        accuracy=float(np.mean(true == given)),
        balanced_accuracy=float(np.mean(list(recall.values()))),
        rejection_rate=float(np.mean(given == UNKNOWN)),
        recall=recall,
        confusion=confusion,
    )


def auroc(known_scores: ArrayLike, unknown_scores: ArrayLike) -> float:
    """The chance that a chip of a trained class outscores one of another class. Ties count half."""
    known, unknown = np.asarray(known_scores), np.sort(unknown_scores)
    if not known.size or not unknown.size:
        raise SonarError("AUROC needs chips of both trained and untrained classes")
    below = np.searchsorted(unknown, known, "left") + np.searchsorted(unknown, known, "right")
    return float(below.mean() / 2 / unknown.size)
