"""The likeliest code under a spike-and-slab prior."""

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import SonarError
from sonar_atr.core.jit import kernel
from sonar_atr.core.threads import map_threads
from sonar_atr.sparse.lasso import as_problem, products
from sonar_atr.sparse.path import follow_paths

_ROUNDS, _SETTLED = 50, 1e-3


def spike_and_slab(
    dictionary: ArrayLike,
    signals: ArrayLike,
    costs: ArrayLike,
    ridge: float = 0.01,
    *,
    positive: bool = False,
) -> Array:
    """Minimise |y - Ax|^2 + ridge |x|^2 + the sum of `costs` over the atoms used.

    `dictionary` is (atoms, d), `signals` (n, d) and `costs` one number, or one for each atom:
    the rarer an atom's class is expected to be, the higher. The problem is NP-hard, so the codes
    (n, atoms) may be local minima. Iterative convex refinement (arXiv 1502.04726) repeats an
    elastic net whose weights are the costs over the mean of the codes so far. Departure: atoms
    are then added, dropped and swapped until no such move helps, there and from the empty code.
    """
    atoms, batch = as_problem(dictionary, signals)
    prices = np.asarray(costs, dtype=float)
    if prices.shape not in ((), (len(atoms),)) or not (np.all(prices > 0) and ridge > 0):
        raise SonarError("costs (one, or one for each atom) and ridge must be above 0")
    gram, correlations = products((atoms, atoms), (batch, atoms))
    gram += ridge * np.eye(len(atoms))
    prices = prices * np.ones(len(atoms))
    codes = map_threads(lambda row: refine(gram, row, prices, positive), correlations)
    return np.reshape(codes, (len(batch), len(atoms)))


def refine(gram: Array, correlations: Array, costs: Array, positive: bool) -> Array:
    """One signal's code. `gram` already holds the ridge."""
    mean = np.abs(correlations) / gram.diagonal()
    code, ends = np.zeros((1, len(gram))), np.zeros((1, 2))
    spare, rows = np.array([np.inf]), np.zeros(1, np.int64)
    for done in range(1, _ROUNDS):
        # Stretching each atom by the inverse of its weight gives a plain lasso.
        stretch, before = 2 * mean / costs, code[0].copy()
        scaled, pulls = gram * stretch * stretch[:, None], (correlations * stretch)[None]
        follow_paths(scaled, scaled, pulls, spare, rows, 1.0, positive, len(gram), code, ends)
        code *= stretch
        mean += (np.abs(code[0]) - mean) / (done + 1)
        if np.linalg.norm(code[0] - before) <= _SETTLED * np.linalg.norm(code):
            break
    starts = code[0] != 0, np.zeros(len(gram), dtype=bool)
    found = [_descend(gram, correlations, costs, positive, used) for used in starts]
    return min(found, key=lambda pair: pair[0])[1]


@kernel()
def _descend(
    gram: Array, correlations: Array, costs: Array, positive: bool, used: Array
) -> tuple[float, Array]:
    """Make the best move that drops one atom, adds one or does both, while any helps."""
    atoms = len(gram)
    code = np.zeros(atoms)
    best = _objective(gram, correlations, costs, positive, used, code)
    while True:
        gone, new = -1, -1
        for drop in range(-1, atoms):
            for add in range(-1, atoms) if drop < 0 or used[drop] else range(0):
                if add < 0 or not used[add]:
                    _flip(used, drop, add)
                    value = _objective(gram, correlations, costs, positive, used, code)
                    _flip(used, drop, add)
                    if value < best:
                        best, gone, new = value, drop, add
        if gone < 0 and new < 0:
            code[:] = 0.0
            return _objective(gram, correlations, costs, positive, used, code), code
        _flip(used, gone, new)


@kernel()
def _flip(used: Array, first: int, second: int) -> None:
    for atom in (first, second):
        if atom >= 0:
            used[atom] = not used[atom]


@kernel()
def _objective(
    gram: Array, correlations: Array, costs: Array, positive: bool, used: Array, code: Array
) -> float:
    """The objective less |y|^2 of the best code on the `used` atoms, which goes into `code`."""
    chosen = np.nonzero(used)[0]
    count, value = len(chosen), 0.0
    factor = np.empty((count + 1, count))  # Cholesky; the last row solves for the correlations.
    for i in range(count + 1):
        for j in range(min(i + 1, count)):
            total = gram[chosen[i], chosen[j]] if i < count else correlations[chosen[j]]
            for m in range(j):
                total -= factor[i, m] * factor[j, m]
            factor[i, j] = np.sqrt(total) if i == j else total / factor[j, j]
    for i in range(count - 1, -1, -1):
        total = factor[count, i]
        value += costs[chosen[i]] - total * total
        for j in range(i + 1, count):
            total -= factor[j, i] * code[chosen[j]]
        code[chosen[i]] = total / factor[i, i]
        if positive and total < 0:
            return np.inf
    return value
