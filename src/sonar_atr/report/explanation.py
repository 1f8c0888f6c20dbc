"""One picture of why a classifier named a chip as it did."""

import io
import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from sonar_atr.classify import Explanation
from sonar_atr.classify.explanation import Evidence
from sonar_atr.core.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MATCHES_SHOWN = 3
_CAPTION_LETTERS = 18
_WINNER_COLOUR, _RIVAL_COLOUR = "#1a7f37", "#6e7781"


def explanation_png(explanation: Explanation) -> bytes:
    """The chip; what the two likeliest classes matched to it; and the scores that chose."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4.4), dpi=90)
    _draw_verdict(figure.add_axes((0.01, 0.15, 0.22, 0.76)), explanation)
    rows = figure.add_gridspec(2, 1, left=0.25, right=0.68, top=0.91, bottom=0.11, hspace=0.55)
    colours = (_WINNER_COLOUR, _RIVAL_COLOUR)
    for row, (k, colour) in enumerate(zip(explanation.ranking, colours, strict=False)):
        cells = rows[row].subgridspec(1, _MATCHES_SHOWN + 1, wspace=0.05)
        _draw_class(list(cells.subplots(squeeze=False)[0]), explanation, k, colour)
    if len(explanation.classes) > 1:
        _draw_leads(figure.add_axes((0.8, 0.12, 0.195, 0.79)), explanation)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _draw_verdict(axes: "Axes", explanation: Explanation) -> None:
    verdict = explanation.verdict
    answer = f"{_short(verdict.best_class)}, {verdict.score:.0%}"
    if explanation.rejection:
        answer = f"{verdict.label}:\n{explanation.rejection}"
    _show(axes, explanation.chip, explanation.chip, answer, size=11)


def _draw_class(row: list["Axes"], explanation: Explanation, k: int, colour: str) -> None:
    name = explanation.classes[k]
    title = f"{_short(name)}, {explanation.probabilities[k]:.0%}"
    row[0].set_title(title, loc="left", color=colour, weight="bold", parse_math=False)
    _show(row[0], explanation.reconstructions[k], explanation.chip, "its reconstruction")
    matches = [match for match in explanation.evidence if match.label == name]
    for axes, match in zip(row[1:], matches, strict=False):
        _show(axes, match.image, match.image, _caption(match))
    for unused in row[1 + len(matches) :]:
        unused.remove()


def _caption(match: Evidence) -> str:
    """Its name, on up to three lines. The end of a long one tells it from its neighbours."""
    name = match.name or f"training chip {match.index}"
    name = name if len(name) <= 3 * _CAPTION_LETTERS else f"…{name[1 - 3 * _CAPTION_LETTERS :]}"
    return "\n".join(textwrap.wrap(name, _CAPTION_LETTERS))


def _draw_leads(axes: "Axes", explanation: Explanation) -> None:
    """The likeliest class's lead over the next in each cue, and their sum, which decides."""
    winner, rival = explanation.ranking[:2]
    leads = {cue: scores[winner] - scores[rival] for cue, scores in explanation.cue_scores.items()}
    bars = dict(sorted(leads.items(), key=lambda item: -item[1]))
    if len(leads) > 1:
        bars = {"all together": sum(leads.values())} | bars
    colours = [_WINNER_COLOUR if lead > 0 else _RIVAL_COLOUR for lead in bars.values()]
    drawn = axes.barh(list(bars), list(bars.values()), color=colours, height=0.7)
    axes.bar_label(drawn, fmt="{:+.2f}", padding=2, size=8)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.get_yticklabels()[0].set_fontweight("bold")
    reach = 1.6 * max(map(abs, bars.values())) or 1
    axes.set(xlim=(-reach, reach), ylim=(max(len(bars), 4) - 0.5, -0.5), xticks=[])
    axes.tick_params(length=0, labelsize=9)
    axes.set_frame_on(False)
    first, second = (_short(explanation.classes[k], 13) for k in (winner, rival))
    title = "What it is most like" if explanation.rejection else "What decided"
    axes.set_title(title, weight="bold")
    style: dict[str, Any] = {"transform": axes.transAxes, "va": "top", "parse_math": False}
    axes.text(0.48, 0, f"for\n{second}", ha="right", color=_RIVAL_COLOUR, **style)
    axes.text(0.52, 0, f"for\n{first}", ha="left", color=_WINNER_COLOUR, **style)


def _show(axes: "Axes", image: Array, like: Array, caption: str, size: int = 8) -> None:
    """Draw an image in the grey scale of `like`."""
    low, high = np.percentile(like, [0.5, 99.8])
    axes.imshow(image, cmap="gray", vmin=low, vmax=high)
    axes.set(xticks=[], yticks=[])
    axes.set_xlabel(caption, size=size, parse_math=False)


def _short(name: str, width: int = 24) -> str:
    return name if len(name) <= width else f"{name[: width - 1]}…"
