"""Weighing the sources of evidence, as cross-validation on the training chips advises."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np

from sonar_atr.classify.calibration import fit_weights
from sonar_atr.classify.folds import balanced_sample
from sonar_atr.classify.rejection import Rejection
from sonar_atr.classify.sources import SOURCES, Findings, Sources
from sonar_atr.core.arrays import Array
from sonar_atr.features.conditions import Condition, Prepared, degraded
from sonar_atr.features.pretrained import Backbone

_USUAL_WEIGHTS = {
    "nearest": 6.0,
    "ridge": 1.5,
    "patches": 4.0,
    "whole": 2.0,
    "pixels": 1.5,
    "rarity": 0.3,
    "pretrained": 3.0,
}
_MAX_HELD_OUT = 800


@dataclass(frozen=True, eq=False)
class Judge:
    """All that is needed to name chips of one condition."""

    sources: Sources
    weights: Array
    rejection: Rejection

    @classmethod
    def train(
        cls,
        condition: Condition,
        chips: Array,
        targets: Array,
        groups: Array,
        backbone: Backbone | None,
        prior: str,
        seed: int,
    ) -> Self:
        """Test each standard chip, degraded to the condition, without its group of look-alikes."""
        rng, classes = np.random.default_rng(seed), int(targets.max()) + 1
        known, worse = _prepared(chips, condition, backbone, rng)
        sources = Sources.empty(condition, known).extended(known, targets)
        weights = np.array([_USUAL_WEIGHTS[name] for name in SOURCES])
        weights[SOURCES.index("pretrained")] *= backbone is not None

        group_sizes = np.bincount(groups)[groups]
        held = np.flatnonzero(group_sizes < np.bincount(targets)[targets])
        held = held[balanced_sample(targets[held], _MAX_HELD_OUT, seed)]
        shares = np.bincount(groups[held])[groups[held]] ** -0.5
        familiarity, winners = np.zeros(0), held
        if len(held):
            found = sources.examine(worse[held], prior, groups[held, None] == groups)
            weights = fit_weights(found.scores, targets[held], weights, shares)
            _, winners, familiarity = _weighed(found, weights)
        return cls(
            sources, weights, Rejection.fit(familiarity, winners, groups[held], shares, classes)
        )

    @property
    def targets(self) -> Array:
        return self.sources.targets

    def extended(self, chips: Array, targets: Array, backbone: Backbone | None, seed: int) -> Self:
        """With more standard chips. `targets` numbers the old chips anew, and then the new."""
        rng, condition = np.random.default_rng(seed), Condition(int(self.sources.condition))
        sources = self.sources.extended(_prepared(chips, condition, backbone, rng)[0], targets)
        levels = np.full(targets.max() + 2, self.rejection.levels[-1])
        levels[targets[: len(self.targets)]] = self.rejection.levels[self.targets]
        return type(self)(sources, self.weights, replace(self.rejection, levels=levels))

    def weigh(self, found: Findings, false_rejection: float) -> tuple[Array, Array]:
        """Logits (n, classes), and margins (n,) that are under 0 for chips to reject."""
        logits, winners, familiarity = _weighed(found, self.weights)
        margins = self.rejection.margins(familiarity, winners, false_rejection)
        return logits, np.where(found.codes.any(axis=1), margins, -30)

    def named_weights(self) -> dict[str, float]:
        return dict(zip(SOURCES, self.weights.tolist(), strict=True))


def flattened(value: Any, name: str) -> dict[str, Array]:
    """Nested dataclasses of arrays as arrays with dotted names, for the model file."""
    if not is_dataclass(value):
        return {name: np.asarray(value)}
    parts = (flattened(getattr(value, part.name), f"{name}.{part.name}") for part in fields(value))
    return {key: array for part in parts for key, array in part.items()}


def rebuilt(kind: Any, arrays: dict[str, Array], name: str) -> Any:
    """The inverse of `flattened`."""
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return arrays[name][()]
    return kind(*(rebuilt(part.type, arrays, f"{name}.{part.name}") for part in fields(kind)))


def _prepared(
    chips: Array, condition: Condition, backbone: Backbone | None, rng: np.random.Generator
) -> tuple[Prepared, Prepared]:
    """The chips to train on, and degraded copies to test with.

    Noise in atoms would only add to that of a chip, but a network has to be shown it.
    """
    worse = Prepared.of(degraded(chips, condition, rng), backbone)
    if condition != Condition.NOISY:
        return worse, worse
    return replace(Prepared.of(chips), embeddings=worse.embeddings), worse


def _weighed(found: Findings, weights: Array) -> tuple[Array, Array, Array]:
    """Logits, each chip's winning class, and how familiar the chip is as one of that class."""
    logits = found.scores @ weights
    winners = logits.argmax(axis=1)
    won = np.arange(len(winners)), winners
    scores = dict(zip(SOURCES, found.scores[won].T, strict=True))
    familiarity = (
        found.likeness[won]
        + 0.25 * (scores["ridge"] + scores["pretrained"])
        + 0.15 * (1 - found.residuals[won])
        + 0.05 * found.sci
    )
    return logits, winners, familiarity
