import numpy as np
import pytest
from skimage import feature

from sonar_atr.core.boxes import direction
from sonar_atr.features.gradients import cell_histograms

IMAGE = np.random.default_rng(0).random((43, 61)).astype(np.float32)


def oracle_cells(orientations):
    """scikit-image's cell histograms, scaled to sum to 1."""
    return feature.hog(IMAGE, orientations, (8, 8), (5, 7), "L1", feature_vector=False)[0, 0]


def test_histograms_agree_with_scikit_image():
    # It votes for one bin only, so take fine bins from it and share those out.
    angles = (np.arange(1800) + 0.5) / 10 + 90
    apart = abs((angles[:, None] - np.arange(9) * 20 + 90) % 180 - 90)
    expected = oracle_cells(1800) @ np.maximum(1 - apart / 20, 0)
    cells = cell_histograms(IMAGE)
    np.testing.assert_allclose(cells / cells.sum(), expected, atol=2e-3 * expected.max())


@pytest.mark.parametrize("spread", [False, True])
@pytest.mark.parametrize("angle", [0, 10, 45, 90, 135, 180, 200, 270, 359])
def test_a_ramp_votes_for_its_direction(angle, spread):
    y, x = np.mgrid[:40, :40]
    ramp = np.dstack([x, y]) @ direction(angle)
    apart = abs((angle - np.arange(8) * 45 + 180) % 360 - 180)
    middle = cell_histograms(ramp, 8, 8, True, spread=spread)[2, 2]
    np.testing.assert_allclose(middle, 2 * np.maximum(1 - apart / 45, 0), atol=1e-3)


@pytest.mark.parametrize("spread", [False, True])
def test_a_quarter_turn_permutes_cells_and_bins(spread):
    cells = cell_histograms(IMAGE[:40, :56], 4, 8, True, spread=spread)
    turned = cell_histograms(np.rot90(IMAGE[:40, :56], -1), 4, 8, True, spread=spread)
    np.testing.assert_allclose(turned, np.roll(np.rot90(cells, -1), 2, axis=-1), atol=1e-4)


def test_a_batch_equals_its_images():
    batch = np.stack([IMAGE, IMAGE[::-1]])
    together, alone = (cell_histograms(images, spread=True) for images in (batch, batch[1]))
    np.testing.assert_array_equal(together[1], alone)


def test_small_and_blank_images():
    assert not cell_histograms(np.ones((48, 208), np.uint8)).any()
    assert cell_histograms(np.ones((5, 30))).shape == (0, 3, 9)
