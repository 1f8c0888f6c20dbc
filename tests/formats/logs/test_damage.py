"""Every reader against cut, spliced and scrambled files."""

import json
import struct
import tracemalloc
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_files import (
    ARIS_HEADER,
    OCULUS_HEADER,
    aris_frame,
    jsf_ping,
    oculus_item,
    oculus_ping,
    write_bag,
    write_geotiff,
    write_oculus_database,
    xtf_header,
    xtf_other,
    xtf_ping,
)

from sonar_atr.core.errors import FileError
from sonar_atr.formats.logs import Mosaic, SideScanLog, open_log
from sonar_atr.formats.logs.base import MAX_PROBLEMS

# A format's file header, its records, and where in a record its length is.
CHAINS = {
    "XTF": (xtf_header(), [xtf_ping(i) for i in range(80)], 10),
    "JSF": (b"", [jsf_ping(i) for i in range(8)], 12),
    "ARIS": (ARIS_HEADER, [aris_frame(i) for i in range(8)], 468),
    "Oculus raw": (b"", [oculus_ping(i, version=i % 2) for i in range(8)], 10),
    "Oculus": (OCULUS_HEADER, [oculus_item(i, oculus_ping(i)) for i in range(8)], 32),
}


def numbers(log):
    """Which of the written pings came back, by their first and last samples."""
    if isinstance(log, SideScanLog):
        starboard = (row for block in log.blocks() for row in block.swaths[-1].samples.tolist())
        return [row[0] - 1000 if row[-1] - row[0] == 63 else None for row in starboard]
    return [int(frame.polar.samples[-1, -1]) for frame in log]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    def opened(*parts):
        path.unlink(missing_ok=True)
        path.write_bytes(b"".join(parts))
        return open_log(path)

    path = tmp_path_factory.mktemp("damage") / "log"
    return opened


@pytest.mark.parametrize("name", CHAINS)
@given(draw=st.data())
def test_a_cut_log_gives_all_its_whole_pings(scratch, name, draw):
    header, records, _ = CHAINS[name]
    whole = draw.draw(st.integers(1, len(records) - 1))
    kept = draw.draw(st.integers(0, len(records[whole]) - 1))
    log = scratch(header, *records[:whole], records[whole][:kept])
    assert numbers(log) == list(range(whole))
    assert bool(log.problems) == (kept > 0)


@pytest.mark.parametrize("name", CHAINS)
@given(draw=st.data())
def test_noise_between_pings_costs_none(scratch, name, draw):
    header, records, _ = CHAINS[name]
    at = draw.draw(st.integers(1, len(records)))
    noise = np.random.default_rng(at).bytes(draw.draw(st.sampled_from([1, 13, 999, 300_000])))
    log = scratch(header, *records[:at], noise, *records[at:])
    assert numbers(log) == list(range(len(records)))
    assert len(log.problems) == 1
    assert f"{len(noise):,}" in log.problems[0]


@pytest.mark.parametrize("name", ["XTF", "ARIS", "Oculus raw", "Oculus"])
@given(draw=st.data())
def test_a_ping_that_lost_bytes_is_dropped_alone(scratch, name, draw):
    header, records, _ = CHAINS[name]
    at = draw.draw(st.integers(1, len(records) - 2))
    kept = draw.draw(st.integers(1, len(records[at]) - 1))
    log = scratch(header, *records[:at], records[at][:kept], *records[at + 1 :])
    assert numbers(log) == [i for i in range(len(records)) if i != at]
    assert log.problems


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("length", [0, 1, 13, 2 * 640, 60_000, 1 << 24, 2**31 - 1, 2**32 - 1])
def test_a_wrong_length_costs_at_most_its_own_ping(scratch, name, length):
    header, records, at = CHAINS[name]
    wrong = records[3][:at] + struct.pack("<I", length) + records[3][at + 4 :]
    log = scratch(header, *records[:3], wrong, *records[4:])
    assert [n for n in numbers(log) if n != 3] == [i for i in range(len(records)) if i != 3]
    assert log.problems


