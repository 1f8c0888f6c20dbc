"""The simulator's speed. With a folder as its argument, it draws the docs' picture there."""

import itertools
import sys
from pathlib import Path

import cv2
import numpy as np
from harness import race

from sonar_atr import simulate


def speed():
    seeds = itertools.count()

    def frames(sonar):
        return lambda: [f.load() for f in simulate.frames(20, sonar=sonar, seed=next(seeds))]

    jobs = {
        "20 side-scan frames": frames("side-scan"),
        "20 forward-looking frames": frames("forward-looking"),
        "100 chips": lambda: simulate.chips(25),
        "1,000 pings of 2 x 2,048 samples": lambda: simulate.survey(samples=2048).line(0),
    }
    for name, seconds in race(jobs, rounds=3).items():
        print(f"{name}: {1000 * seconds:.0f} ms")


def pictures(folder):
    scenes = {
        "sand": ["hull", "cone", "block"],
        "ripples": ["cylinder", "torus", "sphere"],
        "rock": ["torus", "block", "pipe"],
    }
    rows = [
        [
            simulate.frames(1, sonar=sonar, shapes=shapes, seabed=seabed, targets=3, seed=i)[0]
            .load()
            .image
            for i, (seabed, shapes) in enumerate(scenes.items())
        ]
        for sonar in ("side-scan", "forward-looking")
    ]
    chips, _ = simulate.chips(2, shapes=simulate.SMALL_SHAPES, size=120)
    quality = [cv2.IMWRITE_JPEG_QUALITY, 50]
    cv2.imwrite(str(folder / "simulator.jpg"), np.block([*rows, chips]), quality)


if __name__ == "__main__":
    pictures(Path(sys.argv[1])) if len(sys.argv) > 1 else speed()
