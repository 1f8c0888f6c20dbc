"""A classifier's answer for one chip."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Verdict:
    """`label` is `best_class`, or "unknown" if the chip was rejected.

    `score` is the probability of `best_class`, given that the chip shows a trained class. For a
    chip that is rejected as unfamiliar, it is that times its familiarity.
    """

    label: str
    best_class: str
    score: float
    details: dict[str, float]
