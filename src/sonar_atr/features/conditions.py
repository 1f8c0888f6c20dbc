"""A chip's condition, and preparing two chips so that they can be compared in it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import cv2
import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.features.chips import resized
from sonar_atr.features.embedding import embed
from sonar_atr.features.pretrained import Backbone

CHIP_PX = 96
WORKING_PX = 48

_NOISY_GRAIN = 0.3
_BLURRED_DETAIL = 7.0
_RIM = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))


class Condition(IntEnum):
    CLEAR = 0
    NOISY = 1
    BLURRED = 2


@dataclass(frozen=True, eq=False)
class Prepared:
    """Working images, the condition of each, and pretrained embeddings (or no columns)."""

    images: Array
    conditions: Array
    embeddings: Array

    @classmethod
    def of(cls, chips: Array, backbone: Backbone | None = None) -> Self:
        """From standard chips."""
        images, conditions = zip(*map(working_image, chips), strict=True)
        embeddings = np.zeros((len(chips), 0), np.float32)
        if backbone is not None:
            noisy = [condition == Condition.NOISY for condition in conditions]
            calm = [_smooth(c, 2) if n else c for c, n in zip(chips, noisy, strict=True)]
            embeddings = embed(backbone, np.array(calm))
        return cls(np.array(images), np.array(conditions), embeddings)

    def __getitem__(self, which: slice | Array) -> Self:
        return type(self)(self.images[which], self.conditions[which], self.embeddings[which])

    def __len__(self) -> int:
        return len(self.images)


def standard_chip(chip: Array) -> Array:
    """A chip at `CHIP_PX` with its largest magnitude 1, which takes out the gain."""
    chip = resized(chip, CHIP_PX)
    return np.asarray(chip / (np.abs(chip).max() or np.float32(1)))


def working_image(chip: Array) -> tuple[Array, Condition]:
    """A standard chip at `WORKING_PX`, filled in where it has no data, and its condition."""
    image = resized(chip, WORKING_PX)
    if image.min() < 0 and (floor := float(_smooth(image, 4).min())) < -0.5 * image.mean():
        image = image - floor  # Decibels or centred values: make them intensities.
    noise = _noise_variance(image)
    if noise > _NOISY_GRAIN * image.var():
        condition = Condition.NOISY
    elif _curvature(image) < _BLURRED_DETAIL * _curvature(_smooth(image, 2)):
        condition = Condition.BLURRED
    else:
        condition = Condition.CLEAR
    return _filled(image, noise**0.5), condition


def softened(image: Array, sigma_px: float) -> Array:
    """Smoothed, with highlights raised over the seabed's texture, and a deviation of 1 or 0."""
    image = np.maximum(_smooth(image, sigma_px), 0)
    image *= np.sqrt(image)
    (mean,), (deviation,) = (part[0] for part in cv2.meanStdDev(image))
    return np.asarray(image * np.float32(1 / deviation if deviation > 1e-5 * mean else 0))


def degraded(chip: Array, condition: Condition, rng: np.random.Generator) -> Array:
    """A standard chip as it might look in a worse condition."""
    if condition == Condition.CLEAR or working_image(chip)[1] == condition:
        return chip
    if condition == Condition.BLURRED:
        return _smooth(chip, rng.uniform(2.5, 4.5))
    deviation = np.float32(chip.std() * rng.uniform(1.5, 3.5))
    return np.asarray(chip + deviation * rng.standard_normal(chip.shape, np.float32))


def _smooth(image: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma_px, borderType=cv2.BORDER_REFLECT)


def _noise_variance(image: Array) -> float:
    """From the finest chequer pattern, in which objects have almost no energy."""
    across = image[:, ::2] - image[:, 1::2]
    return cv2.norm(across[::2] - across[1::2], cv2.NORM_L2SQR) / image.size


def _curvature(image: Array) -> float:
    return cv2.norm(cv2.Laplacian(image, -1), cv2.NORM_L2SQR)


def _filled(image: Array, noise: float) -> Array:
    """Continue the seabed over the black beyond a fan or swath, whose edge outshines any object.

    That black lies outside the convex hull of the echoes, whereas a shadow lies inside it.
    """
    smooth = _smooth(image, 1.5)
    level = np.partition(smooth, 3 * smooth.size // 4, axis=None)[3 * smooth.size // 4]
    echoes = smooth > min(max(0.1 * level, 0.66 * noise), 0.5 * level)
    if echoes.all() or not echoes.any():
        return image
    outlines = cv2.findContours(echoes.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(max(outlines[0], key=cv2.contourArea))
    valid = cv2.erode(cv2.fillConvexPoly(np.zeros_like(image), hull, 1), _RIM)
    if valid.all() or valid.mean() < 0.25:
        return image
    seabed = np.median(image[valid > 0])
    around = (_smooth(image * valid, 4) + 0.01 * seabed) / (_smooth(valid, 4) + 0.01)
    return np.where(valid > 0, image, around)
