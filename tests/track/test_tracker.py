import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from sonar_atr.core.boxes import OrientedBox, angle_of, upright_box
from sonar_atr.core.errors import SonarError, UsageError
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.core.targets import Detection
from sonar_atr.enhance.fan import fan_mask
from sonar_atr.track import Mounting, Pose, Tracker

FAN = Fan(500, 600, 120, 580)
METRIC = Geometry(0.1, fan=FAN)


def found(x, y, length=40, width=15, angle=30, label="hull", score=0.9, bow=True):
    box = OrientedBox(x, y, length, width, angle % 360)
    return Detection(
        label=label, score=score, box=box, bbox=upright_box(box.corners), has_heading=bow
    )


def seen_from(pose, place, heading_deg, mounting=None):
    """A 4 m hull at north, east, down as the sonar shows it, worked out with SciPy's rotations."""
    m = mounting or Mounting()
    body = Rotation.from_euler(
        "ZYX", [pose.heading_deg, pose.pitch_deg, pose.roll_deg], degrees=True
    )
    head = body * Rotation.from_euler("ZYX", [m.yaw_deg, m.pitch_deg, m.roll_deg], degrees=True)
    origin = np.array([pose.north_m, pose.east_m, 0]) + body.apply(
        [m.forward_m, m.starboard_m, m.down_m]
    )

    def pixel(point):
        ray = head.inv().apply(point - origin)
        bearing, slant = math.atan2(ray[1], ray[0]), np.linalg.norm(ray) / 0.1
        return np.array([500 + slant * math.sin(bearing), 600 - slant * math.cos(bearing)])

    turn = math.radians(heading_deg)
    centre = pixel(np.array(place))
    ahead = pixel(place + 0.001 * np.array([math.cos(turn), math.sin(turn), 0])) - centre
    return found(*centre, length=4000 * math.hypot(*ahead), angle=angle_of(*ahead))


def run(frames, geometry=None, rate_hz=10, **options):
    tracker = Tracker(**options)
    return [tracker.add(frame, geometry, i / rate_hz) for i, frame in enumerate(frames)]


def ids(history):
    return {track.id for tracks in history for track in tracks}


def test_known_geometry_by_hand():
    # The vehicle heads east. The hull is 30 m ahead of the sonar, 40 m to starboard, bow north.
    tracker = Tracker(confirm_after=1, mounting=Mounting(forward_m=2))
    (track,) = tracker.add([found(900, 300, angle=270)], METRIC, 0, (100, 200, 90))
    assert (track.range_m, track.bearing_deg) == pytest.approx((50, 53.13), abs=0.01)
    assert (track.forward_m, track.starboard_m, track.down_m) == pytest.approx((32, 40, 0))
    assert (track.north_m, track.east_m, track.length_m) == pytest.approx((60, 232, 4))
    assert math.cos(math.radians(track.heading_deg)) == pytest.approx(1)
    vehicle = track.vehicle
    assert (vehicle.x_m, vehicle.y_m, vehicle.z_m, vehicle.yaw_deg) == pytest.approx(
        (40, -32, 0, 90), abs=1e-4
    )
    # The unknown elevation blurs the range most.
    assert abs(np.linalg.eigh(track.covariance)[1][:, 1]) == pytest.approx((0.6, 0.8), abs=0.03)
    assert json.loads(json.dumps(track.as_json(), allow_nan=False))["vehicle"]["y_m"] == -32


@given(
    heading=st.floats(0, 360),
    pitch=st.floats(-10, 10),
    roll=st.floats(-10, 10),
    yaw=st.floats(-90, 90),
    tilt=st.floats(-35, 0),
    flipped=st.booleans(),
    bearing=st.floats(-40, 40),
    target_heading=st.floats(0, 360),
)
def test_any_mounting_and_attitude(
    heading, pitch, roll, yaw, tilt, flipped, bearing, target_heading
):
    pose = Pose(5e6, -3e5, heading, pitch, roll, altitude_m=6)
    mounting = Mounting(1.2, -0.3, 0.4, yaw, tilt, 180 * flipped)
    way = math.radians(heading + yaw + bearing)
    offset = np.array([25 * math.cos(way), 25 * math.sin(way), 6])
    place = offset + np.array([pose.north_m, pose.east_m, 0])
    detection = seen_from(pose, place, target_heading, mounting)
    (track,) = Tracker(confirm_after=1, mounting=mounting).add([detection], METRIC, 0, pose)
    assert (track.north_m, track.east_m) == pytest.approx(place[:2], abs=1e-3)
    assert (track.heading_deg - target_heading + 180) % 360 == pytest.approx(180, abs=0.05)
    assert track.length_m == pytest.approx(4, abs=0.01)
    assert track.box.corners[:2].mean(axis=0) == pytest.approx(
        detection.corners[:2].mean(axis=0), abs=0.01
    )
    expected = Rotation.from_euler("Z", target_heading, degrees=True).inv().apply(-offset)
    assert (track.vehicle.x_m, track.vehicle.y_m, track.vehicle.z_m) == pytest.approx(
        expected, abs=0.03
    )
    body = Rotation.from_euler("ZYX", [heading, pitch, roll], degrees=True)
    assert (track.forward_m, track.starboard_m, track.down_m) == pytest.approx(
        body.inv().apply(offset), abs=1e-3
    )


