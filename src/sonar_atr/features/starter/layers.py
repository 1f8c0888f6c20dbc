"""The starter's layers, defined once as a table that training and detection both walk."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

STRIDE = 8
"""Pixels of the working image between two outputs."""
COARSEST = 32
"""The sides of a working image are multiples of this."""
TRUNK = "trunk."
"""Starts the names of the layers that are MobileNetV4's."""
_NARROW, _WIDE = 48, 96


class Layer(NamedTuple):
    """A convolution of `source`, plus the maps `plus`, and then a relu if `is_rectified`.

    With `doubles`, the convolution's result is repeated onto the grid of `plus`, which is twice
    as fine. One that `is_depthwise` filters each channel alone.
    """

    name: str
    source: str
    width: int
    size: int = 1
    stride: int = 1
    plus: str | None = None
    doubles: bool = False
    is_depthwise: bool = False
    is_rectified: bool = True


Convolve = Callable[[Layer, Any, Any], Any]
"""Runs a layer on its source and `plus` maps (or None)."""


def design(outputs: int, pretrained: bool) -> list[Layer]:
    """A trunk down to 32 px and a decoder back to 8 px.

    `pretrained` adds a ResNet's maps to both of the decoder's levels.
    """
    body = trunk()
    middle = [Layer("side16", f"{TRUNK}2.5.out", _WIDE, is_rectified=False)]
    fine = [Layer("side8", f"{TRUNK}1.1", _NARROW, is_rectified=False)]
    if pretrained:
        middle.append(Layer("resnet16", "stage3", _WIDE, plus="side16", is_rectified=False))
        fine.append(Layer("resnet8", "stage2", _NARROW, plus="side8", is_rectified=False))
    return [
        *body,
        *middle,
        Layer("join16", body[-1].name, _WIDE, plus=middle[-1].name, doubles=True),
        Layer("mix16", "join16", _WIDE, 3, plus="join16"),
        *fine,
        Layer("join8", "mix16", _NARROW, plus=fine[-1].name, doubles=True),
        Layer("mix8", "join8", _NARROW, 3),
        Layer("out", "mix8", outputs, is_rectified=False),
    ]


def forward(
    layers: Sequence[Layer], inputs: Mapping[str, Any], convolve: Convolve
) -> dict[str, Any]:
    """The inputs' and every layer's maps, by name."""
    maps = dict(inputs)
    for layer in layers:
        plus = maps[layer.plus] if layer.plus else None
        maps[layer.name] = convolve(layer, maps[layer.source], plus)
    return maps


def trunk() -> list[Layer]:
    """The start of MobileNetV4-Conv-Small (Qin et al., ECCV 2024), numbered as timm does."""
    layers = [Layer(f"{TRUNK}stem", "pixels", 32, 3, 2)]

    def add(name: str, width: int, size: int = 1, stride: int = 1, **more: Any) -> None:
        layers.append(Layer(TRUNK + name, layers[-1].name, width, size, stride, **more))

    def bottleneck(name: str, before: int, wide: int, within: int, width: int, stride: int) -> None:
        """`before` and `within` are the sizes of its depthwise filters, or 0 for none."""
        entry = layers[-1]
        if before:
            add(f"{name}.before", entry.width, before, is_depthwise=True, is_rectified=False)
        add(f"{name}.wide", wide)
        if within:
            add(f"{name}.within", wide, within, stride, is_depthwise=True)
        add(f"{name}.out", width, plus=entry.name if stride == 1 else None, is_rectified=False)

    add("0.0", 32, 3, 2)
    add("0.1", 32)
    add("1.0", 96, 3, 2)
    add("1.1", 64)
    bottleneck("2.0", 5, 192, 5, 96, 2)
    for block in range(1, 5):
        bottleneck(f"2.{block}", 0, 192, 3, 96, 1)
    bottleneck("2.5", 3, 384, 0, 96, 1)
    bottleneck("3.0", 3, 576, 3, 128, 2)
    bottleneck("3.1", 5, 512, 5, 128, 1)
    bottleneck("3.2", 0, 512, 5, 128, 1)
    return layers
