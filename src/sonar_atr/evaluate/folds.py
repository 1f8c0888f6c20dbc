"""Splitting labelled frames for cross-validation."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from sonar_atr.core.errors import UnfitData
from sonar_atr.core.targets import LabelledFrame


def grouped_folds(frames: Sequence[LabelledFrame], count: int) -> list[list[int]]:
    """The frames' indices in `count` folds of whole groups, with like numbers of targets.

    A frame without a group is one of its own.
    """
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, frame in enumerate(frames):
        groups[index if frame.group is None else (frame.group,)].append(index)

    def weight(indices: list[int]) -> tuple[int, int]:
        return sum(len(frames[index].targets) for index in indices), len(indices)

    with_targets = sum(weight(group)[0] > 0 for group in groups.values())
    if with_targets < count:
        raise UnfitData(f"{count} folds need {count} groups with targets, not {with_targets}")
    folds: list[list[int]] = [[] for _ in range(count)]
    for group in sorted(groups.values(), key=weight, reverse=True):
        min(folds, key=weight if weight(group)[0] else len).extend(group)
    return [sorted(fold) for fold in folds]
