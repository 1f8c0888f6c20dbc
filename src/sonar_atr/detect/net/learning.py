"""Gradient descent on the network, in JAX: on a GPU where one is installed."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sonar_atr.core.arrays import Array
from sonar_atr.detect.net.boxes import PRESENCE
from sonar_atr.detect.net.convolution import maps_of
from sonar_atr.detect.net.loss import loss
from sonar_atr.features.starter.layers import TRUNK, Layer
from sonar_atr.features.starter.network import Network

_MUON_RATE, _ADAM_RATE, _DECAY = 0.012, 0.003, 0.1
_TRUNK_PACE = 0.1
_FIXED = (f"{TRUNK}stem", f"{TRUNK}0.")
"""The first layers find edges and spots, which serve any sonar, and cost the most to train."""
_AVERAGED_STEPS = 100
_LEAST_SPREAD = 0.3
_PART_VALUES = 130_000
"""A batch goes through in parts. The maps of a whole one are too large for the allocator to keep,
and fetching their memory anew would double the time of a step."""


class Learner:
    """The weights of a network as they are learned. `inputs` is a usual batch."""

    def __init__(self, start: Network, inputs: Mapping[str, Array]) -> None:
        self._layers, weights = tuple(start.layers), start.weights
        depthwise = [f"{layer.name}.kernel" for layer in start.layers if layer.is_depthwise]
        self._fixed = {k: v for k, v in weights.items() if k.startswith((*_FIXED, *depthwise))}
        free = {name: array for name, array in weights.items() if name not in self._fixed}
        self._constants, self._units = jax.device_put((self._fixed, units_of(start, inputs)))
        self._state = jax.jit(lambda w: (w, w, _optimiser(self._layers, w).init(w)))(free)
        self._gradient = jax.device_put({name: 0 * array for name, array in free.items()})
        self._steps = 0

    def step(self, inputs: Mapping[str, Array], truth: Array, pace: float) -> None:
        """Learn from a batch at `pace` times the full rate. Returns while JAX still works on it."""
        jax.block_until_ready(self._gradient)  # Else batches would pile up in memory.
        crops = len(truth)
        values = max(maps[0].size for maps in inputs.values())
        size = max(
            n
            for n in range(1, crops + 1)
            if n == 1 or (crops % n == 0 and n * values <= _PART_VALUES)
        )
        for first in range(0, crops, size):
            part = jax.tree.map(itemgetter(slice(first, first + size)), (dict(inputs), truth))
            self._gradient = _with_gradient(
                self._layers, self._gradient, self._state[0], self._constants, *part
            )
        self._steps += 1
        blend = min(max(1 / _AVERAGED_STEPS, 10 / self._steps), 1)  # Early weights are soon stale.
        targets = max(int(np.sum(truth[..., PRESENCE] > 0)), crops)
        rates = np.array([pace, blend, 1 / targets], np.float32)
        self._state, self._gradient = _step(
            self._layers, self._state, self._gradient, self._units, rates
        )

    def network(self) -> Network:
        """The network with its weights averaged over the latest steps."""
        learned = {name: np.array(array) for name, array in self._state[1].items()}
        return Network(self._layers, self._fixed | learned)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _with_gradient(
    layers: tuple[Layer, ...], total: Any, weights: Any, fixed: Any, inputs: Any, truth: Any
) -> Any:
    """`total`, plus the gradient of a part of a batch."""
    inputs = {name: maps.astype(jnp.float32) for name, maps in inputs.items()}

    def cost_of(weights: Any) -> Any:
        return loss(maps_of(layers, fixed | weights, inputs)[layers[-1].name], truth)

    return jax.tree.map(jnp.add, total, jax.grad(cost_of)(weights))


@partial(jax.jit, static_argnums=0, donate_argnums=(1, 2))
def _step(layers: tuple[Layer, ...], state: Any, total: Any, units: Any, rates: Any) -> Any:
    """The state after a step down a batch's `total` gradient, and zeros for the next batch's."""
    (weights, averaged, moments), (pace, blend, share) = state, rates
    gradient = {name: share * total[name] * units[name] for name in weights}
    in_units = {name: weights[name] / units[name] for name in weights}
    changes, moments = _optimiser(layers, weights).update(gradient, moments, in_units)
    weights = {name: weights[name] + pace * units[name] * changes[name] for name in weights}
    state = weights, optax.incremental_update(weights, averaged, blend), moments
    return state, jax.tree.map(jnp.zeros_like, total)


def _optimiser(layers: Sequence[Layer], weights: Mapping[str, Any]) -> Any:
    """Muon (Jordan et al. 2024) for the hidden kernels, and Adam for the rest.

    The trunk already knows much, so it learns more slowly and nothing draws it towards zero.
    """
    dense = {f"{layer.name}.kernel" for layer in layers[:-1]}
    kinds = {name: (name in dense, name.startswith(TRUNK)) for name in weights}
    rules = {
        (True, False): optax.contrib.muon(_MUON_RATE, beta=0.9, weight_decay=_DECAY),
        (True, True): optax.contrib.muon(_MUON_RATE * _TRUNK_PACE, beta=0.9),
        (False, False): optax.adam(_ADAM_RATE, b2=0.99),
        (False, True): optax.adam(_ADAM_RATE * _TRUNK_PACE, b2=0.99),
    }
    labels = {name: str(kind) for name, kind in kinds.items()}
    parts = optax.partition({str(kind): rule for kind, rule in rules.items()}, labels)
    return optax.chain(optax.clip_by_global_norm(5.0), parts)


def units_of(network: Network, inputs: Mapping[str, Array]) -> dict[str, Array]:
    """For each weight, the size of a change that matters.

    With batch norm folded in, the trunk's channels differ widely in scale. Steps are taken as if
    each had unit spread, which is as steady as normalising them and costs nothing.
    """
    spreads = {}
    for name, maps in (dict(inputs) | network.all_maps(inputs)).items():
        spread = np.ones(maps.shape[-1], np.float32)
        if name.startswith(TRUNK):
            spread = np.sqrt(np.mean(maps**2, axis=(0, 1, 2)))
        # A channel that this batch hardly stirs may yet be stirred by another.
        spreads[name] = np.maximum(spread, _LEAST_SPREAD * spread.mean() + 1e-6)
    units: dict[str, Array] = {}
    for layer in network.layers:
        taken, given = np.tile(spreads[layer.source], layer.size**2), spreads[layer.name]
        units |= {f"{layer.name}.kernel": given / taken[:, None], f"{layer.name}.bias": given}
    return units
