"""The cues that each score a chip for every class, and that fusion then weighs."""

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from sonar_atr.core.arrays import Array


class Cue(NamedTuple):
    """`title` is for explanations. `prior_weight` is what cross-validation starts from."""

    title: str
    prior_weight: float


# A model stores the weights in this order.
CUES = {
    # A soft maximum of the pose search's likeness over the class.
    "nearest": Cue("closest chips", 6.0),
    # What the class explains in the codes of nine patches, of all patches, and of the pixels.
    "patches": Cue("codes of patches", 4.0),
    "whole": Cue("code of the whole", 2.0),
    "pixels": Cue("code of the pixels", 1.5),
    # Pixels as they lie, the more the noisier the chip: deep noise misleads a search.
    "unposed": Cue("unaligned pixels", 1.0),
    # Makes up for the many chances that a large class has to match.
    "rarity": Cue("class size", 1.2),
    # Kernel ridge regression on the likeness to every training chip, and on a network's features.
    "ridge": Cue("likeness to all chips", 1.5),
    "pretrained": Cue("pretrained features", 3.0),
}


@dataclass(frozen=True, eq=False)
class CueScores:
    """For n chips: `scores` (n, classes, cues), and the matches and codes that gave them.

    The code of the whole chip, `codes` (n, k), weighs the training chips `shortlist` (n, k) at
    `poses` (n, k, 5), and leaves each class `residuals` (n, classes). A class's best match is the
    training chip `closest` (n, classes), with `likeness`, at `closest_poses` (n, classes, 5).
    By a network's features, its best is `nearest` (n, classes), with `cosines`.
    """

    scores: Array
    shortlist: Array
    poses: Array
    codes: Array
    residuals: Array
    sci: Array
    closest: Array
    closest_poses: Array
    likeness: Array
    nearest: Array
    cosines: Array

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))
