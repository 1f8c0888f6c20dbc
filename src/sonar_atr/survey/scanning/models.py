"""Running a scan's models on a sheet: detectors, then classifiers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from sonar_atr.core.arrays import Array
from sonar_atr.core.contacts import Sighting
from sonar_atr.core.frames import Frame
from sonar_atr.core.modelfile import StoredModel
from sonar_atr.core.targets import CLUTTER, UNKNOWN, Detection
from sonar_atr.core.threads import map_threads
from sonar_atr.detect.anomaly import AnomalyDetector
from sonar_atr.detect.base import Detector
from sonar_atr.detect.suppress import suppress
from sonar_atr.survey.sources.sheets import Sheet
from sonar_atr.survey.sources.tiles import Needs

if TYPE_CHECKING:
    from sonar_atr.classify import Classifier

MAX_SIGHTINGS = 20_000
"""A file keeps its best so many, which bounds a scan's memory."""
_FITS = 0.1
_SAY = 0.6


class ScanModels:
    """The models of a scan. With no detector among them, it takes the finder."""

    def __init__(self, models: Sequence[StoredModel], threshold: float | None) -> None:
        self._detectors = [m for m in models if isinstance(m, Detector)] or [AnomalyDetector()]
        self.classifiers = [cast("Classifier", m) for m in models if m.kind == "classifier"]
        self._asked = threshold
        own = min(model.threshold_ for model in self._detectors)
        self.threshold = own if threshold is None else threshold
        resolutions_m = filter(None, (model.resolution_m_ for model in self._detectors))
        is_trained = all(model.is_trained for model in self._detectors)
        self.needs = Needs(min(resolutions_m, default=None), is_trained)

    def search(self, sheets: Sequence[Sheet]) -> list[Sighting]:
        """What a tile's sheets show, measured and named."""

        def measured(sheet: Sheet) -> list[tuple[Sighting, Array | None]]:
            return [
                (sheet.sighting(one, one.score), sheet.chip(one) if self.classifiers else None)
                for one in self.detect(sheet.frame)
            ]

        # A trained detector spreads its own work over the cores.
        each = map if self.needs.is_trained else map_threads
        found = [one for some in each(measured, sheets) for one in some]
        chips = [chip for _, chip in found if chip is not None]
        return self.named([sighting for sighting, _ in found], chips)

    def detect(self, frame: Frame, share: float = 1.0) -> list[Detection]:
        """One detection an object, best first, down to `share` of the threshold."""
        found = []
        for model in self._detectors:
            threshold = model.threshold_ if self._asked is None else self._asked
            found.append(model.detect(frame, threshold=max(share, model.weakest_share) * threshold))
        # At a low threshold, even one detector lists an object under several classes.
        overlap = 0.95 if len(found) == 1 else 0.3
        return suppress((one for some in found for one in some), overlap)

    def named(self, sightings: list[Sighting], chips: Sequence[Array]) -> list[Sighting]:
        """Each sighting with the label of the first classifier that does not reject its chip.

        A class of quite another length is rejected too.
        """
        if not self.classifiers or not sightings:
            return sightings
        labels, scores = [UNKNOWN] * len(chips), [sighting.score for sighting in sightings]
        for classifier in self.classifiers:
            verdicts = classifier.verdicts(chips)
            fits = classifier.lengths_.plausibility
            labels = [
                new.label if label == UNKNOWN and fits(new.label, one.length_m) > _FITS else label
                for label, new, one in zip(labels, verdicts, sightings, strict=True)
            ]
            classes = [str(name) for name in classifier.classes_]
            if CLUTTER in classes:
                clutter = classifier.predict_proba(chips)[:, classes.index(CLUTTER)]
                scores = list(map(_reranked, scores, clutter.tolist()))
        return [
            replace(sighting, label=label, score=score)
            for sighting, label, score in zip(sightings, labels, scores, strict=True)
        ]


def _reranked(score: float, clutter: float) -> float:
    """A score's odds, times a classifier's odds against clutter to the power `_SAY`.

    Reviews start from the best contacts, so a classifier that they taught knows little of the
    weak ones. Alone, it ranks those worse than their own scores do.
    """
    clutter = min(max(clutter, 1e-4), 1 - 1e-4)
    weighed: float = score * ((1 - clutter) / clutter) ** _SAY
    return weighed / (weighed + 1 - score)


def best_of(sightings: Sequence[Sighting], notes: set[str]) -> list[Sighting]:
    """At most MAX_SIGHTINGS, best first."""
    if len(sightings) > MAX_SIGHTINGS:
        notes.add(f"only the best {MAX_SIGHTINGS:,} contacts were kept")
    return sorted(sightings, key=lambda sighting: -sighting.score)[:MAX_SIGHTINGS]