def test_without_altitude_a_target_lies_in_the_middle_of_the_beam():
    tracker = Tracker(confirm_after=1, mounting=Mounting(pitch_deg=-30))
    (track,) = tracker.add([found(500, 400)], METRIC, 0)
    assert (track.range_m, track.forward_m, track.down_m) == pytest.approx(
        (20, 17.32, 10), abs=0.01
    )
    assert track.north_m is None


def test_pixels_only_invent_no_metres():
    (track,) = run([[found(800, 300)]] * 3, Geometry(fan=FAN))[-1]
    assert (track.unit, track.range_m, track.vehicle, track.length_m) == ("px", None, None, None)
    assert (track.range_px, track.bearing_deg) == pytest.approx((424.26, 45), abs=0.01)
    (track,) = run([[replace(found(800, 300, bow=False), is_oriented=False)]] * 3)[-1]
    assert (track.bearing_deg, track.heading_deg) == (None, None)
    assert (track.box.x, track.box.y) == pytest.approx((800, 300))


def test_confirmation_coasting_and_loss():
    history = run([[found(500, 300)]] * 5 + [[]] * 25 + [[found(500, 300)]] * 3, METRIC)
    assert [len(tracks) for tracks in history] == [0] * 2 + [1] * 23 + [0] * 7 + [1]
    assert history[5][0].detection is None
    assert np.trace(history[20][0].covariance) > np.trace(history[5][0].covariance)
    assert history[-1][0].id == 2


def test_clutter_is_not_confirmed():
    rng = np.random.default_rng(0)
    assert ids(run([[found(*rng.uniform(0, 1000, 2), 20, 10)] for _ in range(200)])) == set()


def test_weak_detections_continue_a_track_but_start_none():
    weak, strong = [found(500, 300, score=0.3)], [found(500, 300)]
    assert ids(run([weak] * 10, threshold=0.5)) == set()
    assert run([strong] * 3 + [weak] * 40, threshold=0.5)[-1][0].hits == 43


def test_crossing_targets_keep_their_ids():
    rng = np.random.default_rng(1)
    frames = [
        [
            found(400 + way * 5 * (i - 30) + rng.normal(), 300 + 2 * i + rng.normal(), 20, 10)
            for way in (1, -1)
        ]
        for i in range(60)
    ]
    history = run(frames, METRIC)
    assert ids(history) == {1, 2}
    assert (history[2][0].box.x < 400) == (history[-1][0].box.x > 400)


@pytest.mark.parametrize("seed", range(20))
def test_a_large_jittering_flickering_target_is_one_track(seed):
    rng = np.random.default_rng(seed)
    frames = []
    for i in range(100):
        label = "ferry" if rng.random() < 0.3 else "wreck"
        angle = 90 + rng.normal(0, 5) + 180 * (rng.random() < 0.2) + 90 * (rng.random() < 0.05)
        whole = found(
            400 + i + rng.normal(0, 40),
            300 + rng.normal(0, 12),
            300 * rng.uniform(0.6, 1.2),
            80,
            angle,
            label,
        )
        part = found(500 + i, 300, 90, 60, 90, "ferry", 0.6)
        frames.append([box for box, chance in ((whole, 0.8), (part, 0.3)) if rng.random() < chance])
    history = run(frames, METRIC)
    assert ids(history) == {1}
    assert history[-1][0].label == "wreck"
    assert max(abs(tracks[0].heading_deg - 90) for tracks in history[20:]) < 12


def test_a_small_object_on_a_large_one_has_its_own_track():
    tracks = run([[found(500, 300, 300, 80), found(505, 300, 15, 15, label="tyre")]] * 4)[-1]
    assert {track.label for track in tracks} == {"hull", "tyre"}


