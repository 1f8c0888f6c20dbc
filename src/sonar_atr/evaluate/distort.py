"""Changes to test chips that show how robust a classifier is. Borders reflect; nothing clips."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from sonar_atr.core.arrays import Array, unit_image
from sonar_atr.core.errors import UsageError

CHIP_PX = 96


def standard(chip: Array) -> Array:
    """The chip at 96x96 in floats of 0..1: the size for which the defaults below are meant."""
    shrinks = min(chip.shape) >= CHIP_PX
    how = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(unit_image(chip), (CHIP_PX, CHIP_PX), interpolation=how)


def noise(chip: Array, rng: np.random.Generator, snr_db: float = -10.0) -> Array:
    """Add Gaussian noise. The signal's power is the chip's own variance."""
    deviation = float(chip.std()) * 10 ** (-snr_db / 20)
    return (chip + rng.normal(0, deviation, chip.shape)).astype(np.float32)


def speckle(chip: Array, rng: np.random.Generator, looks: float = 1.0) -> Array:
    """Multiply by gamma noise of mean 1 and variance 1 / `looks`."""
    return (chip * rng.gamma(looks, 1 / looks, chip.shape)).astype(np.float32)


def blur(chip: Array, sigma_px: float = 4.0, size_px: int = 0) -> Array:
    """Gaussian blur. A `size_px` above 0 cuts the kernel to that many pixels a side."""
    kernel = cv2.getGaussianKernel(size_px or 2 * round(4 * sigma_px) + 1, sigma_px)
    return cv2.sepFilter2D(chip, -1, kernel, kernel, borderType=cv2.BORDER_REFLECT)


def shift(
    chip: Array, rng: np.random.Generator, most_px: float = 12.0, most_scale: float = 0.15
) -> Array:
    """Move by up to `most_px` each way, and scale by 1 plus or minus up to `most_scale`."""
    return _warp(
        chip, 0, 1 + rng.uniform(-most_scale, most_scale), rng.uniform(-most_px, most_px, 2)
    )


def turn(chip: Array, rng: np.random.Generator) -> Array:
    """Turn about the centre by any angle."""
    return _warp(chip, rng.uniform(0, 360), 1, np.zeros(2))


DISTORTIONS: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "clean": lambda chip, _: chip,
    "noise": noise,
    "speckle": speckle,
    "blur": lambda chip, _: blur(chip),
    "shift": shift,
    "turn": turn,
}


def distorted(chips: Iterable[Array], kind: str, seed: int = 0) -> list[Array]:
    """Each chip made `standard` and then changed by one of `DISTORTIONS` at its defaults."""
    if kind not in DISTORTIONS:
        raise UsageError(f"no distortion {kind!r}: choose from {', '.join(DISTORTIONS)}")
    rng = np.random.default_rng(seed)
    return [DISTORTIONS[kind](standard(chip), rng) for chip in chips]


def _warp(chip: Array, angle_deg: float, scale: float, offset_px: Array) -> Array:
    height, width = chip.shape
    affine = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle_deg, scale)
    affine[:, 2] += offset_px
    return cv2.warpAffine(chip, affine, (width, height), borderMode=cv2.BORDER_REFLECT)
