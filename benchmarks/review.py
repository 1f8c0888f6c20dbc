"""The review page's speed, and what a review teaches.

python benchmarks/review.py speed            10,000 contacts in Chromium, which must be on PATH
python benchmarks/review.py teach [METHOD]   false contacts before and after 30 decisions
python benchmarks/review.py mines [METHOD]   the same on real pictures
"""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness import DATA, timed
from pyproj import Geod
from survey import as_detection

import sonar_atr
from sonar_atr import simulate
from sonar_atr.detect.matching import spotted
from sonar_atr.formats.labels import read_labels, read_sources
from sonar_atr.survey.scan_file import scan_file
from sonar_atr.survey.store import Store, recording
from sonar_atr.survey.store.content import Content
from sonar_atr.survey.store.enrolment import enrol
from sonar_atr.workflows.recipe import recipe_of

GEOD = Geod(ellps="WGS84")
DECISIONS = 30
RECALLS = (0.7, 0.8, 0.9, 1.0)


def object_at(contact, objects):
    """The number of the object within 1.5 m of a contact, plus half its length; else None."""
    gaps = [GEOD.inv(contact.lon, contact.lat, o.lon, o.lat)[2] - o.length_m / 2 for o in objects]
    return int(np.argmin(gaps)) if min(gaps) < 1.5 else None


def false_before_each_object(contacts, objects):
    """Going down the list: how many false contacts came before each newly found object."""
    found, false, counts = set(), 0, []
    for contact in contacts:
        hit = object_at(contact, objects)
        false += hit is None
        if hit is not None and hit not in found:
            found.add(hit)
            counts.append(false)
    return counts


def at_recalls(curves):
    """(recalls, curves): each curve at these shares of the objects that the first one found."""
    ranks = [int(np.ceil(recall * len(curves[0]))) - 1 for recall in RECALLS]
    return np.array([[c[rank] if rank < len(c) else np.inf for c in curves] for rank in ranks])


def rocky_survey(folder, seed):
    """The objects, three lines to review, and four lines that share no seabed with those."""
    seabed = ("sand", "ripples")[seed % 2]
    survey = simulate.survey(lines=9, objects=72, rocks=360, seabed=seabed, seed=seed)
    lines = survey.write(folder)
    return survey.objects, lines[:3], lines[5:]


def teach_once(folder, seed, method):
    """(recalls, 3): false contacts before, after confirming alone, and after naming too."""
    objects, reviewed, unseen = rocky_survey(folder / "survey", seed)
    queue = sonar_atr.scan(reviewed, out=folder / "scan", workers=1)
    hits = {contact.id: object_at(contact, objects) for contact in queue[:DECISIONS]}
    taught = [[]]
    for named in (False, True):
        with Store(folder / "scan") as store:
            for contact_id, hit in hits.items():
                status = "rejected" if hit is None else "confirmed"
                label = objects[hit].label if named and hit is not None else None
                store.review(contact_id, status=status, label=label)
        taught.append([sonar_atr.train(folder / "scan", method)])
    curves = [
        false_before_each_object(sonar_atr.scan(unseen, models, workers=1), objects)
        for models in taught
    ]
    return at_recalls(curves)


def teach(method=None, seeds=range(8)):
    print("False contacts before / after confirming / after naming too, at this share of the")
    print("objects that the untaught scan found. inf: that share was never reached.")
    print("seed" + "".join(f"{recall:>20.0%}" for recall in RECALLS))

    def show(name, counts):
        print(f"{name:>4}" + "".join(f"{' / '.join(f'{n:.0f}' for n in c):>20}" for c in counts))

    runs = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            runs.append(teach_once(Path(folder), seed, method))
        show(seed, runs[-1])
    show("all", sum(runs))


def hits_among(contacts, pictures):
    """Whether each contact, by its id, finds an object of its picture."""
    hits = {}
    for file, frame in pictures.items():
        own = [contact for contact in contacts if Path(contact.file).name == file.name]
        own.sort(key=lambda contact: -contact.score)
        outcomes = spotted(frame, list(map(as_detection, own)), frame.load().image.shape)
        hits |= {contact.id: is_hit for contact, (_, is_hit) in zip(own, outcomes, strict=True)}
    return hits


def teach_on_pictures(folder, reviewed, unseen, method):
    """(recalls, 2): false contacts in the unseen pictures, before and after."""
    queue = sonar_atr.scan(list(reviewed), out=folder, workers=1)
    hits = hits_among(queue, reviewed)
    with Store(folder) as store:
        for contact in queue[:DECISIONS]:
            store.review(contact.id, status="confirmed" if hits[contact.id] else "rejected")
    curves = []
    for models in ([], [sonar_atr.train(folder, method)]):
        contacts = sonar_atr.scan(list(unseen), models, workers=1)
        hits = hits_among(contacts, unseen)
        is_hit = np.array([hits[contact.id] for contact in contacts])
        curves.append(np.cumsum(~is_hit)[is_hit])
    return at_recalls(curves)


