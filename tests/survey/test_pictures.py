"""Images, clips and mosaics."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from log_files import write_geotiff
from pyproj import Transformer
from shapely import contains_xy
from survey_scenes import GEOD, distance_m, says

from sonar_atr import simulate
from sonar_atr.core.errors import FileError
from sonar_atr.formats.logs import FrameLog
from sonar_atr.survey.maps.coverage import Coverage
from sonar_atr.survey.scan_file import scan_file, scan_source
from sonar_atr.survey.settings import ScanSettings
from sonar_atr.survey.sources import open_sequence, open_source
from sonar_atr.survey.sources.clips import ClipSource

START_S = 1_700_000_000


@pytest.fixture(scope="module")
def clip():
    return simulate.clip(12, shapes="block", targets=2, speed_m_s=1, seed=1)


@pytest.fixture(scope="module")
def frames(clip):
    return [labelled.load() for labelled in clip.frames]


def written(folder, frames):
    paths = [folder / f"{index}.png" for index in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        cv2.imwrite(str(path), frame.image)
    return paths


def nearest(sightings, x, y):
    return min(sightings, key=lambda seen: np.hypot(seen.x_px - x, seen.y_px - y))


def test_an_image_of_a_fan_has_bearings_and_with_a_range_has_metres(tmp_path, clip, frames):
    (path,), geometry = written(tmp_path, frames[:1]), frames[0].geometry
    bare = scan_file(path)
    scaled = scan_file(path, (), ScanSettings(range_m=geometry.fan.far_px * geometry.resolution_m))
    assert (bare.kind, len(bare.sightings), len(scaled.sightings)) == ("image", 2, 2)
    for target in clip.frames[0].targets:
        range_px, bearing_deg = geometry.fan.range_bearing(target.box.x, target.box.y)
        seen = nearest(bare.sightings, target.box.x, target.box.y)
        assert seen.bearing_deg == pytest.approx(bearing_deg, abs=2)
        assert (seen.range_m, seen.length_m, seen.frame, seen.lat, seen.time_s) == (None,) * 5
        seen = nearest(scaled.sightings, target.box.x, target.box.y)
        assert seen.range_m == pytest.approx(range_px * geometry.resolution_m, abs=0.5)


def test_a_clip_gives_one_sighting_an_object(tmp_path, clip, frames):
    paths, shown = written(tmp_path, frames), []
    paths[5].write_bytes(b"not a picture")
    scan = scan_source(
        open_sequence(paths, 10), on_frame=lambda frame, tracks: shown.append(frame.index)
    )
    assert shown == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]
    assert says(scan, "skipped 5.png")
    assert sorted(seen.track_id for seen in scan.sightings) == [1, 2]
    assert {preview.frame for preview in scan.previews} == {seen.frame for seen in scan.sightings}
    for seen in scan.sightings:
        assert seen.sightings >= 10
        assert seen.trail_px[-1][0] == 11
        boxes = [target.box for target in clip.frames[seen.frame].targets]
        assert min(np.hypot(box.x - seen.x_px, box.y - seen.y_px) for box in boxes) < 1 / 0.06
    first = scan.sightings[0]
    (labelled,) = open_source(tmp_path).labelled([first])
    assert np.array_equal(labelled.load().image, frames[first.frame].image)
    assert labelled.targets[0].corners == pytest.approx(np.array(first.corners_px), abs=0.01)
    with pytest.raises(FileError, match="no frame that can be read"):
        scan_source(open_sequence(paths[5:6], 10))


class Recorded(FrameLog):
    format = "test"

    def __init__(self, path, frames):
        super().__init__(path)
        self._frames = frames

    def frames(self, start=0):
        return iter(self._frames[start:])

    def _describe(self):
        return {"frames": len(self._frames)}


def place(east_m, north_m):
    """The simulation's north is turned to 120 degrees."""
    azimuth = 120 + np.degrees(np.arctan2(east_m, north_m))
    lon, lat, _ = GEOD.fwd(10, 60, azimuth, np.hypot(east_m, north_m))
    return SimpleNamespace(lat=lat, lon=lon)


@pytest.mark.parametrize("from_file", [False, True])
def test_frames_with_navigation_give_positions(tmp_path, clip, frames, from_file):
    rows, logged = ["time,lat,lon,heading"], []
    for frame, (time_s, north, east, heading, _) in zip(frames, clip.poses, strict=True):
        at = place(east, north)
        rows.append(f"{START_S + time_s},{at.lat},{at.lon},{heading + 120}")
        frame = replace(frame, time_s=START_S + 3600 + time_s, is_utc=True)
        logged.append(frame if from_file else replace(frame, **vars(at), heading_deg=heading + 120))
    (tmp_path / "nav.csv").write_text("\n".join(rows))
    settings = ScanSettings(utc_offset_h=1, navigation=tmp_path / "nav.csv" if from_file else None)
    scan = scan_source(ClipSource(Recorded(tmp_path, logged), settings))
    assert len(scan.sightings) == 2
    assert scan.summary["start_s"] == START_S
    assert len(scan.routes) == 1
    swept = Coverage.from_json(scan.coverage).shapes[True]
    astern = place(0, -5)
    assert not contains_xy(swept, astern.lon, astern.lat)
    assert all(contains_xy(swept, seen.lon, seen.lat) for seen in scan.sightings)
    for body in clip.objects:
        truth = place(body.east_m, body.north_m)
        seen = min(scan.sightings, key=lambda seen: distance_m(seen, truth))
        assert distance_m(seen, truth) < min(1.5, seen.position_error_m)