def test_zero_length_packets_and_the_limit_on_problems(scratch):
    header, records, _ = CHAINS["XTF"]
    pairs = [a + b + xtf_other(3, 0) for a, b in zip(records[::2], records[1::2], strict=True)]
    log = scratch(header, *pairs)
    assert numbers(log) == numbers(log) == list(range(80))
    assert len(log.problems) == MAX_PROBLEMS + 1
    assert "more problems" in log.problems[-1]


@pytest.mark.parametrize("name", CHAINS)
def test_single_pings_between_damage_are_found(scratch, name):
    header, records, _ = CHAINS[name]
    log = scratch(header, *[record + bytes(20) for record in records[:8]])
    assert numbers(log) == list(range(8))


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    pixels = np.random.default_rng(0).integers(255, size=(40, 40), dtype="u1")
    messages = [("/sonar", pixels[:8, :6])] * 3
    paths = {
        "Oculus SQLite": write_oculus_database(folder / "a", [oculus_ping(0, version=2)] * 4),
        "ROS 1": write_bag(folder / "b", "ros1", messages),
        "ROS 1 LZ4": write_bag(folder / "c", "ros1", messages, "LZ4"),
        "MCAP": write_bag(folder / "d", "mcap", messages) / "d.mcap",
        "MCAP images": write_bag(folder / "e", "mcap", [("/x", pixels[:4, :4])] * 3) / "e.mcap",
        "ROS 2": write_bag(folder / "f", "sqlite3", messages) / "f.db3",
        "GeoTIFF": write_geotiff(folder / "g", pixels[:9], no_data="0", rowsperstrip=4),
        "GeoTIFF LZW": write_geotiff(folder / "h", pixels // 99, tile=(16, 16), compression="lzw"),
        "GeoTIFF JPEG": write_geotiff(folder / "i", pixels // 99, compression="jpeg"),
    }
    files = {name: header + b"".join(records[:4]) for name, (header, records, _) in CHAINS.items()}
    files["XTF long"] = CHAINS["XTF"][0] + b"".join(CHAINS["XTF"][1][:40])
    files["XTF float"] = xtf_header(size=4, code=5) + xtf_ping(0, [pixels[0].astype("f4")] * 2) * 3
    return files | {name: path.read_bytes() for name, path in paths.items()}


EXTREMES = [
    bytes(8),
    b"\xff" * 8,
    b"\xff\xff\xff\x7f",
    b"\x01\0\xa0\x7f",
    b"\0\0\x80\x7f",
    b"\xef\x7f",
]
EDITS = st.lists(
    st.tuples(st.integers(0, 2**32), st.binary(min_size=1, max_size=4) | st.sampled_from(EXTREMES)),
    min_size=1,
    max_size=12,
)


@pytest.mark.parametrize(
    "name",
    [
        *CHAINS,
        *["XTF long", "XTF float", "Oculus SQLite", "ROS 1", "ROS 1 LZ4", "ROS 2", "MCAP"],
        *["MCAP images", "GeoTIFF", "GeoTIFF LZW", "GeoTIFF JPEG"],
    ],
)
@given(edits=EDITS, cut=st.sampled_from([0, 0, 0, 1, 100]))
def test_scrambled_logs_read_or_fail_clearly(scratch, seeds, name, edits, cut):
    data = bytearray(seeds[name])
    # Padding is a poor place for damage, so it goes near bytes that say something.
    telling = np.flatnonzero(np.diff(np.frombuffer(seeds[name], "u1")))
    for seed, replacement in edits:
        rng = np.random.default_rng(seed)
        at = max(int(rng.choice(telling) + rng.integers(-3, 4)), 0)
        data[at : at + len(replacement)] = replacement
    tracemalloc.start()
    try:
        log = scratch(data[: len(data) - cut])
        json.dumps(log.info(), allow_nan=False)
        if isinstance(log, SideScanLog):
            pictures = [swath.samples for block in log.blocks() for swath in block.swaths]
        elif isinstance(log, Mosaic):
            pictures = [log.window(0, 0, 64, 64)]
        else:
            pictures = [frame.image for frame in islice(log, 4)]
        assert all(picture.ndim == 2 and np.isfinite(picture).all() for picture in pictures)
    except FileError as error:
        assert "\n" not in str(error)  # noqa: PT017
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 300 << 20
