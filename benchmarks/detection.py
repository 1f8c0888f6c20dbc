"""Accuracy and training time of the default detector on every benchmark set, over three seeds.

    python benchmarks/detection.py [SET...] [--seeds N...] [--models FOLDER]

With --models, trained models are saved there, and those already there are only scored.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from harness import DATA, timed

import sonar_atr
from sonar_atr import simulate
from sonar_atr.detect.matching import spotted
from sonar_atr.detect.net import NetDetector
from sonar_atr.evaluate.detection import area_scores, score_detections
from sonar_atr.evaluate.false_alarms import FalseAlarmCurve
from sonar_atr.formats.labels import read_labels

RATES = (0.25, 1, 4)


def real(folder, train, test):
    return [read_labels(DATA / folder / f"{split}.json") for split in (train, test)]


def hulls(sonar):
    """100 hulls within a 60-degree sector to train on; 300 at any heading and 500 empty frames."""
    frames = partial(simulate.frames, sonar=sonar, shapes="hull")
    train = frames(100, targets=1, headings_deg=(0, 60), seed=11) + frames(20, targets=0, seed=12)
    return train, frames(300, targets=1, seed=13) + frames(500, targets=0, seed=14)


def searched(model, frames, threshold):
    """Each frame's detections, and its shape."""
    loaded = (frame.load() for frame in frames)
    pairs = [(model.detect(one, threshold=threshold), one.image.shape) for one in loaded]
    return list(zip(*pairs, strict=True))


def calibration_error(frames, found, shapes):
    """The mean gap between score and share right, in ten bins, of detections above 0.1."""
    outcomes = (spotted(*each) for each in zip(frames, found, shapes, strict=True))
    scores, right = np.array([one for frame in outcomes for one in frame]).T
    kept = scores > 0.1
    gaps = np.bincount((scores[kept] * 10).astype(int), (scores - right)[kept])
    return abs(gaps).sum() / kept.sum()


def score_mines(model, frames):
    found, shapes = searched(model, frames, 0)
    curve = FalseAlarmCurve(frames, found, shapes)
    own = curve.at_threshold(model.threshold_)
    points = zip(RATES, curve.at_rates(RATES), strict=True)
    return {f"found at {rate}": point.found for rate, point in points} | {
        "found at its threshold": own.found,
        "false alarms there": own.false_alarms,
        "calibration error": calibration_error(frames, found, shapes),
    }


def score_map(model, frames):
    found, shapes = searched(model, frames, 0)
    scores = score_detections(frames, found, threshold=model.threshold_)
    return {
        "mAP50": scores.map50,
        "mAP50-95": scores.map50_95,
        "precision": scores.precision,
        "recall": scores.recall,
        "calibration error": calibration_error(frames, found, shapes),
    } | {name: each.ap50 for name, each in scores.classes.items()}


def score_clips(model, frames):
    """The share of frames whose best detection has the right class, at IoU 0.5."""
    found, shapes = searched(model, frames, None)
    return {
        label or "all": area_scores(frames, found, shapes, label=label).right_at_iou50
        for label in (None, *model.classes_)
    }


def score_hulls(model, frames):
    full = [frame for frame in frames if frame.targets]
    empty = [frame for frame in frames if not frame.targets]
    scores = score_detections(full, searched(model, full, None)[0], oriented=True)
    return {
        "found": scores.recall,
        "median heading error": scores.heading_error_deg,
        "bow right": scores.bow_right,
        f"false alarms in {len(empty)} empty frames": sum(
            map(len, searched(model, empty, None)[0])
        ),
    }


SETS = {
    "mines": (partial(real, "mines", "train", "test"), score_mines),
    "tank-few": (partial(real, "tank", "few", "test"), score_map),
    "tank-train": (partial(real, "tank", "train", "test"), score_map),
    "wrecks": (partial(real, "wrecks", "train", "test"), score_map),
    "wrecks-pretrained": (partial(real, "wrecks", "train", "test"), score_map),
    "jequitaia-a": (partial(real, "jequitaia", "a", "b"), score_clips),
    "jequitaia-b": (partial(real, "jequitaia", "b", "a"), score_clips),
    "hull-side-scan": (partial(hulls, "side-scan"), score_hulls),
    "hull-forward-looking": (partial(hulls, "forward-looking"), score_hulls),
}


def trained(name, seed, frames, folder):
    path = folder and folder / f"{name}-{seed}.model"
    if path and path.exists():
        return sonar_atr.load(path)
    model = NetDetector(seed=seed, pretrained=name.endswith("pretrained"))
    seconds, _ = timed(model.fit, frames)
    print(f"{name}, seed {seed}: trained in {seconds:.0f} s, {model.steps_} steps", flush=True)
    if path:
        model.save(path)
    return model


def show(title, scores):
    print(
        f"{title}: " + ", ".join(f"{key} {value:.3f}" for key, value in scores.items()), flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(SETS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--models", type=Path)
    options = parser.parse_args()
    for name in options.sets or SETS:
        splits, score = SETS[name]
        train, test = splits()
        runs = []
        for seed in options.seeds:
            runs.append(score(trained(name, seed, train, options.models), test))
            show(f"{name}, seed {seed}", runs[-1])
        if len(runs) > 1:
            show(f"{name}, mean", {key: np.mean([run[key] for run in runs]) for key in runs[0]})


if __name__ == "__main__":
    main()
