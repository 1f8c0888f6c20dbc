"""Cross-validation that keeps near-duplicate chips, as from consecutive frames, together."""

from collections.abc import Iterator

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.features.chips import resized, unit_rows

_SIDE, _SLACK = 24, 2
_ALIKE = 0.75
_FOLDS = 5


def look_alike_groups(chips: list[Array], targets: Array) -> Array:
    """A group number for each chip. Chips of one class that correlate closely share a group.

    Links are made closest first, and stop short of giving one group over half of its class.
    """
    groups = np.arange(len(chips))
    for target in np.unique(targets):
        members = np.flatnonzero(targets == target)
        likeness = np.triu(_likeness([chips[i] for i in members]), 1)
        pairs = np.argwhere(likeness > _ALIKE)
        local = np.arange(len(members))
        sizes = np.ones(len(members), dtype=int)
        for i, j in pairs[np.argsort(-likeness[tuple(pairs.T)], kind="stable")].tolist():
            a, b = local[i], local[j]
            if a != b and (2 * (sizes[a] + sizes[b]) <= len(members) or likeness[i, j] > 0.98):
                local[local == b] = a
                sizes[a] += sizes[b]
        groups[members] = members[local]
    return groups


def held_out_folds(groups: Array, targets: Array, seed: int) -> Iterator[tuple[Array, Array]]:
    """The indices to train on and to test, for each fold. A class of one group is never tested."""
    rng, folds = np.random.default_rng(seed), np.full(len(groups), -1)
    for target in np.unique(targets):
        names, sizes = np.unique(groups[targets == target], return_counts=True)
        loads = rng.random(_FOLDS)
        for i in np.argsort(-sizes - rng.random(len(names))) if len(names) > 1 else ():
            folds[groups == names[i]] = loads.argmin()
            loads[loads.argmin()] += sizes[i]
    for fold in np.unique(folds[folds >= 0]):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def balanced_sample(targets: Array, most: int, seed: int) -> Array:
    """At most `most` indices, in order. Small classes stay whole; large ones are cut at random."""
    rng, ranks = np.random.default_rng(seed), np.empty(len(targets))
    for target in np.unique(targets):
        ranks[targets == target] = rng.permutation(np.count_nonzero(targets == target))
    return np.sort(np.argsort(ranks, kind="stable")[:most])


def _likeness(chips: list[Array]) -> Array:
    """The best correlation of each pair's detail over small shifts."""
    small = [resized(chip, _SIDE + 2 * _SLACK) for chip in chips]
    detail = np.array([image - cv2.GaussianBlur(image, (0, 0), 4) for image in small], dtype=float)

    def window(x: int, y: int) -> Array:
        return unit_rows(detail[:, y : y + _SIDE, x : x + _SIDE].reshape(len(chips), -1))

    middle, best = window(_SLACK, _SLACK), np.zeros((len(chips), len(chips)))
    for x, y in np.ndindex(2 * _SLACK + 1, 2 * _SLACK + 1):
        np.maximum(best, middle @ window(x, y).T, out=best)
    return np.asarray(np.maximum(best, best.T))
