from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score

from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.targets import Detection, LabelledFrame, Target
from sonar_atr.evaluate import distort
from sonar_atr.evaluate.classification import auroc, score_labels
from sonar_atr.evaluate.detection import area_scores, score_detections
from sonar_atr.evaluate.mistakes import find_mistakes


def shape(x, y, length=40, width=10, angle=90, label="a", score=None, bow=False):
    box = OrientedBox(x, y, length, width, angle)
    values = {"label": label, "box": box, "bbox": upright_box(box.corners), "has_heading": bow}
    return Target(**values) if score is None else Detection(score=score, **values)


def as_coco(frames):
    notes = [
        {
            "image_id": i,
            "category_id": ord(t.label),
            "bbox": list(t.bbox),
            "area": 1,
            "iscrowd": 0,
            "score": getattr(t, "score", 1),
        }
        for i, frame in enumerate(frames)
        for t in frame
    ]
    coco = COCO()
    coco.dataset = {
        "images": [{"id": i} for i in range(len(frames))],
        "categories": [{"id": ord(name)} for name in "abcd"],
        "annotations": [note | {"id": i} for i, note in enumerate(notes, 1)],
    }
    coco.createIndex()
    return coco


@pytest.mark.parametrize("seed", range(6))
def test_map_agrees_with_pycocotools(seed):
    rng = np.random.default_rng(seed)

    def anywhere(labels, score=None):
        return shape(
            *rng.uniform(0, 60, 2),
            *rng.uniform(10, 50, 2),
            rng.uniform(0, 180),
            rng.choice(labels),
            score,
        )

    truth = [[anywhere(list("abc")) for _ in range(rng.integers(6))] for _ in range(25)]
    found = [
        [
            # Scores of one decimal tie often.
            shape(
                *rng.normal((t.box.x, t.box.y), 3),
                t.box.length,
                t.box.width,
                t.box.angle_deg,
                t.label,
                round(rng.random(), 1),
            )
            for t in targets * 2
            if rng.random() < 0.6
        ]
        + [anywhere(list("abd"), rng.random()) for _ in range(400 if i == 3 else 2)]
        for i, targets in enumerate(truth)
    ]
    oracle = COCOeval(as_coco(truth), as_coco(found), "bbox")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    scores = score_detections(truth, found)
    assert 0.05 < scores.map50 < 0.9
    assert (scores.map50_95, scores.map50) == pytest.approx(oracle.stats[:2], abs=1e-9)
    assert scores.classes["a"].curve == pytest.approx(oracle.eval["precision"][0, :, 0, 0, 2])


def test_crossed_boxes_match_only_as_upright_ones():
    truth, found = [[shape(0, 0, angle=45)]], [[shape(0, 0, angle=135, score=1)]]
    assert score_detections(truth, found).map50_95 == 1
    assert score_detections(truth, found, oriented=True).map50 == 0


def test_counts_and_headings_at_the_threshold():
    truth = [[shape(100 * i, 0, angle=358, bow=True) for i in range(4)], []]
    angles_and_scores = [(1, 0.9), (354, 0.8), (178, 0.7), (358, 0.2)]
    found = [
        [
            shape(100 * i, 0, angle=a, score=s, bow=True)
            for i, (a, s) in enumerate(angles_and_scores)
        ],
        [shape(0, 0, score=0.6), shape(50, 0, score=0.1), shape(300, 300, score=1)],
    ]
    scores = score_detections(
        truth, found, threshold=0.5, ignored=[[], [OrientedBox(300, 300, 99, 99, 0)]]
    )
    assert (scores.precision, scores.recall, scores.false_alarms_per_frame) == (0.75, 0.75, 0.5)
    assert (scores.heading_error_deg, scores.bow_right) == pytest.approx((4, 2 / 3))
    axes = score_detections(
        truth, [[replace(d, has_heading=False) for d in frame] for frame in found], threshold=0.5
    )
    assert (axes.heading_error_deg, axes.bow_right) == (3, None)