@pytest.mark.parametrize("bow", [True, False])
def test_heading_is_filtered_across_north(bow):
    rng = np.random.default_rng(3)
    period = 360 if bow else 180
    frames = [
        [found(500, 300, angle=(i - 40 + rng.normal(0, 5)) % period, bow=bow)] for i in range(80)
    ]
    tracks = [one for (one,) in run(frames, METRIC)[10:]]
    errors = [(t.heading_deg - (i - 40) + 90) % period - 90 for i, t in enumerate(tracks, 10)]
    assert np.sqrt(np.mean(np.square(errors))) < 3
    assert max(abs(np.diff([t.vehicle.y_m for t in tracks]))) < 5  # The chosen end never flips.


def test_poses_hold_tracks_through_violent_turns_and_covariance_is_honest():
    rng = np.random.default_rng(4)
    places = np.array([[40.0, -4, 3], [40, 4, 3]])
    tracker, surprises, history = Tracker(), [], []
    for i in range(100):
        pose = Pose(0.15 * i, 0, rng.uniform(-25, 25), altitude_m=3)
        boxes = [
            seen_from(pose, place + np.array([*rng.normal(0, [0.4, 0.15]), 0]), 0)
            for place in places
        ]
        history.append(tracker.add(boxes, METRIC, i / 5, pose))
        for track, place in zip(history[-1], places, strict=False):
            error = Rotation.from_euler("Z", -pose.heading_deg, degrees=True).apply(
                [track.north_m, track.east_m, 0] - place
            )[:2]
            surprises.append(error @ np.linalg.solve(track.covariance, error))
    assert ids(history) == {1, 2}
    assert 0.3 < np.mean(surprises) < 2


def test_with_poses_a_target_is_known_again_after_a_full_turn():
    tracker, history = Tracker(), []
    for i in range(200):
        pose = Pose(0, 0, 2.0 * i)
        in_view = abs((pose.heading_deg + 180) % 360 - 180) < 55
        history.append(
            tracker.add([seen_from(pose, (30.0, 0, 0), 10)] * in_view, METRIC, i / 5, pose)
        )
    assert ids(history) == {1}
    assert not any(history[35:150])
    assert history[-1]


def test_a_track_survives_lost_poses_a_new_range_and_a_clock_set_back():
    tracker, history = Tracker(), []
    for i, time_s in enumerate([0, 1, 2, 3, 4, 5, 6, 7, -50, -49, -48]):
        geometry, y = (METRIC, 400) if i < 7 else (Geometry(0.05, fan=FAN), 200)
        size = 0.1 / geometry.resolution_m
        pose = None if i in (4, 5) else Pose(1000, 2000, 135)
        history.append(
            tracker.add([found(500, y, 40 * size, 15 * size)], geometry, time_s / 10, pose)
        )
    assert ids(history) == {1}
    assert [tracks[0].range_m for tracks in history[2:]] == pytest.approx([20] * 9)


@pytest.mark.parametrize("speed_m_s", [0.5, 2])
def test_fixes_that_come_once_a_second_do_not_break_a_small_targets_track(speed_m_s):
    tracker = Tracker()
    history = [
        tracker.add(
            [found(500, 200 + speed_m_s * i, 8, 4, 90)],
            METRIC,
            i / 10,
            (speed_m_s * (i // 10), 0, 0),
        )
        for i in range(100)
    ]
    assert ids(history) == {1}
    assert history[-1][0].hits == 100


@pytest.mark.parametrize("other", [found(700, 300), found(570, 300, label="rock")])
def test_a_fading_track_does_not_take_another_object(other):
    history = run([[found(500, 300)]] * 5 + [[]] * 17 + [[other]] * 5, METRIC)
    assert [(track.id, track.hits) for track in history[-1]] == [(2, 5)]


def test_a_long_gap_ends_tracks():
    tracker = Tracker(confirm_after=1)
    tracker.add([found(500, 300)], METRIC, 0)
    assert [track.id for track in tracker.add([found(200, 400)], METRIC, 60)] == [2]


def test_a_bare_array_has_the_models_resolution_and_its_own_fan():
    class Model:
        threshold_, resolution_m_ = 0.5, 0.1

        def detect(self, frame, threshold):
            return [found(800, 300)]

    image = (fan_mask(FAN, (600, 1000)) > 0).astype(np.uint8) * 80
    (track,) = Tracker(Model(), confirm_after=1).update(image, 0)
    assert (track.range_m, track.bearing_deg) == pytest.approx((42.4, 45), abs=0.5)


def test_wrong_calls_name_the_argument():
    with pytest.raises(UsageError, match="threshold"):
        Tracker(threshold=2)
    with pytest.raises(UsageError, match="level"):
        Mounting(pitch_deg=-90)
    with pytest.raises(SonarError, match="east_m"):
        Pose(0, math.nan, 0)
    with pytest.raises(SonarError, match="time_s"):
        Tracker().add([], None, math.nan)
