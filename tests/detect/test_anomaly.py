"""The finder, on pictures whose objects are known."""

import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import sonar_atr
from sonar_atr import simulate
from sonar_atr.core.boxes import OrientedBox, direction
from sonar_atr.core.errors import SonarError, UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.detect.anomaly import AnomalyDetector, detector
from sonar_atr.evaluate.false_alarms import FalseAlarmCurve
from sonar_atr.simulate.echoes import Scene
from sonar_atr.simulate.seabed import random_seabed
from sonar_atr.simulate.shapes import Body
from sonar_atr.simulate.views import SwathView

STARBOARD = Geometry(0.1, 90)


def find_anomalies(frame, threshold=None):
    return AnomalyDetector().detect(frame, threshold=threshold)


def speckle(shape=(400, 400)):
    return np.sqrt(np.random.default_rng(0).gamma(3, 1 / 3, shape)).astype(np.float32)


def with_block(image, x, y, depth, breadth, shadow):
    image[y : y + breadth, x : x + depth] *= 2.5
    image[y : y + breadth, x + depth : x + depth + shadow] *= 0.15
    return image


@pytest.mark.parametrize(("depth", "breadth"), [(5, 5), (8, 25), (50, 160)])
def test_the_box_is_on_the_object_and_not_its_shadow(depth, breadth):
    image = with_block(speckle(), 100, 120, depth, breadth, shadow=2 * depth + 10)
    (found,) = find_anomalies(Frame(image, STARBOARD))
    assert found.bbox == pytest.approx((100, 120, depth, breadth), abs=4 + 0.03 * breadth)
    assert (found.label, 0.5 < found.score < 1) == ("unknown", True)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("is_told", [True, False])
def test_any_look_direction(turns, is_told):
    image = np.rot90(with_block(speckle(), 196, 190, 8, 20, 30), turns)
    geometry = Geometry(0.1, (90 - 90 * turns) % 360 if is_told else None)
    (found,) = find_anomalies(Frame(image, geometry))
    assert (found.box.x, found.box.y) == pytest.approx((200, 200), abs=2)
    assert found.box.length == pytest.approx(20, rel=0.25)


@pytest.mark.parametrize("noise", [0, 0.05, 0.2])
@pytest.mark.parametrize(("depth", "breadth"), [(10, 20), (30, 80)])
def test_a_smooth_seabed_does_not_swell_the_box(noise, depth, breadth):
    seabed = np.random.default_rng(0).normal(1, noise, (600, 500)).clip(0.1)
    image = with_block(seabed, 240, 260, depth, breadth, shadow=depth + 10)
    image[260 : 260 + breadth, 240 : 240 + depth] *= 1.6
    (found,) = find_anomalies(Frame(image, STARBOARD))
    assert found.bbox == pytest.approx((240, 260, depth, breadth), abs=5)


def test_the_seabed_beside_a_black_hole_hides_no_object():
    image = with_block(np.random.default_rng(0).rayleigh(1, (600, 800)), 500, 190, 10, 30, 30)
    image[400:450, 300:350] = 0
    boxes = [found.bbox for found in find_anomalies(Frame(image, Geometry(0.1)))]
    assert pytest.approx((500, 190, 10, 30), abs=6) in boxes
    assert np.max(boxes, axis=0)[2:].max() < 100


@pytest.mark.parametrize("look_deg", [0, 45, 135, 180, 225, 315])
def test_an_unknown_slanting_look_leaves_the_shadow_out(look_deg):
    box, image = OrientedBox(200, 200, 30, 10, 30), speckle()
    shadow = np.vstack([box.corners, box.corners + 30 * direction(look_deg)])
    gain = np.ones_like(image)
    for points, level in ((shadow, 0.12), (box.corners, 3.3)):
        cv2.fillConvexPoly(gain, cv2.convexHull(points.round().astype(np.int32)), level)
    (found,) = find_anomalies(Frame(image * gain, Geometry(0.1)))
    assert found.box.iou(box) > 0.45


