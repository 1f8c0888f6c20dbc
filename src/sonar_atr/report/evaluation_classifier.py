"""The page of a classifier's evaluation."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from sonar_atr.classify import Verdict
from sonar_atr.formats.chips import ChipSet
from sonar_atr.formats.images import encode_image
from sonar_atr.report.drawing import in_colour
from sonar_atr.report.results_page import (
    SHOWN_MISTAKES,
    Gallery,
    Picture,
    Section,
    Table,
    Tiles,
    new_figure,
    plotted,
)

_TILES = {
    "balanced_accuracy": "balanced accuracy",
    "balanced_accuracy_with_rejection": "the same, rejections as errors",
    "rejection_rate": "trained classes rejected",
    "unknown_rejected": "other classes rejected",
    "unknown_auroc": "AUROC of other classes",
}
_MOST_PLOTTED_CLASSES = 40


def classifier_sections(
    scores: dict[str, Any], data: ChipSet, verdicts: Sequence[Verdict], wanted: Sequence[str]
) -> list[Section]:
    """`wanted` is each chip's right label: its class, or "unknown" if that was not trained."""
    confusion = scores["confusion"]
    given = list(next(iter(confusion.values())))
    wrong = [i for i, verdict in enumerate(verdicts) if verdict.label != wanted[i]]
    # A sure wrong name is worse than a rejection.
    wrong.sort(key=lambda i: (verdicts[i].label != verdicts[i].best_class, -verdicts[i].score))
    classes = Table(
        ["class", "chips", "recall", "recall with rejection"],
        [[name, *one.values()] for name, one in scores["classes"].items()],
        "Recall takes each chip's likeliest class. With rejection, a rejected chip is an error.",
        name="classes",
    )
    plots = [_confusion_plot(confusion, given)] if len(given) <= _MOST_PLOTTED_CLASSES else []
    rows = [[name, *row.values()] for name, row in confusion.items()]
    counts = Table(["true class", *given], rows, "The counts:", "confusion", is_shown=not plots)
    mistakes = Table(
        ["file", "true class", "label", "best class", "score"],
        [
            [
                str(data.files[i]),
                data.labels[i],
                verdicts[i].label,
                verdicts[i].best_class,
                verdicts[i].score,
            ]
            for i in wrong
        ],
        f"All {len(wrong)} mistakes:",
        name="mistakes",
        is_shown=False,
    )
    sheet = Gallery([_chip_picture(data, i, verdicts[i]) for i in wrong[:SHOWN_MISTAKES]])
    tiles = {text: f"{scores[key]:.3f}" for key, text in _TILES.items() if scores[key] is not None}
    return [
        Section("", [Tiles({"chips": f"{scores['chips']:,}"} | tiles)]),
        Section("Classes", [classes]),
        Section("Confusion", [*plots, counts]),
        Section("Worst mistakes", [sheet, mistakes] if wrong else ["None."]),
    ]


def _confusion_plot(confusion: dict[str, dict[str, int]], given: list[str]) -> Picture:
    counts = np.array([list(row.values()) for row in confusion.values()])
    shares = counts / counts.sum(axis=1, keepdims=True)
    with new_figure(2.6 + 0.42 * len(given), 2 + 0.42 * len(confusion)) as figure:
        axes = figure.add_subplot(xlabel="label given", ylabel="true class")
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(given)), [name[:24] for name in given], rotation=45, ha="right")
        axes.set_yticks(range(len(confusion)), [name[:24] for name in confusion])
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
        return plotted(figure, "Numbers are chips; colour is the share of the true class.")


def _chip_picture(data: ChipSet, i: int, verdict: Verdict) -> Picture:
    chip = data.chips[i]
    size = [max(round(side * 192 / max(chip.shape)), 1) for side in chip.shape[::-1]]
    picture = cv2.resize(in_colour(chip), size, interpolation=cv2.INTER_AREA)
    answer = (
        f"called {verdict.label}"
        if verdict.label == verdict.best_class
        else f"rejected; best {verdict.best_class}"
    )
    return Picture(
        encode_image(picture, "jpeg"),
        f"{data.labels[i]}, {answer} ({verdict.score:.2f})\n{data.files[i].name}",
    )