def mines(method=None, labels=DATA / "mines" / "test.json", seeds=range(3)):
    """The pictures' groups are halved at random, and each half is reviewed for the other."""
    pictures = list(
        zip((entry.file for entry in read_sources(labels)), read_labels(labels), strict=True)
    )
    groups, runs = sorted({frame.group for _, frame in pictures}), []
    print(f"False contacts before and after, at {RECALLS} of the objects that were found untaught.")
    for seed in seeds:
        some = set(np.random.default_rng(seed).permutation(groups)[::2])
        halves = [
            {f: one for f, one in pictures if (one.group in some) == b} for b in (True, False)
        ]
        for reviewed, unseen in (halves, halves[::-1]):
            with tempfile.TemporaryDirectory() as folder:
                runs.append(teach_on_pictures(Path(folder), reviewed, unseen, method))
            print(f"seed {seed}:", runs[-1].tolist(), flush=True)
    print("all:", sum(runs).tolist())


def crowded_scan(folder, files=20, each=500):
    """Simulated logs whose sightings are repeated at random places, up to 10,000 contacts."""
    (line,) = simulate.survey(lines=1, pings=3000, rocks=60, seed=0).write(folder / "survey")
    found, rng = scan_file(line), np.random.default_rng(0)
    paths = [shutil.copy(line, line.with_stem(f"copy-{i}")) for i in range(files)]
    recipe = recipe_of()
    with Store(folder / "scan", create=True) as store:
        for i, file in enumerate(enrol(store, paths)):
            sightings = []
            for j in range(each):
                seen = found.sightings[j % len(found.sightings)]
                down = rng.uniform(30, 2970) - seen.y_px
                place = {
                    "y_px": seen.y_px + down,
                    "corners_px": tuple((x, y + down) for x, y in seen.corners_px),
                    "lat": 50.3 + 2e-4 * (j % 100),
                    "lon": -4.2 + 3e-4 * (5 * i + j // 100),
                }
                sightings.append(replace(seen, score=rng.random(), **place))
            scan = replace(found, sightings=tuple(sightings))
            file.content = Content(str(i), file.stamp.size)  # As if the copies differed.
            recording.record(store, file, scan, recipe=recipe)
        recording.publish(store)
        assert len(store.contacts()) == files * each
    return folder / "scan"


# Milliseconds from `start` to the painted frames that show another contact, and its surroundings.
SHOWN = """async (key) => {
  const name = document.getElementById("contact-name"), stage = document.getElementById("stage");
  const old = key ? name.textContent : "", start = key ? performance.now() : 0;
  const until = async (done) => {
    do await new Promise(requestAnimationFrame); while (!done());
    await new Promise((painted) => setTimeout(painted));
    return performance.now() - start;
  };
  if (key) document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  return Promise.all([
    until(() => name.textContent !== old && document.querySelector("#chip img")),
    until(() => name.textContent !== old && stage.dataset.contact == parseInt(name.textContent)),
  ]);
}"""


def speed(pause_ms=500):
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        command = [sys.executable, "-m", "sonar_atr", "review", "--no-browser"]
        server = subprocess.Popen([*command, crowded_scan(Path(folder))], stdout=subprocess.PIPE)
        try:
            start_s, line = timed(server.stdout.readline)
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
            )
            openings = []
            for _ in range(3):
                page = browser.new_page(viewport={"width": 1366, "height": 768})  # Empty caches.
                page.wait_for_timeout(1000)  # For the browser's own start.
                page.goto(line.decode().split()[2], wait_until="commit")
                page.wait_for_function("() => document.querySelector('aside')")
                openings.append(page.evaluate(SHOWN, ""))
                if len(openings) < 3:
                    page.close()
            steps, jumps = [], []
            for key in ["c", "x"] * 12 + ["PageDown"] * 6:
                page.wait_for_timeout(pause_ms)
                (jumps if key == "PageDown" else steps).append(page.evaluate(SHOWN, key))
            browser.close()
        finally:
            server.terminate()
            server.wait()
    print(f"The server starts in {start_s:.1f} s. Times in ms: contact, with surroundings")
    print("first opening   ", np.round(openings[0]))
    print("median opening  ", np.median(openings, axis=0).round())
    print("next, median    ", np.median(steps, axis=0).round())
    print("next, worst     ", np.max(steps, axis=0).round())
    print("far jump, median", np.median(jumps, axis=0).round())


if __name__ == "__main__":
    parts = {"speed": speed, "teach": teach, "mines": mines}
    for name in sys.argv[1:2] or parts:
        parts[name](*sys.argv[2:])
