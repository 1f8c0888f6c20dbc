"""Scans of what lies in real folders: odd names and links, side files, forward-looking logs."""

import os
import struct
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from log_files import ARIS_HEADER, aris_frame, uneven_bearings, write_bag
from pyproj import CRS, Geod

import sonar_atr
from sonar_atr.survey.store import Store

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs links, and names of any bytes")


def pings(beams, beam):
    """Speckle, with an echo centred on bin 205 of `beam`, and its shadow."""
    samples = np.random.default_rng(0).rayleigh(40, (4, 400, beams)).clip(0, 255)
    samples[:, 200:210, beam - 2 : beam + 3] = 250
    samples[:, 210:250, beam - 2 : beam + 3] *= 0.1
    return samples.astype("u1")


def write_aris(path, first=0, beam=20, lat=48, headings_deg=(100, 0)):
    numbered = enumerate(pings(96, beam), first)
    frames = [bytearray(aris_frame(i, ping, 3, lat=lat, lon=-68)) for i, ping in numbered]
    for frame in frames:
        struct.pack_into("<f4xf", frame, 152, *headings_deg)
    path.write_bytes(ARIS_HEADER + b"".join(frames))


def assert_placed(contact, lat, lon, azimuth_deg, range_m):
    geod = Geod(ellps="WGS84")
    assert (
        geod.inv(*geod.fwd(lon, lat, azimuth_deg, range_m)[:2], contact.lon, contact.lat)[2] < 0.3
    )


@pytest.mark.parametrize(("platform_deg", "compass_deg"), [(0, 116.5), (100, 80)])
def test_an_aris_log_places_its_contacts(tmp_path, platform_deg, compass_deg):
    # Here and then, magnetic north lies 16.5 degrees west of true north.
    write_aris(tmp_path / "dive.aris", headings_deg=(platform_deg, compass_deg))
    assert_placed(sonar_atr.scan(tmp_path)[0], 48, -68, 100 + 8.9, 4.57)


def test_a_navigation_file_places_a_bags_contacts(tmp_path):
    write_bag(tmp_path / "dive", "mcap", [("/sonar", ping) for ping in pings(128, 90)])
    rows = [f"2024-05-21T14:{time}Z,50,4,300" for time in ("29:59", "30:09")]
    (tmp_path / "nav.csv").write_text("\n".join(["time,lat,lon,heading", *rows]))
    contact = sonar_atr.scan(tmp_path, navigation=tmp_path / "nav.csv")[0]
    assert_placed(contact, 50, 4, 300 + uneven_bearings(128)[90], 10.25)


@linux
def test_a_name_from_an_old_disk_and_a_link_to_itself(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (64, 64))
    for _ in range(3):
        video.write(np.full((64, 64, 3), 90, "u1"))
    video.release()
    named = (tmp_path / "a.avi").rename(tmp_path / os.fsdecode(b"\xe9pave.avi"))
    (tmp_path / "loop").symlink_to("loop")
    out = named.with_suffix("")
    (failure,) = sonar_atr.scan(tmp_path, None, out, video=True).failures
    assert failure.path.endswith("loop")
    assert len(list(out.rglob("*.mp4"))) == 1
    with Store(out) as store:
        assert [(f.path, f.summary["frames"]) for f in store.files() if f.kind] == [(named, 3)]


def test_a_changed_georeference_is_noticed(tmp_path):
    tifffile.imwrite(tmp_path / "site.tif", pings(400, 200)[0].T)
    (tmp_path / "site.tfw").write_text("0.1 0 0 -0.1 500000 5000000")
    assert sonar_atr.scan(tmp_path, out=tmp_path / "out")[0].lon is None
    (tmp_path / "site.prj").write_text(CRS.from_epsg(32619).to_wkt())
    assert sonar_atr.scan(tmp_path, out=tmp_path / "out")[0].lon == pytest.approx(-69, abs=1e-3)


def test_one_picture_with_two_georeferences_is_two_places(tmp_path):
    def eastings(*inputs):
        return sorted(
            {round(c.easting_m, -3) for c in sonar_atr.scan(inputs, out=tmp_path / "out")}
        )

    for name, easting in (("a", 5e5), ("b", 6e5), ("c", 7e5), ("copy", 5e5)):
        cv2.imwrite(str(tmp_path / f"{name}.png"), pings(400, 200)[0].T)
        (tmp_path / f"{name}.pgw").write_text(f"0.1\n0\n0\n-0.1\n{easting}\n5000000\n")
    assert eastings(tmp_path / "a.png", tmp_path / "b.png") == [5e5, 6e5]
    assert eastings(tmp_path / "c.png") == eastings(tmp_path) == [5e5, 6e5, 7e5]
    with Store(tmp_path / "out") as store:
        assert len(store.files()) == 3


def test_a_stray_file_fails_only_when_named_or_once_a_log(tmp_path):
    for number, name in enumerate(("a.dat", "b.dat")):
        (tmp_path / name).write_bytes(ARIS_HEADER + aris_frame(number))
    (tmp_path / "notes.txt").write_text("calm sea")

    def failures(path):
        return [failure.path for failure in sonar_atr.scan(path, out=tmp_path / "out").failures]

    assert failures(tmp_path / "notes.txt") == [str(tmp_path / "notes.txt")]
    assert failures(tmp_path) == []
    (tmp_path / "b.dat").write_text("overwritten")
    assert failures(tmp_path) == [str(tmp_path / "b.dat")]


def test_a_renamed_log_is_the_same_log(tmp_path, caplog):
    write_aris(tmp_path / "a.aris")
    (before,) = sonar_atr.scan(tmp_path, out=tmp_path / "out")
    renamed = (tmp_path / "a.aris").rename(tmp_path / "b.aris")
    assert sonar_atr.scan(tmp_path, out=tmp_path / "out") == [replace(before, file=str(renamed))]
    assert "b.aris" in (tmp_path / "out" / "contacts.csv").read_text()
    assert "earlier scans" not in caplog.text


def test_another_dive_under_the_same_name_moves_no_reviewed_contact(tmp_path):
    write_aris(tmp_path / "a.aris")
    (before,) = sonar_atr.scan(tmp_path, out=tmp_path / "out")
    with Store(tmp_path / "out") as store:
        store.review(before.id, status="confirmed")
    write_aris(tmp_path / "a.aris", first=9000, beam=70, lat=49)
    contacts = sonar_atr.scan(tmp_path, out=tmp_path / "out")
    assert len(contacts) == 2
    assert replace(before, status="confirmed", file=f"{before.file} (replaced)") in contacts


def test_a_scan_among_a_users_files_loses_and_skips_none(tmp_path):
    write_aris(tmp_path / "a.aris")
    (tmp_path / "contacts.gpx").write_text("waypoints of the last dive")
    with pytest.raises(sonar_atr.SonarError, match=r"contacts\.gpx: .* would replace"):
        sonar_atr.scan(tmp_path, out=tmp_path)
    (tmp_path / "contacts.gpx").rename(tmp_path / "mine.gpx")
    assert len(sonar_atr.scan(tmp_path, out=tmp_path)) == 1
    write_aris(tmp_path / "annotated dive.aris", lat=49)
    assert len(sonar_atr.scan(tmp_path, out=tmp_path)) == 2
