"""What each source of evidence says of a chip, against the training chips in one condition."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from sonar_atr.classify.patches import PATCHES, PIXELS, WHOLE, PatchDictionary, Problems
from sonar_atr.classify.pose_search import PoseDictionary
from sonar_atr.classify.residuals import concentration
from sonar_atr.classify.ridge import KernelRidge
from sonar_atr.core.arrays import Array
from sonar_atr.core.progress import progress
from sonar_atr.core.threads import map_threads, thread_count
from sonar_atr.features.chips import unit_rows
from sonar_atr.features.conditions import Condition, Prepared
from sonar_atr.sparse.lasso import positive_codes
from sonar_atr.sparse.spike_slab import refine

SOURCES = ("nearest", "ridge", "patches", "whole", "pixels", "rarity", "pretrained")

_SHORTLIST, _CLASSES_HEARD = 32, 10
_PENALTY, _SLAB, _SPIKE = 0.02, 0.05, 5e-4
_SOFT_MAXIMUM = 0.04
_BATCH = 32


@dataclass(frozen=True, eq=False)
class Findings:
    """For n chips: `scores` (n, classes, sources), and the sparse codes behind some of them.

    `codes` (n, k) weigh the training chips `picked` (n, k) at `poses` (n, k, 5). `residuals` and
    `likeness` (n, classes) are each class's own residual and its best pose's match.
    """

    scores: Array
    picked: Array
    poses: Array
    codes: Array
    residuals: Array
    likeness: Array
    sci: Array
    dbg: Array

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(frozen=True, eq=False)
class Sources:
    """The training chips as they look in one condition.

    `likeness` (chips, chips) is their best match with each other. `embeddings` has no columns
    without a pretrained network. The two `weights` are those of kernel ridge regressions.
    """

    condition: Condition
    targets: Array
    dictionary: PoseDictionary
    patches: PatchDictionary
    likeness: Array
    embeddings: Array
    pose_weights: Array
    embedding_weights: Array

    @classmethod
    def empty(cls, condition: Condition, chips: Prepared) -> Self:
        """Sources that know no chip yet, with components that suit `chips`."""
        coarse = chips.detail(condition, fine=False)
        none, square = np.zeros(0, np.int64), np.zeros((0, 0), np.float16)
        patches = PatchDictionary.of(coarse[:1])
        patches = PatchDictionary(patches.fields[:0], patches.pixels[:0])
        embeddings = chips.embeddings[:0]
        dictionary = PoseDictionary.learn(coarse)
        return cls(condition, none, dictionary, patches, square, embeddings, square, square)

    def extended(self, chips: Prepared, targets: Array) -> Self:
        """These sources with more chips. `targets` covers the old chips and then the new."""
        coarse, old = chips.detail(self.condition, fine=False), len(self.targets)
        dictionary = self.dictionary.extended(coarse)
        likeness = np.zeros((len(targets), len(targets)), np.float16)
        likeness[:old, :old] = self.likeness

        def match(start: int) -> None:
            found = dictionary.search(coarse[start : start + _BATCH]).likeness
            likeness[old + start : old + start + _BATCH] = found.max(axis=2)

        starts, task = (
            range(0, len(coarse), _BATCH),
            f"Matching {self.condition.name.lower()} chips",
        )
        for first in progress(range(0, len(starts), 2 * thread_count()), task):
            map_threads(match, starts[first : first + 2 * thread_count()])
        likeness[:old, old:] = likeness[old:, :old].T
        fine = chips.detail(self.condition, fine=True)
        grown = replace(
            self,
            targets=targets,
            dictionary=dictionary,
            patches=self.patches.joined(PatchDictionary.of(fine)),
            likeness=likeness,
            embeddings=np.concatenate([self.embeddings, chips.embeddings]),
        )
        return replace(
            grown, pose_weights=grown._ridges[0].weights, embedding_weights=grown._ridges[1].weights
        )

    def examine(self, chips: Prepared, prior: str, left_out: Array | None = None) -> Findings:
        """Score chips. `left_out` (chips, training chips) hides training chips from each."""

        def batch(start: int) -> tuple[Findings, Array]:
            part = slice(start, start + _BATCH)
            return self._coded(chips[part], prior, None if left_out is None else left_out[part])

        parts = map_threads(batch, range(0, len(chips), _BATCH))
        found = Findings.joined([part[0] for part in parts])
        kernels = (
            _kernel(np.concatenate([part[1] for part in parts])),
            self._alike(chips.embeddings),
        )
        for i, name in enumerate(("ridge", "pretrained")[: 1 + bool(self.embeddings.size)]):
            found.scores[..., SOURCES.index(name)] = (
                kernels[i] @ (self.pose_weights, self.embedding_weights)[i]
                if left_out is None
                else self._ridges[i].held_out(kernels[i], left_out)
            )
        return found

    def _coded(self, chips: Prepared, prior: str, left_out: Array | None) -> tuple[Findings, Array]:
        matches = self.dictionary.search(chips.detail(self.condition, fine=False))
        likeness = matches.likeness
        if left_out is not None:
            likeness = np.where(left_out[..., None], -2, likeness)
        by_class = np.stack([likeness[:, own].max(axis=(1, 2)) for own in self._members.T], axis=1)
        picks = self._shortlist(likeness, by_class)
        picked, poses = picks // 2, matches.poses(picks)
        problems = self.patches.problems(chips.detail(self.condition, fine=True), picked, poses)
        if left_out is not None:
            problems.correlations[:] *= ~np.take_along_axis(left_out, picked, axis=1)[:, None]
        codes = self._codes(problems, picked, prior)

        owners = self._members[picked].astype(float)
        explained = (codes * problems.correlations) @ owners
        parts = codes[:, WHOLE, :, None] * owners
        energy = (parts * (problems.grams[:, WHOLE] @ parts)).sum(axis=1)
        sizes = self._members.sum(axis=0)
        soft = np.exp(likeness.max(axis=2).astype(float) / _SOFT_MAXIMUM) @ self._members / sizes
        nearest = _SOFT_MAXIMUM * np.log(soft)
        scores = {
            "nearest": np.maximum(nearest, 0),
            "patches": np.einsum("np,npc->nc", problems.shares, explained[:, PATCHES]),
            "whole": explained[:, WHOLE],
            "pixels": explained[:, PIXELS],
            "rarity": np.broadcast_to(-np.log(sizes), nearest.shape),
        }
        found = Findings(
            scores=np.stack([scores.get(name, 0 * nearest) for name in SOURCES], axis=-1),
            picked=picked,
            poses=poses,
            codes=codes[:, WHOLE],
            residuals=np.sqrt(np.maximum(1 - 2 * explained[:, WHOLE] + energy, 0)),
            likeness=by_class,
            sci=concentration(parts.sum(axis=1)),
            dbg=np.stack(
                [
                    (problems.correlations[:, j, :, None] * owners).max(axis=1)
                    for j in (WHOLE, PIXELS)
                ],
                -1,
            ),
        )
        return found, matches.likeness.max(axis=2)

    def _shortlist(self, likeness: Array, by_class: Array) -> Array:
        """The best (training chip, mirrored) pairs, with the best of each likely class."""
        heard = np.sort(by_class, axis=1)[:, -_CLASSES_HEARD:][:, :1]
        leaders = (likeness == by_class[:, self.targets, None]) & (likeness >= heard[..., None])
        merit = (likeness + leaders).reshape(len(likeness), -1)
        return np.argsort(-merit, axis=1, kind="stable")[:, :_SHORTLIST]

    def _codes(self, problems: Problems, picked: Array, prior: str) -> Array:
        grams = problems.grams + _SLAB * np.eye(picked.shape[1])
        codes = positive_codes(grams, problems.correlations, _PENALTY)
        if prior == "spike-slab":
            # Each class is as likely as any other, so one atom of a large class is less so.
            sizes = self._members.sum(axis=0)
            costs = _SPIKE * np.log(2 * sizes * len(sizes))[self.targets[picked]]
            for i, j in np.ndindex(codes.shape[:2]):
                codes[i, j] = refine(grams[i, j], problems.correlations[i, j], costs[i], True)
        return codes

    def _alike(self, embeddings: Array) -> Array:
        """Kernel rows of pretrained embeddings, whose channels count equally."""
        mean, deviation = self.embeddings.mean(axis=0), self.embeddings.std(axis=0) + 1e-3
        ours, theirs = (unit_rows((e - mean) / deviation) for e in (self.embeddings, embeddings))
        return _kernel(theirs @ ours.T)

    @cached_property
    def _ridges(self) -> tuple[KernelRidge, ...]:
        classes = self._members.shape[1]
        pose = KernelRidge(_kernel(self.likeness), self.targets, classes, 0.3)
        if not self.embeddings.size:
            return pose, pose
        return pose, KernelRidge(self._alike(self.embeddings), self.targets, classes, 0.1)

    @cached_property
    def _members(self) -> Array:
        return np.asarray(self.targets[:, None] == np.arange(self.targets.max() + 1))


def _kernel(likeness: Array) -> Array:
    return np.asarray(np.exp(2 * (likeness.astype(np.float32) - 1)))
