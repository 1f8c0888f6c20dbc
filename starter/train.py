"""Train the starter network that comes with the package.

    python starter/train.py MINES_TRAIN_JSON [--steps N] [--out FILE]

It learns from the simulator, and from the training years (2015, 2017 and 2021) of the side-scan
pictures of Pessanha Santos et al., Data in Brief 53:110132, 2024 (CC BY 4.0). Its trunk starts
from ImageNet weights, which need the `pretrained` extra and a download of 15 MB.
"""

import argparse
import math

import numpy as np
from imagenet import trunk_weights
from mixture import Mixture
from objects import KINDS
from real import sides_of

from sonar_atr.detect.net.boxes import CLASSES, PRESENCE
from sonar_atr.detect.net.inputs import Batches
from sonar_atr.detect.net.learning import Learner, units_of
from sonar_atr.features.starter.layers import design
from sonar_atr.features.starter.network import Network
from sonar_atr.features.starter.weights import STARTER_FILE
from sonar_atr.formats.labels import read_labels

STEPS = 30_000
_REAL_BOXES = 0.03  # They are loose, and would teach loose boxes on all that looks real.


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


def train(pictures, steps, out):
    """Train on the simulator and on labelled waterfall pictures, and write the weights."""
    rng, classes = np.random.default_rng(0), [*KINDS, "real"]
    sides, seen = sides_of(pictures)
    mixture = Mixture(sides, rng, size=min(steps / STEPS, 1) ** 0.6)
    batches = Batches(classes, {"pixels"}, None, rng)
    inputs, _ = batches.draw(mixture)
    learner = Learner(first_network(classes, inputs, rng), inputs)
    for step in range(1, steps + 1):
        inputs, truth = batches.draw(mixture)
        truth[truth[..., -1] * truth[..., PRESENCE] > 0, PRESENCE] = _REAL_BOXES
        learner.step(inputs, truth, min(step / 50, 1, 1.4 * (1.01 - step / steps)))
        if step % 1000 == 0:
            print(f"step {step} of {steps}", flush=True)
    halves = {name: array.astype(np.float16) for name, array in learner.network().weights.items()}
    np.savez_compressed(out, seen=np.array(sorted(seen), np.uint64), classes=classes, **halves)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", help="the label file of the real training pictures")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--out", default=STARTER_FILE)
    options = parser.parse_args()
    train(read_labels(options.labels), options.steps, options.out)


if __name__ == "__main__":
    main()
