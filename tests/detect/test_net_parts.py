from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.targets import Detection, LabelledFrame, Target
from sonar_atr.detect.matching import match
from sonar_atr.detect.net import boxes as net_boxes
from sonar_atr.detect.net.boxes import boxes_of, transpose, truth_row
from sonar_atr.detect.net.calibration import PlattScaling, best_f1, held_out
from sonar_atr.detect.net.channels import BINS, channels
from sonar_atr.detect.net.convolution import maps_of
from sonar_atr.detect.net.loss import loss
from sonar_atr.detect.net.start import starter, with_classes
from sonar_atr.features.starter.layers import Layer
from sonar_atr.features.starter.pixels import LEVEL, levelled


def target(box, label="a", **options):
    return Target(label=label, box=box, bbox=upright_box(box.corners), **options)


def frame(labels, group=None, **options):
    targets = tuple(target(OrientedBox(50, 50, 40, 20, 0), label) for label in labels)
    return LabelledFrame(name="", load=None, targets=targets, group=group, **options)


def test_onnx_runtime_and_jax_run_the_same_network():
    network = starter(None)
    inputs = {"pixels": np.random.default_rng(0).standard_normal((2, 64, 96, 1), np.float32)}
    expected = jax.jit(partial(maps_of, network.layers))(network.weights, inputs)["out"]
    np.testing.assert_allclose(network(inputs), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("size", "stride"), [(3, 1), (5, 2)])
