"""Score fusion: class probabilities from the scores of one or more cues."""

from dataclasses import dataclass

import numpy as np

from sonar_atr.classify.base import log_softmax
from sonar_atr.classify.folds import balanced_weights
from sonar_atr.core.arrays import Array

_PRIOR_LAPSE = 0.05
# How far the prior lets the lapse's log-odds, and the logarithm of all weights together, stray.
_LAPSE_DEVIATION, _GAIN_DEVIATION = 1.5, 0.7


@dataclass(frozen=True, eq=False)
class Fusion:
    """A softmax of the cues' weighted sum, mixed with a share `lapse` of blind guessing.

    Some chips, such as an aspect that training never saw, are confidently wrong by every cue.
    The lapse accounts for them, so that they do not flatten the probabilities of all others.
    """

    weights: Array
    lapse: float = _PRIOR_LAPSE

    def log_probabilities(self, scores: Array) -> Array:
        """(n, classes) from `scores` (n, classes, cues)."""
        believed = log_softmax(scores @ self.weights) + np.log1p(-self.lapse)
        guessed = np.log(self.lapse / scores.shape[1])
        return np.asarray(np.logaddexp(believed, guessed))

    def fitted(
        self, scores: Array, class_ids: Array, sample_weights: Array | None = None
    ) -> "Fusion":
        """The likeliest fusion for held-out chips, with this one as the prior.

        Each class counts equally, and each chip by its `sample_weights` within its class.
        """
        from scipy.optimize import minimize

        if not len(class_ids) or scores.shape[1] < 2:
            return self
        given = np.ones(len(class_ids)) if sample_weights is None else sample_weights
        balanced = balanced_weights(class_ids, given)

        def loss(steps: Array) -> float:
            log_probabilities = self._moved(steps).log_probabilities(scores)
            log_likelihood = balanced @ log_probabilities[np.arange(len(class_ids)), class_ids]
            return float(steps @ steps / 2 - log_likelihood)

        start = np.zeros(len(self.weights) + 2)
        return self._moved(minimize(loss, start, bounds=[(-5, 5)] * len(start)).x)

    def arrays(self) -> dict[str, Array]:
        """Its part of a model file."""
        return {"calibration.weights": self.weights, "calibration.lapse": np.array(self.lapse)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Fusion":
        return cls(arrays["calibration.weights"], float(arrays["calibration.lapse"]))

    def _moved(self, steps: Array) -> "Fusion":
        """`steps` are in prior deviations: of the lapse, of all weights, and of each weight."""
        lapse_step, gain_step, weight_steps = steps[0], steps[1], steps[2:]
        odds = self.lapse / (1 - self.lapse) * np.exp(_LAPSE_DEVIATION * lapse_step)
        weights = self.weights * np.exp(_GAIN_DEVIATION * gain_step + weight_steps)
        return Fusion(weights, odds / (1 + odds))
