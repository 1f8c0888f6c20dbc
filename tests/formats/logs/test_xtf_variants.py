"""XTF logs that keep their navigation in separate packets, or their samples in ground range."""

import numpy as np
import pytest
import pyxtf
from log_files import xtf_header, xtf_ping

from sonar_atr.formats.logs import NotALog

UNPLACED = {"SensorXcoordinate": 0, "SensorYcoordinate": 0, "SensorHeading": 0}
PACKETS = {
    42: (pyxtf.XTFHeaderNavigation, {"Microsecond": 500_000}),
    107: (pyxtf.XTFPosRawNavigation, {"Microsecond": 5000}),  # In truth, tenths of a millisecond.
    84: (pyxtf.XTFHeaderGyro, {"Microsecond": 500_000}),
    3: (pyxtf.XTFAttitudeData, {"Millisecond": 500}),
}


def packet(kind, second):
    """At half past a second, going east over the date line and turning through north."""
    made, ticks = PACKETS[kind][0](), PACKETS[kind][1]
    values = {"MagicNumber": 0xFACE, "HeaderType": kind, "NumBytesThisRecord": 64, **ticks}
    values |= {"Year": 2024, "Month": 5, "Day": 21, "Hour": 14, "Minute": 30, "Second": second}
    values |= {"RawXcoordinate": (359.99999 + 2e-5 * second) % 360 - 180}
    values |= {"RawYcoordinate": 48 + 1e-5 * second}
    values |= dict.fromkeys(["Heading", "Gyro"], (358 + 6 * second) % 360)
    for name, value in values.items():
        setattr(made, name, value)
    return bytes(made)


def between_pings(kinds, **fields):
    return [
        xtf_ping(ping, **fields)
        + b"".join(packet(kind, ping // 10) for kind in kinds if ping in (5, 15))
        for ping in range(40)
    ]


@pytest.mark.parametrize("kinds", [(107,), (42, 3), (42, 84)])
def test_packets_place_pings_that_have_no_position(log_of, kinds):
    pings = list(log_of(xtf_header(), *between_pings(kinds, **UNPLACED)))
    assert (pings[13].x, pings[13].y) == pytest.approx((-179.999994, 48.000008), abs=1e-8, rel=0)
    assert pings[13].heading_deg == pytest.approx(2.8, abs=0.01)
    assert not pings[13].at_towfish
    assert (pings[0].y, pings[39].y) == (48, None)


def test_a_pings_own_position_comes_first(log_of):
    ping = list(log_of(xtf_header(), *between_pings([107])))[13]
    assert (ping.x, ping.heading_deg) == (-68, 10)


@pytest.mark.parametrize("channel", [{"GroundRange": 24, "SlantRange": 0}, {"SlantRange": 26}])
def test_ground_range_is_read_back_into_slant_range(log_of, channel):
    header = bytearray(xtf_header())
    header[258] = header[386] = 2
    ground = np.where(np.arange(480) // 4 == 37, 900, 100).astype("u2")  # An echo 7.5 m out.
    pings = [
        xtf_ping(i, [ground[::-1], ground], None, channel, SensorPrimaryAltitude=10)
        for i in range(3)
    ]
    ping = next(iter(log_of(header, *pings)))
    ranges_m = (np.arange(480) + 0.5) * ping.slant_range_m / 480
    assert ping.slant_range_m == 26
    assert np.array_equal(ping.port, ping.starboard)
    assert np.array_equal(ping.port == 0, ranges_m < 10)
    assert ranges_m[ping.port == 900].mean() == pytest.approx(12.5, abs=0.03)


def test_json_in_utf_16_is_no_log(log_of):
    with pytest.raises(NotALog):
        log_of(f'{{"notes": "{"calm " * 400}"}}'.encode("utf-16-le"))
