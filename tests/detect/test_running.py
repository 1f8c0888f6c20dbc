"""Trained networks at work: without JAX, on threads, in workers and on frames of many sizes."""

import copy
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sonar_atr
from sonar_atr.core.errors import SonarError
from sonar_atr.core.targets import LabelledFrame
from sonar_atr.detect.net import NetDetector
from sonar_atr.formats.images import read_image
from sonar_atr.workflows import demo

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def output_of(script):
    env = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=RELEASED, env=env, capture_output=True, text=True
    )
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout.split()


def test_using_a_model_loads_no_jax_and_reports_to_nobody():
    said = output_of("""
import os, sys, sonar_atr
from sonar_atr.formats.images import read_image
for name in ("hog-net", "hog-net-pretrained"):
    print(sonar_atr.load(f"{name}.model").detect(read_image("frame.png"))[0].label)
print(*sonar_atr.load("pose-src-pretrained.model").predict([read_image("chip.png")]))
print(os.environ["ORT_DISABLE_TELEMETRY"])
print(*{"jax", "jaxlib", "optax", "onnx", "ml_dtypes"} & set(sys.modules))

import onnx  # A user's program may still want all of it.
network = sonar_atr.load("hog-net.model")._search.network
onnx.checker.check_model(network._session._model, full_check=True)
""")
    assert said == ["hull", "hull", "torus", "1"]


def test_without_jax_training_and_the_demo_say_so_before_any_work(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.setattr(demo, "simulate_survey", None)
    unreadable = LabelledFrame(name="a", load=None, targets=())
    for work in (lambda: NetDetector().fit([unreadable]), lambda: demo.demo(tmp_path)):
        with pytest.raises(SonarError, match=r"^training a network needs JAX.*hog-svm.*$"):
            work()


def test_threads_and_copies_find_the_same():
    model = sonar_atr.load(RELEASED / "hog-net-pretrained.model")
    image = read_image(RELEASED / "frame.png")
    images = [image[: 200 + 8 * i, : 480 - 16 * i] for i in range(12)]

    def boxes(image, model=model):
        return [(found.box, found.score) for found in model.detect(image)]

    with ThreadPoolExecutor(4) as pool:  # They also race to start the runtime.
        together = list(pool.map(boxes, images))
    twin = copy.deepcopy(model)
    assert all(together)
    assert together == [boxes(image, twin) for image in images]


@linux_only
def test_a_network_starts_no_threads_and_keeps_nothing_for_a_frame_size():
    threads, grown_mb = output_of("""
import os, numpy, sonar_atr
def held():
    size = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGESIZE")
    return numpy.array([len(os.listdir("/proc/self/task")), size >> 20])
network = sonar_atr.load("hog-net.model")._search.network
threads = held()[0]
network({"cells": numpy.ones((1, 96, 96, 13))})
before = held()[1]
for rows in range(8, 97, 8):
    for cols in range(8, 97, 8):
        network({"cells": numpy.ones((1, rows, cols, 13))})
print(*held() - (threads, before))
""")
    assert int(threads) == 0
    assert int(grown_mb) < 10


def test_a_frame_that_is_not_contiguous_is_read_in_order():
    model = sonar_atr.load(RELEASED / "hog-net-pretrained.model")
    image = read_image(RELEASED / "frame.png")
    assert model.detect(np.asfortranarray(image))[0].box == model.detect(image)[0].box
