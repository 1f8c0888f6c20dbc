"""The renderer against geometry worked out by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonar_atr.simulate.echoes import DIFFUSE, Scene, echoes
from sonar_atr.simulate.seabed import Seabed, random_seabed
from sonar_atr.simulate.shapes import SHAPES, Body, sized_body
from sonar_atr.simulate.views import SwathView

STEP_M = 0.02
SLANT_M = (np.arange(4000) + 0.5) * STEP_M


def beam(bodies, altitude_m, north_m=0.0):
    """The echo of a beam that looks east over a flat floor."""
    scene = Scene(Seabed(), tuple(bodies))
    return echoes(scene, 0, north_m, altitude_m, 90, start_m=0, step_m=STEP_M, samples=4000)[0]


def dark_ground_m(intensity, altitude_m):
    """The ground ranges of the samples beyond the water column that hold no echo."""
    dark = (intensity == 0) & (altitude_m + 0.1 < SLANT_M) & (SLANT_M < 79)
    return np.sqrt(SLANT_M[dark] ** 2 - altitude_m**2)


def test_the_water_column_is_empty_and_a_flat_floor_follows_lamberts_law():
    intensity = beam([], 8)
    assert SLANT_M[np.flatnonzero(intensity)[0]] == pytest.approx(8, abs=STEP_M)
    for slant_m in (12, 20, 60):
        sine = 8 / slant_m
        expected = sine * (DIFFUSE + sine) / math.sqrt(1 - sine**2)
        assert intensity[abs(SLANT_M - slant_m) < 0.3].mean() == pytest.approx(expected, rel=0.02)


@given(st.floats(12, 45), st.floats(0.3, 1.5), st.floats(5, 10))
def test_a_blocks_shadow_ends_where_similar_triangles_say(ground_m, height_m, altitude_m):
    block = Body("block", ground_m, 0, 2, 1, height_m)
    dark = dark_ground_m(beam([block], altitude_m), altitude_m)
    end_m = (ground_m + 0.5) * altitude_m / (altitude_m - height_m)
    assert dark.max() == pytest.approx(end_m, abs=3 * STEP_M)


@given(st.floats(15, 40), st.floats(0.25, 0.6), st.floats(5, 10))
def test_a_spheres_shadow_ends_at_its_tangent(ground_m, radius_m, altitude_m):
    sphere = Body("sphere", ground_m, 0, *[2 * radius_m] * 3)
    depth_m = altitude_m - radius_m
    tangent = math.atan2(depth_m, ground_m) - math.asin(radius_m / math.hypot(ground_m, depth_m))
    dark = dark_ground_m(beam([sphere], altitude_m), altitude_m)
    assert dark.max() == pytest.approx(
        altitude_m / math.tan(tangent), abs=0.04 + 0.002 * ground_m**1.2
    )


def test_sound_passes_under_a_spheres_flank():
    # This beam cuts a circle of radius 0.22 m that floats 0.5 m up.
    dark = dark_ground_m(beam([Body("sphere", 30, 0, 1, 1, 1)], 6, north_m=0.45), 6)
    assert dark.min() == pytest.approx(30 * 6 / (6 - 0.28), abs=0.2)
    assert dark.max() == pytest.approx(30 * 6 / (6 - 0.72), abs=0.2)


def test_a_tall_wall_lays_over_towards_the_sonar():
    added = beam([Body("block", 10.5, 0, 2, 1, 3)], 8) > 1.01 * beam([], 8)
    assert SLANT_M[added][0] == pytest.approx(math.hypot(10, 8 - 3), abs=2 * STEP_M)


def test_a_face_is_brightest_square_on():
    peaks = [beam([Body("block", 30, 0, 4, 1, 0.6, turn)], 6).sum() for turn in (0, 25, 50)]
    assert peaks == sorted(peaks, reverse=True)


def test_a_body_in_anothers_shadow_is_not_seen():
    wall, cone = Body("block", 20, 0, 2, 1, 2), Body("cone", 23, 0, 1, 1, 0.5)
    np.testing.assert_array_equal(beam([cone, wall], 6), beam([wall], 6))


@pytest.mark.parametrize("shape", [*SHAPES, "rock"])
def test_a_mesh_has_its_stated_size(shape):
    body = sized_body(shape, 5, 7, heading_deg=90)
    points = body.points()
    assert np.ptp(points, axis=0) == pytest.approx([body.length_m, body.width_m, body.height_m])
    assert points[:, 2].min() == 0
    assert np.hypot(points[:, 0] - 5, points[:, 1] - 7).max() <= body.radius_m + 1e-9


def test_the_hull_is_sharp_at_the_bow_and_square_at_the_stern():
    hull = sized_body("hull", 0, 0, heading_deg=90)
    east, north, _ = hull.points().T
    end_m = 0.47 * hull.length_m
    assert np.ptp(north[east > end_m]) < 0.2 * hull.width_m
    assert np.ptp(north[east < -end_m]) > 0.7 * hull.width_m


def test_opposite_passes_see_the_same_seabed():
    scene = Scene(random_seabed("mud", np.random.default_rng(1)))
    north_m = np.arange(400) * 0.5
    there, back = (
        echoes(
            scene, east_m, north_m, 5, azimuth, start_m=math.hypot(29, 5), step_m=0.1, samples=20
        )
        for east_m, azimuth in ((0, 90), (60, 270))
    )
    assert np.corrcoef(there.mean(axis=1), back.mean(axis=1))[0, 1] > 0.9


def test_a_swath_in_slant_range_has_a_water_column_and_shows_a_block_at_its_slant_range():
    view = SwathView((64, 200), 0.1, 6, 1, 0, in_slant_range=True)
    block = Body("block", 8.5, 3.2, 2, 1, 0.5)
    picture = view.picture(Scene(Seabed(), (block,)), np.random.default_rng(0))
    assert picture[:, :45].mean() < picture[:, 60:].mean() / 3
    near_face_px = (np.hypot(8, 5.75) - 1) / 0.1
    assert picture[25:40].mean(axis=0).argmax() == pytest.approx(near_face_px, abs=3)
    assert view.project(np.array([[8, 3.2, 0.25]]))[0] == pytest.approx((near_face_px, 32))


@pytest.mark.parametrize("kind", ["holes", "boulders", "weed", "reef"])
def test_clutter_casts_shadows_that_sand_does_not(kind):
    def shaded(name):
        scene = Scene(random_seabed(name, np.random.default_rng(0)))
        north_m = np.arange(400) / 4
        return np.mean(echoes(scene, 0, north_m, 6, 90, start_m=20, step_m=0.1, samples=300) == 0)

    assert shaded(kind) > 0.01 > 10 * shaded("sand")
