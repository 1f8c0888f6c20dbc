"""One vector a chip from a network, nearly the same however the chip is turned."""

import json
from collections.abc import Mapping
from typing import Self

import numpy as np

from sonar_atr.classify.pose_src.chips import CHIP_PX, gaussian_window
from sonar_atr.core.arrays import Array
from sonar_atr.features.chips import unit_rows
from sonar_atr.features.pretrained import Backbone
from sonar_atr.features.starter.layers import TRUNK, trunk
from sonar_atr.features.starter.network import Network
from sonar_atr.features.starter.pixels import brightness, levelled
from sonar_atr.features.starter.weights import stored_starter

_BATCH = 4  # Chips whose maps are held at once.
_TURNS = 4
_STAGES = (f"{TRUNK}2.5.wide", f"{TRUNK}3.0.within")
_SIDE_PX = 64


class StarterTrunk:
    """The starter's layers as far as they describe shapes. A model keeps its own copy."""

    def __init__(self, network: Network) -> None:
        self._network, self._stages = network, network.giving(_STAGES)

    @classmethod
    def shipped(cls) -> Self:
        names = [layer.name for layer in trunk()]
        return cls(Network(trunk()[: names.index(_STAGES[-1]) + 1], stored_starter().weights))

    def arrays(self) -> dict[str, Array]:
        table = np.frombuffer(json.dumps(self._network.table()).encode(), np.uint8)
        halves = {name: array.astype(np.float16) for name, array in self._network.weights.items()}
        return halves | {"layers": table}

    def stages(self, chips: Array) -> list[Array]:
        """Square chips in 0..1 to the maps of two stages."""
        return self._stages({"pixels": chips})


Embedder = StarterTrunk | Backbone


def stored_embedder(arrays: Mapping[str, Array]) -> Embedder:
    """The network among a model's arrays."""
    if "layers" in arrays:
        return StarterTrunk(Network.from_table(json.loads(arrays["layers"].tobytes()), arrays))
    return Backbone.from_arrays(arrays)


def embed(network: Embedder, chips: Array) -> Array:
    """Normalised chips to a network's last two stages, averaged over four turns and over place."""
    if isinstance(network, StarterTrunk):
        chips = np.stack([brightness(levelled(chip, _SIDE_PX / CHIP_PX)) for chip in chips])
    else:
        white = np.percentile(chips, 99.5, axis=(1, 2), keepdims=True)
        chips = np.clip(chips / np.where(white > 0, white, 1), 0, 1)
    vectors = []
    for start in range(0, len(chips), _BATCH):
        batch = chips[start : start + _BATCH]
        turned = np.concatenate([np.rot90(batch, turns, axes=(1, 2)) for turns in range(_TURNS)])
        pooled = [
            gaussian_window(maps.shape[1], 0.27).ravel()
            @ maps.reshape(len(maps), -1, maps.shape[3])
            for maps in network.stages(turned)[-2:]
        ]
        over_turns = [stage.reshape(_TURNS, len(batch), -1).sum(axis=0) for stage in pooled]
        vectors.append(np.hstack([unit_rows(np.sqrt(stage)) for stage in over_turns]))
    return np.concatenate(vectors)
