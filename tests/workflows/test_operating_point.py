"""Thresholds by false alarms, in `evaluate` and in `scan`."""

import csv
import logging
import os
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

import sonar_atr
from sonar_atr import simulate
from sonar_atr.classify import SrcClassifier
from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.errors import FileError, UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.modelfile import ModelState
from sonar_atr.core.targets import Detection, LabelledFrame, Target
from sonar_atr.detect.base import Detector
from sonar_atr.formats.labels import write_coco
from sonar_atr.workflows import evaluate_detector


def spot(kind, x, **more):
    box = OrientedBox(x + 0.5, 20.5, 4, 4, 0)
    return kind(label="spot", box=box, bbox=upright_box(box.corners), **more)


class Spots(Detector):
    """Each bright pixel of row 20 is a detection, whose score is its brightness."""

    method = "spots"

    def _fit(self, frames, fresh):
        self.threshold_ = 0.5

    def _find(self, frame, threshold):
        row = frame.image[20]
        bright = np.flatnonzero(row >= max(threshold, 0.01))
        return [spot(Detection, x, score=float(row[x])) for x in bright]

    def _state(self):
        return ModelState({}, {})

    def _restore(self, state):
        pass


def survey(count, seed, geometry=Geometry()):  # noqa: B008
    """Pictures in which a spot is an object with the very chance that its score gives."""
    rng, frames = np.random.default_rng(seed), []
    for index in range(count):
        image, places = np.ones((40, 250), np.uint8), np.arange(10, 250, 20)
        image[20, places] = 255 * rng.random(len(places)) ** 3
        targets = tuple(spot(Target, x) for x in places if rng.random() < image[20, x] / 255)
        load = partial(Frame, image, geometry)
        frames.append(
            LabelledFrame(name=f"{index}.png", load=load, targets=targets, group=str(index // 5))
        )
    return frames


@pytest.fixture
def model():
    return Spots().fit(survey(3, 0))


@pytest.fixture
def labels(tmp_path):
    write_coco(survey(100, 1), tmp_path / "data" / "labels.json")
    return tmp_path / "data" / "labels.json"


def test_evaluate_finds_the_threshold_for_a_rate_and_that_threshold_gives_it(
    model, labels, tmp_path
):
    scores = sonar_atr.evaluate_model(model, labels, tmp_path / "out", false_alarms=1)
    point = scores["objects"]["at_threshold"]
    assert scores["objects"]["false_alarms_per"] == "picture"
    assert point["threshold"] == scores["objects"]["at_false_alarms"]["1"]["threshold"]
    assert 0.95 <= point["false_alarms"] == scores["false_alarms_per_frame"] <= 1
    assert point["found_low"] < point["found"] == scores["recall"] < point["found_high"]
    assert sonar_atr.evaluate_model(model, labels, threshold=scores["threshold"]) == scores
    with (tmp_path / "out" / "false_alarms.csv").open(encoding="utf-8") as file:
        curve = [(float(row["threshold"]), float(row["found"])) for row in csv.DictReader(file)]
    assert len(curve) > 20
    assert curve == sorted(curve, key=lambda row: (row[1], -row[0]))


def test_a_scale_makes_false_alarms_a_hectare(model, tmp_path):
    def false_alarms(name, geometry):
        write_coco(survey(20, 1, geometry), tmp_path / name / "labels.json")
        objects = sonar_atr.evaluate_model(model, tmp_path / name / "labels.json")["objects"]
        return objects["false_alarms_per"], objects["at_threshold"]["false_alarms"]

    unit, rate = false_alarms("scaled", Geometry(0.5))
    assert (unit, rate / 4) == (
        "hectare",
        pytest.approx(false_alarms("plain", Geometry())[1], 0.01),
    )


def test_evaluate_warns_of_training_pictures_under_any_name(model, tmp_path, caplog):
    seen = [replace(frame, name=f"copy {frame.name}") for frame in survey(2, 0)]
    write_coco(seen + survey(4, 1), tmp_path / "labels.json")
    assert sonar_atr.evaluate_model(model, tmp_path / "labels.json")["frames_trained_on"] == 2
    assert "2 of its 6 frames went into the model's training" in caplog.text


def test_cross_validation_scores_each_group_by_a_model_without_it(model, labels, monkeypatch):
    made = []
    monkeypatch.setattr(
        evaluate_detector, "new_model", lambda *_, **__: made.append(Spots()) or made[-1]
    )
    scores = sonar_atr.evaluate_model(model, labels, folds=4)
    assert (scores["frames"], scores["frames_trained_on"], scores["folds"]) == (100, 0, 4)
    assert sum(100 - len(one.seen_) for one in made) == 100
    assert all(len(one.seen_) % 5 == 0 for one in made)
    with pytest.raises(FileError, match="21 folds need 21 groups"):
        sonar_atr.evaluate_model(model, labels, folds=21)


@pytest.mark.parametrize(
    "options", [{"threshold": 0.5, "false_alarms": 1}, {"false_alarms": np.nan}, {"threshold": 2}]
)
def test_a_wrong_operating_point_is_refused(model, labels, options):
    for work in (
        partial(sonar_atr.evaluate_model, model, labels),
        partial(sonar_atr.scan, labels.parent),
    ):
        with pytest.raises(UsageError):
            work(**options)


def test_a_classifier_has_no_false_alarms(tmp_path):
    with pytest.raises(UsageError, match="for detectors"):
        sonar_atr.evaluate_model(SrcClassifier().fit(*simulate.chips(2)), tmp_path, folds=2)


@pytest.mark.parametrize(("rate", "options"), [(1, {}), (8, {"resolution_m": 0.5})])
def test_a_scan_gives_the_false_alarms_asked_for_without_labels(
    model, tmp_path, rate, options, caplog
):
    frames = survey(40, 2)
    for frame in frames:
        cv2.imwrite(str(tmp_path / frame.name), frame.load().image)
    (tmp_path / "broken.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    with caplog.at_level(logging.WARNING):
        contacts = sonar_atr.scan(tmp_path, model, false_alarms=rate, **options)
    true = {(frame.name, target.box.x) for frame in frames for target in frame.targets}
    false = sum((c.file.rpartition("/")[2], c.x_px) not in true for c in contacts)
    assert false == pytest.approx(rate * (10 if options else 40), rel=0.3)
    assert f"false alarm(s) a {'hectare' if options else 'picture'}" in caplog.text
    assert len(contacts.failures) == 1


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_drained_for_a_sample(model, tmp_path):
    os.mkfifo(tmp_path / "live")
    with pytest.raises(UsageError, match="live can be read only once"):
        sonar_atr.scan(tmp_path / "live", model, false_alarms=1)