def test_a_huge_picture_is_searched_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(detector, "_MOST_PIXELS", 400**2)
    small = (50 * with_block(speckle(), 196, 190, 8, 20, 30)).clip(1, 255).astype(np.uint8)
    find_anomalies(Frame(small))
    image = small.repeat(10, 0).repeat(10, 1)
    tracemalloc.start()
    found = find_anomalies(Frame(image))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found[0].box.x, found[0].box.y) == pytest.approx((2000, 2000), abs=30)
    assert peak < image.size


@pytest.mark.parametrize(("gain", "power"), [(1e-6, 1), (1e6, 1), (1, 0.5), (1, 2)])
def test_gain_and_display_curve_do_not_matter(gain, power):
    image = gain * with_block(speckle(), 196, 190, 8, 20, 30) ** power
    (found,) = find_anomalies(Frame(image, STARBOARD))
    assert (found.box.x, found.box.y) == pytest.approx((200, 200), abs=2)


def test_a_wreck_outranks_a_crisp_boulder_and_a_flat_one_is_found():
    image = with_block(with_block(speckle((900, 500)), 50, 50, 8, 8, 60), 200, 200, 50, 200, 40)
    debris = np.random.default_rng(1).random((40, 20)).repeat(4, 0).repeat(4, 1)
    image[600:760, 200:280] *= np.where(debris > 0.8, 3, 0.7)
    found = find_anomalies(Frame(image, STARBOARD))
    assert [round(one.box.y, -2) for one in found] in ([300, 700, 100], [300, 100, 700])


def test_a_change_of_seabed_or_a_blank_area_is_no_object():
    image = speckle((600, 600))
    image[np.add.outer(np.arange(600), np.arange(600)) > 700] *= 0.5
    image[250:290], image[:, 560:] = 0, 0
    assert find_anomalies(Frame(image, STARBOARD)) == []
    image = with_block(with_block(image, 510, 225, 6, 10, 20), 330, 420, 6, 10, 20)
    found = find_anomalies(Frame(image, STARBOARD))
    assert sorted(one.box.x for one in found) == pytest.approx([333, 513], abs=4)


@pytest.mark.parametrize("seabed", ["sand", "ripples"])
def test_simulated_frames(seabed):
    missed = false = 0
    for labelled in simulate.frames(12, seabed=seabed, targets=2, seed=200):
        centres = [(one.box.x, one.box.y) for one in find_anomalies(labelled.load())]
        truth = [(target.box.x, target.box.y) for target in labelled.targets]
        near = np.linalg.norm(np.reshape(centres, (-1, 1, 2)) - truth, axis=2) < 1 / 0.06
        missed, false = (
            missed + (~near.any(axis=0)).sum(),
            false + len(centres) - near.any(axis=0).sum(),
        )
    assert missed <= 1
    assert false <= 1


def test_text_lost_pings_and_a_fans_outline_are_no_objects():
    (labelled,) = simulate.frames(1, targets=0, seabed="sand", seed=201)
    image = labelled.load().image.copy()
    cv2.putText(image, "455 kHz  12:04:33", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2)
    image[150:156], image[240:243] = 0, image[240:243] // 3
    assert find_anomalies(Frame(image, labelled.load().geometry)) == []
    (fan,) = simulate.frames(1, sonar="forward-looking", targets=0, seabed="sand", seed=202)
    assert find_anomalies(fan.load()) == []


def test_a_wreck_in_two_sections_with_debris_is_one_contact():
    view, rng = SwathView((500, 400), 0.1, 8, 12, 0), np.random.default_rng(0)
    sections = [Body("hull", 30, 18, 13, 4, 1.2, 185), Body("hull", 30.5, 32, 12, 4, 1.2, 10)]
    debris = [Body("block", 30 + x, 25 + y, 1, 0.6, 0.4, 30) for x, y in ((-1, 0), (1.5, 0.5))]
    picture = view.picture(Scene(random_seabed("sand", rng), (*sections, *debris)), rng)
    (found,) = find_anomalies(Frame(picture, view.geometry))
    assert (found.box.y, found.box.length) == pytest.approx((252, 265), abs=25)


