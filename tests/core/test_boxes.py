import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonar_atr.core.boxes import OrientedBox, direction

places, sizes = st.floats(40, 60), st.floats(4, 50)
boxes = st.builds(OrientedBox, places, places, sizes, sizes, st.floats(0, 360))


def mask(box, fine=8):
    canvas = np.zeros((100 * fine, 100 * fine), np.uint8)
    corners = np.round(box.corners * fine * 16).astype(np.int32)
    return cv2.fillConvexPoly(canvas, corners, 1, shift=4).astype(bool)


def test_corners_run_clockwise_from_the_bows_left():
    corners = OrientedBox(10, 20, 8, 2, 90).corners
    np.testing.assert_allclose(corners, [(14, 19), (14, 21), (6, 21), (6, 19)], atol=1e-12)


@given(boxes, boxes)
def test_iou_agrees_with_counting_pixels(a, b):
    counted = (mask(a) & mask(b)).sum() / (mask(a) | mask(b)).sum()
    assert a.iou(b) == pytest.approx(counted, abs=0.03)
    assert a.iou(b) == pytest.approx(b.iou(a), abs=1e-9)
    assert a.iou(a) == pytest.approx(1)


@given(boxes)
def test_a_box_is_recovered_from_its_corners_and_bow(box):
    bow = (box.x, box.y) + direction(box.angle_deg) * box.length / 2
    np.testing.assert_allclose(OrientedBox.around(box.corners, bow).corners, box.corners, atol=0.01)
    axis = OrientedBox.around(box.corners)
    assert axis.length >= axis.width
    assert 0 <= axis.angle_deg < 180
    assert axis.iou(box) > 0.999


def test_a_bow_marked_on_a_corner_means_the_short_side():
    box = OrientedBox(0, 0, 30, 10, 200)
    assert OrientedBox.around(box.corners, box.corners[0]).angle_deg == pytest.approx(200, abs=0.01)
