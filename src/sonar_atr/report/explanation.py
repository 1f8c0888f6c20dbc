"""One picture of why a classifier named a chip as it did."""

import io
import textwrap

import numpy as np

from sonar_atr.classify import Explanation
from sonar_atr.core.arrays import Array

_SHOWN = 5
_WINNER = "#1a7f37"


def explanation_png(explanation: Explanation) -> bytes:
    """The chip, its reconstruction by the likeliest classes, and the training chips behind it."""
    from matplotlib.figure import Figure
    from matplotlib.gridspec import SubplotSpec

    verdict = explanation.verdict
    figure = Figure(figsize=(10, 4.3), dpi=90)
    grid = figure.add_gridspec(2, _SHOWN + 2, left=0.02, right=0.99, top=0.91, bottom=0.13)
    grid.update(wspace=0.08, hspace=0.75)

    def show(place: SubplotSpec, image: Array, like: Array, caption: str, label: str = "") -> None:
        axes = figure.add_subplot(place)
        low, high = np.percentile(like, [0.5, 99.8])
        axes.imshow(image, cmap="gray", vmin=low, vmax=high)
        axes.set(xticks=[], yticks=[])
        name = textwrap.fill(label, 20, max_lines=1, placeholder="…", break_on_hyphens=False)
        colour = _WINNER if label == verdict.best_class else "black"
        text = f"{name}\n{caption}".strip()
        axes.set_xlabel(text, fontsize=8 if label else 11, color=colour, parse_math=False)

    answer = f"{verdict.best_class}, {verdict.score:.0%}"
    if verdict.label != verdict.best_class:
        answer = f"{verdict.label}\n(closest: {verdict.best_class})"
    show(grid[:, :2], explanation.chip, explanation.chip, answer)
    for column, k in enumerate(np.argsort(-explanation.probabilities)[:_SHOWN], start=2):
        caption = f"{explanation.probabilities[k]:.0%}, residual {explanation.residuals[k]:.2f}"
        image, name = explanation.reconstructions[k], explanation.classes[k]
        show(grid[0, column], image, explanation.chip, caption, name)
    for column, item in enumerate(explanation.evidence[:_SHOWN], start=2):
        caption = f"chip {item.index}, {item.share:.0%} of code"
        show(grid[1, column], item.image, item.image, caption, item.label)
    figure.text(0.3, 0.93, "What each class reconstructs", weight="bold")
    figure.text(0.3, 0.435, "The training chips that carried the answer, as matched", weight="bold")
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