def test_empty_frames_have_false_alarms_but_no_map():
    scores = score_detections([[], []], [[shape(0, 0, score=1)], []])
    assert (scores.map50, scores.recall, scores.false_alarms_per_frame) == (None, None, 0.5)
    assert score_detections([[shape(0, 0)]], [[]]).map50 == 0


def test_area_scores():
    found = [
        [shape(55, 50, 30, 20, score=0.9), shape(50, 50, score=0.1)],
        [],
        [shape(50, 50, label="b", score=1)],
    ]
    truth, shapes = [[shape(50, 50)]] * 3, [(100, 100)] * 3
    one = area_scores(truth[:1], found[:1], shapes[:1])
    assert (one.precision, one.paper_tpr, one.recall, one.fpr, one.iou) == pytest.approx(
        (0.5, 0.5, 0.75, 300 / 9600, 3 / 7)
    )
    every = area_scores(truth, found, shapes)
    assert (every.precision, every.fpr) == pytest.approx((0.5 / 3, 700 / 9600 / 3))
    assert area_scores(truth, found, shapes, label="b") is None


def test_each_mistake_is_told_once():
    frame = LabelledFrame(name="f", load=None, targets=tuple(shape(100 * i, 0) for i in range(4)))
    found = [
        shape(0, 0, score=0.9),
        shape(100, 0, label="b", score=0.8),
        shape(225, 0, score=0.7),
        shape(300, 0, score=0.05),
        shape(0, 99, score=0.6),
    ]
    kinds = [mistake.kind for mistake in find_mistakes([frame], [found], 0.5)]
    assert kinds == ["miss", "wrong class", "poor box", "false alarm"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from(["a", "b", "c", "unknown"])), min_size=1
    )
)
def test_label_scores_agree_with_scikit_learn(pairs):
    truth, given_labels = zip(*pairs, strict=True)
    scores = score_labels(truth, given_labels)
    assert scores.balanced_accuracy == pytest.approx(balanced_accuracy_score(truth, given_labels))
    assert scores.rejection_rate == given_labels.count("unknown") / len(pairs)
    expected = [row for row in confusion_matrix(truth, given_labels).tolist() if any(row)]
    assert [list(row.values()) for row in scores.confusion.values()] == expected


@given(*[st.lists(st.integers(0, 5), min_size=1)] * 2)
def test_auroc_agrees_with_scikit_learn(known, unknown):
    expected = roc_auc_score([1] * len(known) + [0] * len(unknown), known + unknown)
    assert auroc(known, unknown) == pytest.approx(expected)


def test_distortions_have_their_stated_strength():
    from scipy.ndimage import center_of_mass, gaussian_filter

    spot = np.zeros((96, 96), np.float32)
    spot[44:52, 54:62] = 1
    (noisy,) = distort.distorted([spot], "noise")
    assert (noisy - spot).var() / spot.var() == pytest.approx(10, rel=0.05)
    assert noisy.min() < 0
    assert distort.distorted([spot], "blur")[0] == pytest.approx(gaussian_filter(spot, 4), abs=1e-5)
    (speckled,) = distort.distorted([np.full((30, 50), 255, np.uint8)], "speckle")
    assert (speckled.shape, speckled.mean(), speckled.var()) == (
        (96, 96),
        pytest.approx(1, abs=0.05),
        pytest.approx(1, abs=0.1),
    )
    turned = (
        np.array([center_of_mass(chip) for chip in distort.distorted([spot] * 50, "turn")]) - 47.5
    )
    assert np.hypot(*turned.T) == pytest.approx(10, abs=0.05)
    assert np.ptp(turned, axis=0).min() > 19
    rows = (
        np.array([center_of_mass(chip)[0] for chip in distort.distorted([spot] * 50, "shift")])
        - 47.5
    )
    assert 10 < abs(rows).max() <= 12.1
