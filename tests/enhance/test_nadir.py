import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from waterfall_pictures import waterfall

import sonar_atr
from sonar_atr import simulate
from sonar_atr.enhance.nadir import even_gain, find_nadir
from sonar_atr.formats.labels import read_labels
from sonar_atr.track.scroll import Scroll


@settings(max_examples=25, derandomize=True, deadline=None)
@given(water=st.integers(6, 50), cropped=st.integers(0, 60), zoom=st.floats(0.4, 3))
def test_the_track_and_water_column_are_found_at_any_size_and_crop(water, cropped, zoom):
    image = waterfall(1, water=water).load().image[:, cropped:]
    image = cv2.resize(image, None, fx=zoom, fy=zoom)
    for is_upright in (True, False):
        nadir = find_nadir(image if is_upright else image.T)
        assert nadir.is_upright == is_upright
        assert nadir.at_px / zoom == pytest.approx(224 + water - cropped, abs=2.5)
        assert nadir.water_px / zoom == pytest.approx(water, abs=3)


def test_a_picture_in_ground_range_shows_its_track_by_a_line():
    nadir = find_nadir(waterfall(1, water=1).load().image)
    assert (nadir.at_px, nadir.water_px) == (225, 0)


def test_blank_pings_and_a_caption_do_not_hide_the_track():
    image = waterfall(2).load().image.copy()
    image[150:], image[:12] = 0, 255
    assert find_nadir(image).at_px == pytest.approx(256, abs=1)


@pytest.mark.parametrize("sonar", ["side-scan", "forward-looking"])
def test_one_side_and_a_fan_have_no_track(sonar):
    frames = simulate.frames(12, sonar=sonar, shapes=("hull", "pipe"), seabed=("rock", "ripples"))
    assert not any(find_nadir(frame.load().image) for frame in frames)


@pytest.mark.parametrize("value", [0, 7, np.nan, -3])
@pytest.mark.parametrize("shape", [(1, 1), (48, 48), (300, 50)])
def test_a_blank_picture_has_no_track(shape, value):
    assert find_nadir(np.full(shape, value)) is None


def test_gain_is_evened_but_an_object_stays_bright():
    side = np.random.default_rng(0).gamma(8, 1 / 8, (400, 300)) * np.linspace(1.6, 0.5, 300)
    side[100:130, 200:220] *= 3
    evened = even_gain(side.astype(np.float32))
    profile = evened[200:].mean(axis=0).reshape(-1, 10).mean(axis=1)
    assert profile.max() / profile.min() < 1.08
    assert evened[100:130, 200:220].mean() / profile.mean() == pytest.approx(3, rel=0.1)


def test_real_waterfalls_are_told_from_other_pictures(data):
    mines = [frame.load().image for frame in read_labels(data / "mines" / "test.json")[::4]]
    tracks = [n.at_px / image.shape[1] for image in mines if (n := find_nadir(image))]
    assert len(tracks) >= 0.9 * len(mines)
    assert tracks == pytest.approx([0.5] * len(tracks), abs=0.012)
    tank = read_labels(data / "tank" / "few.json")
    assert not any(find_nadir(frame.load().image) for frame in tank)


def test_a_real_clip_beside_a_bank_shows_its_track_and_scrolls_steadily(data):
    frames, scroll = list(sonar_atr.open(data / "logs" / "waterfall-clip.mp4")), Scroll()
    assert [find_nadir(frame.image).at_px for frame in frames] == pytest.approx([454] * 30, abs=3)
    moved_px = round([scroll.follow(frame) for frame in frames][-1][1])
    first, last = frames[0].image[:-moved_px], frames[-1].image[moved_px:]
    assert moved_px > 100
    assert np.corrcoef(first.ravel(), last.ravel())[0, 1] > 0.95
