"""The trunk's first weights: MobileNetV4-Conv-Small as timm trained it on ImageNet (Apache 2.0)."""

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from sonar_atr.features.starter.layers import TRUNK

NAME = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_PARTS = {"before": "dw_start", "wide": "pw_exp", "within": "dw_mid", "out": "pw_proj"}


def trunk_weights(layers):
    """Kernels and biases for grey pictures, with batch norm folded in."""
    stored, weights = load_file(hf_hub_download(NAME, "model.safetensors")), {}
    for layer in (layer for layer in layers if layer.name.startswith(TRUNK)):
        convolution, norm = _stored_names(layer.name.removeprefix(TRUNK))
        gain = stored[f"{norm}.weight"] / np.sqrt(stored[f"{norm}.running_var"] + 1e-5)
        kernel = stored[f"{convolution}.weight"].transpose(2, 3, 1, 0) * gain
        if layer.source == "pixels":
            kernel = kernel.sum(axis=2)  # Grey has equal red, green and blue.
        bias = stored[f"{norm}.bias"] - stored[f"{norm}.running_mean"] * gain
        weights |= {
            f"{layer.name}.kernel": kernel.reshape(-1, layer.width),
            f"{layer.name}.bias": bias,
        }
    return weights


def _stored_names(name):
    block, _, part = name.rpartition(".")
    if name == "stem":
        return "conv_stem", "bn1"
    if part in _PARTS:
        return f"blocks.{block}.{_PARTS[part]}.conv", f"blocks.{block}.{_PARTS[part]}.bn"
    return f"blocks.{name}.conv", f"blocks.{name}.bn1"
