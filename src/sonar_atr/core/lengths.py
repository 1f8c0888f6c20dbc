"""Size as evidence of class: a 1 m object is not a wreck."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

_SLACK = math.log(1.5)
_FEW_SLACK = math.log(2)  # Divided by the number of examples, since few show little of a class.
_FALL = math.log(1.35)  # The deviation of the bell by which plausibility falls beyond the slack.


@dataclass(frozen=True)
class ClassLengths:
    """For each class that has any: its least and greatest length in metres, and their number."""

    spans: Mapping[str, tuple[float, float, int]] = field(default_factory=dict)

    def including(self, lengths_m: Iterable[tuple[str, float]]) -> "ClassLengths":
        """These spans, widened by more classes and lengths."""
        spans = defaultdict(lambda: (math.inf, 0.0, 0), self.spans)
        for label, length_m in lengths_m:
            least, most, count = spans[label]
            if length_m > 0:
                spans[label] = min(least, float(length_m)), max(most, float(length_m)), count + 1
        return ClassLengths({label: span for label, span in spans.items() if span[2]})

    def plausibility(self, label: str, length_m: float | None, *, is_cut: bool = False) -> float:
        """1 for a length like those seen, or where either is not known; towards 0 far from them.

        An object that `is_cut` by the picture's edge may be longer than it shows.
        """
        if not length_m or label not in self.spans:
            return 1.0
        least, most, count = self.spans[label]
        beyond = max(math.log(length_m / most), 0 if is_cut else math.log(least / length_m))
        excess = max(beyond - _SLACK - _FEW_SLACK / count, 0)
        return math.exp(-((excess / _FALL) ** 2) / 2)
