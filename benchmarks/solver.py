"""The homotopy solver beside SPAMS, on 1,000 real chips in float64, Gram matrix included."""

import numpy as np
import spams
from harness import DATA, race

from sonar_atr.core.arrays import unit_image
from sonar_atr.core.threads import thread_count
from sonar_atr.features.chips import resized, unit_rows
from sonar_atr.formats.chips import read_chips
from sonar_atr.sparse import homotopy


def problems():
    chips = [
        c for split in ("train", "test") for c in read_chips(DATA / "tank-chips" / split).chips
    ]
    order = np.random.default_rng(0).permutation(len(chips))
    for atoms, side, penalty in [(100, 64, 0.01), (1000, 32, 0.01), (1000, 32, 0.05)]:
        rows = np.array([resized(unit_image(chips[i]), side).ravel() for i in order], dtype=float)
        for centred in (False, True):
            unit = unit_rows(rows - centred * rows.mean(axis=1, keepdims=True))
            yield unit[:atoms], unit[-1000:], penalty, centred


def compare(dictionary, signals, penalty):
    def ours():
        return homotopy(dictionary, signals, penalty)

    def peer():
        return spams.lasso(signals.T, D=dictionary.T, lambda1=penalty, numThreads=thread_count())

    codes = ours()
    seconds = race({"ours": ours, "peer": peer}, rounds=5)
    return (
        f"{(codes != 0).sum(axis=1).mean():.0f} | {seconds['peer'] * 1e3:.0f} | "
        f"{seconds['ours'] * 1e3:.0f} | {seconds['peer'] / seconds['ours']:.1f} | "
        f"{np.abs(codes - peer().toarray().T).max():.0e}"
    )


if __name__ == "__main__":
    print(
        "| atoms, pixels, penalty | chips | atoms used | SPAMS ms | ours ms | ratio | differ by |"
    )
    for dictionary, signals, penalty, centred in problems():
        size = f"{len(dictionary)}, {dictionary.shape[1]}, {penalty}"
        kind = "less their mean" if centred else "as they are"
        print(f"| {size} | {kind} | {compare(dictionary, signals, penalty)} |")
