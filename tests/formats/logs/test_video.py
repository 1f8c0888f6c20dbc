"""Videos whose every picture shows its own number."""

import os
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sonar_atr
from sonar_atr.core.errors import FileError
from sonar_atr.formats.logs import NotALog, open_log, video_stream
from sonar_atr.survey.sources import open_source

COUNT = 100
STEADY = list(range(COUNT))
UNSTEADY = [number + 2 * max(number - 40, 0) for number in STEADY]
H264 = "libx264", {"x264-params": "keyint=12:bframes=2:b-adapt=0:scenecut=0"}
OPEN_H264 = "libx264", {"x264-params": H264[1]["x264-params"] + ":open-gop=1"}
KINDS = {
    "a.mp4": (H264, UNSTEADY),
    "a.mkv": (H264, UNSTEADY),
    "a.ts": (H264, UNSTEADY),
    "a.m2ts": (H264, UNSTEADY),
    "open.mov": (OPEN_H264, UNSTEADY),
    "dropped.avi": (("mpeg4", {}), UNSTEADY),
    "reordered.avi": (H264, STEADY),
    "a.mpg": (("mpeg2video", {"bf": "2"}), STEADY),
    "a.wmv": (("wmv2", {}), UNSTEADY),
    "a.flv": (("flv", {}), UNSTEADY),
    "lossless.mkv": (("ffv1", {}), STEADY),
}


def numbered(number):
    """Eight stripes that spell a number in binary."""
    return np.tile(np.repeat(40 + 160 * np.unpackbits(np.uint8(number)), 8), (48, 1))


def number_on(frame):
    stripes = cv2.resize(frame.image, (8, 1), interpolation=cv2.INTER_AREA)
    return int(np.packbits(stripes > 120)[0])


def write_video(path, codec=H264, ticks=STEADY, pictures=None, aspect=None):
    """`ticks` are the frames' times, in 25ths of a second."""
    pictures = pictures or [numbered(number) for number in range(len(ticks))]
    with av.open(str(path), "w") as video:
        stream = video.add_stream(codec[0], 25, dict(codec[1]))
        stream.codec_context.thread_count = 1
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for tick, pixels in zip(ticks, pictures, strict=False):
            picture = av.VideoFrame.from_ndarray(pixels, "gray")
            picture.pts, picture.time_base = tick, Fraction(1, 25)
            video.mux(stream.encode(picture))
        video.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    return {name: write_video(folder / name, *kind).read_bytes() for name, kind in KINDS.items()}


def assert_seeking_agrees(log, numbers=(80, 0, 23, 24, 25, 47, 48, 49, -1)):
    frames = list(log)
    for iterated in (frames[number % len(frames)] for number in numbers):
        sought = open_log(log.path).frame(iterated.index)
        assert (sought.index, sought.time_s) == (iterated.index, iterated.time_s)
        assert number_on(sought) == number_on(iterated)
    assert log.info()["frames"] == frames[-1].index + 1
    return frames


@pytest.mark.parametrize("name", KINDS)
def test_frames_have_their_true_numbers_and_times(log_of, videos, name):
    log = log_of(videos[name], name="clip%03d")
    frames = assert_seeking_agrees(log)
    assert [frame.index for frame in frames] == list(map(number_on, frames)) == STEADY
    assert [25 * frame.time_s for frame in frames] == pytest.approx(KINDS[name][1])
    assert not log.problems
    with pytest.raises(FileError, match="no frame 100"):
        log.frame(COUNT)


def test_a_far_frame_is_reached_without_decoding_the_way_there(log_of, videos, monkeypatch):
    log = log_of(videos["a.mkv"])
    log.frame(1)
    decoded, place_of = [], video_stream.place_of
    monkeypatch.setattr(video_stream, "place_of", lambda *p: decoded.append(p) or place_of(*p))
    assert number_on(log.frame(80)) == 80
    assert 0 < len(decoded) < 20


