"""Running the trained network in ONNX Runtime: on frames of any size, and without JAX."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from sonar_atr.core.arrays import Array
from sonar_atr.core.errors import SonarError
from sonar_atr.core.networks import Graph, Session
from sonar_atr.features.starter.layers import Layer, forward

_TWICE_AS_FINE = np.array([1, 1, 2, 2])
_COLUMNS = (
    "name",
    "source",
    "width",
    "size",
    "plus",
    "doubles",
    "stride",
    "is_depthwise",
    "is_rectified",
)
"""Of a layer in a model file."""


class Network:
    """Trained layers. `weights` holds each one's kernel (size * size * in, out) and bias."""

    def __init__(self, layers: Sequence[Layer], weights: Mapping[str, Array]) -> None:
        names = [f"{layer.name}.{part}" for layer in layers for part in ("kernel", "bias")]
        self.layers, self.weights = list(layers), {name: weights[name] for name in names}
        self.inputs = {layer.source for layer in layers} - {layer.name for layer in layers}
        self._session = self.giving([self.layers[-1].name])

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        """Maps (n, rows, cols, channels) by name -> the outputs (n, rows, cols, values)."""
        return self._session(inputs)[0]

    @classmethod
    def from_table(cls, table: Sequence[Sequence[Any]], arrays: Mapping[str, Array]) -> Self:
        """From a stored `table`, and arrays among which are its weights."""
        layers = [Layer(**dict(zip(_COLUMNS, row, strict=True))) for row in table]
        return cls(layers, arrays)

    def table(self) -> list[list[Any]]:
        """The layers as a model file holds them."""
        return [[getattr(layer, column) for column in _COLUMNS] for layer in self.layers]

    def giving(self, names: Sequence[str]) -> Session:
        """What runs the network for the maps of these layers."""
        return Session(_onnx_model(self.layers, self.weights, names))

    def all_maps(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Every layer's maps, by name."""
        names = [layer.name for layer in self.layers]
        return dict(zip(names, self.giving(names)(inputs), strict=True))


def _onnx_model(
    layers: Sequence[Layer], weights: Mapping[str, Array], outputs: Sequence[str]
) -> bytes:
    graph, inputs = Graph(), {}
    depths = {layer.name: layer.width for layer in layers}
    for layer in layers:
        if layer.source not in depths:
            depths[layer.source] = len(weights[f"{layer.name}.kernel"]) // layer.size**2
            inputs[layer.source] = graph.input(layer.source, depths[layer.source])

    def convolve(layer: Layer, maps: str, plus: str | None) -> str:
        kernel, bias = weights[f"{layer.name}.kernel"], weights[f"{layer.name}.bias"]
        groups = layer.width if layer.is_depthwise else 1
        shape = (layer.size, layer.size, depths[layer.source] // groups, layer.width)
        if kernel.shape != (math.prod(shape[:3]), layer.width) or bias.shape != (layer.width,):
            raise SonarError(f"layer {layer.name} does not fit its weights")
        maps = graph.convolve(maps, kernel.reshape(shape), bias, layer.stride, groups)
        if layer.doubles:
            repeat = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            maps = graph.apply("Resize", maps, "", _TWICE_AS_FINE, mode="nearest", **repeat)
        if plus is not None:
            maps = graph.apply("Add", maps, plus)
        return graph.apply("Relu", maps) if layer.is_rectified else maps

    maps = forward(layers, inputs, convolve)
    return graph.finished([maps[name] for name in outputs])
