import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_files import EPOCH_S

from sonar_atr.core.errors import FileError
from sonar_atr.formats.navigation_csv import read_navigation

CLEAN = "time,lat,lon\n2024-05-21T14:30:00Z,48.5,-68.25\n2024-05-21T14:30:01Z,48.75,-68.5\n"


@pytest.fixture
def read(tmp_path):
    def reader(text):
        (tmp_path / "nav.csv").write_text(text, encoding="utf-8", newline="")
        return read_navigation(tmp_path / "nav.csv")

    return reader


def with_times(first, second):
    return f'time,lat,lon\n"{first}",48.5,-68.25\n"{second}",48.75,-68.5\n'


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffLine 4\r\n\r\n" + CLEAN.replace("\n", "\r\n,,\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace("time,lat,lon", "Time (UTC), LATITUDE [deg], Long_deg\nUTC,deg,deg"),
        CLEAN + CLEAN + "2024-05-21T14:30:02Z,,\n2024-05-21T14:30:03Z,0,0\n2024-05-2",
        CLEAN.replace("-68.25", "291.75"),
        CLEAN.replace("48.5,-68.25", "48°30'N,W 68° 15' 00.0\""),
        "lon,lat,time\n-68.5,48.75,1716301801\n-68.25,48.5,1716301800\n",
        "date,time,lat,N/S,lon,E/W\n21.5.24,14:30:00,48.5,N,68.25,W\n21.5.24,14:30:01,48.75,N,68.5,W",
        with_times(1716301800000, 1716301801000),
        with_times(1716301800 * 10**9, 1716301801 * 10**9),
        with_times("2024-05-21 16:30:00+02:00", "2024-05-21 16:30:01 UTC+2"),
        with_times("21/05/2024 14:30:00", "21/05/2024 14:30:01"),
        with_times("5/21/2024 2:30:00 PM", "May 21, 2024 2:30:01 PM"),
        with_times("2024/05/21 14:30:00 UTC", "21-May-2024 14:30:01.000"),
    ],
)
def test_spellings_give_the_same_track(read, text):
    track = read(text)
    assert track.time_s.tolist() == [EPOCH_S, EPOCH_S + 1]
    assert (track.y.tolist(), track.x.tolist()) == ([48.5, 48.75], [-68.25, -68.5])
    assert (track.in_degrees, track.at_towfish) == (True, False)
    assert np.isnan([track.heading_deg, track.altitude_m, track.layback_m]).all()


def test_metres_and_optional_columns(read):
    track = read(
        "time;Fish Easting;Fish Northing;Heading;Altitude (ft);layback_m\n"
        "1716301800;512.345,5;5 365 432,25;-10;10;25,5\n1716301801;512.346;5365433;;0;\n"
    )
    assert (track.x.tolist(), track.y.tolist()) == ([512_345.5, 512_346], [5_365_432.25, 5_365_433])
    np.testing.assert_allclose(
        [track.heading_deg, track.altitude_m, track.layback_m],
        [[350, np.nan], [3.048, np.nan], [25.5, np.nan]],
    )
    assert (track.in_degrees, track.at_towfish) == (False, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header row"),
        (CLEAN.replace("lon", "depth"), "needs a header row"),
        (CLEAN.replace("lon", "lon,lat"), "two columns"),
        (CLEAN.replace("lat,lon", "y,x"), "degrees or metres"),
        (CLEAN.replace(".", ","), "line 2 has more cells"),
        (CLEAN.replace("48.75", "4845.00"), "line 3: lat '4845.00' is over 90"),
        (CLEAN.replace("48.75", "48.75W"), "line 3: lat"),
        (CLEAN.replace("48.75", ""), "at least two rows"),
        (with_times("01/02/2024 14:30:00", "01/02/2024 14:30:01"), "day/month or month/day"),
        (with_times("21/05/2024 14:30:00", "05/22/2024 14:30:01"), "day/month or month/day"),
        (with_times("14:30:00", "14:30:01"), "not a date with a time"),
        (with_times("2024-05-21 14:30:00 CST", "2024-05-21 14:30:01 CST"), "not a date"),
        (with_times(52200, 52201), "not seconds since 1970"),
        (with_times("2024-05-21 14:30", "2024-05-21 14:30"), "no seconds"),
        ('time,easting,northing\n1716301800,"512,345",1\n1716301801,1,1', "thousands or decimals"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(read, text, message):
    with pytest.raises(FileError, match=message):
        read(text)


@given(
    st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text('0189,;.:/-+ "\neNWTZ\0é', max_size=5)))
)
def test_scrambled_tables_read_or_fail_clearly(read, edits):
    text = CLEAN
    for at, replacement in edits:
        text = text[:at] + replacement + text[at + 1 :]
    try:
        track = read(text)
    except FileError:
        return
    assert (np.diff(track.time_s) > 0).all()
    assert (np.abs(track.y) <= 90).all()


@pytest.mark.parametrize("heading", ["Time (local)", "time [UTC+2]"])
def test_local_times_are_not_taken_for_utc(tmp_path, heading):
    path = tmp_path / "nav.csv"
    rows = heading + ",lat,lon\n2024-05-21 16:30:00{0},48,-68\n2024-05-21 16:30:01{0},48,-68"
    path.write_text(rows.format(""))
    with pytest.raises(FileError, match="is not in UTC"):
        read_navigation(path)
    path.write_text(rows.format("+02:00"))
    assert read_navigation(path).time_s[0] == 1_716_301_800
