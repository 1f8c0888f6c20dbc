"""The default classifier: sparse coding over training chips that are first brought into pose."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.classify.base import Assessment, Classifier
from sonar_atr.classify.explanation import Explanation
from sonar_atr.classify.folds import balanced_sample, look_alike_groups
from sonar_atr.classify.inputs import Chips, as_chips, labelled_chips, names_of
from sonar_atr.classify.pose_src.chips import normalised_chips
from sonar_atr.classify.pose_src.cues import CUES
from sonar_atr.classify.pose_src.embedding import Embedder, StarterTrunk, stored_embedder
from sonar_atr.classify.pose_src.expert import Expert
from sonar_atr.classify.pose_src.explanation import matched_chips, reconstructions
from sonar_atr.classify.pose_src.preprocessing import PreparedChips
from sonar_atr.classify.pose_src.quality import Quality
from sonar_atr.classify.pose_src.references import BATCH
from sonar_atr.classify.pose_src.storage import expert_arrays, stored_expert
from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import SonarError, UsageError
from sonar_atr.core.threads import map_threads, serial_blas
from sonar_atr.features.pretrained import DEFAULT_BACKBONE, Backbone

MAX_CHIPS = 3000
"""Training compares all pairs of chips, so beyond this many the largest classes are thinned."""

_PRIORS = ("laplace", "spike-slab")
_REFIT_GROWTH = 1.25
_POSE = ("turn_deg", "mirrored", "scale", "shift_x", "shift_y")


@dataclass(eq=False, kw_only=True)
class PoseSrcClassifier(Classifier):
    """Names a chip at any turn, shift and scale, clear, noisy or blurred, or calls it unknown.

    A search finds each training chip's best pose. The closest, so aligned, become the atoms of
    sparse codes for the chip's patches, for the whole chip and for its pixels. Held-out training
    chips weigh these cues and set the thresholds that reject `false_rejection` of known chips.

    The starter network's features are one more cue. `pretrained` puts an ImageNet ResNet in its
    place: True, a hub name or a folder. Either is stored in the model.
    `prior` is that on the codes: "laplace" (the lasso), or the slower "spike-slab".

    This is the future work of "Discriminative Sparsity for Sonar ATR". Unlike the paper, it codes
    gradient histograms, keeps codes positive, adds a small ridge, and does not rely on SCI alone.
    """

    method: ClassVar[str] = "pose-src"
    stored_settings = ("seed", "pretrained", "false_rejection", "prior")

    pretrained: bool | str | None = None
    false_rejection: float = 0.05
    prior: str = "laplace"

    def _fit(self, chips: list[Array], class_ids: Array) -> None:
        self._check_settings()
        name = DEFAULT_BACKBONE if self.pretrained is True else self.pretrained
        network = Backbone.fetch(name) if name else StarterTrunk.shipped()
        self._learn(_as_stored(chips), class_ids, np.arange(len(chips)), network)
        self.n_seen_: int = len(chips)

    def _learn(self, stored: Array, class_ids: Array, numbers: Array, network: Embedder) -> None:
        if len(stored) > MAX_CHIPS:
            logging.getLogger(__name__).warning(
                "training on %d of %d chips: the largest classes were thinned",
                MAX_CHIPS,
                len(stored),
            )
            kept = balanced_sample(class_ids, MAX_CHIPS, self.seed)
            stored, class_ids, numbers = stored[kept], class_ids[kept], numbers[kept]
        chips = stored.astype(np.float32)
        groups = look_alike_groups(list(chips), class_ids)
        with serial_blas():
            self.experts_: list[Expert] = [
                Expert.train(quality, chips, class_ids, groups, network, self.prior, self.seed)
                for quality in Quality
            ]
        self.chips_: Array = stored
        self.chip_numbers_: Array = numbers
        self.network_: Embedder | None = network
        self.n_calibrated_: int = len(stored)

    @property
    def source_weights_(self) -> dict[str, float]:
        """The weight that cross-validation gave each cue, for clear chips."""
        return dict(zip(CUES, self.experts_[Quality.CLEAR].fusion.weights.tolist(), strict=True))

    def partial_fit(
        self,
        chips: Chips,
        labels: ArrayLike,
        classes: ArrayLike | None = None,
        *,
        names: Sequence[str] | None = None,
    ) -> Self:
        """Add chips, of known or new classes. `classes` is accepted for scikit-learn's sake.

        Weights and thresholds are learned anew once the chips have grown by a quarter.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(chips, labels, names=names)
        images, given = labelled_chips(chips, labels)
        unnamed = [""] * (self.n_seen_ - len(self.chip_names_))
        chip_names = [*self.chip_names_, *unnamed, *names_of(images, names)]
        if (given.dtype.kind == "U") != (self.classes_.dtype.kind == "U"):
            raise SonarError("new labels must be like the old ones: all text or all numbers")
        self._check_settings()
        everyone = np.concatenate([self.classes_[self.experts_[0].references.class_ids], given])
        merged, class_ids = np.unique(everyone, return_inverse=True)
        added = _as_stored(images)
        stored = np.concatenate([self.chips_, added])
        numbers = np.concatenate([self.chip_numbers_, self.n_seen_ + np.arange(len(added))])
        if len(stored) > min(_REFIT_GROWTH * self.n_calibrated_, 1.1 * MAX_CHIPS):
            self._learn(stored, class_ids, numbers, self.network_ or StarterTrunk.shipped())
        else:
            with serial_blas():
                new = added.astype(np.float32), class_ids, self.network_, self.seed
                experts = map_threads(lambda expert: expert.extended(*new), self.experts_)
            self.experts_, self.chips_, self.chip_numbers_ = experts, stored, numbers
        self.classes_, self.n_seen_ = merged, self.n_seen_ + len(added)
        self.chip_names_ = chip_names
        return self

    def explain(self, chip: ArrayLike) -> Explanation:
        assessment = self._assessed([chip])
        normalised = normalised_chips(as_chips([chip]))
        prepared = PreparedChips.of(normalised, self.network_)
        expert = self.experts_[prepared.qualities[0]]
        cues, class_ids = expert.references.score(prepared, self.prior), expert.references.class_ids
        weighted = zip(CUES.values(), expert.fusion.weights, cues.scores[0].T, strict=True)
        labels = self.classes_[class_ids]
        return self._explanation(
            assessment,
            chip=normalised[0],
            cue_scores={cue.title: weight * scores for cue, weight, scores in weighted if weight},
            residuals=cues.residuals[0],
            reconstructions=reconstructions(normalised[0], cues, self.chips_, class_ids),
            evidence=matched_chips(cues, self.chips_, self.chip_numbers_, labels),
            rejection=f"too unfamiliar ({assessment.familiarity[0]:.2f})",
        )

    def _assess(self, chips: list[Array]) -> Assessment:
        self._check_settings()
        logits, margins = np.empty((len(chips), len(self.classes_))), np.empty(len(chips))
        names = ("sci", "residual", "likeness", "training_chip", *_POSE)
        details = np.empty((len(names), len(chips)))

        def assess(start: int) -> None:
            normalised = normalised_chips(chips[start : start + BATCH])
            prepared = PreparedChips.of(normalised, self.network_)
            for quality in set(prepared.qualities):
                expert, which = self.experts_[quality], prepared.qualities == quality
                rows = start + np.flatnonzero(which)
                cues = expert.references.score(prepared[which], self.prior)
                logits[rows], margins[rows] = expert.decide(cues, self.false_rejection)
                best = np.where(self._named(), logits[rows], -np.inf).argmax(axis=1)
                won = np.arange(len(rows)), best
                details[:, rows] = (
                    cues.sci,
                    cues.residuals[won],
                    cues.likeness[won],
                    self.chip_numbers_[cues.closest[won]],
                    *cues.closest_poses[won].T,
                )

        with serial_blas():
            map_threads(assess, range(0, len(chips), BATCH))
        return Assessment(
            logits=logits,
            familiarity=1 / (1 + np.exp(-margins)),
            rejected=(margins < 0) & (self.false_rejection > 0),
            details={
                name: values.astype(int) if name in ("training_chip", "mirrored") else values
                for name, values in zip(names, details, strict=True)
            },
        )

    def _arrays(self) -> dict[str, Array]:
        arrays = {"chips": self.chips_, "numbers": self.chip_numbers_}
        arrays["counts"] = np.array([self.n_seen_, self.n_calibrated_])
        for expert in self.experts_:
            arrays |= expert_arrays(expert)
        return arrays | ({} if self.network_ is None else self.network_.arrays())

    def _restore(self, arrays: dict[str, Array]) -> None:
        self.chips_, self.chip_numbers_ = arrays["chips"], arrays["numbers"]
        self.n_seen_, self.n_calibrated_ = arrays["counts"].tolist()
        self.experts_ = [stored_expert(arrays, quality) for quality in Quality]
        has_network = self.experts_[0].references.embeddings.size
        self.network_ = stored_embedder(arrays) if has_network else None

    def _check_settings(self) -> None:
        if not 0 <= self.false_rejection < 1:
            raise UsageError(f"false_rejection must be 0 to under 1, not {self.false_rejection}")
        if self.prior not in _PRIORS:
            raise UsageError(f"prior must be {' or '.join(_PRIORS)}, not {self.prior!r}")


def _as_stored(chips: list[Array]) -> Array:
    return normalised_chips(chips).astype(np.float16)
