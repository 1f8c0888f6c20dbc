"""Cross-validation that keeps near-duplicate chips, as from consecutive frames, together."""

from collections.abc import Iterator
from functools import reduce

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.features.chips import resized, unit_rows

_SIDE, _SLACK = 24, 2
_ALIKE, _SAME = 0.75, 0.98
_NEIGHBOURS, _ROWS = 32, 512
_FOLDS = 5


def look_alike_groups(chips: list[Array], class_ids: Array) -> Array:
    """A group number for each chip. Chips of one class that correlate closely share a group.

    Links are made closest first, and only copies may give one group over half of its class.
    """
    groups = np.arange(len(chips))
    for class_id in np.unique(class_ids):
        members = np.flatnonzero(class_ids == class_id)
        local = np.arange(len(members))
        sizes = np.ones(len(members), dtype=int)
        for correlation, i, j in sorted(_links([chips[i] for i in members]), reverse=True):
            a, b = local[i], local[j]
            stays_small = 2 * (sizes[a] + sizes[b]) <= len(members)
            if a != b and (stays_small or correlation > _SAME):
                local[local == b] = a
                sizes[a] += sizes[b]
        groups[members] = members[local]
    return groups


def held_out_folds(groups: Array, class_ids: Array, seed: int) -> Iterator[tuple[Array, Array]]:
    """The indices to train on and to test, for each fold. A class of one group is never tested."""
    rng, folds = np.random.default_rng(seed), np.full(len(groups), -1)
    for class_id in np.unique(class_ids):
        names, sizes = np.unique(groups[class_ids == class_id], return_counts=True)
        loads = rng.random(_FOLDS)
        if len(names) == 1:
            continue
        largest_first = np.argsort(-sizes - rng.random(len(names)))
        for i in largest_first:
            folds[groups == names[i]] = loads.argmin()
            loads[loads.argmin()] += sizes[i]
    for fold in np.unique(folds[folds >= 0]):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def balanced_sample(class_ids: Array, most: int, seed: int) -> Array:
    """At most `most` indices, in order. Small classes stay whole; large ones are cut at random."""
    rng, ranks = np.random.default_rng(seed), np.empty(len(class_ids))
    for class_id in np.unique(class_ids):
        ranks[class_ids == class_id] = rng.permutation(np.count_nonzero(class_ids == class_id))
    return np.sort(np.argsort(ranks, kind="stable")[:most])


def balanced_weights(class_ids: Array, given: Array) -> Array:
    """Weights under which classes count equally, and which add up to the chips that they are worth.

    Two chips that stand for a whole class are still only two chips' worth of evidence.
    """
    balanced = given / np.bincount(class_ids, given)[class_ids]
    effective_count = min(given.sum(), balanced.sum() ** 2 / (balanced @ balanced))
    return np.asarray(balanced * effective_count / balanced.sum())


def _links(chips: list[Array]) -> Iterator[tuple[float, int, int]]:
    """Pairs that are alike, by the best correlation of their detail over small shifts."""
    small = [resized(chip, _SIDE + 2 * _SLACK) for chip in chips]
    detail = np.array([image - cv2.GaussianBlur(image, (0, 0), 4) for image in small], np.float32)

    def window(images: Array, x: int, y: int) -> Array:
        return unit_rows(images[:, y : y + _SIDE, x : x + _SIDE].reshape(len(images), -1))

    middles, shifts = window(detail, _SLACK, _SLACK), range(2 * _SLACK + 1)
    for start in range(0, len(chips), _ROWS):
        some = detail[start : start + _ROWS]
        best = reduce(np.maximum, (window(some, x, y) @ middles.T for x in shifts for y in shifts))
        for i, row in enumerate(best, start):
            nearest = np.argsort(row)[-_NEIGHBOURS:]
            yield from ((float(row[j]), i, int(j)) for j in nearest[row[nearest] > _ALIKE])
