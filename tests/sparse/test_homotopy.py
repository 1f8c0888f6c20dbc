import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonar_atr.core.errors import SonarError
from sonar_atr.features.chips import unit_rows
from sonar_atr.sparse import homotopy, lasso


def problem(atoms, pixels, signals=8, offset=0.0, seed=0):
    rows = unit_rows(np.random.default_rng(seed).normal(offset, size=(atoms + signals, pixels)))
    return rows[:atoms], rows[atoms:]


def assert_optimal(dictionary, signals, codes, penalty, positive=False, tolerance=1e-9):
    left = (signals - codes @ dictionary) @ dictionary.T
    assert np.all((left if positive else np.abs(left)) <= penalty + tolerance)
    assert np.all(np.abs(left - penalty * np.sign(codes))[codes != 0] <= tolerance)
    assert not positive or codes.min() >= 0


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize(("atoms", "pixels", "offset"), [(40, 200, 0), (300, 30, 0), (200, 99, 4)])
@pytest.mark.parametrize("penalty", [0.001, 0.05])
def test_agrees_with_spams(atoms, pixels, offset, penalty, positive):
    spams = pytest.importorskip("spams")
    dictionary, signals = problem(atoms, pixels, offset=offset)
    codes = homotopy(dictionary, signals, penalty, positive=positive)
    assert_optimal(dictionary, signals, codes, penalty, positive)
    theirs = spams.lasso(signals.T, D=dictionary.T, lambda1=penalty, pos=positive, numThreads=1)
    if (codes != 0).sum(axis=1).max() < pixels:  # SPAMS stops early once it has that many atoms.
        np.testing.assert_allclose(codes, theirs.toarray().T, atol=1e-6)


def test_orthogonal_atoms_give_soft_thresholding_even_when_all_tie():
    signals = np.array([[1.0, -1, 1, 1], [3, 0.1, -2, 0], [0, 0, 0, 0]])
    wanted = np.sign(signals) * np.maximum(np.abs(signals) - 0.5, 0)
    np.testing.assert_allclose(homotopy(np.eye(4), signals, 0.5), wanted, atol=1e-12)


@given(
    seed=st.integers(0, 2**32),
    atoms=st.integers(1, 60),
    pixels=st.integers(1, 12),
    low=st.sampled_from([-2, -1, 0]),
    penalty=st.sampled_from([0, 1e-3, 0.5, 1, 2]),
    positive=st.booleans(),
)
def test_small_integers_full_of_ties_duplicates_and_zeros(
    seed, atoms, pixels, low, penalty, positive
):
    rng = np.random.default_rng(seed)
    dictionary, signals = rng.integers(low, 2, (atoms, pixels)), rng.integers(-2, 3, (30, pixels))
    codes = homotopy(dictionary, signals, penalty, positive=positive)
    assert_optimal(dictionary, signals, codes, penalty, positive, tolerance=1e-6)


@pytest.mark.parametrize("apart", [0, 1e-14, 1e-11, 1e-9, 1e-7, 1e-5])
def test_duplicate_and_nearly_duplicate_atoms(apart):
    dictionary, signals = problem(30, 20, signals=40)
    copies = np.vstack([dictionary, -dictionary, dictionary])
    copies += apart * np.random.default_rng(1).normal(size=copies.shape)
    signals = np.vstack([signals, dictionary])
    assert_optimal(copies, signals, homotopy(copies, signals, 0.01), 0.01, tolerance=2e-7)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_scale_does_not_matter(scale):
    dictionary, signals = problem(50, 20)
    scaled = homotopy(dictionary * scale, signals * scale, 0.01 * scale**2)
    np.testing.assert_allclose(scaled, homotopy(dictionary, signals), atol=1e-9)


def test_residual_stop_gives_the_least_l1_code_that_is_close_enough():
    spams = pytest.importorskip("spams")
    dictionary, signals = problem(120, 40)
    codes = homotopy(dictionary, signals, residual=0.2)
    np.testing.assert_allclose(np.linalg.norm(signals - codes @ dictionary, axis=1), 0.2)
    theirs = spams.lasso(signals.T, D=dictionary.T, lambda1=0.2**2, mode=1, numThreads=1)
    np.testing.assert_allclose(codes, theirs.toarray().T, atol=1e-6)
    assert not homotopy(dictionary, signals, residual=1.5).any()
    early = homotopy(dictionary, signals, 0.2, residual=0.2)
    np.testing.assert_allclose(early, homotopy(dictionary, signals, 0.2))


def test_an_unreachable_residual_gives_least_squares():
    dictionary, signals = problem(10, 50)
    wanted = np.linalg.lstsq(dictionary.T, signals.T)[0].T
    np.testing.assert_allclose(homotopy(dictionary, signals, residual=0.01), wanted, atol=1e-9)


@pytest.mark.parametrize("stop", [{"penalty": 0.02}, {"residual": 0.3}, {"residual": 0}])
def test_working_sets_give_the_same_codes_as_the_whole_gram(stop, monkeypatch):
    dictionary, signals = problem(700, 40)
    signals[0] = 0
    whole = homotopy(dictionary, signals, **stop)
    monkeypatch.setattr(lasso, "_MAX_GRAM_ATOMS", 10)
    np.testing.assert_allclose(homotopy(dictionary, signals, **stop), whole, atol=1e-6)


def test_a_dictionary_whose_gram_matrix_would_take_80_gb():
    dictionary, signals = problem(100_000, 32, signals=3)
    assert_optimal(dictionary, signals, homotopy(dictionary, signals), 0.01)


def test_missing_optimality_is_reported(monkeypatch):
    monkeypatch.setattr(lasso, "TOLERANCE", 1e-30)
    with pytest.warns(RuntimeWarning, match="did not converge for 8 of 8"):
        homotopy(*problem(50, 20))


def test_one_signal_gives_one_code():
    np.testing.assert_allclose(homotopy(np.eye(3), [3, 0, -2], 1), [2, 0, -1], atol=1e-12)
    assert homotopy(np.eye(3), [3, 0, -2]).shape == (3,)


def test_no_signals():
    assert homotopy(np.eye(3), np.zeros((0, 3))).shape == (0, 3)


@pytest.mark.parametrize(
    ("signals", "options", "message"),
    [
        (np.ones((2, 4)), {}, r"\(3, 3\) and \(2, 4\)"),
        ([[1, np.nan, 0]], {}, "finite"),
        ([[1, 2j, 0]], {}, "must be real"),
        ([[1, np.inf, 0]], {"residual": 1}, "finite"),
        (np.ones((2, 3)), {"penalty": -1}, "penalty must be"),
        (np.ones((2, 3)), {"residual": np.nan}, "residual must be"),
    ],
)
def test_bad_input(signals, options, message):
    with pytest.raises(SonarError, match=message):
        homotopy(np.eye(3), signals, **options)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_a_large_batch_is_as_exact_as_a_small_one(scale):
    dictionary, signals = problem(80, 30, signals=250, offset=2)
    dictionary[:10] = dictionary[10:20]
    codes = homotopy(dictionary * scale, signals * scale, 0.002 * scale**2)
    assert_optimal(dictionary, signals, codes, 0.002, tolerance=1e-11)