def test_a_depthwise_filter_and_its_gradient_are_xlas_own(size, stride):
    rng = np.random.default_rng(0)
    maps, kernel = (rng.standard_normal(s, np.float32) for s in ((2, 8, 6, 4), (size**2, 4)))
    layers = [Layer("a", "in", 4, size, stride, is_depthwise=True, is_rectified=False)]

    def ours(maps):
        return (maps_of(layers, {"a.kernel": kernel, "a.bias": 0}, {"in": maps})["a"] ** 2).sum()

    def theirs(maps):
        shaped, layout = kernel.reshape(size, size, 1, 4), ("NHWC", "HWIO", "NHWC")
        how = (stride, stride), [(size // 2,) * 2] * 2, None, None, layout, 4
        return (jax.lax.conv_general_dilated(maps, shaped, *how) ** 2).sum()

    found, expected = (jax.jit(jax.grad(function))(maps) for function in (ours, theirs))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_old_classes_keep_their_outputs_among_new_ones():
    two = with_classes(starter(None), [], ["b", "d"])
    two.weights["out.bias"][-2:] = 2, 4
    four = with_classes(two, ["b", "d"], ["a", "b", "c", "d"])
    assert four.weights["out.bias"].tolist() == [*two.weights["out.bias"][:-2], 0, 2, 0, 4]


@given(st.floats(0, 359.9), st.floats(5, 99), st.sampled_from([0, 1]))
def test_a_box_survives_coding_and_mirroring(angle_deg, width, axis):
    box = OrientedBox(70, 40, 60, width, angle_deg)
    flip = np.eye(2, 3)
    flip[axis, [axis, 2]] = -1, 200
    votes = net_boxes.truth_row(target(box.transformed(flip), has_heading=True), ["a"])[None]
    net_boxes.mirror(votes, axis, 200)
    decoded, bbox = net_boxes.boxes_of(votes[0], has_heading=True)
    np.testing.assert_allclose(decoded.corners, box.corners, atol=1e-2)
    np.testing.assert_allclose(bbox, upright_box(box.corners), atol=1e-2)


def test_votes_for_one_box_are_averaged_and_a_view_that_misses_it_counts_against_it():
    def vote(x, presence):
        row = net_boxes.truth_row(target(OrientedBox(x, 50, 40, 40, 0)), ["a"])
        row[net_boxes.PRESENCE] = presence
        return row

    views = [np.array([vote(50, 0.8), vote(200, 0.6)]), np.array([vote(54, 0.8)])]
    both, one = net_boxes.agreed(views, 0.1, 0.5)
    assert (both[0], both[1], one[0], one[1]) == pytest.approx((0.8, 52, 0.3, 200))


def test_nothing_is_learned_from_an_ignored_box():
    truth = net_boxes.region_row(net_boxes.IGNORED, OrientedBox(20, 20, 16, 16, 0), ["a"])[
        None, None
    ]

    def cost(row, col):
        maps = np.zeros((1, 8, 8, truth.shape[-1]), np.float32)
        maps[..., net_boxes.PRESENCE] = -20
        maps[0, row, col, net_boxes.PRESENCE] = 5
        return float(loss(maps, truth))

    assert cost(2, 2) < 1e-6
    assert cost(6, 6) > 4


def test_channels_tell_an_edges_direction_and_side():
    image = np.full((32, 32), 0.1, np.float32)
    image[:, 14:] = 0.4
    levels = levelled(image)
    assert np.mean((levels / LEVEL) ** 2) == pytest.approx(1, abs=0.02)
    edge = channels(levels)[4, 3]
    assert edge[:BINS].argmax() == BINS // 4  # Brighter towards 90 degrees.
    assert edge[BINS] < 0 < edge[BINS + 1]
    assert not channels(np.zeros((32, 32), np.uint8)).any()


def test_calibration_recovers_a_known_curve():
    rng = np.random.default_rng(0)
    raw = rng.uniform(0.05, 0.95, 5000)
    fitted = PlattScaling().refitted(raw, rng.random(5000) < expit(1.5 * logit(raw) - 0.7))
    assert (fitted.slope, fitted.bias) == pytest.approx((1.5, -0.7), abs=0.12)
    assert fitted.score(np.array(fitted.raw(0.3))) == pytest.approx(0.3)


def test_best_f1_counts_missed_targets():
    assert best_f1(np.array([0.2, 0.9, 0.5]), np.array([0, 1, 1]), 4) == pytest.approx(2 / 3)


def test_a_second_detection_is_wrong_and_an_ignored_one_is_neither():
    labelled = frame("a", ignored=(OrientedBox(200, 50, 60, 60, 0),))
    box = labelled.targets[0].box
    found = [
        Detection(label="a", box=replace(box, x=x), bbox=(0, 0, 1, 1), score=score)
        for x, score in [(50, 0.9), (51, 0.8), (200, 0.7)]
    ]
    assert match(labelled, found, oriented=True).outcomes() == [(0.9, True), (0.8, False)]


@given(st.integers(0, 1000))
def test_held_out_frames_are_whole_groups_and_spare_rare_classes(seed):
    frames = [frame("a", str(i // 3)) for i in range(60)] + [frame(["rare"], "own")]
    held = held_out(frames, [True] * len(frames), np.random.default_rng(seed))
    assert len(held) == 12
    assert len({one.group for one in held}) == 4
    assert frames[60] not in held


def test_targets_are_held_out_among_thousands_of_empty_frames():
    frames = [frame("a") for _ in range(50)] + [frame("") for _ in range(5000)]
    held = held_out(frames, [True] * len(frames), np.random.default_rng(0))
    assert len(held) <= 130
    assert sum(len(one.targets) for one in held) >= 5


def test_a_group_that_the_network_has_seen_is_never_held_out():
    frames = [frame("a", str(i // 3)) for i in range(60)]
    fresh = [i < 6 or i % 3 > 0 for i in range(60)]
    assert held_out(frames, fresh, np.random.default_rng(0)) == frames[:6]


@given(st.floats(0, 179), st.floats(10, 90), st.floats(10, 90))
def test_votes_on_a_transposed_frame_come_back_to_the_same_box(angle_deg, x, y):
    box = OrientedBox(x, y, 30, 10, angle_deg)
    swapped = OrientedBox.around(box.corners[:, ::-1])
    vote = truth_row(Target(label="a", box=swapped, bbox=upright_box(swapped.corners)), ["a"])
    transpose(vote[None])
    back, bbox = boxes_of(vote, False)
    assert back.iou(box) > 0.99
    assert bbox == pytest.approx(upright_box(box.corners), abs=0.01)
