"""The page of a detector's evaluation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import cv2
import numpy as np

from sonar_atr.core.boxes import transform, upright_box
from sonar_atr.evaluate.detection import RECALL_STEPS, DetectionScores
from sonar_atr.evaluate.false_alarms import OperatingPoint
from sonar_atr.evaluate.mistakes import Mistake
from sonar_atr.formats.images import encode_image
from sonar_atr.report.drawing import GREEN, ORANGE, draw_box, in_colour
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
    "map50": ("mAP50", "{:.3f}"),
    "map50_95": ("mAP50-95", "{:.3f}"),
    "oriented_map50": ("oriented mAP50", "{:.3f}"),
    "precision": ("precision", "{:.3f}"),
    "recall": ("recall", "{:.3f}"),
    "false_alarms_per_frame": ("false alarms a frame", "{:.3f}"),
    "heading_error_deg": ("median heading error", "{:.1f}°"),
    "bow_right": ("bow right", "{:.0%}"),
}
_SIDE_PX = 256
_MOST_CURVES = 20


def detector_sections(
    summary: dict[str, Any],
    scores: DetectionScores,
    points: Sequence[OperatingPoint],
    mistakes: Sequence[Mistake],
) -> list[Section]:
    tiles = {
        text: form.format(summary[key])
        for key, (text, form) in _TILES.items()
        if summary[key] is not None
    }
    how = (
        f"{summary['frames']:,} frames with {summary['targets']:,} targets. Mean average precision "
        "(mAP) uses every detection. The other scores use those that reach the threshold, "
        f"{summary['threshold']:.3f}, and match upright boxes at IoU 0.5."
    )
    classes = Table(
        ["class", "targets", "AP50", "AP50-95", "found", "false alarms"],
        [
            [name, c.targets, c.ap50, c.ap50_95, c.found, c.false_alarms]
            for name, c in scores.classes.items()
        ],
        name="classes",
    )
    if summary["folds"]:
        how += f" Each frame was searched by a model of the other {summary['folds'] - 1} fold(s)."
    if summary["frames_trained_on"]:
        how += (
            f" {summary['frames_trained_on']:,} frames went into training: the scores are too good."
        )
    sections = [Section("", [Tiles(tiles), how])]
    if points:
        sections.append(Section("Found against false alarms", _found(summary["objects"], points)))
    sections.append(Section("Classes", [classes]))
    if summary["targets"]:
        sections.append(Section("Precision and recall", _curves(scores)))
    if area := summary["area"]:
        columns = [
            "frames",
            'precision (the paper\'s "TPR")',
            "recall",
            "FPR",
            "IoU",
            "right at IoU 0.5",
        ]
        row = [value for key, value in area.items() if key != "paper_tpr"]
        caption = "The best detection of each frame that holds one target, whatever its score."
        sections.append(
            Section("Pixel areas", [Table(columns, [row], caption, name="areas", digits=4)])
        )
    return [*sections, Section("Worst mistakes", _sheet(mistakes) if mistakes else ["None."])]


def _found(objects: dict[str, Any], points: Sequence[OperatingPoint]) -> list[Picture | Table]:
    unit, chosen = f"false alarms a {objects['false_alarms_per']}", objects["at_threshold"]
    rows = list(dict.fromkeys(map(astuple, points)))
    _, alarms, found, low, high = np.transpose(rows)
    least = np.min(alarms[alarms > 0], initial=1) / 2  # Where a logarithmic axis shows zero.
    alarms = np.r_[np.maximum(alarms, least), 2 * max(alarms[-1], least)]
    found, low, high = (np.r_[shares, shares[-1]] for shares in (found, low, high))
    with new_figure(8, 4.4) as figure:
        axes = figure.add_subplot(xlabel=unit, ylabel="share of objects found", ylim=(0, 1.02))
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid()
        axes.fill_between(alarms, low, high, step="post", alpha=0.2, linewidth=0)
        axes.step(alarms, found, where="post")
        axes.plot(max(chosen["false_alarms"], least), chosen["found"], "o", color="C1")
        caption = "Whatever the class, with a 95% confidence interval. A dot marks the threshold."
        plot = plotted(figure, caption)
    columns = ["threshold", unit, "found", "at least", "at most"]
    listed = [list(point.values()) for point in (chosen, *objects["at_false_alarms"].values())]
    return [
        plot,
        Table(columns, listed, "At the threshold, and within 0.25, 1 and 4 false alarms."),
        Table(columns, [list(row) for row in rows], "The curve:", "false_alarms", is_shown=False),
    ]


def _curves(scores: DetectionScores) -> list[Picture | Table]:
    classes = {name: one for name, one in scores.classes.items() if one.targets}
    commonest = sorted(classes, key=lambda name: -classes[name].targets)[:_MOST_CURVES]
    with new_figure(8, 4.4) as figure:
        axes = figure.add_subplot(
            xlabel="recall", ylabel="precision", xlim=(0, 1.01), ylim=(0, 1.02)
        )
        axes.grid()
        lines = []
        for i, name in enumerate(sorted(commonest)):
            one = classes[name]
            lines += axes.plot(
                RECALL_STEPS, one.curve, linestyle="-" if i < 10 else "--", color=f"C{i}"
            )
            if one.found:
                point = one.found / one.targets, one.found / (one.found + one.false_alarms)
                axes.plot(*point, "o", color=f"C{i}")
        names = [f"{name[:30]} ({classes[name].ap50:.2f})" for name in sorted(commonest)]
        figure.legend(lines, names, loc="outside right upper", title="class (AP50)")
        plot = plotted(figure, "At IoU 0.5. A dot marks the threshold.")
    rows = np.column_stack([RECALL_STEPS, *(one.curve for one in classes.values())]).tolist()
    return [
        plot,
        Table(["recall", *classes], rows, "The curves:", "precision_recall", is_shown=False),
    ]


def _sheet(mistakes: Sequence[Mistake]) -> list[str | Gallery | Table]:
    # Kinds take turns, or a flood of one would hide the others.
    counts: Counter[str] = Counter()
    turns = []
    for i, mistake in enumerate(mistakes):
        counts[mistake.kind] += 1
        turns.append((counts[mistake.kind], i))
    shown = sorted((mistakes[i] for _, i in sorted(turns)[:SHOWN_MISTAKES]), key=lambda m: m.kind)
    rows = [
        [
            m.frame.name,
            m.kind,
            m.target and m.target.label,
            m.found and m.found.label,
            m.found and m.found.score,
            box.x,
            box.y,
        ]
        for m in mistakes
        for box in [shape.box for shape in (m.target, m.found) if shape][:1]
    ]
    columns = ["frame", "kind", "true class", "label", "score", "x_px", "y_px"]
    tally = "; ".join(f"{kind}: {count}" for kind, count in sorted(counts.items()))
    return [
        f"{tally.capitalize()}. Labels are green and detections orange. "
        "A sure false alarm may be an object that the labels lack.",
        Gallery([_picture(mistake) for mistake in shown]),
        Table(columns, rows, f"All {len(mistakes)} mistakes:", "mistakes", is_shown=False),
    ]


def _picture(mistake: Mistake) -> Picture:
    target, found = mistake.target, mistake.found
    x, y, width, height = upright_box(
        np.vstack([shape.corners for shape in (target, found) if shape])
    )
    scale = _SIDE_PX / max(1.7 * width, 1.7 * height, 64)
    shift = _SIDE_PX / 2 - scale * np.array([x + width / 2, y + height / 2])
    affine = np.column_stack([np.eye(2) * scale, shift])
    image = in_colour(mistake.frame.load().image)
    if scale < 0.5:
        image = cv2.blur(image, (round(1 / scale),) * 2)
    by_centres = np.column_stack([np.eye(2) * scale, shift + (scale - 1) / 2])
    picture = cv2.warpAffine(image, by_centres, (_SIDE_PX, _SIDE_PX))
    for other in mistake.frame.targets:
        corners = transform(other.corners, affine)
        draw_box(
            picture, corners, GREEN, bow=other.has_heading, thickness=2 if other is target else 1
        )
    if found:
        draw_box(picture, transform(found.corners, affine), ORANGE, bow=found.has_heading)
    names = [target.label] if target else []
    if found and not (target and target.label == found.label):
        names.append(found.label)
    score = f" ({found.score:.2f})" if found else ""
    caption = f"{mistake.kind.capitalize()}: {' called '.join(names)}{score}\n{mistake.frame.name}"
    return Picture(encode_image(picture, "jpeg"), caption)
