import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_files import brightest, uneven_bearings

from sonar_atr.core import fan
from sonar_atr.core.errors import SonarError
from sonar_atr.core.frames import Frame, PolarScan


@given(
    count=st.sampled_from([200, 3000]),
    near_m=st.sampled_from([0.01, 15.0]),
    share=st.floats(0.5, 0.98),
    beam=st.integers(1, 62),
)
def test_a_point_target_keeps_its_range_and_bearing(count, near_m, share, beam):
    samples, row = np.zeros((count, 64), np.float32), int(share * count)
    samples[row, beam] = 1
    scan = PolarScan(samples, np.linspace(near_m, 20, count), uneven_bearings(64))
    frame = Frame(*fan.fan_image(scan))
    range_m, bearing_deg = brightest(frame)
    assert range_m == pytest.approx(scan.ranges_m[row], abs=frame.geometry.resolution_m)
    assert bearing_deg == pytest.approx(scan.bearings_deg[beam], abs=0.25)
    assert max(frame.image.shape) <= fan.MAX_SIDE_PX


@pytest.mark.parametrize("half_deg", [10, 65, 120])
def test_the_fan_is_filled_to_its_edges_and_no_further(half_deg):
    scan = PolarScan(
        np.full((100, 31), 200, "u1"), np.linspace(2, 5, 100), np.linspace(-1, 1, 31) * half_deg
    )
    image, geometry = fan.fan_image(scan)
    sector = geometry.fan
    area_px = np.radians(sector.fov_deg) / 2 * (sector.far_px**2 - sector.near_px**2)
    assert set(np.unique(image)) == {0, 200}
    assert np.count_nonzero(image) == pytest.approx(area_px, rel=0.01)


def test_maps_outlast_a_change_in_sound_speed():
    fan._plan.cache_clear()
    for speed in (1480.0, 1480.3, 1481.1):
        ranges_m = (4593 + 14 * np.arange(200)) * 1e-6 * speed / 2
        geometry = fan.fan_image(PolarScan(np.ones((200, 8), "u1"), ranges_m, np.arange(8.0)))[1]
        assert geometry.resolution_m == pytest.approx(14e-6 * speed / 2)
    assert fan._plan.cache_info().misses == 1


@pytest.mark.parametrize(
    ("ranges", "bearings"),
    [([1, 1], [0, 1]), ([1, np.nan], [0, 1]), ([1, 2], [1, 0]), ([1], [0, 1])],
)
def test_impossible_geometry_is_refused(ranges, bearings):
    with pytest.raises(SonarError):
        fan.fan_image(PolarScan(np.ones((2, 2)), np.array(ranges), np.array(bearings)))
