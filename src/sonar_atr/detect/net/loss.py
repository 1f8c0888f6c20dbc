"""What training lowers: the cost of the network's outputs, given the truth."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from sonar_atr.detect.net.boxes import (
    AXIS,
    BOW,
    CENTRES,
    CLASSES,
    IGNORED,
    OFFSET_PX,
    PRESENCE,
    REJECTED,
    SIZE_PX,
    SIZES,
    UNJUDGED,
)
from sonar_atr.features.starter.layers import STRIDE


def loss(maps: Any, truth: Any) -> Any:
    """The summed cost of outputs (n, rows, cols, values), given truth (n, slots, values)."""
    n, rows, cols, _ = maps.shape
    said = maps.reshape(n, rows * cols, -1)
    cells = (np.mgrid[:rows, :cols][::-1].reshape(2, -1).T + 0.5) * STRIDE
    # Each cell's offset from each object, along and across it: (n, slots, cells).
    x, y = (cells[:, i] - truth[..., CENTRES][..., 2 + i, None] for i in (0, 1))
    angle = jnp.arctan2(truth[..., AXIS][..., :1], 1e-6 - truth[..., AXIS][..., 1:]) / 2
    along, across = x * jnp.sin(angle) - y * jnp.cos(angle), x * jnp.cos(angle) + y * jnp.sin(angle)
    length, width = (jnp.exp(truth[..., SIZES][..., 2 + i, None]) for i in (0, 1))
    kind = truth[..., PRESENCE, None]
    inside = (abs(along) < length / 2 + STRIDE / 2) & (abs(across) < width / 2 + STRIDE / 2)
    ignored, unjudged, judged = (
        (inside & is_kind).any(axis=1)
        for is_kind in (kind == IGNORED, kind == UNJUDGED, (kind > 0) | (kind == REJECTED))
    )
    ignored |= unjudged & ~judged
    long, wide = (jnp.clip(side / 6, STRIDE / 2, 2 * STRIDE) for side in (length, width))
    distance = (along / long) ** 2 + (across / wide) ** 2
    nearness = jnp.exp((distance.min(axis=2, keepdims=True) - distance) / 2) * (kind > 0)
    # A cell answers for its nearest target, and all targets weigh alike.
    heat, owner = nearness.max(axis=1), nearness.argmax(axis=1)
    weight = heat / jnp.maximum(jnp.take_along_axis(nearness.sum(axis=2), owner, axis=1), 1)
    wanted = jnp.take_along_axis(truth, owner[..., None], axis=1)

    sizes = jnp.exp(wanted[..., SIZES])
    offsets = said[..., CENTRES] * OFFSET_PX + np.tile(cells, 2) - wanted[..., CENTRES]
    mean_side = jnp.sqrt(sizes[..., 2:3] * sizes[..., 3:])
    reach = jnp.concatenate([sizes[..., :2], mean_side, mean_side], -1)
    size_errors = abs(said[..., SIZES] + math.log(SIZE_PX) - wanted[..., SIZES])
    errors = 2 * abs(offsets) / jnp.maximum(reach, STRIDE) + size_errors
    boxes = wanted[..., PRESENCE] * errors.sum(axis=-1) / 2
    has_axis, has_bow = ((wanted[..., part] ** 2).sum(axis=-1) for part in (AXIS, BOW))
    # A round object has no axis to get right, unless it has a bow.
    elongation = jnp.minimum(abs(jnp.log(sizes[..., 2] / sizes[..., 3])) + has_bow, 1)
    axis, bow = (
        jnp.sqrt(((said[..., part] - wanted[..., part]) ** 2).sum(axis=-1) + 1e-4)
        for part in (AXIS, BOW)
    )
    angles = has_axis * (elongation + has_bow) * axis + has_bow * bow
    labels = optax.smooth_labels(wanted[..., CLASSES], 0.05)
    classes = optax.softmax_cross_entropy(said[..., CLASSES], labels)
    votes = (weight * (classes + boxes + angles)).sum()

    logit = said[..., PRESENCE]
    focus = (jax.nn.sigmoid(logit) - heat) ** 2 * (~ignored | (heat > 0.1))
    presence = (focus * optax.sigmoid_binary_cross_entropy(logit, heat)).sum()
    return presence + votes
