"""Waterfalls and picture sizes, with a detector that notes what it is shown."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import Polygon, box
from waterfall_pictures import waterfall

from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Geometry
from sonar_atr.core.modelfile import ModelState
from sonar_atr.core.targets import Detection, LabelledFrame, Target
from sonar_atr.detect.base import Detector
from sonar_atr.detect.framing import Framing
from sonar_atr.detect.resample import clipped


class Corner(Detector):
    """Finds one thing, 50 px out and 20 px down in whatever it is shown."""

    method = "corner"

    def _fit(self, frames, fresh):
        self.threshold_, self.taught, self.shown = 0.5, frames, []

    def _find(self, frame, threshold):
        self.shown.append(frame)
        place = OrientedBox(50, 20, 10, 4, 90)
        return [Detection(label="block", score=1, box=place, bbox=upright_box(place.corners))]

    def _state(self):
        return ModelState({}, {})

    def _restore(self, state):
        self.shown = []


def places(detector, image, **options):
    return sorted((round(d.box.x), round(d.box.y)) for d in detector.detect(image, **options))


@pytest.fixture
def detector():
    trained = Corner().fit([waterfall(seed, zoom=zoom) for seed, zoom in enumerate((1, 1, 0.5))])
    return Corner.from_state(trained.state())


def test_each_side_is_taught_at_one_size_with_its_shadows_to_the_right():
    taught = Corner().fit([waterfall(1), waterfall(1), waterfall(1, zoom=0.5)]).taught
    assert [frame.load().image.shape for frame in taught] == [(256, 256)] * 6
    for whole, half in zip(taught[:2], taught[4:], strict=True):
        assert half.targets[0].bbox == pytest.approx(whole.targets[0].bbox, abs=0.01)
        x, y, width, height = map(round, whole.targets[0].bbox)
        image = whole.load().image
        rows = image[y + height // 3 : y + height - height // 3]
        assert rows[:, x + width : x + width + 6].mean() < 0.6 * rows[:, x - 8 : x - 2].mean()
        assert np.median(image[:, 40:80]) == pytest.approx(np.median(image[:, -40:]), rel=0.1)


def test_detections_come_back_on_both_sides_of_any_export(detector):
    image = waterfall(5).load().image
    assert places(detector, image) == [(206, 20), (306, 20)]
    assert places(detector, cv2.resize(image, None, fx=2, fy=2)) == [(412, 40), (612, 40)]
    assert sorted(y for _, y in places(detector, image.T)) == [206, 306]
    assert {frame.image.shape for frame in detector.shown} == {(256, 256)}


def test_a_picture_of_one_side_is_searched_both_ways_unless_its_look_is_given(detector):
    side = waterfall(5).load().image[:, 300:]
    assert places(detector, side) == [(50, 20), (162, 20)]
    assert places(detector, side, geometry=Geometry(look_deg=270)) == [(162, 20)]


def test_a_model_of_logs_splits_a_waterfall_without_resizing_it():
    side = waterfall(1).load().image[:, 256:]
    frame = replace(waterfall(1), load=partial(Frame, side, Geometry(0.06, 90)))
    detector = Corner().fit([frame])
    assert places(detector, waterfall(5, zoom=2).load().image) == [(462, 20), (562, 20)]
    assert places(detector, side) == [(50, 20)]


def square(x, y, size):
    place = OrientedBox(x, y, size, size, 0)
    return Target(label="wreck", box=place, bbox=upright_box(place.corners))


def test_waterfalls_stay_whole_where_targets_lie_across_the_track():
    frames = [replace(waterfall(seed), targets=(square(250, 99, 90),)) for seed in range(2)]
    assert Corner().fit(frames).framing_ == Framing()


@pytest.mark.parametrize("is_cut_to_fit", [True, False])
def test_pictures_are_made_one_size_only_if_their_targets_then_are(is_cut_to_fit):
    frames = [
        LabelledFrame(
            name="",
            load=partial(Frame, np.ones((side, side))),
            targets=(square(40, 40, side / 5 if is_cut_to_fit else 30),),
        )
        for side in (100, 200, 400)
    ]
    detector = Corner().fit(frames)
    for side, geometry in ((300, None), (2000, None), (300, Geometry(0.1))):
        detector.detect(np.ones((side, side)), geometry=geometry)
    expected = [200, 1000, 300] if is_cut_to_fit else [300, 2000, 300]
    assert [len(frame.image) for frame in detector.shown] == expected


def test_classes_that_come_in_pictures_of_their_own_size_prove_nothing():
    frames = [
        LabelledFrame(
            name="",
            load=partial(Frame, np.ones((side, side))),
            targets=(replace(square(40, 40, side / 5), label=str(side)),),
        )
        for side in (100, 100, 400, 400)
    ]
    assert Corner().fit(frames).framing_ == Framing()


def test_a_detector_knows_its_training_pictures(detector):
    assert detector.has_seen(waterfall(1).load())
    assert not detector.has_seen(waterfall(5).load())


@settings(derandomize=True)
@given(st.floats(-40, 140), st.floats(-40, 100), st.floats(0, 360))
def test_a_target_cut_by_the_edge_is_what_shapely_leaves(x, y, angle_deg):
    place = OrientedBox(x, y, 50, 14, angle_deg)
    shown = clipped(Target(label="a", box=place, bbox=upright_box(place.corners)), (100, 60))
    expected = Polygon(place.corners) & box(0, 0, 100, 60)
    if expected.area < 0.1:
        assert shown is None or shown.box.area < 5
    else:
        left, top, right, bottom = expected.bounds
        assert shown.bbox == pytest.approx((left, top, right - left, bottom - top), abs=0.01)
        assert shown.box.angle_deg == angle_deg
