"""The training chips at one quality, and scoring new chips against them by every cue."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from sonar_atr.classify.pose_src.cues import CUES, CueScores
from sonar_atr.classify.pose_src.patches import (
    PATCHES,
    PIXELS,
    WHOLE,
    CodingProblems,
    PatchDictionary,
)
from sonar_atr.classify.pose_src.pose_search import PoseDictionary
from sonar_atr.classify.pose_src.preprocessing import PreparedChips
from sonar_atr.classify.pose_src.quality import Quality
from sonar_atr.classify.pose_src.ridge import KernelRidge
from sonar_atr.classify.residuals import concentration
from sonar_atr.core.arrays import Array
from sonar_atr.core.progress import progress
from sonar_atr.core.threads import map_threads, thread_count
from sonar_atr.features.chips import unit_rows
from sonar_atr.sparse.lasso import positive_codes
from sonar_atr.sparse.spike_slab import refine

BATCH = 32

_FIRST_REGRESSION = list(CUES).index("ridge")
_RIDGES = (0.3, 0.1)  # On likeness, and on pretrained features.
_SHORTLIST, _SHORTLISTED_CLASSES = 32, 10
_PENALTY, _SLAB, _SPIKE = 0.02, 0.05, 3e-4
_SOFT_MAXIMUM = 0.04
_LEFT_OUT = -2  # Under any likeness or correlation.


@dataclass(frozen=True, eq=False)
class References:
    """The training chips as they look at one quality.

    `likeness` (chips, chips) is their best match with each other. `ridge_weights` is (1, chips,
    classes), or (2, ...) with pretrained `embeddings`.
    """

    quality: Quality
    class_ids: Array
    pose_dictionary: PoseDictionary
    patch_dictionary: PatchDictionary
    likeness: Array
    embeddings: Array
    ridge_weights: Array

    @classmethod
    def of(
        cls, quality: Quality, chips: PreparedChips, class_ids: Array, old: Self | None = None
    ) -> Self:
        """From chips, after those of any `old` references. `class_ids` covers both."""
        coarse, embeddings = chips.filtered(quality, fine=False), chips.embeddings
        patches = PatchDictionary.of(chips.filtered(quality, fine=True))
        count, first = len(class_ids), len(class_ids) - len(chips)
        likeness = np.zeros((count, count), np.float16)
        if old is None:
            # The weaker the evidence, the more the prior on poses has to say.
            poses = PoseDictionary.learn(coarse, 0.18 if quality == Quality.NOISY else 0.08)
        else:
            poses, likeness[:first, :first] = old.pose_dictionary, old.likeness
            patches = old.patch_dictionary.joined(patches)
            embeddings = np.concatenate([old.embeddings, embeddings])
        poses = poses.extended(coarse)

        def match(start: int) -> None:
            found = poses.search(coarse[start : start + BATCH]).likeness
            likeness[first + start : first + start + BATCH] = found.max(axis=2)

        starts, step = range(0, len(chips), BATCH), 2 * thread_count()
        for at in progress(range(0, len(starts), step), "Matching training chips"):
            map_threads(match, starts[at : at + step])
        likeness[:first, first:] = likeness[first:, :first].T
        regressions = 2 if embeddings.size else 1
        weights = np.empty((regressions, count, class_ids.max() + 1), np.float32)
        references = cls(quality, class_ids, poses, patches, likeness, embeddings, weights)
        weights[:] = [ridge.weights for ridge in references._ridges]
        return references

    def score(self, chips: PreparedChips, prior: str, left_out: Array | None = None) -> CueScores:
        """`left_out` (chips, training chips) hides training chips from each chip."""

        def batch(start: int) -> tuple[CueScores, Array]:
            part = slice(start, start + BATCH)
            return self._coded(chips[part], prior, None if left_out is None else left_out[part])

        parts, likeness = zip(*map_threads(batch, range(0, len(chips), BATCH)), strict=True)
        cues = CueScores.joined(list(parts))
        for i, rows in enumerate(self._kernels(np.concatenate(likeness), chips.embeddings)):
            cues.scores[..., _FIRST_REGRESSION + i] = (
                rows @ self.ridge_weights[i]
                if left_out is None
                else self._ridges[i].held_out(rows, left_out)
            )
        return cues

    def _coded(
        self, chips: PreparedChips, prior: str, left_out: Array | None
    ) -> tuple[CueScores, Array]:
        """All cues but the regressions, and the likeness that those need."""
        matches = self.pose_dictionary.search(chips.filtered(self.quality, fine=False))
        likeness = matches.likeness
        if left_out is not None:
            likeness = np.where(left_out[..., None], _LEFT_OUT, likeness)
        best_picks, class_likeness = self._best_of_each_class(likeness)
        picks = self._shortlist(likeness, class_likeness)
        shortlist, poses = picks // 2, matches.poses(picks)
        fine = chips.filtered(self.quality, fine=True)
        problems = self.patch_dictionary.problems(fine, shortlist, poses)
        if left_out is not None:
            problems.correlations[:] *= ~np.take_along_axis(left_out, shortlist, axis=1)[:, None]
            problems.unposed[left_out] = _LEFT_OUT
        codes = self._codes(problems, shortlist, prior)

        membership = self._membership[shortlist].astype(float)
        explained = (codes * problems.correlations) @ membership
        class_codes = codes[:, WHOLE, :, None] * membership
        # |y - Ax|^2 = 1 - 2 x.A'y + x.A'Ax, as y has length 1.
        class_energy = (class_codes * (problems.grams[:, WHOLE] @ class_codes)).sum(axis=1)
        squared_residuals = 1 - 2 * explained[:, WHOLE] + class_energy
        scores = {
            "nearest": self._soft_maximum(likeness.max(axis=2)),
            "patches": np.einsum("np,npc->nc", problems.patch_weights, explained[:, PATCHES]),
            "whole": explained[:, WHOLE],
            "pixels": explained[:, PIXELS],
            "unposed": self._soft_maximum(problems.unposed) ** 2 * chips.noise_ratios[:, None],
            "rarity": np.broadcast_to(-np.log(self._class_sizes), class_likeness.shape),
        }
        cosines = unit_rows(chips.embeddings) @ self._unit_embeddings.T
        if left_out is not None:
            cosines[left_out] = 0
        members = [np.flatnonzero(own) for own in self._membership.T]
        nearest = np.stack([own[cosines[:, own].argmax(axis=1)] for own in members], axis=1)
        unscored = np.zeros(class_likeness.shape)
        cues = CueScores(
            scores=np.stack([scores.get(name, unscored) for name in CUES], axis=-1),
            shortlist=shortlist,
            poses=poses,
            codes=codes[:, WHOLE],
            residuals=np.sqrt(np.maximum(squared_residuals, 0)),
            sci=concentration(class_codes.sum(axis=1)),
            closest=best_picks // 2,
            closest_poses=matches.poses(best_picks),
            likeness=class_likeness,
            nearest=nearest,
            cosines=np.take_along_axis(cosines, nearest, axis=1),
        )
        return cues, matches.likeness.max(axis=2)

    def _soft_maximum(self, likeness: Array) -> Array:
        """(chips, classes) from (chips, training chips)."""
        totals = np.exp(likeness.astype(float) / _SOFT_MAXIMUM) @ self._membership
        return np.asarray(_SOFT_MAXIMUM * np.log(np.maximum(totals / self._class_sizes, 1)))

    def _best_of_each_class(self, likeness: Array) -> tuple[Array, Array]:
        """(chips, classes) picks, as `PoseMatches.poses` takes them, and their likeness."""
        by_pick = likeness.reshape(len(likeness), -1)
        class_picks = [np.flatnonzero(own.repeat(2)) for own in self._membership.T]
        best = np.stack([picks[by_pick[:, picks].argmax(axis=1)] for picks in class_picks], axis=1)
        return best, np.take_along_axis(by_pick, best, axis=1)

    def _shortlist(self, likeness: Array, class_likeness: Array) -> Array:
        """The best picks, which always include the best of each likely class."""
        bar = np.sort(class_likeness, axis=1)[:, -_SHORTLISTED_CLASSES:][:, :1]
        leads_its_class = likeness == class_likeness[:, self.class_ids, None]
        is_assured = leads_its_class & (likeness >= bar[..., None])
        merit = (likeness + is_assured).reshape(len(likeness), -1)
        return np.argsort(-merit, axis=1, kind="stable")[:, :_SHORTLIST]

    def _codes(self, problems: CodingProblems, shortlist: Array, prior: str) -> Array:
        grams = problems.grams + _SLAB * np.eye(shortlist.shape[1])
        if prior == "laplace":
            return positive_codes(grams, problems.correlations, _PENALTY)
        # Classes are equally likely, so the odds against one atom grow with its class's size.
        odds_against = 2 * self._class_sizes * len(self._class_sizes)
        costs = _SPIKE * np.log(odds_against)[self.class_ids[shortlist]]
        codes = np.empty(problems.correlations.shape)
        for i, j in np.ndindex(codes.shape[:2]):
            codes[i, j] = refine(grams[i, j], problems.correlations[i, j], costs[i], True)
        return codes

    def _kernels(self, likeness: Array, embeddings: Array) -> list[Array]:
        """Each regression's Gaussian kernel between some chips and the training chips."""
        cosines = [likeness.astype(np.float32)]
        if embeddings.size:
            mean, deviation = self.embeddings.mean(axis=0), self.embeddings.std(axis=0) + 1e-3
            trained, given = (
                unit_rows((vectors - mean) / deviation) for vectors in (self.embeddings, embeddings)
            )
            cosines.append(given @ trained.T)
        return [np.exp(2 * (cosine - 1)) for cosine in cosines]

    @cached_property
    def _ridges(self) -> list[KernelRidge]:
        kernels = zip(self._kernels(self.likeness, self.embeddings), _RIDGES, strict=False)
        return [KernelRidge(kernel, self.class_ids, ridge) for kernel, ridge in kernels]

    @cached_property
    def _unit_embeddings(self) -> Array:
        return unit_rows(self.embeddings)

    @cached_property
    def _membership(self) -> Array:
        """(training chips, classes): which class each is of."""
        return np.asarray(self.class_ids[:, None] == np.arange(self.class_ids.max() + 1))

    @cached_property
    def _class_sizes(self) -> Array:
        return np.bincount(self.class_ids)
