"""The network's layers in JAX, in the forms whose gradients are fastest on a CPU."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from sonar_atr.features.starter.layers import Layer, forward


def maps_of(
    layers: Sequence[Layer], weights: Mapping[str, Any], inputs: Mapping[str, Any]
) -> dict[str, Any]:
    """Every layer's maps (n, rows, cols, channels) for a batch, by name."""

    def convolve(layer: Layer, maps: Any, plus: Any) -> Any:
        out = (
            _filtered(layer, maps, weights[f"{layer.name}.kernel"]) + weights[f"{layer.name}.bias"]
        )
        if layer.doubles:
            out = out.repeat(2, axis=1).repeat(2, axis=2)
        if plus is not None:
            out += plus
        return jax.nn.relu(out) if layer.is_rectified else out

    return forward(layers, inputs, convolve)


def _filtered(layer: Layer, maps: Any, kernel: Any) -> Any:
    """A layer's convolution alone."""
    size, stride = layer.size, layer.stride
    if layer.is_depthwise:
        return _depthwise(size, stride, maps, kernel)
    if size == 1:
        return (maps.reshape(-1, maps.shape[-1]) @ kernel).reshape(*maps.shape[:3], -1)
    kernel = kernel.reshape(size, size, maps.shape[-1], -1)
    padding, layout = [((size - 1) // 2,) * 2] * 2, ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(maps, kernel, (stride,) * 2, padding, None, None, layout)


def _taps(maps: Any, size: int, stride: int) -> list[Any]:
    """The maps as each of a filter's taps sees them, row by row."""
    n, rows, cols, depth = maps.shape
    padded = jnp.pad(maps, ((0, 0), (size // 2,) * 2, (size // 2,) * 2, (0, 0)))
    return [
        jax.lax.slice(padded, (0, y, x, 0), (n, y + rows, x + cols, depth), (1, stride, stride, 1))
        for y in range(size)
        for x in range(size)
    ]


def _sum_of_taps(size: int, stride: int, maps: Any, kernel: Any) -> Any:
    """XLA's own grouped convolution is up to fifty times slower."""
    return sum(tap * gain for tap, gain in zip(_taps(maps, size, stride), kernel, strict=True))


_depthwise = jax.custom_vjp(_sum_of_taps, nondiff_argnums=(0, 1))


def _depthwise_forward(size: int, stride: int, maps: Any, kernel: Any) -> Any:
    return _sum_of_taps(size, stride, maps, kernel), kernel


def _depthwise_backward(size: int, stride: int, kernel: Any, change: Any) -> Any:
    """The filters stay as they are: their own gradient would double the time of a step."""
    between = (0, stride - 1, stride - 1)
    spread = jax.lax.pad(change, 0.0, [(0, 0, 0), between, between, (0, 0, 0)])
    return _sum_of_taps(size, 1, jax.lax.optimization_barrier(spread), kernel[::-1]), None


_depthwise.defvjp(_depthwise_forward, _depthwise_backward)
