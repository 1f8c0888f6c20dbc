"""Where training starts: the network that comes with the package, or an earlier model's."""

from collections.abc import Sequence

import numpy as np

from sonar_atr.detect.net.boxes import CLASSES
from sonar_atr.detect.net.inputs import inputs_of
from sonar_atr.features.pretrained import Backbone
from sonar_atr.features.starter.layers import COARSEST, design
from sonar_atr.features.starter.network import Network
from sonar_atr.features.starter.weights import stored_starter


def starter(backbone: Backbone | None = None) -> Network:
    """The starter, with outputs for its own classes. It takes the maps of a `backbone` as well."""
    layers = design(CLASSES.start + len(stored_starter().classes), bool(backbone))
    maps = inputs_of([np.zeros((COARSEST, COARSEST), np.uint8)], (), backbone)
    weights = dict(stored_starter().weights)
    for layer in layers:
        if layer.source in maps:  # They start with no say.
            shape = maps[layer.source].shape[-1], layer.width
            weights[f"{layer.name}.kernel"] = np.zeros(shape, np.float32)
            weights[f"{layer.name}.bias"] = np.zeros(layer.width, np.float32)
    return Network(layers, weights)


def with_classes(network: Network, known: Sequence[str], wanted: Sequence[str]) -> Network:
    """A network with outputs for `wanted`, out of one for `known`. New classes start undecided."""
    *hidden, last = network.layers
    columns = [CLASSES.start + known.index(c) if c in known else -1 for c in wanted]
    weights = dict(network.weights)
    for name in (f"{last.name}.kernel", f"{last.name}.bias"):
        padded = np.insert(weights[name], last.width, 0, axis=-1)
        weights[name] = padded[..., [*range(CLASSES.start), *columns]]
    return Network([*hidden, last._replace(width=CLASSES.start + len(wanted))], weights)
