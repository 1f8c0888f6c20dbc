"""Where "unknown" begins, for each class, at a stated rate of false rejections."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from sonar_atr.classify.pose_src.cues import CUES, CueScores
from sonar_atr.core.arrays import Array

# What is assumed of conformity until held-out chips say otherwise, and as how many chips.
_PRIOR_LEVEL, _PRIOR_SPREAD, _PRIOR_CHIPS = 0.7, 0.2, 1.0
_POOLED_CHIPS = 4.0  # As how many chips the level of all classes counts in that of each.
_OWN_SHARE = 0.1
"""How far a class's level follows its own chips. A varied class would else take in anything."""
_STRANGENESS = 0.22  # The conformity that a chip loses for each deviation of its cosine.
_LEAST_DEVIATION, _TELLING_CHIPS = 0.005, 4.0


@dataclass(frozen=True, eq=False)
class Rejection:
    """Held-out chips that each class won had a conformity of about its `levels`.

    Conformity is a chip's fit to that class, plus the class's share of `cosine_weights` for how
    far the cosine of its features to the nearest training chip lies above the `usual_cosine`.
    Any blob fits some aspect of a varied class, and only a network's features tell it apart.

    `deviations` are the held-out chips' departures from their level, in order, each measured
    without the chip's own group. `sample_weights` says how much each counts. Their own quantile is
    the threshold once `enough_tail` of them lie beyond it.
    """

    levels: Array
    deviations: Array
    sample_weights: Array
    cosine_weights: Array
    usual_cosine: float
    enough_tail: float = 2.0

    @classmethod
    def fit(
        cls, fits: Array, winners: Array, groups: Array, sample_weights: Array, classes: int
    ) -> Self:
        """From the `fits_of` held-out chips, of which there may be few or none."""
        to_class, cosines = fits
        usual_cosine, weight = 0.0, 0.0
        if count := sample_weights.sum():
            usual_cosine = float(np.average(cosines, weights=sample_weights))
            deviation = np.sqrt(np.average((cosines - usual_cosine) ** 2, weights=sample_weights))
            trust = count / (count + _TELLING_CHIPS)
            weight = trust * _STRANGENESS / max(deviation, _LEAST_DEVIATION)
        conformity = to_class + weight * (cosines - usual_cosine)
        total = sample_weights @ conformity + _PRIOR_CHIPS * _PRIOR_LEVEL
        pooled_level = total / (sample_weights.sum() + _PRIOR_CHIPS)

        def level(counted: Array) -> Array:
            weights = counted * sample_weights
            own = weights @ (conformity - pooled_level) / (weights.sum(axis=1) + _POOLED_CHIPS)
            return np.asarray(pooled_level + _OWN_SHARE * own)

        peers = (winners[:, None] == winners) & (groups[:, None] != groups)
        deviations = conformity - level(peers)
        order = np.argsort(deviations)
        # The last level is for classes that are added later.
        levels = level(np.arange(classes + 1)[:, None] == winners)
        weights = np.full(classes + 1, weight)
        return cls(levels, deviations[order], sample_weights[order], weights, usual_cosine)

    def renumbered(self, old_ids: Array, new_ids: Array, classes: int) -> Self:
        """For more classes, among which the old ones have new numbers."""
        was = np.full(classes + 1, -1)
        was[new_ids] = old_ids
        return replace(self, levels=self.levels[was], cosine_weights=self.cosine_weights[was])

    def sparing(self, classes: Array) -> Self:
        """With no more than the prior level asked of classes that have only one aspect to match."""
        levels, weights = self.levels.copy(), self.cosine_weights.copy()
        weights[classes] = 0
        levels[classes] = np.minimum(levels[classes], _PRIOR_LEVEL)
        return replace(self, levels=levels, cosine_weights=weights)

    def margins(self, fits: Array, winners: Array, rate: float) -> Array:
        """How far chips lie above their winning class's threshold, in standard deviations."""
        to_class, cosines = fits
        conformity = to_class + self.cosine_weights[winners] * (cosines - self.usual_cosine)
        count = self.sample_weights.sum()
        squares = self.sample_weights @ self.deviations**2 + _PRIOR_CHIPS * _PRIOR_SPREAD**2
        spread = np.sqrt(squares / (count + _PRIOR_CHIPS))
        # A few chips hide their tail, so their quantile may be no stricter than Student's t.
        normal_quantile = NormalDist().inv_cdf(max(rate, 1e-9))
        student_widening = 1 + (normal_quantile**2 + 1) / (4 * max(count, 4))
        threshold = spread * normal_quantile * student_widening
        if count:
            rank = np.searchsorted(np.cumsum(self.sample_weights), rate * (count + 1) - 1)
            conformal_quantile = self.deviations[min(rank, len(self.deviations) - 1)]
            is_seen = rate * count >= self.enough_tail
            threshold = conformal_quantile if is_seen else min(threshold, conformal_quantile)
        return np.asarray((conformity - self.levels[winners] - threshold) / spread)


def fits_of(cues: CueScores, winners: Array) -> Array:
    """(2, n): each chip's fit to the class that won it, and its best cosine to any chip."""
    won = np.arange(len(winners)), winners
    scores = dict(zip(CUES, cues.scores[won].T, strict=True))
    regressions, code_fit = scores["ridge"] + scores["pretrained"], 1 - cues.residuals[won]
    to_class = cues.likeness[won] + 0.25 * regressions + 0.15 * code_fit + 0.05 * cues.sci
    return np.stack([to_class, cues.cosines.max(axis=1)])
