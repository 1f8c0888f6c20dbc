"""Each command and its Python call, cold and warm, on simulated inputs of three sizes.

python benchmarks/commands.py [NAME...]

"Cold" has no compiled kernels yet, as on the first run after an install. The three sizes go through
the command line, start-up included. "Python" repeats the usual size in a process that is running.
"""

import os
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import timed

import sonar_atr
from sonar_atr.cli import app
from sonar_atr.workflows.simulate import (
    simulate_chips,
    simulate_clip,
    simulate_frames,
    simulate_survey,
)

SIZES = {"small": 1, "usual": 10, "tenfold": 100}
COMMANDS = {
    "help": "--help",
    "info": "info {size}/survey/line-01.xtf",
    "train-chips": "train {size}/chips -o {out}",
    "train-src": "train {size}/chips --method src -o {out}",
    "train-hog-svm": "train {size}/frames/labels.json --method hog-svm -o {out}",
    "classify": "classify chips.model {size}/chips",
    "evaluate-chips": "evaluate chips.model {size}/chips",
    "evaluate-frames": "evaluate net.model {size}/frames/labels.json",
    "scan-log": "scan {size}/survey/line-01.xtf -o {out}",
    "scan-log-detector": "scan {size}/survey/line-01.xtf -m net.model -o {out}",
    "scan-images": "scan {size}/frames/labels-images -m net.model -o {out}",
    "scan-images-hog-svm": "scan {size}/frames/labels-images -m hog.model -o {out}",
    "track": "track {size}/clip/labels-images --model net.model --sequence 10",
    "simulate": "simulate frames -n {frames} -o {out}",
}
OUTS = (f"out{i}" for i in count())


def prepare():
    from sonar_atr.detect.net import NetDetector
    from sonar_atr.formats.labels import read_labels

    for size, n in SIZES.items():
        simulate_chips(f"{size}/chips", 2 * n, shapes=("block", "cone", "pipe", "torus"), seed=n)
        simulate_frames(f"{size}/frames", 4 * n, shapes="hull", targets=1, seed=n)
        simulate_clip(f"{size}/clip", 4 * n, speed_m_s=0.05, turn_deg_s=0.2, seed=n)
        simulate_survey(f"{size}/survey", lines=1, pings=300 * n, objects=n, seed=n)
    sonar_atr.train("usual/chips", out="chips.model")
    sonar_atr.train("usual/frames/labels.json", "hog-svm", out="hog.model")
    NetDetector(steps=300).fit(read_labels("usual/frames/labels.json")).save("net.model")


def arguments(command, size):
    return command.format(size=size, out=next(OUTS), frames=4 * SIZES[size]).split()


def from_shell(command, size, **environment):
    call = [Path(sys.executable).with_name("sonar-atr"), *arguments(command, size)]
    env = os.environ | environment
    return timed(subprocess.run, call, check=True, capture_output=True, env=env)[0]


def from_python(command, size):
    with Path(os.devnull).open("w") as sink, redirect_stdout(sink):
        return timed(app, arguments(command, size), standalone_mode=False)[0]


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        prepare()
        print("| Seconds | Cold, small | Small | Usual | Tenfold | Python, usual |")
        for name in sys.argv[1:] or COMMANDS:
            command = COMMANDS[name]
            from_python(command, "small")
            seconds = [from_shell(command, "small", NUMBA_CACHE_DIR=f"{scratch}/{next(OUTS)}")]
            seconds += [from_shell(command, size) for size in SIZES]
            seconds.append(from_python(command, "usual"))
            print(f"| {name} | " + " | ".join(f"{s:.2f}" for s in seconds) + " |", flush=True)
