"""Turning scores into probabilities, by what held-out training chips showed."""

from dataclasses import dataclass

import numpy as np

from sonar_atr.classify.base import log_softmax
from sonar_atr.core.arrays import Array

_USUAL_LAPSE = 0.05


@dataclass(frozen=True, eq=False)
class Calibration:
    """A softmax of weighted sources, mixed with a share `lapse` of blind guessing.

    Some chips, such as a view that training never saw, are confidently wrong by every source.
    The lapse accounts for them, so that they do not flatten the probabilities of all others.
    """

    weights: Array
    lapse: float = _USUAL_LAPSE

    def log_probabilities(self, scores: Array) -> Array:
        """(n, classes) from `scores` (n, classes, sources)."""
        believed = log_softmax(scores @ self.weights) + np.log1p(-self.lapse)
        return np.asarray(np.logaddexp(believed, np.log(self.lapse / scores.shape[1])))

    def fitted(self, scores: Array, targets: Array, shares: Array | None = None) -> "Calibration":
        """The likeliest calibration for held-out chips, with this one as the prior.

        Each class counts equally, and each chip by its `shares` within its class.
        """
        from scipy.optimize import minimize

        if not len(targets) or scores.shape[1] < 2:
            return self
        shares = np.ones(len(targets)) if shares is None else shares
        balanced = shares / np.bincount(targets, shares)[targets]
        # Two chips that stand for a whole class are still only two chips' worth of evidence.
        worth = min(shares.sum(), balanced.sum() ** 2 / (balanced @ balanced))
        shares = balanced * worth / balanced.sum()

        def moved(logs: Array) -> Calibration:
            odds = self.lapse / (1 - self.lapse) * np.exp(1.5 * logs[0])
            return Calibration(self.weights * np.exp(0.7 * logs[1] + logs[2:]), odds / (1 + odds))

        def loss(logs: Array) -> float:
            truth = moved(logs).log_probabilities(scores)[np.arange(len(targets)), targets]
            return float(logs @ logs / 2 - shares @ truth)

        start = np.zeros(len(self.weights) + 2)
        return moved(minimize(loss, start, bounds=[(-5, 5)] * len(start)).x)
