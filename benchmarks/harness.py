"""What every benchmark needs: the data folder, and fair timing."""

import os
import time
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("SONAR_ATR_DATA", Path(__file__).parents[2] / "shared" / "data"))
PEERS = Path(os.environ.get("SONAR_ATR_PEERS", DATA.parent / "peers"))


def timed(function, *args, **kwargs):
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


def race(rivals, rounds=5):
    """Median seconds of each named function, after a warm-up. They take turns, as speed drifts."""
    for function in rivals.values():
        function()
    times = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, function in rivals.items():
            time.sleep(0.2)  # Lets the last rival's threads stop spinning.
            times[name].append(timed(function)[0])
    return {name: float(np.median(seconds)) for name, seconds in times.items()}
