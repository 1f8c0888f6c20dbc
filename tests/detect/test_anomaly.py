"""The model-free finder, on pictures whose objects are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from sonar_atr import simulate
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.detect.anomaly import find_anomalies

STARBOARD = Geometry(0.1, 90)


def speckle(shape=(400, 400)):
    return np.sqrt(np.random.default_rng(0).gamma(3, 1 / 3, shape)).astype(np.float32)


def with_block(image, x, y, depth, breadth, shadow):
    image[y : y + breadth, x : x + depth] *= 2.5
    image[y : y + breadth, x + depth : x + depth + shadow] *= 0.15
    return image


@pytest.mark.parametrize(("depth", "breadth"), [(5, 5), (8, 25), (50, 160)])
def test_the_box_is_on_the_object_and_not_its_shadow(depth, breadth):
    image = with_block(speckle(), 100, 120, depth, breadth, shadow=2 * depth + 10)
    (found,) = find_anomalies(Frame(image, STARBOARD))
    assert found.bbox == pytest.approx((100, 120, depth, breadth), abs=2 + 0.03 * breadth)
    assert (found.label, 0.5 < found.score < 1) == ("unknown", True)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("is_told", [True, False])
def test_any_look_direction(turns, is_told):
    image = np.rot90(with_block(speckle(), 196, 190, 8, 20, 30), turns)
    geometry = Geometry(0.1, (90 - 90 * turns) % 360 if is_told else None)
    (found,) = find_anomalies(Frame(image, geometry))
    assert (found.box.x, found.box.y, found.box.length) == pytest.approx((200, 200, 20), abs=3)


@pytest.mark.parametrize(("gain", "power"), [(1e-6, 1), (1e6, 1), (1, 0.5), (1, 2)])
def test_gain_and_display_curve_do_not_matter(gain, power):
    image = gain * with_block(speckle(), 196, 190, 8, 20, 30) ** power
    (found,) = find_anomalies(Frame(image, STARBOARD))
    assert (found.box.x, found.box.y) == pytest.approx((200, 200), abs=2)


def test_a_wreck_outranks_a_crisp_boulder_and_a_flat_one_is_found():
    image = with_block(with_block(speckle((900, 500)), 50, 50, 8, 8, 60), 200, 200, 50, 200, 40)
    debris = np.random.default_rng(1).random((40, 20)).repeat(4, 0).repeat(4, 1)
    image[600:760, 200:280] *= np.where(debris > 0.8, 3, 0.7)
    found = find_anomalies(Frame(image, STARBOARD))
    assert [round(one.box.y, -2) for one in found] in ([300, 700, 100], [300, 100, 700])


def test_a_change_of_seabed_or_a_blank_area_is_no_object():
    image = speckle((600, 600))
    image[np.add.outer(np.arange(600), np.arange(600)) > 700] *= 0.5
    image[250:290], image[:, 560:] = 0, 0
    assert find_anomalies(Frame(image, STARBOARD)) == []
    image = with_block(with_block(image, 510, 225, 6, 10, 20), 330, 420, 6, 10, 20)
    found = find_anomalies(Frame(image, STARBOARD))
    assert sorted(one.box.x for one in found) == pytest.approx([333, 513], abs=4)


@pytest.mark.parametrize("seabed", ["sand", "ripples"])
def test_simulated_frames(seabed):
    missed = false = 0
    for labelled in simulate.frames(12, seabed=seabed, targets=2, seed=200):
        centres = [(one.box.x, one.box.y) for one in find_anomalies(labelled.load())]
        truth = [(target.box.x, target.box.y) for target in labelled.targets]
        near = np.linalg.norm(np.reshape(centres, (-1, 1, 2)) - truth, axis=2) < 1 / 0.06
        missed, false = (
            missed + (~near.any(axis=0)).sum(),
            false + len(centres) - near.any(axis=0).sum(),
        )
    assert missed <= 1
    assert false <= 1


def test_a_lower_threshold_keeps_weaker_finds():
    frame = Frame(speckle((900, 900)), STARBOARD)
    assert find_anomalies(frame) == []
    assert 0 < max(one.score for one in find_anomalies(frame, 0)) < 0.5


@given(
    arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.sampled_from([0, 2**-7, 0.5, 1, -1, 2.0**100, np.nan]),
    ),
    st.sampled_from([1, 3, 9]),
    st.sampled_from(
        [Geometry(), STARBOARD, Geometry(look_deg=33), Geometry(fan=Fan(20, 60, 120, 60))]
    ),
)
def test_any_picture_gives_sound_finds(cells, size, geometry):
    for found in find_anomalies(Frame(cells.repeat(size, 0).repeat(size, 1), geometry), 0):
        assert 0 < found.score < 1
        assert np.isfinite(found.corners).all()
