"""What nobody has judged is not background: not in training, calibration or scores."""

from dataclasses import replace

import cv2
import jax
import numpy as np
import pytest

from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.errors import UnfitData
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.targets import Detection, LabelledFrame, Target
from sonar_atr.detect.hog_svm import HogSvmDetector
from sonar_atr.detect.matching import match
from sonar_atr.detect.net import NetDetector
from sonar_atr.detect.net.augment import Augmenter
from sonar_atr.detect.net.boxes import PRESENCE
from sonar_atr.detect.net.crops import Crop
from sonar_atr.detect.net.inputs import Batches
from sonar_atr.detect.net.loss import loss
from sonar_atr.detect.net.training_frames import load_frames
from sonar_atr.evaluate.detection import area_scores, score_detections
from sonar_atr.evaluate.mistakes import find_mistakes

BARS = [OrientedBox(x, y, 44, 12, x + y) for x in (50, 150, 250) for y in (50, 150, 250)]


def bar(box):
    return Target(label="bar", box=box, bbox=upright_box(box.corners))


def found(box, score):
    return Detection(label="bar", box=box, bbox=upright_box(box.corners), score=score)


def labelled(image, marked, **options):
    frame = Frame(image, Geometry(look_deg=90))
    return LabelledFrame(name="", load=lambda: frame, targets=tuple(map(bar, marked)), **options)


def drawn(boxes, seed):
    image = np.full((300, 300), 0.2)
    for box in boxes:
        cv2.fillConvexPoly(image, np.int32(box.corners), 0.8)
    return image * np.random.default_rng(seed).gamma(4, 0.25, image.shape)


def test_hog_svm_finds_the_targets_that_were_left_unlabelled():
    def count(is_complete):
        frames = [labelled(drawn(BARS, i), [BARS[i]], is_complete=is_complete) for i in range(4)]
        model = HogSvmDetector().fit([*frames, labelled(drawn([], 4), [])])
        return len(model.detect(drawn(BARS, 5))), len(model.detect(drawn([], 6)))

    assert count(is_complete=False) == (9, 0)
    assert count(is_complete=True)[0] < 3


def test_hog_svm_learns_from_a_box_that_was_rejected_in_an_unjudged_frame():
    stubs = [replace(box, length=32, width=18) for box in BARS]
    frames = [labelled(drawn(BARS[i::3], i), BARS[i::3]) for i in range(3)]
    told = labelled(drawn(stubs, 3), [], rejected=tuple(stubs), is_complete=False)
    before, after = (
        HogSvmDetector().fit(frames + more).detect(drawn(stubs, 4), threshold=0)[0].score
        for more in ([], [told])
    )
    assert after < min(before - 0.1, 0.5)


@pytest.mark.parametrize("method", [HogSvmDetector, NetDetector])
def test_labels_with_no_background_are_refused(method):
    with pytest.raises(UnfitData, match="nothing is known to be background"):
        method().fit([labelled(drawn(BARS, 0), BARS[:1], is_complete=False)])


def taught_cells(crop):
    """The cells of a crop at which the network is taught whether there is a target."""
    truth = Batches(["bar"], (), None, None)._truth(crop)[None]
    sure = np.full((1, 16, 16, truth.shape[-1]), 5, np.float32)
    return np.asarray(gradient(sure, truth))[0, ..., PRESENCE] != 0


gradient = jax.jit(jax.grad(loss))


def whole_crop(marked, **options):
    rng = np.random.default_rng(0)
    (frame,), _ = load_frames([labelled(np.ones((128, 128)), marked, **options)], [1.0], rng)
    return Crop(frame.image, list(frame.targets), list(frame.ignored), frame, np.eye(2, 3))


def test_the_network_learns_only_from_the_boxes_of_an_unjudged_frame():
    target, rejected = OrientedBox(28, 28, 40, 40, 0), OrientedBox(100, 100, 16, 16, 0)
    assert taught_cells(whole_crop([target])).all()
    expected = np.zeros((16, 16), bool)
    expected[1:6, 1:6] = expected[11:14, 11:14] = True
    crop = whole_crop([target], rejected=(rejected,), is_complete=False)
    np.testing.assert_array_equal(taught_cells(crop), expected)


def test_ignored_boxes_stay_ignored_however_many_there_are():
    boxes = [OrientedBox(x, y, 6, 6, 0) for x in range(4, 128, 16) for y in range(4, 128, 16)]
    assert not taught_cells(whole_crop([], ignored=tuple(boxes)))[::2, ::2].any()


@pytest.mark.parametrize(
    ("options", "is_shown"),
    [
        ({}, True),
        ({"is_complete": False}, False),
        ({"ignored": (OrientedBox(420, 150, 300, 500, 0),)}, False),
    ],
)
def test_what_lies_in_a_targets_shadow_is_pasted_as_background_only_if_judged(options, is_shown):
    image = np.ones((300, 300), np.float32)
    image[128:172, 156:230] = 0.01
    image[142:158, 180:190] = 12
    target = OrientedBox(150, 150, 44, 12, 0)
    frames = [labelled(image, [target], **options), labelled(np.ones((300, 300)), [])]
    rng = np.random.default_rng(0)
    augmenter = Augmenter(load_frames(frames, [1.0], rng)[0], 128, rng)
    augmenter.turned_share = 0
    crops = [crop for crop in (augmenter.crop() for _ in range(400)) if not crop.frame.targets]
    assert sum(bool(crop.targets) for crop in crops) > 30
    glares = []
    for crop in crops:
        cells = cv2.resize(crop.image, (16, 16), interpolation=cv2.INTER_AREA)
        is_bright = cells > 2 * np.median(cells[cells > 0])
        glares.append((is_bright & taught_cells(crop)).any())
    assert any(glares) == is_shown


def test_a_detection_is_wrong_only_where_someone_looked():
    frame = labelled(None, BARS[:1], rejected=(BARS[1],), is_complete=False)
    detections = [found(BARS[2], 0.9), found(BARS[0], 0.8), found(BARS[0], 0.7)]
    detections += [found(BARS[1], 0.6), found(replace(BARS[1], length=150, width=90), 0.5)]
    assert match(frame, detections).outcomes() == [(0.8, True), (0.7, False), (0.6, False)]
    scores = score_detections([frame], [detections])
    assert (scores.map50, scores.precision) == pytest.approx((1, 1 / 3))
    assert [mistake.found.score for mistake in find_mistakes([frame], [detections], 0)] == [
        0.7,
        0.6,
    ]


def test_false_alarms_a_frame_and_areas_are_of_complete_frames():
    complete = labelled(None, BARS[:1], ignored=(BARS[1],))
    frames = [complete, *[replace(complete, is_complete=False)] * 3]
    detections = [found(BARS[1], 0.9), found(BARS[0], 0.8), found(BARS[2], 0.7)]
    assert score_detections(frames, [detections] * 4).false_alarms_per_frame == 1
    assert score_detections(frames[1:], [detections] * 3).false_alarms_per_frame is None
    areas = area_scores(frames, [detections] * 4, [(300, 300)] * 4)
    assert (areas.frames, areas.iou) == pytest.approx((1, 1), abs=1e-4)
