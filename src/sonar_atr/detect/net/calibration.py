"""Scores that are probabilities, from frames that a detector has not yet seen."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.targets import LabelledFrame

_HELD_SHARE = 0.2
_MOST_HELD_FRAMES = 120
_PRIOR_WEIGHT = 2.0


@dataclass(frozen=True)
class PlattScaling:
    """The odds of a detection being right are exp(bias) * raw odds ** slope.

    A focal loss gives timid scores. The defaults are what is usual on seabed of another year.
    """

    slope: float = 3.3
    bias: float = -0.55

    def refitted(self, raw: Array, right: Array) -> Self:
        """The most probable scaling. Few detections leave it near this one."""
        prior = np.array([self.slope, self.bias])
        terms = np.column_stack([logit(raw), np.ones(len(raw))])
        weights = prior.copy()
        # Newton's method, with a bound on the curvature that keeps it safe.
        curvature = terms.T @ terms / 4 + _PRIOR_WEIGHT * np.eye(2)
        for _ in range(200):
            gradient = terms.T @ (sigmoid(terms @ weights) - right)
            gradient += _PRIOR_WEIGHT * (weights - prior)
            weights -= np.linalg.solve(curvature, gradient)
        return type(self)(max(float(weights[0]), 0.25), float(weights[1]))

    def score(self, raw: Array) -> Array:
        return sigmoid(self.slope * logit(raw) + self.bias)

    def raw(self, score: float) -> float:
        """The raw value that gives `score`."""
        return float(sigmoid((logit(np.array(score)) - self.bias) / self.slope))


def held_out(
    frames: Sequence[LabelledFrame], fresh: Sequence[bool], rng: np.random.Generator
) -> list[LabelledFrame]:
    """Whole groups, about a fifth of all frames, that leave most of every class.

    Only frames that are `fresh` to the network can test it. There are none if no target can be
    spared.
    """
    groups = defaultdict(list)
    for index, frame in enumerate(frames):
        groups[index if frame.group is None else frame.group].append(index)
    totals = Counter(target.label for frame in frames for target in frame.targets)
    enough_targets = min(0.1 * totals.total(), 30)
    held: set[int] = set()
    taken: Counter[str] = Counter()
    members = [group for group in groups.values() if all(fresh[i] for i in group)]
    for group in (members[i] for i in rng.permutation(len(members))):
        labels = taken + Counter(target.label for i in group for target in frames[i].targets)
        fits = len(held) + len(group) <= min(_HELD_SHARE * len(frames), _MOST_HELD_FRAMES)
        # Among very many empty frames, those that fit may hold too few targets.
        is_needed = taken.total() < min(labels.total(), enough_targets)
        spares_most = all(count <= totals[label] / 3 for label, count in labels.items())
        if (fits or is_needed) and spares_most:
            held.update(group)
            taken = labels
    return [frames[index] for index in sorted(held)] if taken else []


def best_f1(scores: Array, right: Array, targets: int) -> float:
    """The best F1 that any threshold gives."""
    hits = np.cumsum(right[np.argsort(-scores)])
    return float(np.max(2 * hits / (np.arange(1, len(hits) + 1) + targets), initial=0))


def logit(probability: Array) -> Array:
    probability = np.clip(probability, 1e-9, 1 - 1e-9)
    return np.asarray(np.log(probability / (1 - probability)))


def sigmoid(log_odds: Array) -> Array:
    probability: Array = (1 + np.tanh(log_odds / 2)) / 2
    return probability
