import csv
import json
from dataclasses import replace

import numpy as np
import pytest

from sonar_atr import simulate
from sonar_atr.classify import SrcClassifier
from sonar_atr.core.errors import FileError
from sonar_atr.core.targets import Detection
from sonar_atr.formats.chips import write_chips
from sonar_atr.formats.labels import write_coco
from sonar_atr.workflows.evaluate import evaluate

ODD_NAME = "=<b>$x^$"


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


class Scripted:
    """A detector that gives set answers, frame after frame."""

    kind, method, threshold_, is_oriented_, state = "detector", "scripted", 0.5, True, None

    def __init__(self, answers):
        self.answers, self.classes_ = iter(answers), [ODD_NAME]

    def has_seen(self, frame):
        return False

    def detect(self, frame, threshold):
        return [found for found in next(self.answers) if found.score >= threshold]


def test_a_detectors_scores_and_page(tmp_path):
    frames = simulate.frames(4, shapes="hull", targets=1)
    hulls = [replace(frame.targets[0], label=ODD_NAME) for frame in frames]
    frames = [replace(frame, targets=(hull,)) for frame, hull in zip(frames, hulls, strict=True)]
    write_coco(frames, tmp_path / "labels.json")
    answers = [
        [Detection(**vars(hull), score=score)]
        for hull, score in zip(hulls, (0.9, 0.8, 0.1, 0.7), strict=True)
    ]
    answers[3] = [replace(answers[3][0], bbox=(0, 0, 5, 5), box=replace(hulls[3].box, x=-500))]
    scores = evaluate(Scripted(answers), tmp_path / "labels.json", tmp_path / "out")
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert (scores["recall"], scores["false_alarms_per_frame"], scores["bow_right"]) == (
        0.5,
        0.25,
        1,
    )
    assert scores["map50"] == scores["oriented_map50"] == pytest.approx((51 + 25 * 0.75) / 101)
    assert scores["area"]["paper_tpr"] == pytest.approx(0.75)
    assert [row["kind"] for row in rows(tmp_path / "out" / "mistakes.csv")] == [
        "miss",
        "miss",
        "false alarm",
    ]
    assert rows(tmp_path / "out" / "classes.csv")[0]["class"] == f"'{ODD_NAME}"
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert (page.count("data:image/jpeg"), page.count("data:image/png")) == (3, 2)
    assert ODD_NAME not in page


def test_empty_frames_give_a_false_alarm_rate(tmp_path):
    write_coco(simulate.frames(2, targets=0), tmp_path / "labels.json")
    scores = evaluate(Scripted([[], []]), tmp_path, tmp_path / "out")
    assert (scores["map50"], scores["area"], scores["false_alarms_per_frame"]) == (None, None, 0)


def test_a_classifiers_scores_and_page(tmp_path, caplog):
    model = SrcClassifier().fit(*simulate.chips(6, shapes=["block", "pipe"]))
    chips, labels = simulate.chips(5, shapes=["block", "pipe", "torus"], seed=1)
    write_chips(chips, labels, tmp_path / "chips")
    scores = evaluate(model, tmp_path / "chips", tmp_path / "out")
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    right = model.predict(chips) == np.array(labels)
    assert scores["balanced_accuracy"] == pytest.approx(right.sum() / 10)
    assert sum(scores["confusion"]["torus"].values()) == 5
    assert 0 <= scores["unknown_auroc"] <= 1
    assert "not trained on 'torus'" in caplog.text
    assert len(rows(tmp_path / "out" / "mistakes.csv")) == (~right).sum()
    write_coco(simulate.frames(1), tmp_path / "frames" / "labels.json")
    with pytest.raises(FileError, match="class folders"):
        evaluate(model, tmp_path / "frames")
