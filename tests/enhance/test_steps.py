import numpy as np
import pytest
from scipy import ndimage
from skimage import filters, measure

from sonar_atr.core.errors import UsageError
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.enhance import STEPS, enhance, stages
from sonar_atr.enhance.fan import fan_mask, fan_ranges
from sonar_atr.enhance.filters import (
    difference_of_means,
    entropy_bits,
    entropy_clahe,
    mean_filter,
    sobel_edges,
)
from sonar_atr.enhance.saliency import block_saliency, hull_mask, otsu_mask
from sonar_atr.report.stages import stages_png

SHAPE = (240, 420)
SPECKLE = np.random.default_rng(0).gamma(4, 0.05, SHAPE).astype(np.float32)
ALL = np.ones(SHAPE, bool)
FAN = Fan(210, 240, 120, 235)


@pytest.mark.parametrize("noise", [0, 0.15])
def test_the_water_column_of_a_fan_is_an_arc(noise):
    ranges, inside = fan_ranges(FAN, SHAPE), fan_mask(FAN, SHAPE, 3)
    image = SPECKLE * np.where(ranges < 80, noise, 1)
    valid = enhance(image, Geometry(fan=FAN), ["water-column"]).valid
    assert not valid[ranges < 78].any()
    assert valid[inside & (ranges > 82)].all()


@pytest.mark.parametrize("turns", range(4))
def test_gain_is_levelled_and_a_large_shadow_keeps_its_depth(turns):
    image = SPECKLE * np.linspace(1, 0.3, 420)
    image[:70, 200:300] *= 0.1
    turned = enhance(np.rot90(image, turns), Geometry(look_deg=90 - 90 * turns), ["gain"]).image
    levelled = np.rot90(turned, -turns)
    seabed = levelled[70:].reshape(-1, 21, 20).mean(axis=(0, 2))
    np.testing.assert_allclose(seabed, seabed.mean(), rtol=0.1)
    assert levelled[:70, 200:300].mean() == pytest.approx(0.1 * seabed.mean(), rel=0.15)


def test_padding_holds_no_data_but_a_black_shadow_does():
    y, x = np.indices(SHAPE)
    image = SPECKLE * (x + y > 150)
    image[100:140, 300:] = 0
    valid = enhance(image, steps=()).valid
    assert not valid[x + y <= 150].any()
    assert valid[x + y > 160].all()


def test_clahe_raises_entropy_up_to_its_stop():
    dull = SPECKLE**3
    bits = [
        entropy_bits(np.rint(image * 255).astype(np.uint8), ALL)
        for image in (
            dull / dull.max(),
            entropy_clahe(dull, ALL, max_bits=0),
            entropy_clahe(dull, ALL),
        )
    ]
    assert bits[0] < bits[1] < bits[2]
    assert entropy_bits(np.uint8(dull * 9), ALL) == pytest.approx(
        measure.shannon_entropy(np.uint8(dull * 9))
    )


def test_filters_agree_with_scipy():
    def mean(side):
        return ndimage.uniform_filter(SPECKLE, side, mode="mirror")

    edges = np.hypot(*(ndimage.sobel(SPECKLE, axis, mode="mirror") for axis in (0, 1))) / 8
    np.testing.assert_allclose(mean_filter(SPECKLE), mean(11), atol=1e-6)
    np.testing.assert_allclose(sobel_edges(SPECKLE), edges, atol=1e-6)
    above = np.maximum(mean(3) - mean(51), 0)
    np.testing.assert_allclose(difference_of_means(SPECKLE), above, atol=1e-6)


def test_a_fans_own_edge_is_no_edge():
    image = fan_mask(FAN, SHAPE).astype(float)
    assert enhance(image, Geometry(fan=FAN), ["mean", "sobel"]).image.max() < 1e-5


def test_saliency_is_the_papers_sum_over_pairs():
    means = measure.block_reduce(SPECKLE, 12, np.mean)
    expected = abs(means[..., None] - means.ravel()).mean(axis=-1)
    np.testing.assert_allclose(block_saliency(SPECKLE, ALL, 12)[::12, ::12], expected, atol=1e-6)


def test_otsu_agrees_with_scikit_image():
    assert np.mean(otsu_mask(SPECKLE, ALL) == (filters.threshold_otsu(SPECKLE) < SPECKLE)) > 0.98


def test_each_part_gets_its_own_hull():
    mask = np.zeros((40, 60), bool)
    mask[5:25, 5] = mask[24, 5:25] = mask[30:35, 50:55] = True
    assert hull_mask(mask).sum() == 20 * 21 / 2 + 25


def test_the_mask_keeps_an_object_and_drops_most_seabed():
    image = SPECKLE.copy()
    image[100:115, 150:250] *= 4
    hull = stages(image)["hull"]
    assert hull[100:115, 150:250].all()
    assert hull.mean() < 0.25


@pytest.mark.parametrize("geometry", [Geometry(), Geometry(look_deg=90), Geometry(fan=FAN)])
@pytest.mark.parametrize("image", [np.zeros((50, 70)), np.ones((1, 1)), -SPECKLE, SPECKLE[:2]])
def test_degenerate_pictures_stay_finite(image, geometry):
    assert all(np.isfinite(one).all() for one in enhance(image, geometry, STEPS).stages.values())
    assert stages_png(Frame(image, geometry)).startswith(b"\x89PNG")


def test_an_unknown_step_is_named():
    with pytest.raises(UsageError, match="'blur'"):
        enhance(SPECKLE, steps=["blur"])
