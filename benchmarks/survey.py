"""Scanning with no model: a real wreck, real pictures, and simulated surveys with known objects.

python benchmarks/survey.py [--seeds FIRST COUNT]

The finder's settings were chosen on seeds under 100, on the real logs and clips, on `wrecks` train,
`tank` few and `jequitaia` early, and on years of `mines` train that a starter was trained without.
The default seeds played no part. Large boxes were narrowed after a first run on the test splits.
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict

import numpy as np
from harness import DATA
from pyproj import Geod

from sonar_atr import simulate
from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.targets import Detection
from sonar_atr.detect.anomaly import AnomalyDetector
from sonar_atr.evaluate.false_alarms import FalseAlarmCurve
from sonar_atr.formats.labels import read_labels, read_sources
from sonar_atr.report.measures import height_text
from sonar_atr.survey.scan_file import scan_file
from sonar_atr.survey.settings import ScanSettings
from sonar_atr.survey.store.merge import group_sightings, merged

CLIPS = ("didson-lamprey2.avi", "waterfall-clip.mp4")
MATCH_M = 2.0
"""A contact further than this from every object is false, and so is a second one of an object."""


def distance_m(a, lat, lon):
    return Geod(ellps="WGS84").inv(a.lon, a.lat, lon, lat)[2]


def scotsman():
    path = DATA / "logs" / "scotsman-iver2.xtf"
    if not path.exists():
        print(f"scotsman: skipped, as there is no {path}")
        return
    wreck = json.loads((DATA / "logs" / "expected.json").read_text())[path.name]["wreck"]
    contacts = scan_file(path).sightings
    apart = [distance_m(contact, wreck["lat"], wreck["lon"]) for contact in contacts]
    print(
        f"scotsman: {len(contacts)} contacts, {sum(d < wreck['length_m'] / 2 for d in apart)} on "
        f"the wreck; the first is {apart[0]:.1f} m from it and {contacts[0].length_m:.1f} m long "
        f"(true: {wreck['length_m']} m), and {height_text(contacts[0])} m high"
    )


def pictures(name, labels):
    """How often the first contact of a real picture is on a labelled object."""
    if not (DATA / labels).exists():
        return
    rows = []
    for entry in read_sources(DATA / labels):
        sightings = scan_file(entry.file).sightings
        truth = [
            upright(target.corners if target.outline is None else target.outline)
            for target in entry.targets
        ]
        ious = [
            max((upright(one.corners_px).iou(box) for box in truth), default=0) for one in sightings
        ]
        first = ious[0] if ious else 0
        rows.append((first > 0.1, first > 0.5, max(ious, default=0) > 0.1, len(ious)))
    on, fits, among, count = np.mean(rows, axis=0)
    print(
        f"{name}, {len(rows)} pictures: the first is on an object (IoU over 0.1) in {on:.0%} "
        f"and fits it (over 0.5) in {fits:.0%}; some contact is on one in {among:.0%}; "
        f"{count:.1f} contacts a picture"
    )


def as_detection(contact):
    """A contact of a picture, as a detector would have given it."""
    box, bbox = upright(contact.corners_px), upright_box(contact.corners_px)
    return Detection(label=contact.label, score=contact.score, box=box, bbox=bbox)


def mines():
    """Small objects in real waterfalls, counted as in mine hunting."""
    labels = DATA / "mines" / "test.json"
    if not labels.exists():
        return
    frames, settings = read_labels(labels), ScanSettings(threshold=0.05)
    scans = (scan_file(entry.file, settings=settings) for entry in read_sources(labels))
    found = [list(map(as_detection, scan.sightings)) for scan in scans]
    loaded, finder = [frame.load() for frame in frames], AnomalyDetector()
    curve = FalseAlarmCurve(frames, found, [frame.image.shape for frame in loaded])
    own, rates = curve.at_threshold(finder.threshold_), (0.25, 1, 4)
    large = [frame for frame in loaded if frame.image.shape == (1024, 1024)]
    start_s, start_cpu_s = time.perf_counter(), time.process_time()
    for frame in large:
        finder.detect(frame)
    seconds, cpu_seconds = time.perf_counter() - start_s, time.process_time() - start_cpu_s
    print(
        f"mines, {len(frames)} pictures: found at {rates} false alarms a picture: "
        + ", ".join(f"{point.found:.0%}" for point in curve.at_rates(rates))
        + f"; {own.found:.0%} at its threshold, with {own.false_alarms:.1f}; a 1024 px picture "
        f"takes {seconds / len(large):.3f} s ({cpu_seconds / len(large):.3f} s of processor time)"
    )


def unlabelled():
    """Real files with no labels, on which there is little or nothing to find."""
    for name in ("000_1236.xtf", "R01765.tif", "humminbird-pingmapper.tif", *CLIPS):
        if (DATA / "logs" / name).exists():
            print(f"{name}: {len(scan_file(DATA / 'logs' / name).sightings)} contacts")


def upright(points):
    x, y, width, height = upright_box(points)
    return OrientedBox(x + width / 2, y + height / 2, height, width, 0)


def scanned(seabed, seed, lines, **layout):
    """A survey, and its contacts after merging."""
    survey = simulate.survey(lines=lines, objects=18 * lines, seabed=seabed, seed=seed, **layout)
    with tempfile.TemporaryDirectory() as folder:
        sightings = [one for path in survey.write(folder) for one in scan_file(path).sightings]
    groups = group_sightings(sightings)
    return survey, [merged([sightings[index] for index in group]) for group in groups]


def matched(objects, contacts):
    """Each object with its nearest free contact, or None; and the contacts left over."""
    free, pairs = list(contacts), []
    for truth in objects:
        near = [one for one in free if distance_m(one, truth.lat, truth.lon) < MATCH_M]
        contact = min(near, key=lambda one: distance_m(one, truth.lat, truth.lon), default=None)
        pairs.append((truth, contact))
        free = [one for one in free if one is not contact]
    return pairs, free


def simulated(seabed, seeds, lines):
    pairs, false, area_ha = [], 0, 0.0
    for seed in seeds:
        survey, contacts = scanned(seabed, seed, lines)
        some, left = matched(survey.objects, contacts)
        pairs, false, area_ha = pairs + some, false + len(left), area_ha + survey.area_ha
    errors = defaultdict(list)
    for truth, contact in pairs:
        if contact is not None:
            errors["position"].append(distance_m(contact, truth.lat, truth.lon))
            errors["height"].append(abs((contact.height_m or 0) / truth.height_m - 1))
            errors["length"].append(abs(contact.length_m / truth.length_m - 1))
            if truth.length_m > 2 * truth.width_m:
                errors["heading"].append(
                    abs((contact.heading_deg - truth.heading_deg + 90) % 180 - 90)
                )
    minima = sum(bool(contact and contact.height_is_minimum) for _, contact in pairs)
    position, height, length, heading = map(np.array, errors.values())
    print(
        f"{seabed}, {lines} line(s): found {len(position)} of {len(pairs)} "
        f"({len(position) / len(pairs):.1%}), {false / area_ha:.2f} false a hectare "
        f"({false} in {area_ha:.0f} ha)\n"
        f"  position: median {np.median(position):.2f} m, {np.mean(position <= 1):.1%} within 1 m; "
        f"height: median {np.median(height):.1%} off, {np.mean(height <= 0.15):.1%} within 15%, "
        f"{minima} minima; "
        f"length: median {np.median(length):.0%} off; "
        f"axis of long objects: median {np.median(heading):.0f} degrees off"
    )


def heights(out_m, seeds):
    """Objects near the track or the end of the range, where part of a shadow may not show."""
    rows = []
    for seed in seeds:
        survey, contacts = scanned(("sand", "ripples")[seed % 2], seed, 1, out_m=out_m)
        for truth, contact in matched(survey.objects, contacts)[0]:
            if contact is not None:
                ratio = (contact.height_m or 0) / truth.height_m
                rows.append((ratio, bool(contact.height_is_minimum)))
    whole, minima = (np.array([r for r, flag in rows if flag == cut]) for cut in (False, True))
    print(
        f"{out_m[0]} to {out_m[1]} m out: {len(whole)} heights, median "
        f"{np.median(abs(whole - 1)):.1%} off, {np.sum(whole < 0.85)} over 15% low and "
        f"{np.sum(whole > 1.15)} over 15% high; {len(minima)} minima, "
        f"{np.sum(minima > 1.15)} over 15% high"
    )


def simulations(first, count):
    for seabed in ("sand", "ripples"):
        simulated(seabed, range(first, first + count), lines=1)
        simulated(seabed, range(first + count, first + count + count // 4), lines=3)
    for seabed in ("mud", "rock", "weed", "boulders"):
        simulated(seabed, range(first, first + count // 4), lines=1)
    for out_m in ((4, 10), (48, 58)):
        heights(out_m, range(first, first + count // 4))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=(100, 24), metavar=("FIRST", "COUNT"))
    first, count = parser.parse_args().seeds
    scotsman()
    unlabelled()
    mines()
    pictures("wrecks", "wrecks/test.json")
    pictures("tank", "tank/test.json")
    pictures("jequitaia", "jequitaia/late.json")
    simulations(first, count)
