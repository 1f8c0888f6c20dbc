from itertools import product

import numpy as np
import pytest

from sonar_atr.core.errors import SonarError
from sonar_atr.features.chips import unit_rows
from sonar_atr.sparse import spike_and_slab

RIDGE = 0.05


def objective(dictionary, signals, codes, costs):
    misfit = ((signals - codes @ dictionary) ** 2).sum(axis=1)
    return misfit + RIDGE * (codes**2).sum(axis=1) + (codes != 0) @ costs


def brute_force(dictionary, signals, costs, positive):
    best = np.full(len(signals), np.inf)
    for used in map(np.array, product([False, True], repeat=len(dictionary))):
        some, codes = dictionary[used], np.zeros((len(signals), len(dictionary)))
        gram = some @ some.T + RIDGE * np.eye(len(some))
        codes[:, used] = np.linalg.solve(gram, some @ signals.T).T
        allowed = (codes >= 0).all(axis=1) | (not positive)
        best = np.minimum(best, np.where(allowed, objective(dictionary, signals, codes, costs), 9))
    return best


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("pixels", "offset"), [(8, 0), (20, 0), (20, 1.5)])
def test_nearly_always_finds_the_optimum_of_brute_force(pixels, offset, positive):
    rng = np.random.default_rng(0)
    dictionary = unit_rows(rng.normal(offset, size=(10, pixels)))
    truth = rng.random((100, 10)) * (rng.random((100, 10)) < 0.3)
    signals = unit_rows(truth @ dictionary + rng.normal(0, 0.05, (100, pixels)))
    costs = np.repeat([0.01, 0.04], 5)
    codes = spike_and_slab(dictionary, signals, costs, RIDGE, positive=positive)
    excess = objective(dictionary, signals, codes, costs)
    excess -= brute_force(dictionary, signals, costs, positive)
    assert excess.min() > -1e-12
    assert np.mean(excess < 1e-12) >= 0.95
    assert excess.max() < 0.05


def test_of_two_equal_atoms_the_cheaper_class_is_used():
    dictionary = np.array([[1.0, 0], [1, 0], [0, 1]])
    codes = spike_and_slab(dictionary, [[1, 0.05], [0, 0]], [0.2, 0.1, 0.1], RIDGE)
    np.testing.assert_allclose(codes, [[0, 1 / (1 + RIDGE), 0], [0, 0, 0]])


@pytest.mark.parametrize("costs", [0, [1, 1], np.nan])
def test_bad_costs(costs):
    with pytest.raises(SonarError, match="costs"):
        spike_and_slab(np.eye(3), np.eye(3), costs)
