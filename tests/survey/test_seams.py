"""Long lines are scanned in tiles, and no object may notice."""

import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from survey_scenes import CYLINDER, assert_found, distance_m, line_over, navigated, part, scanned

from sonar_atr.formats.logs.xtf.writer import write_xtf
from sonar_atr.survey.scan_file import scan_source
from sonar_atr.survey.scanning import seams
from sonar_atr.survey.sources import open_source, overview
from sonar_atr.survey.sources.tiles import Bounds, Needs

SEAM = 2027
"""Where the first tile would end if nothing lay there: 3,040 pixels of 0.1 m at 0.15 m a ping."""


@pytest.fixture(scope="module")
def strewn():
    pings = range(SEAM - 120, SEAM + 130, 8)
    things = [
        (ping, (-1) ** i * (14 + 7 * (i // 2 % 5)), *CYLINDER, 70) for i, ping in enumerate(pings)
    ]
    survey = line_over([thing for i, thing in enumerate(things) if i % 3 == 0], pings=2500)
    return survey, survey.line(0)


@pytest.mark.parametrize("skipped", [0, 5, 12, 19])
def test_objects_about_a_seam_are_reported_once(tmp_path, strewn, skipped):
    survey, line = strewn
    scan = scanned(tmp_path, part(line, slice(skipped, None)))
    assert_found(scan, survey.objects)
    assert scan.summary["pings"] == 2500 - skipped
    assert len(scan.routes) == 1
    edges = [y for preview in scan.previews for y in preview.extent_px[1::2]]
    assert (edges[0], edges[1:-1:2], edges[-1]) == (0, edges[2::2], 2500 - skipped)


@pytest.fixture(scope="module")
def wreck():
    survey = line_over([(SEAM + 250, 22, "hull", 60, 9, 2.5, 78)], pings=3000)
    return survey, survey.line(0)


@pytest.mark.parametrize("skipped", [0, 120, 250, 400])
def test_a_whole_wreck_on_a_seam_is_reported_once(tmp_path, wreck, skipped):
    survey, line = wreck
    scan = scanned(tmp_path, part(line, slice(skipped, None)))
    assert_found(scan, survey.objects, within_m=4)
    assert scan.sightings[0].heading_deg == pytest.approx(78, abs=4)
    assert scan.sightings[0].height_m == pytest.approx(2.5, rel=0.15)


def test_memory_and_overviews_do_not_grow_with_the_line(tmp_path, monkeypatch):
    monkeypatch.setattr(overview, "MAX_ROUTE_POINTS", 100)
    monkeypatch.setattr(overview, "MAX_PREVIEWS", 4)
    line = line_over([(250, 20, *CYLINDER, 0)], course_deg=0, samples=320).line(0)

    def peak(repeats):
        nav = line.navigation
        blocks = (
            navigated(line, time_s=nav.time_s + 50 * i, y=nav.y + i * 75 / 111_230)
            for i in range(repeats)
        )
        tracemalloc.start()
        scan = scanned(tmp_path, *blocks)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert len(scan.sightings) == repeats
        assert len(scan.previews) == 4
        assert sum(len(route.track) for route in scan.routes) <= 100
        return most

    assert peak(24) < 1.15 * peak(12)


def test_a_line_repeated_with_its_clock_and_positions(tmp_path):
    survey = line_over([(250, 20, *CYLINDER, 0)])
    line = survey.line(0)
    scan = scanned(tmp_path, *[line] * 6)
    assert len(scan.sightings) == 6
    for seen in scan.sightings:
        assert_found(replace(scan, sightings=[seen]), survey.objects)


def test_a_vehicle_that_holds_station(tmp_path):
    line = line_over([], pings=1500, samples=160).line(0)
    drift = np.random.default_rng(0).normal(0, 2e-6, (2, 1500))
    scan = scanned(tmp_path, navigated(line, x=drift[0] - 4, y=drift[1] + 50, speed_m_s=0))
    assert (scan.summary["pings"], scan.sightings) == (1500, ())


@pytest.mark.parametrize("heading_deg", [75, 160])
def test_a_wreck_under_the_track_is_reported_once(tmp_path, heading_deg):
    survey = line_over([(350, -1, "hull", 30, 7, 2.5, heading_deg)], pings=700)
    (seen,) = scanned(tmp_path, survey.line(0)).sightings
    assert distance_m(seen, survey.objects[0]) < 5
    assert seen.length_m == pytest.approx(30, rel=0.3)


def test_two_objects_that_face_each_other_across_the_track_stay_two(tmp_path):
    survey = line_over([(250, out_m, "block", 4, 1, 0.7, 70) for out_m in (-11, 11)])
    assert_found(scanned(tmp_path, survey.line(0)), survey.objects)


def test_a_wreck_longer_than_a_tile_is_reported_once(tmp_path, wreck, monkeypatch):
    monkeypatch.setattr("sonar_atr.survey.sources.sidescan.tiles._MOST_TILE_PINGS", 360)
    survey, line = wreck
    assert_found(scanned(tmp_path, part(line, slice(1700, None))), survey.objects, within_m=4)


def test_a_change_of_speed_changes_the_tiles_and_loses_no_ping(tmp_path):
    line = line_over([], pings=1000, samples=160).line(0)
    rows = np.arange(9000)
    way_m = np.cumsum(np.where((rows < 300) | (rows > 5000), 1.2, 0.02))
    long = navigated(
        part(line, rows % 1000),
        time_s=1.7e9 + rows / 10,
        x=-4,
        y=50 + way_m / 111_230,
        heading_deg=0,
    )
    scan = scanned(tmp_path, long)
    assert scan.summary["pings"] == 9000
    assert scan.summary["length_m"] == pytest.approx(way_m[-1], rel=0.03)


def test_a_log_is_scanned_as_it_comes_without_knowing_its_length(tmp_path, strewn, monkeypatch):
    survey, line = strewn
    write_xtf(tmp_path / "line.xtf", [line])
    source, read = open_source(tmp_path / "line.xtf"), []
    blocks = source.log.blocks
    monkeypatch.setattr(source.log, "info", None)
    monkeypatch.setattr(
        source.log, "blocks", lambda start=0: (read.append(b) or b for b in blocks(start=start))
    )
    monkeypatch.setattr("sonar_atr.survey.sources.sidescan.tiles._MOST_TILE_PINGS", 600)
    next(iter(source.tiles(Needs())))
    assert 600 <= sum(map(len, read)) < 1200
    assert_found(scan_source(source), survey.objects)


def test_two_tiles_that_box_one_object_differently_report_it_once():
    def tile(own, box, outline):
        (left, top), (right, bottom) = outline
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)], float)
        seen = SimpleNamespace(x_px=box[0], y_px=box[1], score=0.7, corners_px=corners)
        own = np.array([(-np.inf, own[0]), (np.inf, own[1])])
        bounds = Bounds(own, own + np.array([(0, -100), (0, 100)]), np.array([0, 100]))
        return SimpleNamespace(bounds=bounds, found=[seams._Found(seen)])

    search = seams.Seams(None, set())
    search._found_on = lambda tile: tile.found
    shadow_only = tile((0, 1000), (10, 1010), [(0, 1005), (25, 1015)])
    with_highlight = tile((1000, 2000), (35, 1010), [(0, 1005), (45, 1015)])
    assert [len(own) for _, own in search.search([shadow_only, with_highlight])] == [1, 0]
