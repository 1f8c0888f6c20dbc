"""The field's measure of a detector: the share of objects found against false alarms."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import UsageError
from sonar_atr.core.targets import Detection, LabelledFrame
from sonar_atr.detect.matching import spotted

_RESAMPLES = 400
_LEAST_GROUPS = 5


@dataclass(frozen=True)
class OperatingPoint:
    """What a threshold gives. `found_low` and `found_high` bound a 95% confidence interval."""

    threshold: float
    false_alarms: float
    found: float | None
    found_low: float | None
    found_high: float | None


class FalseAlarmCurve:
    """Objects found, whatever their class, against false alarms a unit of ground searched.

    `shapes` are the frames' rows and columns, and `units` the ground of each: 1 if left out.
    Only complete frames count, as no others show all their false alarms. Intervals come from
    drawing whole groups with replacement, or frames where there are under five groups.
    """

    def __init__(
        self,
        frames: Sequence[LabelledFrame],
        found: Sequence[Sequence[Detection]],
        shapes: Sequence[tuple[int, ...]],
        units: Sequence[float] | None = None,
    ) -> None:
        kept = [index for index, frame in enumerate(frames) if frame.is_complete]
        groups = _group_numbers([frames[index] for index in kept])
        rows = [
            (score, is_hit, group)
            for index, group in zip(kept, groups, strict=True)
            for score, is_hit in spotted(frames[index], found[index], shapes[index])
        ]
        table = np.array(sorted(rows, key=lambda row: -row[0])).reshape(-1, 3)
        self._scores, self._is_hit = table[:, 0], table[:, 1] > 0
        self._group = table[:, 2].astype(int)
        # A threshold cannot fall between equal scores.
        self._cuts = np.flatnonzero(np.diff(self._scores, prepend=np.inf, append=-np.inf))
        self._targets = np.bincount(groups, [len(frames[index].targets) for index in kept])
        self._units = np.bincount(groups, [units[index] if units else 1 for index in kept])
        count, rng = len(self._units), np.random.default_rng(0)
        draws = rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        self._draws = [np.ones(count), *draws]

    def at_rates(self, rates: Sequence[float]) -> list[OperatingPoint]:
        """For each rate of false alarms, the lowest threshold that keeps within it."""
        curves = [self._curve(times) for times in self._draws]
        lasts = [np.searchsorted(alarms, rates, side="right") - 1 for _, alarms in curves]
        shares = np.transpose([found[last] for (found, _), last in zip(curves, lasts, strict=True)])
        return [
            _point(self._threshold(self._cuts[last]), curves[0][1][last], column)
            for last, column in zip(lasts[0], shares, strict=True)
        ]

    def at_threshold(self, threshold: float) -> OperatingPoint:
        cut = np.searchsorted(self._cuts, np.sum(self._scores >= threshold))
        found, alarms = np.transpose([np.take(self._curve(t), cut, axis=1) for t in self._draws])
        return _point(threshold, alarms[0], found)

    def _curve(self, times: Array) -> tuple[Array, Array]:
        """The share found and the false alarms at each cut, with each group counted `times`."""
        counted, targets = times[self._group], times @ self._targets
        hits, alarms = (
            np.cumsum(np.r_[0, counted * kind]) for kind in (self._is_hit, ~self._is_hit)
        )
        found = hits[self._cuts] / (targets or np.nan)
        return found, alarms[self._cuts] / max(times @ self._units, 1e-12)

    def _threshold(self, count: int) -> float:
        """A short number that keeps just the best `count` detections."""
        above, below = np.r_[1, self._scores, -1][count : count + 2].tolist()
        rounded = (float(np.floor(above * 10**digits) / 10**digits) for digits in range(3, 9))
        return next((value for value in rounded if below < value <= above), above)


def check_operating_point(threshold: float | None, false_alarms: float | None) -> None:
    if threshold is not None and false_alarms is not None:
        raise UsageError("give a threshold or a number of false alarms, not both")
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"threshold must be from 0 to 1, not {threshold:g}")
    if false_alarms is not None and not 0 <= false_alarms < math.inf:
        raise UsageError(f"false alarms must be a number from 0 up, not {false_alarms:g}")


def _group_numbers(frames: Sequence[LabelledFrame]) -> list[int]:
    names: list[Hashable] = [i if f.group is None else (f.group,) for i, f in enumerate(frames)]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    if len(numbers) < _LEAST_GROUPS:
        return list(range(len(frames)))
    return [numbers[name] for name in names]


def _point(threshold: float, false_alarms: float, shares: Array) -> OperatingPoint:
    """`shares` has the share found in the data, and then in each resample of it."""
    if np.isnan(shares[0]):
        return OperatingPoint(threshold, float(false_alarms), None, None, None)
    low, high = np.nanpercentile(shares, (2.5, 97.5)).tolist()
    return OperatingPoint(threshold, float(false_alarms), float(shares[0]), low, high)
