"""Preparing chips for comparison: filling what has no data, and filtering to the useful band."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from sonar_atr.classify.pose_src.chips import smooth, working_images
from sonar_atr.classify.pose_src.embedding import Embedder, embed
from sonar_atr.classify.pose_src.quality import Quality, measure_quality
from sonar_atr.core.arrays import Array

_MAX_NOISE_RATIO = 25
_SEABED_DAMPING = {Quality.CLEAR: 0.7, Quality.NOISY: 0.4, Quality.BLURRED: 0.7}


@dataclass(frozen=True, eq=False)
class PreparedChips:
    """Working images, filled in where they have no data, and the `Quality` of each.

    `noise_ratios` are the power of an image's noise over that of its signal. `embeddings` are a
    pretrained network's, and have no columns without one.
    """

    images: Array
    qualities: Array
    noise_ratios: Array
    embeddings: Array

    @classmethod
    def of(cls, chips: Array, network: Embedder | None = None) -> Self:
        """From normalised chips."""
        images = working_images(chips)
        qualities, noise = measure_quality(images)
        least_signal_power = noise**2 / _MAX_NOISE_RATIO + 1e-12
        signal_power = np.maximum(images.var(axis=(1, 2)) - noise**2, least_signal_power)
        noise_ratios = noise**2 / signal_power

        smoothed = smooth(images, 1.5)
        darkest, seabed = _quantile(smoothed, 0.02), _quantile(smoothed, 0.75)
        black = np.minimum(np.maximum(0.1 * seabed, 0.66 * noise), 0.5 * seabed)
        # Black means nothing among values that are not intensities, such as decibels.
        is_intensity = (seabed > 0) & (darkest > -seabed / 2 - noise)
        for i in np.flatnonzero(is_intensity & (smoothed.min(axis=(1, 2)) <= black)):
            rim_px = 11 if qualities[i] == Quality.BLURRED else 7
            images[i] = _filled(images[i], smoothed[i] > black[i], rim_px)

        if network is None:
            return cls(images, qualities, noise_ratios, np.zeros((len(chips), 0), np.float32))
        # A network sees only 0..1.
        chips = chips - np.where(is_intensity, 0, darkest)[:, None, None]
        denoised = np.where((qualities == Quality.NOISY)[:, None, None], smooth(chips, 2), chips)
        return cls(images, qualities, noise_ratios, embed(network, denoised))

    def filtered(self, quality: Quality, fine: bool) -> Array:
        """The images in the band that a quality leaves, with the seabed damped.

        Each has a deviation of 1, or is 0 where it is blank.
        """
        if quality == Quality.CLEAR:
            band = smooth(self.images, 0.6 if fine else 1)
        else:
            # Two steps of Van Cittert's deconvolution flatten the band that is left.
            band = blurred = self.images if quality == Quality.BLURRED else smooth(self.images, 2)
            for _ in range(2):
                band = band + blurred - smooth(band, 2)
        band -= _quantile(band, 0.5)[:, None, None]
        # Speckle and ripples stay near the median; highlights and shadows do not.
        seabed_swing = 2 * _quantile(np.abs(band), 0.5)[:, None, None] + np.float32(1e-9)
        band -= _SEABED_DAMPING[quality] * seabed_swing * np.tanh(band / seabed_swing)
        deviation = band.std(axis=(1, 2), keepdims=True)
        return np.asarray(band / np.where(deviation > 1e-5, deviation, np.inf))

    def __getitem__(self, which: slice | Array) -> Self:
        return type(self)(
            self.images[which],
            self.qualities[which],
            self.noise_ratios[which],
            self.embeddings[which],
        )

    def __len__(self) -> int:
        return len(self.images)


def _quantile(images: Array, share: float) -> Array:
    sample = images[:, ::2, ::2].reshape(len(images), -1)
    rank = int(share * sample.shape[1])
    return np.partition(sample, rank)[:, rank]


def _filled(image: Array, echoes: Array, rim_px: int) -> Array:
    """Continue the seabed over the black beyond a fan or swath, whose edge outshines any object.

    That black lies outside the convex hull of the echoes, whereas a shadow lies inside it.
    """
    outlines = cv2.findContours(echoes.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.convexHull(max(outlines[0], key=cv2.contourArea))
    rim = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (rim_px, rim_px))
    valid = cv2.erode(cv2.fillConvexPoly(np.zeros_like(image), hull, 1), rim)
    area, known = cv2.countNonZero(valid), image * valid
    if not image.size / 4 < area < image.size:
        return image
    # The mean of the known pixels nearby, which far from any becomes the mean of them all.
    nearby_mean = (smooth(known, 4) + 0.01 * known.sum() / area) / (smooth(valid, 4) + 0.01)
    return np.asarray(known + (1 - valid) * nearby_mean)
