"""A height is right, or it is marked as the least that the object can be."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from survey_scenes import CYLINDER, distance_m, line_over, part, scanned

import sonar_atr
from sonar_atr.formats.logs.xtf.writer import write_xtf
from sonar_atr.survey.sources import open_source

HULL = 250, 20, "hull", 24, 5, 1.2, 70


def altitude_m(ping):
    return 7.5 + 0.8 * math.sin(ping / 90)


def with_samples(block, change):
    swaths = (replace(swath, samples=change(swath.samples.copy())) for swath in block.swaths)
    return replace(block, swaths=tuple(swaths))


def one_side(block, side):
    return replace(block, swaths=tuple(swath for swath in block.swaths if swath.side == side))


@pytest.mark.parametrize("out_m", [-54, 54])
def test_a_shadow_that_runs_out_of_range_gives_what_shows_of_it(tmp_path, out_m):
    (seen,) = scanned(tmp_path, line_over([(250, out_m, "block", 3, 1, 2, 70)]).line(0)).sightings
    top_edge_m = math.hypot(54.5, altitude_m(250) - 2)
    assert seen.height_is_minimum is True
    assert seen.height_m == pytest.approx(altitude_m(250) * (1 - top_edge_m / 60), rel=0.08)


def test_a_shadow_that_ends_just_within_range_gives_the_height(tmp_path):
    (seen,) = scanned(tmp_path, line_over([(250, 53, *CYLINDER, 70)]).line(0)).sightings
    assert (seen.height_m, seen.height_is_minimum) == (pytest.approx(0.6, rel=0.1), False)


@pytest.mark.parametrize(("mast_m", "is_minimum"), [(4.0, False), (6.5, True)])
@pytest.mark.parametrize("ping", [250, 325], ids=["amidships", "at the end"])
def test_a_thin_mast_counts(tmp_path, mast_m, is_minimum, ping):
    survey = line_over([HULL, (ping, 20, "block", 0.4, 0.4, mast_m, 70)])
    seen = scanned(tmp_path, survey.line(0)).sightings[0]
    assert seen.length_m > 20
    assert seen.height_is_minimum is is_minimum
    shown_m = min(mast_m, altitude_m(ping) * (1 - 21 / 60))
    assert seen.height_m == pytest.approx(shown_m, rel=0.12)


@pytest.mark.parametrize("width_m", [0.35, 0.45])
def test_a_mast_whose_shadow_fades_as_the_beam_spreads_is_a_minimum(tmp_path, width_m):
    survey = line_over([HULL, (280, 20, "block", width_m, width_m, 6.5, 70)])
    seen = scanned(tmp_path, survey.line(0)).sightings[0]
    assert seen.height_is_minimum
    assert 2.5 < seen.height_m < 6.5


def test_a_mast_that_shades_nearly_a_whole_ping_is_not_evened_out(tmp_path):
    survey = line_over([(250, 10, "hull", 24, 4, 1.2, 70), (250, 10, "block", 0.5, 0.5, 7, 70)])
    seen = scanned(tmp_path, survey.line(0)).sightings[0]
    assert seen.height_is_minimum
    assert 5.5 < seen.height_m < 7


def test_a_shadow_that_a_shorter_range_cuts(tmp_path):
    line = line_over([(400, 27, "block", 3, 1, 2, 70)]).line(0)
    later = part(line, slice(250, None))
    halved = [
        replace(swath, samples=swath.samples[:, :320], slant_range_m=swath.slant_range_m / 2)
        for swath in later.swaths
    ]
    scan = scanned(tmp_path, part(line, slice(250)), replace(later, swaths=tuple(halved)))
    (seen,) = scan.sightings
    assert seen.height_is_minimum
    assert seen.height_m == pytest.approx(altitude_m(400) * (1 - 27.9 / 30), abs=0.1)


@pytest.mark.parametrize("resumes", [500, 330], ids=["the log ends", "a gap"])
def test_an_object_that_goes_on_where_no_ping_saw_it(tmp_path, resumes):
    line = line_over([(250, 25, "block", 6, 1, 1, 70)]).line(0)
    (seen,) = scanned(tmp_path, part(line, np.r_[:252, resumes:500])).sightings
    assert (seen.height_m, seen.height_is_minimum) == (pytest.approx(1, rel=0.15), True)


@pytest.mark.parametrize("level", [0.3, 0.55])
def test_dim_seabed_behind_an_object_is_not_its_shadow(tmp_path, level):
    survey = line_over([(250, 30, *CYLINDER, 70)])

    def dimmed(samples):
        samples[200:300, 390:] = level * samples[200:300, 390:]
        return samples

    scan = scanned(tmp_path, with_samples(survey.line(0), dimmed))
    seen = min(scan.sightings, key=lambda seen: distance_m(seen, survey.objects[0]))
    assert (seen.height_m, seen.height_is_minimum) == (pytest.approx(0.6, rel=0.15), False)


def test_the_top_of_an_object_under_the_track_is_not_taken_for_the_seabed(tmp_path):
    scan = scanned(tmp_path, line_over([(250, 0, "block", 30, 6, 2, 160)]).line(0))
    assert max(seen.height_m or 0 for seen in scan.sightings) == pytest.approx(2, rel=0.1)


def test_a_wreck_under_the_track_is_a_minimum_if_either_half_is(tmp_path):
    hull, mast = (350, -1, "hull", 30, 7, 2.5, 160), (350, 9, "block", 1, 1, 6.3, 70)
    (seen,) = scanned(tmp_path, line_over([hull, mast], pings=700).line(0)).sightings
    assert seen.length_m > 20
    assert seen.height_is_minimum
    assert 5 < seen.height_m < 6.6


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("line") / "line.xtf"
    write_xtf(path, [line_over([HULL], samples=320).line(0)])
    return open_source(path)


@given(st.floats(0, 640), st.floats(0, 499), st.floats(1, 200), st.floats(1, 200))
def test_any_drawn_box_has_no_height_or_one_below_the_sonar(source, x, y, width, length):
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (width, length) / 2 + (x, y)
    seen = source.sighting(corners)
    assert (seen.height_m is None) == (seen.height_is_minimum is None)
    assert seen.height_m is None or 0 < seen.height_m < 8.3


def test_a_real_wreck_is_as_high_as_its_mast_from_one_side_or_both(tmp_path, data):
    blocks = list(sonar_atr.open(data / "logs" / "scotsman-iver2.xtf").blocks())
    wreck, *stones = scanned(tmp_path, *blocks).sightings
    assert stones
    assert 2.8 <= wreck.height_m < 3.2
    assert [seen.height_is_minimum for seen in (wreck, *stones)] == [True] + [False] * len(stones)
    for side, both in (("starboard", wreck), ("port", stones[0])):
        alone = scanned(tmp_path, *(one_side(block, side) for block in blocks)).sightings[0]
        assert alone.height_m == pytest.approx(both.height_m, abs=0.03)
        assert alone.height_is_minimum == both.height_is_minimum


@pytest.mark.parametrize("cut", [np.round, np.floor])
def test_weak_seabed_in_a_log_of_twelve_grey_levels_is_no_shadow(tmp_path, data, cut):
    blocks = sonar_atr.open(data / "logs" / "000_1236.xtf").blocks()
    coarse = (with_samples(b, lambda s: cut(s / 22.2).astype(np.uint8)) for b in blocks)
    # The longest contact of the log as it is, the shadow of a bank, is 43 m.
    assert max(seen.length_m for seen in scanned(tmp_path, *coarse).sightings) < 60
