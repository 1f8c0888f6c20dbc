"""Tracks a clip on real frames, and errors of navigation on simulated ones.

python benchmarks/tracking.py [FOLDER]

FOLDER keeps the default detectors that this trains (a.model, b.model, hull.model) for the next run.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np
from harness import DATA

import sonar_atr
from sonar_atr import Pose, Tracker, simulate
from sonar_atr.detect.net import NetDetector
from sonar_atr.formats.labels import read_labels

RATES_HZ = (1, 5, 15)  # The real clips carry no times.


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def detector(path, frames):
    if not path.exists():
        NetDetector().fit(frames).save(path)
    return sonar_atr.load(path)


def real_clips(folder):
    row("Trained on", "Clip", "Frames", "Tracks", "Class", "Detection right", "Track right")
    for train, test in ("ab", "ba"):
        model = detector(
            folder / f"{train}.model", read_labels(DATA / "jequitaia" / f"{train}.json")
        )
        for name, group in groupby(
            read_labels(DATA / "jequitaia" / f"{test}.json"), lambda f: f.group
        ):
            clip = list(group)
            frames = [labelled.load() for labelled in clip]
            runs = {}
            for rate in RATES_HZ:
                tracker = Tracker(model)
                runs[rate] = [tracker.update(frame, i / rate) for i, frame in enumerate(frames)]
            counts = [
                len({track.id for tracks in run for track in tracks}) for run in runs.values()
            ]
            labels = {track.id: track.label for tracks in runs[5] for track in tracks}
            found = sum(map(is_right, clip, (model.detect(frame) for frame in frames)))
            tracked = sum(map(is_right, clip, runs[5]))
            row(train, name, len(clip), counts, list(labels.values()), found, tracked)


def is_right(labelled, answers):
    (true,) = labelled.targets
    return any(one.label == true.label and one.box.iou(true.box) >= 0.5 for one in answers)


def simulated_clips(folder, clips=20):
    training = simulate.frames(200, sonar="forward-looking", shapes="hull", targets=(0, 2), seed=1)
    model = detector(folder / "hull.model", training)
    errors, counts = defaultdict(list), defaultdict(Counter)
    for seed in range(clips):
        clip = simulate.clip(40, speed_m_s=1.0, turn_deg_s=4.0, seed=100 + seed)
        trackers = {name: Tracker(model) for name in ("no poses", "poses", "poses and altitude")}
        trackers["single frames"] = None
        ids = defaultdict(set)
        for labelled, (time_s, north, east, heading, altitude) in zip(
            clip.frames, clip.poses, strict=True
        ):
            frame, full = labelled.load(), Pose(north, east, heading, altitude_m=altitude)
            found = model.detect(frame, threshold=trackers["poses"].weak_threshold)
            poses = {"no poses": None, "poses": Pose(north, east, heading)}
            for name, tracker in trackers.items():
                pose = poses.get(name, full)
                tracker = tracker or Tracker(model, confirm_after=1)
                tracks = tracker.add(found, frame.geometry, time_s, pose)
                ids[name] |= {track.id for track in tracks}
                if tracks:
                    errors[name].append(errors_of(tracks[0], clip.objects[0], full, pose))
        for name, seen in ids.items():
            counts[name][len(seen)] += 1
    row("Given", "One track", "Position, m", "Heading, deg", "Bow right", "In the 95% ellipse")
    for name, rows in errors.items():
        position, turn, surprise = np.array(rows).T
        medians = f"{np.median(position):.2f}", f"{np.median(turn):.1f}"
        shares = f"{np.mean(turn < 90):.0%}", f"{np.mean(surprise < 5.99):.0%}"
        row(name, f"{counts[name][1]} of {clips}" if trackers[name] else "", *medians, *shares)


def errors_of(track, body, true_pose, given_pose):
    """Level distance, heading error, and the squared distance in standard deviations."""
    offset = complex(body.north_m - true_pose.north_m, body.east_m - true_pose.east_m)
    ahead = offset * np.exp(-1j * np.radians(true_pose.heading_deg))
    error = np.array([track.forward_m - ahead.real, track.starboard_m - ahead.imag])
    heading_deg = track.heading_deg + (0 if given_pose else true_pose.heading_deg)
    turn = abs((heading_deg - body.heading_deg + 180) % 360 - 180)
    return np.hypot(*error), turn, error @ np.linalg.solve(track.covariance, error)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        models = Path(sys.argv[1] if len(sys.argv) > 1 else scratch)
        simulated_clips(models)
        real_clips(models)
