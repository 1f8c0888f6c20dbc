"""Why a chip got its verdict: the scores that decided, and the training chips behind them."""

from dataclasses import dataclass

import numpy as np

from sonar_atr.classify.verdict import Verdict
from sonar_atr.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Evidence:
    """A training chip, turned as it was matched, and its share of the sparse code.

    `name` is its file or its contact, where training was told that.
    """

    index: int
    label: str
    share: float
    image: Array
    name: str = ""


@dataclass(frozen=True, eq=False)
class Explanation:
    """The arrays hold one entry for each of `classes`.

    `cue_scores` are what decided: each cue's weighted score, by the cue's title. The class with
    the largest sum is the likeliest. `evidence` goes class by class, likeliest first, and
    strongest first. `rejection` says why the label is "unknown", and is empty if it is not.
    """

    chip: Array
    verdict: Verdict
    classes: tuple[str, ...]
    probabilities: Array
    cue_scores: dict[str, Array]
    residuals: Array
    reconstructions: Array
    evidence: tuple[Evidence, ...]
    rejection: str

    @property
    def ranking(self) -> Array:
        """Indices of `classes`, likeliest first."""
        return ranked(self.probabilities, self.cue_scores)


def ranked(probabilities: Array, cue_scores: dict[str, Array]) -> Array:
    """Classes that are out of the running share one probability, so their scores break the tie."""
    totals = np.sum(list(cue_scores.values()), axis=0)
    return np.lexsort((-totals, -probabilities))
