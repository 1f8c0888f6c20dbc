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


@pytest.mark.parametrize("positive", [False, True])
def test_no_single_move_improves_a_code_of_dozens_of_atoms(positive):
    rng, costs = np.random.default_rng(0), np.full(200, 1e-4)
    dictionary, signal = unit_rows(rng.normal(size=(200, 60))), unit_rows(rng.normal(size=60))
    code = spike_and_slab(dictionary, signal, costs, RIDGE, positive=positive)
    used = set(np.flatnonzero(code))
    assert code.shape == (200,)
    assert len(used) > 30
    moves = [*rng.integers(200, size=(500, 2)), *np.arange(200)[:, None]]
    others = np.zeros((len(moves), 200))
    for other, move in zip(others, moves, strict=True):
        chosen = list(used ^ set(move)) if len(move) == 1 else list(used - {move[0]} | {move[1]})
        some = dictionary[chosen]
        other[chosen] = np.linalg.solve(some @ some.T + RIDGE * np.eye(len(some)), some @ signal)
    others = others[(others >= 0).all(axis=1) | (not positive)]
    best = objective(dictionary, signal, code[None], costs)
    assert objective(dictionary, signal, others, costs).min() > best - 1e-12


def test_duplicate_atoms_of_raw_16_bit_pixels():
    atoms = np.random.default_rng(0).integers(2**16, size=(5, 2**16))
    code = spike_and_slab(np.vstack([atoms, atoms]), atoms[1] + 2 * atoms[3], 1e9)
    np.testing.assert_allclose(code[:5] + code[5:], [0, 1, 0, 2, 0], atol=1e-6)


@pytest.mark.parametrize("costs", [0, [1, 1], np.nan, np.inf])
def test_bad_costs(costs):
    with pytest.raises(SonarError, match="costs"):
        spike_and_slab(np.eye(3), np.eye(3), costs)