def test_a_wreck_that_runs_along_a_waterfall_is_not_evened_away():
    view, rng = SwathView((400, 300), 0.1, 6, 0.5, 0, in_slant_range=True), np.random.default_rng(0)
    seabed, hull = random_seabed("sand", rng), Body("hull", 14, 20, 28, 6, 1.5, 0)
    port, starboard = (view.picture(Scene(seabed, bodies), rng) for bodies in ((), (hull,)))
    found = find_anomalies(Frame(np.hstack([port[:, ::-1], starboard])))
    assert (found[0].box.x, found[0].box.y) == pytest.approx((440, 200), abs=25)
    assert found[0].box.length == pytest.approx(280, rel=0.2)


@pytest.mark.parametrize(
    ("seabed", "most_false"),
    [("gravel", 1), ("banks", 1), ("trawled", 1), ("holes", 3), ("weed", 3)],
)
def test_most_objects_are_found_on_untidy_seabed(seabed, most_false):
    frames = simulate.frames(6, seabed=seabed, targets=2, resolution_m=0.08, seed=203)
    found = [find_anomalies(labelled.load()) for labelled in frames]
    point = FalseAlarmCurve(frames, found, [(320, 480)] * 6).at_threshold(0.5)
    assert point.found > 0.6
    assert point.false_alarms < most_false


def test_a_lower_threshold_keeps_weaker_finds():
    frame = Frame(speckle((900, 900)), STARBOARD)
    assert find_anomalies(frame) == []
    assert 0 < max(one.score for one in find_anomalies(frame, 0)) < 0.5


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.sampled_from([0, 2**-7, 0.5, 1, -1, 2.0**100, np.nan]),
    ),
    st.sampled_from([1, 3, 9]),
    st.sampled_from(
        [Geometry(), STARBOARD, Geometry(look_deg=33), Geometry(fan=Fan(20, 60, 120, 60))]
    ),
)
def test_any_picture_gives_sound_finds(cells, size, geometry):
    for found in find_anomalies(Frame(cells.repeat(size, 0).repeat(size, 1), geometry), 0):
        assert 0 < found.score < 1
        assert np.isfinite(found.corners).all()


def test_the_finder_is_a_detector_that_a_file_can_hold(tmp_path):
    image = with_block(speckle(), 100, 120, 8, 25, shadow=26)
    AnomalyDetector().save(tmp_path / "anomaly.model")
    (found,) = sonar_atr.load(tmp_path / "anomaly.model").detect(image, geometry=STARBOARD)
    assert found.bbox == pytest.approx((100, 120, 8, 25), abs=4)
    with pytest.raises(SonarError, match="2-D array"):
        AnomalyDetector().detect(np.zeros((0, 9)))
    with pytest.raises(UsageError, match="takes no training"):
        AnomalyDetector().fit(simulate.frames(1, size=(128, 192), shapes="cone"))


def test_the_tracker_follows_an_anomaly_in_bare_pictures_of_a_fan():
    (labelled,) = simulate.frames(1, sonar="forward-looking", shapes="block", targets=1, seed=3)
    frame, box = labelled.load(), labelled.targets[0].box
    tracker = sonar_atr.Tracker(AnomalyDetector())
    (track,) = [tracker.update(frame.image, 0.1 * i) for i in range(3)][-1]
    assert (track.label, track.hits) == ("unknown", 3)
    _, bearing_deg = frame.geometry.fan.range_bearing(box.x, box.y)
    assert track.bearing_deg == pytest.approx(bearing_deg, abs=2)
    assert tracker.weak_threshold == pytest.approx(0.45)
