"""Random weights in ResNet-18's layout, but a few channels wide, so that tests need no network."""

import numpy as np
from safetensors.numpy import save_file


def tiny_resnet(folder):
    """Write `folder`/model.safetensors, and return its arrays."""
    rng, stored = np.random.default_rng(0), {}

    def add(conv, norm, inputs, outputs, size):
        shape = (outputs, inputs, size, size)
        stored[f"{conv}.weight"] = rng.normal(0, (inputs * size**2) ** -0.5, shape)
        for part in ("weight", "running_var"):
            stored[f"{norm}.{part}"] = rng.uniform(0.5, 1.5, outputs)
        for part in ("bias", "running_mean"):
            stored[f"{norm}.{part}"] = rng.normal(0, 0.2, outputs)

    add("conv1", "bn1", 3, 4, 7)
    for stage, (before, width) in enumerate([(4, 4), (4, 6), (6, 8)], 1):
        for block in (0, 1):
            name = f"layer{stage}.{block}"
            add(f"{name}.conv1", f"{name}.bn1", width if block else before, width, 3)
            add(f"{name}.conv2", f"{name}.bn2", width, width, 3)
        if stage > 1:
            add(f"layer{stage}.0.downsample.0", f"layer{stage}.0.downsample.1", before, width, 1)
    stored = {name: array.astype(np.float32) for name, array in stored.items()}
    save_file(stored, folder / "model.safetensors")
    return stored