def test_a_clip_with_too_many_tracks_keeps_the_best(tmp_path, frames, monkeypatch):
    def scores():
        scan = scan_source(ClipSource(Recorded(tmp_path, frames), ScanSettings()))
        return [seen.score for seen in scan.sightings], says(scan, "only the best 1 ")

    (best, _), _ = scores()
    monkeypatch.setattr("sonar_atr.survey.scanning.tracks.MAX_SIGHTINGS", 1)
    assert scores() == ([best], True)


def test_a_position_without_a_heading_places_nothing(tmp_path, frames):
    logged = [replace(frame, lat=60.0, lon=10.0) for frame in frames[:3]]
    scan = scan_source(ClipSource(Recorded(tmp_path, logged), ScanSettings()))
    assert [seen.lat for seen in scan.sightings] == [None, None]
    assert says(scan, "no heading")


@pytest.fixture(scope="module")
def seabed():
    """A strip of 0.1 m pixels, and the centres and lengths of things that lie across its seams."""
    amplitude = np.sqrt(np.random.default_rng(0).gamma(4, 0.25, (500, 4400)))
    things = [(400, 100, 24), (1545, 100, 24), (1552, 200, 24), (1560, 400, 24), (2850, 250, 700)]
    for x, y, length in things:
        rows = slice(y - length // 10 - 2, y + length // 10 + 2)
        columns = np.arange(x - length // 2, x + length // 2)
        amplitude[rows, columns] *= np.where(columns % 12 < 6, 3.5, 2 if length < 100 else 0.6)
        amplitude[rows.stop : rows.stop + 12 + length // 20, columns] *= 0.2
    amplitude[:, :200] = 0
    return (60 * amplitude).clip(0, 255).astype(np.uint8), things


def test_a_mosaic_reports_each_object_once_where_it_lies(tmp_path, seabed):
    pixels, things = seabed
    tags = {33550: (0.1, 0.1, 0), 33922: (0, 0, 0, 7e5, 5e6, 0)}
    path = write_geotiff(tmp_path / "a.tif", pixels, tags=tags)
    scan = scan_file(path)
    assert len(scan.sightings) == len(things)
    assert scan.summary["area_m2"] == pytest.approx(50 * 420, rel=0.01)
    assert [route.has_track for route in scan.routes] == [False]
    to_degrees = Transformer.from_crs(32619, 4326, always_xy=True).transform
    for x, y, length in things:
        seen = nearest(scan.sightings, x, y)
        east, north = 7e5 + 0.1 * x, 5e6 - 0.1 * y
        lon, lat = to_degrees(east, north)
        assert distance_m(seen, SimpleNamespace(lon=lon, lat=lat)) < 0.5 + 0.002 * length
        assert (seen.easting_m, seen.northing_m) == pytest.approx((east, north), abs=2)
        assert seen.length_m == pytest.approx(0.1 * length, rel=0.25)
    # Grid east is not true east, so far from the zone's meridian.
    wreck = scan.sightings[0]
    true_deg = GEOD.inv(*to_degrees(700_250, 4_999_975), *to_degrees(700_320, 4_999_975))[0]
    source = open_source(path)
    drawn = source.sighting([(3200, 180), (3200, 320), (2500, 320), (2500, 180)])
    assert drawn.heading_deg == pytest.approx(true_deg, abs=0.1)
    assert wreck.heading_deg == pytest.approx(true_deg, abs=3)
    assert true_deg > 91.5

    assert len(source) == 5
    assert source.index_at(wreck.x_px, wreck.y_px) == 2
    assert distance_m(source.sighting(wreck.corners_px), wreck) < 0.01
    (labelled,) = source.labelled([wreck])
    assert labelled.targets[0].box.length * labelled.load().geometry.resolution_m == pytest.approx(
        wreck.length_m, rel=0.01
    )


def test_a_wreck_longer_than_a_mosaics_tile_is_reported_once(tmp_path, seabed, monkeypatch):
    monkeypatch.setattr("sonar_atr.survey.sources.mosaic_tiles._TILE_PX", 600)
    monkeypatch.setattr("sonar_atr.survey.sources.mosaic_tiles._MARGIN_PX", 100)
    tags = {33550: (0.1, 0.1, 0), 33922: (0, 0, 0, 7e5, 5e6, 0)}
    scan = scan_file(write_geotiff(tmp_path / "a.tif", seabed[0][:, 2000:3800], tags=tags))
    assert [seen.length_m for seen in scan.sightings] == [pytest.approx(70, rel=0.25)]


def test_a_mosaic_in_degrees_has_oblong_pixels(tmp_path, seabed):
    pixels = seabed[0][:, :800].repeat(2, axis=1)
    step = 0.1 / 111_412
    tags = {33550: (step, step, 0), 33922: (0, 0, 0, 10, 60, 0)}
    path = write_geotiff(tmp_path / "a.tif", pixels, [(1024, 2), (2048, 4326)], tags=tags)
    (seen,) = scan_file(path).sightings
    assert distance_m(seen, SimpleNamespace(lon=10 + 800 * step, lat=60 - 100 * step)) < 0.5
    assert (seen.length_m, seen.easting_m) == (pytest.approx(2.4, rel=0.25), None)


def test_a_mosaic_without_a_projection_keeps_its_metres(tmp_path, seabed):
    tags = {33550: (0.1, 0.1, 0), 33922: (0, 0, 0, 7e5, 5e6, 0)}
    path = write_geotiff(tmp_path / "a.tif", seabed[0][:, :800], [(1024, 1)], tags=tags)
    (seen,) = scan_file(path).sightings
    assert (seen.lat, seen.crs, seen.easting_m) == (None, None, pytest.approx(700_040, abs=0.5))
    (seen,) = scan_file(path, (), ScanSettings(crs="epsg:32619")).sightings
    assert (round(seen.lat), seen.crs) == (45, "EPSG:32619")
