"""Turning held-out scores into probabilities."""

import numpy as np

from sonar_atr.classify.base import log_softmax
from sonar_atr.core.arrays import Array


def fit_weights(scores: Array, targets: Array, prior: Array, shares: Array | None = None) -> Array:
    """Weights w >= 0 under which softmax(scores @ w) best predicts held-out `targets`.

    `scores` is (n, classes, sources). Each class counts equally, and each row by its `shares`
    within its class. With few rows, or none, the weights stay near `prior`.
    """
    from scipy.optimize import minimize

    if not len(targets) or scores.shape[1] < 2:
        return prior
    shares = np.ones(len(targets)) if shares is None else shares
    totals = np.bincount(targets, shares)
    shares = shares / totals[targets] * shares.sum() / np.count_nonzero(totals)
    # Platt's soft targets keep the weights finite where the held-out chips are all correct.
    doubt = 1 / (shares.sum() + 2)
    wanted = np.eye(scores.shape[1])[targets] * (1 - doubt) + doubt / scores.shape[1]
    scaled = scores * prior

    def loss(factors: Array) -> tuple[float, Array]:
        logs = log_softmax(scaled @ factors)
        slope = np.einsum("n,nk,nks->s", shares, np.exp(logs) - wanted, scaled)
        away = factors - 1
        return -shares @ (wanted * logs).sum(axis=1) + away @ away / 2, slope + away

    bounds = [(1e-3, None)] * len(prior)
    return np.asarray(prior * minimize(loss, np.ones(len(prior)), jac=True, bounds=bounds).x)
