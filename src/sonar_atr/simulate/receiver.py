"""From mean echoes to what a sonar records: range loss, beam blur, noise and speckle."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sonar_atr.core.arrays import Array
from sonar_atr.simulate.echoes import DIFFUSE

_MID_GRAZING = math.radians(15)


@dataclass(frozen=True, slots=True)
class Receiver:
    """A sonar's imperfections. Blurs are Gaussian deviations, in beams or samples.

    The beam widens from `near_blur` at the first sample to `far_blur` at the last. `grain` is the
    speckle's size across beams. The time-varied gain makes up for spreading, and `gain_power` says
    how far it also makes up for the falling grazing angle. `loss_db_m` is the absorption that it
    leaves. `noise` is the floor at far range, as a share of the intensity of sand.
    """

    near_blur: float
    far_blur: float
    grain: float = 0.4
    pulse: float = 0.7
    gain_power: float = 1.0
    loss_db_m: float = 0.03
    noise: float = 0.04

    def record(
        self, intensity: Array, slant_m: Array, altitude_m: ArrayLike, rng: np.random.Generator
    ) -> Array:
        """Amplitudes (beams, samples). Sand at middle range gives about 1."""
        slant = slant_m.astype(np.float32)
        altitude = np.asarray(altitude_m, np.float32).reshape(-1, 1)
        steepness = np.minimum(altitude / slant, 1)
        mid = math.sin(_MID_GRAZING)
        # The vertical beam points outwards, so the seabed straight below is in its skirt.
        gain = (1 - 0.8 * steepness**2) * (mid / steepness) ** self.gain_power
        gain *= 10 ** (self.loss_db_m * (slant.mean() - slant) / 10) / (mid * (DIFFUSE + mid))
        mean = intensity * gain
        # No two pings or beams have quite the same level.
        mean *= 1 + 0.06 * rng.standard_normal((len(mean), 1), dtype=np.float32)

        outward = np.linspace(0, 1, len(slant), dtype=np.float32)
        near, far = (_blur(mean, self.pulse, beams) for beams in (self.near_blur, self.far_blur))
        mean = near + outward * (far - near)
        # Side lobes and second bounces put a little light into shadows and round bright echoes.
        mean += 0.015 * cv2.blur(mean, (9, 15)) + self.noise * (0.25 + 0.75 * outward**2)

        field = _blur(rng.standard_normal((*mean.shape, 2), dtype=np.float32), 0.5, self.grain)
        speckle = field[..., 0] ** 2 + field[..., 1] ** 2
        # Two looks: sonars average neighbouring samples before they store them.
        speckle = cv2.blur(speckle, (2, 1))
        amplitude: Array = np.sqrt(mean * speckle / speckle.mean())
        return amplitude


def to_grey(amplitude: Array, gain: float) -> Array:
    """8-bit pixels as a display shows them: linear in the dark, saturating gently."""
    grey: Array = (255.5 * (1 - np.exp(-gain * amplitude))).astype(np.uint8)
    return grey


def _blur(image: Array, samples: float, beams: float) -> Array:
    size = 2 * math.ceil(3 * samples) + 1, 2 * math.ceil(3 * beams) + 1
    return cv2.GaussianBlur(image, size, sigmaX=samples, sigmaY=beams)
