"""Real files against values that other programs read from them."""

import hashlib
from datetime import UTC, datetime

import numpy as np
import pytest

from sonar_atr.core.errors import FileError
from sonar_atr.formats.logs import open_log


def sha256(samples):
    return hashlib.sha256(np.ascontiguousarray(samples).tobytes()).hexdigest()


def seconds(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("name", ["scotsman-iver2.xtf", "000_1236.xtf"])
def test_xtf(data, expected, name):
    log, truth = open_log(data / "logs" / name), expected[name]
    pings = list(log)
    assert sha256([ping.port[::-1] for ping in pings]) == truth["port_as_stored"]["sha256"]
    assert sha256([ping.starboard for ping in pings]) == truth["starboard_as_stored"]["sha256"]
    for ping, values in [(pings[1], truth["second"]), (pings[-1], truth["last"])]:
        assert ping.time_s == pytest.approx(seconds(values["time"]), abs=1e-4)
        assert (ping.x, ping.y) == (values["x"], values["y"])
        assert ping.heading_deg == pytest.approx(values["heading_deg"], abs=0.01)
        assert (ping.altitude_m or 0) == pytest.approx(values["altitude_m"], abs=0.01)
    assert sum(ping.x is None for ping in pings) == truth["zero_nav_pings"]
    assert sum(ping.altitude_m is None for ping in pings) == truth["zero_altitude_pings"]
    info = log.info()
    assert (info["pings"], info["problems"]) == (truth["pings"], [])
    assert info["range_m"] == pytest.approx(truth["slant_range_m"], abs=0.01)
    assert info["start"] == truth["first"]["time"] + "Z"


def test_aris(data, expected):
    frames, truth = list(open_log(data / "logs" / "sample.aris")), expected["sample.aris"]
    scan = frames[0].polar
    assert len(frames) == truth["frames"]
    assert sha256(scan.samples[:, ::-1]) == truth["first_frame_as_stored"]["sha256"]
    far_edge_m = 2 * scan.ranges_m[-1] - scan.ranges_m[-2]
    assert [scan.ranges_m[0], far_edge_m] == pytest.approx(truth["range_m"])
    assert frames[-1].time_s == pytest.approx(seconds(truth["last_time"]), abs=1e-5)
    assert frames[0].lat is None


@pytest.mark.parametrize(
    "name",
    [
        "three_pings_8bit.raw",
        "ros/ros1.bag",
        "ros/ros2_db3",
        "ros/ros2_mcap",
        "ros/ros2_db3/ros2_db3.db3",
        "ros/ros2_mcap/ros2_mcap.mcap",
    ],
)
def test_oculus_pings(data, expected, name):
    log, truth = open_log(data / "logs" / name), expected["three_pings_8bit.raw"]
    frame = log.frame(0)
    assert sha256(frame.polar.samples) == truth["first_frame"]["sha256"]
    assert frame.geometry.resolution_m == pytest.approx(truth["range_resolution_m"])
    error_deg = np.abs(frame.polar.bearings_deg - np.linspace(*truth["bearing_deg"], 256)).max()
    assert error_deg == pytest.approx(truth["max_error_if_assumed_uniform_deg"], abs=0.01)
    info = log.info()
    assert (info["frames"], info["frequencies_khz"], info["problems"]) == (3, [2099], [])


def test_lowrance_is_named_whatever_the_file_is_called(data, log_of):
    with pytest.raises(FileError, match=r"Lowrance.*GeoTIFF"):
        log_of((data / "logs" / "40MCAL3.sl3").read_bytes())
