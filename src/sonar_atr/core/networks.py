"""Running a convolutional network in ONNX Runtime, from a graph built out of its stored arrays."""

import os
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from sonar_atr.core.arrays import Array

_OPSET, _IR_VERSION = 17, 8
MOST_KEPT_VALUES = 1 << 20
"""Memory for smaller inputs is kept between runs. That of a larger one is given back."""


class Graph:
    """An ONNX graph in the making. Each method returns the name of the maps that it adds.

    Maps enter and leave as (n, rows, cols, channels), of any n, rows and cols. In between,
    channels come second, as ONNX wants them.
    """

    def __init__(self) -> None:
        self._onnx = _onnx_messages()
        self._model = self._onnx.ModelProto(
            ir_version=_IR_VERSION, opset_import=[{"version": _OPSET}], graph={"name": "network"}
        )

    def input(self, name: str, channels: int) -> str:
        self._model.graph.input.add(name=name, type=self._maps_type({"dim_value": channels}))
        return self.apply("Transpose", name, perm=[0, 3, 1, 2])

    def apply(
        self, operator: str, *inputs: str | Array, **attributes: str | int | list[int]
    ) -> str:
        """One ONNX operator on maps and constants. An input that is left out is ""."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        result = f"{operator}.{len(self._model.graph.node)}"
        node = self._model.graph.node.add(op_type=operator, input=names, output=[result])
        for name, value in attributes.items():
            if isinstance(value, str):
                node.attribute.add(name=name, type="STRING", s=value.encode())
            elif isinstance(value, int):
                node.attribute.add(name=name, type="INT", i=value)
            else:
                node.attribute.add(name=name, type="INTS", ints=value)
        return result

    def convolve(
        self, maps: str, kernel: Array, bias: Array, stride: int = 1, groups: int = 1
    ) -> str:
        """`kernel` is (size, size, in / groups, out). If odd, it is centred, with zeros beyond."""
        size = len(kernel)
        return self.apply(
            "Conv",
            maps,
            kernel.transpose(3, 2, 0, 1),
            bias,
            group=groups,
            kernel_shape=[size, size],
            strides=[stride, stride],
            pads=[(size - 1) // 2] * 4,
        )

    def finished(self, outputs: Sequence[str]) -> bytes:
        """The ONNX model that gives these maps."""
        for maps in outputs:
            name = self.apply("Transpose", maps, perm=[0, 2, 3, 1])
            self._model.graph.output.add(name=name, type=self._maps_type({}))
        return bytes(self._model.SerializeToString())

    def _constant(self, array: Array) -> str:
        name = f"constant.{len(self._model.graph.initializer)}"
        self._model.graph.initializer.add(
            name=name,
            data_type=self._onnx.TensorProto.FLOAT,
            dims=array.shape,
            raw_data=array.astype("<f4").tobytes(),
        )
        return name

    def _maps_type(self, channels: dict[str, int]) -> dict[str, Any]:
        shape = {"dim": [{}, {}, {}, channels]}
        return {"tensor_type": {"elem_type": self._onnx.TensorProto.FLOAT, "shape": shape}}


class Session:
    """Runs an ONNX model. The runtime starts on first use, in each process that uses it.

    A run keeps to its caller's thread and frees the GIL, and several may go on at once. Spread
    them with `core.threads.map_threads`: the runtime's own threads would spin against that pool
    and against a scan's other workers, and do not outlive a fork.
    """

    def __init__(self, model: bytes) -> None:
        self._model = model

    def __call__(self, inputs: Mapping[str, Array]) -> list[Array]:
        feed = {name: np.ascontiguousarray(maps, np.float32) for name, maps in inputs.items()}
        options = runtime().RunOptions()
        if sum(maps.size for maps in feed.values()) > MOST_KEPT_VALUES:
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        outputs: list[Array] = self._started.run(None, feed, options)
        return outputs

    def __reduce__(self) -> tuple[Any, ...]:
        """A model is copied to a scan's workers, but a started runtime cannot be."""
        return Session, (self._model,)

    @cached_property
    def _started(self) -> Any:
        onnxruntime = runtime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # Else it keeps a plan for every frame size.
        return onnxruntime.InferenceSession(self._model, options, ["CPUExecutionProvider"])


def runtime() -> Any:
    """The `onnxruntime` module, kept from reporting its use to its makers over the network."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


@cache
def _onnx_messages() -> Any:
    """onnx's message classes without the rest of it, whose number types take half a second to load.

    That would be paid by every command and every worker that runs a network.
    """
    package: Any = find_spec("onnx")
    spec: Any = PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
