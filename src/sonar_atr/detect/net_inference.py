"""Running the trained network without JAX, so that no frame size has to be compiled."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sonar_atr.core.arrays import Array
from sonar_atr.detect.net_layers import Layer, forward


class Network:
    """Trained layers. `weights` holds each one's kernel (size * size * in, out) and bias."""

    def __init__(self, layers: Sequence[Layer], weights: Mapping[str, Array]) -> None:
        self.layers, self.weights = list(layers), dict(weights)

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        """Maps (rows, cols, channels) by name -> the outputs (rows, cols, values)."""
        outputs: Array = forward(self.layers, inputs, self._convolve)
        return outputs

    def _convolve(self, layer: Layer, maps: Array, plus: Array | None, relu: bool) -> Array:
        if layer.size == 3:
            maps = np.pad(maps, ((1, 1), (1, 1), (0, 0)))
        step = 2 if layer.size == 2 else 1
        windows = sliding_window_view(maps, (layer.size, layer.size, maps.shape[2]))[::step, ::step]
        rows, cols = windows.shape[:2]
        out = windows.reshape(rows * cols, -1) @ self.weights[f"{layer.name}.kernel"]
        out = (out + self.weights[f"{layer.name}.bias"]).reshape(rows, cols, -1)
        if layer.doubles:
            out = out.repeat(2, 0).repeat(2, 1)
        if plus is not None:
            out += plus
        return np.maximum(out, 0) if relu else out
