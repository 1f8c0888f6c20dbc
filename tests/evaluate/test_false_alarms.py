from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_curve

from sonar_atr.core.boxes import OrientedBox
from sonar_atr.core.errors import UnfitData
from sonar_atr.core.targets import Detection, LabelledFrame, Target
from sonar_atr.detect.matching import spotted
from sonar_atr.evaluate.false_alarms import FalseAlarmCurve
from sonar_atr.evaluate.folds import grouped_folds

SHAPE = (1000, 1000)


def at(x, y=0, score=None, size=20, label="mine"):
    place = {
        "box": OrientedBox(x, y, size, size, 0),
        "bbox": (x - size / 2, y - size / 2, size, size),
    }
    if score is None:
        return Target(label=label, **place)
    return Detection(label=label, score=score, **place)


def frame_of(*targets, **more):
    return LabelledFrame(name="", load=None, targets=targets, **more)


def test_a_detection_finds_an_object_once_whatever_its_class_and_box():
    found = [at(119, 0, 0.9, 3, "rock"), at(100, 0, 0.8), at(321, 0, 0.7), at(511, 0, 0.6)]
    outcomes = spotted(frame_of(at(100), at(300), at(500, size=2)), found, SHAPE)
    assert outcomes == [(0.9, True), (0.8, False), (0.7, False), (0.6, True)]


def test_what_nobody_judged_is_no_false_alarm():
    found = [at(100, 0, 0.9), at(300, 0, 0.8)]
    assert spotted(frame_of(ignored=(at(100).box,)), found, SHAPE) == [(0.8, False)]
    partly = frame_of(rejected=(at(100).box,), is_complete=False)
    assert spotted(partly, found, SHAPE) == [(0.9, False)]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9)), min_size=2, max_size=30))
def test_the_curve_is_scikit_learns_even_with_tied_scores(rows):
    rows = [(True, 5), (False, 5), *rows]
    frames = [frame_of(at(100)) if is_object else frame_of() for is_object, _ in rows]
    found = [[at(100, 0, score / 10)] for _, score in rows]
    curve = FalseAlarmCurve(frames, found, [SHAPE] * len(rows))
    truth, scores = np.transpose(rows)
    false_share, found_share, _ = roc_curve(truth, scores, drop_intermediate=False)
    rates = false_share * np.mean(truth == 0)
    for rate, point in zip(rates, curve.at_rates(rates + 1e-9), strict=True):
        assert point.found == pytest.approx(found_share[rates <= rate].max())
        again = curve.at_threshold(point.threshold)
        assert (again.found, again.false_alarms) == (point.found, point.false_alarms)


def test_the_interval_is_binomial_for_lone_frames_and_wider_for_copies():
    frames = [frame_of(at(100))] * 200
    found = [[at(100, 0, 0.9)] * (index < 120) for index in range(200)]
    point = FalseAlarmCurve(frames, found, [SHAPE] * 200).at_threshold(0.5)
    expected = binomtest(120, 200).proportion_ci(method="wilson")
    assert (point.found_low, point.found_high) == pytest.approx(expected, abs=0.015)
    grouped = [replace(frame, group=str(index // 20)) for index, frame in enumerate(frames)]
    wide = FalseAlarmCurve(grouped, found, [SHAPE] * 200).at_threshold(0.5)
    assert wide.found_high - wide.found_low > 3 * (point.found_high - point.found_low)


def test_false_alarms_are_counted_by_area_and_need_no_objects():
    curve = FalseAlarmCurve([frame_of()] * 2, [[at(1, 0, 0.9)], []], [SHAPE] * 2, [0.1, 0.15])
    point = curve.at_threshold(0.5)
    assert (point.false_alarms, point.found) == (4, None)


def test_folds_keep_groups_whole_and_share_out_targets():
    counts = [9, 1, 4, 5, 0, 0, 8, 0]
    frames = [frame_of(*[at(1)] * n, group=f"g{g}") for g, n in enumerate(counts) for _ in range(3)]
    folds = grouped_folds(frames, 3)
    assert sorted(index for fold in folds for index in fold) == list(range(24))
    assert sum(len({frames[index].group for index in fold}) for fold in folds) == 8
    assert [sum(len(frames[index].targets) for index in fold) for fold in folds] == [27] * 3
    with pytest.raises(UnfitData, match="6 folds need 6 groups with targets, not 5"):
        grouped_folds(frames, 6)
