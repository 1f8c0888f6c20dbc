"""What an expert's matches and code look like as pictures."""

import numpy as np

from sonar_atr.classify.explanation import Evidence
from sonar_atr.classify.pose_src.chips import CHIP_PX
from sonar_atr.classify.pose_src.cues import CueScores
from sonar_atr.classify.pose_src.warp import pose_maps, warp
from sonar_atr.classify.residuals import class_reconstructions
from sonar_atr.core.arrays import Array
from sonar_atr.features.chips import unit_rows

_AS_IT_LIES = np.array([0, 0, 1, 0, 0])


def matched_chips(
    cues: CueScores, training_chips: Array, numbers: Array, labels: Array
) -> list[Evidence]:
    """For one chip: each class's closest training chip, and then its nearest by a network's
    features, as that lies; then the code's others by their shares.
    """
    (code,), (shortlist,), (closest,) = cues.codes, cues.shortlist, cues.closest
    coded = np.argsort(-code)[: np.count_nonzero(code)]
    # A chip may be in the code both plain and mirrored. It is shown once, with both shares.
    shares = np.bincount(shortlist, code, len(labels)) / (code.sum() or 1)
    poses = dict(zip(closest, cues.closest_poses[0], strict=True))
    for chip in cues.nearest[cues.cosines > 0]:
        poses.setdefault(chip, _AS_IT_LIES)
    for atom in coded:
        poses.setdefault(shortlist[atom], cues.poses[0, atom])
    images = _aligned(training_chips[list(poses)], np.array(list(poses.values())))
    return [
        Evidence(int(numbers[i]), str(labels[i]), float(shares[i]), image)
        for i, image in zip(poses, images, strict=True)
    ]


def reconstructions(chip: Array, cues: CueScores, training_chips: Array, class_ids: Array) -> Array:
    """For one chip: each class's aligned training chips, added up in the code's proportions."""
    (code,), (shortlist,), (poses,) = cues.codes, cues.shortlist, cues.poses
    aligned = _aligned(training_chips[shortlist], poses).reshape(len(code), -1)
    atoms = unit_rows(aligned - aligned.mean(axis=1, keepdims=True))
    parts = class_reconstructions(atoms, class_ids[shortlist], code, class_ids.max() + 1)
    contrast = np.linalg.norm(chip - chip.mean())
    return np.asarray(chip.mean() + contrast * parts).reshape(-1, CHIP_PX, CHIP_PX)


def _aligned(chips: Array, poses: Array) -> Array:
    return warp(chips, np.arange(len(chips)), pose_maps(*poses.T), CHIP_PX)
