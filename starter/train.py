"""Train the starter network that comes with the package.

    python starter/train.py MINES_TRAIN_JSON [--steps N] [--out FILE]

It learns from the simulator, and from the training years (2015, 2017 and 2021) of the side-scan
pictures of Pessanha Santos et al., Data in Brief 53:110132, 2024 (CC BY 4.0). Its trunk starts
from ImageNet weights, which need the `pretrained` extra and a download of 15 MB.
"""

import argparse
import math

import numpy as np
import scenes
from imagenet import trunk_weights
from objects import KINDS

from sonar_atr.detect.net import NetDetector
from sonar_atr.detect.net.augment import Augmenter
from sonar_atr.detect.net.boxes import CLASSES, PRESENCE
from sonar_atr.detect.net.inference import Network
from sonar_atr.detect.net.inputs import Batches
from sonar_atr.detect.net.layers import design
from sonar_atr.detect.net.learning import Learner, units_of
from sonar_atr.detect.net.start import STARTER_FILE, with_classes
from sonar_atr.detect.net.training_frames import load_frames, working_scales
from sonar_atr.formats.labels import read_labels

SIDE_PX = 160
PICTURES = {"small": 1200, "wrecks": 1000, "fans": 700}
SHARES = {"small": 0.2, "wrecks": 0.23, "fans": 0.2, "real": 0.23, "pasted": 0.14}
"""The share of crops from each source. In the last, simulated objects lie on real seabed."""


class Reader(NetDetector):
    """Keeps the frames as a detector would be trained on them."""

    def _seen_beforehand(self):
        return set()

    def _fit(self, frames, fresh):
        self.frames = frames


class Mixture:
    """Draws crops from all the sources."""

    side = SIDE_PX

    def __init__(self, real, rng):
        def loaded(frames, scales):
            # One at a time, as all of them pass what a laptop's training may hold.
            return [one for frame in frames for one in load_frames([frame], scales, rng)[0]]

        self._rng, self._sources = rng, {}
        for sort, count in PICTURES.items():
            frames = [scenes.labelled(sort, seed) for seed in range(count)]
            self._sources[sort] = Augmenter(loaded(frames, [1.0]), SIDE_PX, rng)
        sides = loaded(real, working_scales([t for frame in real for t in frame.targets]))
        self._sources["real"] = Augmenter(sides, SIDE_PX, rng)
        self._sources["pasted"] = Augmenter(sides, SIDE_PX, rng, self._sources["small"])

    def crop(self):
        return self._sources[self._rng.choice(list(SHARES), p=list(SHARES.values()))].crop()


def first_network(classes, inputs, rng):
    """ImageNet's trunk under a random decoder, whose branches start faint."""
    layers = design(CLASSES.start + len(classes), pretrained=False)
    weights, depths = trunk_weights(layers), {layer.name: layer.width for layer in layers}
    decoder = [layer for layer in layers if f"{layer.name}.bias" not in weights]
    for layer in decoder:
        fan_in = layer.size**2 * depths[layer.source]
        spread = (0.1 if layer is layers[-1] else 0.7) / math.sqrt(fan_in)
        weights[f"{layer.name}.kernel"] = np.float32(rng.normal(0, spread, (fan_in, layer.width)))
        weights[f"{layer.name}.bias"] = np.zeros(layer.width, np.float32)
    weights["out.bias"][PRESENCE] = -3
    units = units_of(Network(layers, weights), inputs)
    for layer in decoder:
        weights[f"{layer.name}.kernel"] *= units[f"{layer.name}.kernel"]
    return Network(layers, weights)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", help="the label file of the real training pictures")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--out", default=STARTER_FILE)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    reader = Reader().fit(read_labels(options.labels))
    mixture, classes = Mixture(reader.frames, rng), [*KINDS, *reader.classes_]
    batches = Batches(classes, {"pixels"}, None, rng)
    inputs, _ = batches.draw(mixture)
    learner = Learner(first_network(classes, inputs, rng), inputs)
    for step in range(1, options.steps + 1):
        learner.step(*batches.draw(mixture), min(step / 50, 1, 1.6 * (1.03 - step / options.steps)))
        if step % 500 == 0:
            print(f"step {step} of {options.steps}", flush=True)
    weights = with_classes(learner.network(), classes, []).weights
    halves = {name: array.astype(np.float16) for name, array in weights.items()}
    np.savez_compressed(options.out, seen=np.array(sorted(reader.seen_), np.uint64), **halves)


if __name__ == "__main__":
    main()
