"""One picture, array in to boxes out, beside YOLO11n's network alone.

    python benchmarks/detection_speed.py FOLDER

FOLDER holds what `detection.py --models` leaves. The `tank` model is timed on its 320x480 frames,
and the `mines` model on its 1024x1024 pictures. Both rivals get every core; with
OMP_NUM_THREADS=1 they get one. OpenVINO takes part if installed.
"""

import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import onnx
from harness import DATA, PEERS, race, timed

import sonar_atr
from sonar_atr.core.networks import runtime
from sonar_atr.core.threads import thread_count
from sonar_atr.formats.labels import read_labels

CASES = {"tank-few": ("tank", (480, 320), 40), "mines": ("mines", (1024, 1024), 10)}


def yolo_for(rows, cols):
    """The peer's graph, exported for 480x320, with the sizes that it has built in changed."""
    model = onnx.load(PEERS / "yolo11n-480x320.onnx")
    cells = rows * cols // 32**2
    sizes = {15: rows // 32, 10: cols // 32, 150: cells, 3150: 21 * cells}
    for node in (node for node in model.graph.node if node.op_type == "Constant"):
        value = onnx.numpy_helper.to_array(node.attribute[0].t)
        if value.shape[-1:] == (3150,):
            value = np.resize(value, (*value.shape[:-1], sizes[3150]))
        elif value.dtype == np.int64 and value.size > 2:
            value = np.r_[value[:2], [sizes.get(size, size) for size in value[2:]]]
        node.attribute[0].t.CopyFrom(onnx.numpy_helper.from_array(value))
    dims = model.graph.input[0].type.tensor_type.shape.dim
    dims[2].dim_value, dims[3].dim_value = rows, cols
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model.SerializeToString()


def compare(model, images):
    yolo, onnxruntime = yolo_for(*images[0].shape), runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    session = onnxruntime.InferenceSession(yolo, options)
    batches = [np.tile(image / np.float32(255), (1, 3, 1, 1)) for image in images]
    rivals = {
        "hog-net": lambda: [model.detect(image) for image in images],
        "YOLO11n, ONNX Runtime": lambda: [session.run(None, {"images": x}) for x in batches],
    }
    if find_spec("openvino"):
        import openvino

        hints = {"INFERENCE_PRECISION_HINT": "bf16", "PERFORMANCE_HINT": "LATENCY"}
        hints["INFERENCE_NUM_THREADS"] = thread_count()
        core = openvino.Core()
        vino = core.compile_model(core.read_model(yolo), "CPU", hints)
        rivals["YOLO11n, OpenVINO bfloat16"] = lambda: [vino(x) for x in batches]
    seconds = race(rivals)
    for name, total in seconds.items():
        print(f"  {name}: {total / len(images) * 1e3:.2f} ms, {total / seconds['hog-net']:.2f}x")

    times = [timed(model.detect, image)[0] for image in images * 10]
    median, tail = np.percentile(times, (50, 99)) * 1e3
    print(f"  hog-net: median {median:.2f} ms, 99th percentile {tail:.2f} ms")
    rows, cols = images[0].shape
    sizes = [(cols + more, rows - more) for more in range(-63, 64, 9)]
    fresh = [timed(model.detect, cv2.resize(images[0], size))[0] for size in sizes]
    print(f"  hog-net: slowest of {len(sizes)} new frame sizes {max(fresh) * 1e3:.2f} ms")


def main():
    for name, (folder, shape, count) in CASES.items():
        images = [frame.load().image for frame in read_labels(DATA / folder / "test.json")[::3]]
        print(f"{name}, {shape[1]}x{shape[0]}")
        model = sonar_atr.load(Path(sys.argv[1], f"{name}-0.model"))
        compare(model, [image for image in images if image.shape == shape][:count])


if __name__ == "__main__":
    main()