def test_stamps_in_the_order_of_storage_do_not_stretch_time(log_of, videos, tmp_path):
    """An AVI file that was copied into Matroska keeps its packets' times."""
    avi = log_of(videos["reordered.avi"]).path
    with av.open(str(avi)) as old, av.open(str(tmp_path / "a.mkv"), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in filter(lambda packet: packet.size, old.demux()):
            packet.pts, packet.stream = packet.dts, stream
            new.mux(packet)
    frames = assert_seeking_agrees(open_log(tmp_path / "a.mkv"))
    assert list(map(number_on, frames)) == STEADY
    assert [25 * frame.time_s for frame in frames] == pytest.approx(STEADY, abs=2.01)


def test_time_goes_on_where_two_recordings_were_joined(log_of, videos):
    frames = assert_seeking_agrees(log_of(videos["a.ts"] * 2), (80, 100, 150, -1))
    assert list(map(number_on, frames)) == STEADY * 2
    assert (np.diff([frame.time_s for frame in frames]) > 0).all()


def test_a_recording_may_begin_within_a_packet(log_of, videos):
    frames = assert_seeking_agrees(log_of(videos["a.ts"][1000:]))
    assert list(map(number_on, frames)) == STEADY[12:]
    assert (frames[0].index, frames[0].time_s) == (0, 0)


@pytest.mark.parametrize("name", ["dropped.avi", "a.mkv"])
def test_a_cut_video_gives_its_first_frames(log_of, videos, name):
    log = log_of(videos[name][: len(videos[name]) * 3 // 4])
    assert 10 < len(assert_seeking_agrees(log, (5, -2))) < COUNT
    assert any("cut short" in problem for problem in log.problems)


@pytest.mark.parametrize("at", [0, 40], ids=["lost", "spoilt"])
def test_a_damaged_key_frame_is_numbered_as_by_opencv_and_moves_no_time(log_of, videos, at):
    """Stored reviews hold OpenCV's numbers, which count the pictures that can be decoded."""
    with av.open(str(log_of(videos["a.mp4"]).path)) as video:
        at += [packet.pos for packet in video.demux() if packet.is_keyframe][4]
    log = log_of(videos["a.mp4"][:at], b"\xff" * 4, videos["a.mp4"][at + 4 :])
    frames = assert_seeking_agrees(log, (47, 48, 52, 60, 80))
    capture = cv2.VideoCapture(str(log.path))
    assert [f.index for f in frames] == list(range(sum(capture.read()[0] for _ in range(200))))
    sound = frames[:46] + frames[-40:]
    assert list(map(number_on, sound)) == STEADY[:46] + STEADY[-40:]
    assert [25 * f.time_s for f in sound] == pytest.approx(UNSTEADY[:46] + UNSTEADY[-40:])
    assert "damaged" in log.problems[0]


@given(st.sampled_from(list(KINDS)), st.integers(0, 2**32))
def test_a_scrambled_video_reads_or_fails_clearly(log_of, videos, name, seed):
    data, rng = np.frombuffer(videos[name], "u1").copy(), np.random.default_rng(seed)
    data[(len(data) * rng.random(6) ** 3).astype(int)] = rng.integers(256, size=6)
    try:
        log = log_of(data)
        assert log.frame(log.info()["frames"] - 1).image.ndim == 2
    except FileError as error:
        assert "has no frame" not in str(error)  # noqa: PT017


def turned(path, matrix):
    """Set the display matrix of an MP4's track, as a phone does."""
    data = bytearray(path.read_bytes())
    at = data.index(b"tkhd") + 44
    a, b, c, d = (value << 16 for value in matrix)
    data[at : at + 20] = np.array([a, b, 0, c, d], ">i4").tobytes()
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("matrix", [(0, 1, -1, 0), (-1, 0, 0, -1), (0, -1, 1, 0)])
def test_pictures_are_turned_as_opencv_turns_them(tmp_path, matrix):
    path = turned(write_video(tmp_path / "a.mp4", pictures=[numbered(0b11010000)]), matrix)
    theirs = cv2.VideoCapture(str(path)).read()[1][..., 1]
    assert np.abs(open_log(path).frame(0).image - theirs.astype(int)).max() <= 2
    assert not np.array_equal(theirs > 120, numbered(0b11010000) > 120)


@pytest.mark.parametrize(("aspect", "shape"), [(2, (48, 128)), (Fraction(3, 4), (64, 64))])
def test_frames_have_square_pixels_and_sightings_the_files_own(tmp_path, aspect, shape):
    pixels = np.full((48, 64), 30, "u1")
    pixels[10:22, 40:48] = 220
    path = write_video(tmp_path / "a.mp4", pictures=[pixels] * 2, aspect=Fraction(aspect))
    info, source = sonar_atr.info(path), open_source(path)
    assert (info["width_px"], info["height_px"]) == (64, 48)
    assert source.sheet(1).frame.image.shape == shape
    seen = source.sighting([(40, 10), (48, 10), (48, 22), (40, 22)], 1)
    assert (seen.x_px, seen.y_px) == pytest.approx((44, 16))
    (labelled,) = source.labelled([seen])
    rows, columns = np.nonzero(labelled.load().image > 125)
    bright = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
    assert labelled.targets[0].bbox == pytest.approx(bright, abs=1)


def test_a_track_in_a_stretched_video_keeps_the_files_pixels(tmp_path):
    rng, scene = np.random.default_rng(0), np.full((200, 160), 70.0)
    scene[80:96, 100:110], scene[50:80, 100:110] = 230, 6
    pictures = [
        (scene * rng.gamma(12, 1 / 12, scene.shape)).clip(0, 255).astype("u1") for _ in "abcde"
    ]
    path = write_video(tmp_path / "a.mp4", pictures=pictures, aspect=Fraction(2))
    contact = sonar_atr.scan([path], out=tmp_path / "out")[0]
    assert contact.x_px == pytest.approx(105, abs=3)
    assert [x for _, x, _ in contact.trail_px] == pytest.approx(
        [105] * len(contact.trail_px), abs=3
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid these names")
@pytest.mark.parametrize("name", ["concat:a|b", "pipe:9", os.fsdecode(b"\xe9.mp4")])
def test_a_name_is_only_a_name(tmp_path, videos, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(videos["a.mp4"])
    assert number_on(open_log(name).frame(3)) == 3


def test_a_playlist_is_not_followed(log_of, videos):
    log_of(videos["a.ts"], name="a.ts")
    with pytest.raises(NotALog):
        log_of(b"ffconcat version 1.0\nfile a.ts\n")


@pytest.mark.parametrize(
    ("name", "count"), [("didson-lamprey2.avi", 58), ("waterfall-clip.mp4", 30)]
)
def test_real_videos_hold_what_opencv_reads(data, name, count):
    log, capture = open_log(data / "logs" / name), cv2.VideoCapture(str(data / "logs" / name))
    frames = list(log)
    for frame in frames:
        theirs = cv2.cvtColor(capture.read()[1], cv2.COLOR_BGR2GRAY)
        assert cv2.absdiff(frame.image, theirs).mean() < 1
    assert np.array_equal(log.frame(25).image, frames[25].image)
    assert (len(frames), log.info()["frames"], log.problems) == (count, count, [])


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    path = tmp_path / "a.avi"
    with (
        av.open(str(write_video(tmp_path / "plain.avi"))) as plain,
        av.open(str(path), "w") as copy,
    ):
        copy.metadata["title"] = "ZZZZZZ"
        stream = copy.add_stream_from_template(plain.streams.video[0])
        for packet in filter(lambda packet: packet.size, plain.demux()):
            packet.stream = stream
            copy.mux(packet)
    data = path.read_bytes()
    assert b"ZZZZZZ" in data
    path.write_bytes(data.replace(b"ZZZZZZ", "Båt Øy".encode("latin-1")))
    assert len(list(sonar_atr.open(path))) == len(STEADY)
