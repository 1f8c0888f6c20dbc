"""The expert for chips of one quality, trained by cross-validation on the training chips."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sonar_atr.classify.folds import balanced_sample, balanced_weights
from sonar_atr.classify.fusion import Fusion
from sonar_atr.classify.pose_src.chips import CHIP_PX
from sonar_atr.classify.pose_src.cues import CUES, CueScores
from sonar_atr.classify.pose_src.embedding import Embedder
from sonar_atr.classify.pose_src.preprocessing import PreparedChips
from sonar_atr.classify.pose_src.quality import Quality, degraded
from sonar_atr.classify.pose_src.references import References
from sonar_atr.classify.pose_src.rejection import Rejection, fits_of
from sonar_atr.classify.pose_src.warp import pose_maps, warp
from sonar_atr.core.arrays import Array

_MAX_HELD_OUT = 800
_EMPTY_CODE_MARGIN = -30  # Nothing matched at all, so the chip is far below any threshold.


@dataclass(frozen=True, eq=False)
class Expert:
    """Its `references` score a chip, `fusion` names it, and `rejection` may call it unknown."""

    references: References
    fusion: Fusion
    rejection: Rejection

    @classmethod
    def train(
        cls,
        quality: Quality,
        chips: Array,
        class_ids: Array,
        groups: Array,
        network: Embedder,
        prior: str,
        seed: int,
    ) -> Self:
        """Test each normalised chip, degraded to the quality, without its group of look-alikes."""
        rng, classes = np.random.default_rng(seed), int(class_ids.max()) + 1
        references = References.of(quality, _as_references(chips, quality, network, rng), class_ids)
        fusion = Fusion(np.array([cue.prior_weight for cue in CUES.values()]))

        class_has_other_groups = np.bincount(groups)[groups] < np.bincount(class_ids)[class_ids]
        held = np.flatnonzero(class_has_other_groups)
        held = held[balanced_sample(class_ids[held], _MAX_HELD_OUT, seed)]
        # A group of n look-alikes counts as the square root of n chips.
        sample_weights = np.bincount(groups[held])[groups[held]] ** -0.5
        fits, winners = np.zeros((2, 0)), held
        if len(held):
            tests = PreparedChips.of(degraded(_augmented(chips[held], rng), quality, rng), network)
            cues = references.score(tests, prior, left_out=groups[held, None] == groups)
            # A class that is never tested is never right, so the weights would learn to shun it.
            tested, truth = np.unique(class_ids[held], return_inverse=True)
            fusion = fusion.fitted(cues.scores[:, tested], truth, sample_weights)
            winners = fusion.log_probabilities(cues.scores).argmax(axis=1)
            fits = fits_of(cues, winners)
            # Else a small and varied class could bear all the false rejections.
            sample_weights = balanced_weights(truth, sample_weights)
        rejection = Rejection.fit(fits, winners, groups[held], sample_weights, classes)
        untested = np.setdiff1d(class_ids, class_ids[held])
        return cls(references, fusion, rejection.sparing(untested))

    def extended(self, chips: Array, class_ids: Array, network: Embedder | None, seed: int) -> Self:
        """With more normalised chips. `class_ids` numbers the old chips anew, and then the new."""
        old = self.references
        added = _as_references(chips, old.quality, network, np.random.default_rng(seed))
        references = References.of(old.quality, added, class_ids, old)
        renumbered = class_ids[: len(old.class_ids)]
        rejection = self.rejection.renumbered(old.class_ids, renumbered, class_ids.max() + 1)
        lone = np.flatnonzero(np.bincount(class_ids) == 1)
        return type(self)(references, self.fusion, rejection.sparing(lone))

    def decide(self, cues: CueScores, false_rejection: float) -> tuple[Array, Array]:
        """Logits (n, classes), and margins (n,) that are under 0 for chips to reject."""
        logits = self.fusion.log_probabilities(cues.scores)
        winners = logits.argmax(axis=1)
        margins = self.rejection.margins(fits_of(cues, winners), winners, false_rejection)
        return logits, np.where(cues.codes.any(axis=1), margins, _EMPTY_CODE_MARGIN)


def _as_references(
    chips: Array, quality: Quality, network: Embedder | None, rng: np.random.Generator
) -> PreparedChips:
    """Noise in atoms would only add to a chip's, but a network must see it."""
    worse = PreparedChips.of(degraded(chips, quality, rng), network)
    if quality != Quality.NOISY:
        return worse
    return replace(PreparedChips.of(chips), embeddings=worse.embeddings)


def _augmented(chips: Array, rng: np.random.Generator) -> Array:
    """A quarter turned and a quarter loosely cut, so that thresholds allow for both."""
    quarter, changed = rng.permutation(len(chips)) % 4, chips.copy()
    turned, loose = np.flatnonzero(quarter == 1), np.flatnonzero(quarter == 3)
    changed[turned] = warp(chips, turned, pose_maps(rng.uniform(0, 360, len(turned))), CHIP_PX)
    scale, x, y = rng.uniform(-0.12, 0.12, (3, len(loose)))
    changed[loose] = warp(chips, loose, pose_maps(0, False, 1 + scale, x, y), CHIP_PX)
    return changed
