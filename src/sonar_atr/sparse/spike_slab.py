"""The likeliest code under a spike-and-slab prior."""

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import SonarError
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
    numbers = np.append(prices, ridge)
    if prices.shape not in ((), (len(atoms),)) or not np.all((numbers > 0) & (numbers < np.inf)):
        raise SonarError("costs (one, or one for each atom) and ridge must be finite and above 0")
    gram, correlations = products((atoms, atoms), (batch, atoms))
    # Beside very long atoms a ridge would be lost in rounding, and duplicates be singular.
    gram.flat[:: len(gram) + 1] += np.maximum(ridge, 1e-10 * gram.diagonal())
    prices = prices * np.ones(len(atoms))
    codes = map_threads(lambda row: refine(gram, row, prices, positive), correlations)
    return np.reshape(codes, (*np.shape(signals)[:-1], len(atoms)))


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


def _descend(
    gram: Array, correlations: Array, costs: Array, positive: bool, used: Array
) -> tuple[float, Array]:
    """Make the best move that drops one atom, adds one or does both, while any helps."""
    best, code = _best_code(gram, correlations, costs, positive, used)
    while True:
        values = _after_moves(gram, correlations, costs, positive, used)
        hopeful = np.argwhere(values < best)
        for drop, add in hopeful[np.argsort(values[values < best], kind="stable")]:
            moved = used.copy()
            moved[np.flatnonzero(used)[drop : drop + 1]], moved[add : add + 1] = False, True
            value, better = _best_code(gram, correlations, costs, positive, moved)
            if value < best:
                best, code, used = value, better, moved
                break
        else:
            return best, code


def _best_code(
    gram: Array, correlations: Array, costs: Array, positive: bool, used: Array
) -> tuple[float, Array]:
    """The objective less |y|^2, and the code, of the best fit by the `used` atoms."""
    code = np.zeros(len(gram))
    code[used] = np.linalg.solve(gram[used][:, used], correlations[used])
    if positive and code.min() < 0:
        return np.inf, code
    return costs[used].sum() - code @ correlations, code


def _after_moves(
    gram: Array, correlations: Array, costs: Array, positive: bool, used: Array
) -> Array:
    """The objective after dropping a used atom (row) and adding another (column).

    The last row drops none, and the last column adds none. Only the new atom's sign is checked.
    """
    rows = gram[used]
    inverse = np.linalg.inv(rows[:, used])
    code, shares = inverse @ correlations[used], inverse @ rows
    # Dropping an atom frees one direction: the code's part along it, and every atom's.
    lost, freed = np.zeros(len(rows) + 1), np.zeros((len(rows) + 1, len(gram)))
    lengths = np.sqrt(inverse.diagonal())
    lost[:-1], freed[:-1] = code / lengths, shares / lengths[:, None]
    left = correlations - code @ rows + lost[:, None] * freed
    room = gram.diagonal() - (rows * shares).sum(axis=0) + freed**2
    barred = used | (room <= 0) | (positive & (left <= 0))
    added = np.zeros((len(lost), len(gram) + 1))
    added[:, :-1] = np.where(barred, np.inf, costs - left**2 / np.where(barred, 1, room))
    dropped = lost**2 - np.append(costs[used], 0)
    return np.asarray(costs[used].sum() - code @ correlations[used] + dropped[:, None] + added)
