"""What all chip classifiers share: "unknown", storage and scikit-learn's protocol.

The protocol is met by duck typing, since importing scikit-learn takes longer than naming a chip.
"""

import os
import sys
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.classify.explanation import Evidence, Explanation, ranked
from sonar_atr.classify.inputs import Chips, as_chips, labelled_chips, names_of
from sonar_atr.classify.verdict import Verdict
from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import UsageError
from sonar_atr.core.lengths import ClassLengths
from sonar_atr.core.modelfile import ModelState, StoredModel
from sonar_atr.core.targets import UNKNOWN


@dataclass(frozen=True, eq=False)
class Assessment:
    """What a method makes of n chips. `logits` (n, classes) give probabilities by softmax."""

    logits: Array
    familiarity: Array
    rejected: Array
    details: dict[str, Array] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True)
class Classifier(StoredModel):
    """Names chips. A method is a dataclass of its settings that implements the abstract methods.

    A training class called "unknown" holds examples of what to reject: a chip that falls in it
    is labelled "unknown", and its `best_class` is the likeliest of the others.
    """

    kind: ClassVar[Literal["classifier"]] = "classifier"
    stored_settings: ClassVar[tuple[str, ...]]
    """The settings that a model file holds."""

    seed: int = 0

    lengths_ = ClassLengths()
    """How long each class is, where its chips came from a scan with a scale."""

    @abstractmethod
    def _fit(self, chips: list[Array], class_ids: Array) -> None:
        """Learn from float32 chips. `class_ids` index `classes_`."""

    @abstractmethod
    def _assess(self, chips: list[Array]) -> Assessment:
        """Score one or more float32 chips."""

    @abstractmethod
    def _arrays(self) -> dict[str, Array]:
        """All that was learned, each array under the name that it has in a model file."""

    @abstractmethod
    def _restore(self, arrays: dict[str, Array]) -> None:
        """The inverse of `_arrays`."""

    def fit(self, chips: Chips, labels: ArrayLike, *, names: Sequence[str] | None = None) -> Self:
        """Learn from chips and their labels, which are all text or all numbers.

        Explanations call the chips by their `names`.
        """
        images, given = labelled_chips(chips, labels)
        classes, class_ids = np.unique(given, return_inverse=True)
        self.chip_names_: list[str] = names_of(images, names)
        self.classes_: Array = classes
        self.lengths_ = ClassLengths()
        try:
            self._fit(images, class_ids)
        except BaseException:
            del self.classes_
            raise
        return self

    def verdicts(self, chips: Chips) -> list[Verdict]:
        """Each chip's label, likeliest class, probability and the method's own measures."""
        return self._verdicts(self._assessed(chips))

    def predict(self, chips: Chips) -> Array:
        """Labels, "unknown" where rejected. Among labels that are numbers, that is -1 (or, if
        -1 or less names a class, one under the lowest), so that metrics still apply.
        """
        best, rejected = self._decide(self._assessed(chips))
        if self.classes_.dtype.kind == "U":
            return np.where(rejected, UNKNOWN, self.classes_[best])
        return np.where(rejected, min(self.classes_.min(), 0) - 1, self.classes_[best])

    def decision_function(self, chips: Chips) -> Array:
        """(n, classes) log-probabilities, in the order of `classes_`.

        For two classes, scikit-learn's own tools get what they require: (n,) log-odds.
        """
        scores = self.predict_log_proba(chips)
        # Its scorers, calibrator and pipelines all call this method by name, with no argument or
        # tag to ask for a shape, so the caller is all that tells them from a user's program.
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if len(self.classes_) == 2 and caller.startswith("sklearn."):
            return np.asarray(scores[:, 1] - scores[:, 0])
        return scores

    def predict_log_proba(self, chips: Chips) -> Array:
        """The logarithms of `predict_proba`."""
        return log_softmax(self._assessed(chips).logits)

    def predict_proba(self, chips: Chips) -> Array:
        """(n, classes) probabilities, given that a chip shows one of the classes."""
        return np.asarray(np.exp(self.predict_log_proba(chips)))

    def score_samples(self, chips: Chips) -> Array:
        """(n,) values in 0..1; larger is more like a trained class."""
        found = self._assessed(chips)
        named = np.exp(log_softmax(found.logits))[:, self._named()].sum(axis=1)
        return np.asarray(found.familiarity * named.round(12))

    def score(self, chips: Chips, labels: ArrayLike) -> float:
        """The share of chips that `predict` labels correctly."""
        images, names = labelled_chips(chips, labels)
        return float(np.mean(self.predict(images) == names))

    def explain(self, chip: ArrayLike) -> Explanation:
        """The scores that decided, each class's reconstruction, and its matched training chips."""
        raise UsageError(f"the method {self.method} has no reconstructions to show")

    def state(self) -> ModelState:
        self._require_fitted()
        plain = {name: _plain(getattr(self, name)) for name in self.stored_settings}
        learned = {
            "classes": self.classes_.tolist(),
            "lengths_m": self.lengths_.spans,
            "chip_names": self.chip_names_,
        }
        return ModelState(learned | plain, self._arrays())

    @classmethod
    def from_state(cls, state: ModelState) -> Self:
        model = cls(**{name: state.settings[name] for name in cls.stored_settings})
        model.classes_ = np.array(state.settings["classes"])
        model.lengths_ = ClassLengths(state.settings["lengths_m"])
        model.chip_names_ = state.settings["chip_names"]
        model._restore(state.arrays)
        return model

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {setting.name: getattr(self, setting.name) for setting in fields(self)}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.get_params():
                raise UsageError(f"{type(self).__name__} has no setting {name!r}")
            setattr(self, name, value)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(two_d_array=False, three_d_array=True),
        )

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"this {type(self).__name__} is not trained: call fit first")

    def _assessed(self, chips: Chips) -> Assessment:
        self._require_fitted()
        if images := as_chips(chips):
            return self._assess(images)
        return Assessment(np.zeros((0, len(self.classes_))), np.zeros(0), np.zeros(0, dtype=bool))

    def _explanation(
        self,
        assessment: Assessment,
        *,
        chip: Array,
        cue_scores: dict[str, Array],
        residuals: Array,
        reconstructions: Array,
        evidence: list[Evidence],
        rejection: str,
    ) -> Explanation:
        """From one chip's assessment.

        `evidence` is strongest first. `rejection` is the method's reason, should it reject.
        """
        (verdict,), classes = self._verdicts(assessment), tuple(map(str, self.classes_))
        probabilities = np.exp(log_softmax(assessment.logits[0]))
        order = [classes[k] for k in ranked(probabilities, cue_scores)]
        names = dict(enumerate(self.chip_names_))
        evidence = [replace(one, name=names.get(one.index, "")) for one in evidence]
        evidence = sorted(evidence, key=lambda one: order.index(one.label))
        if not assessment.rejected[0]:
            rejection = "like the examples to reject" if verdict.label == UNKNOWN else ""
        return Explanation(
            chip=chip,
            verdict=verdict,
            classes=classes,
            probabilities=probabilities,
            cue_scores=cue_scores,
            residuals=residuals,
            reconstructions=reconstructions,
            evidence=tuple(evidence),
            rejection=rejection,
        )

    def _named(self) -> Array:
        """Which classes are not the user's own "unknown"."""
        return np.array([str(name).casefold() != UNKNOWN for name in self.classes_])

    def _decide(self, found: Assessment) -> tuple[Array, Array]:
        named = self._named()
        best = np.where(named, found.logits, -np.inf).argmax(axis=1)
        return best, found.rejected | ~named[found.logits.argmax(axis=1)]

    def _verdicts(self, found: Assessment) -> list[Verdict]:
        best, rejected = self._decide(found)
        probabilities = np.exp(log_softmax(found.logits))
        probabilities[found.rejected] *= found.familiarity[found.rejected, None]
        return [
            Verdict(
                UNKNOWN if rejected[i] else str(self.classes_[k]),
                str(self.classes_[k]),
                float(probabilities[i, k]),
                {name: values[i].item() for name, values in found.details.items()},
            )
            for i, k in enumerate(best)
        ]


def log_softmax(logits: Array) -> Array:
    """Log-probabilities along the last axis."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def _plain(setting: Any) -> Any:
    """A setting as JSON holds it."""
    if isinstance(setting, os.PathLike):
        return os.fspath(setting)
    return setting.item() if isinstance(setting, np.generic) else setting
